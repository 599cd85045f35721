//! The data of many copies of a simulation, which share its plans.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use weft_kernels::Diagnostic;

use super::Simulation;
use super::expression::Expression;
use super::state::{Assumptions, Lowered, expression};
use crate::array::Buffer;
use crate::batch::{Column, Data, Draft, Journal, Routine};
use crate::error::{Error, Result};
use crate::expr::{Builder, InitialKey, STEP, Text, Value, VariableId, invalid, with_help};
use crate::plan::{Planner, Stage};
use crate::routine::Output;

/// The most copies in a batch.
pub(super) const MAX_COPIES: usize = 1_000_000;

pub(super) struct Copies {
    /// It plans for the copies, and never runs. Its own arrays only show their types and shapes.
    pub model: Simulation,
    pub journal: Journal,
    count: usize,
    /// One for each variable, and then those of `initials`.
    columns: Vec<Column>,
    versions: Vec<u64>,
    initials: Vec<(InitialKey, usize)>,
    routines: HashMap<Work, Routine>,
    is_set_up: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Work {
    Stage(Stage),
    Prepared(usize),
}

type Lower<'a> = &'a dyn Fn(&Simulation, &mut Builder) -> Result<Lowered<()>>;

impl Simulation {
    pub(super) fn variable_id(&self, name: &str) -> Result<VariableId> {
        self.state.names.find(name, None, &Text::from(name).place())
    }
}

impl Copies {
    /// Each starts as the simulation stands.
    pub fn new(mut model: Simulation, count: usize) -> Result<Copies> {
        model.refuse_after_fault()?;
        if !(1..=MAX_COPIES).contains(&count) {
            let error = Diagnostic::error(format!("a batch cannot have {count} copies"));
            return Err(Error::invalid(error.help(format!("it has 1 to {MAX_COPIES}"))));
        }
        let shared = |id| model.state.storage.get(id).0.try_clone().map(Column::Shared);
        let columns = (0..model.state.names.variables.len()).map(shared).collect::<Result<Vec<_>>>()?;
        // A model that took itself to be set up would record `initial(..)` from its own arrays.
        let is_set_up = std::mem::take(&mut model.state.is_set_up);
        model.defer_compilation();
        let (journal, versions) = (Journal::new(count, model.steps()), vec![0; columns.len()]);
        Ok(Copies {
            model,
            journal,
            count,
            columns,
            versions,
            initials: Vec::new(),
            routines: HashMap::new(),
            is_set_up,
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Gives each copy its own value of a parameter or an array. They have the type and shape of the model's.
    pub fn vary(&mut self, name: &str, values: Vec<Buffer>) -> Result<()> {
        let id = self.model.variable_id(name)?;
        if id == STEP {
            return Err(invalid("`step` is counted by the simulation, and cannot be set", &Text::from(name).place()));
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
            self.routines.clear();
        }
        self.replace(id, Column::Apart(values));
        Ok(())
    }

    fn replace(&mut self, id: VariableId, column: Column) {
        self.columns[id] = column;
        self.versions[id] += 1;
    }

    /// What one copy has now.
    pub fn array(&self, name: &str, copy: usize) -> Result<Buffer> {
        self.model.state.devices.settle(self.columns[self.model.variable_id(name)?].of(copy))
    }

    pub fn column(&self, id: VariableId) -> &Column {
        &self.columns[id]
    }

    pub fn column_of_initial(&self, key: &InitialKey) -> Option<&Column> {
        self.initials.iter().find(|(known, _)| known == key).map(|(_, column)| &self.columns[*column])
    }

    /// Takes saved values in place of the setup. `progress` has each copy's step count, and whether it has stopped.
    pub fn restore(
        &mut self,
        variables: Vec<(VariableId, Column)>,
        initials: Vec<(InitialKey, Column)>,
        progress: &[(u64, bool)],
    ) -> Result<()> {
        for (id, column) in variables {
            if self.model.state.names.variables[id].entity.is_none() {
                // Plans are made for the model's value of each parameter that does not differ.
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
        self.routines.clear();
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
        let running: Vec<bool> = self.journal.entries().iter().map(|entry| !entry.has_stopped).collect();
        if running.contains(&true) {
            self.run(Work::Stage(Stage::Step), count, &running)?;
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
        let (index, expression) = (self.model.prepared.len(), self.model.prepare(value)?);
        let result = self.value(&expression, chosen);
        self.model.prepared.truncate(index);
        self.routines.remove(&Work::Prepared(index));
        result
    }

    /// Passes on what the copies have printed, copy by copy.
    pub fn flush(&mut self) {
        let printed = self.journal.entries().iter_mut().map(|entry| std::mem::take(&mut entry.printed)).collect();
        Output { printed, ..Output::default() }.flush(&self.model.state.console);
    }

    fn run(&mut self, work: Work, rounds: u64, chosen: &[bool]) -> Result<Option<Column>> {
        self.set_counter(chosen)?;
        let is_masked = chosen.contains(&false);
        let mut routine = match self.routines.remove(&work).filter(|routine| routine.suits(&self.columns, is_masked)) {
            Some(routine) => routine,
            None => self.compile(work != Work::Stage(Stage::Setup), is_masked, &|model, builder| match work {
                Work::Prepared(index) => Ok(model.prepared[index].lower(builder)?.without_info()),
                Work::Stage(stage) => {
                    let (mut planner, ops) = (Planner::new(builder, false), &model.stages[stage as usize].ops);
                    let tasks = if stage == Stage::Step {
                        planner.step(ops, model.stop_when.as_ref())
                    } else {
                        planner.tasks(ops)
                    };
                    Ok(Lowered { tasks: tasks?, result: None, info: () })
                }
            })?,
        };
        let result = self.execute(&mut routine, rounds, chosen);
        self.routines.insert(work, routine);
        if let (Work::Stage(_), Err(fault)) = (work, &result) {
            self.model.fault = Some(fault.clone());
        }
        result
    }

    /// Gives `step` the chosen copies' counts. It is shared if they agree.
    fn set_counter(&mut self, chosen: &[bool]) -> Result<()> {
        let steps: Vec<i64> = self.journal.entries().iter().map(|entry| entry.steps as i64).collect();
        let mut counts = steps.iter().zip(chosen).filter(|(_, is_chosen)| **is_chosen).map(|(count, _)| *count);
        let first = counts.next().unwrap_or(0);
        let column = match counts.all(|count| count == first) {
            true => Column::Shared(Buffer::of_value(first)?),
            false => Column::Apart(steps.into_iter().map(Buffer::of_value).collect::<Result<_>>()?),
        };
        self.replace(STEP, column);
        Ok(())
    }

    fn execute(&mut self, routine: &mut Routine, rounds: u64, chosen: &[bool]) -> Result<Option<Column>> {
        let (state, journal) = (&self.model.state, &self.journal);
        let device = &state.devices.main;
        let mut output = Output { lagging: device.is_gpu().then(|| device.clone()), ..Output::default() };
        let data = Data { columns: &mut self.columns, versions: &mut self.versions, journal, output: &mut output };
        let result = device.install(|| routine.run(rounds, chosen, data, &state.devices));
        output.flush(&state.console);
        result
    }

    fn compile(&mut self, after_setup: bool, is_masked: bool, lower: Lower) -> Result<Routine> {
        let mut in_lockstep = true;
        loop {
            self.model.find_varying();
            let (model, start, mut missing) = (&self.model, Instant::now(), Vec::new());
            let varying = model.varying.as_ref().expect("it has just been found");
            let routine = model.state.with_builder(Assumptions { varying, after_setup }, |mut builder| {
                let Lowered { tasks, result, .. } = lower(model, &mut builder)?;
                missing = std::mem::take(&mut builder.missing_initials);
                let steps = tasks.into_iter().flatten().collect();
                let (copies, columns, initials) = (self.count, &self.columns[..], &self.initials[..]);
                let draft = Draft { builder, steps, result, copies, columns, initials };
                match missing.is_empty() {
                    false => Ok(None),
                    true if std::mem::take(&mut in_lockstep) => draft.in_lockstep(&self.journal, is_masked),
                    true => draft.by_turns().map(Some),
                }
            });
            self.model.state.compile_time += start.elapsed();
            match routine? {
                Some(routine) => return Ok(routine),
                None => self.record_initials(&missing)?,
            }
        }
    }

    fn record_initials(&mut self, missing: &[(InitialKey, Value)]) -> Result<()> {
        for (key, value) in missing {
            if self.model.state.initials.contains_key(key) {
                continue;
            } else if !self.is_set_up {
                return Err(invalid("`initial(..)` has no value until the setup has run", &value.place()));
            } else if self.journal.entries().iter().any(|entry| entry.steps > 0) {
                let error = invalid("this was not recorded after the setup, and steps have run since", &value.place());
                return Err(with_help(error, "prepare an expression with this `initial(..)` before making the batch"));
            }
            let mut routine = self.compile(true, false, &|_, builder| {
                builder.inside_initial = true;
                expression(builder, |builder| {
                    let term = builder.lower(value)?;
                    Ok((builder.store(&term)?, ()))
                })
            })?;
            let column = self.execute(&mut routine, 1, &vec![true; self.count])?.expect("an expression has a result");
            let first = column.of(0)?;
            if matches!(&column, Column::Apart(all) if all.iter().any(|other| other.shape() != first.shape())) {
                return Err(invalid("the copies of a batch must agree on the shape of this", &value.place()));
            }
            self.model.state.initials.insert(key.clone(), Arc::new(first));
            self.initials.push((key.clone(), self.columns.len()));
            self.columns.push(column);
            self.versions.push(0);
        }
        Ok(())
    }
}
