//! Runs launches, calls and swaps over a table of buffers.

use std::sync::LazyLock;
use std::time::Instant;

use smallvec::SmallVec;
use weft_kernels::Type;

use super::code::Code;
use super::interpreter::Halt;
use super::profile::Probe;
use super::sharded::{EarlyThreads, writable};
use super::state::State;
use crate::array::{Buffer, Dims, element_count};
use crate::console::PrintBuffer;
use crate::device::{Blame, Compiled, Device, GroupFault, Operand};
use crate::error::{Error, ErrorKind, Result};
use crate::program::{
    Block, Blocking, Call, Context, Extent, ExtentSource, Instruction, Kind, Launches, OpenContext, Origin, Slot,
    read_counts,
};

/// A placeholder in the table for the buffers that a program does not touch.
pub(crate) static UNUSED: LazyLock<Buffer> =
    LazyLock::new(|| Buffer::zeros(Type::BOOL, &[0]).expect("memory for an empty array"));

/// A fault, and the iteration of a blocked run that it happened in.
pub(super) type Failure = (usize, Halt);

pub(crate) struct Machine<'a, 'b> {
    /// Every slot that is written holds an `Operand::Write`.
    pub(super) table: &'a mut [Operand<'b>],
    /// For each slot, a number that grows whenever its buffer changes.
    pub(super) versions: &'a mut [u64],
    pub(super) states: &'a mut [State],
    probes: &'a [Option<Probe>],
    output: &'a mut PrintBuffer,
    pub(super) device: &'a Device,
    /// The shape of the last launch whose extent varies.
    pub shape: Dims,
}

impl<'a, 'b> Machine<'a, 'b> {
    /// Returns a machine for the code, with that code's instructions and temporal blocking.
    pub fn new(
        code: &'a mut Code,
        table: &'a mut [Operand<'b>],
        versions: &'a mut [u64],
        output: &'a mut PrintBuffer,
        device: &'a Device,
    ) -> (Machine<'a, 'b>, &'a Block, Option<&'a Blocking>) {
        let Code { body, blocking, states, probes } = code;
        (Machine { table, versions, states, probes, output, device, shape: Dims::new() }, body, blocking.as_ref())
    }

    /// Runs a launch, a call, a swap or a count.
    #[inline]
    pub(super) fn run(&mut self, instruction: &Instruction) -> Result<(), Halt> {
        match &instruction.kind {
            Kind::Count(slot) => {
                self.add(*slot, 1);
                Ok(())
            }
            _ if self.is_timed() => self.run_timed(instruction),
            Kind::Launch(group) => self.launch(instruction, group, 1).map_err(|(_, halt)| halt),
            _ => self.run_untimed(instruction),
        }
    }

    #[inline(never)]
    pub(super) fn run_untimed(&mut self, instruction: &Instruction) -> Result<(), Halt> {
        match &instruction.kind {
            Kind::Launch(group) => self.launch(instruction, group, 1).map_err(|(_, halt)| halt),
            Kind::Call(call) => self.call(call).map_err(|error| fault_at(error, &instruction.origin)),
            Kind::Swap(first, second) => {
                self.swap(*first, *second);
                Ok(())
            }
            _ => unreachable!("the interpreter follows the control flow"),
        }
    }

    #[cold]
    fn run_timed(&mut self, instruction: &Instruction) -> Result<(), Halt> {
        let start = Instant::now();
        let outcome = self.run_untimed(instruction).and_then(|()| Ok(self.output.catch_up()?));
        self.record(instruction, 1, Some(start));
        if let Some(Some(probe)) = self.probes.get(instruction.number) {
            probe.add_solver_iterations(std::mem::take(&mut self.output.solver_iterations));
        }
        outcome
    }

    pub(super) fn is_timed(&self) -> bool {
        !self.probes.is_empty()
    }

    /// Adds runs of an instruction to the profile, if there is one, and the time since `start`.
    pub(super) fn record(&self, instruction: &Instruction, runs: usize, start: Option<Instant>) {
        if let Some(Some(probe)) = self.probes.get(instruction.number) {
            probe.record(instruction, runs as u64, start, &self.shape, self.table);
        }
    }

    #[inline]
    pub(super) fn launch(&mut self, instruction: &Instruction, group: &Launches, times: usize) -> Result<(), Failure> {
        let shape = match &group.extent {
            Extent::Fixed(shape) => shape,
            Extent::Varying { source, .. } => {
                self.find_shape(*source).map_err(|error| (0, fault_at(error, &instruction.origin)))?;
                &self.shape[..]
            }
        };
        let compiled = match &mut self.states[instruction.number] {
            State::Launch(compiled) => compiled,
            State::OwnedRows(compiled, communicator) => {
                communicator.tick();
                writable(self.table, group.launches[0].arguments[0]).set_stale(true);
                compiled
            }
            State::Deferred | State::Chained(..) => return self.launch_chained(instruction, group),
            _ => return self.launch_sharded(instruction, group, None).map_err(|halt| (0, halt)),
        };
        let result = compiled.run(shape, times, self.table, &group.notes, &mut self.output.printed);
        self.note_writes(group);
        self.output.pass_on();
        result.map_err(|fault| explain(fault, &group.notes))
    }

    #[inline(never)]
    fn launch_chained(&mut self, instruction: &Instruction, group: &Launches) -> Result<(), Failure> {
        self.note_writes(group);
        let State::Chained(chain, notes) = &mut self.states[instruction.number] else { return Ok(()) };
        chain
            .run(self.table)
            .map_err(|(fault, is_earlier)| explain(fault, if is_earlier { notes } else { &group.notes }))
    }

    #[inline]
    pub(super) fn note_writes(&mut self, group: &Launches) {
        for launch in &group.launches {
            for (param, &slot) in launch.kernel.params.iter().zip(&launch.arguments) {
                self.versions[slot] += u64::from(param.mutable);
            }
        }
    }

    #[inline(never)]
    pub(super) fn launch_sharded(
        &mut self,
        instruction: &Instruction,
        group: &Launches,
        early: Option<EarlyThreads>,
    ) -> Result<(), Halt> {
        self.note_writes(group);
        let State::Sharded(launch) = &mut self.states[instruction.number] else {
            unreachable!("each launch has been compiled");
        };
        let shape = if let Extent::Fixed(shape) = &group.extent { shape } else { &self.shape[..] };
        let outcome = launch.run(shape, self.table, early, &mut self.output.printed);
        self.output.pass_on();
        // The error's note already lists the calls that led to it.
        outcome.map_err(|error| fault_at(error, &Origin { note: None, ..instruction.origin.clone() }))
    }

    fn find_shape(&mut self, source: ExtentSource) -> Result<()> {
        self.shape = match source {
            ExtentSource::ShapeOf(slot) => self.table[slot].buffer().whole_shape().into(),
            ExtentSource::LengthOf(slot) => Dims::from_slice(&[self.table[slot].buffer().len()]),
            ExtentSource::Counts(slot) => read_counts(self.table[slot].buffer())?,
        };
        element_count(&self.shape).map(drop)
    }

    /// Runs a launch with the code from `passes::shorten`, which takes two extra operands after the table's.
    pub(super) fn launch_shortened(
        &mut self,
        instruction: &Instruction,
        group: &Launches,
        compiled: &mut Compiled,
        shortfall: &Buffer,
    ) -> Result<(), Halt> {
        match &group.extent {
            Extent::Fixed(shape) => self.shape = Dims::from_slice(shape),
            Extent::Varying { source, .. } => {
                self.find_shape(*source).map_err(|error| fault_at(error, &instruction.origin))?;
            }
        }
        self.note_writes(group);
        let threads = Buffer::of_value(element_count(&self.shape)? as i32)?;
        let operands = self.table.iter_mut().map(Operand::reborrow);
        let mut operands: Vec<Operand> = operands.chain([Operand::Read(shortfall), Operand::Read(&threads)]).collect();
        let result = compiled.run(&self.shape, 1, &mut operands, &group.notes, &mut self.output.printed);
        result.map_err(|fault| explain(fault, &group.notes).1)
    }

    fn call(&mut self, call: &Call) -> Result<()> {
        self.lend(call, |inputs, outputs, context| call.operation.run(inputs, outputs, context))
    }

    /// Tries to run an operation while the host does not know some array lengths yet. Returns whether it ran.
    pub(super) fn call_open(&mut self, instruction: &Instruction, call: &Call) -> Result<bool, Halt> {
        let origin = &instruction.origin;
        let Some(gpu) = self.device.routines() else { return Ok(false) };
        let mut context =
            OpenContext { gpu, blame: Blame { location: &origin.location, note: origin.note.as_deref() } };
        let outcome = self.lend(call, |inputs, outputs, _| call.operation.run_open(inputs, outputs, &mut context));
        outcome.map_err(|error| fault_at(error, origin))
    }

    #[inline]
    fn lend<R>(&mut self, call: &Call, run: impl FnOnce(&[&Buffer], &mut [&mut Buffer], &mut Context) -> R) -> R {
        // The outputs are taken out of the table temporarily, so that the inputs can be borrowed at the same time.
        let mut outputs = SmallVec::<[&mut Buffer; 8]>::new();
        for &slot in &call.outputs {
            let Operand::Write(buffer) = std::mem::replace(&mut self.table[slot], Operand::Read(&UNUSED)) else {
                unreachable!("an output is borrowed for writing");
            };
            outputs.push(buffer);
            self.versions[slot] += 1;
        }
        let inputs: SmallVec<[&Buffer; 8]> = call.inputs.iter().map(|&slot| self.table[slot].buffer()).collect();
        let outcome = run(&inputs, &mut outputs, &mut Context { device: self.device, output: self.output });
        drop(inputs);
        for (&slot, buffer) in call.outputs.iter().zip(outputs) {
            self.table[slot] = Operand::Write(buffer);
        }
        self.output.pass_on();
        outcome
    }

    pub(super) fn swap(&mut self, first: Slot, second: Slot) {
        if let Ok([Operand::Write(one), Operand::Write(other)]) = self.table.get_disjoint_mut([first, second]) {
            std::mem::swap::<Buffer>(one, other);
        }
        self.versions[first] += 1;
        self.versions[second] += 1;
    }

    /// Adds to an `i64`.
    #[inline]
    pub(super) fn add(&mut self, slot: Slot, amount: i64) {
        bytemuck::cast_slice_mut::<u8, i64>(writable(self.table, slot).bytes_mut())[0] += amount;
        self.versions[slot] += 1;
    }
}

fn explain(fault: GroupFault, notes: &[Option<String>]) -> Failure {
    let note = &notes[fault.launch % notes.len()];
    let error = note.iter().fold(fault.error, |error, note| error.map(|error| error.note(note)));
    (fault.launch / notes.len(), Halt::Failed(error))
}

/// Attaches the origin to an error. An invalid value counts as a fault when it is found during a run.
fn fault_at(error: Error, origin: &Origin) -> Halt {
    let explain = |error: weft_kernels::Diagnostic| {
        origin.note.iter().fold(error.at(origin.location.clone()), |error, note| error.note(&**note))
    };
    Halt::Failed(error.map(explain).change_kind(ErrorKind::Invalid, ErrorKind::Fault))
}
