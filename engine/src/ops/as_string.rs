//! `as_string`: converts each element to its printed text.
//!
//! Example: `{ print = "as_string(u)[3]" }`

use weft_kernels::Type;

use super::function::{Function, Operand, Parameter, Resolved};
use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes};

pub(super) const FUNCTION: Function = Function {
    name: "as_string",
    usage: "as_string(a)",
    parameters: &[Parameter::Array],
    keeps_weak_type: false,
    resolve,
};

fn resolve(operands: &[Operand], _: Option<usize>) -> Result<Resolved> {
    Ok(Resolved::new(AsString, &Type::String, operands[0].shape.clone()))
}

struct AsString;

impl Operation for AsString {
    fn name(&self) -> String {
        "as_string".to_owned()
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
        *outputs[0] = inputs[0].as_string()?;
        Ok(())
    }
}
