//! The thread pool of a CPU device, and how chunks of work are divided among its threads.
//!
//! The calling thread always does the work itself, and the pool's threads join in if they are free. So a caller waits
//! only for chunks that have started, and runs nothing else meanwhile. rayon's `install`, `join` and parallel iterators
//! break both rules: on a thread of another pool they run that pool's jobs, which may need a lock that the caller
//! holds.

use std::cell::Cell;
use std::sync::atomic::{
    AtomicBool, AtomicUsize,
    Ordering::{Relaxed, SeqCst},
};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::board::{Board, CachePadded, pause};
use crate::device::fork::Process;

/// How long an idle worker stays awake. Waking one takes as long as a small launch, and rayon lets them sleep sooner.
const LINGER: Duration = Duration::from_micros(500);
/// How many times an idle worker polls the board for each check of the clock and of rayon's queues.
const LOOKS: usize = 16;

/// What a thread of the pool is currently doing.
#[derive(Clone, Copy, PartialEq)]
enum Duty {
    Free,
    /// It polls the board, with this seat (its index in a launch).
    Helps(usize),
    /// It runs a job that makes launches of its own.
    Leads,
}

thread_local! {
    static DUTY: Cell<Duty> = const { Cell::new(Duty::Free) };
}

#[derive(Clone)]
pub(crate) struct Workers {
    count: usize,
    /// Started on first use. If the system refuses threads, the caller does all the work.
    pool: Arc<OnceLock<Pool>>,
    shared: Arc<Shared>,
}

struct Pool {
    threads: Option<ThreadPool>,
    started_in: Process,
}

/// Ending the threads takes their locks, which in a forked child may be held forever. So a child leaks them.
impl Drop for Pool {
    fn drop(&mut self) {
        if !self.started_in.is_current() {
            std::mem::forget(self.threads.take());
        }
    }
}

struct Shared {
    board: Board,
    /// For each seat, whether a helper has it or is on its way to it. Seat 0 is the caller's.
    is_seated: Vec<AtomicBool>,
    /// How many chunks of each seat's share have been taken.
    cursors: Vec<CachePadded<AtomicUsize>>,
    /// How many callers found the board taken, and are running their launches alone.
    lone_callers: CachePadded<AtomicUsize>,
}

fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

impl Workers {
    pub fn new(count: usize) -> Workers {
        let shared = Shared {
            board: Board::default(),
            is_seated: (0..count).map(|_| AtomicBool::new(false)).collect(),
            cursors: (0..count).map(|_| CachePadded::default()).collect(),
            lone_callers: CachePadded::default(),
        };
        Workers { count, pool: Arc::default(), shared: Arc::new(shared) }
    }

    /// A pool with one thread for each core. All devices that ask for this share it.
    pub fn all_cores() -> Workers {
        static SHARED: OnceLock<Workers> = OnceLock::new();
        SHARED.get_or_init(|| Workers::new(cores())).clone()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether the pool's threads belong to the process that this one was forked from. The caller then does all the
    /// work.
    pub(super) fn are_left_behind(&self) -> bool {
        self.pool.get().is_some_and(|pool| !pool.started_in.is_current())
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let start = || {
            let builder = ThreadPoolBuilder::new().num_threads(self.count).stack_size(8 << 20);
            (self.count > 1).then(|| builder.thread_name(|index| format!("weft {index}")).build().ok()).flatten()
        };
        let pool = self.pool.get_or_init(|| Pool { threads: start(), started_in: Process::current() });
        pool.threads.as_ref().filter(|_| pool.started_in.is_current())
    }

    /// Runs a job, which may make launches, on the next free thread. It may start late or never, so nothing may wait
    /// for it.
    pub(super) fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        let Some(pool) = self.pool() else { return };
        let shared = self.shared.clone();
        pool.spawn(move || {
            // A helper may pick this up, and must then leave its seat to another.
            if let Duty::Helps(seat) = DUTY.replace(Duty::Leads) {
                shared.is_seated[seat].store(false, Relaxed);
            }
            let _restore = Restore(Duty::Free);
            job();
        });
    }

    /// Runs the tasks in parallel, and returns their results in order.
    pub fn map<T: Send, R: Send>(&self, tasks: impl Iterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        let slots: Vec<_> = tasks.map(|task| Mutex::new((Some(task), None))).collect();
        self.share_out(slots.len(), &|index| {
            let (task, result) = &mut *slots[index].lock().unwrap_or_else(PoisonError::into_inner);
            *result = task.take().map(&work);
        });
        let results = slots.into_iter().map(|slot| slot.into_inner().unwrap_or_else(PoisonError::into_inner).1);
        results.map(|result| result.expect("every task has run")).collect()
    }

    /// Runs each chunk once. A worker starts on the same share of the chunks in every launch, and then steals from the
    /// others' shares. Launches alternate between forwards and backwards, so that each starts on what the last left in
    /// the cache.
    pub fn share_out(&self, chunks: usize, run: &(dyn Fn(usize) + Sync)) {
        let Some(pool) = (chunks > 1).then(|| self.pool()).flatten() else { return (0..chunks).for_each(run) };
        let Shared { board, cursors, .. } = &*self.shared;
        // While another launch has the workers, this one runs its chunks alone.
        let mut alone = None;
        for first in 0..chunks {
            let Some(lease) = board.lease() else {
                alone.get_or_insert_with(|| LoneCaller::new(&self.shared));
                run(first);
                continue;
            };
            drop(alone);
            let left = chunks - first;
            let backwards = lease.jobs_offered() % 2 == 1;
            let shares = self.count.min(left);
            cursors[..shares].iter().for_each(|cursor| cursor.0.store(0, Relaxed));
            return lease.offer(&move |seat| {
                if seat == 0 {
                    (1..shares.min(self.shared.seats())).for_each(|seat| self.fill_seat(pool, seat));
                }
                for share in (seat..seat + shares).filter(|_| seat < shares).map(|share| share % shares) {
                    let [start, end] = [share, share + 1].map(|share| first + share * left / shares);
                    let taken = std::iter::repeat_with(|| cursors[share].0.fetch_add(1, Relaxed));
                    for taken in taken.take_while(|&taken| taken < end - start) {
                        run(if backwards { end - 1 - taken } else { start + taken });
                    }
                }
            });
        }
    }

    fn fill_seat(&self, pool: &ThreadPool, seat: usize) {
        if self.shared.is_seated[seat].load(Relaxed) {
            return;
        }
        self.shared.is_seated[seat].store(true, Relaxed);
        // If the threads do not have a core each, spinning ones would only keep the others from working.
        let shared = self.shared.clone();
        let linger = if self.count <= cores() { LINGER } else { Duration::ZERO };
        pool.spawn(move || shared.help(seat, linger));
    }
}

impl Shared {
    /// How many seats may be taken. Each lone caller takes a helper's core, so that many callers at once do not make
    /// more busy threads than the device has, or than there are callers.
    fn seats(&self) -> usize {
        self.is_seated.len().saturating_sub(self.lone_callers.0.load(Relaxed))
    }

    /// Helps with launches and with the pool's jobs, until there has been none for `linger` or a caller needs its core.
    fn help(&self, seat: usize, linger: Duration) {
        if DUTY.get() == Duty::Free {
            let _restore = Restore(DUTY.replace(Duty::Helps(seat)));
            let mut seen = 0;
            let mut since = Instant::now();
            loop {
                let has_worked = (0..LOOKS).any(|_| {
                    std::hint::spin_loop();
                    self.board.visit(seat, &mut seen)
                });
                if has_worked || rayon::yield_now() == Some(rayon::Yield::Executed) {
                    since = Instant::now();
                }
                if DUTY.get() != Duty::Helps(seat) {
                    return;
                }
                match since.elapsed() {
                    waited if waited < linger && seat < self.seats() => pause(waited),
                    _ => break,
                }
            }
        }
        self.is_seated[seat].store(false, SeqCst);
        // Check the board once more, since a launch that found this seat taken a moment ago has not requested another
        // helper.
        if DUTY.get() == Duty::Free {
            self.board.visit(seat, &mut 0);
        }
    }
}

/// Counts as one of `Shared::lone_callers` until it is dropped.
struct LoneCaller<'a>(&'a Shared);

impl LoneCaller<'_> {
    fn new(shared: &Shared) -> LoneCaller<'_> {
        shared.lone_callers.0.fetch_add(1, Relaxed);
        LoneCaller(shared)
    }
}

impl Drop for LoneCaller<'_> {
    fn drop(&mut self) {
        self.0.lone_callers.0.fetch_sub(1, Relaxed);
    }
}

/// Restores the thread's duty when it is dropped.
struct Restore(Duty);

impl Drop for Restore {
    fn drop(&mut self) {
        DUTY.set(self.0);
    }
}

impl weft_numerics::Threads for Workers {
    fn run(&self, tasks: usize, work: &(dyn Fn(usize) + Sync)) {
        self.share_out(tasks, work);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_chunk_runs_once_while_several_threads_launch() {
        for workers in [Workers::new(2), Workers::new(5)] {
            let launch = |chunks: usize| {
                let runs: Vec<_> = (0..chunks).map(|_| AtomicUsize::new(0)).collect();
                workers.share_out(chunks, &|chunk| _ = runs[chunk].fetch_add(1, Relaxed));
                assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1));
            };
            std::thread::scope(|scope| {
                scope.spawn(|| (0..300).for_each(launch));
                scope.spawn(|| (0..300).for_each(launch));
                (0..300).for_each(launch);
            });
        }
    }

    /// Two chunks that each wait for the other to start.
    fn meet(workers: &Workers, then: &(dyn Fn(usize) + Sync)) {
        let both = std::sync::Barrier::new(2);
        workers.share_out(2, &|chunk| {
            both.wait();
            then(chunk);
        });
    }

    #[test]
    fn a_helper_joins_in_and_its_panic_reaches_the_caller() {
        let workers = Workers::new(2);
        let launch = std::panic::AssertUnwindSafe(|| meet(&workers, &|chunk| assert_eq!(chunk, 0)));
        assert!(std::panic::catch_unwind(launch).is_err());
        workers.share_out(4, &|_| {});
    }

    #[test]
    fn a_caller_that_works_alone_takes_the_place_of_a_helper() {
        let workers = Workers::new(2);
        let lease = workers.shared.board.lease();
        workers.share_out(2, &|_| assert_eq!(workers.shared.seats(), 1));
        drop(lease);
        assert_eq!(workers.shared.seats(), 2);

        let _other = LoneCaller::new(&workers.shared);
        workers.share_out(2, &|_| assert!(!workers.shared.is_seated[1].load(Relaxed)));
    }

    #[test]
    fn a_launch_starts_at_the_end_where_the_last_one_finished() {
        let workers = Workers::new(2);
        // With the other seat taken by nobody, the caller runs both shares.
        workers.shared.is_seated[1].store(true, Relaxed);
        let order = Mutex::new(Vec::new());
        (0..2).for_each(|_| workers.share_out(4, &|chunk| order.lock().unwrap().push(chunk)));
        assert_eq!(order.into_inner().unwrap(), [0, 1, 2, 3, 1, 0, 3, 2]);
    }
}
