//! Lowers a whole run to one program, for differentiation.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use weft_kernels::{Location, Scalar, Type};

use super::Simulation;
use super::state::State;
use crate::array::{Buffer, has_floats, string_use};
use crate::error::{Result, never_stopped};
use crate::expr::{Builder, STEP, Scope, Text, Value, at, invalid, with_help};
use crate::gradient::{DifferentiableRun, Objective, compile_run};
use crate::ops;
use crate::plan::{Op, Planner, Stage, find_varying};
use crate::program::{Block, Kind, Loop, Program, Slot, SlotInfo, VariableId};

/// Lowers what is evaluated at the end of a run. It returns the slot of the result, or else adds outputs.
type Conclusion<'a> = &'a dyn Fn(&mut Builder) -> Result<Option<Slot>>;

impl Simulation {
    /// Makes an objective: the expression `of`, which must be a single float, as a function of the parameters and
    /// arrays in `wrt`.
    ///
    /// It is evaluated after the setup (unless that has run), `steps` steps and the finish stage. A parameter is an
    /// input from the start, while for an array the input is its contents after the setup. Anything that has no
    /// derivative is rejected here. There is a warning if the steps end before the condition of
    /// [`Simulation::stop_when`] is true.
    pub fn into_objective(
        self,
        of: impl Into<Value>,
        wrt: impl IntoIterator<Item = impl Into<Text>>,
        steps: u64,
    ) -> Result<Objective> {
        self.into_objective_after(&[], &of.into(), &wrt.into_iter().map(Into::into).collect::<Vec<_>>(), steps)
    }

    /// Before the setup, each of `definitions` recomputes the variable that it names.
    pub(super) fn into_objective_after(
        self,
        definitions: &[(String, Op)],
        of: &Value,
        wrt: &[Text],
        steps: u64,
    ) -> Result<Objective> {
        let if_never_stopped = self.stop_when.as_ref().map(|condition| never_stopped(condition.location(), steps));
        let console = self.state.console.clone();
        let run =
            self.into_run(definitions, &|builder| one_float(builder, of).map(Some), &of.location(), wrt, steps)?;
        let mut objective = Objective::new(run, console);
        objective.if_never_stopped = if_never_stopped;
        Ok(objective)
    }

    pub(super) fn into_run(
        mut self,
        definitions: &[(String, Op)],
        conclude: Conclusion,
        location: &Location,
        wrt: &[Text],
        steps: u64,
    ) -> Result<DifferentiableRun> {
        self.refuse_after_fault()?;
        let clock = Instant::now();
        let mut inputs = Vec::new();
        for name in wrt {
            let id = self.input(name)?;
            if inputs.contains(&id) {
                return Err(invalid(format!("`{}` is named twice", name.as_str()), &name.location()));
            }
            inputs.push(id);
        }
        let program = self.plan_run(definitions, conclude, location.clone(), &inputs, steps)?;

        let planning = clock.elapsed();
        let State { devices, kernels, mut storage, compile_time, .. } = self.state;
        let take = |id| Ok(std::mem::replace(&mut storage.get_mut(id).0, Buffer::of_value(false)?));
        let inputs = wrt.iter().map(|name| name.as_str().to_owned()).collect();
        let mut run = compile_run(program, inputs, take, devices, &kernels.compiler.program)?;
        run.compile_time += compile_time + planning;
        Ok(run)
    }

    pub(super) fn input(&self, text: &Text) -> Result<VariableId> {
        let names = &self.state.names;
        let name = text.as_str();
        let location = text.location();
        if let Some(matrix) = names.find_sparse(name, None, &location) {
            return Ok(matrix.values);
        }
        let id = names.find(name, None, &location)?;
        let ty = self.state.storage.get(id).0.ty();
        let help = match ty {
            Type::String => {
                return Err(at(string_use(format!("`{name}` holds `String`s, which have no derivative")), &location));
            }
            _ if ty.leaves().iter().any(|leaf| leaf.scalar == Scalar::F16) => "use `f32`: `f16` is too narrow for one",
            _ if has_floats(ty) => return Ok(id),
            _ if names.variables[id].is_weak && id != STEP => "to make it a float, write it with a decimal point",
            _ => "only floats have one",
        };
        Err(with_help(invalid(format!("`{name}` holds `{ty}`, which has no derivative"), &location), help))
    }

    fn plan_run(
        &mut self,
        definitions: &[(String, Op)],
        conclude: Conclusion,
        location: Location,
        inputs: &[VariableId],
        steps: u64,
    ) -> Result<Program> {
        self.find_varying();
        let State { devices, kernels, fast_math, names, storage, initials, is_set_up, .. } = &self.state;
        let buffer = |id| &storage.get(id).0;
        let none = HashMap::new();
        let (parameters, arrays): (Vec<_>, Vec<_>) =
            (0..).zip(inputs).partition(|(_, id)| names.variables[**id].entity.is_none());
        let mut varying: HashSet<_> =
            self.varying.iter().flatten().chain(parameters.iter().map(|it| it.1)).copied().collect();
        find_varying(definitions.iter().map(|(_, op)| op), &kernels.compiler.program, names, &buffer, &mut varying);
        let mut builder = Builder::new(Scope {
            compiler: &kernels.compiler,
            devices,
            device: &devices.main,
            fast_math: *fast_math,
            names,
            buffer: &buffer,
            varying: &varying,
            initials: None,
        });
        builder.differentiates = true;
        let plan = |builder: &mut Builder, ops: &[Op]| {
            Planner::new(builder).stage(ops).map(|block| builder.code.extend(block))
        };
        let ops = |stage: Stage| &self.stages[stage as usize].ops[..];

        // A parameter is an input from the moment that it has its value.
        let definition_of = |id: VariableId| definitions.iter().position(|(name, _)| *name == names.full_name(id));
        for position in std::iter::once(None).chain((0..definitions.len()).map(Some)) {
            if let Some(position) = position {
                plan(&mut builder, std::slice::from_ref(&definitions[position].1))?;
            }
            let mut defined = parameters.iter().filter(|(_, id)| definition_of(**id) == position);
            defined.try_for_each(|&(number, &id)| mark_input(&mut builder, id, number, &location))?;
        }
        plan(&mut builder, if *is_set_up { &[] } else { ops(Stage::Setup) })?;
        arrays.into_iter().try_for_each(|(number, &id)| mark_input(&mut builder, id, number, &location))?;

        // The uses of `initial(..)` are known only once everything after the setup has been lowered.
        builder.scope.initials = Some(if *is_set_up { initials } else { &none });
        let (result, after_setup) = builder.capture_code(|builder| {
            let step = Planner::new(builder).step(ops(Stage::Step), self.stop_when.as_ref())?;
            repeat(builder, step, steps, &location)?;
            plan(builder, ops(Stage::Finish))?;
            conclude(builder)
        })?;
        if let Some((_, value)) = builder.missing_initials.first().filter(|_| self.steps() > 0) {
            return Err(invalid("this was not recorded after the setup, and steps have run since", &value.location()));
        }
        record_initials(&mut builder)?;
        builder.code.extend(after_setup);
        Ok(builder.finish(result))
    }
}

fn mark_input(builder: &mut Builder, id: VariableId, number: usize, location: &Location) -> Result<()> {
    // The inputs of a matrix are its stored entries, so it must have its pattern by now.
    if let Some(matrix) = builder.scope.names.sparse(id) {
        builder.sparse_component(matrix, location)?;
    }
    let slot = builder.slot_of(id)?;
    builder.emit(Kind::call(ops::Input(number), Vec::new(), vec![slot]), location);
    Ok(())
}

fn repeat(builder: &mut Builder, body: Block, times: u64, location: &Location) -> Result<()> {
    let limit = builder.add_slot(SlotInfo::constant(Buffer::of_value(i64::try_from(times).unwrap_or(i64::MAX))?));
    let (counter, _) = builder.counter(location)?;
    let steps = Loop { limit, counter, while_true: None, until: None, body, may_run_out: true, blocking: None };
    builder.emit(Kind::Loop(Box::new(steps)), location);
    Ok(())
}

fn one_float(builder: &mut Builder, of: &Value) -> Result<Slot> {
    let term = builder.lower(of)?;
    let term = builder.single(term)?;
    if !term.ty.as_scalar().is_some_and(Scalar::is_float) {
        let error = invalid(format!("a gradient is of one float, and this is {}", term.summary()), &term.location);
        return Err(with_help(error, "reduce it to one, as in `sum(position.length_squared())`"));
    }
    builder.store(&term)
}

/// Computes the placeholder of each `initial(..)`, so that the gradient flows through it too.
fn record_initials(builder: &mut Builder) -> Result<()> {
    builder.inside_initial = true;
    for ((_, value), slot) in std::mem::take(&mut builder.missing_initials).into_iter().zip(builder.stand_ins.clone()) {
        let term = builder.lower(&value)?;
        let target = builder.term_of(slot, &term.location);
        if term.shape.known().is_some() {
            builder.assign(&target, term)?
        } else {
            builder.assign_resizing(&target, term)?
        }
    }
    Ok(())
}
