//! Text to syntax tree. This is the only place that knows syn.

pub mod ast;
mod closures;
mod expr;
mod free_names;
mod items;
mod macros;
mod outline;
mod pattern;
mod tokens;
mod types;
mod walk;

use std::sync::Arc;

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

pub(crate) use self::macros::BUILTIN_ROOT;
pub(crate) use self::outline::outlined_file;
use crate::diagnostic::{Diagnostic, Error, Result};
use crate::limits::on_large_stack;
use crate::source::{FileId, Snippet, Source, Sources, Span};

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

/// Turns syn's tree into ours.
struct Reader {
    file: FileId,
    /// Where in the file the text starts.
    offset: u32,
    len: u32,
    /// Whether the engine wrote the text, which may then hold `_in_scope!`.
    is_generated: bool,
}

impl Reader {
    fn new(text: &str, file: FileId) -> Reader {
        Reader { file, offset: 0, len: text.len() as u32, is_generated: false }
    }

    fn file(&self, text: &str) -> Result<Vec<ast::Item>> {
        let parsed: syn::File = self.parse(self.tokens(text)?)?;
        self.items(&parsed.items)
    }

    fn parse<T: syn::parse::Parse>(&self, tokens: TokenStream) -> Result<T> {
        syn::parse2(tokens).map_err(|error| self.syntax_error(&error))
    }

    fn syntax_error(&self, error: &syn::Error) -> Error {
        let span = self.span(error.span());
        // syn has no place for an error at the end of the input.
        let end = Span { start: self.len.saturating_sub(1), end: self.len, ..span };
        Error::new(if span.end == 0 { end } else { span }, error.to_string())
    }

    fn span(&self, span: proc_macro2::Span) -> Span {
        let range = span.byte_range();
        Span { file: self.file, start: self.offset + range.start as u32, end: self.offset + range.end as u32 }
    }

    /// Finding the span of a whole node walks it, so this is for errors only.
    fn refuse<T>(&self, node: &impl Spanned, message: &str, help: &str) -> Result<T> {
        Err(Error::new(self.span(node.span()), message).help(help))
    }

    fn ident(&self, ident: &syn::Ident) -> ast::Ident {
        ast::Ident { name: ident.to_string().trim_start_matches("r#").into(), span: self.span(ident.span()) }
    }

    fn member(&self, member: &syn::Member) -> ast::Ident {
        match member {
            syn::Member::Named(ident) => self.ident(ident),
            syn::Member::Unnamed(index) => {
                ast::Ident { name: index.index.to_string().into(), span: self.span(index.span) }
            }
        }
    }
}
