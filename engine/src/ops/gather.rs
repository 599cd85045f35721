//! `gather` of `String`s. Numbers are gathered by a kernel.
//!
//! Example: `{ print = "gather(as_string(u), [7, 2])" }`

use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes};

/// The inputs are an array, and row-major positions in it.
pub(crate) struct Gather;

impl Operation for Gather {
    fn name(&self) -> String {
        "gather".to_owned()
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
        *outputs[0] = inputs[0].gather(inputs[1])?;
        Ok(())
    }
}
