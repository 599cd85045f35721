//! `slice`: the block between two corners. The end is exclusive.
//!
//! Example: `{ set = "total", to = "total + sum(slice(u, [3], [9]))" }`

use super::function::{Function, Operand, Parameter, Resolved};
use crate::array::{Buffer, Dims, slice_shape};
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Shape, Sharding, Writes, read_counts};

pub(super) const FUNCTION: Function = Function {
    name: "slice",
    usage: "slice(a, [starts], [ends])",
    parameters: &[Parameter::Array, Parameter::Corner, Parameter::Corner],
    keeps_weak_type: true,
    resolve,
};

fn resolve(operands: &[Operand], _: Option<usize>) -> Result<Resolved> {
    let array = &operands[0];
    let shape = match (array.shape.known(), &operands[1].corner, &operands[2].corner) {
        (Some(dims), Some(starts), Some(ends)) => Shape::Known(slice_shape(dims, starts, ends)?.to_vec()),
        _ => Shape::Varying(array.shape.rank()),
    };
    Ok(Resolved::new(Slice, &array.ty, shape))
}

struct Slice;

impl Operation for Slice {
    fn name(&self) -> String {
        "slice".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Replaces,
            derivative: Derivative::Moves(1),
            batching: Batching::EachCopy,
            sharding: Sharding::Block,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let array = inputs[0];
        let starts: Dims = read_counts(inputs[1])?;
        let ends: Dims = read_counts(inputs[2])?;
        let Some(mut gpu) = context.device.routines_for(&[array], outputs[0], array.len()) else {
            return array.slice_into(&starts, &ends, outputs[0]);
        };
        let shape = slice_shape(array.shape(), &starts, &ends)?;
        outputs[0].reset(&shape)?;
        gpu.copy_block((outputs[0], &Dims::from_elem(0, shape.len())), (array, &starts), &shape)
    }
}
