//! The rules that the operations on patterns and sizes share.

use crate::program::{Batching, Derivative, Effect, Rules, Sharding, Writes};

/// No derivative flows to their outputs. They cannot run in lockstep, since the outputs' lengths would differ between
/// copies.
pub(super) fn pattern_rules() -> Rules<'static> {
    Rules {
        effect: Effect::MayFault,
        writes: Writes::Replaces,
        derivative: Derivative::Zero,
        batching: Batching::Sequential,
        sharding: Sharding::Unsupported("a `Sparse`"),
    }
}
