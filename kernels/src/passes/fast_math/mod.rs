//! The `fast_math` rewrites: all the transformations that may change rounding.
//!
//! They are all done here, once for each kernel, and the CPU devices then round exactly as the IR says. If they were
//! left to LLVM, each copy of the body (interior, edge, fused) would be rewritten differently, and a result would
//! depend on which copy computed it.

mod contraction;
mod divider;
mod division;
mod powers;
mod roots;
mod sums;

use super::dead_code::remove_dead_code;
use crate::ir::Kernel;

pub fn relax(kernel: &mut Kernel) {
    // Each rewrite counts uses, so dead code is removed after each.
    for rewrite in [
        sums::join_sums,
        roots::use_reciprocal_roots,
        powers::share_reciprocals,
        division::use_reciprocals,
        divider::relieve_the_divider,
        contraction::reorder_sums,
        contraction::fuse,
    ] {
        rewrite(kernel);
        remove_dead_code(kernel);
    }
}
