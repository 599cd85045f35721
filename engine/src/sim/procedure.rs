//! One procedure, called directly on the caller's own memory.

use weft_kernels::Location;

use super::Kernels;
use super::arguments::{Arguments, Given};
use super::direct_call::{Assumed, Callee, Constants, Instances, Overloads};
use crate::array::{AnyArray, Buffer};
use crate::device::{Device, Operand};
use crate::error::{Error, Result};
use crate::exec::{Executable, Halt};
use crate::expr::{Builder, Term, Text, invalid};
use crate::passes::{self, PASSES};
use crate::program::{SlotInfo, Storage};

/// A procedure to call outside any simulation, with arguments in the order of its parameters.
///
/// It is compiled at its first call with each combination of argument types and shapes, so keep it between calls.
///
/// ```
/// use weft::{Device, kernels};
///
/// let kernels = kernels! {
///     #[procedure]
///     fn normalise(weights: &mut Array<f32>) -> f32 {
///         let total = sum(weights);
///         *weights /= total;
///         total
///     }
/// };
/// let mut weights = vec![1.0_f32, 3.0];
/// let results = kernels.procedure("normalise", &Device::cpu())?.call(&mut weights)?;
/// assert_eq!(results[0].as_slice::<f32>()?, [4.0]);
/// assert_eq!(weights, [0.25, 0.75]);
/// # Ok::<(), weft::Error>(())
/// ```
pub struct Procedure {
    callee: Callee,
    instances: Instances<Instance>,
}

struct Instance {
    /// It borrows the arguments, followed by the results.
    executable: Executable,
    results: Vec<Buffer>,
    fast_math: bool,
}

impl Kernels {
    /// The procedure that a name such as `relax` or `solvers::relax::<f64>` stands for, to call on that device.
    pub fn procedure(&self, name: impl Into<Text>, device: &Device) -> Result<Procedure> {
        let name = name.into();
        let overloads = Overloads::Procedure(self.compiler.program.procedures(&name.0).map_err(Error::invalid)?);
        Ok(Procedure { callee: Callee::new(self, name, overloads, device), instances: Instances::default() })
    }
}

impl Procedure {
    /// Sets whether later calls may fuse and reorder float operations, as a scene's `fast_math` does.
    pub fn set_fast_math(&mut self, fast_math: bool) {
        self.callee.fast_math = fast_math;
    }

    /// Sends what a call prints to `sink`, in whole lines, instead of standard output.
    pub fn on_print(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        self.callee.console.sinks().print = Box::new(sink);
    }

    /// Sends each warning to `sink` instead of standard error.
    pub fn on_warning(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        self.callee.console.sinks().warn = Box::new(sink);
    }

    /// Runs it and waits for it to finish. Returns an array for each result, of rank 0 for a single value.
    ///
    /// For a `&mut` of a single value, pass an array or a slice of one element.
    pub fn call<'a>(&mut self, arguments: impl Into<Arguments<'a>>) -> Result<Vec<AnyArray>> {
        let mut arguments = arguments.into().lend()?;
        let callee = &self.callee;
        let suits = |instance: &Instance| instance.fast_math == callee.fast_math;
        let Instance { executable, results, .. } =
            self.instances.get(callee, &arguments, suits, |constants| compile(callee, &arguments, constants))?;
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
        callee.devices.settle(fetched)
    }
}

fn compile(callee: &Callee, arguments: &[Given], constants: Constants) -> Result<(Vec<Assumed>, Instance)> {
    let storage = |id, name| Storage::Borrowed { id, name };
    let (mut program, assumed, results) = callee.lower(arguments, constants, storage, |mut lowering| {
        let mut pairs = lowering.parameters.iter().zip(arguments);
        if let Some((parameter, _)) = pairs.find(|(parameter, argument)| parameter.mutable && !argument.is_writable()) {
            let message = format!("the procedure writes to `{}`, which was not lent with `&mut`", parameter.name);
            return Err(invalid(message, &parameter.location));
        }
        let location = lowering.location();
        let mut results = Vec::new();
        for result in lowering.call()? {
            results.push(deliver(&mut lowering.builder, arguments.len() + results.len(), result, &location)?);
        }
        Ok((lowering.builder.finish(None), lowering.assumed, results))
    })?;
    passes::apply(&PASSES, &mut program, &callee.devices.main)?;
    let mut executable = Executable::compile(program, &callee.devices.main)?;
    executable.output.console = Some(callee.console.clone());
    Ok((assumed, Instance { executable, results, fast_math: callee.fast_math }))
}

/// Stores a result in the variable `id`, and returns a buffer to lend for that variable.
fn deliver(builder: &mut Builder, id: usize, result: Term, location: &Location) -> Result<Buffer> {
    let info = SlotInfo::temporary(result.ty.clone(), result.shape.clone(), location);
    let buffer = info.allocate()?;
    let slot = builder.add_slot(SlotInfo {
        storage: Storage::Variable { id, name: "result".into() },
        is_reassigned: true,
        ..info
    });
    let target = builder.term_of(slot, location);
    builder.assign_in_its_shape(&target, result)?;
    Ok(buffer)
}
