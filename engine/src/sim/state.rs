//! A simulation's data, and compiling and running programs over it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use weft_kernels::{Scalar, on_large_stack};

use super::kernels::Kernels;
use crate::array::{AnyArray, Buffer};
use crate::console::Console;
use crate::device::{Device, Devices};
use crate::ecs::{Groups, Storage, Systems};
use crate::error::{Error, Result};
use crate::exec::Meter;
use crate::expr::{Builder, InitialKey, Names, STEP, Scope, Value, invalid, with_help};
use crate::passes::{self, PASSES};
use crate::program::{Slot, VariableId};
use crate::ranks::Communicator;
use bevy_ecs::change_detection::Tick;

/// A variable's state after the setup.
pub(super) struct Start {
    pub last_change: Tick,
    pub shape: Vec<usize>,
}

pub(super) struct State {
    pub devices: Devices,
    pub kernels: Kernels,
    pub fast_math: bool,
    pub names: Names,
    pub storage: Storage,
    pub console: Console,
    pub initials: HashMap<InitialKey, Arc<Buffer>>,
    pub is_set_up: bool,
    /// Whether it only lowers programs for a batch. Its stages and prepared expressions are then checked, and left
    /// empty.
    pub is_model: bool,
    pub compile_time: Duration,
}

/// What lowering may assume.
#[derive(Clone, Copy)]
pub(super) struct Assumptions<'a> {
    pub varying: &'a HashSet<VariableId>,
    /// Whether it runs after the setup, and so may use `initial(..)`.
    pub after_setup: bool,
    pub is_profiled: bool,
}

/// When a run returns, on a GPU.
#[derive(Clone, Copy)]
pub(super) enum Return {
    OnceIdle,
    OnceSubmitted,
}

/// What lowering returns besides instructions: the slot of the result if there is one, and any other information.
pub(super) type Lowered<R> = (Option<Slot>, R);

pub(super) struct Compiled {
    pub systems: Systems,
    /// The rows of its profile, if it has one.
    pub meters: Vec<Meter>,
    result: Option<Slot>,
    /// The shard that runs it, if it may fault on some and not on others.
    communicator: Option<Communicator>,
    /// The uses of `initial(..)` that had no value. If there are any, the program was only compiled to check it, and
    /// must not run.
    pub missing_initials: Vec<(InitialKey, Value)>,
}

impl State {
    pub fn new(device: &Device, kernels: &Kernels) -> State {
        let mut names = Names::default();
        let mut storage = Storage::new();
        let step = names.add(None, "step");
        names.variables[step].is_weak = true;
        storage.add(None, "step", AnyArray(Buffer::of_value(0_i64).expect("memory for one number")));
        State {
            devices: Devices::new(device),
            kernels: kernels.clone(),
            fast_math: false,
            names,
            storage,
            console: if device.is_silent() { Console::silent() } else { Console::default() },
            initials: HashMap::new(),
            is_set_up: false,
            is_model: false,
            compile_time: Duration::ZERO,
        }
    }

    pub fn steps(&self) -> u64 {
        Scalar::I64.read(self.storage.get(STEP).0.bytes())
    }

    /// Lowers and compiles a program. After the setup, the result is ready to run.
    pub fn compile<R: Send>(
        &mut self,
        assumptions: Assumptions,
        lower: impl Fn(&mut Builder) -> Result<Lowered<R>> + Sync,
    ) -> Result<(Compiled, R)> {
        self.compile_on(&self.devices.main.clone(), assumptions, lower)
    }

    /// Like `compile`, for a variant of the main device.
    pub fn compile_on<R: Send>(
        &mut self,
        device: &Device,
        assumptions: Assumptions,
        lower: impl Fn(&mut Builder) -> Result<Lowered<R>> + Sync,
    ) -> Result<(Compiled, R)> {
        let (compiled, info) = self.compile_once(device, assumptions, &lower)?;
        if !self.is_set_up || compiled.missing_initials.is_empty() {
            return Ok((compiled, info));
        }
        self.record_initials(&compiled.missing_initials)?;
        self.compile_once(device, assumptions, &lower)
    }

    fn compile_once<R: Send>(
        &mut self,
        device: &Device,
        assumptions: Assumptions,
        lower: &(dyn Fn(&mut Builder) -> Result<Lowered<R>> + Sync),
    ) -> Result<(Compiled, R)> {
        let start = Instant::now();
        let (mut program, missing_initials, info) = self.with_builder(assumptions, |mut builder| {
            let (result, info) = lower(&mut builder)?;
            let missing_initials = std::mem::take(&mut builder.missing_initials);
            Ok((builder.finish(result), missing_initials, info))
        })?;
        let communicator =
            device.communicator().filter(|_| program.slots.iter().any(|info| info.slab.is_some())).cloned();
        if self.is_model {
            program.body.clear();
        }
        passes::apply(&PASSES, &mut program, device)?;
        let result = program.result;
        let mut groups = Groups::new(program, device, &self.devices, assumptions.is_profiled)?;
        let meters = std::mem::take(&mut groups.meters);
        let systems = Systems::new(groups, &mut self.storage, device, &self.console)?;
        self.compile_time += start.elapsed();
        Ok((Compiled { systems, meters, result, communicator, missing_initials }, info))
    }

    /// Calls `work` with an empty builder.
    pub fn with_builder<R: Send>(
        &self,
        Assumptions { varying, after_setup, .. }: Assumptions,
        work: impl FnOnce(Builder) -> Result<R> + Send,
    ) -> Result<R> {
        // Lowering evaluates constants on the device, and would mistake a fault of the steps in flight for its own.
        if !self.devices.poll()? {
            self.devices.settle(Ok(()))?;
        }
        let storage = &self.storage;
        let buffer = |id| &storage.get(id).0;
        let mut builder = Builder::new(Scope {
            compiler: &self.kernels.compiler,
            devices: &self.devices,
            device: &self.devices.main,
            fast_math: self.fast_math,
            names: &self.names,
            buffer: &buffer,
            varying,
            initials: after_setup.then_some(&self.initials),
        });
        builder.console = Some(self.console.clone());
        // Lowering calls the compiler many times, and each call would otherwise start a thread.
        on_large_stack(|| Ok(work(builder))).map_err(Error::invalid)?
    }

    pub fn run(&mut self, compiled: &mut Compiled, times: u64, when: Return) -> Result<()> {
        if let Some((_, value)) = compiled.missing_initials.first() {
            return Err(invalid("`initial(..)` has no value until the setup has run", &value.location()));
        }
        let outcome = compiled.systems.run(times, &mut self.storage, &self.console);
        let outcome = match when {
            Return::OnceIdle => self.devices.settle(outcome),
            Return::OnceSubmitted => self.devices.leave_in_flight(outcome),
        };
        compiled.communicator.iter().fold(outcome, |outcome, communicator| communicator.agree(outcome))
    }

    /// Runs an expression. On its last use, the result is moved out instead of copied.
    pub fn result(&mut self, compiled: &mut Compiled, is_last_use: bool) -> Result<Buffer> {
        self.run(compiled, 1, Return::OnceIdle)?;
        let slot = compiled.result.expect("an expression has a result");
        let result = compiled.systems.with_last_group(|group| {
            if let Some(id) = group.variable(slot) {
                return self.storage.get(id).0.try_clone();
            }
            if is_last_use && let Some(buffer) = group.temporary_mut(slot) {
                buffer.leave_device()?;
                return Ok(std::mem::replace(buffer, Buffer::of_value(false)?));
            }
            group.buffer(slot).expect("the last group holds the result").try_clone()
        });
        self.devices.settle(result)
    }

    /// Computes a slot once, treating every parameter and shape as a constant with its current value.
    pub fn evaluate<R: Send>(
        &mut self,
        lower: impl Fn(&mut Builder) -> Result<(Slot, R)> + Sync,
    ) -> Result<(Buffer, R)> {
        let assumptions = Assumptions { varying: &HashSet::new(), after_setup: true, is_profiled: false };
        let is_model = std::mem::take(&mut self.is_model);
        let compiled = self.compile(assumptions, |builder| lower(builder).map(|(slot, info)| (Some(slot), info)));
        self.is_model = is_model;
        let (mut compiled, info) = compiled?;
        Ok((self.result(&mut compiled, true)?, info))
    }

    pub fn record_initials(&mut self, missing: &[(InitialKey, Value)]) -> Result<()> {
        for (key, value) in missing {
            if self.initials.contains_key(key) {
                continue;
            }
            if self.steps() > 0 {
                let error =
                    invalid("this was not recorded after the setup, and steps have run since", &value.location());
                return Err(with_help(error, "prepare an expression with this `initial(..)` before the first step"));
            }
            let (buffer, ()) = self.evaluate(|builder| {
                builder.inside_initial = true;
                let term = builder.lower(value)?;
                Ok((builder.store(&term)?, ()))
            })?;
            self.initials.insert(key.clone(), Arc::new(buffer));
        }
        Ok(())
    }
}
