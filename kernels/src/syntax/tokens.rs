//! Splits text into tokens, and bounds how deep a parser can recurse on them.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};

use super::reader::Reader;
use crate::diagnostic::{Error, Result};
use crate::limits::{EXPRESSION_TOKENS, NESTING, SOURCE_BYTES};
use crate::source::Span;

impl Reader {
    pub(super) fn tokens(&self, text: &str) -> Result<TokenStream> {
        if text.len() > SOURCE_BYTES {
            let start = Span { file: self.file, start: 0, end: 1 };
            return Err(Error::new(start, format!("this text is longer than the limit of {SOURCE_BYTES} bytes"))
                .help("load data from a file into an array instead"));
        }
        let tokens: TokenStream = text.parse().map_err(|error: proc_macro2::LexError| {
            let start = self.span(error.span());
            Error::new(Span { end: start.start + 1, ..start }, "this is unbalanced, or is not Rust")
                .help("check that every bracket, quote and comment is closed")
        })?;
        self.bound(tokens.clone(), 0, 0)?;
        Ok(tokens)
    }

    /// Limits the parser's recursion. It recurses at most once for each token of the statements or list items that it
    /// is inside.
    fn bound(&self, tokens: TokenStream, nesting: usize, outer: usize) -> Result<()> {
        // `open` counts the `<` and `|` that a comma does not end, as in `A<B, A<B, ..` and `|a, b| |a, b| ..`.
        let mut length = 0_usize;
        let mut open = 0_usize;
        let mut after_block = false;
        for token in tokens {
            let starts_afresh = match &token {
                TokenTree::Punct(punct) => punct.as_char() == ';' || (after_block && punct.as_char() == '#'),
                TokenTree::Ident(word) => after_block && word != "else" && word != "as" && word != "in",
                TokenTree::Literal(_) => after_block,
                TokenTree::Group(_) => false,
            };
            if starts_afresh {
                (length, open) = (0, 0);
            }
            length += 1;
            if outer + length > EXPRESSION_TOKENS {
                let message = format!("this expression is longer than the limit of {EXPRESSION_TOKENS} tokens");
                return Err(Error::new(self.span(token.span()), message).help("split it up with `let`, or use a loop"));
            }
            after_block = matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
            match token {
                TokenTree::Punct(punct) => match punct.as_char() {
                    '<' | '|' => open += 1,
                    '>' => open = open.saturating_sub(1),
                    ',' if open == 0 => length = 0,
                    _ => {}
                },
                TokenTree::Group(group) if nesting == NESTING => {
                    let message = format!("this is nested deeper than the limit of {NESTING}");
                    return Err(
                        Error::new(self.span(group.span_open()), message).help("split it up with `let` or `fn`")
                    );
                }
                TokenTree::Group(group) => self.bound(group.stream(), nesting + 1, outer + length)?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// Rust reserves these, but no expression needs them, and they make good names for entities and parameters.
const SPARE_KEYWORDS: [&str; 32] = [
    "abstract", "async", "await", "become", "box", "do", "dyn", "enum", "extern", "final", "fn", "gen", "impl",
    "macro", "mod", "move", "override", "priv", "pub", "ref", "static", "struct", "trait", "try", "type", "typeof",
    "unsafe", "unsized", "use", "virtual", "where", "yield",
];

pub(super) fn keywords_as_names(tokens: TokenStream) -> TokenStream {
    let renamed = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(word) if SPARE_KEYWORDS.iter().any(|keyword| word == keyword) => {
            Ident::new_raw(&word.to_string(), word.span()).into()
        }
        TokenTree::Group(group) => {
            let mut renamed = Group::new(group.delimiter(), keywords_as_names(group.stream()));
            renamed.set_span(group.span());
            renamed.into()
        }
        other => other,
    });
    renamed.collect()
}
