//! Gives an array another shape. Its contents are then unspecified.
//!
//! Example: `{ set = "spare", to = "slice(u, [0], [step + 2]) * rate", resize = true }`

use crate::array::{Buffer, Dims};
use crate::error::Result;
use crate::program::{
    Batching, Context, Derivative, Effect, OpenContext, Operation, Rules, Sharding, Writes, read_counts,
};

pub(crate) enum Resize {
    /// To the shape of the input.
    Like,
    /// To the dimensions that the input holds, as `i64`s.
    To,
}

impl Operation for Resize {
    fn name(&self) -> String {
        match self {
            Resize::Like => "resize_like",
            Resize::To => "resize_to",
        }
        .to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Replaces,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        match self {
            Resize::Like => outputs[0].resize(inputs[0].shape()),
            Resize::To => outputs[0].resize(&read_counts::<Dims>(inputs[0])?),
        }
    }

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut OpenContext) -> Result<bool> {
        if matches!(self, Resize::To) || !context.gpu.can_fill(&[], outputs[0], inputs[0].len()) {
            return Ok(false);
        }
        outputs[0].resize(inputs[0].shape())?;
        outputs[0].shortfall.clone_from(&inputs[0].shortfall);
        Ok(true)
    }
}
