//! Builds a `HashGrid`: a counting sort of the points by bucket.

use super::layout::{self, Axis};
use super::thread_pool::{DIGITS, take};
use super::{Field, Real, ThreadPool, make_room};
use crate::array::Buffer;
use crate::error::Result;

/// `GRID_BLOCK` in the built-ins.
pub(super) const BLOCK: usize = 4;
/// Up to this many buckets and points together fit a core's own cache, and are sorted in one pass.
const LARGEST_REGION: usize = 1 << 16;

/// Memory that each build reuses.
#[derive(Default)]
pub(super) struct Scratch {
    buckets: Vec<u32>,
    /// Each point's bucket and index, by region of the table.
    by_region: Vec<(u32, u32)>,
}

pub(super) fn build<T: Real, const N: usize>(
    pool: &ThreadPool,
    points: &Buffer,
    cell: f64,
    period: [f64; 3],
    Scratch { buckets, by_region }: &mut Scratch,
    fields: &mut [Field],
) -> Result<()> {
    let [layout, table, blocks] = fields else { unreachable!("a grid has three fields") };
    let (points, _) = bytemuck::cast_slice::<u8, T>(points.bytes()).as_chunks::<N>();
    let pool = pool.for_len(points.len());
    let axes = layout::choose(pool, points, cell, period);
    write_layout::<T>(&axes, points.len(), layout)?;

    make_room(buckets, points.len())?;
    let share = pool.share(points.len());
    pool.map(points.chunks(share).zip(buckets.chunks_mut(share)), |(points, buckets)| {
        layout::find_buckets(&axes, points, buckets);
    });

    let count: usize = axes.iter().map(|axis| axis.buckets as usize).product();
    let (order, starts) = table.room::<u32>(points.len() + count + 1)?.split_at_mut(points.len());
    starts[count] = points.len() as u32;
    if points.len() + count <= LARGEST_REGION {
        sort_region(buckets.iter().copied().zip(0..points.len() as u32), 0, &mut starts[..count], order);
    } else {
        make_room(by_region, points.len())?;
        sort_by_regions(pool, buckets, by_region, &mut starts[..count], order);
    }

    let blocks = blocks.room::<T>(points.len().div_ceil(BLOCK))?.as_chunks_mut().0.as_chunks_mut().0;
    let share = share.div_ceil(BLOCK);
    pool.map(order.chunks(share * BLOCK).zip(blocks.chunks_mut(share)), |(order, blocks)| {
        copy_points(&axes, points, order, blocks);
    });
    Ok(())
}

/// A first pass sorts by region of the table. Each thread then finishes whole regions, each of which fits in its cache.
fn sort_by_regions(
    pool: &ThreadPool,
    buckets: &[u32],
    by_region: &mut [(u32, u32)],
    starts: &mut [u32],
    mut order: &mut [u32],
) {
    let regions = (4 * (buckets.len() + starts.len()) / LARGEST_REGION).min(DIGITS);
    let shift = starts.len().div_ceil(regions).next_power_of_two().ilog2();
    let within = |bucket: u32| bucket & ((1 << shift) - 1);
    let sizes =
        pool.distribute(by_region, |index| ((buckets[index] >> shift) as u8, (within(buckets[index]), index as u32)));
    let mut before = 0;
    let regions = starts.chunks_mut(1 << shift).zip(sizes).map(|(starts, size)| {
        before += size;
        (starts, take(&mut order, size), before - size..before)
    });
    pool.map(regions, |(starts, order, range)| {
        sort_region(by_region[range.clone()].iter().copied(), range.start as u32, starts, order);
    });
}

/// Each member is a position in `starts` and a point's index. `first` points come before this region.
fn sort_region(
    members: impl DoubleEndedIterator<Item = (u32, u32)> + Clone,
    first: u32,
    starts: &mut [u32],
    order: &mut [u32],
) {
    starts.fill(0);
    members.clone().for_each(|(bucket, _)| starts[bucket as usize] += 1);
    starts.iter_mut().fold(first, |sum, end| {
        *end += sum;
        *end
    });
    // Filling each bucket backwards leaves its cursor at the bucket's start.
    for (bucket, index) in members.rev() {
        let start = &mut starts[bucket as usize];
        *start -= 1;
        order[(*start - first) as usize] = index;
    }
}

/// Copies the points into blocks of four. The last block is padded with copies of the last point.
fn copy_points<T: Real, const N: usize>(
    axes: &[Axis; N],
    points: &[[T; N]],
    order: &[u32],
    blocks: &mut [[[T; BLOCK]; N]],
) {
    for (indices, block) in order.chunks(BLOCK).zip(&mut *blocks) {
        for position in 0..BLOCK {
            let point = points[indices[position.min(indices.len() - 1)] as usize];
            (0..N).for_each(|k| block[k][position] = point[k]);
        }
    }
    for (k, axis) in axes.iter().enumerate().filter(|(_, axis)| axis.period.is_finite()) {
        let coordinates = blocks.iter_mut().flat_map(|block| &mut block[k]);
        coordinates.for_each(|x| *x = T::nearest(axis.wrapped((*x).into())));
    }
}

fn write_layout<T: Real>(axes: &[Axis], points: usize, layout: &mut Field) -> Result<()> {
    let numbers = |axis: &Axis| [axis.origin, axis.cells_per_unit, axis.period, axis.first_cell, axis.last_cell];
    let (vectors, counts) = layout.value::<u8>()?.split_at_mut(5 * axes.len() * size_of::<T>());
    let vectors = bytemuck::cast_slice_mut::<u8, T>(vectors);
    let counts = bytemuck::cast_slice_mut::<u8, i32>(counts);
    for (k, axis) in axes.iter().enumerate() {
        vectors.chunks_mut(axes.len()).zip(numbers(axis)).for_each(|(vector, number)| vector[k] = T::nearest(number));
        counts[k] = axis.buckets;
    }
    counts[axes.len()] = points as i32;
    Ok(())
}
