//! `filter`: the elements at which a mask is true, in row-major order.
//!
//! Example: `{ set = "total", to = "total + sum(filter(u, u > 2.2))" }`

use weft_kernels::Type;

use super::function::{Function, Operand, Parameter, Resolved};
use crate::array::{Buffer, invalid};
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Shape, Sharding, Writes};

pub(super) const FUNCTION: Function = Function {
    name: "filter",
    usage: "filter(a, mask)",
    parameters: &[Parameter::Array, Parameter::Array],
    keeps_weak_type: true,
    resolve,
};

fn resolve(operands: &[Operand], _: Option<usize>) -> Result<Resolved> {
    let [array, mask] = [&operands[0], &operands[1]];
    if mask.ty != Type::BOOL || mask.shape.rank() == 0 {
        let error = mask.refuse("a mask is an array of `bool`");
        return Err(error.map(|error| error.help("compare the elements, as in `filter(a, a > 0)`")));
    }
    if let Some((array, mask)) = array.shape.known().zip(mask.shape.known()) {
        check_mask(array, mask)?;
    }
    Ok(Resolved::new(Filter, &array.ty, Shape::Varying(1)))
}

pub(crate) struct Filter;

impl Operation for Filter {
    fn name(&self) -> String {
        "filter".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Replaces,
            derivative: Derivative::Moves(1),
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        check_mask(inputs[0].shape(), inputs[1].shape())?;
        let mask = inputs[1].bytes();
        outputs[0].resize(&[mask.iter().filter(|&&keep| keep != 0).count()])?;
        let mut position = 0;
        let mut filled = 0;
        for run in mask.chunk_by(|a, b| a == b) {
            if run[0] != 0 {
                outputs[0].copy_run(filled, inputs[0], position..position + run.len());
                filled += run.len();
            }
            position += run.len();
        }
        Ok(())
    }
}

fn check_mask(array: &[usize], mask: &[usize]) -> Result<()> {
    if array != mask {
        return Err(invalid(format!("the array has the shape {array:?}, and its mask {mask:?}")));
    }
    Ok(())
}
