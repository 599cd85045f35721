//! Compares a gradient with central differences.

use super::numbers::{dot, largest, scale};
use super::{Gradient, Objective};
use crate::array::floats;
use crate::error::Result;

/// An input with more floats is compared along a few directions, and not float by float.
const MOST_SINGLY: usize = 12;
const RANDOM_DIRECTIONS: u64 = 3;
/// The sizes of step, in the order tried, as multiples of the one that suits a smooth function.
const STEPS: [f64; 5] = [1.0, 8.0, 1.0 / 8.0, 1.0 / 64.0, 1.0 / 512.0];

/// A comparison of one derivative from [`Objective::gradient`] with central differences.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The input's name, and which of its floats or which direction was tested.
    pub name: String,
    /// The derivative according to the gradient.
    pub derivative: f64,
    /// The central difference that came closest, out of several step sizes.
    pub difference: f64,
    /// Whether they agree to 1% if the run has `f32`s, or else to 0.001%, after allowing for rounding in the value.
    pub agrees: bool,
}

impl Objective {
    /// Compares this objective's gradient with central differences, which takes two or more runs for each comparison.
    pub fn verify(&mut self, gradient: &Gradient) -> Result<Vec<Comparison>> {
        let epsilon = self.run.epsilon;
        let inputs = self.evaluate(&[], false)?.inputs;
        let tolerance = if epsilon > f64::EPSILON { 1e-2 } else { 1e-5 };
        let mut comparisons = Vec::new();
        for (number, (input, (name, derivative))) in inputs.iter().zip(&gradient.derivatives).enumerate() {
            let base = epsilon.cbrt() * scale(&floats(input));
            let slopes = floats(&derivative.0);
            let slack = 4.0 * epsilon * gradient.value.abs() / base + 0.01 * tolerance * largest(&slopes);
            for (label, direction) in directions(&slopes) {
                let derivative = dot(&slopes, &direction);
                let mut difference = f64::NAN;
                let agrees = |difference: f64| (difference - derivative).abs() <= tolerance * derivative.abs() + slack;
                for step in STEPS.map(|factor| factor * base) {
                    let found =
                        (self.moved(number, &direction, step)? - self.moved(number, &direction, -step)?) / (2.0 * step);
                    if difference.is_nan() || (found - derivative).abs() < (difference - derivative).abs() {
                        difference = found;
                    }
                    if agrees(difference) {
                        break;
                    }
                }
                comparisons.push(Comparison {
                    name: format!("{name}{label}"),
                    derivative,
                    difference,
                    agrees: agrees(difference),
                });
            }
        }
        Ok(comparisons)
    }

    /// The value with one input perturbed, or NaN if that leads to a fault.
    fn moved(&mut self, input: usize, direction: &[f64], step: f64) -> Result<f64> {
        let mut offsets = vec![Vec::new(); input];
        offsets.push(direction.iter().map(|along| along * step).collect());
        match self.evaluate(&offsets, false) {
            Err(error) if self.survives(&error) => Ok(f64::NAN),
            outcome => Ok(outcome?.value()),
        }
    }
}

fn directions(slopes: &[f64]) -> Vec<(String, Vec<f64>)> {
    let len = slopes.len();
    let steepest = largest(slopes).max(f64::MIN_POSITIVE);
    if len <= MOST_SINGLY {
        let label = |k: usize| if len == 1 { String::new() } else { format!(", float {k}") };
        return (0..len).map(|k| (label(k), (0..len).map(|other| f64::from(other == k)).collect())).collect();
    }
    // The top bit of a multiplicative hash gives each float a sign.
    let sign = |seed: u64, k: u64| {
        let mixed = (k + (seed << 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        if (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 63 == 0 { 1.0 } else { -1.0 }
    };
    let random = (1..=RANDOM_DIRECTIONS)
        .map(|seed| (format!(", in random direction {seed}"), (0..len as u64).map(|k| sign(seed, k)).collect()));
    let along = (", along the gradient".to_owned(), slopes.iter().map(|slope| slope / steepest).collect());
    std::iter::once(along).chain(random).collect()
}
