//! The state that the executor keeps for each instruction.

use super::predictor::Predictor;
use super::sharded::ShardedLaunch;
use crate::device::{Chain, Compiled};
use crate::ranks::Communicator;

pub(crate) enum State {
    None,
    Launch(Compiled),
    /// An expression that writes the rows of an array that this shard owns.
    OwnedRows(Compiled, Communicator),
    Sharded(Box<ShardedLaunch>),
    /// A launch that is run by the next instruction, as part of a chain.
    Deferred,
    /// A reduction chained with the deferred launch before it, and that launch's notes.
    Chained(Box<Chain>, Vec<Option<String>>),
    Changed(Option<u64>),
    /// On a GPU, an instruction that tests a `bool`.
    Predictor(Predictor),
}
