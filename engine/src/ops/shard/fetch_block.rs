//! Gives every shard a block, or one element, of a sharded array.

use super::adjoint::in_block;
use crate::array::{Buffer, Dims, floats};
use crate::device::Device;
use crate::error::Result;
use crate::ops::element::check_index;
use crate::program::{
    Adjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes, read_counts,
};

/// The inputs are the array, the block's start and, unless it is for one element, its exclusive end.
pub(crate) struct FetchBlock;

impl Operation for FetchBlock {
    fn name(&self) -> String {
        "fetch_block".to_owned()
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
        let starts: Dims = read_counts(inputs[1])?;
        if let Some(ends) = inputs.get(2) {
            *outputs[0] = inputs[0].collect_slice(&starts, &read_counts::<Dims>(ends)?)?;
            return Ok(());
        }
        check_index(&starts, inputs[0].whole_shape())?;
        let ends: Dims = starts.iter().map(|start| start + 1).collect();
        *outputs[0] = inputs[0].collect_slice(&starts, &ends)?;
        outputs[0].reshape(&[])
    }
}

/// Each row's owner gets the sum of the shards' adjoints.
impl Adjoint for FetchBlock {
    fn reads(&self, input: usize) -> bool {
        input == 1
    }

    fn apply(&self, inputs: &[Saved], seed: &Buffer, _: &Device) -> Result<Vec<f64>> {
        let slab = inputs[0].slab().expect("the input is sharded");
        let starts: Dims = read_counts(inputs[1].contents())?;
        // One element has no axes.
        let length = |axis: usize| seed.shape().get(axis).copied().unwrap_or(1);
        let block = starts.iter().enumerate().map(|(axis, &start)| start..start + length(axis)).collect();
        Ok(in_block(&inputs[0], &block, &slab.communicator.sum(&floats(seed))?))
    }
}
