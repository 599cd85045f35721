//! The views of large values, and the writes to their memory. `large` says what they are for.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::storage::{Place, Root};
use crate::ir::{LocalId, ParamId};
use crate::source::Span;
use crate::types;

/// Where a place is read: the address of a function instance's body, and the user's code.
pub(super) type Site = (usize, Span);

pub(super) struct View {
    pub place: Place,
    pub scalars: Arc<[types::Leaf]>,
    pub site: Site,
    /// How many writes its memory had had when it was read.
    pub writes: usize,
}

#[derive(Default)]
pub(super) struct Views {
    pub all: Vec<View>,
    /// The views that have been used, in order.
    pub used: Vec<usize>,
    local_writes: FxHashMap<LocalId, usize>,
    array_writes: FxHashMap<ParamId, usize>,
    /// Whether one was used after its memory had changed.
    pub has_stale: bool,
}

/// How many views and uses there were when a loop began.
pub(super) struct LoopStart {
    pub views: usize,
    pub uses: usize,
}

impl Views {
    pub fn note_write(&mut self, root: &Root) {
        match root {
            Root::Memory(memory) => {
                memory.iter().for_each(|(_, local)| *self.local_writes.entry(*local).or_default() += 1)
            }
            Root::Element(array, _) => self.note_array_write(*array),
            Root::Slots(_) | Root::Argument(_) => {}
        }
    }

    pub fn note_array_write(&mut self, array: ParamId) {
        *self.array_writes.entry(array).or_default() += 1;
    }

    pub fn writes(&self, root: &Root) -> usize {
        match root {
            Root::Memory(memory) => memory.iter().filter_map(|(_, local)| self.local_writes.get(local)).sum(),
            Root::Element(array, _) => self.array_writes.get(array).copied().unwrap_or(0),
            Root::Slots(_) | Root::Argument(_) => 0,
        }
    }

    pub fn loop_start(&self) -> LoopStart {
        LoopStart { views: self.all.len(), uses: self.used.len() }
    }
}
