//! Redistributes a block of a sharded array, so that it is split between the shards in another way.

use super::adjoint::in_block;
use crate::array::{Block, Buffer, floats};
use crate::device::Device;
use crate::error::Result;
use crate::program::{Adjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes};

/// It holds the block's first corner. The output has the block's shape.
pub(crate) struct Redistribute(pub Vec<usize>);

impl Operation for Redistribute {
    fn name(&self) -> String {
        format!("redistribute{:?}", self.0)
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::Communicates,
            writes: Writes::Fills,
            derivative: Derivative::Custom { output: 0, rule: self },
            batching: Batching::Sequential,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let slab = outputs[0].slab().expect("the output is sharded");
        let wanted = |shard: usize| -> Block {
            slab.block_of(shard).iter().zip(&self.0).map(|(range, at)| range.start + at..range.end + at).collect()
        };
        let owned = inputs[0].collect(|shard| Some(wanted(shard)))?;
        outputs[0].set_owned(&owned)
    }
}

/// Each shard fetches the adjoint of the part of the block that it owns in the input.
impl Adjoint for Redistribute {
    fn reads(&self, _: usize) -> bool {
        false
    }

    fn apply(&self, inputs: &[Saved], seed: &Buffer, _: &Device) -> Result<Vec<f64>> {
        let slab = inputs[0].slab().expect("the input is sharded");
        let part_of = |shard: usize| -> Block {
            let axes = slab.block_of(shard).into_iter().zip(&self.0).zip(seed.whole_shape());
            axes.map(|((owned, &at), &dim)| {
                owned.start.saturating_sub(at).min(dim)..owned.end.saturating_sub(at).min(dim)
            })
            .collect()
        };
        let amounts = floats(&seed.collect(|shard| Some(part_of(shard)))?);
        let own = part_of(slab.communicator.index())
            .into_iter()
            .zip(&self.0)
            .map(|(range, at)| range.start + at..range.end + at);
        Ok(in_block(&inputs[0], &own.collect(), &amounts))
    }
}
