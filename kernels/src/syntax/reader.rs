//! The state of a translation from syn's tree to ours. The other files add a method for each kind of node.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::ast;
use crate::diagnostic::{Error, Result};
use crate::source::{FileId, Span};

/// Turns syn's tree into ours.
pub(super) struct Reader {
    pub file: FileId,
    /// Where in the file the text starts.
    pub offset: u32,
    pub len: u32,
    /// Whether the engine wrote the text, which may then hold `_in_scope!`.
    pub is_generated: bool,
}

impl Reader {
    pub fn new(text: &str, file: FileId) -> Reader {
        Reader { file, offset: 0, len: text.len() as u32, is_generated: false }
    }

    pub fn file(&self, text: &str) -> Result<Vec<ast::Item>> {
        let parsed: syn::File = self.parse(self.tokens(text)?)?;
        self.items(&parsed.items)
    }

    pub fn parse<T: syn::parse::Parse>(&self, tokens: TokenStream) -> Result<T> {
        syn::parse2(tokens).map_err(|error| self.syntax_error(&error))
    }

    pub fn syntax_error(&self, error: &syn::Error) -> Error {
        let span = self.span(error.span());
        // syn has no span for an error at the end of the input.
        let end = Span { start: self.len.saturating_sub(1), end: self.len, ..span };
        Error::new(if span.end == 0 { end } else { span }, error.to_string())
    }

    pub fn span(&self, span: proc_macro2::Span) -> Span {
        let range = span.byte_range();
        Span { file: self.file, start: self.offset + range.start as u32, end: self.offset + range.end as u32 }
    }

    /// Finding the span of a whole node walks it, so this is for errors only.
    pub fn refuse<T>(&self, node: &impl Spanned, message: &str, help: &str) -> Result<T> {
        Err(Error::new(self.span(node.span()), message).help(help))
    }

    pub fn ident(&self, ident: &syn::Ident) -> ast::Ident {
        ast::Ident { name: ident.to_string().trim_start_matches("r#").into(), span: self.span(ident.span()) }
    }

    pub fn member(&self, member: &syn::Member) -> ast::Ident {
        match member {
            syn::Member::Named(ident) => self.ident(ident),
            syn::Member::Unnamed(index) => {
                ast::Ident { name: index.index.to_string().into(), span: self.span(index.span) }
            }
        }
    }
}
