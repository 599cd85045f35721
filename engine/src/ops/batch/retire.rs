//! Removes from the mask the copies whose stop condition is true.

use weft_kernels::Scalar;

use super::layers::{integer, is_true, running};
use super::rules::lockstep_rules;
use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Context, Effect, Operation, Rules};

/// The inputs are the condition and the step. The outputs are the mask, whether that is empty now, and for each copy the
/// step at which it has stopped.
pub(crate) struct Retire;

impl Operation for Retire {
    fn name(&self) -> String {
        "retire".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        lockstep_rules(Effect::MayFault)
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let [mask, is_over, stopped_at] = outputs else { unreachable!("it has three outputs") };
        for copy in 0..mask.len() {
            if is_true(mask, copy) && is_true(inputs[0], copy) {
                Scalar::I64.write(integer(inputs[1], copy) as u64, &mut stopped_at.bytes_mut()[8 * copy..]);
                mask.bytes_mut()[copy] = 0;
            }
        }
        is_over.bytes_mut()[0] = running(mask).next().is_none().into();
        Ok(())
    }
}
