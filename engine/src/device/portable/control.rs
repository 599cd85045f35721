//! Masks, branches, loops, thread indices and messages.
//!
//! A mask is a varying `bool` register. Code under one runs only over the rows from its first lane to its last.

use std::ops::Range;

use weft_kernels::ir::MessageId;

use super::arithmetic::{lanes, truth};
use super::machine::{LANES, Machine, Outcome, Step, vectorised};
use super::registers::Register;
use crate::device::launch::Record;

#[inline(always)]
pub(super) fn any(lanes: [u32; LANES]) -> bool {
    lanes.iter().fold(0, |any, lane| any | lane) != 0
}

/// The lanes of a row that are switched on, lowest first.
#[inline(always)]
pub(super) fn active(mask: [u32; LANES]) -> impl Iterator<Item = usize> {
    let weights = lanes(|lane| mask[lane] & 1_u32.wrapping_shl(lane as u32));
    let mut set = weights.iter().fold(0, |set, weight| set | weight);
    std::iter::from_fn(move || {
        let lane = (set != 0).then_some(set.trailing_zeros() as usize % LANES);
        set &= set.wrapping_sub(1);
        lane
    })
}

/// Visits the row and lane of each thread under the mask, in order.
#[inline(always)]
pub(super) fn for_each_thread(machine: &Machine<'_>, mask: Register, mut visit: impl FnMut(usize, usize)) {
    for row in machine.rows(mask) {
        for lane in active(machine.column(mask).get(row)) {
            visit(row, lane);
        }
    }
}

/// Switches on the lanes that stand for the block's threads.
pub(super) fn start(mask: Register) -> Step {
    vectorised(
        #[inline(always)]
        move |machine| {
            for row in machine.rows(mask) {
                let left = machine.block.len as i32 - (row * LANES) as i32;
                machine.column(mask).set(row, lanes(|lane| truth((lane as i32) < left)));
            }
            Ok(())
        },
    )
}

/// Spare lanes get -1, so that they reach no element of another block's threads.
pub(super) fn thread_index(out: Register, axis: usize, within_line: bool) -> Step {
    vectorised(
        #[inline(always)]
        move |machine| {
            let (block, column) = (machine.block, machine.column::<u32>(out));
            let dim = machine.frame.shape[axis] as u32;
            let stride = machine.frame.shape[axis + 1..].iter().product::<i32>() as u32;
            let index = |position: u32| position / stride % dim;
            if !out.varying {
                column.set(0, [index(block.first); LANES]);
                return Ok(());
            }
            let first = index(block.first);
            for row in machine.rows(out) {
                let offsets = lanes(|lane| ((row * LANES) as u32).wrapping_add(lane as u32));
                let indices = match within_line {
                    true => lanes(|lane| first.wrapping_add(offsets[lane])),
                    false => lanes(|lane| index(block.first.wrapping_add(offsets[lane]))),
                };
                column.set(row, lanes(|lane| indices[lane] | truth(offsets[lane] >= block.len)));
            }
            Ok(())
        },
    )
}

/// Sets `out` to the lanes of `mask` in which the condition is `wanted`, and gives the rows that they span.
#[inline(always)]
fn narrow(machine: &Machine<'_>, out: Register, mask: Register, condition: Register, wanted: bool) -> Range<usize> {
    let (mut start, mut end) = (usize::MAX, 0);
    let rows = machine.rows(mask);
    let (out, mask, condition) = (machine.column(out), machine.column::<u32>(mask), machine.column::<u32>(condition));
    for row in rows {
        let (mask, condition) = (mask.get(row), condition.get(row));
        let narrowed = lanes(|lane| mask[lane] & (condition[lane] ^ truth(!wanted)));
        out.set(row, narrowed);
        if any(narrowed) {
            (start, end) = (start.min(row), row + 1);
        }
    }
    start..end
}

/// Runs `steps` under `inner`: the lanes of `outer` in which the condition is `wanted`, if there are any.
pub(super) fn masked(outer: Register, inner: Register, condition: Register, wanted: bool, steps: Vec<Step>) -> Step {
    vectorised(
        #[inline(always)]
        move |machine| {
            let (all, taken) = (machine.rows(outer), narrow(machine, inner, outer, condition, wanted));
            if !taken.is_empty() {
                machine.set_rows(taken);
                machine.run(&steps)?;
                machine.set_rows(all);
            }
            Ok(())
        },
    )
}

fn holds(machine: &Machine<'_>, uniform: Register) -> bool {
    machine.column::<u32>(uniform).lane(0, 0) != 0
}

pub(super) fn branch(condition: Register, then: Vec<Step>, otherwise: Vec<Step>) -> Step {
    Box::new(move |machine| machine.run(if holds(machine, condition) { &then } else { &otherwise }))
}

pub(super) struct Loop {
    pub body: Vec<Step>,
    /// Whether a lane goes round again, after `body`.
    pub again: Register,
    /// What prepares the next pass.
    pub advance: Vec<Step>,
}

impl Loop {
    /// For a loop that all lanes leave together.
    pub fn uniform(self) -> Step {
        Box::new(move |machine| {
            machine.run(&self.body)?;
            while holds(machine, self.again) {
                machine.run(&self.advance)?;
                machine.run(&self.body)?;
            }
            Ok(())
        })
    }

    /// For a loop that runs under a mask of its own, which loses lanes until it is empty.
    pub fn divergent(self, mask: Register) -> Step {
        vectorised(
            #[inline(always)]
            move |machine| {
                let all = machine.rows(mask);
                loop {
                    machine.run(&self.body)?;
                    let staying = narrow(machine, mask, mask, self.again, true);
                    if staying.is_empty() {
                        machine.set_rows(all);
                        return Ok(());
                    }
                    machine.set_rows(staying);
                    machine.run(&self.advance)?;
                }
            },
        )
    }
}

pub(super) fn record(
    machine: &Machine<'_>,
    row: usize,
    lane: usize,
    message: MessageId,
    values: &[Register],
) -> Record {
    let values = values.iter().map(|value| value.bits(machine, row, lane)).collect();
    Record { thread: machine.block.first + (row * LANES + lane) as u32, message, values }
}

pub(super) fn assert(mask: Register, condition: Register, message: MessageId, values: Vec<Register>) -> Step {
    vectorised(
        #[inline(always)]
        move |machine| -> Outcome {
            if !condition.varying && holds(machine, condition) {
                return Ok(());
            }
            for row in machine.rows(mask) {
                let (on, holds) = (machine.column::<u32>(mask).get(row), machine.column::<u32>(condition).get(row));
                if let Some(lane) = active(lanes(|lane| on[lane] & !holds[lane])).next() {
                    return Err(Box::new(record(machine, row, lane, message, &values)));
                }
            }
            Ok(())
        },
    )
}

pub(super) fn print(mask: Register, message: MessageId, values: Vec<Register>) -> Step {
    Box::new(move |machine| {
        for row in machine.rows(mask) {
            for lane in active(machine.column(mask).get(row)) {
                let line = record(machine, row, lane, message, &values);
                machine.printed.push(line);
            }
        }
        Ok(())
    })
}
