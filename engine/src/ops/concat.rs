//! `concat`: one array and then another, along the first axis.
//!
//! Example: `{ set = "total", to = "total + concat(u, u * u)[15]" }`

use crate::array::{Buffer, Dims, invalid};
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, OpenContext, Operation, Rules, Sharding, Writes};

pub(crate) struct Concat;

impl Operation for Concat {
    fn name(&self) -> String {
        "concat".to_owned()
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
        let shape = concat_shape(inputs[0].shape(), inputs[1].shape())?;
        if let Some(mut gpu) = context.device.routines_for(inputs, outputs[0], inputs[0].len() + inputs[1].len()) {
            return gpu.concat(outputs[0], &shape, inputs[0], inputs[1]);
        }
        outputs[0].resize(&shape)?;
        outputs[0].copy_run(0, inputs[0], 0..inputs[0].len());
        outputs[0].copy_run(inputs[0].len(), inputs[1], 0..inputs[1].len());
        Ok(())
    }

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut OpenContext) -> Result<bool> {
        match open_concat_len(inputs[0], inputs[1]).filter(|&len| context.gpu.can_fill(inputs, outputs[0], len)) {
            Some(len) => context.gpu.concat(outputs[0], &[len], inputs[0], inputs[1]).map(|()| true),
            None => Ok(false),
        }
    }
}

/// The upper bound on the length of a concatenation, if both arrays have at most one axis, and at most one has a
/// shortfall.
pub(super) fn open_concat_len(first: &Buffer, second: &Buffer) -> Option<usize> {
    let are_lists = first.shape().len() <= 1 && second.shape().len() <= 1;
    (are_lists && (first.shortfall.is_none() || second.shortfall.is_none())).then(|| first.len() + second.len())
}

/// A single value counts as an array of one.
pub(crate) fn concat_shape(first: &[usize], second: &[usize]) -> Result<Dims> {
    match [first, second].map(|shape| shape.split_first().unwrap_or((&1, &[]))) {
        [(a, rest), (b, same)] if rest == same => Ok([a + b].into_iter().chain(rest.iter().copied()).collect()),
        _ => Err(invalid(format!(
            "`concat` needs shapes that differ only in their first axis, not {first:?} and {second:?}"
        ))),
    }
}
