//! Moves a buffer's elements between the host and a device.
#![cfg_attr(not(feature = "gpu"), allow(dead_code))]

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Buffer;
use super::mirror::{Mirror, Newest, Remote, lock, new_version};
use crate::error::Result;

impl Buffer {
    pub fn newest(&self) -> Newest {
        self.memory.mirror.newest()
    }

    /// A version number for the current contents, if a device has them. It is unique among all buffers.
    pub fn version(&self) -> Option<u64> {
        let is_current = matches!(self.newest(), Newest::Both | Newest::Remote);
        is_current.then(|| self.memory.mirror.version.load(Ordering::Relaxed))
    }

    /// Whether a device was the last to write it, even if the host has read it since.
    pub fn was_written_remotely(&self) -> bool {
        self.version().is_some_and(|version| version % 2 == 1)
    }

    /// Brings the elements to the host, as `bytes` does, but reports a failure.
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

    /// Overwrites some ranges of its bytes, wherever the array is.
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

    /// Records a device's copy that has the same contents as the host's.
    pub fn set_remote(&self, remote: Arc<dyn Remote>) {
        let mirror = &self.memory.mirror;
        *lock(&mirror.remote) = Some(remote);
        mirror.version.store(new_version(), Ordering::Relaxed);
        let matched = |newest| (newest < Newest::Remote as u8).then_some(Newest::Both as u8);
        let _ = mirror.newest.fetch_update(Ordering::AcqRel, Ordering::Acquire, matched);
    }

    /// Notes that the device has written its copy.
    pub fn mark_remote_written(&mut self) {
        self.memory.mirror.set_newest(Newest::Remote);
        *self.memory.mirror.version.get_mut() = new_version() + 1;
    }

    /// Notes that the host is about to write every element, and so needs none from the device.
    #[inline]
    pub fn mark_overwritten(&mut self) {
        self.memory.mirror.set_newest(Newest::Host);
    }

    /// Brings the elements to the host, and drops the device's copy.
    pub fn leave_device(&mut self) -> Result<()> {
        self.fetch()?;
        if self.newest() != Newest::Zeros {
            self.memory.mirror = Mirror::default();
            self.mark_overwritten();
        }
        Ok(())
    }
}
