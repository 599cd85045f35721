//! Compiles and runs the direct launches of one kernel, one at a time, and caches the compiled code.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;
use weft_kernels::passes::Writers;
use weft_kernels::{Argument as ArgumentType, Diagnostic, Location, Parameter, Template, Type, ir};

use super::Kernels;
use super::arguments::{Given, Supplied};
use super::compound::{Built, SpatialTypes};
use crate::array::{Buffer, Dims, Fit, element_count, string_use};
use crate::device::{Compiled, Device, Devices, Launch, Operand, Role};
use crate::error::{Error, Result};
use crate::expr::{Text, at, check_rank, invalid};
use crate::program::Extent;

/// The kernel that a name stands for.
pub(super) struct Definition {
    pub kernels: Kernels,
    pub name: Text,
    pub location: Location,
    pub templates: Vec<Template>,
}

pub(super) struct Launcher {
    pub definition: Arc<Definition>,
    pub devices: Devices,
    /// For the next launch.
    pub fast_math: bool,
    /// Printed text and warnings that have not been forwarded yet.
    pub printed: String,
    pub warnings: Vec<String>,
    pub instances: Vec<Instance>,
    /// A cache of whether the kernels declare a struct of each name.
    declared: HashMap<String, bool>,
    spatial_types: SpatialTypes,
}

pub(super) struct Instance {
    arguments: Vec<ArgumentType>,
    /// How many of the arguments a query supplies.
    columns: usize,
    fast_math: bool,
    pub kernel: Arc<ir::Kernel>,
    /// Keyed by `typical_shape`, most recently used first.
    pub compiled: Vec<(Vec<usize>, Compiled)>,
    /// Which threads write each column. It is set once a query is known to be allowed to supply them. For each column
    /// that only some threads write, `kernel` then has the two extra parameters of `passes::tick_writes`.
    pub writers: Vec<Writers>,
    /// One for each argument that is a grid, a mesh or a `Bvh`, in order.
    pub structures: Vec<Built>,
}

pub(super) type ArgumentTypes = SmallVec<[ArgumentType; 8]>;

const MOST_COMPILED: usize = 32;

/// The shape to compile a launch for. Code is specialised by shape, and the order of its sums may affect the result, so
/// the choice must not depend on earlier launches. Long axes all get much the same code, so they are rounded.
fn typical_shape(shape: &[usize]) -> impl Iterator<Item = usize> {
    shape.iter().map(|&dim| if dim <= 256 { dim } else { 1 << dim.ilog2() })
}

/// The default shape of a launch: that of the first array, or else the rows of the first matrix, or else one thread.
pub(super) fn default_shape(arguments: &[Supplied]) -> Dims {
    let of_array = arguments.iter().find_map(|argument| match argument {
        Supplied::Given(Given::Array(array)) => Some(Dims::from_slice(array.buffer().shape())),
        _ => None,
    });
    let rows = |argument: &Supplied| match argument {
        Supplied::Sparse(parts) => Some(parts[0].buffer().len() - 1),
        _ => None,
    };
    of_array.unwrap_or_else(|| Dims::from_slice(&[arguments.iter().find_map(rows).unwrap_or(1)]))
}

/// An operand for each parameter of the kernel's IR, which takes a spatial structure or a matrix field by field.
pub(super) fn operands<'a>(arguments: &'a mut [Supplied<'_>], structures: &'a [Built]) -> SmallVec<[Operand<'a>; 8]> {
    let mut structures = structures.iter();
    let mut operands = SmallVec::new();
    for argument in arguments {
        match argument {
            Supplied::Given(given) => operands.push(given.operand()),
            Supplied::Spatial(..) => {
                operands.extend(structures.next().expect("`fit` has built it").fields.iter().map(Operand::Read));
            }
            Supplied::Sparse(parts) => operands.extend(parts.iter_mut().map(Given::operand)),
        }
    }
    operands
}

/// What a parameter takes, and what an argument is.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Value,
    Array,
    Spatial,
    Sparse,
}

impl Kind {
    fn of_parameter(parameter: &Parameter) -> Kind {
        match parameter {
            Parameter { is_spatial: true, .. } => Kind::Spatial,
            Parameter { is_sparse: true, .. } => Kind::Sparse,
            Parameter { is_array: true, .. } => Kind::Array,
            _ => Kind::Value,
        }
    }

    fn of_argument(ty: &ArgumentType) -> Kind {
        match ty {
            ArgumentType::Spatial(_) => Kind::Spatial,
            ArgumentType::Sparse(_) => Kind::Sparse,
            ArgumentType::Array(..) => Kind::Array,
            _ => Kind::Value,
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Kind::Value => "a value",
            Kind::Array => "an array",
            Kind::Spatial => "from `Argument::hash_grid`, `mesh` or `bvh`",
            Kind::Sparse => "from `Argument::sparse`",
        }
    }
}

impl Definition {
    /// Converts an argument to the type of its parameter.
    fn fit(&self, argument: &mut Given<'_>, param: &ir::Param) -> Result<()> {
        match argument {
            Given::Value(value) if *value.ty() != param.element => {
                let mut converted = Buffer::zeros(param.element.clone(), &[])?;
                value.convert_into(&mut converted, Fit::Weak).map_err(|error| self.about(param, error))?;
                *value = converted;
            }
            Given::Array(array) => {
                self.check_access(param, array.is_writable())?;
                array.see_as(&param.element);
            }
            Given::Value(_) => {}
        }
        Ok(())
    }

    pub fn check_access(&self, param: &ir::Param, is_writable: bool) -> Result<()> {
        if param.mutable && !is_writable {
            let error = invalid("the kernel writes to an array that was not lent with `&mut`", &self.location);
            return Err(self.about(param, error));
        }
        Ok(())
    }

    fn about(&self, param: &ir::Param, error: Error) -> Error {
        at(error, &self.location).map(|error| error.note(format!("for the parameter `{}`", param.name)))
    }
}

impl Launcher {
    pub fn new(definition: &Arc<Definition>, device: &Device) -> Launcher {
        Launcher {
            definition: definition.clone(),
            devices: Devices::new(device),
            fast_math: false,
            printed: String::new(),
            warnings: Vec::new(),
            instances: Vec::new(),
            declared: HashMap::new(),
            spatial_types: SpatialTypes::default(),
        }
    }

    pub fn launch(&mut self, shape: Option<&[usize]>, arguments: &mut [Supplied<'_>]) -> Result<()> {
        let types = arguments.iter().map(|argument| self.describe(argument)).collect::<Result<ArgumentTypes>>()?;
        let instance = self.instantiate(&types, 0)?;
        let shape = shape.map_or_else(|| default_shape(arguments), Dims::from_slice);
        self.prepare(instance, &shape)?;
        self.fit(instance, 0, arguments)?;
        self.run(instance, &shape, arguments, &mut [])
    }

    pub fn describe(&mut self, argument: &Supplied<'_>) -> Result<ArgumentType> {
        let Definition { kernels, location, .. } = &*self.definition;
        let argument = match argument {
            Supplied::Given(given) => given,
            Supplied::Spatial(kind, inputs) => {
                let ty = self.spatial_types.get(&kernels.compiler.program, *kind, inputs);
                return ty.map(ArgumentType::Spatial).map_err(|error| at(error, location));
            }
            Supplied::Sparse(parts) => {
                return Ok(ArgumentType::Sparse(Box::new(ArgumentType::Value(parts[2].buffer().ty().clone()))));
            }
        };
        let rank = argument.buffer().shape().len();
        match (argument, argument.buffer().ty()) {
            (_, Type::String) => Err(at(string_use("a `String` cannot be passed to a kernel"), location)),
            (Given::Value(_), ty) => Ok(ArgumentType::Value(ty.clone())),
            (_, ty) if (1..=4).contains(&rank) => Ok(ArgumentType::Array(ty.clone(), rank as u8)),
            _ => Err(invalid(format!("a kernel's arrays have 1 to 4 axes, and this has {rank}"), location)),
        }
    }

    /// A component of one field is seen as that field, unless the kernels declare the struct.
    pub fn component_as_seen(&mut self, ty: &Type) -> Type {
        match ty {
            Type::Struct(record) if record.fields.len() == 1 => {
                let is_declared = || self.definition.kernels.element_type(&record.name).is_ok();
                let is_declared = *self.declared.entry(record.name.clone()).or_insert_with(is_declared);
                if is_declared { ty } else { &record.fields[0].1 }.clone()
            }
            _ => ty.clone(),
        }
    }

    /// The index in `instances` of the instance for arguments of these types, the first `columns` of which come from a
    /// query.
    pub fn instantiate(&mut self, types: &[ArgumentType], columns: usize) -> Result<usize> {
        let fast_math = self.fast_math;
        let is_wanted = |it: &Instance| it.fast_math == fast_math && it.columns == columns && it.arguments == types;
        if let Some(index) = self.instances.iter().position(is_wanted) {
            return Ok(index);
        }
        let Definition { name, location, templates, .. } = &*self.definition;
        let fits = |template: &&Template| {
            template.parameters().iter().map(Kind::of_parameter).eq(types.iter().map(Kind::of_argument))
        };
        let overloads: Vec<_> = templates.iter().filter(fits).map(|template| (template, types)).collect();
        if overloads.is_empty() {
            let mut error = Diagnostic::error(format!("the arguments do not match `{}`", name.as_str()));
            for template in templates {
                let describe = |p: &Parameter| format!("`{}` ({})", p.name, Kind::of_parameter(p).in_words());
                let parameters = template.parameters().iter().map(describe);
                error = error.note(format!("it takes, in order: {}", parameters.collect::<Vec<_>>().join(", ")));
            }
            return Err(Error::invalid(error.at(location.clone())));
        }
        let (_, instance) = Template::instantiate(&overloads).map_err(Error::invalid)?;
        self.instances.push(Instance {
            arguments: types.to_vec(),
            columns,
            fast_math,
            kernel: instance.compile(fast_math).map_err(Error::invalid)?,
            compiled: Vec::new(),
            writers: Vec::new(),
            structures: Vec::new(),
        });
        Ok(self.instances.len() - 1)
    }

    /// Moves the code for this shape to the front of the instance's `compiled`, compiling it if necessary.
    pub fn prepare(&mut self, instance: usize, shape: &[usize]) -> Result<()> {
        let location = &self.definition.location;
        let Instance { kernel, compiled, .. } = &mut self.instances[instance];
        element_count(shape).map_err(|error| at(error, location))?;
        if let Some(position) = compiled.iter().position(|(known, _)| typical_shape(shape).eq(known.iter().copied())) {
            compiled[..=position].rotate_right(1);
            return Ok(());
        }
        check_rank(kernel.rank, &Extent::Fixed(shape.to_vec()), &kernel.name, location)?;
        let launch =
            Launch { kernel: kernel.clone(), arguments: (0..kernel.params.len()).collect(), role: Role::Kernel };
        let typical: Vec<usize> = typical_shape(shape).collect();
        let code = self.devices.main.prepare(&[launch], &typical)?;
        self.warnings.extend(self.devices.main.warnings_for(kernel).iter().map(Diagnostic::to_string));
        compiled.truncate(MOST_COMPILED - 1);
        compiled.insert(0, (typical, code));
        Ok(())
    }

    /// Converts arguments to the types of their parameters, and brings their spatial structures up to date. They come
    /// after that many `columns` of a query.
    pub fn fit(&mut self, instance: usize, columns: usize, arguments: &mut [Supplied<'_>]) -> Result<()> {
        let definition = &*self.definition;
        let Instance { arguments: types, kernel, structures, .. } = &mut self.instances[instance];
        let mut next_param = columns;
        let mut next_structure = 0;
        for (argument, ty) in arguments.iter_mut().zip(&types[columns..]) {
            let params = &kernel.params[next_param..];
            next_param += match argument {
                Supplied::Given(given) => definition.fit(given, &params[0]).map(|()| 1)?,
                Supplied::Sparse(parts) => {
                    parts.iter_mut().zip(params).try_for_each(|(part, param)| definition.fit(part, param))?;
                    parts.len()
                }
                Supplied::Spatial(kind, inputs) => {
                    if let ArgumentType::Spatial(ty) = ty
                        && next_structure == structures.len()
                    {
                        structures.push(Built::new(*kind, ty, kernel, next_param)?);
                    }
                    let built = &mut structures[next_structure];
                    next_structure += 1;
                    let location = &definition.location;
                    built.update(*kind, inputs, &self.devices.main, location).map_err(|error| at(error, location))?;
                    built.fields.len()
                }
            };
        }
        Ok(())
    }

    /// Runs the code that was last prepared, and waits for it. `ticks` are for the parameters of `passes::tick_writes`.
    pub fn run(
        &mut self,
        instance: usize,
        shape: &[usize],
        arguments: &mut [Supplied<'_>],
        ticks: &mut [[Buffer; 2]],
    ) -> Result<()> {
        let Instance { compiled, structures, .. } = &mut self.instances[instance];
        let mut operands = operands(arguments, structures);
        operands.extend(ticks.iter_mut().flat_map(|[ticks, tick]| [Operand::Write(ticks), Operand::Read(tick)]));
        let result = compiled[0].1.run(shape, 1, &mut operands, &[None], &mut self.printed);
        let fetched = |()| operands.iter().try_for_each(|operand| operand.buffer().fetch());
        self.devices.settle(result.map_err(|fault| fault.error).and_then(fetched))
    }
}
