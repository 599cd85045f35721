//! Launches of the functions in `kernels/std`, each compiled when it is first needed.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;
use weft_kernels::ir::Piece;
use weft_kernels::{Location, Namespace, Program, Snippet, Template, Type};

use super::Routines;
use super::workspace::{Instance, Library, Passing};
use crate::array::{Buffer, Shortfall};
use crate::device::{Device, Launch, Operand, Role};
use crate::error::{Error, Result};

/// The function sees an array as a flat `Array`, whatever its rank.
pub(crate) enum Argument<'a> {
    Read(&'a Buffer),
    Write(&'a mut Buffer),
    /// The buffer's bytes, as elements of another type.
    ReadAs(&'a Buffer, &'a Type),
    WriteAs(&'a mut Buffer, &'a Type),
    /// A buffer of one element, on the host or on the GPU.
    Value(&'a Buffer),
    /// An `i32`.
    Count(usize),
    Flag(bool),
}

/// The source location and the note for a launch's faults.
#[derive(Clone, Copy)]
pub(crate) struct Blame<'a> {
    pub location: &'a Location,
    pub note: Option<&'a str>,
}

impl<'a> Argument<'a> {
    fn parameter(&self) -> (Passing, Type) {
        match self {
            Argument::Read(buffer) => (Passing::Read, buffer.ty().clone()),
            Argument::Write(buffer) => (Passing::Write, buffer.ty().clone()),
            Argument::ReadAs(_, ty) => (Passing::Read, (*ty).clone()),
            Argument::WriteAs(_, ty) => (Passing::Write, (*ty).clone()),
            Argument::Value(buffer) => (Passing::Value, buffer.ty().clone()),
            Argument::Count(_) => (Passing::Value, Type::I32),
            Argument::Flag(_) => (Passing::Value, Type::BOOL),
        }
    }

    /// A number or a flag goes into `holder`, which has its type.
    fn into_operand(self, holder: &'a mut Option<Buffer>) -> Operand<'a> {
        let mut hold = |bytes: &[u8]| holder.iter_mut().for_each(|holder| holder.bytes_mut().copy_from_slice(bytes));
        match self {
            Argument::Read(buffer) | Argument::ReadAs(buffer, _) | Argument::Value(buffer) => {
                return Operand::Read(buffer);
            }
            Argument::Write(buffer) | Argument::WriteAs(buffer, _) => return Operand::Write(buffer),
            Argument::Count(count) => hold(&(count as i32).to_ne_bytes()),
            Argument::Flag(flag) => hold(&[flag.into()]),
        }
        Operand::Read(holder.as_ref().expect("each value has a holder"))
    }
}

impl Library {
    fn instance(
        &mut self,
        device: &Device,
        function: &str,
        parameters: &[(Passing, Type)],
        location: Option<&Location>,
    ) -> Result<&mut Instance> {
        let is_wanted =
            |it: &Instance| it.function == function && it.parameters == parameters && it.location.as_ref() == location;
        if let Some(position) = self.instances.iter().position(is_wanted) {
            return Ok(&mut self.instances[position]);
        }
        let start = Instant::now();
        let launch = self.lower(function, parameters, location)?;
        let compiled = device.prepare(&[launch], &[usize::MAX])?;
        self.compile_time += start.elapsed();
        let holder = |(passing, ty): &(Passing, Type)| {
            (*passing == Passing::Value).then(|| Buffer::zeros(ty.clone(), &[])).transpose()
        };
        self.instances.push(Instance {
            function: function.to_owned(),
            parameters: parameters.to_vec(),
            location: location.cloned(),
            compiled,
            holders: parameters.iter().map(holder).collect::<Result<_>>()?,
        });
        Ok(self.instances.last_mut().expect("one has just been added"))
    }

    fn program(&mut self) -> Result<&Program> {
        let no_files = |_: &str| Err(std::io::ErrorKind::NotFound.into());
        let program = self.program.take().map_or_else(|| Program::parse(&[], &no_files), Ok);
        Ok(self.program.insert(program.map_err(Error::invalid)?))
    }

    /// A kernel that passes its parameters on to the function.
    fn lower(&mut self, function: &str, parameters: &[(Passing, Type)], location: Option<&Location>) -> Result<Launch> {
        let list = |item: &dyn Fn(usize) -> String| (0..parameters.len()).map(item).collect::<Vec<_>>().join(", ");
        let declarations = list(&|index| match parameters[index].0 {
            Passing::Value => format!("_a{index}: _T{index}"),
            Passing::Read | Passing::Condition => format!("_a{index}: &Array<_T{index}>"),
            Passing::Write => format!("_a{index}: &mut Array<_T{index}>"),
        });
        let generics = list(&|index| format!("_T{index}"));
        let condition = parameters.iter().position(|(passing, _)| *passing == Passing::Condition);
        let names: Vec<_> = (0..condition.unwrap_or(parameters.len())).map(|index| format!("_a{index}")).collect();
        let test = condition.map(|index| format!("if _a{index}[0] != 0")).unwrap_or_default();
        let call = format!("{test} {{ {function}({}); }}", names.join(", "));
        let name = function.rsplit("::").next().unwrap_or(function);
        let [open, close] = Namespace::BUILTIN.brackets();
        let text = format!("fn {name}<{generics}>({declarations}) {{ {open}{call}{close}; }}");
        let text = match location {
            Some(location) => Snippet::new(text, location.clone()),
            None => Snippet::standalone(&format!("<{name}>"), text),
        };

        let program = self.program()?;
        let types: Vec<Type> = parameters.iter().map(|(_, ty)| ty.clone()).collect();
        let argument = |(passing, ty): &(Passing, Type)| match passing {
            Passing::Value => weft_kernels::Argument::Value(ty.clone()),
            _ => weft_kernels::Argument::Array(ty.clone(), 1),
        };
        let arguments: Vec<_> = parameters.iter().map(argument).collect();
        let template = program.generated(&text, &types).map_err(Error::invalid)?;
        let (_, instance) = Template::instantiate(&[(&template, &arguments)]).map_err(Error::invalid)?;
        let mut kernel = instance.compile(false).map_err(Error::invalid)?;
        // A `panic!` here stands for an operation's own fault, so make its message the same as on the host.
        for message in &mut Arc::make_mut(&mut kernel).messages {
            if let Some(Piece::Text(text)) = message.pieces.first_mut() {
                *text = text.trim_start_matches("`panic!` was reached: ").to_owned();
            }
        }
        Ok(Launch { kernel, arguments: (0..parameters.len()).collect(), role: Role::Kernel })
    }
}

impl Routines<'_> {
    /// Records a 1-D launch. `function` is the path of a built-in, which calls `tid()` itself.
    pub fn launch<const N: usize>(&mut self, function: &str, threads: usize, arguments: [Argument; N]) -> Result<()> {
        self.launch_blaming(None, function, threads, arguments)
    }

    /// Like `launch`, for a function that may fault.
    pub fn launch_blaming<const N: usize>(
        &mut self,
        blame: Option<Blame>,
        function: &str,
        threads: usize,
        arguments: [Argument; N],
    ) -> Result<()> {
        self.record(blame, None, function, threads, arguments)
    }

    /// A conditional launch. It does nothing if `is_wanted` is given and that `i32` is 0 when the GPU reaches it.
    pub fn launch_if<const N: usize>(
        &mut self,
        is_wanted: Option<&Buffer>,
        function: &str,
        threads: usize,
        arguments: [Argument; N],
    ) -> Result<()> {
        self.record(None, is_wanted, function, threads, arguments)
    }

    /// The type that a path among the built-ins names.
    pub fn type_named(&mut self, path: &str) -> Result<Type> {
        let text = Snippet::standalone("<type>", path);
        self.workspace.library.program()?.resolve_type_in(Namespace::BUILTIN, &text).map_err(Error::invalid)
    }

    fn record<const N: usize>(
        &mut self,
        blame: Option<Blame>,
        is_wanted: Option<&Buffer>,
        function: &str,
        threads: usize,
        arguments: [Argument; N],
    ) -> Result<()> {
        if threads == 0 {
            return Ok(());
        }
        let condition = is_wanted.map(|_| (Passing::Condition, Type::I32));
        let parameters: SmallVec<[_; 12]> = arguments.iter().map(Argument::parameter).chain(condition).collect();
        let location = blame.map(|blame| blame.location);
        let Instance { compiled, holders, .. } =
            self.workspace.library.instance(self.device, function, &parameters, location)?;
        let operands = arguments.into_iter().zip(holders).map(|(argument, holder)| argument.into_operand(holder));
        let mut operands: SmallVec<[Operand; 12]> = operands.chain(is_wanted.map(Operand::Read)).collect();
        let note = blame.and_then(|blame| blame.note).map(str::to_owned);
        compiled.run(&[threads], 1, &mut operands, &[note], &mut String::new()).map_err(|fault| fault.error)
    }
}

/// An `i32`, which is 0 where the host knows the length.
pub(super) fn shortfall_argument(shortfall: Option<&Arc<Shortfall>>) -> Argument<'_> {
    shortfall.map_or(Argument::Count(0), |shortfall| Argument::Value(&shortfall.count))
}
