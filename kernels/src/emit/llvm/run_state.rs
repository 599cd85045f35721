//! What the emitter keeps from the start of a run of threads to its end. Each type names the file that uses it.

use rustc_hash::FxHashMap;

use super::access_state::LinearWrite;
use super::text::{Reg, Ty, Variable};
use crate::ir::{Access, Atomic, ParamId, Value};
use crate::types::Scalar;

/// Where a vector of the interior lies, counted in cells. See `packed`.
pub(super) struct Cells {
    /// The number of cells from the start of the run to the first lane's cell.
    pub progress: Reg,
    /// For each lane, the number of cells from the first lane's to its own.
    pub ramp: Reg,
    /// For each last index that is clamped or wrapped, its exceptional distances, each with the lanes that have it.
    pub exceptions: FxHashMap<Value, Vec<(Reg, Reg)>>,
}

/// The last vector of a row, which may repeat threads of the one before. See `overlap`.
#[derive(Clone)]
pub(super) struct Overlap {
    /// Whether the current vector is a whole one, and not the overlapping one.
    pub is_whole: Reg,
    /// The lanes of the last vector whose threads have not run yet.
    pub fresh: Reg,
}

/// Accesses to one array that differ only by a few rows or columns. The foremost brings the memory in for the rest,
/// and prefetching for them too would only slow it down. See `prefetch`.
pub(super) struct Stream {
    pub array: ParamId,
    /// The indices that are constants, as in `f[[3, x, y]]`.
    pub plane: Vec<Option<Value>>,
    pub stride: i64,
    /// The greatest position at the start of the run.
    pub front: Reg,
}

/// A sum that waits for the end of the run. See `postponed`.
pub(super) struct Postponed {
    pub access: *const Access,
    pub scalar: Scalar,
    pub element_size: usize,
    pub slot: usize,
    /// The address that the run's first thread adds to. It stays null if the sum is behind a condition that is false.
    pub target: Variable,
    /// The type and the mask of each vector that the lanes' elements take.
    pub pieces: Vec<(Ty, Option<Reg>)>,
}

/// Sums into one row. See `combined`.
pub(super) struct Combined {
    pub scalar: Scalar,
    /// In the kernel's order.
    pub terms: Vec<Term>,
    /// The address of the leftmost sum of the run's first thread.
    pub start: Reg,
    /// The total of the current vector's terms so far.
    pub total: Option<Reg>,
}

pub(super) struct Term {
    pub access: *const Access,
    /// How many columns it is to the right of the leftmost.
    pub shift: usize,
    /// The amounts of the previous vector, whose last lanes belong to this vector's elements.
    pub earlier: Variable,
}

/// One scalar of an update that every thread makes to the same element. See `totals`.
pub(super) struct Total {
    pub access: *const Access,
    pub offset: usize,
    pub op: Atomic,
    pub scalar: Scalar,
    /// It stays null if no thread of the run reaches the update.
    pub address: Variable,
    pub lanes: usize,
    pub so_far: Variable,
}

/// A store that is made one vector late. See `delayed`.
pub(super) struct Delayed {
    /// With the registers of the vector that is being emitted.
    pub write: LinearWrite,
    /// For the write's address, which is null until there is one, for its columns, and for its mask.
    pub variables: Vec<Variable>,
}
