//! Chooses the cells of a grid, and the table of buckets that is tiled over them.
//!
//! Any choice gives the right neighbours. This one limits the table to a few buckets for each point, and avoids crowded
//! buckets, however the points are distributed.
//!
//! The choice determines the order of a query's results, which must be the same on every device. So each step rounds to
//! the points' own scalar type, as kernels/std/building/layout.rs does on a GPU.

use std::array::from_fn;

use weft_kernels::Diagnostic;

use super::four::Four;
use super::{Real, ThreadPool, are_finite};
use crate::array::{Buffer, floats};
use crate::error::{Error, Result};

const BUCKETS_PER_POINT: usize = 4;
const MOST_BUCKETS: usize = 1 << 30;
/// The most cells along one axis. An `f32` can distinguish this many, with bits to spare.
const MOST_CELLS: i32 = 1 << 20;
/// The most parts that a crowded cell is cut into, along x.
const MOST_CUTS: i32 = 8;
/// The difference of two cells must fit an `i32`.
const FARTHEST_CELL: f64 = (1 << 29) as f64;
/// The range of cell sizes whose reciprocals are normal floats.
const SIZES: (f64, f64) = (1e-30, 1e30);
/// The square of a sample's size must fit an `i32`.
const MOST_DRAWS: u64 = 1 << 15;

pub(super) const CELL_HELP: &str = "make it about as large as the radius of a query";
pub(super) const PERIOD_HELP: &str = "write `inf` for an axis that does not wrap";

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

    /// A coordinate in units of cells from the origin.
    #[inline(always)]
    fn position<T: Real>(&self, x: T) -> f64 {
        ((x - T::nearest(self.origin)) * T::nearest(self.cells_per_unit)).into()
    }

    #[inline(always)]
    fn bucket<T: Real>(&self, x: T) -> u32 {
        let position = self.position(T::nearest(self.wrapped(x.into()))).clamp(self.first_cell, self.last_cell);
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
            *bucket = (0..N).rev().fold(0, |row, k| row * axes[k].buckets as u32 + axes[k].bucket(point[k]));
        }
        return;
    }
    // The usual case needs neither branches nor conversions to integers, so the compiler vectorises it. Adding this
    // number rounds to an integer, and leaves that in the low bits.
    const WHOLE: f64 = (1_u64 << 52) as f64;
    let axes = *axes;
    for (point, bucket) in points.iter().zip(buckets) {
        let position = (0..N).rev().fold(0.0, |row, k| {
            let Axis { last_cell, buckets, .. } = axes[k];
            let cell = axes[k].position(point[k]);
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

fn round<T: Real>(value: f64) -> f64 {
    T::nearest(value).into()
}

/// The most buckets that a grid of this many points may have. Their starts share an array with the order of the points.
pub(super) fn bucket_budget(points: usize) -> usize {
    let room = (i32::MAX as usize).saturating_sub(points + 1);
    (BUCKETS_PER_POINT * points + 64).min(MOST_BUCKETS).min(room.max(1))
}

pub(super) fn choose<T: Real, const N: usize>(
    pool: &ThreadPool,
    points: &[[T; N]],
    cell: f64,
    period: [f64; 3],
) -> [Axis; N] {
    let round = round::<T>;
    let period = period.map(round);
    let budget = bucket_budget(points.len()) as i32;
    // A scale is the number of cells to a unit of length.
    let cell_counts = |spreads: &[Spread; N], scale: f64| -> [i32; N] {
        let count = |k: usize| match period[k].is_finite() {
            true => round(period[k] * scale),
            false => round(round(spreads[k].high - spreads[k].low) * scale).floor() + 1.0,
        };
        from_fn(|k| (count(k) as i32).clamp(1, MOST_CELLS))
    };
    let is_plain = |cells: [i32; N]| room_for(cells, budget) > 0 && !cells.contains(&MOST_CELLS);

    let whole = bounds(pool, points);
    let mut cell = round(cell);
    let mut scale = round(cell.recip());
    let mut usual = whole;
    if !is_plain(cell_counts(&whole, scale)) {
        // Sparse points get larger cells. Clustered points keep their cell size, and distant regions share buckets.
        let sample = sample(points, &period);
        usual = from_fn(|k| without_outliers(sample.iter().map(|point| point[k]).collect()));
        while room_for(cell_counts(&usual, scale), budget) == 0
            && cell < round(SIZES.1)
            && !is_crowded::<T, N>(&sample, points.len(), 0.5 * scale)
        {
            cell *= 2.0;
            scale *= 0.5;
        }
        if is_plain(cell_counts(&whole, scale)) {
            usual = whole;
        }
    }
    // A query searches a row of cells as one contiguous run, so shorter cells along x cost nothing, and fit the query
    // more tightly.
    let mut cells = cell_counts(&usual, scale);
    let cuts = room_for(cells, budget.min(points.len() as i32)).min(MOST_CELLS / (cells[0] + 1)).clamp(1, MOST_CUTS);
    cells[0] = cell_counts(&usual, round(scale * f64::from(cuts)))[0];
    let buckets = within_budget(cells, budget);
    from_fn(|k| {
        let period = period[k];
        let buckets = buckets[k];
        if period.is_finite() {
            // A period must span a whole number of tables.
            let cells_per_unit = round(f64::from(cells[k] / buckets * buckets) / period);
            let [first_cell, last_cell] = [-FARTHEST_CELL, FARTHEST_CELL];
            return Axis { origin: 0.0, cells_per_unit, period, first_cell, last_cell, buckets };
        }
        let parts = if k == 0 { cuts } else { 1 };
        let cells_per_unit = round(scale * f64::from(parts));
        // An origin far from the points would cost their cells precision.
        let table_length = round(f64::from((buckets + parts - 1) / parts) * cell);
        let origin = usual[k].low.max(round(usual[k].middle - table_length));
        let cell_of = |x: f64| round(round(x - origin) * cells_per_unit).floor().clamp(-FARTHEST_CELL, FARTHEST_CELL);
        let [first_cell, last_cell] = [whole[k].low, whole[k].high].map(cell_of);
        Axis { origin, cells_per_unit, period, first_cell, last_cell, buckets }
    })
}

/// How many grids with these numbers of cells fit in the budget.
fn room_for<const N: usize>(cells: [i32; N], budget: i32) -> i32 {
    cells.iter().fold(budget, |room, count| room / count)
}

/// The range of the finite coordinates.
fn bounds<T: Real, const N: usize>(pool: &ThreadPool, points: &[[T; N]]) -> [Spread; N] {
    let pieces = pool.map(points.chunks(pool.share(points.len())), |piece| {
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

/// The size of the sample: enough for several sampled points to share a cell when the average point shares its cell
/// with one other. Indices are drawn below the next power of two, so some are out of range.
pub(super) fn draws(points: usize) -> usize {
    let points = points as u64;
    let numbers = points.next_power_of_two();
    ((4 * points.isqrt() + 64) * numbers / points.max(1)).min(numbers).min(MOST_DRAWS) as usize
}

/// A permutation of the numbers below `size`, which is a power of two.
fn shuffled(number: u32, size: u32) -> u32 {
    (0..3).fold(number, |number, _| {
        let number = number.wrapping_mul(0x9e37_79b1).wrapping_add(0x7f4a_7c15) & (size - 1);
        number ^ (number >> (size.trailing_zeros() / 2 + 1))
    })
}

fn sample<T: Real, const N: usize>(points: &[[T; N]], period: &[f64; 3]) -> Vec<[f64; N]> {
    // Evenly spaced samples of spatially sorted points would never share a cell.
    let size = points.len().next_power_of_two() as u32;
    let picked = (0..draws(points.len()) as u32).filter_map(|draw| points.get(shuffled(draw, size) as usize));
    let wrapped = |x: f64, period: f64| if period.is_finite() { round::<T>(x.rem_euclid(period)) } else { x };
    let finite = picked.filter(|point| are_finite(&point[..]));
    finite.map(|point| from_fn(|k| wrapped(point[k].into(), period[k]))).collect()
}

fn without_outliers(mut values: Vec<f64>) -> Spread {
    values.sort_unstable_by(f64::total_cmp);
    let at = |position: usize| values.get(position).copied().unwrap_or(0.0);
    let trimmed = values.len() / 100;
    Spread { low: at(trimmed), middle: at(values.len() / 2), high: at(values.len().saturating_sub(trimmed + 1)) }
}

/// Whether the average one of `total` points shares a cell with more than one other.
fn is_crowded<T: Real, const N: usize>(sample: &[[f64; N]], total: usize, scale: f64) -> bool {
    let positions = sample.iter().map(|point| point.map(|x| round::<T>(x * scale)));
    let finite = positions.filter(|position| are_finite(position));
    // Adding zero turns -0.0 into 0.0.
    let mut cells: Vec<[u64; N]> = finite.map(|position| position.map(|x| (x.trunc() + 0.0).to_bits())).collect();
    cells.sort_unstable();
    let in_company: usize = cells.chunk_by(|a, b| a == b).map(<[_]>::len).filter(|&count| count > 1).sum();
    in_company > sample.len().pow(2) / total.max(1)
}

/// Shortens the longest axes until the table is within the budget.
fn within_budget<const N: usize>(mut lengths: [i32; N], mut budget: i32) -> [i32; N] {
    if room_for(lengths, budget) > 0 {
        return lengths;
    }
    let mut shortest_first: [usize; N] = from_fn(|k| k);
    shortest_first.sort_by_key(|&k| lengths[k]);
    for (done, k) in shortest_first.into_iter().enumerate() {
        // Equal lengths would fold a diagonal line onto itself. The half keeps a whole cube root from rounding down.
        let most = match N - done {
            3 => (f64::from(budget) + 0.5).cbrt() as i32 - 1,
            2 => budget.isqrt() - 1,
            _ => budget,
        };
        lengths[k] = lengths[k].min(most).max(1);
        budget /= lengths[k];
    }
    lengths
}

/// Reads and checks a cell size, which is one float.
pub(crate) fn read_cell(cell: &Buffer) -> Result<f64> {
    let size = floats(cell)[0];
    if size > 0.0 && size.is_finite() {
        return Ok(size.clamp(SIZES.0, SIZES.1));
    }
    let error = Diagnostic::error(format!("`cell` must be positive and finite, and it is {cell}"));
    Err(Error::invalid(error.help(CELL_HELP)))
}

/// Reads and checks a period, which is a float for each axis, or one for all.
pub(crate) fn read_period(period: &Buffer) -> Result<[f64; 3]> {
    let lengths = floats(period);
    if lengths.iter().all(|length| *length > 0.0) {
        return Ok(from_fn(|k| lengths[k % lengths.len()].max(SIZES.0)));
    }
    let error = Diagnostic::error(format!("`period` must be positive, and it is {period}"));
    Err(Error::invalid(error.help(PERIOD_HELP)))
}
