//! A barrier: no shard gets past it after another has faulted.

use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes};
use crate::ranks::Communicator;

pub(crate) struct Barrier(pub Communicator);

impl Operation for Barrier {
    fn name(&self) -> String {
        "barrier".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::Communicates,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            batching: Batching::Sequential,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, _: &[&Buffer], _: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        self.0.barrier()
    }
}
