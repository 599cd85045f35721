//! Running ahead of a GPU: runs a program without waiting for each condition that only the GPU knows.
//!
//! **Speculation.** The host guesses that a condition has its usual outcome, has the GPU check the guess, and keeps
//! recording. After a wrong guess the GPU skips everything. The host finds out when it next waits for the GPU
//! (`synchronise`). It then undoes its own swaps and writes from a journal, and resumes at that condition. A loop waits
//! before it ends, so resuming never leads into an inner loop.
//!
//! **Predication.** Both arms of a short `if` are recorded, and the GPU skips one. The host never learns which, so
//! everything that they write is written on the GPU.
//!
//! The host waits before anything that can be neither skipped nor undone, such as a print.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;
use weft_kernels::Type;

use super::interpreter::{Halt, Handler, interpret, interpret_from};
use super::machine::Machine;
use super::open_lengths::{OpenLengths, Shortened};
use super::predictor::{LAUNCH, Predictor, is_copy, launch_work};
use super::sharded::writable;
use super::state::State;
use crate::array::{Buffer, Newest};
use crate::device::{Device, MOST_STORED, MOST_SWAPPED, Mark, Operand, Order, Route};
use crate::ops::Rebuild;
use crate::program::{Blocking, Extent, ExtentSource, If, Instruction, Kind, Operation, Slot};

/// The most work that a wrong guess may waste: some milliseconds, compared to which a wait is short.
const MOST_SPECULATIVE_WORK: u64 = 4096 * LAUNCH;
/// The maximum number of guesses in an inner loop that depend on a guess of an outer loop.
const MOST_NESTED: u32 = 8;

#[derive(Clone, Copy)]
struct Guess {
    /// The number of the instruction that tested the condition, and the outcome that was guessed.
    asker: usize,
    answer: bool,
    position: Position,
    journal_len: usize,
}

/// The number of loops around an instruction, and the iteration of the innermost.
#[derive(Clone, Copy, Default)]
struct Position {
    depth: usize,
    iteration: u64,
}

/// An entry of the undo journal: something that the host has done since its first pending guess.
enum Entry {
    Swapped(Slot, Slot),
    /// Holds the slot's previous bytes.
    Wrote(Slot, SmallVec<[u8; 16]>),
    /// The number of an `if changed(..)` that has run.
    Stamped(usize),
    /// A grid or a tree that assumes that its build has run.
    Rebuilt(Arc<dyn Operation>),
}

pub(super) struct Speculator<'m, 'a, 'b> {
    machine: &'m mut Machine<'a, 'b>,
    device: &'m Device,
    /// No length is open while there is a pending guess or a predicated `if`.
    lengths: OpenLengths<'m>,
    position: Position,
    guesses: Vec<Guess>,
    journal: Vec<Entry>,
    speculative_work: u64,
    /// The wrong guess to resume at, while `Halt::WrongPath` unwinds to that guess's loop.
    wrong: Option<Guess>,
    /// The correct outcome, for when that instruction tests its condition again.
    correction: Option<bool>,
    /// The number of predicated `if`s around the current instruction, and whether the GPU may be skipping it because of
    /// one of them.
    branches: u32,
    is_predicated: bool,
    synchronisations: u64,
}

impl<'m, 'a, 'b> Speculator<'m, 'a, 'b> {
    /// Runs the body that many times.
    pub fn run(
        machine: &'m mut Machine<'a, 'b>,
        shortened: &'m mut Shortened,
        body: &[Instruction],
        times: u64,
    ) -> Result<(), Halt> {
        let mut speculator = Speculator {
            device: machine.device,
            machine,
            lengths: OpenLengths::new(shortened),
            position: Position::default(),
            guesses: Vec::new(),
            journal: Vec::new(),
            speculative_work: 0,
            wrong: None,
            correction: None,
            branches: 0,
            is_predicated: false,
            synchronisations: 0,
        };
        let step = |speculator: &mut Self, _, mut start| interpret_from(speculator, body, &mut start).map(|()| true);
        let outcome = speculator.repeat(None, times, step).map(drop);
        // A fault that this finds happened before whatever ended the run, so it takes precedence.
        speculator.lengths.close_all(speculator.machine)?;
        outcome
    }

    /// Whether the current instruction is known to be on the path that is really taken.
    fn is_certain(&self) -> bool {
        self.guesses.is_empty() && !self.is_predicated
    }

    fn is_remote(&self, slot: Slot) -> bool {
        self.buffer(slot).newest() == Newest::Remote
    }

    fn predictor(&mut self, number: usize) -> &mut Predictor {
        let State::Predictor(predictor) = &mut self.machine.states[number] else { unreachable!("it has a predictor") };
        predictor
    }

    /// Waits for the GPU to confirm that the current instruction is on the real path. If it is not, this rolls back and
    /// returns `Halt::WrongPath`.
    fn synchronise(&mut self) -> Result<(), Halt> {
        if self.is_certain() {
            return Ok(());
        }
        let guesses = std::mem::take(&mut self.guesses);
        let mut journal = std::mem::take(&mut self.journal);
        guesses.iter().for_each(|guess| self.predictor(guess.asker).pending = 0);
        self.speculative_work = 0;
        self.synchronisations += 1;
        let mark = self.device.wait_for_mark()?;
        let right = if let Some(Mark::Guess(number)) = mark { number as usize } else { guesses.len() };
        guesses[..right].iter().for_each(|guess| self.predictor(guess.asker).record(guess.answer));
        if let Some(&wrong) = guesses.get(right) {
            self.predictor(wrong.asker).record(!wrong.answer);
            journal.drain(wrong.journal_len..).rev().for_each(|entry| self.undo(entry));
            self.device.order(Order::Resume(Mark::Guess(right as u32)))?;
            self.wrong = Some(wrong);
        }
        if mark.is_some() {
            return Err(Halt::WrongPath);
        }
        self.is_predicated = false;
        Ok(())
    }

    /// Undoes one journal entry. Versions only increase, so nothing that was cached in between looks up to date.
    fn undo(&mut self, entry: Entry) {
        match entry {
            Entry::Swapped(first, second) => self.machine.swap(first, second),
            Entry::Wrote(slot, bytes) => {
                let value = writable(self.machine.table, slot);
                value.mark_overwritten();
                value.bytes_mut().copy_from_slice(&bytes);
                self.machine.versions[slot] += 1;
            }
            Entry::Stamped(number) => self.machine.states[number] = State::Changed(None),
            Entry::Rebuilt(operation) => as_rebuild(&*operation).into_iter().for_each(Rebuild::note_skipped),
        }
    }

    /// Adds to the amount of speculative work, but first waits if there is too much already.
    fn add_speculative_work(&mut self, work: u64) -> Result<(), Halt> {
        if self.speculative_work > MOST_SPECULATIVE_WORK && self.branches == 0 {
            self.synchronise()?;
        }
        if !self.guesses.is_empty() {
            self.speculative_work = self.speculative_work.saturating_add(work);
        }
        Ok(())
    }

    fn route(&self, instruction: &Instruction) -> Route {
        let route = match (&instruction.kind, &self.machine.states[instruction.number]) {
            (Kind::Launch(group), State::Launch(compiled)) => match group.extent {
                Extent::Varying { source: ExtentSource::Counts(slot), .. } if self.is_remote(slot) => Route::Other,
                _ => compiled.route(self.machine.table),
            },
            (Kind::Call(call), _) if is_copy(call) && !self.is_remote(call.inputs[0]) => {
                if self.buffer(call.outputs[0]).shape().is_empty() { Route::Computed } else { Route::Other }
            }
            (Kind::Count(_), _) => Route::Computed,
            _ => Route::Other,
        };
        let is_small = |&slot: &Slot| byte_len(self.buffer(slot)).is_some_and(|len| len <= MOST_STORED);
        if route == Route::Computed && !outputs(instruction).iter().all(is_small) { Route::Other } else { route }
    }

    /// Runs an instruction on the host. If the host could not restore an output's old value, it has the GPU store the
    /// new one instead.
    fn compute(&mut self, instruction: &Instruction) -> Result<(), Halt> {
        let mut stored = SmallVec::<[Slot; 2]>::new();
        for slot in outputs(instruction) {
            if self.is_predicated || self.is_remote(slot) {
                self.device.order(Order::Hold(self.buffer(slot)))?;
                stored.push(slot);
            } else {
                self.note_write(slot);
            }
        }
        // An output that is also read is on the host, and any other is written in full.
        stored.iter().for_each(|&slot| writable(self.machine.table, slot).mark_overwritten());
        let outcome = self.machine.run(instruction);
        for slot in stored {
            self.device.order(Order::Store(writable(self.machine.table, slot)))?;
        }
        outcome
    }

    fn note_write(&mut self, slot: Slot) {
        if !self.guesses.is_empty() {
            self.journal.push(Entry::Wrote(slot, self.buffer(slot).bytes().into()));
        }
    }

    fn swap(&mut self, first: Slot, second: Slot) -> Result<(), Halt> {
        if self.is_predicated
            && let Ok([Operand::Write(one), Operand::Write(other)]) =
                self.machine.table.get_disjoint_mut([first, second])
            && one.shape() == other.shape()
            && byte_len(one).is_some_and(|len| len <= MOST_SWAPPED)
        {
            self.device.order(Order::Swap(one, other))?;
            self.machine.versions[first] += 1;
            self.machine.versions[second] += 1;
            return Ok(());
        }
        if self.is_predicated {
            self.synchronise()?;
        }
        if !self.guesses.is_empty() {
            self.journal.push(Entry::Swapped(first, second));
        }
        self.machine.swap(first, second);
        Ok(())
    }

    fn predicate(&mut self, branch: &If, slot: Slot, wanted: bool) -> Result<(), Halt> {
        self.lengths.close_all(self.machine)?;
        let mark = Mark::Branch(self.branches);
        self.device.order(Order::SkipUnless { condition: self.buffer(slot), expected: wanted, mark })?;
        let was_predicated = self.is_predicated;
        self.branches += 1;
        let mut outcome = self.arm(&branch.then);
        if !branch.otherwise.is_empty() {
            outcome = outcome.and_then(|()| Ok(self.device.order(Order::Invert(mark))?));
            outcome = outcome.and_then(|()| self.arm(&branch.otherwise));
        }
        self.branches -= 1;
        self.is_predicated = was_predicated;
        self.device.order(Order::Resume(mark))?;
        outcome
    }

    fn arm(&mut self, block: &[Instruction]) -> Result<(), Halt> {
        self.is_predicated = true;
        let mut outcome = interpret(self, block);
        if let Err(Halt::Failed(_)) = outcome {
            outcome = self.synchronise().and(outcome);
        }
        match outcome {
            // A wait has shown that this arm is not taken.
            Err(Halt::WrongPath) if self.wrong.is_none() => Ok(()),
            outcome => outcome,
        }
    }
}

impl Handler for Speculator<'_, '_, '_> {
    fn execute(&mut self, instruction: &Instruction) -> Result<(), Halt> {
        if !self.is_certain() {
            self.add_speculative_work(if let Kind::Launch(group) = &instruction.kind {
                launch_work(&group.extent)
            } else {
                LAUNCH
            })?;
        }
        if self.is_certain() && self.branches == 0 {
            return self.lengths.run(self.machine, instruction);
        } else if self.is_certain() {
            return self.machine.run(instruction);
        }
        if let Kind::Swap(first, second) = instruction.kind {
            return self.swap(first, second);
        }
        if let Kind::Call(call) = &instruction.kind
            && let Some(rebuild) = as_rebuild(&*call.operation).filter(|_| !self.is_predicated)
            && rebuild.only_records(&call.inputs.iter().map(|&slot| self.buffer(slot)).collect::<SmallVec<[_; 3]>>())
        {
            self.journal.push(Entry::Rebuilt(call.operation.clone()));
            return self.machine.run(instruction);
        }
        match self.route(instruction) {
            Route::Recorded => self.machine.run(instruction),
            Route::Computed => self.compute(instruction),
            Route::Other => {
                // An operation fetches its single values anyway. Do that first, so that one wait also checks the
                // guesses.
                if let Kind::Call(call) = &instruction.kind {
                    let inputs = call.inputs.iter().map(|&slot| self.buffer(slot));
                    inputs.filter(|input| input.shape().is_empty()).try_for_each(Buffer::fetch)?;
                }
                self.synchronise()?;
                self.machine.run(instruction)
            }
        }
    }

    fn buffer(&self, slot: Slot) -> &Buffer {
        self.machine.buffer(slot)
    }

    fn version(&self, slot: Slot) -> u64 {
        self.machine.version(slot)
    }

    fn stamp(&mut self, instruction: &Instruction) -> &mut Option<u64> {
        self.machine.stamp(instruction)
    }

    fn set_stamp(&mut self, instruction: &Instruction, stamp: Option<u64>) {
        if !self.guesses.is_empty() {
            self.journal.push(Entry::Stamped(instruction.number));
        }
        *self.machine.stamp(instruction) = stamp.filter(|_| !self.is_predicated);
    }

    fn set_counter(&mut self, slot: Slot, value: i64) -> Result<(), Halt> {
        self.add_speculative_work(LAUNCH / 16)?;
        self.note_write(slot);
        self.machine.set_counter(slot, value)
    }

    fn is_cancelled(&self) -> bool {
        self.machine.is_cancelled()
    }

    fn run_blocked(&mut self, blocking: &Blocking, body: &[Instruction], iterations: u64) -> Result<(), Halt> {
        self.synchronise()?;
        self.lengths.close_all(self.machine)?;
        self.machine.run_blocked(blocking, body, iterations)
    }

    fn ask(&mut self, instruction: &Instruction, slot: Slot, wanted: bool) -> Result<bool, Halt> {
        if let Some(answer) = self.correction.take() {
            return Ok(answer);
        }
        if !self.is_remote(slot) {
            return Ok(self.is_true(slot) == wanted);
        }
        self.lengths.close_all(self.machine)?;
        self.add_speculative_work(LAUNCH)?;
        let is_nested = self.guesses.first().is_some_and(|guess| guess.position.depth < self.position.depth);
        let predictor = self.predictor(instruction.number);
        let answer = predictor.usual;
        let may_guess = predictor.pending < predictor.allowance().min(if is_nested { MOST_NESTED } else { u32::MAX });
        if self.branches > 0 || !may_guess && self.guesses.is_empty() {
            self.synchronise()?;
            self.buffer(slot).fetch()?;
            let answer = self.is_true(slot) == wanted;
            self.predictor(instruction.number).record(answer);
            return Ok(answer);
        }
        let mark = Mark::Guess(self.guesses.len() as u32);
        self.device.order(Order::SkipUnless { condition: self.buffer(slot), expected: answer == wanted, mark })?;
        self.predictor(instruction.number).pending += 1;
        let journal_len = self.journal.len();
        self.guesses.push(Guess { asker: instruction.number, answer, position: self.position, journal_len });
        // One wait then checks the earlier guesses, and answers this condition too.
        if !may_guess {
            self.synchronise()?;
        }
        Ok(answer)
    }

    fn branch(&mut self, instruction: &Instruction, branch: &If, slot: Slot, wanted: bool) -> Result<(), Halt> {
        let is_open = self.correction.is_none() && self.is_remote(slot);
        if is_open && self.branches > 0 {
            return self.predicate(branch, slot, wanted);
        }
        if is_open && self.predictor(instruction.number).predicates() {
            self.add_speculative_work(LAUNCH)?;
            let synchronisations = self.synchronisations;
            let outcome = self.predicate(branch, slot, wanted);
            if self.synchronisations > synchronisations {
                self.predictor(instruction.number).stop_predicating();
            }
            return outcome;
        }
        let holds = self.ask(instruction, slot, wanted)?;
        interpret(self, if holds { &branch.then } else { &branch.otherwise })
    }

    fn repeat(
        &mut self,
        number: Option<usize>,
        count: u64,
        mut iterate: impl FnMut(&mut Self, u64, Option<usize>) -> Result<bool, Halt>,
    ) -> Result<bool, Halt> {
        let outer = self.position;
        let depth = outer.depth + 1;
        let mut iteration = 0;
        let mut start = None;
        let outcome = loop {
            let mut outcome = Ok(true);
            while iteration < count && matches!(outcome, Ok(true)) {
                self.position = Position { depth, iteration };
                outcome = iterate(self, iteration, start.take());
                iteration += 1;
            }
            // Neither the loop's end nor a failure is final while it depends on one of the loop's own guesses.
            if self.guesses.last().is_some_and(|guess| guess.position.depth == depth) {
                outcome = self.synchronise().and(outcome);
            }
            match self.wrong.take_if(|guess| guess.position.depth == depth) {
                None => break outcome,
                // The loop's own tests are always guessed to continue it, so a wrong guess means that it has ended.
                Some(guess) if Some(guess.asker) == number => break Ok(false),
                Some(guess) => {
                    iteration = guess.position.iteration;
                    start = Some(guess.asker);
                    self.correction = Some(!guess.answer);
                }
            }
        };
        self.position = outer;
        outcome
    }
}

fn as_rebuild(operation: &dyn Operation) -> Option<&Rebuild> {
    (operation as &dyn Any).downcast_ref()
}

fn outputs(instruction: &Instruction) -> SmallVec<[Slot; 2]> {
    let mut outputs = SmallVec::new();
    instruction.each_slot(&mut |slot, writes| outputs.extend((writes && !outputs.contains(&slot)).then_some(slot)));
    outputs
}

/// Strings are not held as bytes.
fn byte_len(buffer: &Buffer) -> Option<usize> {
    (*buffer.ty() != Type::String).then(|| buffer.len() * buffer.element_size())
}
