//! Where the warnings of a scene's simulations go.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

/// Forwards each distinct warning once. Clones share the record of those already sent.
#[derive(Clone)]
pub(super) struct Warnings(Arc<Mutex<Shared>>);

struct Shared {
    sink: Box<dyn FnMut(&str) + Send>,
    given: HashSet<String>,
}

impl Warnings {
    pub fn new(sink: impl FnMut(&str) + Send + 'static) -> Warnings {
        Warnings(Arc::new(Mutex::new(Shared { sink: Box::new(sink), given: HashSet::new() })))
    }

    pub fn to_standard_error() -> Warnings {
        Warnings::new(|warning| drop(writeln!(std::io::stderr(), "{warning}")))
    }

    pub fn give(&self, warning: impl Display) {
        let warning = warning.to_string();
        let mut shared = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !shared.given.contains(&warning) {
            (shared.sink)(&warning);
            shared.given.insert(warning);
        }
    }
}
