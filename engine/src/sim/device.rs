//! What a program needs from a device to divide work between shards itself, as a sweep does with its copies.

use crate::device::Device;
use crate::error::Result;

impl Device {
    /// The number of [`Shards`](crate::Shards) that it is one of, or 1.
    pub fn shard_count(&self) -> usize {
        self.communicator().map_or(1, |communicator| communicator.count())
    }

    /// Its number among them, from 0. The first prints, and writes the files.
    pub fn shard_index(&self) -> usize {
        self.communicator().map_or(0, |communicator| communicator.index())
    }

    /// The same device but unsharded, for simulations that only this shard runs.
    #[doc(hidden)]
    pub fn unsharded(&self) -> Device {
        self.alone()
    }

    /// Gathers every shard's bytes. The first shard gets them concatenated in shard order, and the others get none.
    /// Every shard must call it.
    #[doc(hidden)]
    pub fn gather_among_shards(&self, own: Vec<u8>) -> Result<Vec<u8>> {
        match self.communicator() {
            Some(communicator) => communicator.gather(own),
            None => Ok(own),
        }
    }

    /// Returns [`Device::portable`] if this is [`Device::sanitizer`], and otherwise the same device. A gradient needs
    /// this, since the backward pass computes infinities that it then discards.
    pub fn without_sanitizer(&self) -> Device {
        if self.is_sanitizer() { Device::portable().with_cache_of(self).with_canceller_of(self) } else { self.clone() }
    }
}
