//! The compiled launches of a pass, and how they run on one chunk of its threads.
#![expect(unsafe_code, reason = "calls `Body::run`")]

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use weft_kernels::ir::MessageId;

use super::{Body, Frame, RawArray};
use crate::device::launch::{Launch, PrintLog, Record};

/// Launches that are not merged take turns on about this many bytes, which stay in the cache meanwhile.
const TURN_BYTES: usize = 24 << 10;

pub(crate) struct Stage {
    pub(super) launch: Launch,
    pub(super) body: Arc<dyn Body>,
    /// The parameters' arrays: once, or once for each part of a launch with private sums.
    pub(super) arrays: Vec<RawArray>,
}

impl Stage {
    pub fn new(launch: &Launch, body: Arc<dyn Body>) -> Stage {
        let unbound = RawArray { data: std::ptr::null_mut(), dims: [0; 4] };
        Stage { launch: launch.clone(), body, arrays: vec![unbound; launch.arguments.len()] }
    }

    fn frame(&self, part: usize, shape: [i32; 4]) -> Frame<'_> {
        let count = self.launch.arguments.len();
        Frame { arrays: &self.arrays[part * count..][..count], shape }
    }
}

pub(super) struct Stages {
    pub each: Vec<Stage>,
    /// All of them as one kernel. The others then only serve to find the earliest fault.
    pub merged: Option<Stage>,
    /// The threads in one turn.
    turn: usize,
}

/// The earliest fault of a run, by stage and then by thread. No work that comes after it need run.
pub(super) struct Faults {
    order: AtomicU64,
    earliest: Mutex<Option<(usize, Record)>>,
}

fn order(stage: usize, thread: u32) -> u64 {
    (stage as u64) << 32 | u64::from(thread)
}

impl Faults {
    pub fn new() -> Faults {
        Faults { order: AtomicU64::new(u64::MAX), earliest: Mutex::new(None) }
    }

    #[cold]
    fn add(&self, stage: usize, record: Record) {
        let mut earliest = self.earliest.lock().unwrap_or_else(PoisonError::into_inner);
        if order(stage, record.thread) < self.order.fetch_min(order(stage, record.thread), Ordering::Relaxed) {
            *earliest = Some((stage, record));
        }
    }

    pub fn any(&self) -> bool {
        self.order.load(Ordering::Relaxed) != u64::MAX
    }

    pub fn take(&mut self) -> Option<(usize, Record)> {
        std::mem::replace(self, Faults::new()).earliest.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stages {
    pub fn new(each: Vec<Stage>, merged: Option<Stage>) -> Stages {
        let bytes = each.iter().map(|stage| {
            let arrays = stage.launch.kernel.params.iter().filter(|param| param.rank > 0);
            arrays.map(|param| param.element.size()).sum::<usize>()
        });
        let turn = (TURN_BYTES / bytes.max().unwrap_or(0).max(1)).next_multiple_of(256);
        Stages { turn: if each.len() > 1 { turn.max(256) } else { i32::MAX as usize }, each, merged }
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Stage> {
        self.each.iter_mut().chain(&mut self.merged)
    }

    /// Those that run when nothing faults.
    pub fn running(&self) -> &[Stage] {
        self.merged.as_ref().map_or(&self.each, std::slice::from_ref)
    }

    /// # Safety
    ///
    /// That of `Body::run`, for the arrays of every stage in this part. Several stages have passed `can_fuse`.
    #[inline]
    pub unsafe fn run(
        &self,
        part: usize,
        shape: [i32; 4],
        threads: Range<u32>,
        faults: &Faults,
        printed: &mut PrintLog,
    ) {
        let Range { mut start, end } = threads;
        if let Some(merged) = self.merged.as_ref().filter(|_| !faults.any()) {
            // SAFETY: the caller's promise; the merged kernel reaches what the stages do.
            let Err(halt) = (unsafe { merged.body.run(merged.frame(part, shape), start..end, printed) }) else {
                return;
            };
            let (stage, message) = self.source_of(halt.fault.message);
            faults.add(stage, Record { message, ..halt.fault });
            // An earlier stage may fault in a later thread, and that is the fault to report.
            start = halt.untouched;
        }
        while start < end {
            let turn = start..end.min(start + self.turn as u32);
            for (position, stage) in self.each.iter().enumerate() {
                if order(position, start) > faults.order.load(Ordering::Relaxed) {
                    break;
                }
                // SAFETY: the caller's promise. The stages share only elements of the thread's own.
                if let Err(halt) = unsafe { stage.body.run(stage.frame(part, shape), turn.clone(), printed) } {
                    faults.add(position, halt.fault);
                }
            }
            start = turn.end;
        }
    }

    /// The stage that a message of the merged kernel comes from, and its number there.
    fn source_of(&self, message: MessageId) -> (usize, MessageId) {
        let (mut stage, mut number) = (0, message.index());
        while number >= self.each[stage].launch.kernel.messages.len() {
            number -= self.each[stage].launch.kernel.messages.len();
            stage += 1;
        }
        (stage, MessageId(number as u32))
    }
}
