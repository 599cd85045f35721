//! Lowers one direct call on a caller's own arguments to a program, and caches the compiled code.

use std::collections::HashSet;
use std::sync::Arc;

use weft_kernels::{Diagnostic, Location, Parameter, ProcedureInstance, Template, Type};

use super::Kernels;
use super::arguments::Given;
use crate::array::Buffer;
use crate::console::Console;
use crate::device::{Device, Devices};
use crate::error::{Error, Result};
use crate::expr::{
    Bound, Builder, Names, Scope, Supplied, Term, Text, invalid, procedure_argument, refuse_unfit, with_help,
};
use crate::program::{Shape, SlotInfo, Storage, VariableId};

/// The kernel or the procedure that a name stands for, with the settings that its code depends on.
pub(super) struct Callee {
    pub kernels: Kernels,
    pub devices: Devices,
    pub name: Text,
    pub overloads: Overloads,
    /// The shape of a kernel's launch, unless it is that of the first array.
    pub over: Option<Vec<usize>>,
    pub fast_math: bool,
    pub console: Console,
}

pub(super) enum Overloads {
    Kernel(Vec<Template>),
    Procedure(Vec<weft_kernels::Procedure>),
}

/// The overload that fits the arguments.
enum Chosen<'a> {
    Kernel(&'a Template, weft_kernels::Instance),
    Procedure(&'a weft_kernels::Procedure, ProcedureInstance),
}

/// Which of the arguments that are passed by value become constants of the program.
#[derive(Clone, Copy)]
pub(super) enum Constants {
    None,
    Integers,
    All,
}

/// A program that has a slot for each argument, and no instructions yet. A variable's id is its argument's position.
pub(super) struct Lowering<'a> {
    pub builder: Builder<'a>,
    pub parameters: &'a [Parameter],
    pub arguments: Vec<Term>,
    pub assumed: Vec<Assumed>,
    callee: &'a Callee,
    chosen: Chosen<'a>,
}

/// What compiled code assumes about an argument.
pub(super) struct Assumed {
    ty: Type,
    shape: Vec<usize>,
    is_writable: bool,
    /// The bytes of a value that it was compiled for.
    value: Option<Vec<u8>>,
}

/// A cache of the code for the last few kinds of arguments, most recently used first.
pub(super) struct Instances<Code>(Vec<(Vec<Assumed>, Code)>);

const MOST_INSTANCES: usize = 32;

impl Callee {
    pub fn new(kernels: &Kernels, name: Text, overloads: Overloads, device: &Device) -> Callee {
        Callee {
            kernels: kernels.clone(),
            devices: Devices::new(device),
            name,
            overloads,
            over: None,
            fast_math: false,
            console: Console::default(),
        }
    }

    pub fn is_procedure(&self) -> bool {
        matches!(self.overloads, Overloads::Procedure(_))
    }

    /// Chooses the overload, starts a program and passes it to `complete`. `storage` says where an argument's variable
    /// lives.
    pub fn lower<T>(
        &self,
        arguments: &[Given],
        constants: Constants,
        storage: fn(VariableId, Arc<str>) -> Storage,
        complete: impl FnOnce(Lowering) -> Result<T>,
    ) -> Result<T> {
        let chosen = match &self.overloads {
            Overloads::Kernel(templates) => self.choose_kernel(templates, arguments)?,
            Overloads::Procedure(overloads) => self.choose_procedure(overloads, arguments)?,
        };
        let parameters: &[Parameter] = match chosen {
            Chosen::Kernel(template, _) => template.parameters(),
            Chosen::Procedure(procedure, _) => &procedure.parameters,
        };
        refuse_compound(parameters)?;
        let mut names = Names::default();
        parameters.iter().for_each(|parameter| _ = names.add(None, &parameter.name));
        let buffer = |id: VariableId| arguments[id].buffer();
        let varying = HashSet::new();
        let mut builder = Builder::new(Scope {
            compiler: &self.kernels.compiler,
            devices: &self.devices,
            device: &self.devices.main,
            fast_math: self.fast_math,
            names: &names,
            buffer: &buffer,
            varying: &varying,
            initials: None,
        });
        builder.console = Some(self.console.clone());

        let mut terms = Vec::new();
        let mut assumed = Vec::new();
        for (id, (argument, parameter)) in arguments.iter().zip(parameters).enumerate() {
            let buffer = argument.buffer();
            let is_constant = constants.include(argument) && !parameter.mutable;
            let slot = builder.add_slot(if is_constant {
                SlotInfo::constant(buffer.try_clone()?)
            } else {
                SlotInfo { is_reassigned: true, ..SlotInfo::like(buffer, storage(id, parameter.name.as_str().into())) }
            });
            // A number converts to its parameter's type if it fits, unless it is written back to the caller's memory.
            let converts = buffer.shape().is_empty() && !(parameter.mutable && argument.is_writable());
            terms.push(builder.term_of(slot, &parameter.location).weak_if(converts));
            assumed.push(Assumed::of(argument, is_constant));
        }
        complete(Lowering { builder, parameters, arguments: terms, assumed, callee: self, chosen })
    }

    fn choose_procedure<'a>(
        &self,
        overloads: &'a [weft_kernels::Procedure],
        arguments: &[Given],
    ) -> Result<Chosen<'a>> {
        let location = self.name.location();
        let describe = |procedure: &weft_kernels::Procedure| -> Vec<_> {
            let parameter = |index: usize| procedure.parameters.get(index).filter(|_| !procedure.is_open[index]);
            let terms = arguments.iter().map(|argument| Term::like(argument.buffer(), &location));
            terms.enumerate().map(|(index, term)| procedure_argument(&term, parameter(index))).collect()
        };
        let described: Vec<_> = overloads.iter().map(describe).collect();
        let choices: Vec<_> = overloads.iter().zip(described.iter().map(Vec::as_slice)).collect();
        let chosen = self.kernels.compiler.program.instantiate_procedure(&choices, &location).map_err(Error::invalid);
        let (index, instance) = chosen.or_else(|error| refuse_compound(&overloads[0].parameters).and(Err(error)))?;
        Ok(Chosen::Procedure(&overloads[index], instance))
    }

    fn choose_kernel<'a>(&self, templates: &'a [Template], arguments: &[Given]) -> Result<Chosen<'a>> {
        let location = self.name.location();
        let are_arrays = || arguments.iter().map(|argument| !argument.buffer().shape().is_empty());
        let fits = |template: &&Template| {
            let parameters = template.parameters();
            parameters.iter().map(|parameter| parameter.is_array).eq(are_arrays())
                && refuse_compound(parameters).is_ok()
        };
        let fitting: Vec<&Template> = templates.iter().filter(fits).collect();
        let Some(first) = fitting.first() else {
            refuse_compound(templates[0].parameters())?;
            let mut error = Diagnostic::error(format!("the arguments do not match `{}`", self.name.as_str()));
            for template in templates {
                let parameters: Vec<_> = template.parameters().iter().map(|it| it.location.text()).collect();
                error = error.note(format!("it takes, in order: `{}`", parameters.join("`, `")));
            }
            return Err(Error::invalid(error.at(location)));
        };
        let mut types = Vec::new();
        for (argument, parameter) in arguments.iter().zip(first.parameters()) {
            let term = Term::like(argument.buffer(), &location);
            refuse_unfit(parameter, &term, "its argument")?;
            types.push(Bound::Term(term, Vec::new()).argument(parameter));
        }
        let choices: Vec<_> = fitting.iter().map(|&template| (template, &types[..])).collect();
        let (index, instance) = Template::instantiate(&choices).map_err(Error::invalid)?;
        Ok(Chosen::Kernel(fitting[index], instance))
    }
}

/// Rejects spatial and sparse parameters. In a program, a grid follows the array of its points and a matrix follows its
/// pattern, and only a simulation keeps those links.
fn refuse_compound(parameters: &[Parameter]) -> Result<()> {
    let Some(parameter) = parameters.iter().find(|it| it.is_spatial || it.is_sparse) else { return Ok(()) };
    let message = format!("only a scene or a simulation can supply `{}` here", parameter.location.text());
    let help = "a direct call of a procedure, and a pure function of it or of a kernel, take arrays and single values";
    Err(with_help(invalid(message, &parameter.location), help))
}

impl Constants {
    fn include(self, argument: &Given) -> bool {
        match (self, argument) {
            (Constants::Integers, Given::Value(value)) => value.ty().scalar().is_some_and(|scalar| !scalar.is_float()),
            (Constants::All, Given::Value(_)) => true,
            _ => false,
        }
    }
}

impl Lowering<'_> {
    pub fn location(&self) -> Location {
        self.callee.name.location()
    }

    /// Emits the launch or the call, and returns a procedure's results.
    pub fn call(&mut self) -> Result<Vec<Term>> {
        let location = self.location();
        let arguments = self.arguments.iter().cloned();
        match &self.chosen {
            Chosen::Kernel(template, instance) => {
                let bound = arguments.map(|term| Bound::Term(term, Vec::new())).collect();
                let single = Term::like(&Buffer::of_value(false)?, &location);
                let over = self.callee.over.clone().map(|it| (Term { shape: Shape::Known(it), ..single }, Vec::new()));
                self.builder.launch_instance(template, instance, bound, over, &location)?;
                Ok(Vec::new())
            }
            Chosen::Procedure(procedure, instance) => {
                let supplied: Vec<_> = arguments.map(Supplied::Term).collect();
                let results = self.builder.run_procedure(procedure, instance, &supplied, &location)?;
                results.into_iter().flatten().map(|result| result.into_term(&location)).collect()
            }
        }
    }
}

impl Assumed {
    fn of(argument: &Given, is_constant: bool) -> Assumed {
        let buffer = argument.buffer();
        let value = is_constant.then(|| buffer.bytes().to_vec());
        Assumed { ty: buffer.ty().clone(), shape: buffer.shape().to_vec(), is_writable: argument.is_writable(), value }
    }

    pub fn is_constant(&self) -> bool {
        self.value.is_some()
    }

    fn holds(&self, argument: &Given) -> bool {
        let buffer = argument.buffer();
        self.ty == *buffer.ty()
            && self.shape == buffer.shape()
            && self.is_writable == argument.is_writable()
            && self.value.as_ref().is_none_or(|value| value == buffer.bytes())
    }
}

impl<Code> Default for Instances<Code> {
    fn default() -> Self {
        Instances(Vec::new())
    }
}

impl<Code> Instances<Code> {
    /// The code that fits these arguments and satisfies `suits`. It is compiled now if it is not in the cache.
    pub fn get(
        &mut self,
        callee: &Callee,
        arguments: &[Given],
        suits: impl Fn(&Code) -> bool,
        mut compile: impl FnMut(Constants) -> Result<(Vec<Assumed>, Code)>,
    ) -> Result<&mut Code> {
        let fits = |(assumed, code): &(Vec<Assumed>, Code)| {
            suits(code)
                && assumed.len() == arguments.len()
                && assumed.iter().zip(arguments).all(|(assumed, given)| assumed.holds(given))
        };
        match self.0.iter().position(fits) {
            Some(position) => self.0[..=position].rotate_right(1),
            None => {
                let instance = match compile(Constants::None) {
                    // A recursion or an axis may need an integer to be a constant.
                    Err(_) if callee.is_procedure() => compile(Constants::Integers),
                    outcome => outcome,
                }?;
                self.0.truncate(MOST_INSTANCES - 1);
                self.0.insert(0, instance);
            }
        }
        Ok(&mut self.0[0].1)
    }
}
