//! Converts numbers to another type. It is a fault if one does not fit.
//!
//! Example: `{ set = "u", to = "u * (rate + step)" }`

use weft_kernels::Type;

use crate::array::{Buffer, Fit, axes, floats};
use crate::device::Device;
use crate::error::Result;
use crate::program::{Adjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes};

/// The output already has the right shape.
pub(crate) struct Convert;

impl Operation for Convert {
    fn name(&self) -> String {
        "convert".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Fills,
            derivative: Derivative::Custom { output: 0, rule: self },
            batching: Batching::EachCopy,
            sharding: Sharding::ElementWise,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        inputs[0].convert_into(outputs[0], Fit::Weak)
    }
}

impl Adjoint for Convert {
    fn reads(&self, _: usize) -> bool {
        false
    }

    fn apply(&self, inputs: &[Saved], seed: &Buffer, _: &Device) -> Result<Vec<f64>> {
        // A matrix is stored by columns and a list of lists by rows, so convert by way of an array of scalars.
        let ty = inputs[0].ty();
        let scalar = ty.scalar().map_or_else(|| ty.clone(), Type::Scalar);
        let mut scalars = seed.convert(&scalar, Fit::Weak)?;
        scalars.reshape(&inputs[0].shape().iter().copied().chain(axes(ty)).collect::<Vec<_>>())?;
        Ok(floats(&scalars.convert(ty, Fit::Weak)?))
    }
}
