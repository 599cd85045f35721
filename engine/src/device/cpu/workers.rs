//! The threads of a CPU device, and how chunks of work are shared out among them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

#[derive(Clone)]
pub(crate) struct Workers {
    count: usize,
    /// Started on first use. If the system refuses threads, the caller does all the work.
    pool: Arc<OnceLock<Option<ThreadPool>>>,
}

/// How many chunks of one worker's share have been taken. Each has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Cursor(AtomicUsize);

impl Workers {
    pub fn new(count: usize) -> Workers {
        Workers { count, pool: Arc::default() }
    }

    /// One for each core. All devices that ask for this share them.
    pub fn all_cores() -> Workers {
        static SHARED: OnceLock<Workers> = OnceLock::new();
        SHARED.get_or_init(|| Workers::new(std::thread::available_parallelism().map_or(1, usize::from))).clone()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let start = || {
            let builder = ThreadPoolBuilder::new().num_threads(self.count).stack_size(8 << 20);
            (self.count > 1).then(|| builder.thread_name(|index| format!("weft {index}")).build().ok()).flatten()
        };
        match self.pool.get_or_init(start) {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    pub(super) fn cursors(&self) -> Vec<Cursor> {
        (0..self.count).map(|_| Cursor::default()).collect()
    }

    /// Runs each chunk once. A worker starts on the same share of the chunks in every launch, whose data its cache
    /// still holds, and then helps with the others'. With `backwards` it starts at the end that it touched last.
    pub(super) fn share_out(&self, chunks: usize, cursors: &[Cursor], backwards: bool, run: &(dyn Fn(usize) + Sync)) {
        let shares = cursors.len().min(chunks);
        cursors[..shares].iter().for_each(|cursor| cursor.0.store(0, Ordering::Relaxed));
        let work = || {
            let home = rayon::current_thread_index().unwrap_or(0);
            for share in (home..home + shares).map(|share| share % shares) {
                let (start, end) = (share * chunks / shares, (share + 1) * chunks / shares);
                loop {
                    let taken = cursors[share].0.fetch_add(1, Ordering::Relaxed);
                    if taken >= end - start {
                        break;
                    }
                    run(if backwards { end - 1 - taken } else { start + taken });
                }
            }
        };
        self.install(|| if self.pool.get().is_some_and(Option::is_some) { fan_out(shares, &work) } else { work() });
    }
}

/// Offers `work` to that many threads. Unlike a scope, `join` allocates nothing.
fn fan_out(count: usize, work: &(impl Fn() + Sync)) {
    if count <= 1 {
        work();
    } else {
        rayon::join(|| fan_out(count / 2, work), || fan_out(count - count / 2, work));
    }
}
