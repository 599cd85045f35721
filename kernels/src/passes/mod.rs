//! Analyses and rewrites of the kernel IR, each in its own file.

mod axis_order;
mod dead_code;
mod fast_math;
mod forward;
mod fuse;
mod hoist_checks;
mod merge_stores;
mod out_of_place;
mod own_sums;
mod rebuild;
mod renumber;
mod repeatable;
pub mod shard;
mod shorten;
mod stack;
mod stencil_radius;
mod tick_writes;
mod usage;
mod waiting;

pub use axis_order::{better_axis_order, with_axis_order};
pub(crate) use dead_code::{remove_dead_code, remove_unobserved};
pub use fuse::fuse;
pub(crate) use hoist_checks::hoist_checks;
pub use out_of_place::out_of_place;
pub(crate) use own_sums::make_own_sums_non_atomic;
pub(crate) use renumber::drop_unused_params;
pub use repeatable::{faults_ignore_arrays, faults_repeat};
pub use shorten::shorten;
pub use stack::{Masking, can_stack, stack};
pub use stencil_radius::{Known, Offsets, Ring, StencilRadius, stencil_radius};
pub use tick_writes::{Writers, tick_writes, writers};
pub use usage::{AccessPattern, OwnAxes, Usage, usage, writes_apart};
pub use waiting::{WaitingLoop, waiting_loops};

use crate::ir::Kernel;

/// The rewrites that every device benefits from.
pub(crate) fn optimise(kernel: &mut Kernel) {
    dead_code::remove_dead_code(kernel);
    own_sums::make_own_sums_non_atomic(kernel);
    keep_in_registers(kernel);
    if kernel.fast_math {
        fast_math::relax(kernel);
    }
}

/// Leaves one load and one store for each element, where it can.
pub(crate) fn keep_in_registers(kernel: &mut Kernel) {
    forward::forward_stores(kernel);
    dead_code::remove_dead_code(kernel);
    merge_stores::merge_stores(kernel);
    dead_code::remove_dead_code(kernel);
}
