//! CSV as spreadsheets save it: any usual separator, decimal commas, titles above the header and blank rows.
//!
//! A row that could be data is never dropped silently: it is read, rejected or named in a warning.

mod doubts;
mod header;
mod rows;
mod sheet;
mod totals;

use std::borrow::Cow;

use weft_kernels::{Diagnostic, Type};

use self::rows::Row;
use self::sheet::Sheet;
use super::table::{Header, gather};
use super::{Wanted, excerpt, refuse, text};
use crate::array::{Buffer, Fit, fit_scalar};
use crate::error::{Error, Result};
use crate::io::cells::{is_missing, is_number, number, unguarded};

/// The array, and the warnings about its rows.
pub(super) fn read(bytes: &[u8], ty: &Type, wanted: Wanted<'_>) -> Result<(Buffer, Vec<Diagnostic>)> {
    let text = text(bytes)?;
    let has_wanted = |names: &[String]| matches!(by_name(names, ty, wanted), Ok(Some(_)));
    let mut sheet = Sheet::parse(&text, *ty == Type::String, &has_wanted)?;
    let chosen = sheet.choose(ty, wanted)?;
    sheet.doubt_the_top(&chosen, has_wanted(&sheet.names));
    let buffer = match ty {
        Type::String => sheet.strings(&chosen, matches!(text, Cow::Borrowed(_))),
        _ => sheet.numbers(ty, &chosen),
    };
    Ok((buffer?, sheet.doubts.warnings(&text).collect()))
}

fn by_name(names: &[String], ty: &Type, wanted: Wanted<'_>) -> Result<Option<Vec<usize>>> {
    match Header(names).named(ty, wanted)? {
        None => Header(names).parts(ty),
        chosen => Ok(chosen),
    }
}

impl Sheet {
    fn choose(&self, ty: &Type, wanted: Wanted<'_>) -> Result<Vec<usize>> {
        let has_header = self.header.is_some();
        let header = Header(&self.names);
        if let Some(chosen) = if has_header { by_name(&self.names, ty, wanted)? } else { header.named(ty, wanted)? } {
            return Ok(chosen);
        }
        // An unnamed column under a header is an index or a margin.
        let is_used = |&column: &usize| match has_header {
            true => !self.names[column].is_empty(),
            false => self.rows.iter().any(|row| !row.cell(column).is_empty() || self.names.len() == 1),
        };
        let all: Vec<usize> = (0..self.names.len()).filter(is_used).collect();
        let by_name_only = matches!(ty, Type::Struct(_) | Type::String);
        if has_header && (by_name_only || ty.as_stored_scalar().is_none() && all.len() != ty.leaf_count()) {
            return Err(header.refuse(format!("cannot tell which columns make a `{ty}`")));
        }
        Ok(all)
    }

    fn numbers(&self, ty: &Type, chosen: &[usize]) -> Result<Buffer> {
        let has_decimal_commas = self.has_decimal_commas(chosen)?;
        gather(ty, self.rows.len(), chosen, |row, column, scalar| {
            let row = &self.rows[row];
            let note = |error: Diagnostic| error.note(format!("it is in {}", self.place(row, column)));
            match number(row.cell(column), has_decimal_commas, scalar) {
                Some((from, bits)) => fit_scalar(from, bits, scalar, Fit::Stored).map_err(|error| error.map(note)),
                None if row.cell(column).is_empty() => {
                    Err(self.refuse(row, column, "is empty", "fill it in; `nan` is a number"))
                }
                None if is_missing(row.cell(column)) => {
                    Err(self.refuse(row, column, "is not a number", "write a missing value as `nan`"))
                }
                None => {
                    let help = "write plain numbers, with no units or thousands separators, or `select` other columns";
                    Err(self.refuse(row, column, "is not a number", help))
                }
            }
        })
    }

    fn strings(&self, chosen: &[usize], is_utf8: bool) -> Result<Buffer> {
        let shape = [self.rows.len(), chosen.len()];
        let mut buffer = Buffer::zeros(Type::String, &shape[..if chosen.len() == 1 { 1 } else { 2 }])?;
        for (string, (row, column, cell)) in buffer.strings_mut().iter_mut().zip(self.cells(chosen)) {
            if !is_utf8 && cell.contains(char::REPLACEMENT_CHARACTER) {
                return Err(self.refuse(row, column, "is not UTF-8", "save the file as \"CSV UTF-8\""));
            }
            *string = unguarded(cell).to_string();
        }
        Ok(buffer)
    }

    /// Whether commas are decimal marks. Rejects a file in which the mark in `1,234` or `1.234` could equally be a
    /// thousands separator.
    fn has_decimal_commas(&self, chosen: &[usize]) -> Result<bool> {
        let all: Vec<usize> = (0..self.names.len()).collect();
        let is_proof = |cell: &str, mark| cell.contains(mark) && is_number(cell) && !could_be_grouped(cell, mark);
        let proves = |mark| self.cells(&all).any(|(.., cell)| is_proof(cell, mark));
        let first = |mark| self.cells(chosen).find(|(.., cell)| cell.contains(mark) && is_number(cell));
        let doubtful = match (first(','), first('.')) {
            (Some(_), Some(point)) => point,
            (Some(_), None) if proves(',') => return Ok(true),
            (Some(comma), None) => comma,
            (None, Some(point)) if self.separator == b';' && !proves('.') => point,
            _ => return Ok(false),
        };
        let help = "save the file with `,` between the columns, `.` before decimals and no thousands separators";
        Err(self.refuse(doubtful.0, doubtful.1, "may have a decimal mark or a thousands separator", help))
    }

    fn cells<'a>(&'a self, chosen: &'a [usize]) -> impl Iterator<Item = (&'a Row, usize, &'a str)> {
        self.rows.iter().flat_map(|row| chosen.iter().map(move |&column| (row, column, row.cell(column))))
    }

    fn place(&self, row: &Row, column: usize) -> String {
        format!("line {}, column `{}`", row.line, excerpt(&self.names[column]))
    }

    fn refuse(&self, row: &Row, column: usize, problem: &str, help: &str) -> Error {
        let cell = Some(row.cell(column)).filter(|cell| !cell.is_empty());
        let cell = cell.map_or("the cell".to_string(), |cell| format!("`{}`", excerpt(cell)));
        refuse(format!("{}: {cell} {problem}", self.place(row, column)), help)
    }
}

fn could_be_grouped(cell: &str, mark: char) -> bool {
    cell.trim().trim_start_matches(['-', '+', '−']).split_once(mark).is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3 && rest.parse::<u16>().is_ok()
    })
}
