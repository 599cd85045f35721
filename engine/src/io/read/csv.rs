//! CSV as spreadsheets save it: any usual separator, decimal commas, titles above the header and blank rows.

use ::csv::{ReaderBuilder, StringRecord, Trim};
use weft_kernels::{Scalar, Type};

use super::table::{Header, gather};
use super::{Wanted, excerpt, numbered_lines, refuse, text};
use crate::array::{Buffer, Fit, fit_scalar};
use crate::error::{Error, Result};

/// How many rows decide the separator.
const SAMPLE_ROWS: usize = 100;

pub(super) fn read(bytes: &[u8], ty: &Type, wanted: Wanted<'_>) -> Result<Buffer> {
    let sheet = Sheet::parse(&text(bytes)?)?;
    let chosen = sheet.choose(ty, wanted)?;
    if *ty == Type::String {
        return sheet.strings(&chosen);
    }
    let has_decimal_commas = sheet.has_decimal_commas(&chosen)?;
    gather(ty, sheet.rows.len(), &chosen, |row, column, scalar| {
        let (row, cell) = (&sheet.rows[row], sheet.rows[row].get(column).unwrap_or(""));
        let note = |error: weft_kernels::Diagnostic| error.note(format!("it is in {}", sheet.place(row, column)));
        match number(cell, has_decimal_commas, scalar) {
            Some((from, bits)) => fit_scalar(from, bits, scalar, Fit::Stored).map_err(|error| error.map(note)),
            None if cell.is_empty() => Err(sheet.refuse(row, column, "is empty", "fill it in; `nan` is a number")),
            None => {
                let help = "write plain numbers, with no units or thousands separators, or `select` other columns";
                Err(sheet.refuse(row, column, "is not a number", help))
            }
        }
    })
}

struct Sheet {
    separator: u8,
    has_header: bool,
    /// Without a header, the columns' numbers from 1.
    names: Vec<String>,
    rows: Vec<StringRecord>,
}

impl Sheet {
    fn parse(text: &str) -> Result<Sheet> {
        // With one kind of line break, the reader's line numbers are an editor's.
        let mut text: String = numbered_lines(text).flat_map(|(_, line)| [line, "\n"]).collect();
        let separator = separator(&text);
        if separator == b' ' {
            text = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect();
        }
        let mut rows: Vec<StringRecord> = records(&text, separator).collect();
        let header = take_header(&mut rows, separator);
        rows.retain(|row| !is_comment(row));
        let Some(first) = header.as_ref().or(rows.first()) else {
            return Err(refuse("there are no rows", "save the sheet that holds the numbers"));
        };
        let width = used_width(first);
        if let Some(row) = rows.iter().find(|row| used_width(row) > width) {
            let (line, other, cells) = (line(row), line(first), used_width(row));
            let help = "give every row the same columns; a decimal comma needs quotes, or `;` between the columns";
            return Err(refuse(format!("line {line} has {cells} cells, but line {other} has {width}"), help));
        }
        let is_total =
            |row: &&StringRecord| ["total", "totals", "sum"].iter().any(|it| row[0].eq_ignore_ascii_case(it));
        if let Some(row) = rows.last().filter(is_total) {
            return Err(refuse(format!("line {} looks like a row of totals", line(row)), "remove it, or rename it"));
        }
        let names = match &header {
            Some(header) => header.iter().take(width).map(String::from).collect(),
            None => (1..=width).map(|number| number.to_string()).collect(),
        };
        Ok(Sheet { separator, has_header: header.is_some(), names, rows })
    }

    fn choose(&self, ty: &Type, wanted: Wanted<'_>) -> Result<Vec<usize>> {
        let header = Header(&self.names);
        if let Some(chosen) = header.named(ty, wanted)? {
            return Ok(chosen);
        }
        if self.has_header
            && let Some(chosen) = header.parts(ty)?
        {
            return Ok(chosen);
        }
        // An unnamed column under a header is an index or a margin.
        let is_used = |&column: &usize| match self.has_header {
            true => !self.names[column].is_empty(),
            false => self.rows.iter().any(|row| row.get(column).is_some_and(|cell| !cell.is_empty())),
        };
        let all: Vec<usize> = (0..self.names.len()).filter(is_used).collect();
        let by_name_only = matches!(ty, Type::Struct(_) | Type::String);
        if self.has_header && (by_name_only || ty.as_scalar().is_none() && all.len() != ty.leaf_count()) {
            return Err(header.refuse(format!("cannot tell which columns make a `{ty}`")));
        }
        Ok(all)
    }

    fn strings(&self, chosen: &[usize]) -> Result<Buffer> {
        let shape = [self.rows.len(), chosen.len()];
        let mut buffer = Buffer::zeros(Type::String, &shape[..if chosen.len() == 1 { 1 } else { 2 }])?;
        for (string, (row, column, cell)) in buffer.strings_mut().iter_mut().zip(self.cells(chosen)) {
            if cell.contains(char::REPLACEMENT_CHARACTER) {
                return Err(self.refuse(row, column, "is not UTF-8", "save the file as \"CSV UTF-8\""));
            }
            *string = cell.to_string();
        }
        Ok(buffer)
    }

    /// Refuses a file in which `1,234` or `1.234` could as well be a thousand and more.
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

    fn cells<'a>(&'a self, chosen: &'a [usize]) -> impl Iterator<Item = (&'a StringRecord, usize, &'a str)> {
        self.rows.iter().flat_map(|row| chosen.iter().map(move |&column| (row, column, row.get(column).unwrap_or(""))))
    }

    fn place(&self, row: &StringRecord, column: usize) -> String {
        format!("line {}, column `{}`", line(row), excerpt(&self.names[column]))
    }

    fn refuse(&self, row: &StringRecord, column: usize, problem: &str, help: &str) -> Error {
        let cell = row.get(column).filter(|cell| !cell.is_empty());
        let cell = cell.map_or("the cell".to_string(), |cell| format!("`{}`", excerpt(cell)));
        refuse(format!("{}: {cell} {problem}", self.place(row, column)), help)
    }
}

/// The rows that are not blank.
fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(Trim::All).delimiter(separator);
    // A flexible reader of text in memory meets no errors.
    let rows = builder.from_reader(text.as_bytes()).into_records().flatten();
    rows.filter(|row| filled(row) > 0 && !row[0].starts_with("sep=")).map(move |mut row| {
        // A row's position is before the empty lines above it.
        if let Some(mut position) = row.position().cloned() {
            let skipped = text.bytes().skip(position.byte() as usize).take_while(|&byte| byte == b'\n').count();
            position.set_line(position.line() + skipped as u64);
            row.set_position(Some(position));
        }
        row
    })
}

/// The first of the usual separators that splits most rows.
fn separator(text: &str) -> u8 {
    let splits = |&separator: &u8| {
        let rows: Vec<_> = records(text, separator).filter(|row| !is_comment(row)).take(SAMPLE_ROWS).collect();
        let is_split = |row: &&StringRecord| match separator {
            b' ' => filled(row) > 1 && row.iter().all(|cell| cell.is_empty() || is_number(cell)),
            _ => row.len() > 1,
        };
        let split = rows.iter().filter(is_split).count();
        // Titles may outnumber the rows of a short table.
        2 * split > rows.len() || rows.last().iter().any(is_split)
    };
    b"\t;|, ".iter().copied().find(splits).unwrap_or(b',')
}

/// Removes the header, which is the first row of text as wide as the numbers, and the titles above it.
fn take_header(rows: &mut Vec<StringRecord>, separator: u8) -> Option<StringRecord> {
    let has_number = |row: &StringRecord| !is_comment(row) && row.iter().any(is_number);
    let width = rows.iter().filter(|row| has_number(row)).map(filled).max().unwrap_or(0);
    let is_data = |row: &StringRecord| has_number(row) && (filled(row) == width || is_number(&row[0]));
    // pandas numbers the columns that have no names, and leaves a blank above its index.
    let is_numbering = |row: &StringRecord| {
        row.len() > 1 && row[0].is_empty() && row.iter().skip(1).zip(0..).all(|(cell, n)| cell.parse() == Ok(n))
    };
    let above = &rows[..rows.iter().position(is_data).unwrap_or(rows.len())];
    let is_header = |row: &StringRecord| {
        let is_wide = filled(row) + usize::from(row[0].is_empty()) >= width;
        is_wide && !is_comment(row) && (!has_number(row) || is_numbering(row))
    };
    if let Some(at) = above.iter().position(is_header) {
        return rows.drain(..=at).next_back();
    }
    // NumPy writes its header as a comment.
    let comment = above.last().filter(|row| is_comment(row))?;
    let names = comment.iter().map(|name| name.trim_start_matches("# ")).skip(usize::from(separator == b' '));
    let mut header: StringRecord = names.collect();
    header.set_position(comment.position().cloned());
    (filled(&header) == width).then_some(header)
}

/// A cell's value, and the type that holds it exactly or rounds it only once.
fn number(cell: &str, has_decimal_commas: bool, target: Scalar) -> Option<(Scalar, u64)> {
    let respelt;
    let cell = if has_decimal_commas || !cell.is_ascii() {
        respelt = cell.replace('−', "-").replace(',', if has_decimal_commas { "." } else { "," });
        &respelt
    } else {
        cell
    };
    if target.is_float() {
        let single = || cell.parse::<f32>().ok().filter(|value| value.is_finite());
        if let Some(value) = (target == Scalar::F32).then(single).flatten() {
            return Some((Scalar::F32, u64::from(value.to_bits())));
        }
    } else if let Ok(value) = cell.parse::<i64>() {
        return Some((Scalar::I64, value as u64));
    } else if let Ok(value) = cell.parse::<u64>() {
        return Some((Scalar::U64, value));
    }
    let truth = || ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word));
    let float = cell.parse::<f64>().ok().map(|value| (Scalar::F64, value.to_bits()));
    float.or_else(|| Some((Scalar::Bool, truth()? as u64)))
}

fn is_number(cell: &str) -> bool {
    number(cell, cell.contains(','), Scalar::F64).is_some()
}

fn could_be_grouped(cell: &str, mark: char) -> bool {
    cell.trim_start_matches(['-', '+', '−']).split_once(mark).is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3 && rest.parse::<u16>().is_ok()
    })
}

/// A spreadsheet's `#N/A` is no comment.
fn is_comment(row: &StringRecord) -> bool {
    row[0].starts_with("# ") || &row[0] == "#"
}

fn filled(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

fn used_width(row: &StringRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| cell.is_empty()).count()
}

fn line(row: &StringRecord) -> u64 {
    row.position().map_or(1, |position| position.line())
}
