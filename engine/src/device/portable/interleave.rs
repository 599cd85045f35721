//! Transposes between 16 consecutive groups of scalars, as an array stores them, and one register for each part of the
//! groups.
//!
//! The optimiser would move the scalars one by one, but it compiles a selection from glam's vectors to shuffles. A
//! group with several parts has 32-bit ones, whose bits pass through `f32` unchanged.

use bytemuck::{Pod, Zeroable, cast, cast_slice, cast_slice_mut};
use glam::Vec4;

use super::machine::{Column, LANES};

/// The four scalars at these places in a list of vectors.
#[inline(always)]
fn pick<const N: usize>(vectors: &[Vec4; N], places: [usize; 4]) -> Vec4 {
    let [a, b, c, d] = places;
    let scalar = |place: usize| vectors[place / 4].to_array()[place % 4];
    Vec4::new(scalar(a), scalar(b), scalar(c), scalar(d))
}

#[inline(always)]
pub(super) fn separate<T: Pod, const N: usize>(groups: [[T; N]; LANES], parts: [Column<'_, T>; N], first: usize) {
    if N == 1 {
        return parts[0].set_lanes::<LANES>(first, cast_slice::<T, [T; LANES]>(groups.as_flattened())[0]);
    }
    let quads = cast_slice::<T, [f32; 4]>(groups.as_flattened());
    let mut rows = [[[0.0; 4]; LANES / 4]; N];
    for quad in 0..LANES / 4 {
        let mut vectors = [Vec4::ZERO; N];
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = Vec4::from_array(quads[quad * N + index]);
        }
        for (part, row) in rows.iter_mut().enumerate() {
            row[quad] = pick(&vectors, [part, part + N, part + 2 * N, part + 3 * N]).to_array();
        }
    }
    for (column, row) in parts.iter().zip(rows) {
        column.set_lanes::<LANES>(first, cast(row));
    }
}

#[inline(always)]
pub(super) fn interleave<T: Pod, const N: usize>(parts: [Column<'_, T>; N], first: usize) -> [[T; N]; LANES] {
    let mut groups = [[<T as Zeroable>::zeroed(); N]; LANES];
    if N == 1 {
        groups.as_flattened_mut().copy_from_slice(&parts[0].lanes::<LANES>(first));
        return groups;
    }
    let mut rows = [[[0.0; 4]; LANES / 4]; N];
    for (row, column) in rows.iter_mut().zip(parts) {
        *row = cast(column.lanes::<LANES>(first));
    }
    let quads = cast_slice_mut::<T, [f32; 4]>(groups.as_flattened_mut());
    for quad in 0..LANES / 4 {
        let mut vectors = [Vec4::ZERO; N];
        for (vector, row) in vectors.iter_mut().zip(&rows) {
            *vector = Vec4::from_array(row[quad]);
        }
        for index in 0..N {
            let place = |word: usize| (4 * index + word) % N * 4 + (4 * index + word) / N;
            quads[quad * N + index] = pick(&vectors, [place(0), place(1), place(2), place(3)]).to_array();
        }
    }
    groups
}
