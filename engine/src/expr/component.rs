//! Hash grids, meshes, bounding volume hierarchies and sparse matrices as components.

use std::sync::{Arc, Mutex, PoisonError};

use weft_kernels::Location;
use weft_kernels::ir::Kernel;

use super::value::Value;
use crate::program::VariableId;
use crate::spatial::{Structure, Structured};

/// What a grid, a mesh or a `Bvh` is made from, and where it is kept.
pub(crate) struct SpatialComponent {
    /// For a `Bvh`, the lower corners.
    pub points: VariableId,
    pub kind: SpatialKind,
    /// A variable for each field of the kernels' struct.
    pub fields: Vec<VariableId>,
    pub structure: Arc<Mutex<Structure>>,
    pub location: Location,
}

pub(crate) enum SpatialKind {
    HashGrid { cell: Box<Value>, period: Box<Value> },
    Mesh { triangles: VariableId },
    Bvh { upper: VariableId },
}

impl SpatialComponent {
    /// Records that a kernel takes its fields, as the parameters from `first_param` on.
    pub fn note_reader(&self, kernel: &Kernel, first_param: usize) {
        if let SpatialKind::Mesh { .. } = self.kind {
            self.structure.lock().unwrap_or_else(PoisonError::into_inner).note_mesh_reader(kernel, first_param);
        }
    }
}

impl SpatialKind {
    pub fn structured(&self) -> Structured {
        match self {
            SpatialKind::HashGrid { .. } => Structured::HashGrid,
            SpatialKind::Mesh { .. } => Structured::Mesh,
            SpatialKind::Bvh { .. } => Structured::Bvh,
        }
    }

    pub fn name(&self) -> &'static str {
        self.structured().name()
    }
}

/// Where a simulation keeps a matrix, and what gives it its size and its pattern.
pub(crate) struct SparseComponent {
    pub starts: VariableId,
    pub columns: VariableId,
    /// This variable has the matrix's name.
    pub values: VariableId,
    pub size: Value,
    /// What its pattern is kept up to date with. `None` for a matrix from a file.
    pub following: Option<Following>,
    pub location: Location,
}

pub(crate) struct Following {
    /// The array of elements that the pattern is made from. Without one, the pattern is the diagonal.
    pub elements: Option<VariableId>,
    /// A hash of the size and the elements from when the pattern was last built. It is ordinary state, so batches,
    /// checkpoints and gradients need no rule for it.
    pub digest: VariableId,
}

impl SparseComponent {
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        [self.starts, self.columns, self.values].into_iter().chain(self.following.iter().map(|it| it.digest))
    }
}
