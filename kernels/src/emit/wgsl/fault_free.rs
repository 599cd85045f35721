//! Kernels that can fault only if an array is smaller than the launch, which the host can check itself.
//!
//! Their shaders only read the status buffer. A shader that may write it must wait for every earlier launch, and blocks
//! every later one.

use rustc_hash::FxHashMap;

use super::{Options, Target};
use crate::ir::{Kernel, Op, ParamId};

/// An axis of an array that must be at least as long as an axis of the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound {
    pub array: ParamId,
    pub axis: usize,
    pub launch_axis: usize,
}

/// What the shapes must satisfy for the kernel not to fault, if that is all it takes.
pub(super) fn bounds(kernel: &Kernel, options: &Options, target: Target) -> Option<Vec<Bound>> {
    // A workgroup reduction runs threads past the end of its launch, and a driver that cuts a loop short causes a
    // fault.
    let mut is_free = !options.checks_bounds && options.folds.is_empty() && !options.settles;
    let mut launch_axes = FxHashMap::default();
    let mut bounds = Vec::new();
    kernel.body.walk(&mut |inst| match &inst.op {
        Op::ThreadIndex(axis) => _ = launch_axes.insert(inst.results[0], usize::from(*axis)),
        Op::Element { array, indices, .. } => {
            for (axis, index) in indices.iter().enumerate() {
                let bound = launch_axes.get(index).map(|&launch_axis| Bound { array: *array, axis, launch_axis });
                is_free &= bound.is_some();
                bounds.extend(bound.filter(|bound| !bounds.contains(bound)));
            }
        }
        Op::Assert { .. } | Op::Print(..) => is_free = false,
        Op::Loop { .. } | Op::Accumulate(..) | Op::Atomic(..) => is_free &= !target.cuts_loops,
        _ => {}
    });
    is_free.then_some(bounds)
}
