//! Notes for the profile on the lines of a kernel that cannot use whole vectors.

use rustc_hash::FxHashSet;

use super::LARGEST_WITH_COPIES;
use super::facts::Facts;
use super::independent::reductions;
use super::uniformity::{Along, Mode, Uniformities, Uniformity};
use crate::ir::{Kernel, Op, Value};
use crate::passes::{better_axis_order, waiting_loops, with_axis_order};
use crate::source::Location;

/// Each source location where the interior body takes its lanes one by one, and why.
pub fn slow_lines(kernel: &Kernel) -> Vec<(Location, String)> {
    let permuted = better_axis_order(kernel).map(|order| with_axis_order(kernel, &order));
    let kernel = permuted.as_ref().unwrap_or(kernel);
    let facts = Facts::new(kernel);
    let uniformities = Uniformities::new(&facts, Along::LastAxis, Mode::Likely);
    let usage = &facts.usage;
    let mut notes: Vec<(Location, String)> = Vec::new();
    if let Some(waiting) = waiting_loops(kernel).first() {
        let note = "may wait for another thread, so the launch is interpreted one thread at a time";
        return vec![(kernel.sources.locate(waiting.span), note.to_owned())];
    }
    let is_repeated = |&index: &Value| uniformities.repeats(&facts, index).is_some();
    let mut along_a_loop = FxHashSet::default();
    kernel.body.walk(&mut |inst| {
        if let Op::Loop { last: Some(last), body, .. } = &inst.op
            && facts.size <= LARGEST_WITH_COPIES
            && reductions(&facts, *last, body).is_some()
        {
            let along = Uniformities::along_loop(&facts, body, Mode::Likely);
            along_a_loop.extend(body.defined_values().into_iter().filter(|&value| along.stride(value) != 0));
        }
        let Some(access) = inst.op.access() else { return };
        let name = &kernel.params[access.array.index()].name;
        let usage = usage[access.array.index()];
        let is_scattered =
            [access.element].iter().chain(&access.shift).any(|&value| uniformities.of(value) == Uniformity::Varying);
        let note = match inst.op {
            Op::Atomic(..) => format!("contends for `{name}` with an atomic operation"),
            Op::Accumulate(..) if !usage.is_sum_only() => {
                format!("contends for `{name}`: it adds atomically, since the kernel also reads or stores there")
            }
            _ if !is_scattered => return,
            Op::Load(_) if facts.indices(access.element).last().is_some_and(is_repeated) => return,
            _ if along_a_loop.contains(&access.element) => return,
            Op::Load(_) => format!("gathers from `{name}`"),
            _ => format!("scatters to `{name}`"),
        };
        let location = kernel.sources.locate(inst.span);
        if !notes.iter().any(|(earlier, text)| *text == note && earlier.line() == location.line()) {
            notes.push((location, note));
        }
    });
    notes
}
