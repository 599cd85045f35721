//! What a program needs of a device to share work out by itself, as a sweep does with its copies.

use crate::device::Device;
use crate::error::Result;

impl Device {
    /// The number of [`Shards`](crate::Shards) that it is one of, or 1.
    pub fn shard_count(&self) -> usize {
        self.rank().map_or(1, |rank| rank.count())
    }

    /// Its number among them, from 0. The first prints, and writes the files.
    pub fn shard_index(&self) -> usize {
        self.rank().map_or(0, |rank| rank.index())
    }

    /// The same device, for simulations that are this shard's alone.
    pub fn unsharded(&self) -> Device {
        self.alone()
    }

    /// Gives the first shard the bytes of all, end to end in their order, and the others nothing. Every shard must call it.
    pub fn gather_among_shards(&self, own: Vec<u8>) -> Result<Vec<u8>> {
        match self.rank() {
            Some(rank) => rank.gather(own),
            None => Ok(own),
        }
    }

    /// [`Device::portable`] in place of [`Device::sanitizer`], and any other as it is. A gradient needs this, since the
    /// backward pass computes infinities that it then discards.
    pub fn without_sanitizer(&self) -> Device {
        if self.is_sanitizer() { Device::portable().with_cache_of(self).with_canceller_of(self) } else { self.clone() }
    }
}
