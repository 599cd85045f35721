//! Computes the mask of the copies that take one branch of an `if`.

use super::layers::{assign, is_true};
use super::rules::lockstep_rules;
use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Context, Effect, Operation, Rules};

/// The inputs are the outer mask and the condition, which must have this value. The outputs are the branch's mask, and
/// whether any copy is in it.
pub(crate) struct Narrow(pub bool);

impl Operation for Narrow {
    fn name(&self) -> String {
        format!("narrow[{}]", self.0)
    }

    fn rules(&self) -> Rules<'_> {
        lockstep_rules(Effect::None)
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let takes = |copy: usize| u8::from(is_true(inputs[0], copy) && is_true(inputs[1], copy) == self.0);
        let taking: Vec<u8> = (0..inputs[0].len()).map(takes).collect();
        assign(outputs[0], &taking);
        outputs[1].bytes_mut()[0] = taking.contains(&1).into();
        Ok(())
    }
}
