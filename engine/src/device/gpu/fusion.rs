//! Merging launches of one shape into one shader, which keeps the values that they share in registers.

use std::sync::Arc;

use weft_kernels::emit::wgsl::{MOST_PARTS, Options};
use weft_kernels::ir::{MessageId, ParamId};
use weft_kernels::passes::fuse;

use super::Context;
use crate::device::{Launch, Role, cpu};

/// A longer kernel is bound by arithmetic, and merging would only lengthen its compilation.
const LARGEST_MERGED: usize = 1000;

/// Why `next` cannot join the launches that have been merged so far, or `None` if it can.
pub(super) fn obstacle(context: &Context, earlier: &[Launch], next: &Launch) -> Option<&'static str> {
    let group = [earlier, std::slice::from_ref(next)].concat();
    let reaches_result = |level: &Launch, other: &Launch| other.arguments.contains(&level.arguments[0]);
    let are_independent = match group.iter().all(|launch| launch.role.fold().is_some()) {
        true => earlier.iter().all(|level| !reaches_result(level, next) && !reaches_result(next, level)),
        false => cpu::can_fuse(earlier, next),
    };
    if !are_independent {
        Some(cpu::THREADS_MEET)
    } else if earlier[0].kernel.fast_math != next.kernel.fast_math {
        Some("only one of them has `fast_math`")
    } else if group.len() > MOST_PARTS || group.iter().map(|it| it.kernel.body.size()).sum::<usize>() > LARGEST_MERGED {
        Some("together they are too long for one shader")
    } else if merge(context, &group).is_none() {
        Some("together they need more bindings or features than the GPU has")
    } else {
        None
    }
}

/// The launch that does the work of several, if the adapter can run it.
pub(super) fn merge(context: &Context, launches: &[Launch]) -> Option<(Launch, Options)> {
    let parts: Vec<_> = launches.iter().map(|launch| (&*launch.kernel, &launch.arguments[..])).collect();
    let (kernel, arguments) = fuse(&parts);
    let is_repeated = |operand: &usize| arguments.iter().filter(|other| *other == operand).count() > 1;
    if kernel.params.iter().zip(&arguments).any(|(param, operand)| param.mutable && is_repeated(operand)) {
        return None;
    }
    let mut options = Options::default();
    let mut messages = 0;
    for (position, launch) in launches.iter().enumerate() {
        options.parts.extend((position > 0).then_some(MessageId(messages)));
        messages += launch.kernel.messages.len() as u32;
        if let Some(fold) = launch.role.fold() {
            let result = arguments.iter().position(|&operand| operand == launch.arguments[0])?;
            options.folds.push((ParamId(result as u32), fold));
        }
    }
    let merged = Launch { kernel: Arc::new(kernel), arguments, role: Role::Kernel };
    let shader = context.shader(&merged, options.clone()).ok()?;
    // Merging must not take the last binding, which long local arrays need for their scratch buffer.
    let crowds_out_scratch = shader.arrays.len() == context.target.arrays && !merged.kernel.locals.is_empty();
    (!crowds_out_scratch).then_some((merged, options))
}
