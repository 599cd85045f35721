//! Decides whether a grid, a mesh or a `Bvh` must be built again, and whether the host or a GPU does it.

use weft_kernels::ir::{Kernel, Op};
use weft_kernels::{Location, Scalar, Type};

use super::seen::Seen;
use super::{Field, ThreadPool, bvh, gpu, grid, mesh, read_cell, read_period};
use crate::array::Buffer;
use crate::device::Device;
use crate::error::Result;

/// The position of `caps` among the fields of the kernels' `Mesh`.
const CAPS_FIELD: usize = 2;
/// The host does a first build if the inputs are at most this many bytes, wherever they are. It may be the only build,
/// and fetching them costs far less than compiling the GPU's shaders.
const MOST_FETCHED_ONCE: usize = 48 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Structured {
    /// The inputs are the points, the cell size and the period.
    HashGrid,
    /// The inputs are the points and the triangles.
    Mesh,
    /// The inputs are the lower and the upper corners.
    Bvh,
}

impl Structured {
    /// The name of the kernels' struct.
    pub fn name(self) -> &'static str {
        match self {
            Structured::HashGrid => "HashGrid",
            Structured::Mesh => "Mesh",
            Structured::Bvh => "Bvh",
        }
    }

    /// The generic arguments of that struct, from the types of the first two inputs, of which a grid ignores the
    /// second. The error is the position of an input that does not fit, and what it must be.
    pub fn type_arguments(self, first: &Type, second: &Type) -> Result<Vec<Type>, (usize, String)> {
        let refuse = |input, wanted: &str| Err((input, wanted.to_owned()));
        match (self, first) {
            (Structured::Mesh, _) if *second != Type::Vector(Scalar::I32, 3) => refuse(1, "triangles must be `IVec3`"),
            (Structured::Mesh, Type::Vector(scalar @ (Scalar::F32 | Scalar::F64), 3)) => {
                Ok(vec![Type::Scalar(*scalar)])
            }
            (Structured::Mesh, _) => refuse(0, "points must be `Vec3` or `DVec3`"),
            (Structured::Bvh, lower) if second != lower => {
                refuse(1, &format!("upper corners must have the type of the lower ones, `{lower}`"))
            }
            (_, Type::Vector(scalar @ (Scalar::F32 | Scalar::F64), len @ (2 | 3))) => {
                Ok(vec![Type::Scalar(*scalar), Type::Const(i64::from(*len))])
            }
            (Structured::Bvh, _) => refuse(0, "corners must be `Vec2`, `Vec3`, `DVec2` or `DVec3`"),
            _ => refuse(0, "points must be `Vec2`, `Vec3`, `DVec2` or `DVec3`"),
        }
    }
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
    on_gpu: Option<gpu::Kept>,
    /// Whether the last build was the GPU's.
    is_from_gpu: bool,
}

impl Structure {
    /// Brings the fields up to date. `is_for_gpu` says where they will be read, and a GPU's faults point at `location`.
    pub fn update(
        &mut self,
        kind: Structured,
        inputs: &[&Buffer],
        fields: &mut [Field],
        device: &Device,
        is_for_gpu: bool,
        location: &Location,
    ) -> Result<()> {
        if self.on_gpu.take_if(|kept| kept.may_be_unfinished()).is_some() {
            self.forget_inputs();
        }
        let outcome = match is_for_gpu && self.is_job_for_gpu(inputs) {
            true => self.update_on_gpu(kind, inputs, fields, device, location),
            false => self.update_on_host(kind, inputs, fields, device),
        };
        outcome.inspect_err(|_| self.forget_inputs())
    }

    /// Records a kernel that takes this mesh, whose first field is the kernel's parameter `first_param`. A mesh finds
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

    /// Whether an update for a GPU would do nothing, or only record launches that can all be skipped without breaking
    /// later updates. That is not so for a first build, or for one with new lengths.
    pub fn only_records(&self, inputs: &[&Buffer]) -> bool {
        let is_alike = || self.has_seen_all(inputs, Seen::is_alike) && self.is_job_for_gpu(inputs);
        self.on_gpu.as_ref().is_none_or(|kept| !kept.may_be_unfinished())
            && (self.is_from_gpu && is_alike() || self.has_seen_all(inputs, Seen::matches))
    }

    /// Records that the GPU skipped such an update.
    pub fn note_skipped(&mut self) {
        if self.is_from_gpu {
            self.seen.iter_mut().for_each(Seen::forget_contents);
        }
    }

    fn has_seen_all(&self, inputs: &[&Buffer], test: fn(&Seen, &Buffer) -> bool) -> bool {
        !self.seen.is_empty() && self.seen.iter().zip(inputs).all(|(seen, input)| test(seen, input))
    }

    /// Inputs that the host wrote are built on the host, which makes better trees.
    fn is_job_for_gpu(&self, inputs: &[&Buffer]) -> bool {
        let is_first = self.seen.is_empty() && self.on_gpu.is_none();
        let bytes: usize = inputs.iter().map(|input| input.len() * input.element_size()).sum();
        inputs.iter().any(|input| input.was_written_remotely()) && !(is_first && bytes <= MOST_FETCHED_ONCE)
    }

    /// Falls back to the host for what the adapter cannot do.
    fn update_on_gpu(
        &mut self,
        kind: Structured,
        inputs: &[&Buffer],
        fields: &mut [Field],
        device: &Device,
        location: &Location,
    ) -> Result<()> {
        if self.has_seen_all(inputs, Seen::matches) {
            return Ok(());
        }
        let Some(mut routines) = device.routines() else { return self.update_on_host(kind, inputs, fields, device) };
        let mut kept = self.on_gpu.take().unwrap_or_else(|| gpu::Kept::new(device));
        let is_built = match kind {
            Structured::HashGrid => kept.build_grid(&mut routines, inputs, fields, location)?,
            Structured::Mesh => kept.build_mesh(&mut routines, inputs, self.needs_caps, fields, location)?,
            Structured::Bvh => kept.build_bvh(&mut routines, inputs, fields)?,
        };
        if !is_built {
            return self.update_on_host(kind, inputs, fields, device);
        }
        self.on_gpu = Some(kept);
        self.is_from_gpu = true;
        self.seen = inputs.iter().map(|input| Seen::of_gpu_input(input)).collect();
        // The host's state would not notice if the triangles have changed.
        self.mesh = mesh::Kept::default();
        Ok(())
    }

    fn update_on_host(
        &mut self,
        kind: Structured,
        inputs: &[&Buffer],
        fields: &mut [Field],
        device: &Device,
    ) -> Result<()> {
        self.seen.resize_with(inputs.len(), Seen::default);
        let changes = self.seen.iter_mut().zip(inputs).map(|(seen, input)| seen.update(input));
        let has_changed = changes.collect::<Result<Vec<bool>>>()?;
        if !has_changed.contains(&true) {
            return Ok(());
        }
        inputs.iter().try_for_each(|input| input.fetch())?;
        self.is_from_gpu = false;
        let pool = &ThreadPool::new(device);
        match kind {
            Structured::HashGrid => {
                let build = match inputs[0].ty() {
                    Type::Vector(Scalar::F32, 2) => grid::build::<f32, 2>,
                    Type::Vector(Scalar::F32, _) => grid::build::<f32, 3>,
                    Type::Vector(_, 2) => grid::build::<f64, 2>,
                    _ => grid::build::<f64, 3>,
                };
                build(pool, inputs[0], read_cell(inputs[1])?, read_period(inputs[2])?, &mut self.grid, fields)
            }
            Structured::Mesh => {
                if has_changed[1] {
                    self.mesh = mesh::Kept::default();
                }
                let is_single = inputs[0].ty().scalar() == Some(Scalar::F32);
                let build = if is_single { mesh::build::<f32> } else { mesh::build::<f64> };
                build(pool, inputs[0], inputs[1], self.needs_caps, &mut self.mesh, fields)
            }
            Structured::Bvh => {
                let build = match inputs[0].ty() {
                    Type::Vector(Scalar::F32, 2) => bvh::build::<f32, 2>,
                    Type::Vector(Scalar::F32, _) => bvh::build::<f32, 3>,
                    Type::Vector(_, 2) => bvh::build::<f64, 2>,
                    _ => bvh::build::<f64, 3>,
                };
                build(pool, inputs[0], inputs[1], &mut self.bvh, fields)
            }
        }
    }
}
