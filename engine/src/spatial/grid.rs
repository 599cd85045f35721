//! Fills in a `HashGrid`: a counting sort of the points by bucket.

use super::crew::{DIGITS, take};
use super::layout::{self, Axis};
use super::{Crew, Field, Real, make_room};
use crate::array::Buffer;
use crate::error::Result;

/// Memory that each build reuses.
#[derive(Default)]
pub(super) struct Scratch {
    buckets: Vec<u32>,
    /// Each point's bucket and index, by region of the table.
    by_region: Vec<(u32, u32)>,
}

pub(super) fn build<T: Real, const N: usize>(
    crew: &Crew,
    points: &Buffer,
    cell: f64,
    period: [f64; 3],
    Scratch { buckets, by_region }: &mut Scratch,
    fields: &mut [Field],
) -> Result<()> {
    let [layout, starts, entries] = fields else { unreachable!("a grid has three fields") };
    let (points, _) = bytemuck::cast_slice::<u8, T>(points.bytes()).as_chunks::<N>();
    let crew = crew.for_len(points.len());
    let axes = layout::choose(crew, points, cell, period);
    write_layout::<T>(&axes, layout)?;

    make_room(buckets, points.len())?;
    make_room(by_region, points.len())?;
    let share = crew.share(points.len());
    crew.map(points.chunks(share).zip(buckets.chunks_mut(share)), |(points, buckets)| {
        for (point, bucket) in points.iter().zip(buckets) {
            *bucket = (0..N).rev().fold(0, |row, k| row * axes[k].buckets as u32 + axes[k].bucket(point[k].into()));
        }
    });

    // A first pass by region lets each thread finish whole regions, each of which fits its cache.
    let count: usize = axes.iter().map(|axis| axis.buckets as usize).product();
    let shift = count.div_ceil(DIGITS).next_power_of_two().ilog2();
    let sizes = crew.distribute(by_region, |index| ((buckets[index] >> shift) as u8, (buckets[index], index as u32)));

    let (starts, end) = starts.room::<u32>(count + 1)?.split_at_mut(count);
    end[0] = points.len() as u32;
    let (mut entries, mut before) = (entries.room::<T>(points.len())?, 0);
    let regions = starts.chunks_mut(1 << shift).zip(sizes).map(|(starts, size)| {
        before += size;
        (starts, take(&mut entries, size * (N + 1)), before - size..before)
    });
    crew.map(regions, |(starts, entries, range)| {
        let (first, members) = (range.start as u32, &by_region[range]);
        let within = |bucket: u32| (bucket & ((1 << shift) - 1)) as usize;
        starts.fill(0);
        members.iter().for_each(|&(bucket, _)| starts[within(bucket)] += 1);
        starts.iter_mut().fold(first, |sum, end| {
            *end += sum;
            *end
        });
        // Filling each bucket from its end leaves its start behind.
        for &(bucket, index) in members.iter().rev() {
            starts[within(bucket)] -= 1;
            let entry = &mut entries[(starts[within(bucket)] - first) as usize * (N + 1)..][..N + 1];
            for (k, x) in points[index as usize].into_iter().enumerate() {
                entry[k] = if axes[k].period.is_finite() { T::nearest(axes[k].wrapped(x.into())) } else { x };
            }
            entry[N] = T::holding(index);
        }
    });
    Ok(())
}

fn write_layout<T: Real>(axes: &[Axis], layout: &mut Field) -> Result<()> {
    let numbers = |axis: &Axis| [axis.origin, axis.cells_per_unit, axis.period, axis.first_cell, axis.last_cell];
    *layout.buffer = Buffer::zeros(layout.element.clone(), &[])?;
    let (vectors, buckets) = layout.buffer.bytes_mut().split_at_mut(5 * axes.len() * size_of::<T>());
    let (vectors, buckets) = (bytemuck::cast_slice_mut::<u8, T>(vectors), bytemuck::cast_slice_mut::<u8, i32>(buckets));
    for (k, axis) in axes.iter().enumerate() {
        vectors.chunks_mut(axes.len()).zip(numbers(axis)).for_each(|(vector, number)| vector[k] = T::nearest(number));
        buckets[k] = axis.buckets;
    }
    Ok(())
}
