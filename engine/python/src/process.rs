//! Entering the engine, in a process that may fork or end meanwhile.
//!
//! A fork copies the locks of other threads as they are, and nothing will release them in the child. Python forks with the
//! GIL held, so the engine's locks can be held only by calls that have released it. Those are counted here, and a child that
//! was forked amid one refuses all work.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use weft::__Process as Process;

use crate::error::{Failure, Result, refusal};

/// How long the interpreter's exit waits for the calls of daemon threads.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

static RUNNING_CALLS: AtomicUsize = AtomicUsize::new(0);
static WAS_FORKED_AMID_A_CALL: AtomicBool = AtomicBool::new(false);
static EXITING_THREAD: OnceLock<ThreadId> = OnceLock::new();

/// Runs part of the engine with the GIL released.
pub fn detach<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    struct Running;

    impl Drop for Running {
        fn drop(&mut self) {
            RUNNING_CALLS.fetch_sub(1, SeqCst);
        }
    }

    check_usable()?;
    RUNNING_CALLS.fetch_add(1, SeqCst);
    py.detach(|| {
        let _running = Running;
        work()
    })
}

pub fn check_usable() -> Result<()> {
    if WAS_FORKED_AMID_A_CALL.load(SeqCst) {
        let message = "this process was forked while weft was running in another thread, and so cannot use it";
        return Err(after_fork(message));
    } else if EXITING_THREAD.get().is_some_and(|&exiting| exiting != thread::current().id()) {
        return Err(PySystemExit::new_err(()).into());
    }
    Ok(())
}

fn after_fork(message: &str) -> Failure {
    refusal("device", message, "start processes with the `spawn` or the `forkserver` method of `multiprocessing`")
}

pub fn note_fork() {
    WAS_FORKED_AMID_A_CALL.fetch_or(RUNNING_CALLS.load(SeqCst) > 0, SeqCst);
}

/// Ends the calls of daemon threads, since none may be inside LLVM or a driver when those are torn down.
#[pyfunction]
pub fn shut_down(py: Python<'_>) {
    EXITING_THREAD.get_or_init(|| thread::current().id());
    let start = Instant::now();
    while RUNNING_CALLS.load(SeqCst) > 0 && !WAS_FORKED_AMID_A_CALL.load(SeqCst) && start.elapsed() < EXIT_PATIENCE {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Something of the engine's that may own threads or part of a GPU. A forked child never drops it, since that could wait for
/// threads that are gone.
pub struct ForkSafe<T> {
    /// Until it is dropped.
    value: Option<T>,
    owner: Process,
}

impl<T> ForkSafe<T> {
    pub fn new(value: T) -> ForkSafe<T> {
        ForkSafe { value: Some(value), owner: Process::current() }
    }

    fn is_inherited(&self) -> bool {
        !self.owner.is_current()
    }

    /// A driver's threads stay behind at a fork, and a child would wait for them for ever.
    pub fn refuse_inherited_gpu(&self, uses_gpu: impl FnOnce(&T) -> bool) -> Result<()> {
        if self.is_inherited() && uses_gpu(self) {
            return Err(after_fork("a GPU cannot be used in a process that was forked after it was opened"));
        }
        Ok(())
    }
}

impl<T> Deref for ForkSafe<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only `drop` takes it")
    }
}

impl<T> DerefMut for ForkSafe<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("only `drop` takes it")
    }
}

impl<T> Drop for ForkSafe<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.value.take());
        }
    }
}
