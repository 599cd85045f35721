//! A device's thread pool, for parallel work on the host.

use std::ops::Range;

use crate::device::Device;

/// Fewer elements than this are not worth another thread.
const LEAST_SHARE: usize = 4096;

/// The number of buckets that `ThreadPool::distribute` sorts into.
pub(super) const DIGITS: usize = 256;

#[derive(Clone)]
pub(crate) struct ThreadPool {
    /// Without one, the caller does all the work.
    device: Option<Device>,
}

impl ThreadPool {
    pub fn new(device: &Device) -> ThreadPool {
        ThreadPool { device: Some(device.clone()).filter(|device| device.threads() > 1) }
    }

    /// The pool to use for a job of this many elements. A small job runs on the calling thread.
    pub(super) fn for_len(&self, len: usize) -> &ThreadPool {
        if len < 2 * LEAST_SHARE { &ThreadPool { device: None } } else { self }
    }

    /// The length of the pieces to cut a job into.
    pub(super) fn share(&self, len: usize) -> usize {
        len.div_ceil(self.device.as_ref().map_or(1, |device| 2 * device.threads())).max(LEAST_SHARE)
    }

    /// Runs the tasks in parallel. A nested call runs serially, so pass all the pieces of a recursion at once.
    pub(super) fn map<T: Send, R: Send>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Send + Sync,
    ) -> Vec<R> {
        match &self.device {
            Some(device) => device.map(tasks.into_iter(), work),
            None => tasks.into_iter().map(work).collect(),
        }
    }

    /// One stable pass of a radix sort. `item` gives the digit and the value at each position of the source, which is
    /// as long as the target. Returns how many values have each digit.
    pub(super) fn distribute<T: Send>(
        &self,
        target: &mut [T],
        item: impl Fn(usize) -> (u8, T) + Sync,
    ) -> [usize; DIGITS] {
        let len = target.len();
        let share = self.share(target.len());
        let pieces: Vec<Range<usize>> = (0..len).step_by(share).map(|start| start..len.min(start + share)).collect();
        let counts = self.map(pieces.clone(), |piece| {
            let mut counts = [0; DIGITS];
            piece.for_each(|position| counts[usize::from(item(position).0)] += 1);
            counts
        });
        // Each piece gets its own part of the target for each digit.
        let mut rest = target;
        let mut totals = [0; DIGITS];
        let mut parts: Vec<_> = pieces.iter().map(|_| Vec::with_capacity(DIGITS)).collect();
        for (digit, total) in totals.iter_mut().enumerate() {
            for (parts, counts) in parts.iter_mut().zip(&counts) {
                parts.push(take(&mut rest, counts[digit]).iter_mut());
                *total += counts[digit];
            }
        }
        self.map(pieces.into_iter().zip(parts), |(piece, mut parts)| {
            for (digit, value) in piece.map(&item) {
                *parts[usize::from(digit)].next().expect("the digits have been counted") = value;
            }
        });
        totals
    }
}

/// Cuts the first elements off a slice.
pub(super) fn take<'a, T>(rest: &mut &'a mut [T], count: usize) -> &'a mut [T] {
    let (taken, left) = std::mem::take(rest).split_at_mut(count);
    *rest = left;
    taken
}
