//! The data of many copies of a simulation, which share its compiled programs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use weft_kernels::Diagnostic;

use super::expression::Expression;
use super::state::Assumptions;
use super::{Simulation, lower_stage};
use crate::array::Buffer;
use crate::batch::{Column, Data, Journal, Runner};
use crate::device::{Chunks, Device};
use crate::error::{Error, Result};
use crate::exec::Meter;
use crate::expr::{Builder, InitialKey, STEP, Text, Value, invalid, with_help};
use crate::plan::Stage;
use crate::program::{Program, Slot, Storage, VariableId};

/// The maximum number of copies in a batch.
pub(super) const MAX_COPIES: usize = 1_000_000;

pub(super) struct Copies {
    /// The simulation that lowers programs for the copies. It never runs, and its own arrays only supply their types
    /// and shapes.
    pub model: Simulation,
    pub journal: Journal,
    count: usize,
    /// One for each variable, and then those of `initials`.
    columns: Vec<Column>,
    versions: Vec<u64>,
    initials: Vec<(InitialKey, usize)>,
    runners: HashMap<Work, Runner>,
    is_set_up: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Work {
    Stage(Stage),
    Prepared(usize),
}

type Lower<'a> = &'a (dyn Fn(&Simulation, &mut Builder) -> Result<Option<Slot>> + Sync);

impl Simulation {
    pub(super) fn variable_id(&self, name: &str) -> Result<VariableId> {
        self.state.names.find(name, None, &Text::from(name).location())
    }
}

impl Copies {
    /// Every copy starts in the simulation's current state.
    pub fn new(mut model: Simulation, count: usize) -> Result<Copies> {
        model.refuse_after_fault()?;
        if !(1..=MAX_COPIES).contains(&count) {
            let error = Diagnostic::error(format!("a batch cannot have {count} copies"));
            return Err(Error::invalid(error.help(format!("it has 1 to {MAX_COPIES}"))));
        }
        let shared = |id| model.state.storage.get(id).0.try_clone().map(Column::Shared);
        let columns = (0..model.state.names.variables.len()).map(shared).collect::<Result<Vec<_>>>()?;
        // If the model counted as set up, it would record `initial(..)` from its own arrays.
        let is_set_up = std::mem::take(&mut model.state.is_set_up);
        model.defer_compilation();
        let journal = Journal::new(count, model.steps());
        let versions = vec![0; columns.len()];
        Ok(Copies {
            model,
            journal,
            count,
            columns,
            versions,
            initials: Vec::new(),
            runners: HashMap::new(),
            is_set_up,
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Gives each copy its own value of a parameter or an array. The values must have the type and shape of the
    /// model's.
    pub fn vary(&mut self, name: &str, values: Vec<Buffer>) -> Result<()> {
        let id = self.model.variable_id(name)?;
        if id == STEP {
            return Err(invalid(
                "`step` is counted by the simulation, and cannot be set",
                &Text::from(name).location(),
            ));
        }
        if let Column::Shared(old) = &self.columns[id]
            && values
                .iter()
                .all(|new| (new.shape(), new.bytes(), new.strings()) == (old.shape(), old.bytes(), old.strings()))
        {
            return Ok(());
        }
        if self.model.state.names.variables[id].entity.is_none() && self.model.changed.insert(id) {
            self.model.forget_plans();
            self.runners.clear();
        }
        self.replace(id, Column::Separate(values));
        Ok(())
    }

    fn replace(&mut self, id: VariableId, column: Column) {
        self.columns[id] = column;
        self.versions[id] += 1;
    }

    /// One copy's current value of an array or a parameter.
    pub fn array(&self, name: &str, copy: usize) -> Result<Buffer> {
        self.model.state.devices.settle(self.columns[self.model.variable_id(name)?].of(copy))
    }

    pub fn column(&self, id: VariableId) -> &Column {
        &self.columns[id]
    }

    pub fn column_of_initial(&self, key: &InitialKey) -> Option<&Column> {
        self.initials.iter().find(|(known, _)| known == key).map(|(_, column)| &self.columns[*column])
    }

    /// Restores saved values instead of running the setup. `progress` has each copy's step count, and whether it has
    /// stopped.
    pub fn restore(
        &mut self,
        variables: Vec<(VariableId, Column)>,
        initials: Vec<(InitialKey, Column)>,
        progress: &[(u64, bool)],
    ) -> Result<()> {
        for (id, column) in variables {
            if self.model.state.names.variables[id].entity.is_none() {
                // Programs are specialised to the model's value of each parameter that is the same in all copies.
                self.model.state.storage.get_mut(id).0 = column.of(0)?;
                self.model.changed.extend((!column.is_shared()).then_some(id));
            }
            self.replace(id, column);
        }
        self.model.state.initials.clear();
        self.initials.clear();
        for (key, column) in initials {
            self.model.state.initials.insert(key.clone(), Arc::new(column.of(0)?));
            self.initials.push((key, self.columns.len()));
            self.columns.push(column);
            self.versions.push(0);
        }
        for (entry, &(steps, has_stopped)) in self.journal.entries().iter_mut().zip(progress) {
            entry.steps = steps;
            entry.has_stopped = has_stopped;
        }
        self.is_set_up = true;
        self.runners.clear();
        self.model.forget_plans();
        self.model.compile()?;
        self.record_missing_initials()
    }

    /// Checks every stage, and runs the setup, unless that has been done.
    pub fn setup(&mut self) -> Result<()> {
        self.model.refuse_after_fault()?;
        if self.is_set_up {
            return Ok(());
        }
        self.model.compile()?;
        self.run(Work::Stage(Stage::Setup), 1, &vec![true; self.count])?;
        self.is_set_up = true;
        self.record_missing_initials()
    }

    fn record_missing_initials(&mut self) -> Result<()> {
        let stages = self.model.stages.iter().map(|stage| &stage.compiled);
        let plans = stages.chain(self.model.prepared.iter().map(|prepared| &prepared.compiled)).flatten();
        let missing: Vec<_> = plans.flat_map(|plan| plan.missing_initials.clone()).collect();
        self.record_initials(&missing)
    }

    /// Runs up to `count` steps of each copy that has not stopped.
    pub fn step(&mut self, count: u64) -> Result<()> {
        self.setup()?;
        let mut chunks = Chunks::new(count);
        while let Some(chunk) = chunks.next_on(self.model.device())? {
            let running: Vec<bool> = self.journal.entries().iter().map(|entry| !entry.has_stopped).collect();
            if !running.contains(&true) {
                break;
            }
            self.run(Work::Stage(Stage::Step), chunk, &running)?;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.setup()?;
        self.run(Work::Stage(Stage::Finish), 1, &vec![true; self.count]).map(drop)
    }

    /// The value of an expression that the model has prepared, for the chosen copies, of which there is at least one.
    pub fn value(&mut self, expression: &Expression, chosen: &[bool]) -> Result<Column> {
        let index = self.model.position_of(expression)?;
        Ok(self.run(Work::Prepared(index), 1, chosen)?.expect("an expression has a result"))
    }

    /// The value of any expression, for the chosen copies.
    pub fn eval(&mut self, value: Value, chosen: &[bool]) -> Result<Column> {
        let index = self.model.prepared.len();
        let expression = self.model.prepare(value)?;
        let result = self.value(&expression, chosen);
        self.model.prepared.truncate(index);
        self.runners.remove(&Work::Prepared(index));
        result
    }

    /// Forwards what the copies have printed, copy by copy.
    pub fn flush(&mut self) {
        let printed: String =
            self.journal.entries().iter_mut().map(|entry| std::mem::take(&mut entry.printed)).collect();
        self.model.state.console.print(&printed);
    }

    fn run(&mut self, work: Work, times: u64, chosen: &[bool]) -> Result<Option<Column>> {
        self.set_counter(chosen)?;
        let is_masked = chosen.contains(&false);
        let mut runner = match self.runners.remove(&work).filter(|runner| runner.suits(&self.columns, is_masked)) {
            Some(runner) => runner,
            None => self.compile_work(work, is_masked)?,
        };
        let result = self.execute(&mut runner, times, chosen);
        self.runners.insert(work, runner);
        if let (Work::Stage(_), Err(fault)) = (work, &result) {
            self.model.fault = Some(fault.clone());
        }
        result
    }

    /// Sets `step` to the chosen copies' step counts. It is a shared value if they all agree.
    fn set_counter(&mut self, chosen: &[bool]) -> Result<()> {
        let steps: Vec<i64> = self.journal.entries().iter().map(|entry| entry.steps as i64).collect();
        let mut counts = steps.iter().zip(chosen).filter(|(_, is_chosen)| **is_chosen).map(|(count, _)| *count);
        let first = counts.next().unwrap_or(0);
        let column = match counts.all(|count| count == first) {
            true => Column::Shared(Buffer::of_value(first)?),
            false => Column::Separate(steps.into_iter().map(Buffer::of_value).collect::<Result<_>>()?),
        };
        self.replace(STEP, column);
        Ok(())
    }

    fn execute(&mut self, runner: &mut Runner, times: u64, chosen: &[bool]) -> Result<Option<Column>> {
        let state = &self.model.state;
        let data = Data {
            columns: &mut self.columns,
            versions: &mut self.versions,
            journal: &self.journal,
            console: &state.console,
        };
        runner.run(times, chosen, data, &state.devices)
    }

    fn compile_work(&mut self, work: Work, is_masked: bool) -> Result<Runner> {
        let devices = &self.model.state.devices;
        let device = if let Work::Prepared(_) = work { devices.for_occasional_code() } else { devices.main.clone() };
        let mut runner =
            self.compile(&device, work != Work::Stage(Stage::Setup), is_masked, &|model, builder| match work {
                Work::Prepared(index) => Ok(model.prepared[index].lower(builder)?.0),
                Work::Stage(stage) => {
                    lower_stage(builder, stage, &model.stages[stage as usize].ops, model.stop_when.as_ref())
                        .map(|()| None)
                }
            })?;
        if let (Work::Stage(stage), true) = (work, self.model.profiling) {
            let mut meters = runner.executable.code.profile();
            if let Some(first) = meters.first_mut().filter(|_| !runner.is_in_lockstep()) {
                first.notes.push("the copies run one after another, so each one's runs are counted".to_owned());
            }
            Meter::carry_over(&mut self.model.stages[stage as usize].meters, meters);
        }
        Ok(runner)
    }

    fn compile(&mut self, device: &Device, after_setup: bool, is_masked: bool, lower: Lower) -> Result<Runner> {
        loop {
            self.model.find_varying();
            let start = Instant::now();
            let model = &self.model;
            let varying = model.varying.as_ref().expect("it has just been found");
            let assumptions = Assumptions { varying, after_setup, is_profiled: false };
            let (mut program, missing) = model.state.with_builder(assumptions, |mut builder| {
                let result = lower(model, &mut builder)?;
                let missing = std::mem::take(&mut builder.missing_initials);
                Ok((builder.finish(result), missing))
            })?;
            if missing.is_empty() {
                self.lend_initials(&mut program);
                let runner = Runner::new(program, &self.columns, self.count, is_masked, device);
                self.model.state.compile_time += start.elapsed();
                return runner;
            }
            self.record_initials(&missing)?;
        }
    }

    /// Makes a program read each `initial(..)` from its column.
    fn lend_initials(&self, program: &mut Program) {
        for (key, column) in &self.initials {
            let recorded = &self.model.state.initials[key];
            let is_it = |storage: &Storage| matches!(storage, Storage::Initial(value) if Arc::ptr_eq(value, recorded));
            let uses: Vec<Slot> =
                (0..program.slots.len()).filter(|&slot| is_it(&program.slots[slot].storage)).collect();
            let Some(&first) = uses.first() else { continue };
            program.slots[first].storage =
                Storage::Variable { id: *column, name: format!("initial({})", key.0).into() };
            let merged = |slot: Slot| if uses.contains(&slot) { first } else { slot };
            program.body.iter_mut().for_each(|instruction| instruction.rename(&merged));
            program.result = program.result.map(merged);
        }
    }

    fn record_initials(&mut self, missing: &[(InitialKey, Value)]) -> Result<()> {
        for (key, value) in missing {
            if self.model.state.initials.contains_key(key) {
                continue;
            } else if !self.is_set_up {
                return Err(invalid("`initial(..)` has no value until the setup has run", &value.location()));
            } else if self.journal.entries().iter().any(|entry| entry.steps > 0) {
                let error =
                    invalid("this was not recorded after the setup, and steps have run since", &value.location());
                return Err(with_help(error, "prepare an expression with this `initial(..)` before making the batch"));
            }
            let mut runner = self.compile(&self.model.device().clone(), true, false, &|_, builder| {
                builder.inside_initial = true;
                let term = builder.lower(value)?;
                builder.store(&term).map(Some)
            })?;
            let column = self.execute(&mut runner, 1, &vec![true; self.count])?.expect("an expression has a result");
            let first = column.of(0)?;
            if matches!(&column, Column::Separate(all) if all.iter().any(|other| other.shape() != first.shape())) {
                return Err(invalid("the copies of a batch must agree on the shape of this", &value.location()));
            }
            self.model.state.initials.insert(key.clone(), Arc::new(first));
            self.initials.push((key.clone(), self.columns.len()));
            self.columns.push(column);
            self.versions.push(0);
        }
        Ok(())
    }
}
