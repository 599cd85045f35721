//! The arrays that a `keep`, a `reorder` or an `append` changes.

use crate::expr::Text;

/// Arrays of one entity that change together.
#[derive(Clone)]
pub(in crate::scene) struct Joined {
    pub entity: String,
    /// Positions among the declared arrays.
    pub members: Vec<usize>,
}

/// The arrays that an entry changes, of which it must warn if others have their length.
#[derive(Clone)]
pub(in crate::scene) struct Change {
    pub key: &'static str,
    pub place: Text,
    pub groups: Vec<Joined>,
}
