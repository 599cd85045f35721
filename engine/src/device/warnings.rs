//! Warnings about the devices themselves, rather than about one simulation or kernel.

use std::io::Write;
use std::sync::{PoisonError, RwLock};

use weft_kernels::Diagnostic;

static SINK: RwLock<fn(&str)> = RwLock::new(|warning| drop(writeln!(std::io::stderr(), "{warning}")));

pub(super) fn redirect(sink: fn(&str)) {
    *SINK.write().unwrap_or_else(PoisonError::into_inner) = sink;
}

pub(super) fn warn(warning: &Diagnostic) {
    let sink = *SINK.read().unwrap_or_else(PoisonError::into_inner);
    sink(&warning.to_string());
}
