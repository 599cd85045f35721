//! The near-null space: the low-energy vectors (modes), which relaxation cannot reduce and coarse levels must
//! represent.

use crate::error::{Error, MAX_BLOCK};
use crate::matrix::{Floats, Matrix};

/// For each row of a matrix, a block with a column for each mode.
pub(super) struct Modes {
    pub count: usize,
    pub values: Vec<f64>,
}

impl Modes {
    /// `given` holds whole vectors, one after another. Without any, there is a constant for each component of a block.
    pub fn new(a: &Matrix, given: Floats, is_fixed: impl Fn(usize) -> bool) -> Result<Modes, Error> {
        let (size, unknowns) = (a.block_height, a.unknowns());
        let count = if given.len() == 0 { size } else { given.len() / unknowns };
        if count.max(size) > MAX_BLOCK {
            return Err(Error::BlockTooLarge(count.max(size)));
        }
        if !(0..given.len()).all(|at| given.get(at).is_finite()) {
            return Err(Error::ModeNotFinite);
        }
        let mut values = vec![0.0; unknowns * count];
        for mode in 0..count {
            let value = |row: usize, down: usize| match given.len() {
                0 => f64::from(down == mode),
                _ => given.get(mode * unknowns + row * size + down),
            };
            let all = || (0..a.rows()).flat_map(|row| (0..size).map(move |down| (row, down)));
            let largest = all().map(|(row, down)| value(row, down).abs()).fold(f64::MIN_POSITIVE, f64::max);
            for (row, down) in all().filter(|(row, down)| !is_fixed(row * size + down)) {
                values[(row * count + mode) * size + down] = value(row, down) / largest;
            }
        }
        Ok(Modes { count, values })
    }

    #[inline(always)]
    pub fn block(&self, row: usize, len: usize) -> &[f64] {
        &self.values[row * len..][..len]
    }
}
