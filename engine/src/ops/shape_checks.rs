//! Tests of shapes that are known only while running.
//!
//! Example: `{ set = "total", to = "total + max(filter(u, u > 0.0) * u)" }`

use super::tree::Tree;
use crate::array::{Buffer, invalid};
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, OpenContext, Operation, Rules, Sharding, Writes};

/// Faults unless its inputs have one shape.
pub(crate) struct SameShape;

/// Faults unless its input has elements along that axis, or at all.
pub(crate) struct NotEmpty(pub Option<usize>);

/// The output is a `bool`: whether the two inputs' shapes differ.
pub(crate) struct ShapesDiffer;

impl Operation for SameShape {
    fn name(&self) -> String {
        "same_shape".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], _: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let shape = inputs[0].whole_shape();
        match inputs.iter().map(|input| input.whole_shape()).find(|other| *other != shape) {
            Some(other) => Err(invalid(format!("the shapes {shape:?} and {other:?} differ"))),
            None => Ok(()),
        }
    }

    fn run_open(&self, inputs: &[&Buffer], _: &mut [&mut Buffer], _: &mut OpenContext) -> Result<bool> {
        Ok(inputs.iter().all(|input| input.is_shaped_like(inputs[0])))
    }
}

impl Operation for NotEmpty {
    fn name(&self) -> String {
        "not_empty".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], _: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let shape = inputs[0].whole_shape();
        if Tree::new(shape, self.0).len == 0 {
            return Err(invalid(format!("there is nothing to compare in an array of shape {shape:?}")));
        }
        Ok(())
    }

    fn run_open(&self, inputs: &[&Buffer], _: &mut [&mut Buffer], context: &mut OpenContext) -> Result<bool> {
        context.gpu.require_elements(inputs[0], context.blame).map(|()| true)
    }
}

impl Operation for ShapesDiffer {
    fn name(&self) -> String {
        "shapes_differ".to_owned()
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
        outputs[0].bytes_mut()[0] = (inputs[0].whole_shape() != inputs[1].whole_shape()).into();
        Ok(())
    }

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut OpenContext) -> Result<bool> {
        let is_known = inputs[0].shares_shortfall(inputs[1]);
        if is_known {
            outputs[0].bytes_mut()[0] = (inputs[0].shape() != inputs[1].shape()).into();
        }
        Ok(is_known)
    }
}
