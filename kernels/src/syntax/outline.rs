//! Finds the functions of a file of the built-ins without parsing them. A scene calls few, and parsing all would take
//! longer than the rest of its compilation.
//!
//! This scans lines, so it is only for our own files, in which every item starts a line. A function that it does not
//! recognise is parsed at once.

use std::ops::Range;
use std::sync::Arc;

use super::ast::{Function, Item, Outline};
use super::reader::Reader;
use crate::diagnostic::Result;
use crate::source::{FileId, Source, Span};

/// A file's items, with outlines in place of its functions and methods.
pub(crate) fn outlined_file(source: &Arc<Source>, file: FileId) -> Result<Vec<Item>> {
    let functions = find_functions(&source.text);
    // Replace the functions with spaces, to keep the spans of the rest.
    let mut rest = String::with_capacity(source.text.len());
    for function in &functions {
        rest.push_str(&source.text[rest.len()..function.range.start]);
        rest.push_str(&" ".repeat(function.range.len()));
    }
    rest.push_str(&source.text[rest.len()..]);
    let mut items = Reader::new(&rest, file).file(&rest)?;
    for Found { name, public, is_method, range } in functions {
        let span = Span { file, start: range.start as u32, end: range.end as u32 };
        let owner = items.iter_mut().rev().find_map(|item| match item {
            Item::Impl(owner) if is_method && owner.self_type.span.start < span.start => Arc::get_mut(owner),
            _ => None,
        });
        let outline = Item::Outline(Outline { name: name.into(), public, source: source.clone(), span });
        match owner {
            Some(owner) => owner.items.push(outline),
            None => items.push(outline),
        }
    }
    Ok(items)
}

impl Outline {
    /// Panics if it is not a function, since the built-ins are part of weft. A test parses them all.
    pub fn parse(&self) -> Arc<Function> {
        let Span { file, start, end } = self.span;
        let text = &self.source.text[start as usize..end as usize];
        match (Reader { offset: start, ..Reader::new(text, file) }).file(text).as_deref() {
            Ok([Item::Function(function)]) => function.clone(),
            other => panic!("`{}` in {} is not one function: {:?}", self.name, self.source.path, other.err()),
        }
    }
}

struct Found<'a> {
    name: &'a str,
    public: bool,
    is_method: bool,
    /// With its attributes and documentation.
    range: Range<usize>,
}

fn find_functions(text: &str) -> Vec<Found<'_>> {
    let mut found = Vec::new();
    let mut open: Option<Found> = None;
    let mut is_in_impl = false;
    let mut depth = 0;
    let mut item_start = 0;
    let mut line_end = 0;
    for line in text.split_inclusive('\n') {
        line_end += line.len();
        let code = line.split_once("//").map_or(line, |(code, _)| code).trim();
        if open.is_none() && depth == isize::from(is_in_impl) {
            let unqualified = code.strip_prefix("pub ");
            open = unqualified.unwrap_or(code).strip_prefix("fn ").and_then(|rest| {
                let (name, _) = rest.split_once(['(', '<'])?;
                let name = name.trim_start_matches("r#");
                Some(Found { name, public: unqualified.is_some(), is_method: is_in_impl, range: item_start..0 })
            });
        }
        is_in_impl |= depth == 0 && (code.starts_with("impl ") || code.starts_with("impl<"));
        depth += code.bytes().map(|byte| isize::from(byte == b'{') - isize::from(byte == b'}')).sum::<isize>();
        is_in_impl &= depth > 0;
        if let Some(function) = open.take_if(|function| depth == isize::from(function.is_method) && code.ends_with('}'))
        {
            found.push(Found { range: function.range.start..line_end, ..function });
        }
        let is_prefix = code.is_empty() || code.starts_with("#[") && code.ends_with(']');
        if !is_prefix || line.starts_with("//!") {
            item_start = line_end;
        }
    }
    found
}
