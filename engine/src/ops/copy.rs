//! Copies an array, or fills one with a single value.
//!
//! Example: `{ set = "total", to = "rate" }`

use crate::array::Buffer;
use crate::device::Routines;
use crate::error::Result;
use crate::program::{Batching, Context, Derivative, Effect, OpenContext, Operation, Rules, Sharding, Writes};

/// The input has the output's type, and its shape or one element.
pub(crate) struct Copy;

impl Operation for Copy {
    fn name(&self) -> String {
        "copy".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Fills,
            derivative: Derivative::Moves(1),
            batching: Batching::EachCopy,
            sharding: Sharding::ElementWise,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        if !outputs[0].shape().is_empty()
            && let Some(mut gpu) = context.device.routines_for(inputs, outputs[0], outputs[0].len())
        {
            return copy_on(&mut gpu, outputs[0], inputs[0]);
        }
        match inputs[0].len() {
            1 => outputs[0].fill(inputs[0]),
            len => outputs[0].copy_run(0, inputs[0], 0..len),
        }
        Ok(())
    }

    fn run_open(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut OpenContext) -> Result<bool> {
        let fits = inputs[0].is_shaped_like(outputs[0]) || inputs[0].shape().is_empty();
        if !fits || !context.gpu.can_fill(inputs, outputs[0], outputs[0].len()) {
            return Ok(false);
        }
        copy_on(&mut context.gpu, outputs[0], inputs[0]).map(|()| true)
    }
}

fn copy_on(gpu: &mut Routines, output: &mut Buffer, input: &Buffer) -> Result<()> {
    if input.len() != output.len() {
        return gpu.fill(output, input);
    }
    output.discard()?;
    gpu.copy(output, 0, input)
}
