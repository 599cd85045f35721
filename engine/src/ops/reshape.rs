//! `reshape` of strings, or to a shape that varies. Other reshapes become index arithmetic in a kernel.
//!
//! Example: `{ set = "total", to = "total + reshape(u, [step + 1, 12 / (step + 1)])[[0, 2]]" }`

use crate::array::{Buffer, Dims, check_reshape};
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes, read_counts};

/// The inputs are the array, and the shape as `i64`s.
pub(crate) struct Reshape;

impl Operation for Reshape {
    fn name(&self) -> String {
        "reshape".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Replaces,
            derivative: Derivative::Moves(1),
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let shape: Dims = read_counts(inputs[1])?;
        check_reshape(inputs[0].shape(), &shape)?;
        if let Some(mut gpu) = context.device.routines_for(&inputs[..1], outputs[0], inputs[0].len()) {
            outputs[0].reset(&shape)?;
            return gpu.copy(outputs[0], 0, inputs[0]);
        }
        outputs[0].resize(&shape)?;
        outputs[0].copy_run(0, inputs[0], 0..inputs[0].len());
        Ok(())
    }
}
