//! A picture's layers and camera, checked against a simulation.

use super::figure::CompiledFigure;
use super::layers::{CompiledLayer, Layer};
use super::settings::{Settings, must_be, vector_of};
use crate::error::Result;
use crate::expr::{Value, invalid, with_help};
use crate::io::numbers;
use crate::io::picture::{Camera, Orbit, Picture, Rgb};
use crate::sim::{Expression, Simulation};

/// The keys of a scene's `camera`. All but the last are vectors.
pub(crate) const CAMERA_KEYS: [&str; 5] = ["eye", "target", "direction", "up", "fov"];

/// The keys that frame a 2-D picture, in place of a camera.
pub(super) const WINDOW_KEYS: [&str; 3] = ["x_range", "y_range", "aspect"];

const BACKGROUND: Rgb = [20, 24, 31];
const FRAMES_PER_SECOND: f64 = 25.0;

pub(super) struct CompiledPicture {
    layers: Vec<CompiledLayer>,
    /// The eye, the target, the direction and up.
    camera: Vec<Option<Expression>>,
    field_of_view: Option<f64>,
    /// The ranges of x and y.
    ranges: [Option<Expression>; 2],
    aspect: Option<f64>,
    figure: CompiledFigure,
    frames_per_second: f64,
}

impl CompiledPicture {
    pub fn prepare(
        layers: &[Layer],
        settings: &Settings<'_>,
        time: Option<&Value>,
        simulation: &mut Simulation,
    ) -> Result<CompiledPicture> {
        let layers = CompiledLayer::prepare_all(layers, settings, simulation)?;
        let first_of =
            |keys: &[&str]| settings.all().iter().map(|(key, _)| key).find(|key| keys.contains(&key.as_str()));
        if let Some(key) = first_of(&WINDOW_KEYS) {
            let refuse =
                |message, help| Err(with_help(invalid(format!("`{}` {message}", key.as_str()), &key.location()), help));
            if !layers.iter().all(CompiledLayer::is_flat) {
                return refuse("is for a 2-D picture, and this has a 3-D layer", "frame it with `camera`");
            } else if first_of(&CAMERA_KEYS).is_some() {
                return refuse("cannot go with a `camera`", "frame the picture with one of them");
            }
        }
        let camera =
            CAMERA_KEYS[..4].iter().map(|key| settings.each_frame(key, 3, simulation)).collect::<Result<_>>()?;
        Ok(CompiledPicture {
            layers,
            camera,
            field_of_view: settings.between("fov", 1.0, 170.0, simulation)?,
            ranges: [range("x_range", settings, simulation)?, range("y_range", settings, simulation)?],
            aspect: settings.between("aspect", 0.01, 100.0, simulation)?,
            figure: CompiledFigure::prepare(settings, BACKGROUND, time, simulation)?,
            frames_per_second: settings.between("fps", 0.01, 50.0, simulation)?.unwrap_or(FRAMES_PER_SECOND),
        })
    }

    pub fn copy(&self, simulation: &mut Simulation) -> Result<Picture> {
        let mut vectors = [None; 4];
        for (vector, expression) in vectors.iter_mut().zip(&self.camera) {
            *vector = vector_of(expression.as_ref(), simulation)?;
        }
        let [eye, target, direction, up] = vectors;
        let mut ranges = [None; 2];
        for (range, expression) in ranges.iter_mut().zip(&self.ranges) {
            *range = expression.as_ref().map(|it| ends(it, simulation)).transpose()?.flatten();
        }
        let CompiledPicture { field_of_view, aspect, frames_per_second, .. } = *self;
        Ok(Picture {
            layers: self.layers.iter().map(|layer| layer.copy(simulation)).collect::<Result<_>>()?,
            camera: Camera { eye, target, direction, up, field_of_view, ranges, aspect, orbit: Orbit::default() },
            figure: self.figure.copy(simulation)?,
            frames_per_second,
        })
    }
}

/// Compiles a range. A constant range is also validated now.
fn range(key: &str, settings: &Settings<'_>, simulation: &mut Simulation) -> Result<Option<Expression>> {
    let Some((range, given)) = settings.each_frame(key, 2, simulation)?.zip(settings.get(key)) else { return Ok(None) };
    if given.names_read()?.is_empty() && ends(&range, simulation)?.is_none() {
        return Err(must_be(key, "two different, finite numbers", given));
    }
    Ok(Some(range))
}

/// `None` if the range is unusable in this frame. The layers' own range is then used.
fn ends(range: &Expression, simulation: &mut Simulation) -> Result<Option<[f64; 2]>> {
    let ends: Option<[f64; 2]> = numbers(&simulation.value(range)?.0).try_into().ok();
    Ok(ends.filter(|[from, to]| from.is_finite() && to.is_finite() && from != to))
}
