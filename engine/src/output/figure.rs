//! The keys that pictures and plots share: size, font, title, labels and stamp.

use std::path::Path;

use super::settings::{Settings, hex_color, must_be};
use crate::array::AnyArray;
use crate::error::Result;
use crate::expr::{Value, at, invalid, with_help};
use crate::io::figure::{Figure, Font, MAX_SIDE, Rgb, short_number};
use crate::io::{io_error, numbers};
use crate::sim::{Expression, Simulation};

/// The keys of both pictures and plots.
pub(crate) const FIGURE_KEYS: [&str; 8] =
    ["size", "background", "title", "x_label", "y_label", "stamp", "font", "font_size"];

/// The keys that only pictures have.
pub(crate) const PICTURE_FIGURE_KEYS: [&str; 3] = ["scale", "ticks", "z_label"];

const LABEL_KEYS: [&str; 3] = ["x_label", "y_label", "z_label"];

pub(super) struct CompiledFigure {
    /// The figure without its captions.
    figure: Figure,
    title: Option<Caption>,
    labels: Vec<Option<Caption>>,
    stamp: Option<Caption>,
    time: Option<Expression>,
}

/// Text as it is written, or a `format!(..)` that is evaluated for each frame.
enum Caption {
    Fixed(String),
    Formatted(Expression),
}

impl CompiledFigure {
    /// `background` is the default background. `time` is what the stamp shows by default, if the output has a time.
    pub fn prepare(
        settings: &Settings<'_>,
        background: Rgb,
        time: Option<&Value>,
        simulation: &mut Simulation,
    ) -> Result<CompiledFigure> {
        let is_side = |side: &f64| (1.0..=MAX_SIDE).contains(side) && side.fract() == 0.0;
        let is_size = |found: &[f64]| found.len() == 2 && found.iter().all(is_side);
        let size = settings.numbers("size", &format!("a width and a height, 1 to {MAX_SIDE}"), is_size, simulation)?;
        let (shows_stamp, stamp) = match settings.get("stamp") {
            Some(value) if value.text().is_some() => (Some(true), Caption::prepare("stamp", settings, simulation)?),
            _ => (settings.flag("stamp", simulation)?, None),
        };
        if let (Some(Caption::Fixed(_)), Some(value)) = (&stamp, settings.get("stamp")) {
            let error = must_be("stamp", "`true`, `false` or a `format!(..)`", value);
            return Err(with_help(error, "write it as `stamp = 'format!(\"t = {t:.2} s\")'`"));
        }
        let has_label = LABEL_KEYS.iter().any(|key| settings.get(key).is_some());
        let figure = Figure {
            size: size.map(|size| [size[0] as usize, size[1] as usize]),
            background: settings.get("background").map_or(Ok(background), |value| hex_color("background", value))?,
            font: match settings.get("font").zip(settings.text("font")?) {
                Some((value, path)) => Font::load(Path::new(path))
                    .map_err(|cause| at(io_error("read the font", Path::new(path), cause), &value.location()))?,
                None => Font::built_in(),
            },
            font_size: settings.between("font_size", 4.0, 400.0, simulation)?,
            title: String::new(),
            labels: Default::default(),
            has_ticks: settings.flag("ticks", simulation)?.unwrap_or(has_label),
            shows_scale: settings.flag("scale", simulation)?.unwrap_or(true),
            stamp: String::new(),
            shows_stamp,
        };
        if let Some(ticks) = settings.get("ticks").filter(|_| has_label && !figure.has_ticks) {
            let error = invalid("with `ticks = false` there are no axes to label", &ticks.location());
            return Err(with_help(error, "remove it, or the labels"));
        }
        let time = time.filter(|_| stamp.is_none() && shows_stamp != Some(false));
        Ok(CompiledFigure {
            figure,
            title: Caption::prepare("title", settings, simulation)?,
            labels: LABEL_KEYS.iter().map(|key| Caption::prepare(key, settings, simulation)).collect::<Result<_>>()?,
            stamp,
            time: time.map(|time| simulation.prepare(time.clone())).transpose()?,
        })
    }

    pub fn copy(&self, simulation: &mut Simulation) -> Result<Figure> {
        let mut figure = self.figure.clone();
        let mut text = |caption: &Option<Caption>| caption.as_ref().map(|it| it.text(simulation)).transpose();
        figure.title = text(&self.title)?.unwrap_or_default();
        for (label, caption) in figure.labels.iter_mut().zip(&self.labels) {
            *label = text(caption)?;
        }
        figure.stamp = match (text(&self.stamp)?, &self.time) {
            (Some(stamp), _) => stamp,
            (None, Some(time)) => format!("t = {}", short_number(first_number(&simulation.value(time)?))),
            (None, None) => format!("step {}", simulation.steps()),
        };
        Ok(figure)
    }
}

impl Caption {
    fn prepare(key: &str, settings: &Settings<'_>, simulation: &mut Simulation) -> Result<Option<Caption>> {
        let Some((value, text)) = settings.get(key).zip(settings.text(key)?) else { return Ok(None) };
        if !text.starts_with("format!") {
            return Ok(Some(Caption::Fixed(text.to_string())));
        }
        let expression = simulation.prepare_column(value.clone())?;
        let is_single = expression.shape().is_some_and(|shape| shape.iter().all(|&len| len == 1));
        if !is_single || expression.element_type().0 != weft_kernels::Type::String {
            let error = must_be(key, "one string", value);
            return Err(with_help(error, "format single values, such as `max(u)` or `u[0]`"));
        }
        Ok(Some(Caption::Formatted(expression)))
    }

    fn text(&self, simulation: &mut Simulation) -> Result<String> {
        Ok(match self {
            Caption::Fixed(text) => text.clone(),
            Caption::Formatted(expression) => simulation.value(expression)?.0.strings().concat(),
        })
    }
}

fn first_number(value: &AnyArray) -> f64 {
    numbers(&value.0).first().copied().unwrap_or(f64::NAN)
}
