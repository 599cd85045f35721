//! Classifies a file's rows as titles, the header, comments, blank rows and data.

use super::doubts::{Doubt, Doubts};
use super::header::{find_header, is_numbering};
use super::rows::{Row, split};
use super::totals::{find_totals, find_unlike_ends};
use crate::error::Result;
use crate::io::cells::{is_number, is_value, unguarded};
use crate::io::read::refuse;

pub(super) struct Sheet {
    pub separator: u8,
    /// The rows above the header that are not comments.
    titles: Vec<Row>,
    pub header: Option<Row>,
    /// Without a header, the columns' numbers from 1.
    pub names: Vec<String>,
    pub rows: Vec<Row>,
    pub doubts: Doubts,
}

impl Sheet {
    /// `has_wanted` says whether some names include those of the columns to be read.
    pub fn parse(text: &str, wants_text: bool, has_wanted: &dyn Fn(&[String]) -> bool) -> Result<Sheet> {
        let (separator, mut rows) = split(text)?;
        let found = find_header(&rows, separator, &|row| has_wanted(&names_in(row)));
        let mut sheet = Sheet {
            separator,
            titles: Vec::new(),
            header: None,
            names: Vec::new(),
            rows: Vec::new(),
            doubts: Doubts::default(),
        };
        if let Some((at, header)) = found {
            sheet.titles = rows.drain(..=at).take(at).collect();
            sheet.header = Some(header);
        }
        sheet.rows = rows;
        sheet.drop_comments();
        sheet.drop_blank_rows(wants_text);
        sheet.names = sheet.column_names()?;
        find_totals(sheet.header.as_ref(), &sheet.rows, &mut sheet.doubts)?;
        find_unlike_ends(&sheet.rows, &mut sheet.doubts);
        Ok(sheet)
    }

    /// Flags as doubtful the rows above the data that have values in the chosen columns. `is_by_name` means that the
    /// columns were chosen by the header's names, which confirms that it is a header.
    pub fn doubt_the_top(&mut self, chosen: &[usize], is_by_name: bool) {
        for title in self.titles.iter().filter(|title| chosen.iter().any(|&column| is_value(title.cell(column)))) {
            self.doubts.add(Doubt::Title, title.line);
        }
        // Such as `12 kg`, `$5` or `NA`.
        let is_like_value = |cell: &str| {
            let digits = cell.trim_start_matches(['+', '-', '−', '<', '>', '~', '.', '$', '€', '£']);
            is_value(cell) || digits.starts_with(|letter: char| letter.is_ascii_digit())
        };
        match (&self.header, &self.rows[..]) {
            (Some(header), [first, ..]) if is_numbering(header) && first.cell(0) == "0" => {}
            (Some(header), _) if !is_by_name && header.cells.iter().any(is_like_value) => {
                self.doubts.add(Doubt::Header, header.line);
            }
            // pandas, without an index.
            (None, [first, second, ..]) if first.width() > 2 => {
                let counts = first.filled().all(|(column, cell)| cell.parse() == Ok(column));
                if counts && second.filled().all(|(_, cell)| cell.contains('.')) {
                    self.doubts.add(Doubt::Numbering, first.line);
                }
            }
            _ => {}
        }
    }

    /// A `#` starts a comment, unless it is in a column of text and its row is shaped like the others.
    fn drop_comments(&mut self) {
        let separator = self.separator;
        if !self.titles.iter().chain(&self.rows).any(Row::starts_with_hash) {
            return;
        }
        let plain = || self.rows.iter().filter(|row| !row.starts_with_hash() && !row.is_empty());
        let is_text = |cell: &str| !cell.is_empty() && !is_value(cell);
        let is_text_first = match plain().next() {
            Some(_) => {
                let texts = plain().filter(|row| is_text(row.cell(0))).count();
                texts > 0 && texts >= plain().filter(|row| is_number(row.cell(0))).count()
            }
            None => self.rows.iter().any(|row| is_text(row.uncommented(separator).cell(0))),
        };
        let first = self.header.as_ref().or(plain().next()).or(self.rows.iter().find(|row| !row.is_empty()));
        let width = first.map_or(0, Row::width);
        let has_numbers = plain().any(|row| row.cells.iter().skip(1).any(is_number));
        let could_be_numbers = |row: &Row| {
            let row = row.uncommented(separator);
            let is_all_values = !row.is_empty() && row.filled().all(|(_, cell)| is_value(cell));
            // With spaces as separators, any sentence can have as many cells as a row.
            let is_shaped = is_value(row.cell(0)) || separator != b' ' && row.width() == width;
            is_all_values && !matches!(row.cell(0), "-" | "--") || is_shaped && row.width() >= width && row.has_number()
        };
        let doubts = &mut self.doubts;
        for title in self.titles.extract_if(.., |title| title.starts_with_hash()) {
            if title.spans_lines || could_be_numbers(&title) {
                doubts.add(Doubt::Comment, title.line);
            }
        }
        self.rows.retain(|row| {
            if !row.starts_with_hash() {
                return true;
            }
            let is_spaced = row.cell(0).starts_with("# ");
            let is_prose = has_numbers && row.cells.iter().skip(1).any(is_text) && !row.cells.iter().any(is_value);
            let is_shaped = row.cells.len() >= width && row.width() <= width;
            if is_text_first && is_shaped && !is_prose {
                if is_spaced {
                    doubts.add(Doubt::HashInText, row.line);
                }
                return true;
            }
            let could_be_text = is_text_first && (is_shaped || !is_spaced || row.has_number());
            if row.spans_lines || could_be_text || could_be_numbers(row) {
                doubts.add(Doubt::Comment, row.line);
            }
            false
        });
    }

    /// `""` is an empty cell, and so data. Only a blank row with as many cells as the others could be data too.
    fn drop_blank_rows(&mut self, wants_text: bool) {
        let width = self.header.iter().chain(&self.rows).map(Row::width).max().unwrap_or(0);
        let last_filled = self.rows.iter().rfind(|row| !row.is_empty()).map_or(0, |row| row.line);
        let first = self.header.iter().chain(&self.rows).find(|row| !row.is_empty()).map_or(0, |row| row.line);
        self.rows.retain(|row| {
            // Some programs save a sheet's unused rows with every cell in quotes.
            let is_padding = !wants_text && row.line > last_filled && row.cells.len() > 1;
            if !row.is_empty() || row.has_quotes() && !is_padding {
                return true;
            }
            if row.has_quotes() || row.cells.len() >= width && (first..last_filled).contains(&row.line) {
                self.doubts.add(Doubt::Blank, row.line);
            }
            false
        });
    }

    fn column_names(&self) -> Result<Vec<String>> {
        let Some(first) = self.header.as_ref().or(self.rows.first()) else {
            return Err(refuse("there are no rows", "save the sheet that holds the numbers"));
        };
        let width = if first.is_empty() { first.cells.len() } else { first.width() };
        if let Some(row) = self.rows.iter().find(|row| row.width() > width) {
            let message = format!("line {} has {} cells, but line {} has {width}", row.line, row.width(), first.line);
            let help = "give every row the same columns; a decimal comma needs quotes, or `;` between the columns";
            return Err(refuse(message, help));
        }
        Ok(self.header.as_ref().map_or_else(|| (1..=width).map(|number| number.to_string()).collect(), names_in))
    }
}

fn names_in(header: &Row) -> Vec<String> {
    header.cells.iter().take(header.width()).map(|name| unguarded(name).to_string()).collect()
}
