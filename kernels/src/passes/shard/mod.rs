//! Sharding a launch whose arrays are split between shards: decides which threads a shard runs, and rewrites the kernel
//! to run them on its own rows.

mod division;
mod intervals;
mod rewrite;

use std::ops::Range;

pub use division::{Division, Merge, Sharing, share};
pub use intervals::keeps_to_owned_rows;
pub use rewrite::{LINE_MARK, Localised, localise};

/// The part of an array that one shard holds. A row is an index along the axis that is split.
#[derive(Clone, Debug)]
pub struct Window {
    /// The shape of the whole array.
    pub shape: Vec<usize>,
    pub axis: usize,
    /// Arrays that agree on this are cut at the same rows.
    pub cuts: usize,
    pub owned: Range<i64>,
    /// The owned rows plus the halo. If the axis is periodic, they may extend past its ends.
    pub held: Range<i64>,
    pub periodic: bool,
}

impl Window {
    fn rows(&self) -> i64 {
        self.shape[self.axis] as i64
    }
}
