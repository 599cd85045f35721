//! The rules that all the operations of a batch share.

use crate::program::{Batching, Derivative, Effect, Rules, Sharding, Writes};

/// These operations come from the `lockstep` pass, so they cannot be differentiated, batched again or sharded.
pub(super) fn lockstep_rules(effect: Effect) -> Rules<'static> {
    Rules {
        effect,
        writes: Writes::Updates,
        derivative: Derivative::Unsupported {
            input: 0,
            reason: "a gradient runs its copies one by one",
            help: "take it of each copy",
        },
        batching: Batching::Sequential,
        sharding: Sharding::Unsupported("a batch in lockstep"),
    }
}
