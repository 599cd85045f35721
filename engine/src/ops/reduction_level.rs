//! Lays out one level of the reduction of an array whose shape varies.
//!
//! Example: `{ set = "total", to = "total + sum(slice(u, [0], [step + 2]))" }`

use super::tree::LevelRule;
use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes};

/// The output takes the shape of that level's results.
pub(crate) struct LevelResults(pub LevelRule);

/// The output is that level's layout.
pub(crate) struct LevelLayout(pub LevelRule);

/// The output is the shape of that level's launch, where workgroups combine their threads.
pub(crate) struct LevelThreads(pub LevelRule);

impl Operation for LevelResults {
    fn name(&self) -> String {
        format!("level_results[{}]", self.0.depth)
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Replaces,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        outputs[0].resize(&self.0.level(inputs[0].shape()).results)
    }
}

impl Operation for LevelLayout {
    fn name(&self) -> String {
        format!("level_layout[{}]", self.0.depth)
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        outputs[0].bytes_mut().copy_from_slice(bytemuck::cast_slice(&self.0.level(inputs[0].shape()).layout));
        Ok(())
    }
}

impl Operation for LevelThreads {
    fn name(&self) -> String {
        format!("level_threads[{}]", self.0.depth)
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let counts = self.0.group_threads(inputs[0].shape()).map(|count| count as i64);
        outputs[0].bytes_mut().copy_from_slice(bytemuck::cast_slice(&counts));
        Ok(())
    }
}
