//! Detecting that this process is a fork. A child has its parent's memory but none of its other threads, so it must not
//! wait for those, or for a lock that they held.
#![cfg_attr(unix, expect(unsafe_code, reason = "registers a handler of `fork`"))]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many forks lie between the first process and this one. Asking for the process's id instead would cost a system call.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// The process that started some threads. It is public only for the Python package.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Process(usize);

impl Process {
    /// The one that calls this.
    pub fn current() -> Process {
        #[cfg(unix)]
        {
            extern "C" fn count_fork() {
                FORKS.fetch_add(1, Relaxed);
            }
            static REGISTERED: std::sync::Once = std::sync::Once::new();
            // SAFETY: the handler only changes an atomic, which is allowed in a child.
            REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count_fork)) });
        }
        Process(FORKS.load(Relaxed))
    }

    /// False in any child that was forked since `current`.
    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}
