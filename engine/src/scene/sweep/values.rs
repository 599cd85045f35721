//! Parsing the values of a batched parameter: a list, in which an item may be a range.

use weft_kernels::Diagnostic;

use crate::error::{Error, Result};
use crate::sim::Batch;

const MAX_COPIES: usize = Batch::MAX_COPIES;
const FORMS: &str = "write `1,2,3`, a range of integers such as `1..=8`, or one with a count: `0.1..=0.5:9`, or \
                     `1e-3..=1:4:log` for equal ratios";

/// The text of each value, as `Scene::set` takes it.
pub(super) fn read_values(name: &str, text: &str) -> Result<Vec<String>> {
    let mut values = Vec::new();
    for item in split_outside_brackets(text, ",").into_iter().map(str::trim) {
        let refuse = |problem: &str| {
            let item = if item.is_empty() { String::new() } else { format!("`{item}` ") };
            Error::invalid(Diagnostic::error(format!("cannot batch `{name}`: {item}{problem}")).help(FORMS))
        };
        match split_outside_brackets(item, "..")[..] {
            [""] => return Err(refuse("a value is missing")),
            [value] => values.push(value.to_string()),
            [start, rest] => {
                values.extend(range(start, rest, MAX_COPIES.saturating_sub(values.len())).map_err(|it| refuse(&it))?)
            }
            _ => return Err(refuse("is not a range")),
        }
    }
    Ok(values)
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    let mut quote = None;
    let mut is_escaped = false;
    for (at, letter) in text.char_indices() {
        match (quote, letter) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| letter != open),
            (None, '"' | '\'') => quote = Some(letter),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// `rest` is what follows the two dots.
fn range(start: &str, rest: &str, most: usize) -> Result<Vec<String>, String> {
    let start = start.trim();
    let includes_end = rest.starts_with('=');
    let parts: Vec<&str> = rest.strip_prefix('=').unwrap_or(rest).split(':').map(str::trim).collect();
    let checked = |count: i128| match usize::try_from(count) {
        Ok(count @ 1..) if count <= most => Ok(count),
        _ if count <= 0 => Err("has no values".to_string()),
        _ => Err(format!("is past the limit of {MAX_COPIES} copies")),
    };
    let number =
        |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite()).ok_or("needs a number at each end");
    let first = number(start)?;
    let last = number(parts[0])?;
    let (count, is_log) = match parts[..] {
        [end] => {
            let (Ok(start), Ok(end)) = (start.parse::<i64>(), end.parse::<i64>()) else {
                return Err("needs a count, since its ends are not integers".into());
            };
            let count = checked(i128::from(end) - i128::from(start) + i128::from(includes_end))?;
            return Ok((0..count as i64).map(|offset| (start + offset).to_string()).collect());
        }
        [_, count] => (count, false),
        [_, count, "log"] => (count, true),
        _ => return Err("is not a range".into()),
    };
    let count = checked(count.parse().map_err(|_| "needs a whole number as its count")?)?;
    if is_log && (first == 0.0 || last == 0.0 || (first < 0.0) != (last < 0.0)) {
        return Err("cannot reach or cross 0 in equal ratios".into());
    }
    let intervals = (count - usize::from(includes_end)).max(1) as f64;
    let value = |index: usize| {
        let share = index as f64 / intervals;
        let value = match is_log {
            true => first.abs().powf(1.0 - share) * last.abs().powf(share) * first.signum(),
            false => first * (1.0 - share) + last * share,
        };
        // Round at the scale of the range's ends, so that values such as 0.15 and 0 show no rounding error.
        let scale = if is_log { value.abs() } else { first.abs().max(last.abs()) };
        let digits = 13.0 - (scale.log10().floor() - value.abs().log10().floor());
        match () {
            () if share == 0.0 || share == 1.0 => {
                if share == 0.0 {
                    first
                } else {
                    last
                }
            }
            () if digits >= 0.0 => format!("{value:.*e}", digits as usize).parse().unwrap_or(value),
            () => 0.0,
        }
    };
    let values: Vec<f64> = (0..count).map(value).collect();
    let is_whole = [start, parts[0]].iter().all(|end| end.parse::<i64>().is_ok())
        && values.iter().all(|value| value.fract() == 0.0);
    Ok(values.iter().map(|value| if is_whole { format!("{value}") } else { format!("{value:?}") }).collect())
}
