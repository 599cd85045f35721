//! Groups strongly coupled rows into aggregates, each of which becomes a row of the next level.

use super::dense::{known, with_transfer_shape};
use super::modes::Modes;
use super::stored::Stored;
use crate::error::Error;
use crate::matrix::Matrix;
use crate::threads::Threads;

/// A row that is in no aggregate.
pub(super) const NONE: u32 = u32::MAX;

/// A coupling is strong if it is at least this fraction of its row's strongest. Stretched bilinear elements have weak
/// ones of a quarter.
const STRONG: f32 = 0.3;

/// Relaxation alone solves a row whose couplings sum to less than this fraction of its diagonal.
const DOMINATED: f64 = 0.2;

pub(super) struct Aggregates {
    pub count: usize,
    pub of_row: Vec<u32>,
}

/// Each row's strong couplings to others, with their strengths. A row that relaxation solves by itself has none.
///
/// The strength is `-trace(B_i^T A_ij B_j)` for the modes `B`. For a scalar matrix that is the classical `-a_ij`, and for
/// elasticity it is like an entry of a Laplacian on the same mesh, on every level. It is stored times `scale`.
pub(super) fn strong_couplings(
    a: &Matrix,
    modes: &Modes,
    scale: f64,
    threads: &dyn Threads,
) -> Result<Stored<f32>, Error> {
    Stored::empty(1, 1).with_rows(a.chunks(), threads, &|rows, graph| {
        let mut strengths = Vec::new();
        for row in rows {
            with_transfer_shape!((a.block_height, modes.count), energies(a, modes, row, &mut strengths));
            let own = a.find(row, row).map_or(0.0, |entry| strengths[entry - a.span(row).start]);
            strengths.iter_mut().for_each(|strength| *strength *= -own.signum());
            let total: f64 = strengths.iter().map(|strength| strength.max(0.0)).sum();
            let strongest = strengths.iter().copied().fold(0.0, f64::max);
            if total > DOMINATED * own.abs() {
                for ((_, column), &strength) in a.row(row).zip(&strengths) {
                    if strength >= f64::from(STRONG) * strongest {
                        graph.columns.push(column as u32);
                        graph.values.push((strength * scale) as f32);
                    }
                }
            }
            graph.end_row();
        }
    })
}

/// Computes `trace(B_i^T A_ij B_j)` for each entry of a row.
fn energies<const N: usize, const M: usize>(a: &Matrix, modes: &Modes, row: usize, energies: &mut Vec<f64>) {
    let size = known::<N>(a.block_height);
    let count = known::<M>(modes.count);
    let own = modes.block(row, size * count);
    energies.clear();
    energies.extend(a.row(row).map(|(entry, column)| {
        let other = modes.block(column, size * count);
        let mut energy = 0.0;
        for across in 0..size {
            for down in 0..size {
                let weight: f64 = (0..count).map(|mode| own[mode * size + down] * other[mode * size + across]).sum();
                energy += weight * a.values.get((entry * size + across) * size + down);
            }
        }
        energy
    }));
}

/// Every aggregate has at least two rows, so each level has at most half the rows of the previous one.
pub(super) fn aggregate(graph: &Stored<f32>, block_size: usize, mode_count: usize) -> Aggregates {
    let narrow = aggregate_within(graph, false);
    // With more modes than a block has rows, small aggregates give a coarse matrix that is larger than the fine one.
    let is_too_fine =
        mode_count > block_size && 5 * narrow.count * mode_count.pow(2) > 2 * narrow.of_row.len() * block_size.pow(2);
    if is_too_fine { aggregate_within(graph, true) } else { narrow }
}

/// An aggregate extends one coupling from its root, or two if it is wide, and then absorbs the rows that are left
/// between aggregates.
fn aggregate_within(graph: &Stored<f32>, is_wide: bool) -> Aggregates {
    let view = graph.view();
    let strongest: Vec<f32> =
        (0..view.rows()).map(|row| graph.values[view.span(row)].iter().copied().fold(0.0, f32::max)).collect();
    let neighbours = |row: usize| {
        let all = view.row(row).map(|(entry, column)| (column, graph.values[entry]));
        all.filter(|&(column, _)| strongest[column] > 0.0)
    };
    let closest = |row: usize, is_wanted: &dyn Fn(usize) -> bool| {
        let wanted = neighbours(row).filter(|&(column, _)| is_wanted(column));
        wanted.reduce(|best, other| if other.1 > best.1 { other } else { best }).map(|(column, _)| column)
    };
    // Only couplings that are strong for both rows count for a root, or a soft row would tie two stiff regions together.
    let mutual = |row: usize| {
        let strong = neighbours(row).filter(|&(column, strength)| strength >= STRONG * strongest[column]);
        strong.map(|(column, _)| column)
    };
    let mut of_row = vec![NONE; view.rows()];
    let mut count = 0;

    for root in 0..view.rows() {
        let is_free = |row: usize| of_row[row] == NONE;
        let has_room = |row: usize| is_free(row) && (!is_wide || mutual(row).all(is_free));
        if is_free(root) && mutual(root).next().is_some() && mutual(root).all(has_room) {
            of_row[root] = count;
            mutual(root).for_each(|row| of_row[row] = count);
            count += 1;
        }
    }

    for _ in 0..=usize::from(is_wide) {
        let before = of_row.clone();
        for row in (0..view.rows()).filter(|&row| before[row] == NONE) {
            of_row[row] = closest(row, &|other| before[other] != NONE).map_or(NONE, |other| before[other]);
        }
    }

    for row in 0..view.rows() {
        if of_row[row] == NONE
            && let Some(other) = closest(row, &|_| true)
        {
            if of_row[other] == NONE {
                of_row[other] = count;
                count += 1;
            }
            of_row[row] = of_row[other];
        }
    }
    Aggregates { count: count as usize, of_row }
}
