//! Handling an output file that a resumed run cannot simply continue. None of its contents may be lost.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use ::csv::{ReaderBuilder, StringRecord};
use weft_kernels::Diagnostic;

use super::csv::{line, text_cell};
use super::growing::Mark;
use super::table::Table;
use crate::error::Result;
use crate::io::cells::unguarded;
use crate::io::io_error;

/// The first of `a.earlier.csv`, `a.earlier2.csv` and so on that is free.
pub(super) fn free_name(path: &Path) -> PathBuf {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let mut free = path.with_extension(format!("earlier.{extension}"));
    for number in 2_u64.. {
        if free.symlink_metadata().is_err() {
            break;
        }
        free = path.with_extension(format!("earlier{number}.{extension}"));
    }
    free
}

/// Renames the file to an unused name, and returns a warning that says so.
pub(super) fn set_aside(path: &Path, reason: &str) -> Result<Diagnostic> {
    let kept = free_name(path);
    fs::rename(path, &kept).map_err(|cause| io_error("keep the earlier", path, cause))?;
    Ok(kept_as(path, &kept, reason))
}

pub(super) fn kept_as(path: &Path, kept: &Path, reason: &str) -> Diagnostic {
    Diagnostic::warning(format!("`{}` {reason}, so the earlier file is kept as `{}`", path.display(), kept.display()))
}

/// The rows of a CSV file from before the checkpoint, rearranged under the output's current columns.
pub(super) struct Carried {
    /// With the header.
    pub text: String,
    pub rows: u64,
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

/// Reads the rows up to `intact` if the file is unchanged, or else the first `count` rows. `None` if it cannot be read
/// as the same table, or shares no column with the current one.
pub(super) fn carry_rows(path: &Path, table: &Table, intact: Option<Mark>, count: Option<u64>) -> Option<Carried> {
    let file = File::open(path).ok()?.take(intact.map_or(u64::MAX, |mark| mark.len));
    let mut reader = ReaderBuilder::new().from_reader(file);
    let mut unmatched: Vec<Option<String>> =
        reader.headers().ok()?.iter().map(|name| Some(unguarded(name).to_string())).collect();
    let mut sources = Vec::new();
    for column in &table.columns {
        let source = unmatched.iter().position(|name| name.as_ref() == Some(&column.name));
        source.into_iter().for_each(|source| unmatched[source] = None);
        sources.push(source);
    }
    let count = if intact.is_some() { u64::MAX } else { count? };
    let added = table.columns.iter().zip(&sources).filter(|(_, source)| source.is_none());
    let mut carried = Carried {
        text: table.header(),
        rows: 0,
        added: added.map(|(column, _)| column.name.clone()).collect(),
        removed: unmatched.into_iter().flatten().collect(),
    };
    let mut record = StringRecord::new();
    while carried.rows < count && reader.read_record(&mut record).ok()? {
        carried.text += &line(table.columns.iter().zip(&sources).map(|(column, source)| match source {
            Some(source) => text_cell(unguarded(&record[*source])),
            None if column.is_text => String::new(),
            None => "NaN".to_string(),
        }));
        carried.rows += 1;
    }
    // If an edited file has lost rows, there is no way to tell where the checkpoint falls.
    (sources.iter().any(Option::is_some) && (intact.is_some() || carried.rows == count)).then_some(carried)
}
