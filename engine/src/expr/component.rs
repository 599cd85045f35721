//! Hash grids, meshes and trees of boxes as components.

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
    pub place: Location,
}

pub(crate) enum SpatialKind {
    HashGrid { cell: Box<Value>, period: Box<Value> },
    Mesh { triangles: VariableId },
    Bvh { upper: VariableId },
}

impl SpatialComponent {
    /// Notes a kernel that takes its fields as the parameters from `first_param` on.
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
