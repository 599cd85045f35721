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
    /// The warnings already given, which lowering again would otherwise repeat.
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
    /// A console that discards everything.
    pub fn silent() -> Console {
        Console(Arc::new(Mutex::new(Sinks { print: Box::new(|_| ()), warn: Box::new(|_| ()), warned: HashSet::new() })))
    }

    pub fn print(&self, text: &str) {
        if !text.is_empty() {
            (self.sinks().print)(text);
        }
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

/// A program's printed text and warnings that have not been flushed yet.
#[derive(Default)]
pub(crate) struct PrintBuffer {
    pub printed: String,
    pub warnings: Vec<String>,
    /// In a batch, what each copy has printed.
    pub by_copy: Vec<String>,
    /// The iterations of the solves that have ended since a profile last took them.
    pub solver_iterations: u64,
    /// The warnings already given, so that one which keeps recurring costs no allocation.
    warned: HashSet<String>,
    /// Where output is flushed to immediately. Systems that run in parallel have none, and are flushed in program order
    /// afterwards.
    pub console: Option<Console>,
    /// A device whose launches may not have run yet, and so may still fault.
    pub lagging: Option<Device>,
}

impl PrintBuffer {
    pub fn new(console: Option<Console>, device: &Device) -> PrintBuffer {
        PrintBuffer { console, lagging: device.is_gpu().then(|| device.clone()), ..PrintBuffer::default() }
    }

    pub fn warn(&mut self, warning: &str) {
        if !self.warned.contains(warning) {
            self.warned.insert(warning.to_owned());
            self.warnings.push(warning.to_owned());
        }
    }

    /// Attributes what has just been printed to one copy of a batch.
    pub fn credit_to(&mut self, copy: usize) {
        if !self.printed.is_empty() {
            self.by_copy.resize(self.by_copy.len().max(copy + 1), String::new());
            self.by_copy[copy].push_str(&self.printed);
            self.printed.clear();
        }
    }

    /// Waits for the launches so far, so that nothing is printed after a fault.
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
