//! An allocator that refuses large arrays. A program may validly ask for one, and would then spend seconds on it. weft
//! reports the refusal as an error, so this also tests that it does.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Arrays are allocated zeroed.
static MOST_ZEROED_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

pub fn refuse_large_arrays() {
    MOST_ZEROED_BYTES.store(8 << 20, Ordering::Relaxed);
}

struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

// SAFETY: each method passes its arguments to `System`, whose contract is the same, or reports a failure.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.size() > MOST_ZEROED_BYTES.load(Ordering::Relaxed) {
            return std::ptr::null_mut();
        }
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { System.realloc(start, layout, size) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        unsafe { System.dealloc(start, layout) }
    }
}
