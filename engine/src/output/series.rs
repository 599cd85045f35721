//! The style of a curve, and a plot's measured data, from expressions or from a file.

use std::path::Path;
use std::sync::Arc;

use glam::DVec2;

use super::settings::{Settings, hex_color, must_be, prepare_numbers};
use crate::array::{AnyArray, ElementType};
use crate::error::Result;
use crate::expr::{Text, Value, at, invalid, with_help};
use crate::io::figure::{LINES, MARKERS, Samples, Style};
use crate::io::{extension, numbers};
use crate::sim::{Expression, Simulation};

pub(crate) const STYLE_KEYS: [&str; 6] = ["label", "color", "line", "width", "marker", "marker_size"];

/// The keys of measured data, in addition to the style keys.
pub(crate) const DATA_KEYS: [&str; 5] = ["x", "y", "x_error", "y_error", "file"];

/// The keys that give numbers.
const QUANTITIES: [&str; 4] = ["x", "y", "x_error", "y_error"];

/// The maximum width of a line or a marker, in pixels.
const MAX_WIDTH: f64 = 200.0;

pub(super) struct CompiledData {
    style: Style,
    source: Source,
}

enum Source {
    File(Arc<Samples>),
    /// For each of `QUANTITIES`, its expression and the value that errors point at.
    Expressions(Vec<Option<(Expression, Value)>>),
}

pub(super) fn read_style(settings: &Settings<'_>, simulation: &mut Simulation) -> Result<Style> {
    Ok(Style {
        label: settings.text("label")?.map(String::from),
        color: settings.get("color").map(|value| hex_color("color", value)).transpose()?,
        line: settings.named("line", &LINES)?,
        width: settings.between("width", 0.1, MAX_WIDTH, simulation)?,
        marker: settings.named("marker", &MARKERS)?,
        marker_size: settings.between("marker_size", 0.1, MAX_WIDTH, simulation)?,
    })
}

impl CompiledData {
    /// `output` is the name of the plot's file.
    pub fn prepare(keys: &[(Text, Value)], output: &Text, simulation: &mut Simulation) -> Result<CompiledData> {
        let settings = Settings::new(keys, &[&DATA_KEYS[..], &STYLE_KEYS].concat(), "measured data")?;
        let mut style = read_style(&settings, simulation)?;
        let file = settings.get("file").zip(settings.text("file")?);
        let [x, y] = ["x", "y"].map(|key| settings.get(key));
        if x.is_some() != y.is_some() || (x.is_none() && file.is_none()) {
            let location = keys.first().map_or(output, |(key, _)| key).location();
            let error = invalid("measured data needs both `x` and `y`", &location);
            return Err(with_help(error, "give two arrays, or a `file` and the names of two of its columns"));
        }
        let stem = file.and_then(|(_, path)| Path::new(path).file_stem()?.to_str());
        style.label = style.label.or(y.and_then(Value::text).or(stem).map(String::from));
        if let Some((file, path)) = file {
            let samples =
                read_file(Path::new(path), &settings, simulation).map_err(|error| at(error, &file.location()))?;
            return Ok(CompiledData { style, source: Source::File(Arc::new(samples)) });
        }
        let mut prepare = |value: &Value| Ok((prepare_numbers(value, simulation)?, value.clone()));
        let expressions: Vec<_> =
            QUANTITIES.iter().map(|key| settings.get(key).map(&mut prepare).transpose()).collect::<Result<_>>()?;
        let count = |(expression, _): &(Expression, Value)| {
            Some(expression.shape()?.iter().product::<usize>() * expression.element_type().0.leaf_count())
        };
        if let Some(points) = expressions[0].as_ref().and_then(count) {
            for (key, quantity) in QUANTITIES.iter().zip(&expressions) {
                if let Some((found, (_, given))) = quantity.as_ref().and_then(count).zip(quantity.as_ref()) {
                    check_count(key, found, points, given)?;
                }
            }
        }
        Ok(CompiledData { style, source: Source::Expressions(expressions) })
    }

    pub fn copy(&self, simulation: &mut Simulation) -> Result<(Style, Arc<Samples>)> {
        let samples = match &self.source {
            Source::File(samples) => samples.clone(),
            Source::Expressions(expressions) => {
                let mut quantities: [Vec<f64>; 4] = Default::default();
                for (index, quantity) in expressions.iter().enumerate() {
                    if let Some((expression, given)) = quantity {
                        quantities[index] = numbers(&simulation.value(expression)?.0);
                        check_count(QUANTITIES[index], quantities[index].len(), quantities[0].len(), given)?;
                    }
                }
                Arc::new(samples(quantities))
            }
        };
        Ok((self.style.clone(), samples))
    }
}

fn check_count(key: &str, found: usize, points: usize, given: &Value) -> Result<()> {
    let is_error = key.ends_with("_error");
    if found == points || (is_error && (found == 1 || found == 2 * points)) {
        return Ok(());
    }
    let wanted = if is_error { "one number, or one or two" } else { "one number" };
    Err(must_be(key, &format!("{wanted} for each of the {points} values of `x`, not {found} numbers"), given))
}

/// The lengths must have been checked already.
fn samples([x, y, x_error, y_error]: [Vec<f64>; 4]) -> Samples {
    let both_ways = |errors: Vec<f64>| match errors[..] {
        [all] => vec![[all.abs(); 2]; x.len()],
        _ if errors.len() == x.len() => errors.iter().map(|error| [error.abs(); 2]).collect(),
        _ => errors.as_chunks().0.iter().map(|pair: &[f64; 2]| pair.map(f64::abs)).collect(),
    };
    let points = x.iter().zip(&y).map(|(&x, &y)| DVec2::new(x, y)).collect();
    Samples { points, errors: [x_error, y_error].map(both_ways) }
}

fn read_file(path: &Path, settings: &Settings<'_>, simulation: &mut Simulation) -> Result<Samples> {
    let mut file = DataFile { path, warnings: Vec::new() };
    let mut quantities: [Vec<f64>; 4] = Default::default();
    if settings.get("x").is_none() {
        let table = file.load(&[])?;
        let &[_, 2] = table.shape() else {
            let message = format!("`{}` has the shape {:?}, and not two columns", path.display(), table.shape());
            let location = settings.get("file").map_or_else(|| Text::from("file").location(), Value::location);
            return Err(with_help(invalid(message, &location), "name the columns to draw with `x` and `y`"));
        };
        quantities[0] = column(&table, 0);
        quantities[1] = column(&table, 1);
    }
    for (index, key) in QUANTITIES.into_iter().enumerate() {
        let Some(given) = settings.get(key) else { continue };
        let is_error = key.ends_with("_error");
        quantities[index] = match given.texts().as_deref() {
            Some([name]) => file.column(name, given)?,
            Some([below, above]) if is_error => {
                let below = file.column(below, given)?;
                let above = file.column(above, given)?;
                check_count("y", above.len(), below.len(), given)?;
                below.into_iter().zip(above).flat_map(<[f64; 2]>::from).collect()
            }
            None if is_error => numbers(&simulation.eval(given.clone())?.0),
            _ => return Err(must_be(key, "the name of a column in quotes, such as \"time\" or \"1\"", given)),
        };
        check_count(key, quantities[index].len(), quantities[0].len(), given)?;
    }
    file.warnings.iter().for_each(|warning| simulation.warn(warning));
    Ok(samples(quantities))
}

struct DataFile<'a> {
    path: &'a Path,
    warnings: Vec<String>,
}

impl DataFile<'_> {
    fn load(&mut self, select: &[&str]) -> Result<AnyArray> {
        let note = "in `data`, the keys `x`, `y`, `x_error` and `y_error` take the place of `select`";
        let (array, warnings) =
            AnyArray::load_with_warnings(&ElementType::of::<f64>()?, self.path, select).map_err(|error| {
                if error.to_string().contains("`select") { error.map(|it| it.note(note)) } else { error }
            })?;
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        Ok(array)
    }

    /// The columns of a `.npy` file are numbered, as are those of a CSV file without a header.
    fn column(&mut self, name: &str, given: &Value) -> Result<Vec<f64>> {
        if extension(self.path) != "npy" {
            return Ok(numbers(&self.load(&[name]).map_err(|error| at(error, &given.location()))?.0));
        }
        let table = self.load(&[])?;
        match (table.shape(), name.parse::<usize>()) {
            (&[_, width], Ok(number)) if (1..=width).contains(&number) => Ok(column(&table, number - 1)),
            (shape, _) => {
                let message = format!("`{}` has the shape {shape:?}, and no column `{name}`", self.path.display());
                Err(with_help(
                    invalid(message, &given.location()),
                    "the columns of a 2-D array are \"1\", \"2\" and so on",
                ))
            }
        }
    }
}

/// One column of a 2-D array.
fn column(table: &AnyArray, index: usize) -> Vec<f64> {
    numbers(&table.0).into_iter().skip(index).step_by(table.shape()[1]).collect()
}
