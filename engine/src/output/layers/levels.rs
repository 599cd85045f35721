//! Contours and isosurfaces, by the standard library's marching squares and cubes.

use std::sync::{Mutex, PoisonError};

use glam::DVec3;
use weft_kernels::Scalar;

use super::keys::{Keys, known_len};
use crate::array::{Array, Buffer};
use crate::device::Device;
use crate::error::Result;
use crate::expr::with_help;
use crate::io::numbers;
use crate::io::picture::{Grid, Shape};
use crate::output::settings::must_be;
use crate::sim::{Expression, Kernels, Procedure, Simulation};

const MAX_LEVELS: usize = 256;

pub(super) struct CompiledLevels {
    levels: Levels,
    /// It keeps its compiled code from frame to frame.
    march: Mutex<Procedure>,
}

enum Levels {
    /// This many, spread evenly between the extremes of each frame, or of its logarithm.
    Spread {
        count: usize,
        is_log: bool,
    },
    Given(Expression),
}

impl CompiledLevels {
    pub fn prepare(keys: &Keys<'_>, rank: usize, simulation: &mut Simulation) -> Result<CompiledLevels> {
        let is_log = keys.settings.get("color").is_none() && keys.is_set("log", simulation)?;
        let levels = match keys.expression("levels", simulation)?.zip(keys.settings.get("levels")) {
            None => Levels::Spread { count: if rank == 2 { 11 } else { 1 }, is_log },
            Some((levels, given)) => {
                let scalar = levels.element_type().0.as_scalar();
                let is_count =
                    levels.shape().is_some_and(<[usize]>::is_empty) && scalar.is_some_and(Scalar::is_integer);
                let count = if is_count { numbers(&simulation.value(&levels)?.0)[0] as usize } else { 0 };
                match known_len(&levels) {
                    _ if (1..=MAX_LEVELS).contains(&count) => Levels::Spread { count, is_log },
                    Some(..=MAX_LEVELS) if !is_count && scalar.is_some() => Levels::Given(levels),
                    _ => {
                        let what = format!("a count from 1 to {MAX_LEVELS}, or a list of at most as many values");
                        return Err(with_help(must_be("levels", &what, given), "the level 0 is `levels = [0]`"));
                    }
                }
            }
        };
        // Frames are on the host by now, and not every GPU has `f64`.
        let device = match simulation.device().name() {
            "cpu" => simulation.device().unsharded(),
            _ => Device::portable(),
        };
        let name = if rank == 2 { "marching_squares" } else { "marching_cubes" };
        let march = Kernels::parse("levels.rs", "use std::marching::*;")?.procedure(name, &device)?;
        Ok(CompiledLevels { levels, march: march.into() })
    }

    /// `shape` is that of the field, without the axes that a slice leaves.
    pub fn copy(&self, field: &Buffer, shape: &[usize], grid: Grid, simulation: &mut Simulation) -> Result<Shape> {
        let field = Array::from_vec(shape, numbers(field))?;
        let levels = match &self.levels {
            Levels::Given(levels) => numbers(&simulation.value(levels)?.0),
            Levels::Spread { count, is_log: false } => spread(field.as_slice().iter().copied(), *count),
            Levels::Spread { count, is_log: true } => {
                spread(field.as_slice().iter().map(|value| value.ln()), *count).into_iter().map(f64::exp).collect()
            }
        };
        let mut points: Vec<DVec3> = Vec::new();
        let mut nodes = Vec::new();
        // Only the first shard draws.
        if simulation.device().shard_index() == 0 && shape.iter().all(|&len| len > 1) {
            let mut march = self.march.lock().unwrap_or_else(PoisonError::into_inner);
            for level in levels.into_iter().filter(|level| level.is_finite()) {
                let found = march.call((&field, level))?;
                nodes.extend(numbers(&found[1].0).into_iter().map(|node| node as u32 + points.len() as u32));
                points.extend(numbers(&found[0].0).chunks_exact(shape.len()).map(|indices| grid.coordinates(indices)));
            }
        }
        Ok(Shape::Levels { grid, points, nodes })
    }
}

/// Evenly spaced levels, strictly between the finite minimum and maximum. A constant field has none.
fn spread(values: impl Iterator<Item = f64>, count: usize) -> Vec<f64> {
    let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
    let [low, high] = values.filter(|value| value.is_finite()).fold([f64::INFINITY, f64::NEG_INFINITY], widen);
    let shares = (1..=count).map(|level| level as f64 / (count + 1) as f64).filter(|_| low < high);
    shares.map(|share| low * (1.0 - share) + high * share).collect()
}
