//! Runs one list of steps for many copies of a simulation's data.
//!
//! Small copies go in lockstep: their arrays are stacked along a new first axis, and the steps are rewritten so that
//! each launch serves them all. Where that cannot be done, the copies take turns at the steps as they are.

mod column;
mod lockstep;
mod mask;
mod ownership;
mod routine;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use column::Column;
pub(crate) use routine::{Data, Draft, Routine};

/// What the copies' runs have left, apart from their data.
#[derive(Clone)]
pub(crate) struct Journal(Arc<Mutex<Vec<Entry>>>);

#[derive(Clone, Default)]
pub(crate) struct Entry {
    pub steps: u64,
    /// Whether the condition that ends the steps has come true.
    pub has_stopped: bool,
    pub printed: String,
}

impl Journal {
    pub fn new(copies: usize, steps: u64) -> Journal {
        Journal(Arc::new(Mutex::new(vec![Entry { steps, ..Entry::default() }; copies])))
    }

    pub fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
