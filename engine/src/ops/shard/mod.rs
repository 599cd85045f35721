//! The operations that only a sharded program has. Every shard makes the same calls, in the same order.

mod adjoint;
mod all_gather;
mod barrier;
mod fetch_block;
mod on_owned;
mod partials;
mod redistribute;

pub(crate) use all_gather::AllGather;
pub(crate) use barrier::Barrier;
pub(crate) use fetch_block::FetchBlock;
pub(crate) use on_owned::OnOwned;
pub(crate) use partials::{GatherPartials, SetOwned};
pub(crate) use redistribute::Redistribute;
