//! Tokens turned back into text, each on its own line and column, so that faults name the right place in the Rust file.

use std::ops::Range;

use proc_macro::{Delimiter, Spacing, Span, TokenTree};
use quote::quote_spanned;

pub struct Transcript {
    pub path: String,
    pub text: String,
    pub first_line: usize,
    /// Where each token stands in the text.
    tokens: Vec<(Range<usize>, Span)>,
    line: usize,
    column: usize,
    /// Whether the last token is part of an operator that goes on.
    is_joint: bool,
}

impl Transcript {
    pub fn of(tokens: &[TokenTree]) -> Transcript {
        let start = tokens.first().map_or_else(Span::call_site, TokenTree::span);
        let (path, line) = (start.file(), start.line());
        let mut transcript = Transcript {
            path,
            text: String::new(),
            first_line: line,
            tokens: Vec::new(),
            line,
            column: 1,
            is_joint: false,
        };
        tokens.iter().for_each(|token| transcript.push_tree(token));
        transcript
    }

    /// An error on the tokens in a range of the text, or on the whole macro.
    pub fn error(&self, range: Option<Range<usize>>, message: String) -> syn::Error {
        let range = range.unwrap_or(self.text.len()..self.text.len());
        let mut spans =
            self.tokens.iter().filter(|(at, _)| at.end > range.start && at.start < range.end.max(range.start + 1));
        let first = spans.next().map_or_else(Span::call_site, |(_, span)| *span);
        let last = spans.next_back().map_or(first, |(_, span)| *span);
        let (first, last) = (quote_spanned!(first.into()=> _), quote_spanned!(last.into()=> _));
        syn::Error::new_spanned(quote::quote!(#first #last), message)
    }

    fn push_tree(&mut self, token: &TokenTree) {
        let TokenTree::Group(group) = token else {
            self.push(&token.to_string(), token.span());
            self.is_joint = matches!(token, TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint);
            return;
        };
        let tokens: Vec<TokenTree> = group.stream().into_iter().collect();
        // An invisible group holds what another macro matched as one expression or type.
        let (open, close) = match group.delimiter() {
            Delimiter::Brace => ("{", "}"),
            Delimiter::Bracket => ("[", "]"),
            Delimiter::None if tokens.len() < 2 || syn::parse::<syn::Expr>(group.stream()).is_err() => ("", ""),
            Delimiter::Parenthesis | Delimiter::None => ("(", ")"),
        };
        self.push(open, group.span_open());
        tokens.iter().for_each(|token| self.push_tree(token));
        self.push(close, group.span_close());
    }

    fn push(&mut self, token: &str, span: Span) {
        if !std::mem::take(&mut self.is_joint) {
            if span.line() > self.line {
                self.append(&"\n".repeat(span.line() - self.line));
            }
            // A token that another macro made may claim a place that is behind us.
            let gap = span.column().checked_sub(self.column).filter(|_| span.line() == self.line);
            self.append(&" ".repeat(gap.unwrap_or(1)));
        }
        self.tokens.push((self.text.len()..self.text.len() + token.len(), span));
        self.append(token);
    }

    fn append(&mut self, text: &str) {
        self.text.push_str(text);
        for letter in text.chars() {
            (self.line, self.column) = if letter == '\n' { (self.line + 1, 1) } else { (self.line, self.column + 1) };
        }
    }
}
