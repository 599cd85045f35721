//! Deciding when launches of one shape may run back to back on each chunk of their threads, or even as one kernel.

use std::sync::Arc;

use weft_kernels::ir::Op;
use weft_kernels::passes::{AccessPattern, fuse, usage};

use crate::device::launch::Launch;

/// A longer kernel is bound by arithmetic, and merging it would only add to the pressure on registers.
const LARGEST_MERGED: usize = 600;

/// Why launches fail `can_fuse`.
pub(crate) const THREADS_MEET: &str =
    "a thread of one may access an element that a different thread of the other writes";

/// What one launch does with one operand.
struct Use {
    operand: usize,
    rank: u8,
    pattern: AccessPattern,
    writes: bool,
}

/// Whether `next` can join the group. It can if any operand that one launch writes and another accesses is accessed by
/// both only at the thread's own index.
pub(crate) fn can_fuse(earlier: &[Launch], next: &Launch) -> bool {
    let Some(later) = uses(next) else { return false };
    earlier.iter().all(|launch| {
        let agree = |a: &Use, b: &Use| a.rank == b.rank && a.pattern == b.pattern && a.pattern != AccessPattern::Any;
        let is_safe = |a: &Use| later.iter().all(|b| a.operand != b.operand || !(a.writes || b.writes) || agree(a, b));
        launch.kernel.rank == next.kernel.rank && uses(launch).is_some_and(|uses| uses.iter().all(is_safe))
    })
}

/// Merges launches that passed `can_fuse` into one kernel, which keeps the values that they share in registers. `None`
/// if that is unlikely to pay.
pub(crate) fn merge(launches: &[Launch]) -> Option<Launch> {
    let mut size = 0;
    let mut has_loop = false;
    for launch in launches {
        launch.kernel.body.walk(&mut |inst| {
            size += 1;
            has_loop |= matches!(inst.op, Op::Loop { .. });
        });
    }
    if launches.len() < 2 || has_loop || size > LARGEST_MERGED {
        return None;
    }
    let (kernel, arguments) =
        fuse(&launches.iter().map(|launch| (&*launch.kernel, &launch.arguments[..])).collect::<Vec<_>>());
    let is_aliased = |position: usize| {
        kernel.params[position].mutable && arguments.iter().filter(|&&other| other == arguments[position]).count() > 1
    };
    (!(0..arguments.len()).any(is_aliased)).then(|| Launch {
        kernel: Arc::new(kernel),
        arguments,
        ..launches[0].clone()
    })
}

/// `None` for a launch that cannot be fused: it prints, or its threads share elements, which constrains how they are
/// divided between workers.
fn uses(launch: &Launch) -> Option<Vec<Use>> {
    let kernel = &launch.kernel;
    let usages = usage(&launch.kernel);
    if kernel.rank.is_none()
        || kernel.body.any(&|op| matches!(op, Op::Print(..)))
        || usages.iter().any(|usage| usage.is_shared())
    {
        return None;
    }
    let uses = kernel.params.iter().zip(usages).zip(&launch.arguments).map(|((param, usage), &operand)| Use {
        operand,
        rank: param.rank,
        pattern: if param.rank == 0 { AccessPattern::Any } else { usage.pattern() },
        writes: usage.writes() != AccessPattern::Nothing,
    });
    Some(uses.filter(|used| used.pattern != AccessPattern::Nothing).collect())
}
