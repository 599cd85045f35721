//! The smoother: block Gauss-Seidel, which converges for every definite matrix without needing a bound on its
//! eigenvalues.

use super::colouring::Colouring;
use super::dense::invert;
use super::product::{Cell, Update, multiply, multiply_rows};
use crate::chunks::Chunks;
use crate::matrix::{Matrix, scattered};
use crate::threads::Threads;

pub(super) struct Smoother {
    /// The inverse of each diagonal block. It has zeros for the fixed unknowns, so they stay zero.
    pub inverses: Vec<f64>,
    colouring: Colouring,
}

impl Smoother {
    /// `noise` is as for `invert`.
    pub fn new(a: &Matrix, noise: &[f64], threads: &dyn Threads) -> Smoother {
        let size = a.block_height;
        let mut inverses = vec![0.0; a.rows() * a.block_len()];
        a.chunks().fill(threads, &mut inverses, &|rows, inverses| {
            for (row, inverse) in rows.zip(inverses.chunks_exact_mut(size * size)) {
                let Some(entry) = a.find(row, row) else { continue };
                inverse.iter_mut().enumerate().for_each(|(at, it)| *it = a.values.get(entry * size * size + at));
                invert(inverse, &noise[row * size..][..size]);
            }
        });
        Smoother { inverses, colouring: Colouring::for_sweeps(a, threads) }
    }

    /// A backward sweep is the adjoint of a forward one.
    pub fn sweep(&self, a: &Matrix, b: &[Cell], x: &[Cell], is_backward: bool, threads: &dyn Threads) {
        let update = Update::Relax { b, inverses: &self.inverses, is_backward };
        self.colouring.for_each(is_backward, threads, &|rows| multiply_rows(a, rows, x, update));
    }

    /// Estimates the spectral radius of `inverses * a` from below, by power iteration.
    pub fn spectral_radius(&self, a: &Matrix, threads: &dyn Threads) -> f64 {
        const ITERATIONS: usize = 6;
        let x = Cell::zeros(a.unknowns());
        let y = Cell::zeros(a.unknowns());
        Chunks::new(y.len(), y.len()).for_each(threads, &|unknowns| unknowns.for_each(|at| y[at].set(scattered(at))));
        let mut norm = self.divide(a, &y, &x, threads);
        let mut growth = 1.0;
        for _ in 0..ITERATIONS {
            multiply(a, &x, Update::Add(&y), threads);
            let next = self.divide(a, &y, &x, threads);
            growth = next / norm;
            norm = next;
        }
        growth.max(1.0)
    }

    /// Sets `x` to `inverses * y`, and clears `y`. Returns the norm of `x` in which `inverses * a` is symmetric.
    fn divide(&self, a: &Matrix, y: &[Cell], x: &[Cell], threads: &dyn Threads) -> f64 {
        let size = a.block_height;
        let chunks = a.chunks();
        let squares = Cell::zeros(chunks.count());
        chunks.for_each(threads, &|rows| {
            let mut square = 0.0;
            for row in rows.clone() {
                let inverse = &self.inverses[row * size * size..][..size * size];
                let y = &y[row * size..][..size];
                for down in 0..size {
                    let value: f64 = (0..size).map(|across| inverse[across * size + down] * y[across].get()).sum();
                    x[row * size + down].set(value);
                    square += value * y[down].get();
                }
                y.iter().for_each(|y| y.set(0.0));
            }
            squares[rows.start / chunks.rows_each].set(square);
        });
        squares.iter().map(Cell::get).sum::<f64>().abs().sqrt()
    }
}
