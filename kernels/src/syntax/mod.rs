//! Parses text into a syntax tree. This is the only module that uses syn.

pub mod ast;
mod closures;
mod expr;
mod free_names;
mod items;
mod macros;
mod outline;
mod pattern;
mod reader;
mod tokens;
mod types;
mod walk;

use std::sync::Arc;

pub(crate) use self::macros::BUILTIN_ROOT;
pub(crate) use self::outline::outlined_file;
use self::reader::Reader;
use crate::diagnostic::{Diagnostic, Error, Result};
use crate::limits::on_large_stack;
use crate::source::{FileId, Snippet, Source, Sources};

/// Parses one expression of a scene. Its spans are ranges of the snippet's text.
pub fn parse_expression(text: &Snippet) -> std::result::Result<ast::Expr, Diagnostic> {
    let reader = Reader::new(&text.text, FileId::SNIPPET);
    let parse = || reader.expr(&reader.parse(tokens::keywords_as_names(reader.tokens(&text.text)?))?);
    on_large_stack(|| parse().map_err(|error| error.locate(&Sources::default().with_snippet(text))))
}

/// Parses a name such as `relax` or `solvers::relax::<f64>`.
pub fn parse_path(text: &Snippet) -> std::result::Result<ast::Path, Diagnostic> {
    let parse = || match type_name(text)? {
        ast::Type { kind: ast::TypeKind::Path(path), .. } => Ok(path),
        other => Err(Error::new(other.span, "this is not a name")),
    };
    on_large_stack(|| parse().map_err(|error| error.locate(&Sources::default().with_snippet(text))))
}

/// Parses one file, without following `mod name;`. With `outlines`, it is read as one of the built-ins is.
pub fn parse_file(source: &Arc<Source>, outlines: bool) -> std::result::Result<Vec<ast::Item>, Diagnostic> {
    let mut sources = Sources::default();
    let id = sources.add(source.clone());
    let parse = || if outlines { outlined_file(source, id) } else { file(&source.text, id) };
    on_large_stack(|| parse().map_err(|error| error.locate(&sources)))
}

pub(crate) fn file(text: &str, file: FileId) -> Result<Vec<ast::Item>> {
    Reader { is_generated: file == FileId::SNIPPET, ..Reader::new(text, file) }.file(text)
}

pub(crate) fn generated_expression(snippet: &Snippet) -> Result<ast::Expr> {
    let reader = Reader { is_generated: true, ..Reader::new(&snippet.text, FileId::SNIPPET) };
    reader.expr(&reader.parse(reader.tokens(&snippet.text)?)?)
}

pub(crate) fn type_name(snippet: &Snippet) -> Result<ast::Type> {
    let reader = Reader::new(&snippet.text, FileId::SNIPPET);
    reader.ty(&reader.parse(reader.tokens(&snippet.text)?)?)
}
