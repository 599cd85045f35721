//! Gives every shard a copy of the whole of a sharded array.

use super::adjoint::in_block;
use crate::array::{Buffer, floats, whole_block};
use crate::device::Device;
use crate::error::Result;
use crate::program::{Adjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes};

pub(crate) struct AllGather;

impl Operation for AllGather {
    fn name(&self) -> String {
        "all_gather".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::Communicates,
            writes: Writes::Replaces,
            derivative: Derivative::Custom { output: 0, rule: self },
            batching: Batching::Sequential,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        *outputs[0] = inputs[0].collect(|_| Some(whole_block(inputs[0].whole_shape())))?;
        Ok(())
    }
}

/// Each row's owner gets the sum of the shards' adjoints.
impl Adjoint for AllGather {
    fn reads(&self, _: usize) -> bool {
        false
    }

    fn apply(&self, inputs: &[Saved], seed: &Buffer, _: &Device) -> Result<Vec<f64>> {
        let slab = inputs[0].slab().expect("the input is sharded");
        Ok(in_block(&inputs[0], &whole_block(&slab.shape), &slab.communicator.sum(&floats(seed))?))
    }
}
