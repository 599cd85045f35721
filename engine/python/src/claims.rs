//! Calls from several threads take turns at a simulation, or at memory that one of them writes.
//!
//! A call claims ranges of addresses, and waits for the earlier claims that conflict. It waits without the GIL, and answers
//! signals. A call from within another, as from `sys.stdout.write`, could wait for ever, and so is refused instead.

use std::ops::Range;
use std::sync::Mutex;
use std::thread::{self, Thread};
use std::time::Duration;

use pyo3::prelude::*;

use crate::error::{Result, invalid};
use crate::process::lock;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The earliest first. It is locked only with the GIL held, and so never at a fork.
static QUEUE: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

pub struct Region {
    pub addresses: Range<usize>,
    pub is_written: bool,
}

impl Region {
    pub fn of_object<T>(object: &T) -> Region {
        let address = std::ptr::from_ref(object).addr();
        Region { addresses: address..address + 1, is_written: true }
    }

    pub fn conflicts_with(&self, other: &Region) -> bool {
        let shared = self.addresses.start.max(other.addresses.start)..self.addresses.end.min(other.addresses.end);
        (self.is_written || other.is_written) && !shared.is_empty()
    }
}

struct Entry {
    ticket: u64,
    thread: Thread,
    regions: Vec<Region>,
    is_granted: bool,
}

impl Entry {
    fn conflicts_with(&self, other: &Entry) -> bool {
        self.regions.iter().any(|region| other.regions.iter().any(|theirs| region.conflicts_with(theirs)))
    }
}

/// It lasts until it is dropped.
pub struct Claim<'py> {
    ticket: u64,
    _gil: Python<'py>,
}

impl<'py> Claim<'py> {
    pub fn new(py: Python<'py>, regions: Vec<Region>) -> Result<Claim<'py>> {
        let thread = thread::current();
        let mut queue = lock(&QUEUE);
        let is_nested = queue.iter().any(|entry| entry.thread.id() == thread.id());
        let ticket = queue.last().map_or(0, |last| last.ticket + 1);
        queue.push(Entry { ticket, thread, regions, is_granted: false });
        drop(queue);

        let claim = Claim { ticket, _gil: py };
        while !claim.try_to_grant(is_nested) {
            if is_nested {
                let message = "the simulation or the array is in use by a call that has not returned";
                return Err(invalid(message, "do not use it from a signal handler, or while weft prints or warns"));
            }
            py.detach(|| thread::park_timeout(SIGNAL_INTERVAL));
            py.check_signals()?;
        }
        Ok(claim)
    }

    fn try_to_grant(&self, jumps_the_queue: bool) -> bool {
        let mut queue = lock(&QUEUE);
        let position = queue.partition_point(|entry| entry.ticket < self.ticket);
        let comes_first = |other: &&Entry| other.is_granted || (other.ticket < self.ticket && !jumps_the_queue);
        let is_free = !queue.iter().filter(comes_first).any(|other| other.conflicts_with(&queue[position]));
        queue[position].is_granted = is_free;
        is_free
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut queue = lock(&QUEUE);
        queue.retain(|entry| entry.ticket != self.ticket);
        queue.iter().filter(|entry| !entry.is_granted).for_each(|entry| entry.thread.unpark());
    }
}

/// After a fork they are gone.
pub fn forget_other_threads() {
    lock(&QUEUE).retain(|entry| entry.thread.id() == thread::current().id());
}
