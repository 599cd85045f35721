//! Splits text into rows, which record their line numbers and which cells were quoted.

use ::csv::StringRecord;
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::error::Result;
use crate::io::cells::{is_number, is_spreadsheet_error};
use crate::io::read::refuse;

/// How many rows decide the separator.
const SAMPLE_ROWS: usize = 100;

#[derive(Clone, Default)]
pub(super) struct Row {
    /// There is at least one. Spaces around a cell are trimmed, but not those inside its quotes.
    pub cells: StringRecord,
    /// The line number, as an editor counts it.
    pub line: usize,
    pub spans_lines: bool,
    /// The columns in quotes, ascending.
    quoted: Vec<usize>,
    /// Whether a quote stands in the middle of a cell, as happens under the wrong separator.
    has_stray_quote: bool,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or("")
    }

    pub fn is_quoted(&self, column: usize) -> bool {
        self.quoted.binary_search(&column).is_ok()
    }

    pub fn has_quotes(&self) -> bool {
        !self.quoted.is_empty()
    }

    /// The cells that are not empty, with their columns.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.filled().next().is_none()
    }

    /// The number of cells, without the empty ones at the end.
    pub fn width(&self) -> usize {
        self.filled().last().map_or(0, |(column, _)| column + 1)
    }

    pub fn has_number(&self) -> bool {
        self.cells.iter().any(is_number)
    }

    /// Whether it may be a comment. A spreadsheet's `#N/A` is not one.
    pub fn starts_with_hash(&self) -> bool {
        self.cell(0).starts_with('#') && !self.is_quoted(0) && !is_spreadsheet_error(self.cell(0))
    }

    /// The row as it would be without the `#` before it.
    pub fn uncommented(&self, separator: u8) -> Row {
        let first = self.cell(0).trim_start_matches('#').trim();
        let first = Some(first).filter(|first| separator != b' ' || !first.is_empty() || self.cells.len() == 1);
        Row { cells: first.into_iter().chain(self.cells.iter().skip(1)).collect(), line: self.line, ..Row::default() }
    }
}

/// The separator, and every row, blank ones included.
pub(super) fn split(text: &str) -> Result<(u8, Vec<Row>)> {
    let stated = stated_separator(text);
    let separator = stated.unwrap_or_else(|| guess_separator(text));
    let text = if separator == b' ' { &text.replace('\t', " ") } else { text };
    let rows = Rows::new(text, separator).skip(usize::from(stated.is_some()));
    Ok((separator, rows.collect::<Result<_>>()?))
}

/// Excel takes a first line such as `sep=;` to name the separator.
fn stated_separator(text: &str) -> Option<u8> {
    let first_line = text.split(['\r', '\n']).next()?;
    let (&separator, padding) = first_line.strip_prefix("sep=")?.as_bytes().split_first()?;
    let is_separator = separator != b'"' && (separator.is_ascii_punctuation() || separator.is_ascii_whitespace());
    (is_separator && padding.iter().all(|&byte| byte == separator || byte == b' ')).then_some(separator)
}

/// The first of the usual separators that splits most rows. One that leaves quotes in the middle of cells is a last
/// resort.
fn guess_separator(text: &str) -> u8 {
    let by_commas = sample(text, b',');
    let is_even = by_commas.windows(2).all(|pair| pair[0].cells.len() == pair[1].cells.len());
    let is_comma_table = is_even && by_commas.first().is_some_and(|row| row.cells.len() > 1);
    let mut with_stray_quotes = None;
    for separator in *b"\t;|, " {
        let rows = sample(text, separator);
        let is_split = |row: &Row| match separator {
            b' ' => row.filled().count() > 1 && row.filled().all(|(_, cell)| is_number(cell)),
            _ => row.cells.len() > 1,
        };
        let splits_most = 2 * rows.iter().filter(|row| is_split(row)).count() > rows.len();
        // Titles may outnumber the rows of a short table.
        if splits_most || !is_comma_table && rows.last().is_some_and(is_split) {
            if !rows.iter().any(|row| row.has_stray_quote) {
                return separator;
            }
            with_stray_quotes.get_or_insert(separator);
        }
    }
    // It may be one column, with the other separators inside its quotes.
    let is_quoted_well = by_commas.iter().any(Row::has_quotes) && !by_commas.iter().any(|row| row.has_stray_quote);
    with_stray_quotes.filter(|_| !is_quoted_well).unwrap_or(b',')
}

/// The first non-blank rows that do not start with `#` or, if there are none, those that do.
fn sample(text: &str, separator: u8) -> Vec<Row> {
    let take = |with_hash: bool| -> Vec<Row> {
        let rows = Rows::new(text, separator).map_while(Result::ok);
        rows.filter(|row| !row.is_empty() && row.starts_with_hash() == with_hash).take(SAMPLE_ROWS).collect()
    };
    Some(take(false)).filter(|rows| !rows.is_empty()).unwrap_or_else(|| take(true))
}

struct Rows<'a> {
    rest: &'a str,
    separator: u8,
    line: usize,
    reader: Reader,
    /// Room for any cell.
    scratch: Vec<u8>,
}

impl<'a> Rows<'a> {
    fn new(text: &'a str, separator: u8) -> Rows<'a> {
        let reader = ReaderBuilder::new().delimiter(separator).build();
        Rows { rest: text, separator, line: 1, reader, scratch: vec![0; text.len() + 1] }
    }

    fn skip_padding(&self, text: &'a str) -> &'a str {
        text.trim_start_matches(|letter| letter == ' ' || letter == '\t' && self.separator != b'\t')
    }

    /// The cell at the start of `text`, which starts with a quote; how many bytes it takes; and whether it is closed.
    fn quoted_cell(&mut self, text: &str) -> (String, usize, bool) {
        self.reader.reset();
        let (result, read, written) = self.reader.read_field(text.as_bytes(), &mut self.scratch);
        let has_ended = matches!(result, ReadFieldResult::Field { .. });
        let len = read - usize::from(has_ended);
        let written_as = text[..len].trim_end();
        let is_closed = written_as.ends_with('"') && written_as.matches('"').count().is_multiple_of(2);
        let cell = String::from_utf8_lossy(&self.scratch[..written]);
        let padding = if is_closed { len - written_as.len() } else { 0 };
        (cell[..cell.len() - padding].to_string(), len, is_closed)
    }

    fn row(&mut self) -> Result<Row> {
        let start = self.skip_padding(self.rest);
        // A quote in a comment must not swallow the lines below it.
        let limit = if start.starts_with("# ") { start.find(['\r', '\n']).unwrap_or(start.len()) } else { start.len() };
        let mut text = &start[..limit];
        let mut row = Row { line: self.line, ..Row::default() };
        loop {
            if text.starts_with('"') {
                let (cell, len, is_closed) = self.quoted_cell(text);
                if !is_closed && cell.trim_end().contains(['\r', '\n']) {
                    let message = format!("line {}: a quote is not closed, and takes in the rows below it", self.line);
                    return Err(refuse(message, "close it, and write a quote inside quotes as `\"\"`"));
                }
                self.line += cell.replace("\r\n", "\n").matches(['\r', '\n']).count();
                row.has_stray_quote |= !is_closed;
                row.quoted.push(row.cells.len());
                row.cells.push_field(if is_closed { &cell } else { cell.trim() });
                text = &text[len..];
            } else {
                let is_end = |byte: u8| byte == self.separator || byte == b'\r' || byte == b'\n';
                let (cell, rest) = text.split_at(text.bytes().position(is_end).unwrap_or(text.len()));
                row.has_stray_quote |= cell.contains('"');
                row.cells.push_field(cell.trim());
                text = rest;
            }
            let Some(rest) = text.strip_prefix(char::from(self.separator)) else { break };
            text = self.skip_padding(rest);
        }
        let rest = &start[limit - text.len()..];
        row.spans_lines = self.line > row.line;
        // If rows end in CR or CRLF, so do the lines inside a cell. Normalise those to LF.
        if row.spans_lines && rest.starts_with('\r') {
            row.cells = row.cells.iter().map(|cell| cell.replace("\r\n", "\n").replace('\r', "\n")).collect();
        }
        self.rest = rest.strip_prefix("\r\n").or(rest.get(1..)).unwrap_or("");
        self.line += 1;
        Ok(row)
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        (!self.rest.is_empty()).then(|| self.row().inspect_err(|_| self.rest = ""))
    }
}
