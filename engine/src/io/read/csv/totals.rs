//! Finds rows among the data that may not be data: totals, units and footers.

use weft_kernels::Scalar;

use super::doubts::{Doubt, Doubts};
use super::rows::Row;
use crate::error::Result;
use crate::io::cells::{is_number, is_value, mentions_total, number, words};
use crate::io::read::refuse;

/// A matching sum is not taken for a coincidence if it has at least this many terms.
const FEWEST_TERMS: usize = 3;

/// Rejects a last row that is clearly a total, and flags as doubtful the rows that are labelled like one or that equal
/// the sum of others.
pub(super) fn find_totals(header: Option<&Row>, rows: &[Row], doubts: &mut Doubts) -> Result<()> {
    if let Some(last) = rows.last().filter(|last| is_plainly_total(last) && rows.iter().any(Row::has_number)) {
        let help = "remove it, or put its first cell in quotes if it is data";
        return Err(refuse(format!("line {} looks like a row of totals", last.line), help));
    }
    // A row of numbers alone cannot be told from data.
    let width = rows.iter().map(Row::width).max().unwrap_or(0);
    let has_label = |row: &Row| row.width() < width || row.cells.iter().take(width).any(|cell| !is_number(cell));
    if !rows.iter().any(has_label) {
        return Ok(());
    }
    // A quoted label is trusted to be data, unless the file quotes all its text.
    let is_vouched = |row: &Row, column| row.is_quoted(column) && header.is_some_and(|it| !it.is_quoted(column));
    let is_labelled = |row: &Row| {
        let mut labels = row.filled().filter(|&(column, cell)| !is_number(cell) && !is_vouched(row, column));
        labels.any(|(_, label)| mentions_total(label)) && row.has_number()
    };
    let labelled: Vec<bool> = rows.iter().map(is_labelled).collect();
    let is_category = rows.len() > 1 && !labelled.contains(&false);

    let mut whole = Sums::default();
    let mut group = Sums::default();
    let mut below_first = Sums::default();
    for (index, row) in rows.iter().enumerate() {
        let values = values(row);
        let is_last = index + 1 == rows.len();
        let adds_up = (group.are_in(row, &values) || is_last && whole.are_in(row, &values)) && has_label(row);
        if adds_up || labelled[index] && !is_category {
            doubts.add(Doubt::Total, row.line);
            group = Sums::default();
        } else {
            whole.add(&values);
            group.add(&values);
            below_first.add(if index > 0 { &values } else { &[] });
        }
    }
    if let Some(first) = rows.first().filter(|first| has_label(first) && below_first.are_in(first, &values(first))) {
        doubts.add(Doubt::Total, first.line);
    }
    Ok(())
}

fn is_plainly_total(row: &Row) -> bool {
    let label: String = words(row.cell(0)).collect();
    !row.is_quoted(0) && ["total", "totals", "sum", "subtotal", "grandtotal"].contains(&label.as_str())
}

/// Flags the first and the last row as doubtful if they lack the numbers that most rows have, as units and footers do.
pub(super) fn find_unlike_ends(rows: &[Row], doubts: &mut Doubts) {
    let [first, .., last] = rows else { return };
    let is_text = |cell: &str| !cell.is_empty() && !is_value(cell);
    let is_suspect = |row: &&Row| row.cells.iter().any(is_text);
    if !is_suspect(&first) && !is_suspect(&last) {
        return;
    }
    let mut numbers = vec![0; rows.iter().map(Row::width).max().unwrap_or(0)];
    for (column, _) in rows.iter().flat_map(Row::filled).filter(|(_, cell)| is_number(cell)) {
        numbers[column] += 1;
    }
    let numeric: Vec<usize> = (0..numbers.len()).filter(|&column| 2 * numbers[column] > rows.len()).collect();
    for row in [first, last].into_iter().filter(is_suspect) {
        let is_cut_short = numeric.first().is_some_and(|&column| column >= row.width());
        if is_cut_short || numeric.iter().any(|&column| is_text(row.cell(column))) {
            doubts.add(Doubt::Unlike, row.line);
        }
    }
}

/// The sum of each column of some rows.
#[derive(Default)]
struct Sums(Vec<Sum>);

#[derive(Clone, Copy, Default)]
struct Sum {
    total: f64,
    /// The largest magnitude of a term.
    largest: f64,
    /// The number of terms that were not zero.
    terms: usize,
}

impl Sums {
    fn add(&mut self, values: &[(usize, f64)]) {
        for &(column, value) in values.iter().filter(|(_, value)| *value != 0.0) {
            self.0.resize(self.0.len().max(column + 1), Sum::default());
            let sum = &mut self.0[column];
            *sum = Sum { total: sum.total + value, largest: sum.largest.max(value.abs()), terms: sum.terms + 1 };
        }
    }

    /// Whether most of the row's numbers are these sums, rounded to the digits that it shows.
    fn are_in(&self, row: &Row, values: &[(usize, f64)]) -> bool {
        let mut terms = 0;
        let mut balance = 0;
        for &(column, value) in values {
            let sum = self.0.get(column).copied().unwrap_or_default();
            let decimals = row.cell(column).rsplit_once(['.', ',']).map_or(0, |(_, decimals)| decimals.len());
            let rounding = (0.5 * 0.1_f64.powi(decimals as i32)).min(1e-3 * value.abs());
            if (value - sum.total).abs() > rounding.max(1e-9 * value.abs()) {
                balance -= 1;
                continue;
            }
            balance += 1;
            // Counting 1, 2, 3 adds up too, and so does a random walk now and then.
            let is_counting = sum.terms == 2 && (value.abs() / sum.largest - 1.5).abs() < 1e-9;
            if sum.terms > 1 && value.abs() > sum.largest && !is_counting {
                terms += sum.terms;
            }
        }
        terms >= FEWEST_TERMS && balance > 0
    }
}

/// The finite numbers of a row, with their columns.
fn values(row: &Row) -> Vec<(usize, f64)> {
    let values = row.filled().filter_map(|(column, cell)| {
        let (scalar, bits) = number(cell, cell.contains(','), Scalar::F64)?;
        Some((column, scalar.to_f64(bits))).filter(|(_, value)| scalar.is_float() && value.is_finite())
    });
    values.collect()
}
