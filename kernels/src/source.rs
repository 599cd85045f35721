//! Source text, and positions in it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// A text that messages can quote: a kernel file, a scene, or one expression.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    /// The name that messages show. `mod name;` is looked for beside it.
    pub path: String,
    pub text: String,
    /// The number of the first line, which is past 1 for text that was cut out of a larger file.
    pub first_line: usize,
    /// Where each line but the first starts. Lowering asks for the line of every call, so that must not scan the text.
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Arc<Source> {
        Source::starting_at(path, text, 1)
    }

    /// Drops a byte order mark, which would shift every range.
    pub fn starting_at(path: impl Into<String>, text: impl Into<String>, first_line: usize) -> Arc<Source> {
        let mut text: String = text.into();
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        let line_starts = text.match_indices('\n').map(|(position, _)| position + 1).collect();
        Arc::new(Source { path: path.into(), text, first_line, line_starts })
    }
}

/// A range of bytes in a source. It displays as `path:line:column`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Location {
    /// Moves the range, if need be, into the text and onto character boundaries.
    pub fn new(source: &Arc<Source>, range: Range<usize>) -> Location {
        let start = source.text.floor_char_boundary(range.start);
        Location { source: source.clone(), range: start..source.text.floor_char_boundary(range.end).max(start) }
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    pub fn line(&self) -> usize {
        self.source.first_line + self.earlier_lines()
    }

    pub fn column(&self) -> usize {
        let line_start = self.source.line_starts[..self.earlier_lines()].last().copied().unwrap_or(0);
        self.source.text[line_start..self.range.start].chars().count() + 1
    }

    fn earlier_lines(&self) -> usize {
        self.source.line_starts.partition_point(|&start| start <= self.range.start)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.source.path, self.line(), self.column())
    }
}

/// A short text to compile (an expression, a type, a generated kernel), and the location that its errors point at.
#[derive(Clone, Debug)]
pub struct Snippet {
    pub text: String,
    origin: Location,
    /// Where the text starts in the origin's source, if it occurs there verbatim.
    offset: Option<usize>,
}

impl Snippet {
    /// Errors point into `origin` where it holds the text, and at all of `origin` where it does not.
    pub fn new(text: impl Into<String>, origin: Location) -> Snippet {
        let text: String = text.into();
        let offset = origin.text().find(&text).map(|found| origin.range.start + found);
        Snippet { text, origin, offset }
    }

    /// A text that comes from no file. `name` stands in for the path.
    pub fn standalone(name: &str, text: impl Into<String>) -> Snippet {
        let source = Source::new(name, text);
        Snippet { text: source.text.clone(), origin: Location::new(&source, 0..source.text.len()), offset: Some(0) }
    }

    pub fn origin(&self) -> &Location {
        &self.origin
    }

    /// The location of a range of the text.
    pub fn locate(&self, range: Range<usize>) -> Location {
        match self.offset {
            Some(offset) => Location::new(&self.origin.source, offset + range.start..offset + range.end),
            None => self.origin.clone(),
        }
    }
}

/// Which text a span lies in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileId(pub(crate) u32);

impl FileId {
    /// The snippet that is being compiled.
    pub(crate) const SNIPPET: FileId = FileId(u32::MAX);
}

/// A small stand-in for a `Location`, which `Sources` resolves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub(crate) fn to(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end), ..self }
    }
}

/// Every text of one compilation.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub(crate) files: Vec<Arc<Source>>,
    /// The built-ins' files come first.
    pub(crate) builtin_count: usize,
    pub(crate) snippet: Option<Snippet>,
}

impl Sources {
    pub(crate) fn add(&mut self, source: Arc<Source>) -> FileId {
        self.files.push(source);
        FileId(self.files.len() as u32 - 1)
    }

    pub(crate) fn with_snippet(&self, snippet: &Snippet) -> Sources {
        Sources { snippet: Some(snippet.clone()), ..self.clone() }
    }

    pub(crate) fn is_builtin(&self, span: Span) -> bool {
        (span.file.0 as usize) < self.builtin_count
    }

    /// Empty if the span is no range of its text.
    pub(crate) fn text(&self, span: Span) -> &str {
        let file = self.files.get(span.file.0 as usize).map(|source| &source.text);
        let whole = file.or(self.snippet.as_ref().map(|snippet| &snippet.text));
        whole.and_then(|text| text.get(span.range())).unwrap_or_default()
    }

    pub fn locate(&self, span: Span) -> Location {
        match (self.files.get(span.file.0 as usize), &self.snippet) {
            (Some(source), _) => Location::new(source, span.range()),
            (None, Some(snippet)) => snippet.locate(span.range()),
            (None, None) => Location::new(&Source::new("", ""), 0..0),
        }
    }
}
