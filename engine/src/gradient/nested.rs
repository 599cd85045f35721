//! Compiles a run together with the programs that custom derivative rules nest in it.
//!
//! In a sharded run, a nested program works on whole values, as an ordinary run does. The adjoint of an unsharded array
//! is the sum of the shards' parts. So it is summed before it enters a nested program, and only the first shard keeps
//! the result.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use weft_kernels::Location;
use weft_kernels::passes::shard::Merge;

use super::reverse::Reverse;
use super::run::{DifferentiableRun, silence, structures_in};
use super::runner::{Event, Runner};
use crate::array::Buffer;
use crate::device::{Device, Devices, Operand};
use crate::error::Result;
use crate::exec::{Executable, Halt, Handler, interpret, merge_copies};
use crate::ops::{self, Nested, Purpose, Subroutine};
use crate::passes::{self, PASSES};
use crate::program::{Instruction, Kind, Origin, Program, Slot, VariableId, walk};
use crate::spatial::Structure;

/// The most bytes of tape for the loops of one launch in a pull-back.
const LOOP_BUDGET: usize = 1 << 30;

/// Calls `DifferentiableRun::new`, and compiles the nested programs. A rule that no derivative flows through is not
/// compiled, so it cannot cause an error.
pub(crate) fn compile_run(
    program: Program,
    inputs: Vec<String>,
    take: impl FnMut(VariableId) -> Result<Buffer>,
    devices: Devices,
    kernels: &weft_kernels::Program,
) -> Result<DifferentiableRun> {
    let mut run = DifferentiableRun::new(program, inputs, take, devices, kernels)?;
    let clock = Instant::now();
    let reverses = &run.code.reverses;
    let is_active = |number: usize| matches!(&reverses[number], Some(Reverse::Call(call)) if call.source.is_some());
    compile_nested(&run.code.body, &is_active, &run.devices.main, kernels)?;
    run.compile_time += clock.elapsed();
    Ok(run)
}

fn compile_nested(
    body: &[Instruction],
    is_active: &dyn Fn(usize) -> bool,
    device: &Device,
    kernels: &weft_kernels::Program,
) -> Result<()> {
    let mut found = Vec::new();
    walk(body, &mut |instruction| {
        if let Kind::Call(call) = &instruction.kind
            && let Some(nested) = (&*call.operation as &dyn Any).downcast_ref::<Nested>()
            && (nested.purpose != Purpose::Rule || is_active(instruction.number))
        {
            found.push((nested, &instruction.origin.location));
        }
    });
    for (nested, location) in found {
        let program = nested.program.clone();
        let compiled: Box<dyn Subroutine> = match nested.purpose {
            Purpose::Opaque => Box::new(Undifferentiated::new(program, device, kernels)?),
            Purpose::Rule => Box::new(Rule(Undifferentiated::new(program, device, kernels)?)),
            Purpose::PullBack => Box::new(PullBack::new(program, location, device, kernels)?),
        };
        nested.compiled.get_or_init(|| compiled);
    }
    Ok(())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A nested program that is not differentiated, and so goes through all the passes.
struct Undifferentiated {
    executable: Mutex<Executable>,
    result: Slot,
    structures: Vec<Arc<Mutex<Structure>>>,
    device: Device,
}

impl Undifferentiated {
    fn new(mut program: Program, device: &Device, kernels: &weft_kernels::Program) -> Result<Undifferentiated> {
        silence(&mut program.body);
        passes::apply(&PASSES, &mut program, device)?;
        compile_nested(&program.body, &|_| false, device, kernels)?;
        Ok(Undifferentiated {
            result: program.result.expect("a nested program has a result"),
            structures: structures_in(&program.body),
            executable: Mutex::new(Executable::compile(program, device)?),
            device: device.clone(),
        })
    }

    /// The nested program builds grids and meshes in copies of their fields, so neither it nor its caller can reuse
    /// what the other built.
    fn forget_structures(&self) {
        self.structures.iter().for_each(|structure| lock(structure).forget_inputs());
    }
}

impl Subroutine for Undifferentiated {
    fn call(&self, arguments: &[&Buffer], output: &mut Buffer) -> Result<()> {
        let mut executable = lock(&self.executable);
        let variables = executable.variables.clone();
        let copies = variables.iter().map(|&(_, id, writes)| writes.then(|| arguments[id].try_clone()).transpose());
        let mut copies = copies.collect::<Result<Vec<Option<Buffer>>>>()?;
        self.forget_structures();
        let outcome = executable.run(1, |lend| {
            for (&(slot, id, _), copy) in variables.iter().zip(&mut copies) {
                lend(slot, copy.as_mut().map_or(Operand::Read(arguments[id]), Operand::Write), true);
            }
        });
        self.forget_structures();
        finished(outcome)?;
        std::mem::swap(output, executable.temporary_mut(self.result).expect("the result is a temporary"));
        Ok(())
    }
}

fn finished(outcome: Result<(), Halt>) -> Result<()> {
    if let Err(Halt::Failed(error)) = outcome { Err(error) } else { Ok(()) }
}

/// A nested program that maps one adjoint to another.
struct Rule(Undifferentiated);

impl Subroutine for Rule {
    fn call(&self, arguments: &[&Buffer], output: &mut Buffer) -> Result<()> {
        let device = &self.0.device;
        let mut seed = arguments[0].try_clone()?;
        adjoint_to_value(&mut seed, device)?;
        self.0.call(&[&[&seed], &arguments[1..]].concat(), output)?;
        value_to_adjoint(output, device)
    }
}

fn adjoint_to_value(buffer: &mut Buffer, device: &Device) -> Result<()> {
    buffer.set_stale(true);
    match device.communicator() {
        Some(communicator) if buffer.slab().is_none() => merge_copies(communicator, buffer, Merge::OnlySum, None),
        _ => Ok(()),
    }
}

fn value_to_adjoint(buffer: &mut Buffer, device: &Device) -> Result<()> {
    if buffer.slab().is_none() && device.communicator().is_some_and(|communicator| !communicator.is_first()) {
        *buffer = Buffer::zeros(buffer.ty().clone(), buffer.shape())?;
    }
    Ok(())
}

/// A nested gradient with respect to the first argument. It keeps its whole tape.
struct PullBack {
    run: Mutex<DifferentiableRun>,
    arguments: usize,
}

impl PullBack {
    fn new(
        mut program: Program,
        location: &Location,
        device: &Device,
        kernels: &weft_kernels::Program,
    ) -> Result<PullBack> {
        let origin = Origin { location: location.clone(), note: None, label: None, entry: 0 };
        program.body.insert(0, Instruction::new(Kind::call(ops::Input(0), Vec::new(), vec![0]), origin));
        let arguments: Vec<_> = program.slots.iter().take_while(|info| info.variable().is_some()).cloned().collect();
        let take = |id: VariableId| arguments[id].allocate();
        let run = compile_run(program, vec![String::new()], take, Devices::sharing(device), kernels)?;
        Ok(PullBack { run: Mutex::new(run), arguments: arguments.len() })
    }
}

impl Subroutine for PullBack {
    fn call(&self, arguments: &[&Buffer], output: &mut Buffer) -> Result<()> {
        let run = &mut *lock(&self.run);
        for slot in 0..self.arguments {
            run.start_with(slot, arguments[1 + slot].try_clone()?);
        }
        let mut seed = arguments[0].try_clone()?;
        value_to_adjoint(&mut seed, &run.devices.main)?;
        let result = run.results[0];
        let stamps = vec![None; run.code.reverses.len()];
        let (runner, body) = Runner::new(run, &[]);
        let mut recorder = Recorder { runner, stamps };
        finished(interpret(&mut recorder, body))?;

        let mut runner = recorder.runner;
        let seed = runner.store().add(seed);
        runner.adjoints.put(result, seed);
        runner.unwind(LOOP_BUDGET)?;
        runner.store().finish()?;
        *output = match runner.take_derivative(0) {
            Some(adjoint) => runner.store().remove(adjoint)?,
            None => {
                Buffer::zeros(arguments[1].ty().clone(), arguments[1].shape())?.in_slab(arguments[1].slab().cloned())
            }
        };
        adjoint_to_value(output, &runner.devices.main)
    }
}

struct Recorder<'a> {
    runner: Runner<'a>,
    /// Indexed by instruction number.
    stamps: Vec<Option<u64>>,
}

impl Handler for Recorder<'_> {
    fn execute(&mut self, instruction: &Instruction) -> Result<(), Halt> {
        Ok(self.runner.run(Event::Ran(instruction.number as u32), true)?)
    }

    fn buffer(&self, slot: Slot) -> &Buffer {
        self.runner.peek(slot)
    }

    fn version(&self, slot: Slot) -> u64 {
        self.runner.versions[slot]
    }

    fn stamp(&mut self, instruction: &Instruction) -> &mut Option<u64> {
        &mut self.stamps[instruction.number]
    }

    fn set_counter(&mut self, slot: Slot, value: i64) -> Result<(), Halt> {
        Ok(self.runner.run(Event::of_counter(slot, value), true)?)
    }
}
