//! The threads of a CPU device, and how chunks of work are shared out among them.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// How long an idle worker stays awake. Waking one takes as long as a small launch, and rayon lets them sleep sooner.
const LINGER: Duration = Duration::from_micros(500);

thread_local! {
    /// Whether this thread has launches to get on with, or lingers already.
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone)]
pub(crate) struct Workers {
    count: usize,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// Started on first use. If the system refuses threads, the caller does all the work.
    pool: OnceLock<Option<ThreadPool>>,
    /// Counts the launches, so that a worker can tell that they go on.
    launches: AtomicUsize,
    lingering: AtomicUsize,
}

/// How many chunks of one worker's share have been taken. Each has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Cursor(AtomicUsize);

fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

impl Workers {
    pub fn new(count: usize) -> Workers {
        Workers { count, shared: Arc::default() }
    }

    /// One for each core. All devices that ask for this share them.
    pub fn all_cores() -> Workers {
        static SHARED: OnceLock<Workers> = OnceLock::new();
        SHARED.get_or_init(|| Workers::new(cores())).clone()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let start = || {
            let builder = ThreadPoolBuilder::new().num_threads(self.count).stack_size(8 << 20);
            (self.count > 1).then(|| builder.thread_name(|index| format!("weft {index}")).build().ok()).flatten()
        };
        self.shared.pool.get_or_init(start).as_ref()
    }

    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self.pool() {
            Some(pool) => pool.install(|| while_busy(work)),
            None => work(),
        }
    }

    pub(super) fn cursors(&self) -> Vec<Cursor> {
        (0..self.count).map(|_| Cursor::default()).collect()
    }

    /// Runs each chunk once. A worker starts on the same share of the chunks in every launch, whose data its cache
    /// still holds, and then helps with the others'. With `backwards` it starts at the end that it touched last.
    pub(super) fn share_out(&self, chunks: usize, cursors: &[Cursor], backwards: bool, run: &(dyn Fn(usize) + Sync)) {
        let Some(pool) = self.pool() else { return (0..chunks).for_each(run) };
        let (shares, done, has_own_cores) = (cursors.len().min(chunks), AtomicUsize::new(0), self.count <= cores());
        cursors[..shares].iter().for_each(|cursor| cursor.0.store(0, Relaxed));
        let work = || {
            let (home, mut mine) = (rayon::current_thread_index().unwrap_or(0), 0);
            for share in (home..home + shares).map(|share| share % shares) {
                let (start, end) = (share * chunks / shares, (share + 1) * chunks / shares);
                let taken = std::iter::repeat_with(|| cursors[share].0.fetch_add(1, Relaxed));
                for taken in taken.take_while(|&taken| taken < end - start) {
                    run(if backwards { end - 1 - taken } else { start + taken });
                    mine += 1;
                }
            }
            // Waiting here for the others keeps this thread from falling asleep in `join`.
            if done.fetch_add(mine, Relaxed) + mine < chunks && has_own_cores {
                let since = Instant::now();
                while done.load(Relaxed) < chunks && since.elapsed() < LINGER {
                    std::thread::yield_now();
                }
            }
        };
        self.install(|| {
            if has_own_cores {
                self.keep_awake(pool);
            }
            fan_out(shares, &work);
        });
    }

    /// Has the other workers look for jobs, rather than sleep, for as long as launches keep coming.
    fn keep_awake(&self, pool: &ThreadPool) {
        self.shared.launches.fetch_add(1, Relaxed);
        for _ in self.shared.lingering.load(Relaxed) + 1..self.count {
            self.shared.lingering.fetch_add(1, Relaxed);
            let shared = Arc::downgrade(&self.shared);
            pool.spawn(move || {
                let Some(shared) = shared.upgrade() else { return };
                if !IS_BUSY.get() {
                    while_busy(|| linger(&shared.launches));
                }
                shared.lingering.fetch_sub(1, Relaxed);
            });
        }
    }
}

fn while_busy<R>(work: impl FnOnce() -> R) -> R {
    let before = IS_BUSY.replace(true);
    let result = work();
    IS_BUSY.set(before);
    result
}

fn linger(launches: &AtomicUsize) {
    let (mut seen, mut since) = (launches.load(Relaxed), Instant::now());
    while since.elapsed() < LINGER {
        let has_worked = rayon::yield_now() == Some(rayon::Yield::Executed);
        if has_worked || launches.load(Relaxed) != seen {
            (seen, since) = (launches.load(Relaxed), Instant::now());
        } else {
            std::thread::yield_now();
        }
    }
}

/// Offers `work` to that many threads. Unlike a scope, `join` allocates nothing.
fn fan_out(count: usize, work: &(impl Fn() + Sync)) {
    if count <= 1 {
        while_busy(work);
    } else {
        rayon::join(|| fan_out(count / 2, work), || fan_out(count - count / 2, work));
    }
}
