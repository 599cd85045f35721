//! The shared location where one thread posts a job for others that poll for it, with no lock, queue or system call.
#![expect(unsafe_code, reason = "lends a job on one thread's stack to the others")]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

/// The bit fields of `Board::state`, from the lowest: the number of visitors (threads inside the job), whether a job is
/// on offer, and the number of jobs so far.
const OPEN: u64 = 1 << 16;
const VISITORS: u64 = OPEN - 1;
const ONE_JOB: u64 = 2 * OPEN;

/// A waiting thread spins until the first duration, then yields, and sleeps after the second.
const PATIENCE: [Duration; 2] = [Duration::from_micros(20), Duration::from_millis(2)];

/// A job takes the index of the thread that runs it, which is 0 for the thread that offers it.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// A value padded to its own cache lines, so that polling it does not slow writers of its neighbours.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct CachePadded<T>(pub T);

#[derive(Default)]
pub(super) struct Board {
    state: AtomicU64,
    /// Points at a `Job` while one is on offer.
    job: AtomicPtr<()>,
    /// Held by whoever may offer jobs.
    jobs_offered: CachePadded<Mutex<u64>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// The right to offer a job.
pub(super) struct Lease<'a> {
    board: &'a Board,
    jobs_offered: MutexGuard<'a, u64>,
}

impl Board {
    /// `None` while another thread holds the lease.
    pub fn lease(&self) -> Option<Lease<'_>> {
        let jobs_offered = match self.jobs_offered.0.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        Some(Lease { board: self, jobs_offered })
    }

    /// Runs the job that is on offer, if any, unless it is the one last `seen`. Returns whether there has been a new
    /// job.
    pub fn visit(&self, seat: usize, seen: &mut u64) -> bool {
        if self.state.load(Relaxed) / ONE_JOB == *seen {
            return false;
        }
        let state = self.state.fetch_add(1, Acquire);
        *seen = state / ONE_JOB;
        if state & OPEN != 0 {
            // SAFETY: the job was on offer when this thread was counted as a visitor, and `offer` neither returns nor
            // unwinds until it has closed the offer and seen every visitor leave.
            let job = unsafe { *self.job.load(Relaxed).cast::<Job<'_>>() };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| job(seat))) {
                *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            }
        }
        self.state.fetch_sub(1, Release);
        true
    }
}

impl Lease<'_> {
    pub fn jobs_offered(&self) -> u64 {
        *self.jobs_offered
    }

    /// Runs the job, together with any threads that visit meanwhile, and waits for them. Their panics are rethrown
    /// here.
    pub fn offer(mut self, job: Job<'_>) {
        let board = self.board;
        *self.jobs_offered += 1;
        board.job.store((&raw const job).cast_mut().cast(), Relaxed);
        board.state.fetch_add(ONE_JOB + OPEN, Release);
        let outcome = catch_unwind(AssertUnwindSafe(|| job(0)));
        if board.state.fetch_sub(OPEN, Acquire) & VISITORS != 0 {
            let since = Instant::now();
            while board.state.load(Acquire) & VISITORS != 0 {
                pause(since.elapsed());
            }
        }
        let theirs = board.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(panic) = outcome.err().or(theirs) {
            resume_unwind(panic);
        }
    }
}

/// Backs off between two polls of the board, according to how long the thread has waited.
pub(super) fn pause(waited: Duration) {
    match PATIENCE.iter().position(|&patience| waited < patience) {
        Some(0) => std::hint::spin_loop(),
        Some(_) => std::thread::yield_now(),
        None => std::thread::sleep(PATIENCE[0]),
    }
}
