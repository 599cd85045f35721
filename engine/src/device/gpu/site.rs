//! The information needed to report a launch's fault, which is found long after the launch was recorded.

use std::sync::Arc;

use weft_kernels::Diagnostic;
use weft_kernels::ir::{Kernel, MessageId};

use crate::device::launch::Record;
use crate::error::{Error, ErrorKind};

pub(super) struct Site {
    /// The shader's kernel, or those that it was fused from, with a note for each.
    pub kernels: Vec<Arc<Kernel>>,
    pub notes: Vec<Option<String>>,
    pub shape: Vec<usize>,
}

impl Site {
    /// The fault that comes first in program order: that of the earliest kernel's lowest thread. `is_cut` means that
    /// the driver ended a loop early, after which no entry can be trusted.
    pub fn fault(&self, entries: Vec<Record>, is_cut: bool) -> Error {
        let located = entries.into_iter().filter_map(|entry| self.locate(entry));
        let first = located.min_by_key(|(part, entry)| (*part, entry.thread));
        let name = self.kernels.iter().map(|kernel| &kernel.name[..]).collect::<Vec<_>>().join(" + ");
        let (part, error) = match first {
            _ if is_cut => {
                let error = Diagnostic::error(format!("the GPU's driver cut a loop of kernel `{name}` short"))
                    .note("older versions of Mesa's lavapipe end a thread's loops after 65,535 iterations in all")
                    .help("use a current Mesa, another adapter, or the device `cpu`");
                (0, Error::new(ErrorKind::Fault, error))
            }
            Some((part, entry)) => (part, entry.to_fault(&self.kernels[part], &self.shape)),
            None => (0, Error::new(ErrorKind::Fault, Diagnostic::error(format!("kernel `{name}` faulted")))),
        };
        self.notes.get(part).into_iter().flatten().fold(error, |error, note| error.map(|error| error.note(note)))
    }

    /// A fused kernel has the messages of its parts in order.
    fn locate(&self, entry: Record) -> Option<(usize, Record)> {
        let mut message = entry.message.index();
        for (part, kernel) in self.kernels.iter().enumerate() {
            if message < kernel.messages.len() {
                return Some((part, Record { message: MessageId(message as u32), ..entry }));
            }
            message -= kernel.messages.len();
        }
        None
    }
}
