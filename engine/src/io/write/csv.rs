//! Encoding the lines of CSV files, so that text stays text in a spreadsheet and reads back unchanged.
//!
//! The csv crate quotes only what its own parser needs. But readers also guess at comments, separators, headers and
//! totals, and quotes stop them from guessing.

use std::path::Path;

use crate::error::Result;
use crate::io::cells::{guarded, is_number, is_value, mentions_total};
use crate::io::replace_file;

/// Writes a table of text, whose first row is the header. The file is replaced atomically.
pub(crate) fn save_csv(path: &Path, rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    replace_file(path, |out| {
        rows.into_iter().enumerate().try_for_each(|(index, row)| {
            let encode = if index == 0 { name_cell } else { text_cell };
            out.write_all(line(row.iter().map(|text| encode(text))).as_bytes())
        })
    })
}

pub(super) fn name_cell(name: &str) -> String {
    let name = guarded(name);
    if is_value(&name) || could_be_misread(&name) { in_quotes(&name) } else { name }
}

pub(super) fn text_cell(text: &str) -> String {
    let text = guarded(text);
    if mentions_total(&text) || could_be_misread(&text) { in_quotes(&text) } else { text }
}

/// Joins cells that are encoded already.
pub(super) fn line(cells: impl IntoIterator<Item = String>) -> String {
    let mut line = cells.into_iter().collect::<Vec<_>>().join(",");
    // Without quotes, a row of empty strings would be a blank row.
    if line.bytes().all(|byte| byte == b',') {
        line.insert_str(0, "\"\"");
    }
    line + "\n"
}

fn could_be_misread(cell: &str) -> bool {
    cell.contains([',', ';', '|', '\t', '"', '\r', '\n'])
        || cell.starts_with(['#', '\u{feff}'])
        || cell.starts_with("sep=")
        || cell.trim() != cell
        || cell.split_once(' ').is_some_and(|(first_word, _)| is_number(first_word))
}

fn in_quotes(cell: &str) -> String {
    format!("\"{}\"", cell.replace('"', "\"\""))
}
