//! Source files, and strings that remember their location in one, so that errors can quote the line.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use weft_kernels::{Diagnostic, Location, Snippet};

use crate::error::{Error, ErrorKind, Result};
use crate::io::Files;

/// The contents of a file that error messages can quote, such as kernels or a scene. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Source(pub(crate) Arc<weft_kernels::Source>);

impl Source {
    /// Makes a source from its text. `path` is the name that messages show, and `mod name;` is looked for next to it. A
    /// byte order mark is dropped.
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Source {
        Source::starting_at(path, text, 1)
    }

    /// Text that was cut out of a larger file, in which it starts on line `first_line`.
    pub fn starting_at(path: impl Into<String>, text: impl Into<String>, first_line: usize) -> Source {
        Source(weft_kernels::Source::starting_at(path, text, first_line))
    }

    /// Reads a UTF-8 file.
    pub fn read(path: impl AsRef<Path>) -> Result<Source> {
        let name = path.as_ref().display().to_string();
        match Files::current().read_to_string(path.as_ref()) {
            Ok(text) => Ok(Source::new(name, text)),
            Err(cause) => Err(Error::new(ErrorKind::Io, Diagnostic::error(format!("cannot read `{name}`: {cause}")))),
        }
    }

    /// The contents.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// Makes a [`Text`] that errors locate at this range of bytes. The range may differ from `text` by quotes or
    /// escapes.
    pub fn text(&self, text: impl Into<String>, range: Range<usize>) -> Text {
        Text(Snippet::new(text, Location::new(&self.0, range)))
    }
}

/// A name, a type or an expression. Any string converts to one, and [`Source::text`] makes one with a location in a
/// file.
#[derive(Clone, Debug)]
pub struct Text(pub(crate) Snippet);

impl Text {
    /// The text itself.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    pub(crate) fn location(&self) -> Location {
        self.0.locate(0..self.0.text.len())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Text {
        Text(Snippet::standalone("<text>", text))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Text {
        text.to_owned().into()
    }
}

impl From<&String> for Text {
    fn from(text: &String) -> Text {
        text.clone().into()
    }
}

impl From<&Text> for Text {
    fn from(text: &Text) -> Text {
        text.clone()
    }
}
