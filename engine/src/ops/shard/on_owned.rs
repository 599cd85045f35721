//! Applies an element-wise operation to the rows that this shard owns.

use std::sync::Arc;

use super::adjoint::in_block;
use crate::array::{Buffer, float_leaves, floats};
use crate::device::Device;
use crate::error::Result;
use crate::program::{Adjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes};

/// The output is sharded, and each input is aligned with it or is a single value.
pub(crate) struct OnOwned(pub Arc<dyn Operation>);

impl Operation for OnOwned {
    fn name(&self) -> String {
        format!("owned {}", self.0.name())
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Fills,
            derivative: match self.0.rules().derivative {
                Derivative::Zero => Derivative::Zero,
                Derivative::Moves(1) => Derivative::Custom { output: 0, rule: self },
                Derivative::Custom { rule, .. } if !rule.reads(0) => Derivative::Custom { output: 0, rule: self },
                _ => Derivative::Unsupported {
                    input: 0,
                    reason: "this operation has no derivative on a sharded array",
                    help: "leave that entity out of `[shard]`, so that every shard holds all of it",
                },
            },
            batching: Batching::Sequential,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let slab = outputs[0].slab().expect("the output is sharded");
        let owned =
            |input: &&Buffer| if input.whole_shape() == slab.shape { input.owned_in(slab) } else { input.try_clone() };
        let inputs = inputs.iter().map(owned).collect::<Result<Vec<_>>>()?;
        let mut result = Buffer::zeros(outputs[0].ty().clone(), &slab.shape_with(slab.owned().len()))?;
        self.0.run(&Vec::from_iter(&inputs), &mut [&mut result], context)?;
        outputs[0].set_owned(&result)
    }
}

/// The operation's own rule, on the same rows.
impl Adjoint for OnOwned {
    fn reads(&self, _: usize) -> bool {
        false
    }

    fn apply(&self, inputs: &[Saved], seed: &Buffer, device: &Device) -> Result<Vec<f64>> {
        let slab = seed.slab().expect("the output is sharded");
        let seed = seed.owned_in(slab)?;
        let input = &inputs[0];
        let amounts = match self.0.rules().derivative {
            Derivative::Custom { rule, .. } => {
                rule.apply(&[Saved::Shape(input.ty().clone(), seed.shape().to_vec(), None)], &seed, device)?
            }
            _ => floats(&seed),
        };
        if input.slab().is_some() || input.shape() == slab.shape {
            return Ok(in_block(input, &slab.block_of(slab.communicator.index()), &amounts));
        }
        // A single value was broadcast to every element, so its adjoint is the sum.
        let width = float_leaves(input.ty()).len();
        Ok((0..width).map(|leaf| amounts.iter().skip(leaf).step_by(width).sum()).collect())
    }
}
