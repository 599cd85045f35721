//! A program nested in a gradient's program. It is differentiated by a custom rule, or not at all.
//!
//! Example: `{ set = "u", to = 'solve(|x| x + rate * x * u, next + 1.0, method = "bicgstab", guess = u, fixed = u > 3.0)' }`

use std::sync::OnceLock;

use crate::array::{Buffer, floats};
use crate::device::Device;
use crate::error::Result;
use crate::program::{
    Adjoint, Batching, Context, Derivative, Effect, Operation, Program, Rules, Saved, Sharding, Writes,
};

pub(crate) struct Nested {
    pub purpose: Purpose,
    /// Its variables are its arguments, with their positions as ids. Writes to them are discarded.
    pub program: Program,
    pub is_on_shards: bool,
    /// Set by the gradient before the run.
    pub compiled: OnceLock<Box<dyn Subroutine>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The inputs are the arguments, and the output is the result. No derivative flows through it, so it needs no tape.
    Opaque,
    /// A custom derivative. The inputs are a model (the differentiated stand-in for the value), the value, and the
    /// program's arguments except the first. The output is the value. In the backward pass, the program takes the
    /// output's adjoint as its first argument, and returns the model's adjoint.
    Rule,
    /// A vector-Jacobian product. The inputs are the adjoint of the result and then the arguments. The output is the
    /// adjoint of the first argument.
    PullBack,
}

/// A program that has been compiled for its purpose.
pub(crate) trait Subroutine: Send + Sync {
    /// `output` has the type of the result, and its shape unless that varies.
    fn call(&self, arguments: &[&Buffer], output: &mut Buffer) -> Result<()>;
}

impl Nested {
    fn call(&self, arguments: &[&Buffer], output: &mut Buffer) -> Result<()> {
        self.compiled.get().expect("a gradient compiles the programs that it will run").call(arguments, output)
    }
}

impl Operation for Nested {
    fn name(&self) -> String {
        match self.purpose {
            Purpose::Opaque => "opaque",
            Purpose::Rule => "rule",
            Purpose::PullBack => "pull_back",
        }
        .to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: if self.is_on_shards { Effect::Communicates } else { Effect::MayFault },
            writes: Writes::Replaces,
            derivative: match self.purpose {
                Purpose::Rule => Derivative::Custom { output: 0, rule: self },
                // A pull-back occurs only in a rule, and a rule is not differentiated.
                Purpose::Opaque | Purpose::PullBack => Derivative::Zero,
            },
            batching: Batching::Sequential,
            sharding: Sharding::Local,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        match self.purpose {
            Purpose::Rule => inputs[1].try_clone().map(|value| *outputs[0] = value),
            Purpose::Opaque | Purpose::PullBack => self.call(inputs, outputs[0]),
        }
    }
}

impl Adjoint for Nested {
    fn reads(&self, input: usize) -> bool {
        input >= 2
    }

    fn apply(&self, inputs: &[Saved], seed: &Buffer, _: &Device) -> Result<Vec<f64>> {
        let arguments: Vec<&Buffer> = [seed].into_iter().chain(inputs[2..].iter().map(|it| &**it.contents())).collect();
        let model = &inputs[0];
        let mut adjoint = Buffer::zeros(model.ty().clone(), model.shape())?.in_slab(model.slab().cloned());
        self.call(&arguments, &mut adjoint)?;
        adjoint.fetch().map(|()| floats(&adjoint))
    }
}
