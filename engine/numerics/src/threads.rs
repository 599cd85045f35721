//! Running work on the caller's thread pool.

use std::sync::{Mutex, PoisonError};

/// A thread pool. The engine passes its device's pool, so `--threads` applies here too.
pub trait Threads: Sync {
    /// Calls `work` once with each number below `tasks`, in any order, and returns when all are done.
    fn run(&self, tasks: usize, work: &(dyn Fn(usize) + Sync));
}

/// Runs one task for each item, such as a part of an array to write.
pub(crate) fn for_each<I: ExactSizeIterator + Send>(threads: &dyn Threads, items: I, work: impl Fn(I::Item) + Sync) {
    let count = items.len();
    let items = Mutex::new(items);
    threads.run(count, &|_| {
        let item = items.lock().unwrap_or_else(PoisonError::into_inner).next();
        work(item.expect("there is an item for each task"));
    });
}

/// Cuts something into `count` parts. `split` returns the first part of its argument, and the rest.
pub(crate) fn parts<T>(whole: T, count: usize, split: impl Fn(T) -> (T, T)) -> impl ExactSizeIterator<Item = T> {
    let mut rest = Some(whole);
    (0..count).map(move |_| {
        let (part, later) = split(rest.take().expect("each part leaves the rest"));
        rest = Some(later);
        part
    })
}
