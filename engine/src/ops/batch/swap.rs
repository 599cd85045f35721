//! Swaps two stacked arrays, for the active copies only.

use super::layers::{is_true, running};
use super::rules::lockstep_rules;
use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Context, Effect, Operation, Rules};

/// The input is the mask, and the outputs are the arrays.
pub(crate) struct MaskedSwap;

impl Operation for MaskedSwap {
    fn name(&self) -> String {
        "masked_swap".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        lockstep_rules(Effect::None)
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let mask = inputs[0];
        let [first, second] = outputs else { unreachable!("a swap has two arrays") };
        // If most copies are active, it is quicker to swap the whole buffers and swap the inactive copies back.
        let is_whole = 2 * running(mask).count() > mask.len();
        if is_whole {
            std::mem::swap::<Buffer>(first, second);
        }
        for copy in (0..mask.len()).filter(|&copy| is_true(mask, copy) != is_whole) {
            exchange(first.bytes_mut(), second.bytes_mut(), copy, mask.len());
            exchange(first.strings_mut(), second.strings_mut(), copy, mask.len());
        }
        Ok(())
    }
}

fn exchange<T>(first: &mut [T], second: &mut [T], copy: usize, copies: usize) {
    let len = first.len() / copies;
    first[copy * len..][..len].swap_with_slice(&mut second[copy * len..][..len]);
}
