//! `update_slice`: a new array, with a patch in place of one block.
//!
//! Example: `{ set = "u", to = "update_slice(u, slice(u, [0], [3]) * rate, [5])" }`

use super::function::{Function, Operand, Parameter, Resolved};
use crate::array::{Buffer, Dims, check_update_slice};
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes, read_counts};

pub(super) const FUNCTION: Function = Function {
    name: "update_slice",
    usage: "update_slice(a, b, [starts])",
    parameters: &[Parameter::Array, Parameter::LikeFirst, Parameter::Corner],
    keeps_weak_type: true,
    resolve,
};

fn resolve(operands: &[Operand], _: Option<usize>) -> Result<Resolved> {
    let array = &operands[0];
    if let Some((dims, patch)) = array.shape.known().zip(operands[1].shape.known()) {
        check_update_slice(dims, patch, &operands[2].corner.clone().unwrap_or_else(|| vec![0; dims.len()]))?;
    }
    Ok(Resolved::new(UpdateSlice, &array.ty, array.shape.clone()))
}

struct UpdateSlice;

impl Operation for UpdateSlice {
    fn name(&self) -> String {
        "update_slice".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Replaces,
            derivative: Derivative::Moves(2),
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        outputs[0].resize(inputs[0].shape())?;
        outputs[0].copy_run(0, inputs[0], 0..inputs[0].len());
        outputs[0].update_slice(inputs[1], &read_counts::<Dims>(inputs[2])?)
    }
}
