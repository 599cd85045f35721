//! Reads one element of an array that no kernel can index, because it is sharded, holds strings, or has over four axes.
//!
//! Example: `{ set = "total", to = "total + reshape(u, [1, 1, 2, 2, 3])[[0, 0, 1, 0, 2]] + u[7]" }`

use crate::array::{Buffer, Dims, invalid};
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes, read_counts};

/// The inputs are the array, and an `i64` for each axis.
pub(crate) struct Element;

impl Operation for Element {
    fn name(&self) -> String {
        "element".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Fills,
            derivative: Derivative::Moves(1),
            batching: Batching::EachCopy,
            sharding: Sharding::Block,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let index: Dims = read_counts(inputs[1])?;
        let shape = inputs[0].shape();
        check_index(&index, shape)?;
        let position = index.iter().zip(shape).fold(0, |position, (index, dim)| position * dim + index);
        outputs[0].copy_run(0, inputs[0], position..position + 1);
        Ok(())
    }
}

pub(super) fn check_index(index: &[usize], shape: &[usize]) -> Result<()> {
    if index.iter().zip(shape).any(|(index, dim)| index >= dim) {
        return Err(invalid(format!("the index {index:?} is out of bounds for the shape {shape:?}")));
    }
    Ok(())
}
