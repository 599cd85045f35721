//! Branches, loops and messages.

use weft_kernels::ir::MessageId;

use super::linear::expand;
use super::machine::{Handler, Machine, Mask, Outcome, vectorised};
use super::mask::{for_each_thread, lanes_of, split, word_of};
use super::registers::Register;
use crate::device::launch::Record;

#[inline(always)]
fn holds(machine: &Machine<'_>, uniform: Register) -> bool {
    machine.uniform::<u32>(uniform).lane(0) != 0
}

/// Runs the handlers under this mask unless it is empty, and leaves the mask set.
#[inline(always)]
fn run_under<'a>(machine: &mut Machine<'a>, mask: Mask<'a>, handlers: &[Handler]) -> Outcome {
    if mask.is_empty() {
        return Ok(());
    }
    machine.mask = mask;
    machine.run(handlers)
}

pub(super) fn uniform_branch(condition: Register, [then, otherwise]: [Vec<Handler>; 2]) -> Handler {
    Box::new(move |machine| machine.run(if holds(machine, condition) { &then } else { &otherwise }))
}

/// `words` is a register for the masks of the arms.
pub(super) fn divergent_branch(condition: Register, words: Register, [then, otherwise]: [Vec<Handler>; 2]) -> Handler {
    vectorised(
        #[inline(always)]
        move |machine| {
            let outer = machine.mask;
            let [holding, failing] = split(machine, condition, words);
            run_under(machine, holding, &then)?;
            run_under(machine, failing, &otherwise)?;
            machine.mask = outer;
            Ok(())
        },
    )
}

pub(super) struct Loop {
    pub body: Vec<Handler>,
    /// Whether a lane runs another iteration, after `body`.
    pub again: Register,
    /// The handlers that prepare the next iteration.
    pub advance: Vec<Handler>,
    /// The handlers that set the results of the lanes that leave.
    pub finish: Vec<Handler>,
}

impl Loop {
    /// For a loop that all lanes leave together.
    pub fn uniform(self) -> Handler {
        Box::new(move |machine| {
            machine.run(&self.body)?;
            while holds(machine, self.again) {
                machine.run(&self.advance)?;
                machine.run(&self.body)?;
            }
            machine.run(&self.finish)
        })
    }

    /// For a divergent loop. It runs under its own mask, kept in `words`, which loses lanes until it is empty.
    pub fn divergent(self, words: Register) -> Handler {
        vectorised(
            #[inline(always)]
            move |machine| {
                let outer = machine.mask;
                loop {
                    machine.run(&self.body)?;
                    let [staying, leaving] = split(machine, self.again, words);
                    run_under(machine, leaving, &self.finish)?;
                    if staying.is_empty() {
                        machine.mask = outer;
                        return Ok(());
                    }
                    run_under(machine, staying, &self.advance)?;
                }
            },
        )
    }
}

/// The values must have been expanded.
pub(super) fn record(machine: &Machine<'_>, lane: usize, message: MessageId, values: &[Register]) -> Record {
    let values = values.iter().map(|&value| machine.scalars(value).lane(lane)).collect();
    Record { thread: machine.block.first + lane as u32, message, values }
}

#[cold]
fn fault(machine: &mut Machine<'_>, lane: usize, message: MessageId, values: &[Register]) -> Outcome {
    values.iter().for_each(|&value| expand(machine, value));
    Err(Box::new(record(machine, lane, message, values)))
}

pub(super) fn assert(condition: Register, message: MessageId, values: Vec<Register>) -> Handler {
    if condition.is_uniform() {
        return Box::new(move |machine| match holds(machine, condition) {
            true => Ok(()),
            false => fault(machine, machine.mask.start, message, &values),
        });
    }
    vectorised(
        #[inline(always)]
        move |machine| {
            let mask = machine.mask;
            if condition.is_linear()
                && let Some(run) = machine.runs[condition.slot as usize].find(mask.start as u32)
                && run.ramp.origin != 0
                && run.end as usize >= mask.end
            {
                return Ok(());
            }
            expand(machine, condition);
            let truths = machine.column(condition);
            for row in machine.rows() {
                if let Some(lane) = lanes_of(row, mask.word(row) & !word_of(truths.get(row))).next() {
                    return fault(machine, lane, message, &values);
                }
            }
            Ok(())
        },
    )
}

pub(super) fn print(message: MessageId, values: Vec<Register>) -> Handler {
    Box::new(move |machine| {
        let mut lines = Vec::new();
        for_each_thread(machine, |lane| lines.push(record(machine, lane, message, &values)));
        lines.into_iter().for_each(|line| machine.printed.push(line));
        Ok(())
    })
}
