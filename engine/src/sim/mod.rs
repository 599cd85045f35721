//! `Simulation`, and the rest of the public interface for running kernels and programs.

mod arguments;
mod batch;
mod batch_checkpoint;
mod borrowed_arguments;
mod carry;
mod checkpoint;
mod column;
mod compound;
mod copies;
mod data;
mod declare;
mod derived;
mod device;
mod differentiable;
mod direct_call;
mod emit;
mod expression;
mod kernel;
mod kernels;
mod launcher;
mod lend;
mod objective;
mod prepared;
mod procedure;
mod profile;
mod pure_call;
mod query;
mod saved;
mod shards;
mod signature;
mod sparse;
mod spatial;
mod split;
mod state;
mod submit;
mod sums;
mod table_column;
#[cfg(test)]
mod tests;
mod ticks;

use std::collections::HashSet;
use std::time::{Duration, Instant};

pub use arguments::{Argument, Arguments};
pub use batch::Batch;
use bevy_ecs::resource::Resource;
pub use differentiable::{ArrayType, Differentiable};
pub use expression::Expression;
pub use kernel::Kernel;
pub use kernels::Kernels;
use prepared::Prepared;
pub use procedure::Procedure;
pub use profile::Timing;
pub use saved::Checkpoint;
pub use signature::{Parameter, ParameterKind, Signature};
pub use sparse::Sparse;
pub use spatial::Spatial;
pub use split::Split;
use split::Splits;
use state::{Assumptions, Compiled, Return, Start, State};
pub use submit::PendingArray;
use weft_kernels::Diagnostic;

use crate::device::{Chunks, Device, Traffic, compile_together};
use crate::error::{Error, ErrorKind, Result};
use crate::exec::Meter;
use crate::expr::{Builder, STEP, Value};
use crate::plan::{Op, Planner, Stage, find_varying};
use crate::program::VariableId;

/// A simulation: entities with their arrays, parameters, and the operations that step them.
///
/// It is a bevy_ecs [`Resource`], so an application can keep it in its own world and step it from a system.
///
/// | to | use |
/// | --- | --- |
/// | give it data | [`insert`](Self::insert) for an array, [`set`](Self::set) for a parameter, [`attach`](Self::attach) for a grid or a mesh |
/// | say what it does | [`add`](Self::add), with a [`Stage`] and an [`Op`] |
/// | run it | [`step`](Self::step), and then [`finish`](Self::finish) |
/// | look at it, or steer it | [`read`](Self::read), [`write`](Self::write), [`eval`](Self::eval) |
/// | stop, and continue later | [`save_checkpoint`](Self::save_checkpoint), [`resume`](Self::resume) |
/// | differentiate it | [`into_objective`](Self::into_objective) |
///
/// A kernel's parameters are bound by name, to the arrays of an entity and to the simulation's parameters:
///
/// ```
/// use weft::{Array, Device, Op, Simulation, Stage, kernels};
///
/// let kernels = kernels! { #[kernel] fn cool(heat: &mut Array<f32>, keep: f32) { heat[tid()] *= keep; } };
/// let mut cups = Simulation::new(&Device::cpu(), &kernels);
/// cups.insert("cups", "heat", Array::from_slice(&[80.0_f32, 40.0])?)?;
/// cups.set("keep", 0.5)?;
/// cups.add(Stage::Step, Op::kernel("cool"));
/// cups.stop_when("max(heat) < 15.0");
///
/// assert_eq!(cups.step(100)?, 3);
/// assert_eq!(cups.read::<f32>("heat")?, [10.0, 5.0]);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Resource)]
pub struct Simulation {
    state: State,
    stages: [StageState; 3],
    stop_when: Option<Value>,
    prepared: Vec<Prepared>,
    /// The variables that the compiled programs assume may change. They are specialised to the values and shapes of all
    /// the others.
    varying: Option<HashSet<VariableId>>,
    /// The variables that were changed from outside after compiling, and so are likely to change again.
    changed: HashSet<VariableId>,
    /// For each variable, once the setup has run.
    starts: Vec<Start>,
    splits: Splits,
    profiling: bool,
    fault: Option<Error>,
}

#[derive(Default)]
struct StageState {
    ops: Vec<Op>,
    compiled: Option<Compiled>,
    meters: Vec<Meter>,
}

const STAGES: [Stage; 3] = [Stage::Setup, Stage::Step, Stage::Finish];

impl Simulation {
    /// A simulation with no entities, parameters or operations.
    pub fn new(device: &Device, kernels: &Kernels) -> Simulation {
        Simulation {
            state: State::new(device, kernels),
            stages: Default::default(),
            stop_when: None,
            prepared: Vec::new(),
            varying: None,
            changed: HashSet::new(),
            starts: Vec::new(),
            splits: Splits::default(),
            profiling: false,
            fault: None,
        }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.state.devices.main
    }

    /// The kernels that it was made with.
    pub fn kernels(&self) -> &Kernels {
        &self.state.kernels
    }

    /// Lets every kernel and expression fuse and reorder float operations, and use refined reciprocals.
    pub fn set_fast_math(&mut self, fast_math: bool) {
        self.state.fast_math = fast_math;
        self.forget_plans();
    }

    /// Sends what is printed to `sink`, in whole lines, instead of standard output.
    pub fn on_print(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        if !self.device().is_silent() {
            self.state.console.sinks().print = Box::new(sink);
        }
    }

    /// Sends each warning to `sink` instead of standard error.
    pub fn on_warning(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        if !self.device().is_silent() {
            self.state.console.sinks().warn = Box::new(sink);
        }
    }

    /// Sends a warning of your own to where the simulation's warnings go, unless it has been sent already.
    pub fn warn(&self, warning: impl std::fmt::Display) {
        self.state.console.sinks().warn_once(&warning.to_string());
    }

    /// A function that does what [`Simulation::warn`] does, for another thread.
    #[doc(hidden)]
    pub fn warner(&self) -> impl Fn(&str) + Send + use<> {
        let console = self.state.console.clone();
        move |warning| console.sinks().warn_once(warning)
    }

    /// Makes [`Simulation::compile`] and [`Simulation::prepare`] only check for mistakes, until something runs. A
    /// simulation that will become a [`Batch`] or an [`Objective`](crate::Objective) then compiles nothing that those
    /// will not use.
    #[doc(hidden)]
    pub fn defer_compilation(&mut self) {
        self.state.is_model = true;
    }

    fn stop_deferring(&mut self) {
        if std::mem::take(&mut self.state.is_model) {
            self.forget_plans();
        }
    }

    /// Appends an operation to a stage.
    pub fn add(&mut self, stage: Stage, op: Op) {
        self.stages[stage as usize].ops.push(op);
        self.forget_plans();
    }

    /// Makes [`Simulation::step`] test this condition before each step, and return early when it is true.
    pub fn stop_when(&mut self, condition: impl Into<Value>) {
        self.stop_when = Some(condition.into());
        self.forget_plans();
    }

    /// Binds and compiles every stage now, and reports the first mistake. Running does this automatically when needed.
    pub fn compile(&mut self) -> Result<()> {
        if self.state.is_set_up || self.stages.iter().all(|stage| stage.compiled.is_some()) {
            STAGES[1..].iter().try_for_each(|&stage| self.compile_stage(stage))?;
        } else {
            // Before the setup no `initial(..)` is recorded, so all of this time is that of compiling.
            let earlier = self.state.compile_time;
            let start = Instant::now();
            compile_together(|| STAGES.iter().try_for_each(|&stage| self.compile_stage(stage)))?;
            self.state.compile_time = earlier + start.elapsed();
        }
        (0..self.prepared.len()).try_for_each(|index| self.compile_prepared(index))
    }

    /// Also compiles the kernels that no operation launches: all that are not generic, and all declared instances.
    pub fn compile_all(&mut self) -> Result<()> {
        self.compile()?;
        let start = Instant::now();
        for instance in self.state.kernels.compiler.program.declared_instances().map_err(Error::invalid)? {
            instance.compile(self.state.fast_math).map_err(Error::invalid)?;
        }
        self.state.compile_time += start.elapsed();
        Ok(())
    }

    /// Whether the setup has run, or a checkpoint has taken its place.
    pub fn is_set_up(&self) -> bool {
        self.state.is_set_up
    }

    /// Runs the setup stage, unless that has been done, and then records every `initial(..)`.
    pub fn setup(&mut self) -> Result<()> {
        self.refuse_after_fault()?;
        self.stop_deferring();
        if self.state.is_set_up {
            return Ok(());
        }
        self.compile()?;
        self.run_stage(Stage::Setup, 1, Return::OnceIdle)?;
        self.stages[Stage::Setup as usize].compiled = None;
        self.state.is_set_up = true;
        self.record_starts();
        // Programs that lacked an `initial(..)` are compiled again, which records it.
        let stages = self.stages.iter_mut().map(|stage| &mut stage.compiled);
        for compiled in stages.chain(self.prepared.iter_mut().map(|prepared| &mut prepared.compiled)) {
            compiled.take_if(|compiled| !compiled.missing_initials.is_empty());
        }
        self.compile()
    }

    /// Runs up to `count` steps, running the setup first if necessary, and returns how many it ran. That is fewer only
    /// if the condition of [`Simulation::stop_when`] became true. The device is idle when it returns.
    pub fn step(&mut self, count: u64) -> Result<u64> {
        self.take_steps(count, Return::OnceIdle)
    }

    fn take_steps(&mut self, count: u64, when: Return) -> Result<u64> {
        self.setup()?;
        let before = self.steps();
        if before == 0 {
            self.compile()?;
        }
        let mut reached = before;
        let mut chunks = Chunks::new(count);
        while let Some(chunk) = chunks.next_on(self.device())? {
            self.run_stage(Stage::Step, chunk, when)?;
            let start = std::mem::replace(&mut reached, self.steps());
            if reached - start < chunk {
                break;
            }
        }
        Ok(reached - before)
    }

    /// Runs the finish stage, running the setup first if necessary.
    pub fn finish(&mut self) -> Result<()> {
        self.setup()?;
        self.run_stage(Stage::Finish, 1, Return::OnceIdle)
    }

    /// Runs one operation now.
    pub fn run(&mut self, op: Op) -> Result<()> {
        self.refuse_after_fault()?;
        self.stop_deferring();
        let mut varying = HashSet::new();
        let storage = &self.state.storage;
        find_varying(
            [&op],
            &self.state.kernels.compiler.program,
            &self.state.names,
            &|id| &storage.get(id).0,
            &mut varying,
        );
        let assumptions = Assumptions { varying: &varying, after_setup: true, is_profiled: false };
        let (mut compiled, ()) = self.state.compile(assumptions, |builder| {
            builder.code = Planner::new(builder).stage(std::slice::from_ref(&op))?;
            Ok((None, ()))
        })?;
        varying.into_iter().for_each(|id| self.expect_change(id));
        let result = self.state.run(&mut compiled, 1, Return::OnceIdle);
        self.remember_fault(result)
    }

    /// The number of steps finished.
    pub fn steps(&self) -> u64 {
        self.state.steps()
    }

    /// The time spent so far on lowering and compiling.
    pub fn compile_time(&self) -> Duration {
        self.state.compile_time + self.state.devices.late_compile_time()
    }

    /// The data transferred between the host and a GPU so far.
    pub fn traffic(&self) -> Traffic {
        self.state.devices.traffic()
    }

    fn compile_stage(&mut self, stage: Stage) -> Result<()> {
        if self.stages[stage as usize].compiled.is_some() {
            return Ok(());
        }
        self.find_varying();
        let Simulation { state, stages, stop_when, varying, profiling, .. } = self;
        let StageState { ops, compiled, meters } = &mut stages[stage as usize];
        let varying = varying.get_or_insert_default();
        let assumptions = Assumptions { varying, after_setup: stage != Stage::Setup, is_profiled: *profiling };
        let lower = |builder: &mut Builder| lower_stage(builder, stage, ops, stop_when.as_ref()).map(|()| (None, ()));
        let (mut plan, ()) = state.compile(assumptions, lower)?;
        if *profiling && !state.is_model {
            Meter::carry_over(meters, std::mem::take(&mut plan.meters));
        }
        *compiled = Some(plan);
        Ok(())
    }

    fn run_stage(&mut self, stage: Stage, times: u64, when: Return) -> Result<()> {
        self.compile_stage(stage)?;
        let compiled = self.stages[stage as usize].compiled.as_mut();
        let result = compiled.map_or(Ok(()), |compiled| self.state.run(compiled, times, when));
        self.remember_fault(result)
    }

    fn find_varying(&mut self) {
        if self.varying.is_none() {
            let mut varying = self.changed.clone();
            let storage = &self.state.storage;
            varying.insert(STEP);
            let ops = self.stages.iter().flat_map(|stage| &stage.ops);
            find_varying(
                ops,
                &self.state.kernels.compiler.program,
                &self.state.names,
                &|id| &storage.get(id).0,
                &mut varying,
            );
            self.varying = Some(varying);
        }
    }

    fn forget_plans(&mut self) {
        self.varying = None;
        self.stages.iter_mut().for_each(|stage| stage.compiled = None);
        self.prepared.iter_mut().for_each(|prepared| prepared.compiled = None);
    }

    /// Marks a variable as varying. Programs that were specialised to its value or its shape are compiled once more
    /// without that.
    fn expect_change(&mut self, id: VariableId) {
        if self.varying.as_ref().is_some_and(|varying| !varying.contains(&id)) {
            self.changed.insert(id);
            self.forget_plans();
        }
    }

    fn remember_fault(&mut self, result: Result<()>) -> Result<()> {
        result.inspect_err(|error| self.fault = Some(error.clone()).filter(|error| error.kind() != ErrorKind::Invalid))
    }

    fn known_fault(&self) -> Option<Error> {
        self.fault.clone().or_else(|| self.state.devices.late_fault())
    }

    fn refuse_after_fault(&self) -> Result<()> {
        let Some(fault) = self.known_fault() else { return Ok(()) };
        // Report a cancellation as a fault, since resetting the canceller would not let the simulation continue.
        let fault = fault.change_kind(ErrorKind::Cancelled, ErrorKind::Fault);
        Err(fault.map(|fault| Diagnostic {
            message: format!("the simulation cannot go on after a fault: {}", fault.message),
            ..fault.help("its arrays hold unspecified values, so build a new one")
        }))
    }
}

fn lower_stage(builder: &mut Builder, stage: Stage, ops: &[Op], stop_when: Option<&Value>) -> Result<()> {
    let mut planner = Planner::new(builder);
    builder.code = if stage == Stage::Step { planner.step(ops, stop_when) } else { planner.stage(ops) }?;
    Ok(())
}
