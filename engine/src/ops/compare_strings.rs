//! Comparisons of `String`s.
//!
//! Example: `{ set = "total", to = 'total + sum(as_string(u) < "2.1") as f64' }`

use weft_kernels::syntax::ast::BinaryOp;

use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes};

/// The inputs have one shape, though either may be a single string instead.
pub(crate) struct CompareStrings(pub BinaryOp);

impl Operation for CompareStrings {
    fn name(&self) -> String {
        format!("compare_strings[{}]", self.0.symbol())
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Replaces,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::ElementWise,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let left = inputs[0];
        let right = inputs[1];
        outputs[0].resize(if left.shape().is_empty() { right.shape() } else { left.shape() })?;
        let pairs = left.strings().iter().cycle().zip(right.strings().iter().cycle());
        for (result, (left, right)) in outputs[0].bytes_mut().iter_mut().zip(pairs) {
            *result = u8::from(match self.0 {
                BinaryOp::Eq => left == right,
                BinaryOp::Ne => left != right,
                BinaryOp::Lt => left < right,
                BinaryOp::Le => left <= right,
                BinaryOp::Gt => left > right,
                _ => left >= right,
            });
        }
        Ok(())
    }
}
