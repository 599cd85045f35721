//! `len()` and `dim(axis)` of an array whose shape varies.
//!
//! Example: `{ set = "total", to = "total + rate * filter(u, u > 2.2).len()" }`

use weft_kernels::Scalar;

use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, OpenContext, Operation, Rules, Sharding, Writes};

/// The output is an `i64`.
pub(crate) struct Length(pub Option<usize>);

impl Operation for Length {
    fn name(&self) -> String {
        self.0.map_or("length".to_owned(), |axis| format!("length[axis {axis}]"))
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
        let shape = inputs[0].shape();
        let length = self.0.map_or_else(|| inputs[0].len(), |axis| shape[axis]);
        outputs[0].mark_overwritten();
        Scalar::I64.write(length as u64, outputs[0].bytes_mut());
        Ok(())
    }

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut OpenContext) -> Result<bool> {
        context.gpu.store_length(outputs[0], inputs[0], 1, [0, 0]).map(|()| true)
    }
}
