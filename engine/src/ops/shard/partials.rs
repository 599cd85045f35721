//! Operations that collect the shards' partial results of a reduction.

use super::adjoint::owned_floats;
use crate::array::{Buffer, floats};
use crate::device::Device;
use crate::error::Result;
use crate::program::{Adjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes};
use crate::ranks::Communicator;

/// The output lists every shard's input along a new first axis.
pub(crate) struct GatherPartials(pub Communicator);

/// Stores the input in the rows of the output that this shard owns.
pub(crate) struct SetOwned;

impl Operation for GatherPartials {
    fn name(&self) -> String {
        "gather_partials".to_owned()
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
        inputs[0].fetch()?;
        let all = self.0.broadcast(self.0.gather(inputs[0].bytes().to_vec())?)?;
        *outputs[0] = Buffer::decode(outputs[0].ty(), outputs[0].shape(), &all)?;
        Ok(())
    }
}

impl Operation for SetOwned {
    fn name(&self) -> String {
        "set_owned".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Fills,
            derivative: Derivative::Custom { output: 0, rule: self },
            batching: Batching::Sequential,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        outputs[0].set_owned(inputs[0])
    }
}

/// Each shard gets the sum of the shards' adjoints of its own part.
impl Adjoint for GatherPartials {
    fn reads(&self, _: usize) -> bool {
        false
    }

    fn apply(&self, _: &[Saved], seed: &Buffer, _: &Device) -> Result<Vec<f64>> {
        let sums = self.0.sum(&floats(seed))?;
        let part = sums.len() / self.0.count();
        Ok(sums[self.0.index() * part..][..part].to_vec())
    }
}

/// The adjoint of those rows.
impl Adjoint for SetOwned {
    fn reads(&self, _: usize) -> bool {
        false
    }

    fn apply(&self, _: &[Saved], seed: &Buffer, _: &Device) -> Result<Vec<f64>> {
        owned_floats(seed)
    }
}
