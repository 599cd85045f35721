//! What the two CPU devices share: threads, private sums and fusion.

mod body;
mod cost;
mod fusion;
mod pass;
mod sums;
mod workers;

pub(crate) use body::{Body, Frame, RawArray};
pub(crate) use fusion::can_fuse;
pub(crate) use pass::{Pass, Stage};
pub(crate) use workers::Workers;
