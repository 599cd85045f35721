//! The *members* of a fused group, which are its compiled launches, and how they run on one chunk of its threads.
#![expect(unsafe_code, reason = "calls `Body::run`")]

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use weft_kernels::ir::MessageId;

use super::cost::bytes_touched;
use super::{Body, Frame, RawArray};
use crate::device::launch::{Launch, PrintLog, Record};

/// Iterations, and launches that are not merged, run one after another on about this many bytes, which stay in the
/// cache meanwhile.
const STRIP_BYTES: f64 = 24e3;

pub(crate) struct Member {
    pub(super) launch: Launch,
    pub(super) body: Arc<dyn Body>,
    /// Sets of arguments: just one, or one more for each part of a privatised reduction or each iteration of a temporal
    /// block.
    pub(super) arrays: Vec<RawArray>,
}

impl Member {
    pub fn new(launch: &Launch, body: Arc<dyn Body>) -> Member {
        let unbound = RawArray { data: std::ptr::null_mut(), dims: [0; 4] };
        Member { launch: launch.clone(), body, arrays: vec![unbound; launch.arguments.len()] }
    }

    fn frame(&self, part: usize, shape: [i32; 4]) -> Frame<'_> {
        let count = self.launch.arguments.len();
        Frame { arrays: &self.arrays[part * count..][..count], shape }
    }
}

pub(super) struct Members {
    pub each: Vec<Member>,
    /// All the members as one kernel. The separate ones are then used only to find the earliest fault.
    pub merged: Option<Member>,
    /// The number of threads that go through all the members and iterations before the next threads start.
    strip: u32,
    /// Whether threads share elements, but only within one copy of a batch. Each copy then runs in a single call, as it
    /// would alone. So it needs no privatised reduction, and the order of its threads does not depend on the other
    /// copies.
    pub keeps_copies_whole: bool,
    /// Whether `run` uses argument set `1 + k` for iteration `k`.
    pub has_set_for_each_iteration: bool,
}

/// The earliest fault of a run, by member and then by thread. No work that comes after it need run.
pub(super) struct Faults {
    order: AtomicU64,
    earliest: Mutex<Option<(usize, Record)>>,
}

fn order(member: usize, thread: u32) -> u64 {
    (member as u64) << 32 | u64::from(thread)
}

impl Faults {
    pub fn new() -> Faults {
        Faults { order: AtomicU64::new(u64::MAX), earliest: Mutex::new(None) }
    }

    #[cold]
    pub fn add(&self, member: usize, record: Record) {
        let mut earliest = self.earliest.lock().unwrap_or_else(PoisonError::into_inner);
        if order(member, record.thread) < self.order.fetch_min(order(member, record.thread), Ordering::Relaxed) {
            *earliest = Some((member, record));
        }
    }

    /// Whether this thread of that launch would come before every fault so far.
    #[inline]
    pub fn is_needed(&self, launch: usize, thread: u32) -> bool {
        order(launch, thread) <= self.order.load(Ordering::Relaxed)
    }

    pub fn any(&self) -> bool {
        self.order.load(Ordering::Relaxed) != u64::MAX
    }

    pub fn take(&mut self) -> Option<(usize, Record)> {
        std::mem::replace(self, Faults::new()).earliest.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Members {
    pub fn new(each: Vec<Member>, merged: Option<Member>) -> Members {
        let bytes = each.iter().map(|member| bytes_touched(&member.launch.kernel)).fold(1.0, f64::max);
        // Use whole vectors, and many of them unless each thread touches much memory.
        let strip = ((STRIP_BYTES / bytes) as u32).max(1).next_multiple_of(if bytes > 256.0 { 64 } else { 256 });
        let strip = strip.max(merged.as_ref().unwrap_or(&each[0]).body.least_threads());
        let keeps_copies_whole = each[0].launch.kernel.meets_within_copies();
        Members { each, merged, strip, keeps_copies_whole, has_set_for_each_iteration: false }
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.each.iter_mut().chain(&mut self.merged)
    }

    /// The members that run when nothing faults.
    pub fn running(&self) -> &[Member] {
        self.merged.as_ref().map_or(&self.each, std::slice::from_ref)
    }

    /// # Safety
    ///
    /// The same requirements as `Body::run`, for the arrays of every member in this part. Several members, or
    /// iterations, have passed `can_fuse`.
    #[inline]
    pub unsafe fn run(
        &self,
        part: usize,
        shape: [i32; 4],
        threads: Range<u32>,
        iterations: usize,
        faults: &Faults,
        printed: &mut PrintLog,
    ) {
        let strip = match self.keeps_copies_whole.then(|| shape[1..].iter().product::<i32>()) {
            Some(copy @ 2..) => Some(copy as u32),
            _ => (iterations > 1 || self.running().len() > 1).then_some(self.strip),
        };
        let Range { mut start, end } = threads;
        while start < end {
            let strip = start..strip.map_or(end, |strip| end.min(start + strip));
            for iteration in 0..iterations {
                let part = if self.has_set_for_each_iteration { 1 + iteration } else { part };
                // SAFETY: the caller's promise. Stages and iterations share only elements of the thread's own.
                unsafe { self.run_iteration(part, shape, strip.clone(), iteration * self.each.len(), faults, printed) };
            }
            start = strip.end;
        }
    }

    /// `first` is the number of launches that come before this iteration.
    ///
    /// # Safety
    ///
    /// The same requirements as `run`.
    #[inline]
    pub unsafe fn run_iteration(
        &self,
        part: usize,
        shape: [i32; 4],
        mut threads: Range<u32>,
        first: usize,
        faults: &Faults,
        printed: &mut PrintLog,
    ) {
        let is_needed = |launch: usize, thread: u32| faults.is_needed(launch, thread);
        if let Some(merged) = self.merged.as_ref().filter(|_| is_needed(first + self.each.len(), 0)) {
            // SAFETY: the caller's promise; the merged kernel reaches what the members do.
            let Err(halt) = (unsafe { merged.body.run(merged.frame(part, shape), threads.clone(), printed) }) else {
                return;
            };
            let (member, message) = self.source_of(halt.fault.message);
            faults.add(first + member, Record { message, ..halt.fault });
            // An earlier member may fault in a later thread, and that is the fault to report.
            threads.start = halt.untouched;
        }
        for (launch, member) in (first..).zip(&self.each).take_while(|(launch, _)| is_needed(*launch, threads.start)) {
            // SAFETY: the caller's promise.
            if let Err(halt) = unsafe { member.body.run(member.frame(part, shape), threads.clone(), printed) } {
                faults.add(launch, halt.fault);
            }
        }
    }

    /// The member that a message of the merged kernel comes from, and its number in that member.
    fn source_of(&self, message: MessageId) -> (usize, MessageId) {
        let mut member = 0;
        let mut number = message.index();
        while number >= self.each[member].launch.kernel.messages.len() {
            number -= self.each[member].launch.kernel.messages.len();
            member += 1;
        }
        (member, MessageId(number as u32))
    }
}
