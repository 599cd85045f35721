//! How work is shared among the caller's threads.

use std::sync::{Mutex, PoisonError};

/// A pool of threads. The engine lends its device's, so `--threads` holds here too.
pub trait Threads: Sync {
    /// Calls `work` once with each number below `tasks`, in any order, and returns when all are done.
    fn run(&self, tasks: usize, work: &(dyn Fn(usize) + Sync));
}

/// Makes a task of each item, such as a part of an array to write.
pub(crate) fn for_each<I: ExactSizeIterator + Send>(threads: &dyn Threads, items: I, work: impl Fn(I::Item) + Sync) {
    let count = items.len();
    let items = Mutex::new(items);
    threads.run(count, &|_| {
        let item = items.lock().unwrap_or_else(PoisonError::into_inner).next();
        work(item.expect("there is an item for each task"));
    });
}

/// Cuts something into `count` parts. `split` gives the first part of what it is given, and the rest.
pub(crate) fn parts<T>(whole: T, count: usize, split: impl Fn(T) -> (T, T)) -> impl ExactSizeIterator<Item = T> {
    let mut rest = Some(whole);
    (0..count).map(move |_| {
        let (part, later) = split(rest.take().expect("each part leaves the rest"));
        rest = Some(later);
        part
    })
}
