//! How the arrays of each entity are cut into slabs.

use std::collections::HashMap;

/// How [`Simulation::shard`](crate::Simulation::shard) splits an entity's arrays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Split {
    pub(super) axis: usize,
    pub(super) halo: usize,
    pub(super) periodic: bool,
}

impl Split {
    /// Into slabs along this axis, with no halo.
    pub fn along(axis: usize) -> Split {
        Split { axis, ..Split::default() }
    }

    /// Lets a kernel access this many rows beyond each side of a slab.
    pub fn halo(self, rows: usize) -> Split {
        Split { halo: rows.min(i32::MAX as usize), ..self }
    }

    /// Makes the first and the last row neighbours, for kernels whose indices wrap.
    pub fn periodic(self, periodic: bool) -> Split {
        Split { periodic, ..self }
    }
}

#[derive(Default)]
pub(super) struct Splits {
    pub(super) by_entity: HashMap<String, Split>,
    /// The row counts that have been cut evenly. An array of nearly the same length is cut at the same rows, so that
    /// faces stay on the same shard as their cells.
    pub(super) cuts: Vec<usize>,
}
