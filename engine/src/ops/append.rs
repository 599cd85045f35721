//! Adds elements to the end of an array, in place.
//!
//! Example: `{ append = "source", to = "drops" }`

use super::concat::{concat_shape, open_concat_len};
use crate::array::{Buffer, element_count};
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, OpenContext, Operation, Rules, Sharding, Writes};

/// A full array's capacity grows by half, so the amortised time is proportional to the number of new elements.
pub(crate) struct Append;

impl Operation for Append {
    fn name(&self) -> String {
        "append".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Updates,
            derivative: Derivative::Moves(1),
            batching: Batching::Sequential,
            sharding: Sharding::Unsupported("an array whose length changes"),
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let old = outputs[0].len();
        let shape = concat_shape(outputs[0].shape(), inputs[0].shape())?;
        if let Some(mut gpu) = context.device.routines_for(inputs, outputs[0], element_count(&shape)?) {
            return gpu.append(outputs[0], &shape, inputs[0]);
        }
        outputs[0].extend(&shape)?;
        outputs[0].copy_run(old, inputs[0], 0..inputs[0].len());
        Ok(())
    }

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut OpenContext) -> Result<bool> {
        match open_concat_len(outputs[0], inputs[0]).filter(|&len| context.gpu.can_fill(inputs, outputs[0], len)) {
            Some(len) => context.gpu.append(outputs[0], &[len], inputs[0]).map(|()| true),
            None => Ok(false),
        }
    }
}
