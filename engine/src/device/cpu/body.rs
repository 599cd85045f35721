//! What a CPU back end provides: code that runs a range of a launch's threads on the calling thread.
#![expect(unsafe_code, reason = "threads share arrays through raw pointers")]

use std::ops::Range;

use crate::device::launch::{PrintLog, Record};

/// An array or a value, as generated code reads it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct RawArray {
    pub data: *mut u8,
    /// Axes past the rank are 1.
    pub dims: [i32; 4],
}

// SAFETY: the pointer is only followed inside `Body::run`, whose contract says what other threads may do meanwhile.
unsafe impl Send for RawArray {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawArray {}

/// The arguments and the shape of one launch.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    /// One for each parameter.
    pub arrays: &'a [RawArray],
    /// Axes past the kernel's rank are 1. A kernel without a rank is launched over one axis.
    pub shape: [i32; 4],
}

/// Why a range of threads stopped early.
pub(crate) struct Halt {
    pub fault: Record,
    /// The threads before this position have run as far as the fault, and the others have not started.
    pub untouched: u32,
}

pub(crate) trait Body: Send + Sync {
    /// Roughly the time of one simple instruction of one thread.
    fn operation_nanoseconds(&self) -> f64 {
        0.15
    }

    /// The fewest threads that a call should run, so that its fixed cost is negligible.
    fn least_threads(&self) -> u32 {
        1
    }

    /// Runs the threads with these row-major positions, and stops at the first fault that it hits.
    ///
    /// # Safety
    ///
    /// `threads` lies inside the frame's shape. Each array has its parameter's rank and element, is aligned for it, and
    /// is valid for reads, and for writes if the parameter is mutable, in which case it overlaps no other. Meanwhile
    /// nothing else writes the arrays or reads the mutable ones, but for other calls that run other threads of this
    /// launch. Those get another copy of each array whose usage `is_sum_only`, so adding to one needs no atomics. In a
    /// stacked kernel they may share it instead, if each call runs whole copies.
    unsafe fn run(&self, frame: Frame<'_>, threads: Range<u32>, printed: &mut PrintLog) -> Result<(), Halt>;
}
