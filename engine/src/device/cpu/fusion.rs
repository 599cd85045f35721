//! When launches of one shape may run back to back on each chunk of their threads.

use weft_kernels::ir::Op;
use weft_kernels::passes::{Reach, usage};

use crate::device::launch::Launch;

/// What one launch does with one operand.
struct Use {
    operand: usize,
    rank: u8,
    reach: Reach,
    writes: bool,
}

/// They may if whatever one writes and another reaches is reached by both only at the thread's own index.
pub(crate) fn can_fuse(earlier: &[Launch], next: &Launch) -> bool {
    let Some(later) = uses(next) else { return false };
    earlier.iter().all(|launch| {
        let agree = |a: &Use, b: &Use| a.rank == b.rank && a.reach == b.reach && a.reach != Reach::Any;
        let is_safe = |a: &Use| later.iter().all(|b| a.operand != b.operand || !(a.writes || b.writes) || agree(a, b));
        launch.kernel.rank == next.kernel.rank && uses(launch).is_some_and(|uses| uses.iter().all(is_safe))
    })
}

/// `None` for a launch that runs alone: it prints, or its threads meet, which constrains how they are shared out.
fn uses(launch: &Launch) -> Option<Vec<Use>> {
    let (kernel, usages) = (&launch.kernel, usage(&launch.kernel));
    if kernel.rank.is_none()
        || kernel.body.any(&|op| matches!(op, Op::Print(..)))
        || usages.iter().any(|usage| usage.is_shared())
    {
        return None;
    }
    let uses = kernel.params.iter().zip(usages).zip(&launch.arguments).map(|((param, usage), &operand)| Use {
        operand,
        rank: param.rank,
        reach: if param.rank == 0 { Reach::Any } else { usage.reach() },
        writes: usage.writes() != Reach::Nothing,
    });
    Some(uses.filter(|used| used.reach != Reach::Nothing).collect())
}
