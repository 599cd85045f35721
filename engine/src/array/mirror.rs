//! An array's second copy, in a device's own memory, and which of the two is up to date.
#![cfg_attr(not(feature = "gpu"), allow(dead_code))]

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};

pub(crate) trait Remote: Any + Send + Sync {
    /// Waits for the device, and copies the elements to the host. A failure also stays with the device, which reports
    /// it at its next synchronisation.
    fn read(&self, bytes: &mut [u8]) -> Result<()>;

    /// Like `read`, for some ranges of whole words. They are concatenated in `bytes`.
    fn read_ranges(&self, ranges: &[Range<usize>], bytes: &mut [u8]) -> Result<()>;

    fn write_ranges(&self, ranges: &[Range<usize>], bytes: &[u8]) -> Result<()>;

    /// The bytes that it has room for.
    fn capacity(&self) -> usize;
}

/// Which copy of the elements is up to date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Newest {
    /// Nothing has written them, so freshly zeroed memory on a device is up to date too.
    Zeros,
    Host,
    Both,
    Remote,
    /// Only the device had them, and reading them back failed.
    Lost,
}

#[derive(Default)]
pub(super) struct Mirror {
    pub newest: AtomicU8,
    /// The version of the device's copy. It is odd if the device wrote that, and even if the host uploaded it.
    pub version: AtomicU64,
    pub remote: Mutex<Option<Arc<dyn Remote>>>,
    /// Locked during a read-back, so that only one thread does it. It holds the error if that failed.
    failure: Mutex<Option<Error>>,
}

/// An even number that no other call gives.
pub(super) fn new_version() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(2, Ordering::Relaxed) + 2
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Mirror {
    #[inline]
    pub fn newest(&self) -> Newest {
        match self.newest.load(Ordering::Acquire) {
            0 => Newest::Zeros,
            1 => Newest::Host,
            2 => Newest::Both,
            3 => Newest::Remote,
            _ => Newest::Lost,
        }
    }

    #[inline]
    pub fn set_newest(&mut self, newest: Newest) {
        *self.newest.get_mut() = newest as u8;
    }

    /// Calls `read` if only the device has the elements. It is not called again, even if it failed.
    #[cold]
    pub fn fetch(&self, read: impl FnOnce(&dyn Remote) -> Result<()>) -> Result<()> {
        let mut failure = lock(&self.failure);
        let remote = lock(&self.remote).clone();
        if let Some(remote) = remote.filter(|_| self.newest() == Newest::Remote) {
            *failure = read(&*remote).err();
            self.newest.store(if failure.is_some() { Newest::Lost } else { Newest::Both } as u8, Ordering::Release);
        }
        failure.clone().map_or(Ok(()), Err)
    }
}

impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.newest().fmt(f)
    }
}
