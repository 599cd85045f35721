//! Input files: a reader for each format, and what the readers share.

mod csv;
mod gmsh;
mod load;
mod matrix_market;
mod npz;
mod numbers;
mod obj;
mod ply;
mod polygon;
mod scanner;
mod selection;
mod stl;
mod surface;
mod table;
mod together;
mod volume;
mod vtk;

use weft_kernels::Diagnostic;

pub(crate) use self::load::{load_mesh, load_part, load_triplets};
pub(crate) use self::together::{load_together, with_new_cache};
use crate::error::{Error, Result};

/// The maximum number of zeros, points or the like that a file may imply without listing them.
const MAX_IMPLIED: usize = 1 << 26;

/// Which part of a file an array takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted<'a> {
    /// The array's own name, which picks the part of that name if there is one.
    pub name: &'a str,
    /// The entry or the columns that the user named. They must exist.
    pub select: &'a [String],
}

pub(super) fn refuse(message: impl Into<String>, help: impl Into<String>) -> Error {
    Error::invalid(Diagnostic::error(message).help(help))
}

/// A file's text without its byte order mark. Bytes that are not UTF-8 do no harm in comments and titles.
fn text(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>> {
    if bytes.contains(&0) {
        return Err(refuse("it is not UTF-8 text", "save it as UTF-8, not as UTF-16 or in a binary format"));
    }
    Ok(String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)))
}

/// The numbered lines of a text, with any style of line ending.
fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r')))
}

/// A word of a file, short enough for a message.
fn excerpt(word: &str) -> String {
    word.chars().take(40).flat_map(char::escape_debug).collect()
}

/// The three coordinates that `words` starts with.
fn coordinates<'a>(mut words: impl Iterator<Item = &'a str>, line: usize) -> Result<[f64; 3]> {
    let mut point = [0.0; 3];
    for coordinate in &mut point {
        let word = words.next().unwrap_or("");
        *coordinate = word.parse().map_err(|_| {
            let help = "a vertex is three numbers, with decimal points and with spaces between them";
            refuse(format!("line {line}: expected a coordinate, found `{}`", excerpt(word)), help)
        })?;
    }
    Ok(point)
}
