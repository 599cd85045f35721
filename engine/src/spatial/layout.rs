//! Chooses the cells of a grid, and the table of buckets that is tiled over them.
//!
//! Any choice gives the right neighbours. This one keeps the table within a few buckets for each point, and the buckets
//! from being crowded, however the points are spread.

use std::array::from_fn;

use weft_kernels::Diagnostic;

use super::four::Four;
use super::{Crew, Real};
use crate::array::Buffer;
use crate::error::{Error, Result};

const BUCKETS_PER_POINT: usize = 4;
const MOST_BUCKETS: usize = 1 << 30;
/// Along one axis. `f32` tells this many cells apart, with bits to spare.
const MOST_CELLS: f64 = (1 << 20) as f64;
/// Into how many parts a crowded cell is cut along x.
const MOST_CUTS: f64 = 8.0;
/// The difference of two cells must fit an `i32`.
const FARTHEST_CELL: f64 = (1 << 29) as f64;
/// Cell sizes whose reciprocals are ordinary numbers.
const SIZES: (f64, f64) = (1e-30, 1e30);

/// One axis of `GridLayout`, in numbers that the points' scalar holds exactly.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub origin: f64,
    pub cells_per_unit: f64,
    pub period: f64,
    pub first_cell: f64,
    pub last_cell: f64,
    pub buckets: i32,
}

impl Axis {
    /// The image of a coordinate within the first period.
    #[inline]
    pub fn wrapped(&self, x: f64) -> f64 {
        if self.period.is_finite() && !(0.0..self.period).contains(&x) { x.rem_euclid(self.period) } else { x }
    }

    #[inline(always)]
    fn bucket(&self, x: f64) -> u32 {
        let position = ((self.wrapped(x) - self.origin) * self.cells_per_unit).clamp(self.first_cell, self.last_cell);
        // Without SSE 4.1, `floor` is a call.
        let cell = position as i32 - i32::from(f64::from(position as i32) > position);
        (if (0..self.buckets).contains(&cell) { cell } else { cell.rem_euclid(self.buckets) }) as u32
    }
}

/// The row-major bucket of each point, with x fastest.
pub(super) fn find_buckets<T: Real, const N: usize>(axes: &[Axis; N], points: &[[T; N]], buckets: &mut [u32]) {
    let has_bucket_for_each_cell = |axis: &Axis| axis.first_cell == 0.0 && axis.last_cell < f64::from(axis.buckets);
    if !axes.iter().all(has_bucket_for_each_cell) {
        for (point, bucket) in points.iter().zip(buckets) {
            *bucket = (0..N).rev().fold(0, |row, k| row * axes[k].buckets as u32 + axes[k].bucket(point[k].into()));
        }
        return;
    }
    // The usual case needs neither branches nor conversions to integers, so the compiler vectorises it. Adding this
    // number rounds to a whole one, and leaves that in the low bits.
    const WHOLE: f64 = (1_u64 << 52) as f64;
    let axes = *axes;
    for (point, bucket) in points.iter().zip(buckets) {
        let position = (0..N).rev().fold(0.0, |row, k| {
            let Axis { origin, cells_per_unit, last_cell, buckets, .. } = axes[k];
            let cell = (point[k].into() - origin) * cells_per_unit;
            let cell = if cell > 0.0 { cell } else { 0.0 };
            let cell = if cell < last_cell { cell } else { last_cell };
            let nearest = cell + WHOLE - WHOLE;
            row * f64::from(buckets) + nearest - if nearest > cell { 1.0 } else { 0.0 }
        });
        *bucket = (position + WHOLE).to_bits() as u32;
    }
}

/// The least, the middle and the greatest coordinate along an axis.
#[derive(Clone, Copy)]
struct Spread {
    low: f64,
    middle: f64,
    high: f64,
}

pub(super) fn choose<T: Real, const N: usize>(
    crew: &Crew,
    points: &[[T; N]],
    cell: f64,
    period: [f64; 3],
) -> [Axis; N] {
    let round = |value: f64| T::nearest(value).into();
    let period = period.map(|length| round(length.max(SIZES.0)));
    // The buckets' starts share an array with the order of the points.
    let room = (i32::MAX as usize).saturating_sub(points.len() + 1);
    let budget = (BUCKETS_PER_POINT * points.len() + 64).min(MOST_BUCKETS).min(room.max(1)) as f64;
    let cells = |spreads: &[Spread; N], cell: f64| -> [f64; N] {
        from_fn(|k| match period[k].is_finite() {
            true => (period[k] / cell).floor().clamp(1.0, MOST_CELLS),
            false => (((spreads[k].high - spreads[k].low) / cell).floor() + 1.0).min(MOST_CELLS),
        })
    };
    let fits = |spreads: &[Spread; N], cell: f64| cells(spreads, cell).iter().product::<f64>() <= budget;

    let (whole, mut cell) = (bounds(crew, points), cell.clamp(SIZES.0, SIZES.1));
    let mut usual = whole;
    if !fits(&whole, cell) || cells(&whole, cell).contains(&MOST_CELLS) {
        // Thinly spread points get larger cells. Clusters keep theirs, and far parts of space share buckets.
        let sample = sample(points, &period);
        usual = from_fn(|k| without_outliers(sample.iter().map(|point| point[k]).collect()));
        while !fits(&usual, cell) && cell < SIZES.1 && !is_crowded(&sample, points.len(), 2.0 * cell) {
            cell *= 2.0;
        }
        if fits(&whole, cell) && !cells(&whole, cell).contains(&MOST_CELLS) {
            usual = whole;
        }
    }
    let mut sizes = [cell; N];
    // A query searches a row of cells as one run, so shorter cells along x cost it nothing, and fit it more closely.
    let plain = cells(&usual, cell);
    let cuts = ((points.len() as f64).min(budget) / plain.iter().product::<f64>()).min(MOST_CELLS / (plain[0] + 1.0));
    sizes[0] /= cuts.floor().clamp(1.0, MOST_CUTS);
    let cells: [f64; N] = from_fn(|k| cells(&usual, sizes[k])[k]);
    let buckets = within_budget(cells, budget);
    from_fn(|k| {
        let (period, buckets, cell) = (period[k], buckets[k], sizes[k]);
        let (origin, cells_per_unit, first_cell, last_cell) = if period.is_finite() {
            // A period must hold the table a whole number of times.
            (0.0, (cells[k] / buckets).floor() * buckets / period, -FARTHEST_CELL, FARTHEST_CELL)
        } else {
            // An origin far from the points would cost their cells precision.
            let origin = round(usual[k].low.max(usual[k].middle - buckets * cell));
            let cell_of = |x: f64| ((x - origin) / cell).floor().clamp(-FARTHEST_CELL, FARTHEST_CELL);
            (origin, cell.recip(), cell_of(whole[k].low), cell_of(whole[k].high))
        };
        let [cells_per_unit, first_cell, last_cell] = [cells_per_unit, first_cell, last_cell].map(round);
        Axis { origin, cells_per_unit, period, first_cell, last_cell, buckets: buckets as i32 }
    })
}

/// Of the finite coordinates.
fn bounds<T: Real, const N: usize>(crew: &Crew, points: &[[T; N]]) -> [Spread; N] {
    let pieces = crew.map(points.chunks(crew.share(points.len())), |piece| {
        // Four points at a time fill whole vectors.
        let (mut lows, mut highs) = ([T::Four::of(T::MAX); N], [T::Four::of(-T::MAX); N]);
        let (groups, rest) = piece.as_chunks::<4>();
        let last = rest.last().map(|_| from_fn(|position| rest[position.min(rest.len() - 1)]));
        for group in groups.iter().chain(&last) {
            for (k, &numbers) in group.as_flattened().as_chunks().0.iter().enumerate() {
                let numbers = T::Four::from(numbers);
                // What is not finite becomes NaN.
                let numbers = numbers + numbers * T::Four::of(0.0);
                lows[k] = numbers.if_at_most(lows[k], numbers, lows[k]);
                highs[k] = highs[k].if_at_most(numbers, numbers, highs[k]);
            }
        }
        let along = |vectors: [T::Four; N], k: usize| {
            vectors.into_iter().flat_map(Into::<[T; 4]>::into).skip(k).step_by(N).map(Into::<f64>::into)
        };
        let low: [f64; N] = from_fn(|k| along(lows, k).fold(T::MAX, f64::min));
        let high: [f64; N] = from_fn(|k| along(highs, k).fold(-T::MAX, f64::max));
        (low, high)
    });
    from_fn(|k| {
        let low = pieces.iter().map(|piece| piece.0[k]).fold(f64::MAX, f64::min);
        let high = pieces.iter().map(|piece| piece.1[k]).fold(f64::MIN, f64::max);
        if low <= high { Spread { low, middle: low, high } } else { Spread { low: 0.0, middle: 0.0, high: 0.0 } }
    })
}

/// Enough points that several pairs of them share a cell when the average point has one companion in its own.
fn sample<T: Real, const N: usize>(points: &[[T; N]], period: &[f64; 3]) -> Vec<[f64; N]> {
    // Evenly spaced picks from points in spatial order would never meet.
    let scramble = |draw: u64| {
        let mixed = draw.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32
    };
    let draws = if points.is_empty() { 0 } else { 4 * points.len().isqrt() as u64 + 64 };
    let mut picks: Vec<usize> =
        (0..draws).map(|draw| ((scramble(draw) * points.len() as u64) >> 32) as usize).collect();
    picks.sort_unstable();
    picks.dedup();
    let wrapped = |x: f64, period: f64| if period.is_finite() { x.rem_euclid(period) } else { x };
    let picked = picks.into_iter().map(|pick| from_fn(|k| wrapped(points[pick][k].into(), period[k])));
    picked.filter(|point: &[f64; N]| point.iter().all(|x| x.is_finite())).collect()
}

fn without_outliers(mut values: Vec<f64>) -> Spread {
    values.sort_unstable_by(f64::total_cmp);
    let at = |position: usize| values.get(position).copied().unwrap_or(0.0);
    let trimmed = values.len() / 100;
    Spread { low: at(trimmed), middle: at(values.len() / 2), high: at(values.len().saturating_sub(trimmed + 1)) }
}

/// Whether the average one of `total` points shares a cell of this size with more than one other.
fn is_crowded<const N: usize>(sample: &[[f64; N]], total: usize, cell: f64) -> bool {
    let mut cells: Vec<[u64; N]> = sample.iter().map(|point| point.map(|x| (x / cell).floor().to_bits())).collect();
    cells.sort_unstable();
    let pairs: usize = cells.chunk_by(|a, b| a == b).map(|cell| cell.len() * (cell.len() - 1)).sum();
    pairs as f64 * total as f64 > (sample.len() as f64).powi(2)
}

/// Shortens the longest axes until the table is within the budget.
fn within_budget<const N: usize>(mut lengths: [f64; N], mut budget: f64) -> [f64; N] {
    if lengths.iter().product::<f64>() <= budget {
        return lengths;
    }
    let mut shortest_first: [usize; N] = from_fn(|k| k);
    shortest_first.sort_by(|&a, &b| lengths[a].total_cmp(&lengths[b]));
    for (done, k) in shortest_first.into_iter().enumerate() {
        // Equal lengths would fold a diagonal line onto itself.
        let most = match N - done {
            3 => budget.cbrt().floor() - 1.0,
            2 => budget.sqrt().floor() - 1.0,
            _ => budget.floor(),
        };
        lengths[k] = lengths[k].min(most).max(1.0);
        budget /= lengths[k];
    }
    lengths
}

fn numbers(buffer: &Buffer) -> &[f64] {
    bytemuck::cast_slice(buffer.bytes())
}

/// From one `f64`.
pub(crate) fn read_cell(cell: &Buffer) -> Result<f64> {
    Some(numbers(cell)[0]).filter(|size| *size > 0.0 && size.is_finite()).ok_or_else(|| {
        let error = Diagnostic::error(format!("`cell` must be positive and finite, and it is {cell}"));
        Error::invalid(error.help("make it about as large as the radius of a query"))
    })
}

/// From an `f64` for each axis, or one for all.
pub(crate) fn read_period(period: &Buffer) -> Result<[f64; 3]> {
    let lengths = numbers(period);
    if lengths.iter().all(|length| *length > 0.0) {
        return Ok(from_fn(|k| lengths[k % lengths.len()]));
    }
    let error = Diagnostic::error(format!("`period` must be positive, and it is {period}"));
    Err(Error::invalid(error.help("write `inf` for an axis that does not wrap")))
}
