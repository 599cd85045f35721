//! Operations for running a batch in lockstep. A mask has a `bool` for each copy, which is true while that copy is
//! active.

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
