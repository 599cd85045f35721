//! Which lines of a kernel cannot use whole vectors.

use super::shapes::{Mode, Shape, Shapes};
use crate::ir::{Kernel, Op};
use crate::passes::{usage, waiting_loops};
use crate::source::Location;

/// Each place where the interior of a launch takes its lanes one by one, and why.
pub fn slow_lines(kernel: &Kernel) -> Vec<(Location, String)> {
    let (shapes, usage) = (Shapes::new(kernel, Mode::Hopeful), usage(kernel));
    let mut notes: Vec<(Location, String)> = Vec::new();
    if let Some(waiting) = waiting_loops(kernel).first() {
        let note = "may wait for another thread, so the launch is interpreted one thread at a time";
        return vec![(kernel.sources.locate(waiting.span), note.to_owned())];
    }
    kernel.body.walk(&mut |inst| {
        let Some(access) = inst.op.access() else { return };
        let (name, usage) = (&kernel.params[access.array.index()].name, usage[access.array.index()]);
        let is_scattered =
            [access.element].iter().chain(&access.shift).any(|&value| shapes.of(value) == Shape::Varying);
        let note = match inst.op {
            Op::Atomic(..) => format!("contends for `{name}` with an atomic operation"),
            Op::Accumulate(..) if !usage.is_sum_only() => {
                format!("contends for `{name}`: it adds atomically, since the kernel also reads or stores there")
            }
            _ if !is_scattered => return,
            Op::Load(_) => format!("gathers from `{name}`"),
            _ => format!("scatters to `{name}`"),
        };
        let place = kernel.sources.locate(inst.span);
        if !notes.iter().any(|(earlier, text)| *text == note && earlier.line() == place.line()) {
            notes.push((place, note));
        }
    });
    notes
}
