//! A warning that depends on values.
//!
//! Example: `{ set = "total", to = "total + (step + 1) / 2 * rate" }`

use weft_kernels::Diagnostic;

use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes};

/// Warns the first time that the input, a `bool`, is true.
pub(crate) struct Warn(String);

impl Warn {
    pub fn new(warning: &Diagnostic) -> Warn {
        Warn(warning.to_string())
    }
}

impl Operation for Warn {
    fn name(&self) -> String {
        "warn".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::Warns,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], _: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        if inputs[0].bytes()[0] != 0 {
            context.output.warn(&self.0);
        }
        Ok(())
    }
}
