//! `matmul` on the host, of `f32`s or `f64`s, real or complex.
//!
//! Example: `{ set = "u", to = "reshape(matmul(reshape(u, [4, 3]), transpose(reshape(u, [4, 3])) * rate), [16])[5] + u" }`

use weft_kernels::{Diagnostic, Scalar, Type};
use weft_numerics::dense::{Factor, Number, multiply};

use crate::array::{Buffer, Dims};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::program::{ArrayAdjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes};

/// The first input has two axes, and the second one or two.
pub(crate) struct Matmul;

impl Matmul {
    /// The shape of the product.
    pub fn shape(left: &[usize], right: &[usize]) -> Result<Dims> {
        if left[1] != right[0] {
            let error = Diagnostic::error(format!("`matmul` cannot multiply the shapes {left:?} and {right:?}"));
            return Err(Error::invalid(error.help("the first must have as many columns as the second has rows")));
        }
        Ok(left[..1].iter().chain(&right[1..]).copied().collect())
    }
}

/// An array of one axis is a column.
fn factor(array: &Buffer) -> Result<Factor<'_>> {
    array.fetch()?;
    let shape = [array.shape()[0], array.shape().get(1).copied().unwrap_or(1)];
    Ok(Factor { bytes: array.bytes(), shape, is_adjoint: false })
}

fn multiply_into(product: &mut Buffer, left: Factor, right: Factor, device: &Device) {
    let number = match product.ty() {
        Type::Scalar(Scalar::F32) => Number::F32,
        Type::Scalar(_) => Number::F64,
        Type::Complex(Scalar::F32) => Number::C32,
        _ => Number::C64,
    };
    product.mark_overwritten();
    multiply(number, left, right, product.bytes_mut(), device.pool());
}

impl Operation for Matmul {
    fn name(&self) -> String {
        "matmul".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Replaces,
            derivative: Derivative::Arrays { inputs: 2, rule: self },
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        outputs[0].resize(&Matmul::shape(inputs[0].shape(), inputs[1].shape())?)?;
        multiply_into(outputs[0], factor(inputs[0])?, factor(inputs[1])?, context.device);
        Ok(())
    }
}

impl ArrayAdjoint for Matmul {
    fn reads(&self, _: usize) -> bool {
        true
    }

    fn apply(
        &self,
        input: usize,
        inputs: &[Saved],
        seed: &Buffer,
        amounts: &mut Buffer,
        device: &Device,
    ) -> Result<()> {
        let other = factor(inputs[1 - input].contents())?.adjoint();
        let [left, right] = if input == 0 { [factor(seed)?, other] } else { [other, factor(seed)?] };
        multiply_into(amounts, left, right, device);
        Ok(())
    }
}
