//! Selecting the columns of a table that make up an array.

use weft_kernels::{Scalar, Type};

use super::{Wanted, refuse};
use crate::array::Buffer;
use crate::error::{Error, Result};
use crate::io::columns::columns;

/// The names of a table's columns.
pub(super) struct Header<'a>(pub &'a [String]);

impl Header<'_> {
    /// The columns that were selected, or else those named after the array.
    pub fn named(&self, ty: &Type, wanted: Wanted<'_>) -> Result<Option<Vec<usize>>> {
        let own = |name: &str| match ty {
            Type::String => vec![name.to_string()],
            _ => columns(name, ty).into_iter().map(|column| column.name).collect(),
        };
        if wanted.select.is_empty() {
            let usual: &[&str] = match wanted.name {
                "velocity" => &["vx", "vy", "vz"],
                "normal" => &["nx", "ny", "nz"],
                "color" | "colour" => &["red", "green", "blue", "alpha"],
                _ => &[],
            };
            let usual = usual.get(..ty.leaf_count()).filter(|names| names.len() > 1);
            return match (self.find_all(&own(wanted.name))?, usual) {
                (None, Some(usual)) => self.find_all(usual),
                (found, _) => Ok(found.filter(|_| !wanted.name.is_empty())),
            };
        }
        if let [name] = wanted.select
            && let Some(found) = self.find_all(&own(name))?
        {
            return Ok(Some(found));
        }
        let find = |name: &String| self.find(name)?.ok_or_else(|| self.refuse(format!("there is no column `{name}`")));
        wanted.select.iter().map(find).collect::<Result<_>>().map(Some)
    }

    /// The columns named after the parts of the element: `x`, `y` and `z`, or a struct's fields.
    pub fn parts(&self, ty: &Type) -> Result<Option<Vec<usize>>> {
        let names: Vec<String> = columns("", ty).into_iter().map(|column| column.name).collect();
        if names.iter().all(String::is_empty) { Ok(None) } else { self.find_all(&names) }
    }

    pub fn refuse(&self, message: String) -> Error {
        const MOST_SHOWN: usize = 24;
        let shown: Vec<String> = self.0.iter().take(MOST_SHOWN).map(|name| super::excerpt(name)).collect();
        let more = if self.0.len() > MOST_SHOWN { " and more" } else { "" };
        let error = refuse(message, "name the columns to read, as in `select = [\"x\", \"y\", \"z\"]`");
        error.map(|error| error.note(format!("the columns are `{}`{more}", shown.join("`, `"))))
    }

    fn find_all(&self, names: &[impl AsRef<str>]) -> Result<Option<Vec<usize>>> {
        names.iter().map(|name| self.find(name.as_ref())).collect()
    }

    /// An exact match is preferred. Otherwise case, punctuation and a unit in brackets are ignored.
    fn find(&self, name: &str) -> Result<Option<usize>> {
        let plain = |name: &str| -> String {
            let name = name.split(['(', '[']).next().unwrap_or(name);
            name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
        };
        let all = 0..self.0.len();
        let wanted = plain(name);
        let mut found: Vec<usize> = all.clone().filter(|&index| self.0[index] == name).collect();
        if found.is_empty() && !wanted.is_empty() {
            found = all.filter(|&index| plain(&self.0[index]) == wanted).collect();
        }
        match found[..] {
            _ if name.is_empty() => Ok(None),
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(refuse(format!("several columns are called `{name}`"), "give each column its own name")),
        }
    }
}

/// Builds one element from each row of the chosen columns. For a scalar type, several columns become a second axis.
pub(super) fn gather(
    ty: &Type,
    rows: usize,
    chosen: &[usize],
    cell: impl Fn(usize, usize, Scalar) -> Result<u64>,
) -> Result<Buffer> {
    let parts = columns("", ty);
    let mut buffer = match chosen.len() {
        count if count == parts.len() => Buffer::zeros(ty.clone(), &[rows])?,
        count if ty.as_stored_scalar().is_some() => Buffer::zeros(ty.clone(), &[rows, count])?,
        count => {
            let message = format!("a `{ty}` is {} numbers, but there are {count} columns", parts.len());
            return Err(refuse(message, "change `type`, or `select` as many columns as it has numbers"));
        }
    };
    let per_row = chosen.len() / parts.len().max(1);
    for (index, element) in buffer.bytes_mut().chunks_exact_mut(ty.size().max(1)).enumerate() {
        for (part, &column) in parts.iter().zip(&chosen[index % per_row..]) {
            part.scalar.write(cell(index / per_row, column, part.scalar)?, &mut element[part.offset..]);
        }
    }
    buffer.check_variants().map(|()| buffer)
}
