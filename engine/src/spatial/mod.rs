//! Builds, on the host, the grids and trees that kernels/std/{hash_grid,mesh,bvh}.rs search, and sorts arrays.
//!
//! No result depends on the number of threads.

mod boundary;
mod bvh;
mod caps;
mod crew;
mod four;
mod grid;
mod hull;
mod layout;
mod mesh;
mod node;
mod orient;
mod refit;
mod sort;
mod tree;

pub(crate) use bvh::check_corners;
pub(crate) use crew::Crew;
pub(crate) use layout::{read_cell, read_period};
pub(crate) use mesh::check_triangles;
pub(crate) use sort::order;
use weft_kernels::ir::{Kernel, Op};
use weft_kernels::{Scalar, Type};

use crate::array::Buffer;
use crate::error::Result;

/// The position of `caps` among the fields of the kernels' `Mesh`.
const CAPS_FIELD: usize = 2;

/// The scalar of points.
trait Real: bytemuck::Pod + Into<f64> + PartialOrd + Send + Sync {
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

/// It has no early exit, so that it runs on whole vectors.
fn are_finite<T: Real>(numbers: &[T]) -> bool {
    numbers.iter().fold(true, |so_far, number| so_far & number.is_finite())
}

/// What is kept of one grid, mesh or `Bvh` from build to build.
#[derive(Default)]
pub(crate) struct Structure {
    /// The inputs of the last build. Several systems may use one structure, and only the first should rebuild it.
    seen: Vec<Seen>,
    grid: grid::Scratch,
    mesh: mesh::Kept,
    needs_caps: bool,
    bvh: Option<bvh::Kept>,
}

#[derive(Default)]
struct Seen {
    ty: Option<Type>,
    bytes: Vec<u8>,
}

impl Seen {
    /// Whether the buffer differs from the last one.
    fn update(&mut self, buffer: &Buffer) -> bool {
        let has_changed = self.ty.as_ref() != Some(buffer.ty()) || self.bytes != buffer.bytes();
        if has_changed {
            self.ty = Some(buffer.ty().clone());
            buffer.bytes().clone_into(&mut self.bytes);
        }
        has_changed
    }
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

    /// The same for a field that is a single value.
    fn value<T: bytemuck::Pod>(&mut self) -> Result<&mut [T]> {
        *self.buffer = Buffer::zeros(self.element.clone(), &[])?;
        Ok(bytemuck::cast_slice_mut(self.buffer.bytes_mut()))
    }
}

impl Structure {
    /// The inputs are the points, the cell size and the period.
    pub fn update_grid(&mut self, crew: &Crew, inputs: &[&Buffer], fields: &mut [Field]) -> Result<()> {
        self.update(inputs, |this, _| {
            let build = match inputs[0].ty() {
                Type::Vector(Scalar::F32, 2) => grid::build::<f32, 2>,
                Type::Vector(Scalar::F32, _) => grid::build::<f32, 3>,
                Type::Vector(_, 2) => grid::build::<f64, 2>,
                _ => grid::build::<f64, 3>,
            };
            build(crew, inputs[0], read_cell(inputs[1])?, read_period(inputs[2])?, &mut this.grid, fields)
        })
    }

    /// The inputs are the points and the triangles.
    pub fn update_mesh(&mut self, crew: &Crew, inputs: &[&Buffer], fields: &mut [Field]) -> Result<()> {
        self.update(inputs, |this, has_changed| {
            if has_changed[1] {
                this.mesh = mesh::Kept::default();
            }
            let build =
                if inputs[0].ty().scalar() == Some(Scalar::F32) { mesh::build::<f32> } else { mesh::build::<f64> };
            build(crew, inputs[0], inputs[1], this.needs_caps, &mut this.mesh, fields)
        })
    }

    /// The inputs are the lower and the upper corners.
    pub fn update_bvh(&mut self, crew: &Crew, inputs: &[&Buffer], fields: &mut [Field]) -> Result<()> {
        self.update(inputs, |this, _| {
            let build = match inputs[0].ty() {
                Type::Vector(Scalar::F32, 2) => bvh::build::<f32, 2>,
                Type::Vector(Scalar::F32, _) => bvh::build::<f32, 3>,
                Type::Vector(_, 2) => bvh::build::<f64, 2>,
                _ => bvh::build::<f64, 3>,
            };
            build(crew, inputs[0], inputs[1], &mut this.bvh, fields)
        })
    }

    /// Notes a kernel that takes this mesh, whose first field is the kernel's parameter `first_param`. A mesh looks for
    /// its boundary only once some kernel reads the caps, which only a signed distance does.
    pub fn note_mesh_reader(&mut self, kernel: &Kernel, first_param: usize) {
        let reads_caps = |op: &Op| matches!(op, Op::Argument(param, ..) if param.index() == first_param + CAPS_FIELD);
        if !self.needs_caps && kernel.body.any(&reads_caps) {
            self.needs_caps = true;
            self.forget_inputs();
        }
    }

    /// Makes the next update build the fields, whatever they hold.
    pub fn forget_inputs(&mut self) {
        self.seen.clear();
    }

    fn update(&mut self, inputs: &[&Buffer], build: impl FnOnce(&mut Self, &[bool]) -> Result<()>) -> Result<()> {
        inputs.iter().try_for_each(|input| input.fetch())?;
        self.seen.resize_with(inputs.len(), Seen::default);
        let has_changed: Vec<bool> = self.seen.iter_mut().zip(inputs).map(|(seen, input)| seen.update(input)).collect();
        if !has_changed.contains(&true) {
            return Ok(());
        }
        build(self, &has_changed).inspect_err(|_| self.seen.clear())
    }
}

/// Working memory, or an error if there is none.
fn make_room<T: Clone + Default>(list: &mut Vec<T>, len: usize) -> Result<()> {
    list.try_reserve(len.saturating_sub(list.len()))
        .map_err(|_| crate::array::invalid(format!("there is not enough memory to sort {len} elements")))?;
    list.resize(len, T::default());
    Ok(())
}
