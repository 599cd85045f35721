//! A borrowed sparse matrix, in either precision.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::chunks::Chunks;
use crate::error::Error;
use crate::threads::Threads;

/// Floats of either precision. All arithmetic is in `f64`, so little code is compiled twice.
#[derive(Clone, Copy)]
pub enum Floats<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

pub enum FloatsMut<'a> {
    F32(&'a mut [f32]),
    F64(&'a mut [f64]),
}

impl Floats<'_> {
    pub(crate) fn len(self) -> usize {
        match self {
            Floats::F32(floats) => floats.len(),
            Floats::F64(floats) => floats.len(),
        }
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> f64 {
        match self {
            Floats::F32(floats) => floats[index].into(),
            Floats::F64(floats) => floats[index],
        }
    }

    pub(crate) fn epsilon(self) -> f64 {
        match self {
            Floats::F32(_) => f32::EPSILON.into(),
            Floats::F64(_) => f64::EPSILON,
        }
    }
}

impl FloatsMut<'_> {
    /// Calls `value` with each position in turn.
    pub fn fill_with(self, mut value: impl FnMut(usize) -> f64) {
        match self {
            FloatsMut::F32(floats) => floats.iter_mut().enumerate().for_each(|(at, it)| *it = value(at) as f32),
            FloatsMut::F64(floats) => floats.iter_mut().enumerate().for_each(|(at, it)| *it = value(at)),
        }
    }
}

/// A block CSR matrix: compressed sparse rows of dense blocks. Rows and columns count blocks, and unknowns count
/// scalars.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    /// Where each row's entries start, and then where the last row's end.
    pub(crate) offsets: &'a [u32],
    pub(crate) columns: &'a [u32],
    /// A column-major block for each entry.
    pub(crate) values: Floats<'a>,
    pub(crate) block_height: usize,
    pub(crate) block_width: usize,
}

impl<'a> Matrix<'a> {
    /// A square matrix of square blocks. It is validated when it is factorised, or when a hierarchy is built for it.
    pub fn new(offsets: &'a [u32], columns: &'a [u32], values: Floats<'a>, block_size: usize) -> Matrix<'a> {
        Matrix { offsets, columns, values, block_height: block_size, block_width: block_size }
    }

    pub(crate) fn rows(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    pub(crate) fn unknowns(&self) -> usize {
        self.rows() * self.block_height
    }

    pub(crate) fn block_len(&self) -> usize {
        self.block_height * self.block_width
    }

    /// The number of scalars that it stores.
    pub(crate) fn scalars(&self) -> usize {
        self.offsets.last().map_or(0, |&entries| entries as usize * self.block_len())
    }

    pub(crate) fn chunks(&self) -> Chunks {
        Chunks::new(self.rows(), self.scalars())
    }

    #[inline(always)]
    pub(crate) fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// Each of a row's entries, with its column.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, usize)> + use<'a> {
        self.span(row).zip(self.columns[self.span(row)].iter().map(|&column| column as usize))
    }

    pub(crate) fn find(&self, row: usize, column: usize) -> Option<usize> {
        let span = self.span(row);
        Some(span.start + self.columns[span].binary_search(&(column as u32)).ok()?)
    }

    /// One scalar of an entry's block.
    #[inline(always)]
    pub(crate) fn value(&self, entry: usize, down: usize, across: usize) -> f64 {
        self.values.get((entry * self.block_width + across) * self.block_height + down)
    }

    /// Whether the matrix of the free unknowns is symmetric, up to the rounding of sums taken in a different order.
    pub(crate) fn is_symmetric(&self, fixed: &[bool], threads: &dyn Threads) -> bool {
        let size = self.block_height;
        let is_free = |unknown: usize| fixed.get(unknown) != Some(&true);
        let diagonal = |row, down| self.find(row, row).map_or(0.0, |entry| self.value(entry, down, down).abs());
        let is_symmetric = AtomicBool::new(true);
        self.chunks().for_each(threads, &|rows| {
            for row in rows.take_while(|_| is_symmetric.load(Relaxed)) {
                for (entry, column) in self.row(row) {
                    let mirror = self.find(column, row);
                    for across in 0..size {
                        for down in 0..size {
                            let other = mirror.map_or(0.0, |mirror| self.value(mirror, across, down));
                            let difference = (self.value(entry, down, across) - other).abs();
                            let scale = || diagonal(row, down).min(diagonal(column, across));
                            if difference > 0.0
                                && is_free(row * size + down)
                                && is_free(column * size + across)
                                && difference > 4.0 * self.values.epsilon() * scale()
                            {
                                is_symmetric.store(false, Relaxed);
                            }
                        }
                    }
                }
            }
        });
        is_symmetric.into_inner()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_in_order = |row| {
            let columns = &self.columns[self.span(row)];
            columns.is_sorted_by(|a, b| a < b) && columns.last().is_none_or(|&last| (last as usize) < self.rows())
        };
        let is_well_formed = self.offsets.first().is_none_or(|&first| first == 0)
            && self.offsets.is_sorted()
            && self.scalars() <= self.values.len().min(self.columns.len() * self.block_len())
            && (0..self.rows()).all(is_in_order);
        if !is_well_formed {
            return Err(Error::Malformed);
        }
        let position = match self.values {
            Floats::F32(values) => values[..self.scalars()].iter().position(|value| !value.is_finite()),
            Floats::F64(values) => values[..self.scalars()].iter().position(|value| !value.is_finite()),
        };
        let Some(at) = position else { return Ok(()) };
        let entry = at / self.block_len();
        let row = self.offsets.partition_point(|&start| start as usize <= entry) - 1;
        Err(Error::NotFinite { row, column: self.columns[entry] as usize, value: self.values.get(at) })
    }
}

/// A pseudo-random number between -1 and 1, for the starting vector of an iteration.
pub(crate) fn scattered(index: usize) -> f64 {
    let mix = |bits: u64| (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix(mix(index as u64 + 1)) as i64 as f64 / i64::MAX as f64
}
