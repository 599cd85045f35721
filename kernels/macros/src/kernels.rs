//! `kernels! { .. }`.
//!
//! Each `extern struct Name;` or `extern enum Name;` is expanded first, through the macro that `#[derive(Element)]` left
//! under that name. That macro calls this one again, with `@ "declaration"` in front. Where only the built program knows
//! the order of the fields, a block follows that gives the declaration then, and the literal serves only for checking.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use proc_macro::{Delimiter, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, LitStr, Result};
use weft_kernels::{Diagnostic, Program, Source};

use crate::transcript::Transcript;

const STRUCTS_PATH: &str = "<extern structs>";

pub fn expand(input: TokenStream) -> Result<proc_macro2::TokenStream> {
    let mut tokens: Vec<TokenTree> = input.into_iter().collect();
    if let Some(path) = take_extern_type(&mut tokens) {
        let rest = proc_macro2::TokenStream::from(TokenStream::from_iter(tokens));
        return Ok(quote!(#path! { #rest }));
    }
    let (mut structs, mut body) = (String::new(), &tokens[..]);
    let mut declarations = Vec::new();
    while let [at, declaration, rest @ ..] = body
        && is_punct(at, '@')
    {
        let declaration = syn::parse::<LitStr>(declaration.clone().into())?.value() + "\n";
        structs += &declaration;
        body = rest;
        if let [TokenTree::Group(block), rest @ ..] = body
            && block.delimiter() == Delimiter::Brace
        {
            let expression = proc_macro2::TokenStream::from(block.stream());
            declarations.push(quote!(#expression.as_str()));
            body = rest;
        } else {
            declarations.push(quote!(#declaration));
        }
    }
    let transcript = Transcript::of(body);
    let (path, text, first_line) = (&transcript.path, &transcript.text, transcript.first_line);
    let source = Source::starting_at(path, text, first_line);
    if let Err(error) = check(&[Source::new(STRUCTS_PATH, &structs), source.clone()]) {
        // Several errors make one expression only inside a block.
        let errors = report(&error, &source, &transcript).into_compile_error();
        return Ok(quote!({ #errors }));
    }
    Ok(quote! {
        ::weft::Kernels::from_sources([
            ::weft::Source::new(#STRUCTS_PATH, <[&str]>::concat(&[#(#declarations),*])),
            ::weft::Source::starting_at(#path, #text, #first_line),
        ])
        .expect("kernels that were checked when they were compiled")
    })
}

/// Removes the first `extern struct path;` or `extern enum path;`, and gives the path.
fn take_extern_type(tokens: &mut Vec<TokenTree>) -> Option<proc_macro2::TokenStream> {
    let is_word = |token: &TokenTree, word: &str| matches!(token, TokenTree::Ident(ident) if ident.to_string() == word);
    let is_kind = |token: &TokenTree| is_word(token, "struct") || is_word(token, "enum");
    let start = tokens.windows(2).position(|pair| is_word(&pair[0], "extern") && is_kind(&pair[1]))?;
    let len = tokens[start..].iter().position(|token| is_punct(token, ';'))?;
    Some(TokenStream::from_iter(tokens.drain(start..=start + len).take(len).skip(2)).into())
}

fn is_punct(token: &TokenTree, letter: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == letter)
}

fn check(sources: &[Arc<Source>]) -> std::result::Result<(), Diagnostic> {
    let no_files = |_: &str| Err(std::io::Error::other("`kernels!` reads no files; use `Kernels::load`"));
    // Left to itself, proc-macro2 would hand the text to rustc, which gives no byte ranges and serves one thread only.
    proc_macro2::fallback::force();
    let outcome = catch_unwind(AssertUnwindSafe(|| Program::parse(sources, &no_files).map(drop)));
    proc_macro2::fallback::unforce();
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// The diagnostic on the tokens of its cause, and a further error on each other place that it labels.
fn report(error: &Diagnostic, source: &Arc<Source>, transcript: &Transcript) -> Error {
    let mut places = error.labels.iter().filter(|(place, _)| place.source == *source);
    let cause = places.next();
    let mut lines = vec![error.message.clone()];
    lines.extend(cause.map(|(_, label)| label.clone()).filter(|label| !label.is_empty()));
    lines.extend(error.notes.iter().map(|note| format!("note: {note}")));
    lines.extend(error.help.iter().map(|help| format!("help: {help}")));
    if error.labels.first().is_some_and(|(place, _)| place.source.path == STRUCTS_PATH) {
        lines.push("note: this is in an `extern struct`; a struct in its fields needs a line of its own".to_string());
    }
    let mut report = transcript.error(cause.map(|(place, _)| place.range.clone()), lines.join("\n"));
    for (place, label) in places.filter(|(_, label)| !label.is_empty()) {
        report.combine(transcript.error(Some(place.range.clone()), label.clone()));
    }
    report
}
