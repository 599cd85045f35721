//! Keeps a forked child from running the GPU driver's exit handlers.
//!
//! Mesa's handler joins the threads of its shader cache. A child does not have those threads, so it would crash or hang
//! as it exits, even if it never used the GPU.
#![expect(unsafe_code, reason = "registers an exit handler with glibc")]

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use crate::device::fork::Process;

static PARENT: OnceLock<Process> = OnceLock::new();

unsafe extern "C" {
    /// Unlike `atexit`, it tells the handler the exit status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Call this after each step at which a driver may add a handler. Handlers run newest first, so a child still runs any that
/// are added later.
pub(super) fn skip_earlier_handlers() {
    PARENT.get_or_init(Process::current);
    // SAFETY: the declaration is glibc's, and the handler ignores its argument.
    unsafe { on_exit(end_child, ptr::null_mut()) };
}

extern "C" fn end_child(status: c_int, _: *mut c_void) {
    if PARENT.get().is_some_and(|parent| !parent.is_current()) {
        // SAFETY: the process is exiting already, and a null stream means every stream.
        unsafe {
            libc::fflush(ptr::null_mut());
            libc::_exit(status);
        }
    }
}
