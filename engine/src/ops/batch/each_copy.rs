//! Runs another operation once for each active copy.

use std::sync::Arc;

use smallvec::SmallVec;

use super::layers::{read_layer, running, write_layer};
use super::rules::lockstep_rules;
use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Context, Effect, Operation, Rules};

/// The inputs are the operation's, and then the mask. The outputs are the operation's, which are stacked, then a
/// scratch buffer for one copy's slice of each, and then one for each stacked input.
pub(crate) struct EachCopy {
    pub operation: Arc<dyn Operation>,
    /// For each of the operation's inputs.
    pub is_stacked: Vec<bool>,
}

impl Operation for EachCopy {
    fn name(&self) -> String {
        format!("each_copy {}", self.operation.name())
    }

    fn rules(&self) -> Rules<'_> {
        lockstep_rules(match self.operation.rules().effect {
            Effect::None => Effect::MayFault,
            effect => effect,
        })
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let (mask, inputs) = inputs.split_last().expect("the last input is the mask");
        let stacked =
            || inputs.iter().zip(&self.is_stacked).filter(|(_, is_stacked)| **is_stacked).map(|(input, _)| *input);
        let count = (outputs.len() - stacked().count()) / 2;
        let (stacks, room) = outputs.split_at_mut(count);
        let (results, layers) = room.split_at_mut(count);
        inputs.iter().try_for_each(|input| input.fetch())?;
        // Run on the host, where the slices are. On a GPU the host would wait once for each copy.
        let host = context.device.is_gpu().then(|| context.device.clone().on_host());
        let context = &mut Context { device: host.as_ref().unwrap_or(context.device), output: context.output };
        for copy in running(mask) {
            layers.iter_mut().zip(stacked()).for_each(|(layer, stack)| read_layer(layer, stack, copy));
            let mut layers = layers.iter().map(|layer| &**layer);
            let own = inputs
                .iter()
                .zip(&self.is_stacked)
                .filter_map(|(input, &is_stacked)| if is_stacked { layers.next() } else { Some(*input) });
            let own: SmallVec<[&Buffer; 4]> = own.collect();
            self.operation.run(&own, results, context).map_err(|error| error.in_copy(copy))?;
            context.output.credit_to(copy);
            stacks.iter_mut().zip(results.iter()).for_each(|(stack, result)| write_layer(stack, result, copy));
        }
        Ok(())
    }
}
