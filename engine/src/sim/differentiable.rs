//! A kernel, a procedure or a run as a pure function, with its vector-Jacobian products.

use std::time::Duration;

use weft_kernels::{Diagnostic, Type};

use super::arguments::{Arguments, Given};
use super::pure_call::PureCall;
use super::{Kernels, Simulation};
use crate::array::{AnyArray, Buffer, ElementType, Fit, invalid};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::expr::{Builder, Text, Value};
use crate::gradient::DifferentiableRun;
use crate::program::Slot;

/// A kernel, a procedure or a whole run as a pure function from arrays to arrays, which can be differentiated in
/// reverse mode.
///
/// [`Kernels::differentiable`], [`Simulation::into_differentiable`] and
/// [`Scene::differentiable`](crate::Scene::differentiable) make one. It changes none of its arguments, and prints
/// nothing. New argument values need no recompilation, so keep it between calls.
///
/// ```
/// use weft::{Device, kernels};
///
/// let kernels = kernels! { #[kernel] fn scale(x: &mut Array<f32>, by: f32) { x[tid()] *= by; } };
/// let mut scale = kernels.differentiable("scale", &Device::cpu())?;
/// let x = vec![1.0_f32, 2.0];
/// assert_eq!(scale.call((&x, 3.0_f32))?[0].as_slice::<f32>()?, [3.0, 6.0]);
///
/// let derivatives = scale.vjp((&x, 3.0_f32), [0, 1], &vec![1.0_f32, 10.0])?;
/// assert_eq!(derivatives[0].as_slice::<f32>()?, [3.0, 30.0]);
/// assert_eq!(derivatives[1].as_slice::<f32>()?, [21.0]);
/// # Ok::<(), weft::Error>(())
/// ```
pub struct Differentiable {
    body: Body,
    budget: Option<usize>,
}

enum Body {
    Call(PureCall),
    /// With the name and the type of each input.
    Run(DifferentiableRun, Vec<(String, Type)>),
}

/// What [`Differentiable::output_types`] knows of an array before it is computed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArrayType {
    /// The type of its elements.
    pub element: ElementType,
    /// Its shape, or `None` if that depends on the data.
    pub shape: Option<Vec<usize>>,
}

impl Kernels {
    /// The kernel or the procedure of that name as a pure function, on that device.
    ///
    /// It takes an argument for each parameter, and a `&` may be passed for a `&mut`. Its outputs are the final value
    /// of each `&mut` parameter, followed by a procedure's results. It is compiled at its first use with each
    /// combination of types, shapes and arguments to differentiate by.
    pub fn differentiable(&self, name: impl Into<Text>, device: &Device) -> Result<Differentiable> {
        refuse_shards(device)?;
        let call = PureCall::new(self, name.into(), device)?;
        Ok(Differentiable { body: Body::Call(call), budget: None })
    }
}

impl Simulation {
    /// Makes the expressions in `of` the outputs of a pure function, whose arguments are the parameters and arrays in
    /// `wrt`.
    ///
    /// The run and its inputs are as for [`Simulation::into_objective`]. Each argument replaces the value that its
    /// input would have had, so an array must have that value's type and shape.
    pub fn into_differentiable(
        self,
        of: impl IntoIterator<Item = impl Into<Value>>,
        wrt: impl IntoIterator<Item = impl Into<Text>>,
        steps: u64,
    ) -> Result<Differentiable> {
        self.into_differentiable_with(Vec::<(Text, Value)>::new(), of, wrt, steps)
    }

    /// Like `into_differentiable`, for when some parameters and arrays were computed from the inputs, as in
    /// [`Simulation::into_objective_with`].
    #[doc(hidden)]
    pub fn into_differentiable_with(
        self,
        derived: impl IntoIterator<Item = (impl Into<Text>, impl Into<Value>)>,
        of: impl IntoIterator<Item = impl Into<Value>>,
        wrt: impl IntoIterator<Item = impl Into<Text>>,
        steps: u64,
    ) -> Result<Differentiable> {
        refuse_shards(self.device())?;
        let definitions = self.definitions(derived)?;
        let of: Vec<Value> = of.into_iter().map(Into::into).collect();
        let wrt: Vec<Text> = wrt.into_iter().map(Into::into).collect();
        let location = of.first().ok_or_else(|| invalid("a function needs at least one output"))?.location();
        let mut inputs = Vec::new();
        for name in &wrt {
            inputs.push((name.as_str().to_owned(), self.state.storage.get(self.input(name)?).0.ty().clone()));
        }
        let conclude = |builder: &mut Builder| -> Result<Option<Slot>> {
            for value in &of {
                let term = builder.lower(value)?;
                builder.add_output(term)?;
            }
            Ok(None)
        };
        let run = self.into_run(&definitions, &conclude, &location, &wrt, steps)?;
        Ok(Differentiable { body: Body::Run(run, inputs), budget: None })
    }
}

impl Differentiable {
    /// Launches the kernel over this shape of 1 to 4 axes, instead of over that of its first array.
    pub fn over(mut self, shape: impl AsRef<[usize]>) -> Result<Differentiable> {
        match &mut self.body {
            Body::Call(call) => call.launch_over(shape.as_ref())?,
            Body::Run(..) => return Err(invalid("only a kernel is launched over a shape, and this is a run")),
        }
        Ok(self)
    }

    /// Sets whether later calls of a kernel or a procedure may fuse and reorder float operations. For a run this is an
    /// error, since it keeps its simulation's setting.
    pub fn set_fast_math(&mut self, fast_math: bool) -> Result<()> {
        match &mut self.body {
            Body::Call(call) => call.callee.fast_math = fast_math,
            Body::Run(..) => return Err(invalid("a run takes `fast_math` from its scene or its simulation")),
        }
        Ok(())
    }

    /// Sends each warning about a kernel or a procedure to `sink` instead of standard error. A run's warnings went to
    /// its simulation when it was made.
    pub fn on_warning(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        if let Body::Call(call) = &self.body {
            call.callee.console.sinks().warn = Box::new(sink);
        }
    }

    /// Does what [`Objective::set_memory_budget`](crate::Objective::set_memory_budget) does.
    pub fn set_memory_budget(&mut self, bytes: usize) {
        self.budget = Some(bytes);
    }

    /// Runs the function, and returns its outputs. A single value has rank 0.
    pub fn call<'a>(&mut self, arguments: impl Into<Arguments<'a>>) -> Result<Vec<AnyArray>> {
        let outputs = self.run_for(&arguments.into().lend()?, &[])?.outputs()?;
        Ok(outputs.into_iter().map(AnyArray).collect())
    }

    /// The element type of each argument of a run. A kernel or a procedure has its [signatures](Kernels::signatures)
    /// instead.
    pub fn input_types(&self) -> Option<Vec<ElementType>> {
        let Body::Run(_, inputs) = &self.body else { return None };
        Some(inputs.iter().map(|(_, ty)| ElementType(ty.clone())).collect())
    }

    /// The element type and the shape of each output, without running it.
    ///
    /// A shape may depend on an argument that is passed by value, but never on the contents of an array. So a value
    /// that is not known yet can be passed as a `&mut` of an [`AnyArray`] of rank 0.
    pub fn output_types<'a>(&mut self, arguments: impl Into<Arguments<'a>>) -> Result<Vec<ArrayType>> {
        let arguments = arguments.into().lend()?;
        let types = match &mut self.body {
            Body::Call(call) => call.output_types(&arguments)?,
            Body::Run(..) => self.run_for(&arguments, &[])?.result_types.clone(),
        };
        let types = types
            .into_iter()
            .map(|(ty, shape)| ArrayType { element: ElementType(ty), shape: shape.known().map(<[usize]>::to_vec) });
        Ok(types.collect())
    }

    /// The vector-Jacobian product: the derivative of the outputs' floats, weighted by their seeds and summed, with
    /// respect to the arguments at the positions `wrt`. It runs a forward pass and then a backward pass.
    ///
    /// There is one seed for each output that holds floats. It has that output's type and shape, or is a single float
    /// for all its elements. Each derivative has its argument's shape and type, with 0 for integers. For a run, the
    /// type is the input's.
    pub fn vjp<'a, 'b>(
        &mut self,
        arguments: impl Into<Arguments<'a>>,
        wrt: impl AsRef<[usize]>,
        seeds: impl Into<Arguments<'b>>,
    ) -> Result<Vec<AnyArray>> {
        let arguments = arguments.into().lend()?;
        let wrt = wrt.as_ref();
        for (index, position) in wrt.iter().enumerate() {
            if *position >= arguments.len() {
                return Err(invalid(format!(
                    "there is no argument {position} among {}, counted from 0",
                    arguments.len()
                )));
            } else if wrt[..index].contains(position) {
                return Err(invalid(format!("the derivative by argument {position} is asked for twice")));
            }
        }
        let seeds = seeds.into().lend()?;
        let seeds: Vec<&Buffer> = seeds.iter().map(Given::buffer).collect();
        let budget = self.budget;
        let derivatives = self.run_for(&arguments, wrt)?.product(&seeds, budget)?;
        let mut derivatives: Vec<_> = derivatives.into_iter().map(AnyArray).map(Some).collect();
        Ok(match self.body {
            Body::Call(_) => derivatives.into_iter().flatten().collect(),
            // A run computes the derivatives of all its inputs, so pick the requested ones.
            Body::Run(..) => wrt.iter().filter_map(|&position| derivatives[position].take()).collect(),
        })
    }

    /// The time spent so far on lowering and compiling.
    pub fn compile_time(&self) -> Duration {
        match &self.body {
            Body::Call(call) => call.compile_time + call.callee.devices.late_compile_time(),
            Body::Run(run, _) => run.total_compile_time(),
        }
    }

    fn run_for(&mut self, arguments: &[Given], wrt: &[usize]) -> Result<&mut DifferentiableRun> {
        let (run, inputs) = match &mut self.body {
            Body::Call(call) => return call.run_for(arguments, wrt),
            Body::Run(run, inputs) => (run, inputs),
        };
        if arguments.len() != inputs.len() {
            let names: Vec<&str> = inputs.iter().map(|(name, _)| name.as_str()).collect();
            let error = Diagnostic::error("the arguments do not match the run's inputs");
            return Err(Error::invalid(error.note(format!("it takes, in order: `{}`", names.join("`, `")))));
        }
        let values = arguments.iter().zip(inputs.iter()).map(|(argument, (name, ty))| {
            input_value(argument, ty).map_err(|error| error.map(|error| error.note(format!("for the input `{name}`"))))
        });
        run.replace_inputs(values.collect::<Result<_>>()?);
        Ok(run)
    }
}

/// A value converts to the input's type where it fits.
fn input_value(argument: &Given, ty: &Type) -> Result<Buffer> {
    let given = argument.buffer();
    if given.ty() == ty {
        given.try_clone()
    } else if given.shape().is_empty() {
        let mut converted = Buffer::zeros(ty.clone(), &[])?;
        given.convert_into(&mut converted, Fit::Weak).map(|()| converted)
    } else {
        Err(invalid(format!("expected elements of `{ty}`, found {}", given.summary())))
    }
}

fn refuse_shards(device: &Device) -> Result<()> {
    if device.communicator().is_some() {
        let error = Diagnostic::error("a vector-Jacobian product cannot be sharded");
        return Err(Error::invalid(error.help("use an `Objective`, whose gradient can")));
    }
    Ok(())
}
