//! Working memory, which a plan keeps between its runs.

use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct CacheLine([u8; 64]);

/// A pool of buffers, one for each task that runs concurrently.
pub(super) struct Memory {
    len: usize,
    spare: Mutex<Vec<Vec<CacheLine>>>,
}

impl Memory {
    pub fn new(len: usize) -> Memory {
        Memory { len, spare: Mutex::default() }
    }

    pub fn lend(&self, work: impl FnOnce(&mut [CacheLine])) {
        let spare = || self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = spare().pop();
        let mut piece = kept.unwrap_or_else(|| bytemuck::zeroed_vec(self.len));
        work(&mut piece);
        spare().push(piece);
    }
}
