//! Each copy's progress and printed output.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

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
