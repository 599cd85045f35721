//! Arithmetic on lists of floats.

pub(super) fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

pub(super) fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| value.abs().max(largest))
}

/// The root mean square of an input, or 1 if that is unusable. Steps are measured in this unit.
pub(super) fn scale(values: &[f64]) -> f64 {
    Some((dot(values, values) / values.len() as f64).sqrt()).filter(|scale| scale.is_normal()).unwrap_or(1.0)
}
