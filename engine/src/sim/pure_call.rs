//! One launch of a kernel or one call of a procedure, as a run that leaves its arguments as they are.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use weft_kernels::{Diagnostic, Location, Parameter, ProcedureInstance, Scalar, Template};

use super::Kernels;
use super::arguments::Given;
use super::procedure::{Assumed, choose_overload};
use crate::array::{Buffer, has_floats};
use crate::console::Console;
use crate::device::{Device, Devices};
use crate::error::{Error, Result};
use crate::expr::{Bound, Builder, Names, Scope, Supplied, Term, Text, check_rank, invalid, refuse_unfit, with_help};
use crate::gradient::{Run, compile_run};
use crate::ops;
use crate::program::{Extent, Kind, Shape, Slot, SlotInfo, Storage};

const MOST_INSTANCES: usize = 32;

pub(super) struct PureCall {
    kernels: Kernels,
    pub devices: Devices,
    name: Text,
    overloads: Overloads,
    /// The shape of a kernel's launch, unless it is that of the first array.
    over: Option<Vec<usize>>,
    /// The latest first.
    instances: Vec<Instance>,
    pub compile_time: Duration,
}

enum Overloads {
    Kernel(Vec<Template>),
    Procedure(Vec<weft_kernels::Procedure>),
}

/// The overload that fits the arguments.
enum Callee<'a> {
    Kernel(&'a Template, weft_kernels::Instance),
    Procedure(&'a weft_kernels::Procedure, ProcedureInstance),
}

struct Instance {
    arguments: Vec<Assumed>,
    /// The positions of the arguments that are the run's inputs.
    wrt: Vec<usize>,
    /// For each argument, unless the run was compiled for its value.
    slots: Vec<Option<Slot>>,
    run: Run,
}

impl PureCall {
    pub fn new(kernels: &Kernels, name: Text, device: &Device) -> Result<PureCall> {
        let program = &kernels.compiler.program;
        let overloads = match program.procedures(&name.0) {
            Ok(procedures) => Overloads::Procedure(procedures),
            Err(_) => Overloads::Kernel(program.kernels(&name.0).map_err(Error::invalid)?),
        };
        Ok(PureCall {
            kernels: kernels.clone(),
            devices: Devices::new(device),
            name,
            overloads,
            over: None,
            instances: Vec::new(),
            compile_time: Duration::ZERO,
        })
    }

    pub fn launch_over(&mut self, shape: &[usize]) -> Result<()> {
        let place = self.name.place();
        if matches!(self.overloads, Overloads::Procedure(_)) {
            return Err(invalid("only a kernel is launched over a shape, and this is a procedure", &place));
        }
        check_rank(None, &Extent::Fixed(shape.to_vec()), self.name.as_str(), &place)?;
        self.over = Some(shape.to_vec());
        self.instances.clear();
        Ok(())
    }

    /// The run that starts from these arguments, and whose inputs are those at the positions `wrt`.
    pub fn run_for(&mut self, arguments: &[Given], wrt: &[usize]) -> Result<&mut Run> {
        let fits = |instance: &Instance| {
            instance.wrt == wrt
                && instance.arguments.len() == arguments.len()
                && instance.arguments.iter().zip(arguments).all(|(assumed, given)| assumed.holds(given))
        };
        match self.instances.iter().position(fits) {
            Some(position) => self.instances[..=position].rotate_right(1),
            None => {
                let clock = Instant::now();
                let instance = match self.compile(arguments, wrt, false) {
                    // A recursion or an axis may need an integer to be a constant.
                    Err(_) if matches!(self.overloads, Overloads::Procedure(_)) => self.compile(arguments, wrt, true),
                    outcome => outcome,
                }?;
                self.compile_time += clock.elapsed();
                self.instances.truncate(MOST_INSTANCES - 1);
                self.instances.insert(0, instance);
            }
        }
        let Instance { slots, run, .. } = &mut self.instances[0];
        for (slot, argument) in slots.iter().zip(arguments) {
            if let Some(slot) = *slot {
                run.start_with(slot, argument.buffer().try_clone()?);
            }
        }
        Ok(run)
    }

    fn compile(&self, arguments: &[Given], wrt: &[usize], fixes_integers: bool) -> Result<Instance> {
        let place = self.name.place();
        let callee = match &self.overloads {
            Overloads::Kernel(templates) => self.choose_kernel(templates, arguments)?,
            Overloads::Procedure(overloads) => {
                let (index, instance) = choose_overload(&self.kernels, overloads, arguments, &place)?;
                Callee::Procedure(&overloads[index], instance)
            }
        };
        let parameters: &[Parameter] = match &callee {
            Callee::Kernel(template, _) => template.parameters(),
            Callee::Procedure(procedure, _) => &procedure.parameters,
        };
        let mut names = Names::default();
        parameters.iter().for_each(|parameter| _ = names.add(None, &parameter.name));
        let buffer = |id: usize| arguments[id].buffer();
        let varying = HashSet::new();
        let mut builder = Builder::new(Scope {
            compiler: &self.kernels.compiler,
            devices: &self.devices,
            device: &self.devices.main,
            fast_math: false,
            names: &names,
            buffer: &buffer,
            varying: &varying,
            initials: None,
        });
        builder.console = Some(Console::default());
        builder.differentiates = true;

        let mut assumed = Vec::new();
        let mut slots = Vec::new();
        let mut terms = Vec::new();
        for (id, (argument, parameter)) in arguments.iter().zip(parameters).enumerate() {
            let is_value = matches!(argument, Given::Value(_));
            let is_integer = argument.buffer().ty().scalar().is_some_and(|scalar| !scalar.is_float());
            let is_fixed = fixes_integers && is_value && is_integer && !parameter.mutable;
            let storage = Storage::Variable { id, name: parameter.name.as_str().into() };
            let slot = builder.add_slot(match is_fixed {
                true => SlotInfo::constant(argument.buffer().try_clone()?),
                false => SlotInfo { is_reassigned: true, ..SlotInfo::like(argument.buffer(), storage) },
            });
            assumed.push(Assumed::of(argument, is_fixed));
            slots.push((!is_fixed).then_some(slot));
            terms.push(builder.term_of(slot, &parameter.location).plain_if(is_value));
        }
        for (number, &position) in wrt.iter().enumerate() {
            refuse_without_derivative(&parameters[position], &terms[position])?;
            let marked = slots[position].into_iter().collect();
            builder.emit(Kind::call(ops::Input(number), Vec::new(), marked), &place);
        }
        self.lower(&mut builder, &callee, terms, &place)?;
        for (slot, _) in slots.iter().zip(parameters).filter(|(_, parameter)| parameter.mutable) {
            builder.slots[slot.expect("no `&mut` is fixed")].storage = Storage::Output;
        }

        let inputs = wrt.iter().map(|&position| parameters[position].name.clone()).collect();
        let stand_in = |id: usize| Buffer::zeros(buffer(id).ty().clone(), buffer(id).shape());
        let devices = Devices::sharing(&self.devices.main);
        let run = compile_run(builder.finish(None), inputs, stand_in, devices, &self.kernels.compiler.program)?;
        Ok(Instance { arguments: assumed, wrt: wrt.to_vec(), slots, run })
    }

    fn lower(&self, builder: &mut Builder, callee: &Callee, terms: Vec<Term>, place: &Location) -> Result<()> {
        match callee {
            Callee::Kernel(template, instance) => {
                let bound = terms.into_iter().map(|term| Bound::Term(term, Vec::new())).collect();
                let single = Term::like(&Buffer::of_value(false)?, place);
                let over = self.over.clone().map(|shape| (Term { shape: Shape::Known(shape), ..single }, Vec::new()));
                builder.launch_instance(template, instance, bound, over, place)
            }
            Callee::Procedure(procedure, instance) => {
                let supplied: Vec<_> = terms.into_iter().map(Supplied::Term).collect();
                let results = builder.run_procedure(procedure, instance, &supplied, place)?.unwrap_or_default();
                results.into_iter().try_for_each(|result| builder.add_output(result.into_term(place)?))
            }
        }
    }

    fn choose_kernel<'a>(&self, templates: &'a [Template], arguments: &[Given]) -> Result<Callee<'a>> {
        let place = self.name.place();
        let is_array = |argument: &Given| !matches!(argument, Given::Value(_));
        let fits = |template: &&Template| {
            let parameters = template.parameters();
            parameters.iter().map(|parameter| parameter.is_array).eq(arguments.iter().map(is_array))
                && parameters.iter().all(|parameter| !parameter.is_spatial && !parameter.is_sparse)
        };
        let fitting: Vec<&Template> = templates.iter().filter(fits).collect();
        let Some(first) = fitting.first() else {
            let mut error = Diagnostic::error(format!("the arguments do not match `{}`", self.name.as_str()));
            for template in templates {
                let parameters: Vec<_> = template.parameters().iter().map(|it| it.location.text()).collect();
                error = error.note(format!("it takes, in order: `{}`", parameters.join("`, `")));
            }
            let help =
                "give each an array or a value; for a grid, a mesh or a matrix, use `Simulation::into_differentiable`";
            return Err(Error::invalid(error.at(place).help(help)));
        };
        let mut types = Vec::new();
        for (argument, parameter) in arguments.iter().zip(first.parameters()) {
            let term = Term::like(argument.buffer(), &place).plain_if(!is_array(argument));
            refuse_unfit(parameter, &term, "its argument")?;
            types.push(Bound::Term(term, Vec::new()).argument(parameter));
        }
        let choices: Vec<_> = fitting.iter().map(|&template| (template, &types[..])).collect();
        let (index, instance) = Template::instantiate(&choices).map_err(Error::invalid)?;
        Ok(Callee::Kernel(fitting[index], instance))
    }
}

fn refuse_without_derivative(parameter: &Parameter, argument: &Term) -> Result<()> {
    let ty = &argument.ty;
    let help = match has_floats(ty) {
        true if ty.leaves().iter().any(|leaf| leaf.scalar == Scalar::F16) => "use `f32`: `f16` is too narrow for one",
        true => return Ok(()),
        false => "only floats have one",
    };
    let message = format!("`{}` is given `{ty}`, which has no derivative", parameter.name);
    Err(with_help(invalid(message, &parameter.location), help))
}
