//! One launch of a kernel or one call of a procedure, as a run that does not modify its arguments.

use std::time::{Duration, Instant};

use weft_kernels::{Parameter, Scalar, Type};

use super::Kernels;
use super::arguments::Given;
use super::direct_call::{Assumed, Callee, Constants, Instances, Overloads};
use crate::array::{Buffer, has_floats};
use crate::device::{Device, Devices};
use crate::error::{Error, Result};
use crate::expr::{Term, Text, check_rank, invalid, with_help};
use crate::gradient::{DifferentiableRun, compile_run, result_types};
use crate::ops;
use crate::program::{Extent, Kind, Program, Shape, Slot, Storage};

pub(super) struct PureCall {
    pub callee: Callee,
    instances: Instances<Instance>,
    pub compile_time: Duration,
}

struct Instance {
    /// The positions of the arguments that are the run's inputs.
    wrt: Vec<usize>,
    fast_math: bool,
    /// Each argument's slot, or `None` if the run was specialised to its value.
    slots: Vec<Option<Slot>>,
    run: DifferentiableRun,
}

struct Lowered {
    program: Program,
    assumed: Vec<Assumed>,
    slots: Vec<Option<Slot>>,
    input_names: Vec<String>,
}

impl PureCall {
    pub fn new(kernels: &Kernels, name: Text, device: &Device) -> Result<PureCall> {
        let program = &kernels.compiler.program;
        let overloads = match program.procedures(&name.0) {
            Ok(procedures) => Overloads::Procedure(procedures),
            Err(_) => Overloads::Kernel(program.kernels(&name.0).map_err(Error::invalid)?),
        };
        let callee = Callee::new(kernels, name, overloads, device);
        Ok(PureCall { callee, instances: Instances::default(), compile_time: Duration::ZERO })
    }

    pub fn launch_over(&mut self, shape: &[usize]) -> Result<()> {
        let name = &self.callee.name;
        if self.callee.is_procedure() {
            return Err(invalid("only a kernel is launched over a shape, and this is a procedure", &name.location()));
        }
        check_rank(None, &Extent::Fixed(shape.to_vec()), name.as_str(), &name.location())?;
        self.callee.over = Some(shape.to_vec());
        self.instances = Instances::default();
        Ok(())
    }

    /// The run that starts from these arguments, and whose inputs are those at the positions `wrt`.
    pub fn run_for(&mut self, arguments: &[Given], wrt: &[usize]) -> Result<&mut DifferentiableRun> {
        let Instance { slots, run, .. } = self.instance_for(arguments, wrt)?;
        for (slot, argument) in slots.iter().zip(arguments) {
            if let Some(slot) = *slot {
                run.start_with(slot, argument.buffer().try_clone()?);
            }
        }
        Ok(run)
    }

    pub fn output_types(&mut self, arguments: &[Given]) -> Result<Vec<(Type, Shape)>> {
        let mut types = self.instance_for(arguments, &[])?.run.result_types.clone();
        // The general code cannot know a shape such as that of `zeros([n])`. Lowering again with these values as
        // constants determines it.
        if types.iter().any(|(_, shape)| shape.known().is_none())
            && let Ok(specialised) = lower(&self.callee, arguments, &[], Constants::All)
        {
            for ((_, shape), (_, settled)) in types.iter_mut().zip(result_types(&specialised.program)) {
                if shape.known().is_none() {
                    *shape = settled;
                }
            }
        }
        Ok(types)
    }

    fn instance_for(&mut self, arguments: &[Given], wrt: &[usize]) -> Result<&mut Instance> {
        let PureCall { callee, instances, compile_time } = self;
        let suits = |instance: &Instance| instance.wrt == wrt && instance.fast_math == callee.fast_math;
        instances.get(callee, arguments, suits, |constants| {
            let clock = Instant::now();
            let compiled = compile(callee, arguments, wrt, constants);
            *compile_time += clock.elapsed();
            compiled
        })
    }
}

fn compile(
    callee: &Callee,
    arguments: &[Given],
    wrt: &[usize],
    constants: Constants,
) -> Result<(Vec<Assumed>, Instance)> {
    let Lowered { program, assumed, slots, input_names } = lower(callee, arguments, wrt, constants)?;
    let stand_in = |id: usize| Buffer::zeros(arguments[id].buffer().ty().clone(), arguments[id].buffer().shape());
    let devices = Devices::sharing(&callee.devices.main);
    let run = compile_run(program, input_names, stand_in, devices, &callee.kernels.compiler.program)?;
    Ok((assumed, Instance { wrt: wrt.to_vec(), fast_math: callee.fast_math, slots, run }))
}

fn lower(callee: &Callee, arguments: &[Given], wrt: &[usize], constants: Constants) -> Result<Lowered> {
    let storage = |id, name| Storage::Variable { id, name };
    callee.lower(arguments, constants, storage, |mut lowering| {
        lowering.builder.differentiates = true;
        let location = lowering.location();
        let parameters = lowering.parameters;
        let slot_of = |(term, assumed): (&Term, &Assumed)| term.slot().filter(|_| !assumed.is_constant());
        let slots: Vec<Option<Slot>> = lowering.arguments.iter().zip(&lowering.assumed).map(slot_of).collect();
        for (number, &position) in wrt.iter().enumerate() {
            refuse_without_derivative(&parameters[position], &lowering.arguments[position])?;
            let marked = slots[position].into_iter().collect();
            lowering.builder.emit(Kind::call(ops::Input(number), Vec::new(), marked), &location);
        }
        for result in lowering.call()? {
            lowering.builder.add_output(result)?;
        }
        for (slot, _) in slots.iter().zip(parameters).filter(|(_, parameter)| parameter.mutable) {
            lowering.builder.slots[slot.expect("no `&mut` is a constant")].storage = Storage::Output;
        }
        let input_names = wrt.iter().map(|&position| parameters[position].name.clone()).collect();
        Ok(Lowered { program: lowering.builder.finish(None), assumed: lowering.assumed, slots, input_names })
    })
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
