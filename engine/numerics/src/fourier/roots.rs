//! What a transform's stages are made from.

use std::f64::consts::FRAC_PI_2;

use rustfft::num_complex::Complex64;

/// The sign of the exponent is negative forwards.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    Inverse,
}

/// The root that is `count / parts` of a turn round. Whole quarter turns are exact.
pub fn root_of_unity(count: u64, parts: u64, direction: Direction) -> Complex64 {
    let angle = FRAC_PI_2 * (4 * count % parts) as f64 / parts as f64;
    let root = Complex64::cis(angle) * Complex64::I.powu((4 * count / parts % 4) as u32);
    if direction == Direction::Forward { root.conj() } else { root }
}

/// A length as a product of those radices, the earlier ones first, if it is one.
pub fn factorise(mut len: usize, radices: &[usize]) -> Option<Vec<usize>> {
    let mut factors = Vec::new();
    while len > 1 {
        let radix = *radices.iter().find(|&&radix| len.is_multiple_of(radix))?;
        factors.push(radix);
        len /= radix;
    }
    Some(factors)
}
