//! `join`: strings put end to end, along an axis or all of them.
//!
//! Example: `{ print = "join(as_string(u))" }`

use weft_kernels::Type;

use super::function::{Function, Operand, Parameter, Resolved};
use crate::array::{Buffer, joined_shape, string_use};
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Shape, Sharding, Writes};

pub(super) const FUNCTION: Function = Function {
    name: "join",
    usage: "join(strings, axis = k)",
    parameters: &[Parameter::Array],
    keeps_weak_type: false,
    resolve,
};

fn resolve(operands: &[Operand], axis: Option<usize>) -> Result<Resolved> {
    let strings = &operands[0];
    if strings.ty != Type::String {
        return Err(string_use(format!("`join` takes a `String` array, and this is {}", strings.summary)));
    }
    let shape = match (&strings.shape, axis) {
        (Shape::Known(dims), _) => Shape::Known(joined_shape(dims, axis)?),
        (Shape::Varying(rank @ 2..), Some(_)) => Shape::Varying(rank - 1),
        _ => Shape::SINGLE,
    };
    Ok(Resolved::new(Join(axis), &Type::String, shape))
}

struct Join(Option<usize>);

impl Operation for Join {
    fn name(&self) -> String {
        self.0.map_or("join".to_owned(), |axis| format!("join[axis {axis}]"))
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Replaces,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        *outputs[0] = inputs[0].join(self.0)?;
        Ok(())
    }
}
