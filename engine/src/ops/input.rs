//! Marks the point in a program from which an array or a parameter is a gradient's input.

use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes};

/// Holds the input's index. A gradient's run may perturb or replace the output's value at this point.
pub(crate) struct Input(pub usize);

impl Operation for Input {
    fn name(&self) -> String {
        format!("input[{}]", self.0)
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Updates,
            derivative: Derivative::Input(self.0),
            batching: Batching::EachCopy,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, _: &[&Buffer], _: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        Ok(())
    }
}
