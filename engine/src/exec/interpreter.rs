//! The interpreter of a program's control flow.

use weft_kernels::{Diagnostic, Location, Scalar};

use crate::array::Buffer;
use crate::error::{Error, ErrorKind};
use crate::program::{Blocking, Condition, If, Instruction, Kind, Loop, Slot};

/// Why a run ended early.
pub(crate) enum Halt {
    Stopped,
    Failed(Error),
    /// The current code has turned out to be on a mispredicted path. The handler that raises this also catches it.
    WrongPath,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

/// Holds the buffers and executes instructions, while the interpreter decides which run.
pub(crate) trait Handler: Sized {
    /// Runs a launch, a call, a swap or a count.
    fn execute(&mut self, instruction: &Instruction) -> Result<(), Halt>;

    fn buffer(&self, slot: Slot) -> &Buffer;

    /// A number that increases whenever the slot's buffer changes.
    fn version(&self, slot: Slot) -> u64;

    /// For an `if changed(..)`, the sum of its inputs' versions when it last ran.
    fn stamp(&mut self, instruction: &Instruction) -> &mut Option<u64>;

    fn set_stamp(&mut self, instruction: &Instruction, stamp: Option<u64>) {
        *self.stamp(instruction) = stamp;
    }

    /// Sets a loop's counter.
    fn set_counter(&mut self, slot: Slot, value: i64) -> Result<(), Halt>;

    /// Whether the run has been cancelled. Only control flow checks this, so a step that has none pays nothing.
    #[inline]
    fn is_cancelled(&self) -> bool {
        false
    }

    /// Runs that many iterations of a loop with temporal blocking. Such a loop does not read its counter.
    fn run_blocked(&mut self, _: &Blocking, body: &[Instruction], iterations: u64) -> Result<(), Halt> {
        (0..iterations).try_for_each(|_| interpret(self, body))
    }

    #[inline]
    fn integer(&self, slot: Slot) -> i64 {
        Scalar::I64.read(self.buffer(slot).bytes()) as i64
    }

    fn is_true(&self, slot: Slot) -> bool {
        self.buffer(slot).bytes()[0] != 0
    }

    /// Whether the `bool` that an `if`, a loop or a stop tests has the wanted value.
    #[inline]
    fn ask(&mut self, _: &Instruction, slot: Slot, wanted: bool) -> Result<bool, Halt> {
        Ok(self.is_true(slot) == wanted)
    }

    /// Runs an `if`, taking its first arm if the `bool` has the wanted value.
    #[inline]
    fn branch(&mut self, instruction: &Instruction, branch: &If, slot: Slot, wanted: bool) -> Result<(), Halt> {
        let holds = self.ask(instruction, slot, wanted)?;
        interpret(self, if holds { &branch.then } else { &branch.otherwise })
    }

    /// Runs up to `count` iterations of the loop with this number, and returns whether the last would have continued
    /// it. `iterate` takes the iteration, and the instruction to start at, as for `interpret_from`.
    #[inline]
    fn repeat(
        &mut self,
        _number: Option<usize>,
        count: u64,
        mut iterate: impl FnMut(&mut Self, u64, Option<usize>) -> Result<bool, Halt>,
    ) -> Result<bool, Halt> {
        for iteration in 0..count {
            if !iterate(self, iteration, None)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

#[inline]
pub(crate) fn interpret(handler: &mut impl Handler, block: &[Instruction]) -> Result<(), Halt> {
    for instruction in block {
        match instruction.kind {
            Kind::Launch(_) | Kind::Call(_) | Kind::Swap(..) | Kind::Count(_) => handler.execute(instruction)?,
            Kind::Stop(_) | Kind::If(_) | Kind::Loop(_) => control(handler, instruction)?,
        }
    }
    Ok(())
}

/// Interprets a block. If `start` is set, it skips to the instruction with that number, and clears `start` there.
#[inline]
pub(super) fn interpret_from(
    handler: &mut impl Handler,
    block: &[Instruction],
    start: &mut Option<usize>,
) -> Result<(), Halt> {
    if start.is_none() { interpret(handler, block) } else { resume(handler, block, start) }
}

/// The instruction to start at must not be inside a loop within the block.
#[cold]
fn resume(handler: &mut impl Handler, block: &[Instruction], start: &mut Option<usize>) -> Result<(), Halt> {
    let is_start = |instruction: &Instruction| Some(instruction.number) == *start;
    let Some(position) = block.iter().position(|instruction| instruction.any(&is_start)) else { return Ok(()) };
    if is_start(&block[position]) {
        *start = None;
        return interpret(handler, &block[position..]);
    }
    for arm in block[position].blocks() {
        resume(handler, arm, start)?;
    }
    interpret(handler, &block[position + 1..])
}

/// Kept out of `interpret`, whose loop is the whole cost of a tiny step.
#[inline(never)]
fn control(handler: &mut impl Handler, instruction: &Instruction) -> Result<(), Halt> {
    if handler.is_cancelled() {
        return Err(cancelled_at(instruction));
    }
    match &instruction.kind {
        Kind::Stop(condition) if handler.ask(instruction, *condition, true)? => Err(Halt::Stopped),
        Kind::If(branch) => run_if(handler, instruction, branch),
        Kind::Loop(it) => run_loop(handler, instruction, it),
        _ => Ok(()),
    }
}

#[cold]
pub(super) fn cancelled_at(instruction: &Instruction) -> Halt {
    let error = Diagnostic::error("the run was cancelled in the middle of its work");
    Halt::Failed(Error::new(ErrorKind::Cancelled, error.at(instruction.origin.location.clone())))
}

fn run_if(handler: &mut impl Handler, instruction: &Instruction, branch: &If) -> Result<(), Halt> {
    let holds = match &branch.condition {
        Condition::True(slot) => return handler.branch(instruction, branch, *slot, true),
        Condition::False(slot) => return handler.branch(instruction, branch, *slot, false),
        Condition::Every { counter, period } => (handler.integer(*counter) as u64).is_multiple_of(*period),
        Condition::Changed(inputs) => {
            let now = Some(inputs.iter().map(|&slot| handler.version(slot)).sum());
            if *handler.stamp(instruction) != now {
                interpret(handler, &branch.then)?;
                handler.set_stamp(instruction, now);
            }
            return Ok(());
        }
    };
    interpret(handler, if holds { &branch.then } else { &branch.otherwise })
}

fn run_loop(handler: &mut impl Handler, instruction: &Instruction, it: &Loop) -> Result<(), Halt> {
    let origin = &instruction.origin;
    let fault = |error: Diagnostic, location: &Location| {
        let error = origin.note.iter().fold(error.at(location.clone()), |error, note| error.note(&**note));
        Err(Halt::Failed(Error::new(ErrorKind::Fault, error)))
    };
    let limit = handler.integer(it.limit);
    if limit < 0 {
        return fault(Loop::negative(limit), &origin.location);
    }
    if let Some(blocking) = &it.blocking {
        return handler.run_blocked(blocking, &it.body, limit as u64);
    }
    let last_test = it.tests().last().filter(|_| !it.may_run_out);
    // The `while` condition is tested once more, since the last iteration may have made it false.
    let count = limit as u64 + u64::from(last_test.is_some());
    let has_run_out = handler.repeat(Some(instruction.number), count, |handler, iteration, mut start| {
        if handler.is_cancelled() {
            return Err(cancelled_at(instruction));
        }
        handler.set_counter(it.counter, iteration as i64)?;
        if let Some(test) = &it.while_true {
            interpret_from(handler, &test.code, &mut start)?;
            if start.is_none() && !handler.ask(instruction, test.result, true)? {
                return Ok(false);
            }
        }
        if iteration == limit as u64 {
            return Ok(true);
        }
        interpret_from(handler, &it.body, &mut start)?;
        let Some(test) = &it.until else { return Ok(true) };
        interpret_from(handler, &test.code, &mut start)?;
        handler.ask(instruction, test.result, false)
    })?;
    match last_test {
        Some(test) if has_run_out => fault(Loop::ran_out(limit), &test.location),
        _ => Ok(()),
    }
}
