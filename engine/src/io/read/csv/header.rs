//! Finds the row that names the columns.

use super::rows::Row;
use crate::io::cells::{is_missing, is_number, is_value};

/// Returns the header's index among the rows, and its cells. `names_wanted` says whether a row names the columns to be
/// read.
pub(super) fn find_header(rows: &[Row], separator: u8, names_wanted: &dyn Fn(&Row) -> bool) -> Option<(usize, Row)> {
    let plain = || rows.iter().enumerate().filter(|(_, row)| !row.starts_with_hash() && !row.is_empty());
    if let Some((at, first)) = plain().next()
        && is_quoted_header(first, plain().skip(1).map(|(_, row)| row), names_wanted)
    {
        return Some((at, first.clone()));
    }
    let numeric = plain().filter(|(_, row)| row.has_number());
    let width = numeric.map(|(_, row)| row.filled().count()).max().unwrap_or(0);
    let is_data = |row: &Row| match row.has_number() {
        true => row.filled().count() == width || is_number(row.cell(0)),
        false => row.filled().count() >= width && row.filled().all(|(_, cell)| is_missing(cell)) && !names_wanted(row),
    };
    let first_data = plain().find(|(_, row)| is_data(row)).map_or(rows.len(), |(at, _)| at);
    let is_header = |row: &Row| {
        let is_wide = row.filled().count() + usize::from(row.cell(0).is_empty()) >= width;
        let has_names = is_wide || row.width() >= width && names_wanted(row);
        has_names && (!row.has_number() || is_numbering(row))
    };
    let found = plain().take_while(|(at, _)| *at < first_data).find(|(_, row)| is_header(row));
    if let Some((at, row)) = found.filter(|(_, row)| names_wanted(row)) {
        return Some((at, row.clone()));
    }

    // NumPy writes its header as a comment.
    let above = &rows[..found.map_or(first_data, |(at, _)| at)];
    let width = found.map_or(width, |(_, row)| row.width());
    let comments = || {
        let comments = above.iter().enumerate().rev().filter(|(_, row)| row.starts_with_hash());
        comments.map(|(at, row)| (at, row.uncommented(separator)))
    };
    let fits = |row: &Row| {
        let is_text = !row.has_number() && !row.filled().all(|(_, cell)| is_missing(cell));
        is_text && (row.width() == width || width == 0)
    };
    // Of several comments with the right names, the header is nearest to the data, unless there are no numbers.
    let mut naming = comments().filter(|(_, row)| fits(row) && names_wanted(row));
    let naming = if first_data < rows.len() { naming.next() } else { naming.last() };
    naming.or(found.map(|(at, row)| (at, row.clone()))).or_else(|| comments().next().filter(|(_, row)| fits(row)))
}

/// In a file that does not quote its numbers, a quoted `"0.5"` or `"NA"` is a column name.
fn is_quoted_header<'a>(
    first: &Row,
    others: impl Iterator<Item = &'a Row>,
    names_wanted: &dyn Fn(&Row) -> bool,
) -> bool {
    let values = || first.filled().filter(|(_, cell)| is_value(cell));
    if values().next().is_none() || !values().all(|(column, _)| first.is_quoted(column)) {
        return false;
    }
    // A decimal comma needs its quotes anyway.
    let is_bare_number = |cell: &str| is_number(cell) && !cell.contains(',') && cell.trim() == cell;
    let quotes_numbers = |row: &Row| row.filled().any(|(column, cell)| row.is_quoted(column) && is_bare_number(cell));
    let mut others = others.peekable();
    (names_wanted(first) || values().any(|(_, cell)| is_bare_number(cell)))
        && (others.peek().is_some()
            || first.filled().any(|(column, _)| !first.is_quoted(column)) && names_wanted(first))
        && !others.any(|row| quotes_numbers(row) || row.width() > first.cells.len())
}

/// pandas numbers the columns that have no names, and leaves a blank above its index.
pub(super) fn is_numbering(row: &Row) -> bool {
    let counts = row.cells.iter().skip(1).zip(0..).all(|(cell, number)| cell.parse() == Ok(number));
    row.cells.len() > 1 && row.cell(0).is_empty() && counts
}
