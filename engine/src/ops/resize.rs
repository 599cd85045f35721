//! Gives an array another shape. Its contents are then unspecified.
//!
//! Example: `{ set = "spare", to = "slice(u, [0], [step + 2]) * rate", resize = true }`

use crate::array::{Buffer, Dims};
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes, read_counts};

pub(crate) enum Resize {
    /// That of the input.
    Like,
    /// The `i64`s in the input.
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
}
