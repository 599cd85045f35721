//! Text to syntax tree. This is the only place that knows syn.

pub mod ast;

use crate::diagnostic::Diagnostic;
use crate::source::Snippet;

/// Parses one expression. Its spans are ranges of the snippet's text.
pub fn parse_expression(_text: &Snippet) -> Result<ast::Expr, Diagnostic> {
    todo!()
}
