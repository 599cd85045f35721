//! Interpreting the text of a CSV cell. The reader follows these rules, and the writer quotes what they would misread.

use weft_kernels::Scalar;

/// What R, pandas, databases and people write where they have no value. `Na` is sodium, so letter case counts.
const MISSING: [&str; 25] = [
    "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "n.d.", "<NA>", "NaT", "NULL", "Null", "null", "None", "none", "nil",
    "MISSING", "Missing", "missing", "\\N", "?", ".", "-", "--", "–", "—",
];

const SPREADSHEET_ERRORS: [&str; 9] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"];

/// Words that label a summary row, in lower case.
const SUMMARY_WORDS: [&str; 27] = [
    "total",
    "totals",
    "subtotal",
    "subtotals",
    "grandtotal",
    "sum",
    "sums",
    "average",
    "avg",
    "mean",
    "median",
    "overall",
    "totale",
    "totaal",
    "totalt",
    "totales",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "somme",
    "suma",
    "summa",
    "итого",
    "合計",
    "合计",
    "总计",
];

/// A cell's value, and the type that holds it exactly or rounds it only once.
pub(super) fn number(cell: &str, has_decimal_commas: bool, target: Scalar) -> Option<(Scalar, u64)> {
    let respelt;
    let cell = if has_decimal_commas || !cell.is_ascii() {
        respelt = cell.replace('−', "-").replace(',', if has_decimal_commas { "." } else { "," });
        respelt.trim()
    } else {
        cell.trim()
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

pub(super) fn is_number(cell: &str) -> bool {
    number(cell, cell.contains(','), Scalar::F64).is_some()
}

pub(super) fn is_spreadsheet_error(cell: &str) -> bool {
    SPREADSHEET_ERRORS.contains(&cell)
}

pub(super) fn is_missing(cell: &str) -> bool {
    MISSING.contains(&cell) || is_spreadsheet_error(cell)
}

/// Whether a cell is a number, or a marker for a missing one.
pub(super) fn is_value(cell: &str) -> bool {
    is_number(cell) || is_missing(cell)
}

pub(super) fn words(cell: &str) -> impl Iterator<Item = String> {
    cell.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Whether it reads like `Grand Total`, `North subtotal` or `Mean:`.
pub(super) fn mentions_total(cell: &str) -> bool {
    words(cell).any(|word| SUMMARY_WORDS.contains(&word.as_str()))
}

/// Prefixes an apostrophe to text that a spreadsheet would run as a formula. Text that already looks guarded gets one
/// too, so that `unguarded` is an exact inverse.
pub(super) fn guarded(text: &str) -> String {
    if needs_guard(text) { format!("'{text}") } else { text.to_string() }
}

pub(super) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell)
}

fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err()
}
