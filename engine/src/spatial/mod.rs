//! Builds the hash grids and bounding volume hierarchies that kernels/std/{hash_grid,mesh,bvh}.rs search, and sorts
//! arrays. `gpu` builds them with launches, and the other modules on the host.
//!
//! No result depends on the number of threads.

mod boundary;
mod bvh;
mod caps;
mod four;
mod gpu;
mod grid;
mod hull;
mod layout;
mod mesh;
mod node;
mod orient;
mod refit;
mod seen;
mod sort;
mod structure;
mod thread_pool;
mod tree;

use std::ops::{Mul, Sub};

pub(crate) use bvh::check_corners;
pub(crate) use layout::{read_cell, read_period};
pub(crate) use mesh::check_triangles;
pub(crate) use sort::order;
pub(crate) use structure::{Structure, Structured};
pub(crate) use thread_pool::ThreadPool;
use weft_kernels::Type;

use crate::array::Buffer;
use crate::error::Result;

/// The scalar type of points: `f32` or `f64`.
trait Real: bytemuck::Pod + Into<f64> + PartialOrd + Sub<Output = Self> + Mul<Output = Self> + Send + Sync {
    type Four: four::Four<Self> + Send;
    const EPSILON: f64;
    const MIN_POSITIVE: f64;
    const MAX: f64;
    fn nearest(value: f64) -> Self;
    fn is_finite(self) -> bool;
}

macro_rules! real {
    ($scalar:ident, $four:ty) => {
        impl Real for $scalar {
            type Four = $four;
            const EPSILON: f64 = $scalar::EPSILON as f64;
            const MIN_POSITIVE: f64 = $scalar::MIN_POSITIVE as f64;
            const MAX: f64 = $scalar::MAX as f64;

            #[inline]
            fn nearest(value: f64) -> $scalar {
                value as $scalar
            }

            #[inline]
            fn is_finite(self) -> bool {
                self.abs() < $scalar::INFINITY
            }
        }
    };
}

real!(f32, glam::Vec4);
real!(f64, glam::DVec4);

/// It has no early exit, so that it vectorises.
fn are_finite<T: Real>(numbers: &[T]) -> bool {
    numbers.iter().fold(true, |so_far, number| so_far & number.is_finite())
}

/// A field of the kernels' struct: the buffer that holds it, and its element type.
pub(crate) struct Field<'a> {
    pub buffer: &'a mut Buffer,
    pub element: &'a Type,
}

impl Field<'_> {
    /// Memory for at least this many elements, all of which the caller overwrites. Kernels never look past them.
    fn room<T: bytemuck::Pod>(&mut self, len: usize) -> Result<&mut [T]> {
        let held = self.buffer.len();
        if self.buffer.ty() != self.element || held < len || held > 4 * len {
            // An array that has grown is likely to grow again.
            let spare = if held > 1 && held < len { len / 8 } else { 0 };
            *self.buffer = Buffer::zeros(self.element.clone(), &[(len + spare).min(len.max(i32::MAX as usize))])?;
        }
        self.buffer.mark_overwritten();
        Ok(bytemuck::cast_slice_mut(&mut self.buffer.bytes_mut()[..len * self.element.size()]))
    }

    /// Like `room`, for a field that is a single value.
    fn value<T: bytemuck::Pod>(&mut self) -> Result<&mut [T]> {
        *self.buffer = Buffer::zeros(self.element.clone(), &[])?;
        Ok(bytemuck::cast_slice_mut(self.buffer.bytes_mut()))
    }

    /// The buffer, with that shape, for a GPU to fill.
    fn for_gpu(&mut self, shape: &[usize]) -> Result<&mut Buffer> {
        if self.buffer.ty() != self.element {
            *self.buffer = Buffer::zeros(self.element.clone(), shape)?;
        }
        self.buffer.reset(shape)?;
        Ok(self.buffer)
    }
}

/// Resizes scratch memory, or returns an error if it cannot be allocated.
fn make_room<T: Clone + Default>(list: &mut Vec<T>, len: usize) -> Result<()> {
    list.try_reserve(len.saturating_sub(list.len()))
        .map_err(|_| crate::array::invalid(format!("there is not enough memory to sort {len} elements")))?;
    list.resize(len, T::default());
    Ok(())
}
