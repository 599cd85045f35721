//! Follows a program's control flow.

use weft_kernels::{Diagnostic, Location, Scalar};

use crate::array::Buffer;
use crate::error::{Error, ErrorKind};
use crate::program::{Blocking, Condition, If, Instruction, Kind, Loop, Origin, Slot, Test};

/// Why a run ended early.
pub(crate) enum Halt {
    Stopped,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

/// Holds the buffers, and does the work.
pub(crate) trait Handler: Sized {
    /// Runs a launch, a call, a swap or a count.
    fn execute(&mut self, instruction: &Instruction) -> Result<(), Halt>;

    fn buffer(&self, slot: Slot) -> &Buffer;

    /// A number that grows whenever the slot's buffer changes.
    fn version(&self, slot: Slot) -> u64;

    /// For an `if changed(..)`, the sum of its inputs' versions when it last ran.
    fn stamp(&mut self, instruction: &Instruction) -> &mut Option<u64>;

    /// Gives a loop's counter its value.
    fn set_counter(&mut self, slot: Slot, value: i64) -> Result<(), Halt>;

    /// Runs that many iterations of a loop that is blocked in time, and so does not read its counter.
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

/// Kept out of `interpret`, whose loop is the whole cost of a tiny step.
#[inline(never)]
fn control(handler: &mut impl Handler, instruction: &Instruction) -> Result<(), Halt> {
    match &instruction.kind {
        Kind::Stop(condition) if handler.is_true(*condition) => Err(Halt::Stopped),
        Kind::If(branch) => run_if(handler, instruction, branch),
        Kind::Loop(it) => run_loop(handler, &instruction.origin, it),
        _ => Ok(()),
    }
}

fn run_if(handler: &mut impl Handler, instruction: &Instruction, branch: &If) -> Result<(), Halt> {
    let holds = match &branch.condition {
        Condition::True(slot) => handler.is_true(*slot),
        Condition::False(slot) => !handler.is_true(*slot),
        Condition::Every { counter, period } => (handler.integer(*counter) as u64).is_multiple_of(*period),
        Condition::Changed(inputs) => {
            let now = Some(inputs.iter().map(|&slot| handler.version(slot)).sum());
            if *handler.stamp(instruction) != now {
                interpret(handler, &branch.then)?;
                *handler.stamp(instruction) = now;
            }
            return Ok(());
        }
    };
    interpret(handler, if holds { &branch.then } else { &branch.otherwise })
}

fn run_loop(handler: &mut impl Handler, origin: &Origin, it: &Loop) -> Result<(), Halt> {
    let fault = |error: Diagnostic, place: &Location| {
        let error = origin.note.iter().fold(error.at(place.clone()), |error, note| error.note(&**note));
        Err(Halt::Failed(Error::new(ErrorKind::Fault, error)))
    };
    let limit = handler.integer(it.limit);
    if limit < 0 {
        return fault(Loop::negative(limit), &origin.place);
    }
    if let Some(blocking) = &it.blocking {
        return handler.run_blocked(blocking, &it.body, limit as u64);
    }
    for iteration in 0..limit {
        handler.set_counter(it.counter, iteration)?;
        if test(handler, &it.while_true)? == Some(false) {
            return Ok(());
        }
        interpret(handler, &it.body)?;
        if test(handler, &it.until)? == Some(true) {
            return Ok(());
        }
    }
    let Some(last_test) = it.tests().last().filter(|_| !it.may_run_out) else { return Ok(()) };
    // `while` is asked once more: the last iteration may have done what it waits for.
    handler.set_counter(it.counter, limit)?;
    if test(handler, &it.while_true)? == Some(false) {
        return Ok(());
    }
    fault(Loop::ran_out(limit), &last_test.place)
}

fn test(handler: &mut impl Handler, test: &Option<Test>) -> Result<Option<bool>, Halt> {
    let Some(test) = test else { return Ok(None) };
    interpret(handler, &test.code)?;
    Ok(Some(handler.is_true(test.result)))
}
