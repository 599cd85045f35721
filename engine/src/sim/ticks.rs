//! Sets the change ticks of a query's column, for the rows that a kernel writes.
#![expect(unsafe_code, reason = "the threads of a launch set the ticks of their own rows")]

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use bevy_ecs::change_detection::{ContiguousComponentTicksMut, Tick};

use crate::device::RawArray;

/// The ticks of a column that every thread writes. Each chunk of the launch sets those of its rows.
pub(super) struct PendingTicks<'a> {
    start: *mut Tick,
    len: usize,
    this_run: Tick,
    slice: PhantomData<&'a mut [Tick]>,
}

// SAFETY: `&self` reaches the ticks only in `mark`, whose callers keep to rows of their own.
unsafe impl Sync for PendingTicks<'_> {}

impl<'a> PendingTicks<'a> {
    /// `None` if it had to mark them all at once, as when bevy records who changed each.
    pub fn new(mut ticks: ContiguousComponentTicksMut<'a>) -> Option<PendingTicks<'a>> {
        if ticks.changed_by().into_option().is_some() {
            ticks.mark_all_as_changed();
            return None;
        }
        mark_summary(&mut ticks);
        let this_run = ticks.this_run();
        let changed = ticks.changed_mut();
        let len = changed.len();
        Some(PendingTicks { start: changed.as_mut_ptr(), len, this_run, slice: PhantomData })
    }

    /// # Safety
    ///
    /// No other thread marks any of these rows meanwhile.
    pub unsafe fn mark(&self, rows: Range<usize>) {
        assert!(rows.start <= rows.end && rows.end <= self.len);
        // SAFETY: the rows lie in a slice that is borrowed for `'a`, and the caller has them to itself.
        unsafe { slice::from_raw_parts_mut(self.start.add(rows.start), rows.len()) }.fill(self.this_run);
    }
}

/// The ticks of a column that only some threads write. The kernel itself sets them, after `passes::tick_writes`.
pub(super) struct KernelTicks<'a> {
    ticks: ContiguousComponentTicksMut<'a>,
    this_run: Tick,
}

// A `Tick` holds any `u32`, so at this size it is nothing else.
const _: () = assert!(size_of::<Tick>() == size_of::<u32>() && align_of::<Tick>() == align_of::<u32>());

impl<'a> KernelTicks<'a> {
    pub fn new(mut ticks: ContiguousComponentTicksMut<'a>) -> KernelTicks<'a> {
        mark_summary(&mut ticks);
        KernelTicks { this_run: ticks.this_run(), ticks }
    }

    /// The two arguments that `passes::tick_writes` has added. They are valid until `self` is moved or used again.
    pub fn arguments(&mut self) -> [RawArray; 2] {
        let changed = self.ticks.changed_mut();
        let ticks = RawArray { dims: [changed.len() as i32, 1, 1, 1], data: changed.as_mut_ptr().cast() };
        [ticks, RawArray { data: (&raw mut self.this_run).cast(), dims: [1; 4] }]
    }

    /// Called after the launch, since Bevy's feature `track_location` also records who changed each row.
    pub fn finish(mut self) {
        if self.ticks.changed_by().into_option().is_some() {
            for row in 0..self.ticks.changed().len() {
                if self.ticks.changed()[row] == self.this_run {
                    mark_row(&mut self.ticks, row);
                }
            }
        }
    }
}

pub(super) fn mark_row(ticks: &mut ContiguousComponentTicksMut, row: usize) {
    ticks.reborrow().slice(row as u32..row as u32 + 1).mark_all_as_changed();
}

/// Sets the column's summary tick, without setting any row's.
fn mark_summary(ticks: &mut ContiguousComponentTicksMut) {
    ticks.reborrow().slice(0..0).mark_all_as_changed();
}
