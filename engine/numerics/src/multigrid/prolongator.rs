//! The prolongator: the matrix that interpolates a coarse vector to the next finer level.
//!
//! Its columns start as the modes, restricted to each aggregate and orthonormalised there. One damped Jacobi step then
//! lowers their energy.

use std::ops::Range;

use super::aggregate::{Aggregates, NONE};
use super::dense::{add_product, known, orthogonalise, with_transfer_shape};
use super::modes::Modes;
use super::stored::{RowSums, RowSumsPool, Stored};
use crate::error::Error;
use crate::matrix::Matrix;
use crate::threads::Threads;

pub(super) struct Smoothing<'a> {
    pub a: &'a Matrix<'a>,
    pub modes: &'a Modes,
    pub graph: &'a Stored<f32>,
    pub aggregates: &'a Aggregates,
    /// The Jacobi step is `damping * inverses * a`.
    pub inverses: &'a [f64],
    pub damping: f64,
    pub is_symmetric: bool,
}

/// The prolongator, and the modes of the coarse level. Any prolongator gives a valid hierarchy, so `f32` is enough.
pub(super) fn prolongator(smoothing: &Smoothing, threads: &dyn Threads) -> Result<(Stored<f32>, Modes), Error> {
    let Smoothing { a, modes, aggregates, .. } = *smoothing;
    let (size, count) = (a.block_height, modes.count);
    let mut coarse = Modes { count, values: vec![0.0; aggregates.count * count * count] };
    for (row, &aggregate) in aggregates.of_row.iter().enumerate().filter(|(_, aggregate)| **aggregate != NONE) {
        let block = modes.block(row, size * count);
        let gram = &mut coarse.values[aggregate as usize * count * count..];
        for right in 0..count {
            for left in 0..=right {
                gram[right * count + left] +=
                    (0..size).map(|k| block[left * size + k] * block[right * size + k]).sum::<f64>();
            }
        }
    }
    let mut bases = vec![0.0; coarse.values.len()];
    for (gram, basis) in coarse.values.chunks_exact_mut(count * count).zip(bases.chunks_exact_mut(count * count)) {
        orthogonalise(gram, basis, count);
    }
    let pool = RowSumsPool::new(aggregates.count);
    let matrix = Stored::empty(size, count).with_rows(a.chunks(), threads, &|rows, part| {
        pool.lend(|sums| {
            with_transfer_shape!((size, count), smooth(smoothing, &bases, rows, sums, part));
        });
    })?;
    Ok((matrix, coarse))
}

/// `bases` has for each aggregate the combinations of the modes that are orthonormal on it.
fn smooth<const N: usize, const M: usize>(
    smoothing: &Smoothing,
    bases: &[f64],
    rows: Range<usize>,
    sums: &mut RowSums,
    part: &mut Stored<f32>,
) {
    let Smoothing { a, modes, graph, aggregates, inverses, damping, is_symmetric } = *smoothing;
    let size = known::<N>(a.block_height);
    let count = known::<M>(modes.count);
    let len = size * count;
    let aggregate_of = |row: usize| Some(aggregates.of_row[row]).filter(|&it| it != NONE);
    let mut targets = Vec::new();
    let mut smoothed = vec![0.0; len];
    let mut block = vec![0.0; len];
    for row in rows {
        let Some(own) = aggregate_of(row) else {
            part.end_row();
            continue;
        };
        targets.clear();
        targets.push(own);
        targets.extend(graph.view().row(row).filter_map(|(_, column)| aggregate_of(column)));
        sums.add_to_each(&targets, len, |_, _| {});
        // A weak coupling adds to the row's own aggregate. That keeps the matrix sparse, and the modes in its range.
        targets.clear();
        targets.extend(
            a.row(row).map(|(_, column)| aggregate_of(column).filter(|&it| sums.has(it as usize)).unwrap_or(own)),
        );
        let first = a.span(row).start;
        sums.add_to_each(&targets, len, |within, sum| {
            let column = a.columns[first + within] as usize;
            if aggregate_of(column).is_some() {
                let other = modes.block(column, len);
                add_product(
                    sum,
                    |at| a.values.get((first + within) * size * size + at),
                    |at| other[at],
                    [size, size, count],
                );
            }
        });
        let damping = if is_symmetric { damping } else { damping * (1.0 - asymmetry(a, row)) };
        let inverse = &inverses[row * size * size..][..size * size];
        sums.drain(len, |aggregate, sum| {
            if aggregate == own as usize {
                smoothed[..len].copy_from_slice(modes.block(row, len));
            } else {
                smoothed[..len].fill(0.0);
            }
            add_product(&mut smoothed, |at| inverse[at], |at| -damping * sum[at], [size, size, count]);
            let basis = &bases[aggregate * count * count..][..count * count];
            block[..len].fill(0.0);
            add_product(&mut block, |at| smoothed[at], |at| basis[at], [size, count, count]);
            part.columns.push(aggregate as u32);
            part.values.extend(block[..len].iter().map(|&value| value as f32));
        });
        part.end_row();
    }
}

/// How far a row's couplings differ from its column's, from 0 to 1. Where convection outweighs diffusion, a smoothed
/// prolongator gives a coarse matrix on which relaxation diverges.
fn asymmetry(a: &Matrix, row: usize) -> f64 {
    let mut difference = 0.0;
    let mut total = f64::MIN_POSITIVE;
    for (entry, column) in a.row(row).filter(|&(_, column)| column != row) {
        let mirror = a.find(column, row);
        for down in 0..a.block_height {
            let own = a.value(entry, down, down);
            let other = mirror.map_or(0.0, |mirror| a.value(mirror, down, down));
            difference += (own - other).abs();
            total += own.abs() + other.abs();
        }
    }
    difference / total
}
