//! One kernel, launched directly on the caller's own memory.

use std::collections::HashMap;
use std::sync::Arc;

use bevy_ecs::query::{ArchetypeFilter, ContiguousQueryData};
use bevy_ecs::system::Query;
use weft_kernels::passes::{Reach, usage};
use weft_kernels::{Diagnostic, Location, Template, Type, ir};

use super::Kernels;
use super::arguments::{Arguments, Given};
use crate::array::{Buffer, Fit, string_use};
use crate::console::{Console, Output};
use crate::device::{Compiled, Device, Devices, Launch, Operand, Role};
use crate::error::{Error, Result};
use crate::expr::check_rank;
use crate::expr::{Text, at, invalid, with_help};
use crate::program::Extent;

/// A kernel to launch outside any simulation, with arguments in the order of its parameters.
///
/// It is compiled at its first launch with each set of argument types, so keep it for the next launch.
pub struct Kernel {
    kernels: Kernels,
    devices: Devices,
    name: Text,
    templates: Vec<Template>,
    instances: Vec<Instance>,
    /// Whether the kernels have a struct of each name that has been asked about.
    declared: HashMap<String, bool>,
    output: Output,
}

struct Instance {
    arguments: Vec<weft_kernels::Argument>,
    kernel: Arc<ir::Kernel>,
    /// By `typical_shape`, the latest first.
    compiled: Vec<(Vec<usize>, Compiled)>,
}

const MOST_COMPILED: usize = 32;

/// The shape to compile a launch for. Code is chosen by shape, and the order of its sums may show in the result, so
/// the choice must not depend on what was launched before. Long axes all get much the same code, and are rounded.
fn typical_shape(shape: &[usize]) -> impl Iterator<Item = usize> {
    shape.iter().map(|&dim| if dim <= 256 { dim } else { 1 << dim.ilog2() })
}

impl Kernels {
    /// The kernel that a name such as `drift` or `fill::<Vec3>` stands for, to launch on that device.
    pub fn kernel(&self, name: impl Into<Text>, device: &Device) -> Result<Kernel> {
        let name = name.into();
        let templates = self.compiler.program.kernels(&name.0).map_err(Error::invalid)?;
        let output = Output::new(Some(Console::default()), device);
        Ok(Kernel {
            kernels: self.clone(),
            devices: Devices::new(device),
            name,
            templates,
            instances: Vec::new(),
            declared: HashMap::new(),
            output,
        })
    }
}

impl Kernel {
    /// Launches it over the shape of its first array, or once if it has none, and waits for it.
    pub fn launch<'a>(&mut self, arguments: impl Into<Arguments<'a>>) -> Result<()> {
        self.run(None, &mut arguments.into().lend()?, 0)
    }

    /// Launches it over a shape of 1 to 4 axes.
    pub fn launch_over<'a>(&mut self, shape: impl AsRef<[usize]>, arguments: impl Into<Arguments<'a>>) -> Result<()> {
        self.run(Some(shape.as_ref()), &mut arguments.into().lend()?, 0)
    }

    /// Runs it in place over an application's own components, with a thread for each entity of the query.
    ///
    /// The query's components are its first arguments, and `rest` are the others. A component of one field, such as
    /// `Position(Vec3)`, is seen as that field unless the kernels declare the struct.
    ///
    /// Each table of the query is a launch of its own. So the kernel may reach these arrays only at `tid()`, and may use
    /// `tid()` for nothing else: any other kernel would see one archetype and miss the rest, and is refused.
    pub fn launch_each<'a, 's, D: ContiguousQueryData, F: ArchetypeFilter>(
        &mut self,
        query: &'a mut Query<'_, 's, D, F>,
        rest: impl Into<Arguments<'a>>,
    ) -> Result<()>
    where
        D::Contiguous<'a, 's>: Into<Arguments<'a>>,
    {
        let tables = query.contiguous_iter_mut().map_err(|_| {
            let error = invalid("a kernel needs components that lie side by side", &self.name.place());
            with_help(error, "keep components that are stored in sparse sets out of the query and its filter")
        })?;
        let mut arguments = rest.into().lend()?;
        for table in tables {
            let columns = table.into().lend()?;
            let count = columns.len();
            arguments.splice(..0, columns);
            self.run(None, &mut arguments, count)?;
            arguments.drain(..count);
        }
        Ok(())
    }

    /// The first `columns` arguments hold only some of a query's entities.
    fn run(&mut self, shape: Option<&[usize]>, arguments: &mut [Given<'_>], columns: usize) -> Result<()> {
        let place = self.name.place();
        let types = arguments.iter().enumerate().map(|(index, argument)| self.describe(argument, index < columns));
        let types = types.collect::<Result<_>>()?;
        let index = self.instantiate(types, arguments, &place)?;
        let Instance { kernel, compiled, .. } = &mut self.instances[index];
        if columns > 0 {
            check_own_index(kernel, columns, &place)?;
        }
        let first_array = arguments.iter().find(|argument| !matches!(argument, Given::Value(_)));
        let shape = shape.or(first_array.map(|array| array.buffer().shape())).unwrap_or(&[1]).to_vec();
        check_rank(kernel.rank, &Extent::Fixed(shape.clone()), &kernel.name, &place)?;

        for (argument, param) in arguments.iter_mut().zip(&kernel.params) {
            let explain =
                |error| at(error, &place).map(|error| error.note(format!("for the parameter `{}`", param.name)));
            match argument {
                Given::Value(value) if *value.ty() != param.element => {
                    let mut converted = Buffer::zeros(param.element.clone(), &[])?;
                    value.convert_into(&mut converted, Fit::Plain).map_err(explain)?;
                    *value = converted;
                }
                Given::Array(array) if param.mutable && !array.is_writable() => {
                    return Err(explain(invalid(
                        "the kernel writes to an array that was not lent with `&mut`",
                        &place,
                    )));
                }
                Given::Array(array) => array.see_as(&param.element),
                Given::Value(_) => {}
            }
        }
        match compiled.iter().position(|(known, _)| typical_shape(&shape).eq(known.iter().copied())) {
            Some(position) => compiled[..=position].rotate_right(1),
            None => {
                let launch =
                    Launch { kernel: kernel.clone(), arguments: (0..arguments.len()).collect(), role: Role::Kernel };
                let typical: Vec<usize> = typical_shape(&shape).collect();
                let code = self.devices.main.prepare(&[launch], &typical)?;
                self.output.warnings.extend(self.devices.main.warnings_for(kernel).iter().map(Diagnostic::to_string));
                compiled.truncate(MOST_COMPILED - 1);
                compiled.insert(0, (typical, code));
            }
        }
        let (_, code) = &mut compiled[0];
        let mut operands: Vec<Operand> = arguments.iter_mut().map(Given::operand).collect();
        let result = code.run(&shape, 1, &mut operands, &[None], &mut self.output.printed);
        self.output.pass_on();
        let fetched = |()| operands.iter().try_for_each(|operand| operand.buffer().fetch());
        self.devices.settle(result.map_err(|fault| fault.error).and_then(fetched))
    }

    fn describe(&mut self, argument: &Given<'_>, is_column: bool) -> Result<weft_kernels::Argument> {
        let (ty, rank) = (argument.buffer().ty(), argument.buffer().shape().len());
        match (argument, ty) {
            (_, Type::String) => Err(at(string_use("a `String` cannot be passed to a kernel"), &self.name.place())),
            (Given::Value(_), _) => Ok(weft_kernels::Argument::Value(ty.clone())),
            (_, Type::Struct(record)) if is_column && record.fields.len() == 1 => {
                let is_declared = || self.kernels.element_type(&record.name).is_ok();
                let is_declared = *self.declared.entry(record.name.clone()).or_insert_with(is_declared);
                Ok(weft_kernels::Argument::Array(if is_declared { ty } else { &record.fields[0].1 }.clone(), 1))
            }
            _ if !(1..=4).contains(&rank) => {
                Err(invalid(format!("a kernel's arrays have 1 to 4 axes, and this has {rank}"), &self.name.place()))
            }
            _ => Ok(weft_kernels::Argument::Array(ty.clone(), rank as u8)),
        }
    }

    fn instantiate(&mut self, types: Vec<weft_kernels::Argument>, given: &[Given], place: &Location) -> Result<usize> {
        if let Some(index) = self.instances.iter().position(|instance| instance.arguments == types) {
            return Ok(index);
        }
        if let Some(component) =
            self.templates.iter().flat_map(Template::parameters).find(|p| p.is_spatial || p.is_sparse)
            && self.templates.len() == 1
        {
            let error = Diagnostic::error(format!("only a `Simulation` can supply `{}`", component.name));
            let help = if component.is_sparse { "see `Simulation::insert_sparse`" } else { "see `Simulation::attach`" };
            return Err(Error::invalid(error.at(component.location.clone()).help(help)));
        }
        let fits = |template: &&Template| {
            let is_array = given.iter().map(|argument| matches!(argument, Given::Array(_)));
            template.parameters().iter().map(|parameter| parameter.is_array).eq(is_array)
        };
        let overloads: Vec<_> = self.templates.iter().filter(fits).map(|template| (template, &types[..])).collect();
        if overloads.is_empty() {
            let mut error = Diagnostic::error(format!("the arguments do not match `{}`", self.name.as_str()));
            for template in &self.templates {
                let kind = |is_array| if is_array { "an array" } else { "a value" };
                let parameters = template.parameters().iter().map(|p| format!("`{}` ({})", p.name, kind(p.is_array)));
                error = error.note(format!("it takes, in order: {}", parameters.collect::<Vec<_>>().join(", ")));
            }
            return Err(Error::invalid(error.at(place.clone())));
        }
        let (_, instance) = Template::instantiate(&overloads).map_err(Error::invalid)?;
        let kernel = instance.compile(false).map_err(Error::invalid)?;
        self.instances.push(Instance { arguments: types, kernel, compiled: Vec::new() });
        Ok(self.instances.len() - 1)
    }
}

/// Refuses a kernel whose result would depend on how the entities are split between tables.
fn check_own_index(kernel: &ir::Kernel, columns: usize, place: &Location) -> Result<()> {
    let refusal = |what: String, place: Location| {
        let help = "over a query, each thread may touch only its own entity; for more, keep the data in an `Array`";
        Err(with_help(invalid(format!("`{}` {what}", kernel.name), &place), help))
    };
    let usages = usage(kernel);
    if let Some((param, _)) =
        kernel.params.iter().zip(&usages[..columns]).find(|(_, usage)| usage.reach() == Reach::Any)
    {
        return refusal(format!("reaches `{}` at an index other than `tid()`", param.name), place.clone());
    }
    let (mut indices, mut misuse) = (Vec::new(), None);
    kernel.body.walk(&mut |inst| match &inst.op {
        ir::Op::ThreadIndex(_) => indices.extend(&inst.results),
        ir::Op::Element { array, .. } if array.index() < columns => {}
        ir::Op::Dim(array, _) if array.index() < columns => misuse = Some(("asks for a component's length", inst.span)),
        op => {
            let mut uses_index = op.blocks().any(|block| block.yields.iter().any(|value| indices.contains(value)));
            op.operands(|value| uses_index |= indices.contains(&value));
            misuse = misuse.or(uses_index.then_some(("uses `tid()` other than to index a component", inst.span)));
        }
    });
    misuse.map_or(Ok(()), |(what, span)| refusal(what.to_owned(), kernel.sources.locate(span)))
}
