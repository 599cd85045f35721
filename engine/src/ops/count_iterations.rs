//! Adds a solve's iterations to the simulation's total.
//!
//! Example: `{ set = "u", to = "solve(|x| x + rate * x * u * u, u)" }`

use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes};

/// The input is an `i32`.
pub(crate) struct CountIterations;

impl Operation for CountIterations {
    fn name(&self) -> String {
        "count_iterations".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            // This keeps it from being removed, although it has no output.
            effect: Effect::MayFault,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], _: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        inputs[0].fetch()?;
        let iterations = inputs[0].as_slice::<i32>()?[0] as u64;
        context.device.count_solver_iterations(iterations);
        context.output.solver_iterations += iterations;
        Ok(())
    }
}
