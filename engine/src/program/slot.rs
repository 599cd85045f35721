//! Slots: what a program knows about each of its buffers.

use std::sync::Arc;

use weft_kernels::{Location, Scalar, Type};

use crate::array::{Buffer, Slab};
use crate::error::Result;

/// An index into a program's table of buffers.
pub(crate) type Slot = usize;

/// An array or a parameter of a simulation, numbered in the order of insertion.
pub(crate) type VariableId = usize;

pub(crate) const I64: Type = Type::Scalar(Scalar::I64);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    /// A single value has no axes.
    Known(Vec<usize>),
    /// Only the rank is known before the run.
    Varying(usize),
}

impl Shape {
    pub const SINGLE: Shape = Shape::Known(Vec::new());

    pub fn rank(&self) -> usize {
        match self {
            Shape::Known(dims) => dims.len(),
            Shape::Varying(rank) => *rank,
        }
    }

    pub fn known(&self) -> Option<&[usize]> {
        if let Shape::Known(dims) = self { Some(dims) } else { None }
    }

    pub fn has_one_element(&self) -> bool {
        self.known().is_some_and(|dims| dims.iter().all(|&dim| dim == 1))
    }
}

#[derive(Clone)]
pub(crate) struct SlotInfo {
    pub ty: Type,
    /// The shape of the whole array, even if this shard holds only a slab of it.
    pub shape: Shape,
    pub slab: Option<Slab>,
    pub storage: Storage,
    /// The contents, if they are known before the run.
    pub value: Option<Arc<Buffer>>,
    /// Whether it may be written under a condition and read outside it, as a simulation's data and a procedure's
    /// mutable locals may. Any other slot is read only on the path that has just computed it.
    pub is_reassigned: bool,
}

/// Who owns a slot's buffer.
#[derive(Clone)]
pub(crate) enum Storage {
    /// The simulation, which lends it for each run.
    Variable { id: VariableId, name: Arc<str> },
    /// The simulation, for a field of a hash grid, a mesh or a `Bvh`. The type and shape are known only once that is
    /// built.
    Field { id: VariableId, name: Arc<str> },
    /// The caller, whose own memory is used in place. It must not be swapped into another slot, or freed by a resize.
    Borrowed { id: VariableId, name: Arc<str> },
    /// The executable. The location is that of the source expression whose value it holds.
    Temporary(Location),
    /// A gradient's run, whose caller reads it at the end. The run's outputs are in the order of their slots.
    Output,
    /// The program, as `SlotInfo::value`.
    Constant,
    /// The value of an `initial(..)`. It never changes, but is not constant-folded.
    Initial(Arc<Buffer>),
}

impl SlotInfo {
    pub fn temporary(ty: Type, shape: Shape, location: &Location) -> SlotInfo {
        let storage = Storage::Temporary(location.clone());
        SlotInfo { ty, shape, slab: None, storage, value: None, is_reassigned: false }
    }

    pub fn constant(buffer: Buffer) -> SlotInfo {
        let info = SlotInfo::like(&buffer, Storage::Constant);
        SlotInfo { value: Some(Arc::new(buffer)), ..info }
    }

    /// A slot with this buffer's type and shape, which stay fixed.
    pub fn like(buffer: &Buffer, storage: Storage) -> SlotInfo {
        SlotInfo {
            ty: buffer.ty().clone(),
            shape: Shape::Known(buffer.whole_shape().to_vec()),
            slab: buffer.slab().cloned(),
            storage,
            value: None,
            is_reassigned: false,
        }
    }

    /// The simulation's variable that supplies the buffer, if there is one.
    pub fn variable(&self) -> Option<VariableId> {
        match self.storage {
            Storage::Variable { id, .. } | Storage::Field { id, .. } | Storage::Borrowed { id, .. } => Some(id),
            _ => None,
        }
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self.storage, Storage::Temporary(_))
    }

    /// The number of elements that this shard holds, or 0 if that varies.
    pub fn len(&self) -> usize {
        let count = |dims: &[usize]| dims.iter().fold(1_usize, |count, &dim| count.saturating_mul(dim));
        match &self.slab {
            Some(slab) => count(&slab.held_shape()),
            None => self.shape.known().map_or(0, count),
        }
    }

    /// Whether the two slots could use each other's buffers.
    pub fn is_interchangeable_with(&self, other: &SlotInfo) -> bool {
        let is_split_alike = match (&self.slab, &other.slab) {
            (Some(own), Some(other)) => own.is_split_like(other),
            (own, other) => own.is_none() && other.is_none(),
        };
        self.ty == other.ty && self.shape == other.shape && is_split_alike
    }

    /// A buffer of zeros. One whose shape varies starts empty.
    pub fn allocate(&self) -> Result<Buffer> {
        let dims = self.shape.known().map_or_else(|| vec![0; self.shape.rank()], <[usize]>::to_vec);
        Buffer::zeros_in(self.ty.clone(), &dims, self.slab.clone()).map_err(|error| match &self.storage {
            Storage::Temporary(location) => error.at(location),
            _ => error,
        })
    }
}
