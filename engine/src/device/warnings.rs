//! Warnings about the devices themselves, rather than about one simulation or kernel.

use std::io::Write;
use std::sync::{Arc, PoisonError, RwLock};

use weft_kernels::Diagnostic;

type Sink = Arc<dyn Fn(&str) + Send + Sync>;

/// `None` stands for standard error.
static SINK: RwLock<Option<Sink>> = RwLock::new(None);

pub(super) fn redirect(sink: Sink) {
    *SINK.write().unwrap_or_else(PoisonError::into_inner) = Some(sink);
}

pub(super) fn warn(warning: &Diagnostic) {
    let sink = SINK.read().unwrap_or_else(PoisonError::into_inner).clone();
    match sink {
        Some(sink) => sink(&warning.to_string()),
        None => drop(writeln!(std::io::stderr(), "{warning}")),
    }
}
