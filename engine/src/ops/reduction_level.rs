//! Computes the layout of one level of a reduction tree, for an array whose shape varies.
//!
//! Example: `{ set = "total", to = "total + sum(slice(u, [0], [step + 2]))" }`
//!
//! If only the GPU knows the length, a level's threads and results are sized for the upper bound, and its layout holds
//! the true length. Blocks past the end are never read, so sums round as they do when the host knows the length.

use super::tree::LevelRule;
use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, OpenContext, Operation, Rules, Sharding, Writes};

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

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut OpenContext) -> Result<bool> {
        if self.0.in_groups {
            outputs[0].resize(&self.0.level(inputs[0].shape()).results)?;
        }
        Ok(self.0.in_groups)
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
        outputs[0].mark_overwritten();
        outputs[0].bytes_mut().copy_from_slice(bytemuck::cast_slice(&self.0.level(inputs[0].shape()).layout));
        Ok(())
    }

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut OpenContext) -> Result<bool> {
        if self.0.in_groups {
            let shape = inputs[0].shape();
            let [_, width, leaf] = self.0.level(shape).layout.map(|count| count as usize);
            let earlier = (0..self.0.depth).map(|depth| LevelRule { depth, is_last: false, ..self.0 });
            let block = earlier.map(|rule| rule.level(shape).block()).product();
            context.gpu.store_length(outputs[0], inputs[0], block, [width, leaf])?;
        }
        Ok(self.0.in_groups)
    }
}

impl LevelThreads {
    fn store(&self, shape: &[usize], output: &mut Buffer) {
        let counts = self.0.group_threads(shape).map(|count| count as i64);
        output.bytes_mut().copy_from_slice(bytemuck::cast_slice(&counts));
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
        self.store(inputs[0].shape(), outputs[0]);
        Ok(())
    }

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut OpenContext) -> Result<bool> {
        self.store(inputs[0].shape(), outputs[0]);
        Ok(true)
    }
}
