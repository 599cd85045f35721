//! `filter`: the elements at which a mask is true, in row-major order.
//!
//! Example: `{ set = "total", to = "total + sum(filter(u, u > 2.2))" }`

use weft_kernels::Type;

use super::function::{Function, Operand, Parameter, Resolved};
use crate::array::{Buffer, invalid};
use crate::device::NewLength;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, OpenContext, Operation, Rules, Shape, Sharding, Writes};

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

/// The inputs are the array and the mask. A third may hold the mask's `TruePositions`, which a GPU then need not find again.
pub(crate) struct Filter;

/// The output is the `i32` positions at which a mask is true.
pub(crate) struct TruePositions;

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

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        check_mask(inputs[0].shape(), inputs[1].shape())?;
        if let Some(mut gpu) = context.device.routines_for(inputs, outputs[0], inputs[0].len())
            && gpu.can_hold(&Type::I32, inputs[0].len())
        {
            return match inputs.get(2) {
                Some(positions) => gpu.gather(outputs[0], inputs[0], positions),
                None => gpu.filter(outputs[0], inputs[0], inputs[1], NewLength::Awaited),
            };
        }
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

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut OpenContext) -> Result<bool> {
        let [array, mask] = [inputs[0], inputs[1]];
        let gpu = &mut context.gpu;
        if !array.is_shaped_like(mask) || !gpu.can_fill(inputs, outputs[0], array.len()) {
            return Ok(false);
        }
        match inputs.get(2) {
            Some(positions) if positions.shortfall.is_some() => gpu.gather(outputs[0], array, positions)?,
            None if gpu.may_leave_open(mask) => gpu.filter(outputs[0], array, mask, NewLength::Open)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn opens_length(&self) -> bool {
        true
    }
}

impl Operation for TruePositions {
    fn name(&self) -> String {
        "true_positions".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Replaces,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let mask = inputs[0];
        if let Some(mut gpu) = context.device.routines_for(inputs, outputs[0], mask.len()) {
            return gpu.list_true(outputs[0], mask, NewLength::Awaited);
        }
        let positions = || mask.bytes().iter().zip(0_i32..).filter(|(keep, _)| **keep != 0);
        outputs[0].resize(&[positions().count()])?;
        outputs[0].as_mut_slice()?.iter_mut().zip(positions()).for_each(|(target, (_, position))| *target = position);
        Ok(())
    }

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut OpenContext) -> Result<bool> {
        let gpu = &mut context.gpu;
        if !gpu.may_leave_open(inputs[0]) || !gpu.can_fill(inputs, outputs[0], inputs[0].len()) {
            return Ok(false);
        }
        gpu.list_true(outputs[0], inputs[0], NewLength::Open).map(|()| true)
    }

    fn opens_length(&self) -> bool {
        true
    }
}

fn check_mask(array: &[usize], mask: &[usize]) -> Result<()> {
    if array != mask {
        return Err(invalid(format!("the array has the shape {array:?}, and its mask {mask:?}")));
    }
    Ok(())
}
