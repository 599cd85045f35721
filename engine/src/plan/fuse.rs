//! Joins consecutive launches of one shape into one pass, which a device can run chunk by chunk.

use weft_kernels::ir;

use super::Task;
use crate::device::Launch;
use crate::expr::Builder;
use crate::routine::{Extent, HostOp, Launches, Slot, Step, access, conflict};

/// Appends a task, or merges it into the last one.
pub(super) fn push(tasks: &mut Vec<Task>, mut task: Task, builder: &Builder) {
    let Some(last) = tasks.last_mut() else { return tasks.push(task) };
    if share_first_pass(last, &mut task, builder) {
        return;
    }
    let ([.., pass @ Step::Launch(earlier)], [arguments @ .., Step::Launch(next)]) = (&last.steps[..], &task.steps[..])
    else {
        return tasks.push(task);
    };
    if !matches!(earlier.extent, Extent::Fixed(_)) || earlier.extent != next.extent {
        return tasks.push(task);
    }
    let takes_written_value = |launches: &Launches, written: &[Slot]| {
        launches.launches.iter().any(|launch| values(launch).any(|slot| written.contains(&slot)))
    };
    let obstacle = if conflict(&access(arguments), &access(std::slice::from_ref(pass)))
        || !arguments.iter().all(|step| is_harmless(step, builder))
        || takes_written_value(next, &earlier.writes)
        || takes_written_value(earlier, &next.writes)
    {
        Some("its arguments are computed in between")
    } else if earlier.device.is_some() || next.device.is_some() || builder.scope.device.is_gpu() {
        Some("one of them runs on a GPU, or names its device")
    } else if !builder.scope.device.can_fuse(&earlier.launches, &next.launches[0]) {
        Some(if prints(earlier) || prints(next) {
            "one of them prints"
        } else {
            "a thread of one may reach an element that another thread of the other writes"
        })
    } else {
        None
    };
    if let Some(obstacle) = obstacle {
        task.notes.push(format!("not fused with `{}`: {obstacle}", last.name));
        return tasks.push(task);
    }
    if let (Some(Step::Launch(mut earlier)), Some(Step::Launch(next))) = (last.steps.pop(), task.steps.pop()) {
        earlier.append(*next);
        last.absorb(&mut task);
        last.steps.push(Step::Launch(earlier));
    }
}

/// Reductions of one array read it once between them, if their first levels run as one pass. Their other levels follow.
fn share_first_pass(last: &mut Task, task: &mut Task, builder: &Builder) -> bool {
    let ([Step::Launch(earlier), between @ ..], [first @ Step::Launch(next), _, ..]) =
        (&last.steps[..], &task.steps[..])
    else {
        return false;
    };
    let is_level = |step: &Step| matches!(step, Step::Launch(pass) if !prints(pass));
    let is_large = |slot: &Slot| builder.buffer(*slot).len() > next.extent.expected().iter().product();
    let is_read = |slot: &&Slot| earlier.launches.iter().any(|launch| launch.arguments.contains(slot));
    let can_share = !between.is_empty()
        && between.iter().all(|step| is_level(step) || is_harmless(step, builder))
        && matches!(next.extent, Extent::Fixed(_))
        && earlier.extent == next.extent
        && earlier.device.is_none()
        && next.device.is_none()
        && next.launches[0].arguments.iter().filter(is_read).any(is_large)
        && !conflict(&access(between), &access(std::slice::from_ref(first)))
        && builder.scope.device.can_fuse(&earlier.launches, &next.launches[0]);
    if can_share && let (Step::Launch(earlier), Step::Launch(next)) = (&mut last.steps[0], task.steps.remove(0)) {
        earlier.append(*next);
        last.absorb(task);
    }
    can_share
}

impl Task {
    fn absorb(&mut self, next: &mut Task) {
        self.steps.append(&mut next.steps);
        self.name = format!("{} + {}", self.name, next.name);
        self.entity = self.entity.take().or(next.entity.take());
    }
}

fn values(launch: &Launch) -> impl Iterator<Item = Slot> {
    launch.kernel.params.iter().zip(&launch.arguments).filter(|(param, _)| param.rank == 0).map(|(_, &slot)| slot)
}

fn prints(pass: &Launches) -> bool {
    pass.launches.iter().any(|launch| launch.kernel.body.any(&|op| matches!(op, ir::Op::Print(..))))
}

/// Whether a step may run ahead of its turn: it is arithmetic on single values that prints and asserts nothing, or it
/// rounds floats, which fails only past 10³⁸.
fn is_harmless(step: &Step, builder: &Builder) -> bool {
    match step {
        Step::Cached { steps, .. } => steps.iter().all(|step| is_harmless(step, builder)),
        Step::Host { op: HostOp::Convert, output, .. } => {
            builder.buffer(*output).ty().scalar().is_some_and(|scalar| scalar.is_float() && scalar.size() >= 4)
        }
        Step::Launch(pass) => pass.launches.iter().all(|launch| {
            let speaks = |op: &ir::Op| matches!(op, ir::Op::Print(..) | ir::Op::Assert { .. });
            launch.kernel.params[1..].iter().all(|param| param.rank == 0) && !launch.kernel.body.any(&speaks)
        }),
        _ => false,
    }
}
