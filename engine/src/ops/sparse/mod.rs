//! What the host does for sparse matrices: it makes their patterns. Their values are computed by launches.

mod follow;
mod pattern;
mod rules;
mod size;
mod structure;

pub(crate) use follow::{CarryValues, Digest, PatternsDiffer};
pub(crate) use pattern::integers;
pub(crate) use size::{ReadSize, SameCount, read_size};
pub(crate) use structure::{Structure, indices_per_element};
