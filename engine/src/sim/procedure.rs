//! One procedure, called directly on the caller's own memory.

use std::collections::HashSet;

use weft_kernels::{Location, Parameter, ProcedureInstance, Type};

use super::Kernels;
use super::arguments::{Arguments, Given};
use crate::array::{AnyArray, Buffer};
use crate::console::Console;
use crate::device::{Device, Devices, Operand};
use crate::error::{Error, Result};
use crate::exec::{Executable, Halt};
use crate::expr::{Builder, Names, Scope, Supplied, Term, Text, invalid, procedure_argument};
use crate::passes::{self, PASSES};
use crate::program::{SlotInfo, Storage};

/// A procedure to call outside any simulation, with arguments in the order of its parameters.
///
/// It is compiled at its first call with each set of argument types and shapes, so keep it for the next call.
pub struct Procedure {
    kernels: Kernels,
    devices: Devices,
    name: Text,
    overloads: Vec<weft_kernels::Procedure>,
    /// The latest first.
    instances: Vec<Instance>,
}

const MOST_INSTANCES: usize = 32;

struct Instance {
    arguments: Vec<Assumed>,
    /// It is lent the arguments, and then the results.
    executable: Executable,
    results: Vec<Buffer>,
}

/// What an instance takes for granted of an argument.
pub(super) struct Assumed {
    ty: Type,
    shape: Vec<usize>,
    is_writable: bool,
    /// The bytes of a value that it was compiled for.
    value: Option<Vec<u8>>,
}

impl Assumed {
    pub fn of(argument: &Given, fixes_value: bool) -> Assumed {
        let buffer = argument.buffer();
        let value = fixes_value.then(|| buffer.bytes().to_vec());
        Assumed { ty: buffer.ty().clone(), shape: buffer.shape().to_vec(), is_writable: argument.is_writable(), value }
    }

    pub fn holds(&self, argument: &Given) -> bool {
        let buffer = argument.buffer();
        self.ty == *buffer.ty()
            && self.shape == buffer.shape()
            && self.is_writable == argument.is_writable()
            && self.value.as_ref().is_none_or(|value| value == buffer.bytes())
    }
}

impl Kernels {
    /// The procedure that a name such as `relax` or `solvers::relax::<f64>` stands for, to call on that device.
    pub fn procedure(&self, name: impl Into<Text>, device: &Device) -> Result<Procedure> {
        let name = name.into();
        let overloads = self.compiler.program.procedures(&name.0).map_err(Error::invalid)?;
        Ok(Procedure { kernels: self.clone(), devices: Devices::new(device), name, overloads, instances: Vec::new() })
    }
}

impl Procedure {
    /// Runs it and waits for it. It gives an array for each result, of rank 0 for a single value.
    ///
    /// For a `&mut` of a single value, lend an array or a slice of one element.
    pub fn call<'a>(&mut self, arguments: impl Into<Arguments<'a>>) -> Result<Vec<AnyArray>> {
        let mut arguments = arguments.into().lend()?;
        let fits = |instance: &Instance| {
            instance.arguments.len() == arguments.len()
                && instance.arguments.iter().zip(&arguments).all(|(it, given)| it.holds(given))
        };
        match self.instances.iter().position(fits) {
            Some(position) => self.instances[..=position].rotate_right(1),
            None => {
                // A recursion or an axis may need an integer to be a constant.
                let instance = self.compile(&arguments, false).or_else(|_| self.compile(&arguments, true))?;
                self.instances.truncate(MOST_INSTANCES - 1);
                self.instances.insert(0, instance);
            }
        }
        let Instance { executable, results, .. } = &mut self.instances[0];
        let lent = executable.variables.clone();
        let operands = arguments.iter_mut().map(Given::operand).chain(results.iter_mut().map(Operand::Write));
        let outcome = executable.run(1, |lend| {
            for (id, operand) in operands.enumerate() {
                if let Some(&(slot, ..)) = lent.iter().find(|(_, other, _)| *other == id) {
                    lend(slot, operand, true);
                }
            }
        });
        executable.output.pass_on();
        let outcome = if let Err(Halt::Failed(error)) = outcome { Err(error) } else { Ok(()) };
        let fetched = outcome.and_then(|()| {
            arguments.iter().try_for_each(|argument| argument.buffer().fetch())?;
            results.iter().map(|result| result.try_clone().map(AnyArray)).collect()
        });
        self.devices.settle(fetched)
    }

    fn compile(&self, arguments: &[Given], fixes_integers: bool) -> Result<Instance> {
        let place = self.name.place();
        let is_fixed = |argument: &Given| {
            let is_integer = argument.buffer().ty().scalar().is_some_and(|scalar| !scalar.is_float());
            fixes_integers && is_integer && matches!(argument, Given::Value(_))
        };
        let (index, instance) = choose_overload(&self.kernels, &self.overloads, arguments, &place)?;
        let procedure = &self.overloads[index];

        let mut names = Names::default();
        procedure.parameters.iter().for_each(|parameter| _ = names.add(None, &parameter.name));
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
        let console = Console::default();
        builder.console = Some(console.clone());
        let mut supplied = Vec::new();
        for (id, (argument, parameter)) in arguments.iter().zip(&procedure.parameters).enumerate() {
            supplied.push(Supplied::Term(supply(&mut builder, id, argument, parameter, is_fixed(argument))?));
        }
        let mut results = Vec::new();
        for result in builder.run_procedure(procedure, &instance, &supplied, &place)?.unwrap_or_default() {
            let term = result.into_term(&place)?;
            results.push(deliver(&mut builder, arguments.len() + results.len(), term, &place)?);
        }

        let mut program = builder.finish(None);
        passes::apply(&PASSES, &mut program, &self.devices.main)?;
        let mut executable = Executable::compile(program, &self.devices.main)?;
        executable.output.console = Some(console);
        let arguments = arguments.iter().map(|argument| Assumed::of(argument, is_fixed(argument))).collect();
        Ok(Instance { arguments, executable, results })
    }
}

/// The position of the overload that fits the arguments, and its instance for them.
pub(super) fn choose_overload(
    kernels: &Kernels,
    overloads: &[weft_kernels::Procedure],
    arguments: &[Given],
    place: &Location,
) -> Result<(usize, ProcedureInstance)> {
    let described = overloads.iter().map(|procedure| {
        let parameter = |position: usize| procedure.parameters.get(position).filter(|_| !procedure.is_open[position]);
        let terms = arguments.iter().map(|argument| Term::like(argument.buffer(), place));
        terms.enumerate().map(|(position, term)| procedure_argument(&term, parameter(position))).collect()
    });
    let described: Vec<Vec<_>> = described.collect();
    let choices: Vec<_> = overloads.iter().zip(described.iter().map(Vec::as_slice)).collect();
    kernels.compiler.program.instantiate_procedure(&choices, place).map_err(Error::invalid)
}

fn supply(builder: &mut Builder, id: usize, argument: &Given, parameter: &Parameter, is_fixed: bool) -> Result<Term> {
    let place = &parameter.location;
    if parameter.mutable && !argument.is_writable() {
        return Err(invalid(
            format!("the procedure writes to `{}`, which was not lent with `&mut`", parameter.name),
            place,
        ));
    }
    let info = match is_fixed {
        true => SlotInfo::constant(argument.buffer().try_clone()?),
        false => {
            let storage = Storage::Borrowed { id, name: parameter.name.as_str().into() };
            SlotInfo { is_reassigned: true, ..SlotInfo::like(argument.buffer(), storage) }
        }
    };
    let slot = builder.add_slot(info);
    // A number converts to its parameter's type where it fits.
    Ok(builder.term_of(slot, place).plain_if(matches!(argument, Given::Value(_))))
}

/// Leaves a result in the variable `id`, and gives a buffer to lend for that.
fn deliver(builder: &mut Builder, id: usize, result: Term, place: &Location) -> Result<Buffer> {
    let info = SlotInfo::temporary(result.ty.clone(), result.shape.clone(), place);
    let buffer = info.allocate()?;
    let slot = builder.add_slot(SlotInfo {
        storage: Storage::Variable { id, name: "result".into() },
        is_reassigned: true,
        ..info
    });
    let target = builder.term_of(slot, place);
    builder.assign_in_its_shape(&target, result)?;
    Ok(buffer)
}
