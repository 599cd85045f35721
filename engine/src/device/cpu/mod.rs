//! What the two CPU devices share: threads, private sums and fusion.

mod body;

pub(crate) use body::{Body, Frame, RawArray};
