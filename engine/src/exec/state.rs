//! What the executor keeps for an instruction.

use super::forecast::Forecast;
use super::sharded::ShardedLaunch;
use crate::device::{Chain, Compiled};
use crate::ranks::Rank;

pub(crate) enum State {
    None,
    Launch(Compiled),
    /// An expression that writes the rows which this shard owns of an array.
    OwnedRows(Compiled, Rank),
    Sharded(Box<ShardedLaunch>),
    /// A launch that the next instruction runs.
    Deferred,
    /// That instruction, with the notes of the deferred launch.
    Chained(Box<Chain>, Vec<Option<String>>),
    Changed(Option<u64>),
    /// On a GPU, an instruction that tests a `bool`.
    Forecast(Forecast),
}
