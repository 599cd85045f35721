//! Analyses and rewrites of the IR, a file each.

mod dead_code;
mod fast_math;
mod forward;
mod fuse;
mod own_sums;
mod rebuild;
mod usage;

pub use fuse::fuse;
pub use usage::{OwnAxes, Reach, Usage, usage};

use crate::ir::Kernel;

/// The rewrites that every device benefits from.
pub(crate) fn optimise(kernel: &mut Kernel) {
    dead_code::remove_dead_code(kernel);
    own_sums::plain_own_sums(kernel);
    forward::forward_stores(kernel);
    if kernel.fast_math {
        fast_math::relax(kernel);
    }
    dead_code::remove_dead_code(kernel);
}
