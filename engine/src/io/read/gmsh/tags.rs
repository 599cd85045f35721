//! A map from the tags of nodes or elements, which may be sparse and in any order, to their indices in the file.

use std::collections::HashMap;

pub(super) struct Tags {
    /// By tag, for those below `dense_limit`.
    dense: Vec<Option<u32>>,
    dense_limit: usize,
    sparse: HashMap<usize, u32>,
}

impl Tags {
    /// The table never grows much larger than the file.
    pub fn new(file_len: usize) -> Tags {
        Tags { dense: Vec::new(), dense_limit: file_len / 8, sparse: HashMap::new() }
    }

    /// Returns whether the tag is new.
    pub fn insert(&mut self, tag: usize, position: usize) -> bool {
        if tag >= self.dense_limit {
            return self.sparse.insert(tag, position as u32).is_none();
        }
        self.dense.resize(self.dense.len().max(tag + 1), None);
        self.dense[tag].replace(position as u32).is_none()
    }

    pub fn get(&self, tag: usize) -> Option<u32> {
        self.dense.get(tag).copied().unwrap_or_else(|| self.sparse.get(&tag).copied())
    }
}
