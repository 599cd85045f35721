//! `sort` and `argsort`, which are stable.
//!
//! Example: `{ set = "u", to = "sort(u * rate) + gather(u, argsort(-u))" }`

use weft_kernels::{Diagnostic, Type};

use super::function::{Function, Operand, Parameter, Resolved};
use crate::array::{Buffer, floats};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::program::{Adjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes};
use crate::spatial;
use crate::spatial::ThreadPool;

pub(super) const SORT: Function = Function {
    name: "sort",
    usage: "sort(a)",
    parameters: &[Parameter::Array],
    keeps_weak_type: true,
    resolve: |operands, _| resolve(Sort::Values, &operands[0]),
};

pub(super) const ARGSORT: Function = Function {
    name: "argsort",
    usage: "argsort(a)",
    parameters: &[Parameter::Array],
    keeps_weak_type: false,
    resolve: |operands, _| resolve(Sort::Positions, &operands[0]),
};

fn resolve(sort: Sort, array: &Operand) -> Result<Resolved> {
    let name = sort.name();
    array.require_one_axis(&name)?;
    if array.ty.as_scalar().is_none() && array.ty != Type::String {
        let error = Diagnostic::error(format!("`{name}` orders scalars or strings, and this is {}", array.summary));
        return Err(Error::invalid(error.help("sort by a key, as in `gather(a, argsort(a.x))`")));
    }
    Ok(Resolved::new(sort, if sort == Sort::Values { &array.ty } else { &Type::I32 }, array.shape.clone()))
}

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Values,
    Positions,
}

impl Operation for Sort {
    fn name(&self) -> String {
        if *self == Sort::Values { "sort" } else { "argsort" }.to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Replaces,
            derivative: if *self == Sort::Values {
                Derivative::Custom { output: 0, rule: self }
            } else {
                Derivative::Zero
            },
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let len = inputs[0].len();
        if let Some(mut gpu) = context.device.routines_for(inputs, outputs[0], len)
            && gpu.can_hold(&Type::I32, len)
        {
            return match self {
                Sort::Values => gpu.sort(outputs[0], inputs[0]),
                Sort::Positions => gpu.sort_by_key(inputs[0], None, outputs[0]),
            };
        }
        let order = spatial::order(&ThreadPool::new(context.device), inputs[0])?;
        *outputs[0] = if *self == Sort::Values { inputs[0].gather(&order)? } else { order };
        Ok(())
    }
}

impl Adjoint for Sort {
    fn reads(&self, _: usize) -> bool {
        true
    }

    fn apply(&self, inputs: &[Saved], seed: &Buffer, device: &Device) -> Result<Vec<f64>> {
        let order = spatial::order(&ThreadPool::new(device), inputs[0].contents())?;
        let keys = floats(inputs[0].contents());
        let mut seeds = floats(seed).into_iter();
        let mut amounts = vec![0.0; keys.len()];
        // Equal keys could have been sorted into any of their places, so each gets the mean of those places' adjoints.
        for tie in order.as_slice::<i32>()?.chunk_by(|&a, &b| keys[a as usize] == keys[b as usize]) {
            let mean = seeds.by_ref().take(tie.len()).sum::<f64>() / tie.len() as f64;
            tie.iter().for_each(|&source| amounts[source as usize] = mean);
        }
        Ok(amounts)
    }
}
