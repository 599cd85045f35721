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

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let [array, patch] = [inputs[0], inputs[1]];
        let starts: Dims = read_counts(inputs[2])?;
        if let Some(mut gpu) = context.device.routines_for(&[array, patch], outputs[0], array.len()) {
            check_update_slice(array.shape(), patch.shape(), &starts)?;
            outputs[0].reset(array.shape())?;
            gpu.copy(outputs[0], 0, array)?;
            return gpu.copy_block((outputs[0], &starts), (patch, &Dims::from_elem(0, starts.len())), patch.shape());
        }
        outputs[0].resize(array.shape())?;
        outputs[0].copy_run(0, array, 0..array.len());
        outputs[0].update_slice(patch, &starts)
    }
}
