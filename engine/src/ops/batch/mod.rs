//! The operations that only a batch in lockstep has. A mask is a `bool` for each copy, true if that is running.

mod each_copy;
mod gate;
mod layers;
mod narrow;
mod retire;
mod rules;
mod swap;

pub(crate) use each_copy::EachCopy;
pub(crate) use gate::{Gate, GatePoint};
pub(crate) use layers::{assign, integer, read_layer, running, write_layer};
pub(crate) use narrow::Narrow;
pub(crate) use retire::Retire;
pub(crate) use swap::MaskedSwap;
