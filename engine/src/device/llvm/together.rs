//! Compiles kernels in parallel, while the calling thread continues lowering.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use super::job::Job;
use crate::error::Result;

/// The emitter and LLVM recurse as deep as a kernel's branches nest.
const STACK_BYTES: usize = 16 << 20;

thread_local! {
    /// The group of the outermost `compile_together` on this thread.
    static OPEN: RefCell<Option<Group>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Group {
    /// In the order in which they were submitted.
    jobs: Vec<Arc<Job>>,
    queue: Arc<Queue>,
    helpers: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Queue(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    /// Sorted by ascending size. The largest starts first, so that the threads finish at about the same time.
    jobs: Vec<(usize, Arc<Job>)>,
    /// The number of helper threads that will check the queue again before they exit.
    helpers: usize,
}

/// Runs `work`, during which preparing a launch only starts its compilation, and then waits for all the compilations.
/// If several fail, the one that was prepared first is reported. In a nested call, the outermost one does the waiting.
///
/// A launch that runs meanwhile waits for its own code.
pub(crate) fn compile_together<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct CloseOnDrop;

    impl Drop for CloseOnDrop {
        fn drop(&mut self) {
            OPEN.take();
        }
    }

    if OPEN.with_borrow(Option::is_some) {
        return work();
    }
    OPEN.set(Some(Group::default()));
    let _close = CloseOnDrop;
    let result = work()?;
    OPEN.take().map_or(Ok(()), Group::finish).map(|()| result)
}

/// Compiles a job now or, within `compile_together`, queues it for a pool of `threads` threads that includes this one.
pub(super) fn submit(job: &Arc<Job>, threads: usize) -> Result<()> {
    let is_queued = OPEN.with_borrow_mut(|group| group.as_mut().map(|group| group.add(job, threads)).is_some());
    if is_queued { Ok(()) } else { job.compile().map(drop).map_err(Clone::clone) }
}

impl Group {
    fn add(&mut self, job: &Arc<Job>, threads: usize) {
        self.jobs.push(job.clone());
        let size = job.size();
        let mut waiting = self.queue.lock();
        let position = waiting.jobs.partition_point(|(other, _)| *other < size);
        waiting.jobs.insert(position, (size, job.clone()));
        if waiting.helpers + 1 < threads {
            let queue = self.queue.clone();
            let builder = std::thread::Builder::new().name("weft llvm".into()).stack_size(STACK_BYTES);
            // If the system refuses a thread, `finish` does the work.
            if let Ok(helper) = builder.spawn(move || queue.work_off(true)) {
                waiting.helpers += 1;
                self.helpers.push(helper);
            }
        }
    }

    fn finish(self) -> Result<()> {
        self.queue.work_off(false);
        self.jobs.iter().try_for_each(|job| job.compile().map(drop).map_err(Clone::clone))
    }
}

/// Joins the helpers. No thread may be inside LLVM when the process exits, since LLVM's destructors then run.
impl Drop for Group {
    fn drop(&mut self) {
        self.queue.lock().jobs.clear();
        // A job that panicked on a helper has panicked again in `finish`, so the panic can be ignored here.
        self.helpers.drain(..).for_each(|helper| _ = helper.join());
    }
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work_off(&self, is_helper: bool) {
        loop {
            let mut waiting = self.lock();
            let Some((_, job)) = waiting.jobs.pop() else {
                waiting.helpers -= usize::from(is_helper);
                return;
            };
            drop(waiting);
            // The job keeps its error for `finish`.
            let _ = job.compile();
        }
    }
}
