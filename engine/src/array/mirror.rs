//! An array's second copy, in a device's own memory, and which of the two is up to date.
#![cfg_attr(not(feature = "gpu"), allow(dead_code))]

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Buffer;
use crate::error::{Error, Result};

pub(crate) trait Remote: Any + Send + Sync {
    /// Waits for the device, and copies the elements to the host. A failure also stays with the device, which reports it
    /// at its next synchronisation.
    fn read(&self, bytes: &mut [u8]) -> Result<()>;

    /// The same for some ranges of whole words, which `bytes` holds end to end.
    fn read_ranges(&self, ranges: &[Range<usize>], bytes: &mut [u8]) -> Result<()>;

    fn write_ranges(&self, ranges: &[Range<usize>], bytes: &[u8]) -> Result<()>;

    /// The bytes that it has room for.
    fn capacity(&self) -> usize;
}

/// Where the present elements are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Newest {
    /// Nothing has written any, so new memory on a device holds them as well.
    Zeros,
    Host,
    Both,
    Remote,
    /// The device had them, and failed to give them back.
    Lost,
}

#[derive(Default)]
pub(super) struct Mirror {
    newest: AtomicU8,
    /// Of the device's copy. It is odd if the device wrote that, and even if the host sent it.
    edition: AtomicU64,
    remote: Mutex<Option<Arc<dyn Remote>>>,
    /// Held while the elements come back, so that only one thread brings them. It keeps why they were lost.
    failure: Mutex<Option<Error>>,
}

/// An even number that no other call gives.
fn new_edition() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(2, Ordering::Relaxed) + 2
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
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

impl Buffer {
    pub fn newest(&self) -> Newest {
        self.memory.mirror.newest()
    }

    /// A number that stands for the present elements, if a device has them. No other contents of any buffer share it.
    pub fn edition(&self) -> Option<u64> {
        let is_current = matches!(self.newest(), Newest::Both | Newest::Remote);
        is_current.then(|| self.memory.mirror.edition.load(Ordering::Relaxed))
    }

    /// Whether a device was the last to write it, even if the host has read it since.
    pub fn was_written_remotely(&self) -> bool {
        self.edition().is_some_and(|edition| edition % 2 == 1)
    }

    /// Brings the elements to the host, as `bytes` does, and tells if that fails.
    #[inline]
    pub fn fetch(&self) -> Result<()> {
        self.memory.fetch()
    }

    pub fn remote(&self) -> Option<Arc<dyn Remote>> {
        lock(&self.memory.mirror.remote).clone()
    }

    /// The device's copy, if it is up to date and can move just these bytes.
    fn remote_for(&self, ranges: &[Range<usize>]) -> Option<Arc<dyn Remote>> {
        let is_current = matches!(self.newest(), Newest::Both | Newest::Remote);
        is_current.then(|| self.remote())?.filter(|_| ranges.iter().all(|range| (range.start | range.end) % 4 == 0))
    }

    /// Appends some ranges of its bytes, and leaves the rest on the device.
    pub fn read_ranges(&self, ranges: &[Range<usize>], bytes: &mut Vec<u8>) -> Result<()> {
        if let Some(remote) = self.remote_for(ranges).filter(|_| self.newest() == Newest::Remote) {
            let start = bytes.len();
            bytes.resize(start + ranges.iter().map(Range::len).sum::<usize>(), 0);
            return remote.read_ranges(ranges, &mut bytes[start..]);
        }
        self.fetch()?;
        ranges.iter().for_each(|range| bytes.extend_from_slice(&self.bytes()[range.clone()]));
        Ok(())
    }

    /// Overwrites them, wherever the array is.
    pub fn write_ranges(&mut self, ranges: &[Range<usize>], mut bytes: &[u8]) -> Result<()> {
        if let Some(remote) = self.remote_for(ranges) {
            self.mark_remote_written();
            return remote.write_ranges(ranges, bytes);
        }
        self.fetch()?;
        for range in ranges {
            self.bytes_mut()[range.clone()].copy_from_slice(&bytes[..range.len()]);
            bytes = &bytes[range.len()..];
        }
        Ok(())
    }

    /// Notes a copy that holds what the host does.
    pub fn set_remote(&self, remote: Arc<dyn Remote>) {
        let mirror = &self.memory.mirror;
        *lock(&mirror.remote) = Some(remote);
        mirror.edition.store(new_edition(), Ordering::Relaxed);
        let matched = |newest| (newest < Newest::Remote as u8).then_some(Newest::Both as u8);
        let _ = mirror.newest.fetch_update(Ordering::AcqRel, Ordering::Acquire, matched);
    }

    /// Notes that the device has written its copy.
    pub fn mark_remote_written(&mut self) {
        self.memory.mirror.set_newest(Newest::Remote);
        *self.memory.mirror.edition.get_mut() = new_edition() + 1;
    }

    /// Notes that the host is about to write every element, and so needs none from the device.
    #[inline]
    pub fn mark_overwritten(&mut self) {
        self.memory.mirror.set_newest(Newest::Host);
    }

    /// Leaves the elements on the host alone.
    pub fn leave_device(&mut self) -> Result<()> {
        self.fetch()?;
        if self.newest() != Newest::Zeros {
            self.memory.mirror = Mirror::default();
            self.mark_overwritten();
        }
        Ok(())
    }
}
