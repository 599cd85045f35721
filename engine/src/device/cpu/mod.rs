//! What the two CPU devices share: threads, private sums and fusion.

mod binding;
mod body;
mod cost;
mod fusion;
mod near_sums;
mod pass;
mod skew;
mod stage;
mod sums;
mod workers;

pub(crate) use body::{Body, Frame, Halt, RawArray};
pub(crate) use fusion::{can_fuse, merge};
pub(crate) use pass::Pass;
pub(crate) use skew::Skew;
pub(crate) use stage::Stage;
pub(crate) use workers::Workers;
