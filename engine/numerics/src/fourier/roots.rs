//! Roots of unity and the factorisation of lengths, from which a transform's stages are built.

use std::f64::consts::FRAC_PI_2;

use rustfft::num_complex::Complex64;

/// The exponent's sign is negative in the forward direction.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    Inverse,
}

/// The root of unity at `count / parts` of a full turn. Multiples of a quarter turn are exact.
pub fn root_of_unity(count: u64, parts: u64, direction: Direction) -> Complex64 {
    let angle = FRAC_PI_2 * (4 * count % parts) as f64 / parts as f64;
    let root = Complex64::cis(angle) * Complex64::I.powu((4 * count / parts % 4) as u32);
    if direction == Direction::Forward { root.conj() } else { root }
}

/// Factorises a length into these radices, preferring the earlier ones. `None` if that is impossible.
pub fn factorise(mut len: usize, radices: &[usize]) -> Option<Vec<usize>> {
    let mut factors = Vec::new();
    while len > 1 {
        let radix = *radices.iter().find(|&&radix| len.is_multiple_of(radix))?;
        factors.push(radix);
        len /= radix;
    }
    Some(factors)
}
