//! The layout of the kernels' `MeshNode`.

use glam::DVec3;

use super::Real;
use super::crew::take;

/// What a node holds for one of its four children.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub low: DVec3,
    pub high: DVec3,
    pub child: i32,
    pub slab: [f64; 5],
}

#[inline]
pub(super) fn write_node<T: Real>(entries: impl Iterator<Item = Entry>, mut node: &mut [T]) {
    let [lows, highs, children, slabs] = [12, 12, 16 / size_of::<T>(), 20].map(|words| take(&mut node, words));
    for (k, entry) in entries.enumerate() {
        lows.as_chunks_mut().0[k] = entry.low.to_array().map(T::nearest);
        highs.as_chunks_mut().0[k] = entry.high.to_array().map(T::nearest);
        bytemuck::cast_slice_mut(children)[k] = entry.child;
        slabs.as_chunks_mut().0[k] = entry.slab.map(T::nearest);
    }
}
