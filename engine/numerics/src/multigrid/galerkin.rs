//! The coarse matrix `R A P`, one row at a time, so that neither `R A` nor `A P` is ever stored.

use std::ops::Range;

use super::dense::{add_product, known, with_transfer_shape};
use super::stored::{RowSums, RowSumsPool, Stored};
use crate::chunks::Chunks;
use crate::error::Error;
use crate::matrix::Matrix;
use crate::threads::Threads;

pub(super) fn coarse_matrix(
    r: &Stored<f32>,
    a: &Matrix,
    p: &Stored<f32>,
    threads: &dyn Threads,
) -> Result<Stored<f64>, Error> {
    let (rows, count) = (r.view().rows(), r.view().block_height);
    let fine_pool = RowSumsPool::new(a.rows());
    let coarse_pool = RowSumsPool::new(rows);
    Stored::empty(count, count).with_rows(Chunks::new(rows, 8 * a.scalars()), threads, &|rows, part| {
        fine_pool.lend(|fine| {
            coarse_pool.lend(|coarse| {
                with_transfer_shape!((a.block_height, count), multiply(r, a, p, rows, [fine, coarse], part));
            });
        });
    })
}

fn multiply<const N: usize, const M: usize>(
    r: &Stored<f32>,
    a: &Matrix,
    p: &Stored<f32>,
    rows: Range<usize>,
    [fine, coarse]: [&mut RowSums; 2],
    part: &mut Stored<f64>,
) {
    let size = known::<N>(a.block_height);
    let count = known::<M>(r.view().block_height);
    let len = size * count;
    for row in rows {
        for (entry, middle) in r.view().row(row) {
            let left = &r.values[entry * len..][..len];
            let span = a.span(middle);
            fine.add_to_each(&a.columns[span.clone()], len, |within, sum| {
                let right = |at| a.values.get((span.start + within) * size * size + at);
                add_product(sum, |at| left[at].into(), right, [count, size, size]);
            });
        }
        fine.drain(len, |middle, left| {
            let span = p.view().span(middle);
            let blocks = &p.values[span.start * len..span.end * len];
            coarse.add_to_each(&p.columns[span], count * count, |within, sum| {
                let right = &blocks[within * len..][..len];
                add_product(sum, |at| left[at], |at| right[at].into(), [count, size, count]);
            });
        });
        coarse.append_to(count * count, part);
    }
}

/// The noise of the coarse diagonal, given that of the fine one.
pub(super) fn coarse_noise(r: &Stored<f32>, noise: Vec<f64>, threads: &dyn Threads) -> Vec<f64> {
    let r = r.view();
    let (count, size) = (r.block_height, r.block_width);
    let mut coarse = vec![0.0; r.unknowns()];
    r.chunks().fill(threads, &mut coarse, &|rows, coarse| {
        for (row, coarse) in rows.zip(coarse.chunks_exact_mut(count)) {
            for (entry, column) in r.row(row) {
                // A fixed unknown has infinite noise, and a weight of zero.
                let noise = |at| Some(noise[column * size + at]).filter(|noise: &f64| noise.is_finite()).unwrap_or(0.0);
                add_product(coarse, |at| r.values.get(entry * count * size + at).powi(2), noise, [count, size, 1]);
            }
        }
    });
    coarse
}
