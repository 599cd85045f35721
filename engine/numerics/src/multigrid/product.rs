//! The loops that a cycle spends its time in: rows of a matrix times a vector.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::dense::{known, with_block_shape, with_transfer_shape};
use super::stored::Stored;
use crate::error::MAX_BLOCK;
use crate::matrix::{Floats, Matrix};
use crate::threads::Threads;

/// An `f64` in a vector that threads write parts of. No thread reads what another is writing, so these atomics are only
/// there for the type system, and compile to plain loads and stores.
#[derive(Default)]
pub(super) struct Cell(AtomicU64);

impl Cell {
    pub fn zeros(len: usize) -> Vec<Cell> {
        std::iter::repeat_with(Cell::default).take(len).collect()
    }

    #[inline(always)]
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    #[inline(always)]
    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

/// What to do with each row of `a x`.
#[derive(Clone, Copy)]
pub(super) enum Update<'a> {
    /// `y += a x`
    Add(&'a [Cell]),
    /// `residual = b - a x`, where `residual` starts at the first of the rows.
    Residual { b: &'a [Cell], residual: &'a [Cell] },
    /// `x += inverse (b - a x)`, one row after another, with a block of `inverses` for each.
    Relax { b: &'a [Cell], inverses: &'a [f64], is_backward: bool },
}

pub(super) fn multiply(a: &Matrix, x: &[Cell], update: Update, threads: &dyn Threads) {
    a.chunks().for_each(threads, &|rows| multiply_rows(a, rows, x, update));
}

pub(super) fn multiply_rows(a: &Matrix, rows: Range<usize>, x: &[Cell], update: Update) {
    fn single<const H: usize, const W: usize>(
        a: &Matrix,
        values: &[f32],
        rows: Range<usize>,
        x: &[Cell],
        update: Update,
    ) {
        run::<f32, H, W>(a, values, rows, x, update);
    }
    fn double<const H: usize, const W: usize>(
        a: &Matrix,
        values: &[f64],
        rows: Range<usize>,
        x: &[Cell],
        update: Update,
    ) {
        run::<f64, H, W>(a, values, rows, x, update);
    }
    let shape = (a.block_height, a.block_width);
    match a.values {
        // Only the prolongators have blocks that are not square, and they are in `f32`.
        Floats::F32(values) => with_block_shape!(
            shape,
            [(1, 1), (2, 2), (3, 3), (6, 6), (2, 3), (3, 6)],
            single(a, values, rows, x, update)
        ),
        Floats::F64(values) => {
            with_block_shape!(shape, [(1, 1), (2, 2), (3, 3), (6, 6)], double(a, values, rows, x, update))
        }
    }
}

#[inline(never)]
fn run<T: Copy + Into<f64>, const H: usize, const W: usize>(
    a: &Matrix,
    values: &[T],
    rows: Range<usize>,
    x: &[Cell],
    update: Update,
) {
    let height = known::<H>(a.block_height);
    let width = known::<W>(a.block_width);
    let is_backward = matches!(update, Update::Relax { is_backward: true, .. });
    let mut sums = [0.0; MAX_BLOCK];
    let sums = &mut sums[..height];
    for step in 0..rows.len() {
        let row = if is_backward { rows.end - 1 - step } else { rows.start + step };
        let span = a.span(row);
        let blocks = values[span.start * height * width..span.end * height * width].chunks_exact(height * width);
        sums.fill(0.0);
        for (block, &column) in blocks.zip(&a.columns[span]) {
            let x = &x[column as usize * width..][..width];
            for down in 0..height {
                // Each block's row is summed separately, which keeps the chain of dependent additions short.
                let term = |across: usize| block[across * height + down].into() * x[across].get();
                sums[down] += (1..width).fold(term(0), |sum, across| sum + term(across));
            }
        }
        let own = row * height..(row + 1) * height;
        match update {
            Update::Add(y) => y[own].iter().zip(&*sums).for_each(|(y, sum)| y.set(y.get() + sum)),
            Update::Residual { b, residual } => {
                let b = &b[own];
                let residual = &residual[step * height..][..height];
                (0..height).for_each(|down| residual[down].set(b[down].get() - sums[down]));
            }
            Update::Relax { b, inverses, .. } => {
                sums.iter_mut().zip(&b[own.clone()]).for_each(|(sum, b)| *sum = b.get() - *sum);
                let inverse = &inverses[row * height * height..][..height * height];
                for (down, x) in x[own].iter().enumerate() {
                    x.set((0..height).fold(x.get(), |x, across| x + inverse[across * height + down] * sums[across]));
                }
            }
        }
    }
}

/// Adds `p^T (b - a x)` over some rows to `coarse`. Neither the residual nor the transpose is stored.
pub(super) fn restrict_residual(a: &Matrix, p: &Stored<f32>, rows: Range<usize>, [b, x, coarse]: [&[Cell]; 3]) {
    const ROOM: usize = 512;
    let residual: &[Cell; ROOM] = &std::array::from_fn(|_| Cell::default());
    let step = ROOM / a.block_height;
    for rows in rows.clone().step_by(step).map(|start| start..rows.end.min(start + step)) {
        multiply_rows(a, rows.clone(), x, Update::Residual { b, residual });
        with_transfer_shape!((a.block_height, p.view().block_width), scatter(p, rows, residual, coarse));
    }
}

fn scatter<const H: usize, const W: usize>(p: &Stored<f32>, rows: Range<usize>, fine: &[Cell], coarse: &[Cell]) {
    let view = p.view();
    let height = known::<H>(view.block_height);
    let width = known::<W>(view.block_width);
    for (row, fine) in rows.zip(fine.chunks_exact(height)) {
        for (entry, column) in view.row(row) {
            let block = &p.values[entry * height * width..][..height * width];
            for (across, sum) in coarse[column * width..][..width].iter().enumerate() {
                let term = |down: usize| f64::from(block[across * height + down]) * fine[down].get();
                sum.set(sum.get() + (1..height).fold(term(0), |sum, down| sum + term(down)));
            }
        }
    }
}
