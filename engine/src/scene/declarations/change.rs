//! The arrays that a `keep`, a `reorder` or an `append` changes.

use crate::expr::Text;

/// Arrays of one entity that change together.
#[derive(Clone)]
pub(in crate::scene) struct Joined {
    pub entity: String,
    /// Indices into the declared arrays.
    pub members: Vec<usize>,
}

/// The arrays that one entry changes. A warning is raised if other arrays have the same length.
#[derive(Clone)]
pub(in crate::scene) struct Change {
    pub key: &'static str,
    pub location: Text,
    pub groups: Vec<Joined>,
}
