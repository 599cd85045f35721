//! Dividing the rows of a matrix into tasks.

use std::ops::Range;

use crate::threads::{Threads, for_each};

/// A division of rows into consecutive chunks. It does not depend on the number of threads, so results do not either.
#[derive(Clone, Copy)]
pub(crate) struct Chunks {
    rows: usize,
    /// A power of two, so that finding a row's chunk takes no division.
    pub rows_each: usize,
}

impl Chunks {
    pub const MOST: usize = 256;
    /// A chunk of fewer multiplications is not worth another thread.
    const LEAST_WORK: usize = 1 << 15;

    /// `work` is the number of multiplications in all the rows.
    pub fn new(rows: usize, work: usize) -> Chunks {
        let count = (work / Chunks::LEAST_WORK).clamp(1, Chunks::MOST);
        Chunks { rows, rows_each: rows.div_ceil(count).next_power_of_two() }
    }

    pub fn count(self) -> usize {
        self.rows.div_ceil(self.rows_each)
    }

    pub fn rows(self, chunk: usize) -> Range<usize> {
        chunk * self.rows_each..self.rows.min((chunk + 1) * self.rows_each)
    }

    pub fn for_each(self, threads: &dyn Threads, work: &(dyn Fn(Range<usize>) + Sync)) {
        threads.run(self.count(), &|chunk| work(self.rows(chunk)));
    }

    /// Calls `work` for each chunk with its part of `target`, which has the same number of items for every row.
    pub fn fill<T: Send>(
        self,
        threads: &dyn Threads,
        target: &mut [T],
        work: &(dyn Fn(Range<usize>, &mut [T]) + Sync),
    ) {
        if target.is_empty() {
            return;
        }
        let parts = target.chunks_mut(target.len() / self.rows * self.rows_each);
        for_each(threads, parts.enumerate(), |(chunk, part)| work(self.rows(chunk), part));
    }
}
