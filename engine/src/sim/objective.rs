//! Plans a whole run for differentiation.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use weft_kernels::{Scalar, Type};

use super::Simulation;
use super::state::State;
use crate::array::{Buffer, string_use};
use crate::error::{Error, Result, never_stopped};
use crate::expr::{Builder, Form, Home, STEP, Scope, Term, Text, Value, VariableId, at, invalid, with_help};
use crate::gradient::{Objective, ProgramBuilder, has_floats};
use crate::plan::{Op, Planner, Stage, find_varying};
use crate::routine::Slot;

impl Simulation {
    /// Makes `of`, an expression of one float, a function of the parameters and arrays in `wrt`.
    ///
    /// It is taken after the setup (unless that has run), that many steps and the finish stage. A parameter counts from
    /// the start, and an array as it stands after the setup. Whatever has no derivative is refused here. If the steps
    /// end before the condition of [`Simulation::stop_when`] is true, that draws a warning.
    pub fn into_objective(
        self,
        of: impl Into<Value>,
        wrt: impl IntoIterator<Item = impl Into<Text>>,
        steps: u64,
    ) -> Result<Objective> {
        self.into_objective_after(&[], &of.into(), &wrt.into_iter().map(Into::into).collect::<Vec<_>>(), steps)
    }

    /// Before the setup, each of `definitions` gives the variable that it names its value again.
    pub(super) fn into_objective_after(
        mut self,
        definitions: &[(String, Op)],
        of: &Value,
        wrt: &[Text],
        steps: u64,
    ) -> Result<Objective> {
        self.refuse_after_fault()?;
        self.refuse_sharded("gradients")?;
        let clock = Instant::now();
        let mut inputs = Vec::new();
        for name in wrt {
            let id = self.input(name)?;
            if inputs.contains(&id) {
                return Err(invalid(format!("`{}` is named twice", name.as_str()), &name.place()));
            }
            inputs.push(id);
        }
        let (program, homes, result) = self.plan_run(definitions, of, &inputs, steps)?;

        let if_never_stopped = self.stop_when.as_ref().map(|condition| never_stopped(condition.place(), steps));
        let State { devices, kernels, names, mut storage, console, compile_time, .. } = self.state;
        let buffers = homes.into_iter().map(|home| match home {
            Home::Variable(id) => Ok(Arc::new(std::mem::replace(&mut storage.get_mut(id).0, Buffer::of_value(false)?))),
            Home::Temporary(buffer) => Ok(Arc::new(buffer)),
            Home::Initial(buffer) => Ok(buffer),
        });
        let structures = (0..names.variables.len()).filter_map(|id| names.spatial(id).cloned()).collect();
        let (start, planning) = (buffers.collect::<Result<_>>()?, clock.elapsed());
        let inputs = wrt.iter().map(|name| name.as_str().to_owned()).collect();
        let mut program = program.finish(start, result, inputs, structures, (devices, &kernels.compiler.program))?;
        program.compile_time += compile_time + planning;
        let mut objective = Objective::new(program, console);
        objective.if_never_stopped = if_never_stopped;
        Ok(objective)
    }

    fn input(&self, text: &Text) -> Result<VariableId> {
        let (names, name, place) = (&self.state.names, text.as_str(), text.place());
        let id = names.find(name, None, &place)?;
        let ty = self.state.storage.get(id).0.ty();
        let help = match ty {
            Type::String => {
                return Err(at(string_use(format!("`{name}` holds `String`s, which have no derivative")), &place));
            }
            _ if ty.leaves().iter().any(|leaf| leaf.scalar == Scalar::F16) => "use `f32`: `f16` is too narrow for one",
            _ if has_floats(ty) => return Ok(id),
            _ if names.variables[id].plain && id != STEP => "to make it a float, write it with a decimal point",
            _ => "only floats have one",
        };
        Err(with_help(invalid(format!("`{name}` holds `{ty}`, which has no derivative"), &place), help))
    }

    fn plan_run(
        &mut self,
        definitions: &[(String, Op)],
        of: &Value,
        inputs: &[VariableId],
        steps: u64,
    ) -> Result<(ProgramBuilder, Vec<Home>, Slot)> {
        self.find_varying();
        let State { devices, kernels, fast_math, names, storage, initials, is_set_up, .. } = &self.state;
        let (buffer, none) = (|id| &storage.get(id).0, HashMap::new());
        let (parameters, arrays): (Vec<_>, Vec<_>) =
            (0..).zip(inputs).partition(|(_, id)| names.variables[**id].entity.is_none());
        let mut varying: HashSet<_> =
            self.varying.iter().flatten().chain(parameters.iter().map(|it| it.1)).copied().collect();
        find_varying(definitions.iter().map(|(_, op)| op), names, &buffer, &mut varying);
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
            Ok::<_, Error>(Planner::new(builder, false).tasks(ops)?.into_iter().flatten())
        };
        let ops = |stage: Stage| &self.stages[stage as usize].ops[..];

        // A parameter is an input from the moment that it has its value.
        let mut program = ProgramBuilder::default();
        let definition_of = |id: VariableId| definitions.iter().position(|(name, _)| *name == names.full_name(id));
        for position in std::iter::once(None).chain((0..definitions.len()).map(Some)) {
            if let Some(position) = position {
                program.once(plan(&mut builder, std::slice::from_ref(&definitions[position].1))?);
            }
            let defined = parameters.iter().filter(|(_, id)| definition_of(**id) == position);
            defined.for_each(|&(number, &id)| program.input(builder.slot_of(id), number));
        }
        program.once(plan(&mut builder, if *is_set_up { &[] } else { ops(Stage::Setup) })?);
        arrays.into_iter().for_each(|(number, &id)| program.input(builder.slot_of(id), number));

        builder.scope.initials = Some(if *is_set_up { initials } else { &none });
        let stepping = Planner::new(&mut builder, false).step(ops(Stage::Step), self.stop_when.as_ref())?;
        let finish = plan(&mut builder, ops(Stage::Finish))?;
        let (result, last) = builder.apart(|builder| one_float(builder, of))?;
        if let Some((_, value)) = builder.missing_initials.first().filter(|_| self.steps() > 0) {
            return Err(invalid("this was not recorded after the setup, and steps have run since", &value.place()));
        }
        program.once(builder.apart(record_initials)?.1);
        program.stepping(steps, stepping.into_iter().flatten());
        program.once(finish.chain(last));
        Ok((program, builder.homes, result))
    }
}

fn one_float(builder: &mut Builder, of: &Value) -> Result<Slot> {
    let term = builder.lower(of)?;
    let term = builder.single(term)?;
    if !term.ty.as_scalar().is_some_and(Scalar::is_float) {
        let error = invalid(format!("a gradient is of one float, and this is {}", term.summary()), &term.place);
        return Err(with_help(error, "reduce it to one, as in `sum(position.length_squared())`"));
    }
    builder.store(&term)
}

/// Fills the stand-in of each `initial(..)`, so that the gradient flows through it too.
fn record_initials(builder: &mut Builder) -> Result<()> {
    builder.inside_initial = true;
    for ((_, value), slot) in std::mem::take(&mut builder.missing_initials).into_iter().zip(builder.stand_ins.clone()) {
        let term = builder.lower(&value)?;
        let target = Term::new(term.ty.clone(), term.shape.clone(), Form::Stored(slot), &term.place);
        if term.shape.known().is_some() {
            builder.assign(&target, term)?
        } else {
            builder.assign_resizing(&target, term)?
        }
    }
    Ok(())
}
