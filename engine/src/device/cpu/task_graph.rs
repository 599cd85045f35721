//! Tasks that run in parallel on a device's thread pool, as far as their dependencies allow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::board::Board;
use super::workers::Workers;

pub(crate) struct TaskGraph {
    workers: Workers,
    /// For each task, the later ones that wait for it.
    dependents: Vec<Vec<usize>>,
    /// For each task, how many it waits for.
    dependencies: Vec<usize>,
    progress: Mutex<Progress>,
    /// Wakes the caller when a task has ended.
    task_ended: Condvar,
    helpers: Arc<Helpers>,
}

#[derive(Default)]
struct Progress {
    /// For each task, how many it still waits for.
    awaited: Vec<usize>,
    /// The tasks that are ready. The earliest starts first.
    ready: BinaryHeap<Reverse<usize>>,
    running: usize,
}

#[derive(Default)]
struct Helpers {
    /// Separate from the workers' board, which the tasks need for their launches.
    board: Board,
    /// How many helpers have been requested and have not arrived. Without this count, requests would pile up in a busy
    /// pool.
    expected: AtomicUsize,
}

impl TaskGraph {
    pub(in crate::device) fn new(
        workers: &Workers,
        count: usize,
        conflict: impl Fn(usize, usize) -> bool,
    ) -> TaskGraph {
        let dependents_of = |task: usize| (task + 1..count).filter(|&later| conflict(task, later)).collect();
        let dependents: Vec<Vec<usize>> = (0..count).map(dependents_of).collect();
        let mut dependencies = vec![0; count];
        dependents.iter().flatten().for_each(|&later| dependencies[later] += 1);
        TaskGraph {
            workers: workers.clone(),
            dependents,
            dependencies,
            progress: Mutex::default(),
            task_ended: Condvar::new(),
            helpers: Arc::default(),
        }
    }

    /// Runs each task once. The calling thread runs every task that no other thread is free for, and waits only for
    /// tasks that have started. A task's panic is rethrown here after the others have ended, and the tasks that depend
    /// on it never start.
    pub fn run(&mut self, task: &(dyn Fn(usize) + Sync)) {
        let progress = self.progress.get_mut().unwrap_or_else(PoisonError::into_inner);
        progress.awaited.clone_from(&self.dependencies);
        progress.ready.clear();
        progress.ready.extend((0..self.dependencies.len()).filter(|&task| self.dependencies[task] == 0).map(Reverse));

        let graph = &*self;
        // After a fork, a helper thread that was reading the job board is gone, and would never release it.
        if graph.workers.are_left_behind() {
            return graph.work(true, task);
        }
        let lease = graph.helpers.board.lease().expect("only the graph's owner offers jobs");
        lease.offer(&|seat| graph.work(seat == 0, task));
    }

    /// Runs tasks that are ready. When there are none, a helper leaves, and the caller waits for more.
    fn work(&self, is_caller: bool, task: &(dyn Fn(usize) + Sync)) {
        let threads = self.workers.count();
        let mut progress = self.lock();
        loop {
            let next = if progress.running < threads { progress.ready.pop() } else { None };
            let Some(Reverse(next)) = next else {
                if !is_caller || progress.running == 0 {
                    return;
                }
                progress = self.task_ended.wait(progress).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            progress.running += 1;
            let wanted = progress.ready.len().min(threads - progress.running);
            drop(progress);
            self.call_for_helpers(wanted);
            let outcome = catch_unwind(AssertUnwindSafe(|| task(next)));

            progress = self.lock();
            progress.running -= 1;
            self.task_ended.notify_one();
            if let Err(panic) = outcome {
                drop(progress);
                resume_unwind(panic);
            }
            for &later in &self.dependents[next] {
                progress.awaited[later] -= 1;
                if progress.awaited[later] == 0 {
                    progress.ready.push(Reverse(later));
                }
            }
        }
    }

    fn call_for_helpers(&self, wanted: usize) {
        for _ in self.helpers.expected.fetch_max(wanted, SeqCst)..wanted {
            let helpers = self.helpers.clone();
            self.workers.spawn(move || {
                helpers.expected.fetch_sub(1, SeqCst);
                helpers.board.visit(1, &mut 0);
            });
        }
    }

    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
