//! A plot's columns, axes and legend, checked against a simulation.

use super::Output;
use super::columns::{Columns, check_rows, copy};
use super::figure::CompiledFigure;
use super::series::{CompiledData, STYLE_KEYS, read_style};
use super::settings::{Settings, must_be, prepare_numbers};
use crate::error::Result;
use crate::expr::{Text, Value, invalid, unknown, with_help};
use crate::io::figure::{Chart, PLACES, Place, Rgb, Scale, Style};
use crate::io::write::Curves;
use crate::io::{column_names, numbers};
use crate::sim::{Expression, Simulation};

/// A plot's keys, in addition to those of every figure.
pub(crate) const PLOT_KEYS: [&str; 7] = ["x", "x_log", "y_log", "x_range", "y_range", "legend", "grid"];

/// More curves than anyone can read.
const MAX_CURVES: usize = 64;

const BACKGROUND: Rgb = [255, 255, 255];

pub(super) struct CompiledPlot {
    columns: Columns,
    /// The index of the column on the horizontal axis.
    along: usize,
    figure: CompiledFigure,
    scales: [CompiledScale; 2],
    shows_legend: Option<bool>,
    legend_place: Option<Place>,
    has_grid: bool,
    styles: Vec<(String, Style)>,
    data: Vec<CompiledData>,
}

struct CompiledScale {
    is_log: bool,
    /// The compiled range, with its key and its value as given.
    range: Option<(Expression, String, Value)>,
}

impl CompiledPlot {
    pub fn prepare(output: &Output, settings: &Settings<'_>, simulation: &mut Simulation) -> Result<CompiledPlot> {
        let (columns, along) = prepare_curves(&output.columns, settings, simulation)?;
        check_rows(&columns, &output.file)?;
        let curves = || columns.iter().enumerate().filter(|(position, _)| *position != along).map(|(_, column)| column);
        let names = |(name, column): &(String, Expression)| column_names(name, &column.element_type().0);
        let all: Vec<String> = curves().flat_map(names).collect();
        if all.len() + output.data.len() > MAX_CURVES {
            return Err(invalid(format!("a plot has at most {MAX_CURVES} curves"), &output.file.location()));
        }
        let mut styles = Vec::new();
        for (name, keys) in &output.styles {
            if !all.iter().any(|known| known == name.as_str()) {
                let message = format!("the plot has no curve `{}`", name.as_str());
                return Err(unknown(message, name.as_str(), all.iter().map(String::as_str), &name.location()));
            }
            let style = read_style(&Settings::new(keys, &STYLE_KEYS, "a style")?, simulation)?;
            styles.push((name.as_str().to_string(), style));
        }
        let (shows_legend, legend_place) = match settings.get("legend").and_then(Value::text) {
            Some(_) => (Some(true), settings.named("legend", &PLACES)?),
            None => (settings.flag("legend", simulation)?, None),
        };
        let time = output.time.as_ref().filter(|_| settings.get("stamp").is_some());
        Ok(CompiledPlot {
            along,
            figure: CompiledFigure::prepare(settings, BACKGROUND, time, simulation)?,
            scales: [
                CompiledScale::prepare("x", settings, simulation)?,
                CompiledScale::prepare("y", settings, simulation)?,
            ],
            shows_legend,
            legend_place,
            has_grid: settings.flag("grid", simulation)?.unwrap_or(true),
            styles,
            data: output
                .data
                .iter()
                .map(|keys| CompiledData::prepare(keys, &output.file, simulation))
                .collect::<Result<_>>()?,
            columns,
        })
    }

    pub fn copy(&self, simulation: &mut Simulation) -> Result<Curves> {
        Ok(Curves { columns: copy(&self.columns, simulation)?, along: self.along, chart: self.chart(simulation)? })
    }

    pub fn chart(&self, simulation: &mut Simulation) -> Result<Chart> {
        Ok(Chart {
            figure: self.figure.copy(simulation)?,
            scales: [self.scales[0].copy(simulation)?, self.scales[1].copy(simulation)?],
            shows_legend: self.shows_legend,
            legend_place: self.legend_place,
            has_grid: self.has_grid,
            styles: self.styles.clone(),
            data: self.data.iter().map(|data| data.copy(simulation)).collect::<Result<_>>()?,
        })
    }
}

impl CompiledScale {
    fn prepare(axis: &str, settings: &Settings<'_>, simulation: &mut Simulation) -> Result<CompiledScale> {
        let key = format!("{axis}_range");
        let range = settings.each_frame(&key, 2, simulation)?.zip(settings.get(&key).cloned());
        let scale = CompiledScale {
            is_log: settings.flag(&format!("{axis}_log"), simulation)?.unwrap_or(false),
            range: range.map(|(expression, given)| (expression, key, given)),
        };
        // A constant range is validated now. Any other may be invalid in some frames, which then use the data's range.
        if let Some((expression, key, given)) = &scale.range
            && given.names_read()?.is_empty()
        {
            let ends = numbers(&simulation.value(expression)?.0);
            if scale.is_log && ends.iter().any(|&end| end <= 0.0) {
                return Err(must_be(key, "above zero, since the axis is logarithmic", given));
            } else if ends.first() == ends.last() {
                return Err(must_be(key, "two different values", given));
            }
        }
        Ok(scale)
    }

    fn copy(&self, simulation: &mut Simulation) -> Result<Scale> {
        let range = self.range.as_ref().map(|(expression, ..)| simulation.value(expression)).transpose()?;
        let range: Option<[f64; 2]> = range.and_then(|range| numbers(&range.0).try_into().ok());
        let usable = |end: f64| if end.is_finite() && (end > 0.0 || !self.is_log) { end } else { f64::NAN };
        Ok(Scale { is_log: self.is_log, range: range.map(|ends| ends.map(usable)) })
    }
}

/// Compiles the columns, and picks the one for the horizontal axis: the one that `x` names, or else the one called
/// `time`, `t`, `step` or `x`, or else the step number.
fn prepare_curves(
    given: &[(Text, Value)],
    settings: &Settings<'_>,
    simulation: &mut Simulation,
) -> Result<(Columns, usize)> {
    let mut columns = Columns::new();
    if given.is_empty() {
        let refuse =
            |x: &Value| with_help(invalid("`x` names a column", &x.location()), "each table in `data` has its own");
        return settings.get("x").map_or(Ok((columns, 0)), |x| Err(refuse(x)));
    }
    for (name, value) in given {
        columns.push((name.as_str().to_string(), prepare_numbers(value, simulation)?));
    }
    let names: Vec<&str> = given.iter().map(|(name, _)| name.as_str()).collect();
    let usual = ["time", "t", "step", "x"].iter().find_map(|usual| names.iter().position(|name| name == usual));
    match settings.choice("x", &names)?.or(usual).filter(|_| names.len() > 1) {
        Some(along) if columns[along].1.element_type().0.as_scalar().is_none() => {
            Err(must_be(names[along], "a scalar, since it runs along the bottom", &given[along].1))
        }
        Some(along) => Ok((columns, along)),
        None => {
            columns.push(("step".to_string(), simulation.prepare("step")?));
            Ok((columns, names.len()))
        }
    }
}
