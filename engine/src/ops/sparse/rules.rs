//! The rules that the operations on patterns and sizes share.

use crate::program::{Batching, Derivative, Effect, Rules, Sharding, Writes};

/// No float reaches their outputs, whose lengths would differ between the copies of a batch.
pub(super) fn pattern_rules() -> Rules<'static> {
    Rules {
        effect: Effect::MayFault,
        writes: Writes::Replaces,
        derivative: Derivative::Zero,
        batching: Batching::InTurn,
        sharding: Sharding::Unsupported("a `Sparse`"),
    }
}
