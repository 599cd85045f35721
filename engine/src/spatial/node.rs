//! The layout of the kernels' `MeshNode`.

use glam::DVec3;

use super::Real;

/// How many numbers a node holds for each of its four children. Their indices follow.
const ROWS: usize = 11;

/// One child's part of a node.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub low: DVec3,
    pub high: DVec3,
    pub child: i32,
    pub slab: [f64; 5],
}

/// The size of a node, in scalars.
pub(super) const fn words<T>() -> usize {
    4 * ROWS + size_of::<[i32; 4]>() / size_of::<T>()
}

#[inline(always)]
pub(super) fn write_node<T: Real>(rows: &[[T; 4]; ROWS], children: [i32; 4], node: &mut [T]) {
    let (numbers, indices) = node[..words::<T>()].split_at_mut(4 * ROWS);
    numbers.copy_from_slice(rows.as_flattened());
    bytemuck::cast_slice_mut(indices).copy_from_slice(&children);
}

/// Writes up to four entries as a node.
pub(super) fn write_entries<T: Real>(entries: &[Entry], node: &mut [T]) {
    let mut rows = [[T::nearest(0.0); 4]; ROWS];
    let mut children = [0; 4];
    for (k, entry) in entries.iter().enumerate() {
        let numbers = entry.low.to_array().into_iter().chain(entry.high.to_array()).chain(entry.slab);
        rows.iter_mut().zip(numbers).for_each(|(row, number)| row[k] = T::nearest(number));
        children[k] = entry.child;
    }
    write_node(&rows, children, node);
}
