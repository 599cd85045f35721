//! Where printed text and warnings go.

use std::collections::HashSet;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use weft_kernels::Diagnostic;

use crate::device::Device;
use crate::error::Result;

type Sink = Box<dyn FnMut(&str) + Send>;

/// Clones share their sinks.
#[derive(Clone)]
pub(crate) struct Console(Arc<Mutex<Sinks>>);

pub(crate) struct Sinks {
    pub print: Sink,
    pub warn: Sink,
    /// Planning again would otherwise repeat them.
    warned: HashSet<String>,
}

impl Default for Console {
    fn default() -> Console {
        // A closed pipe is the reader's business, and must not end the run.
        let print = Box::new(|text: &str| drop(std::io::stdout().write_all(text.as_bytes())));
        let warn = Box::new(|text: &str| drop(writeln!(std::io::stderr(), "{text}")));
        Console(Arc::new(Mutex::new(Sinks { print, warn, warned: HashSet::new() })))
    }
}

impl Console {
    /// One that says nothing.
    pub fn silent() -> Console {
        Console(Arc::new(Mutex::new(Sinks { print: Box::new(|_| ()), warn: Box::new(|_| ()), warned: HashSet::new() })))
    }

    /// Gives a warning, unless it has been given already.
    pub fn warn(&self, warning: &Diagnostic) {
        self.sinks().warn_once(&warning.to_string());
    }

    pub fn sinks(&self) -> MutexGuard<'_, Sinks> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sinks {
    pub fn warn_once(&mut self, warning: &str) {
        if self.warned.insert(warning.to_string()) {
            (self.warn)(warning);
        }
    }
}

/// What a routine has said and not yet passed on.
#[derive(Default)]
pub(crate) struct Output {
    pub printed: String,
    pub warnings: Vec<String>,
    /// Where it goes at once. Routines that run side by side have none, and are flushed in program order afterwards.
    pub console: Option<Console>,
    /// A device whose launches may not have run yet, and so may still fault.
    pub lagging: Option<Device>,
}

impl Output {
    /// Waits for the launches so far, so that nothing is said of a run that has faulted.
    pub fn catch_up(&self) -> Result<()> {
        self.lagging.as_ref().map_or(Ok(()), Device::wait)
    }

    #[inline]
    pub fn pass_on(&mut self) {
        if !self.printed.is_empty() || !self.warnings.is_empty() {
            self.console.clone().inspect(|console| self.flush(console));
        }
    }

    pub fn flush(&mut self, console: &Console) {
        let mut sinks = console.sinks();
        self.warnings.iter().for_each(|warning| sinks.warn_once(warning));
        if !self.printed.is_empty() {
            (sinks.print)(&self.printed);
        }
        self.clear();
    }

    pub fn clear(&mut self) {
        self.printed.clear();
        self.warnings.clear();
    }
}
