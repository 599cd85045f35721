//! Open lengths: array lengths that only a GPU knows, as after a `filter` whose count the host has not waited for.
//!
//! The shape of such an array, which has one axis, is an upper bound. Its `Shortfall` is how many elements fewer it
//! really has, and the rest are unspecified. Appending changes the bound and the true length alike, so arrays that
//! share a shortfall can be compared without knowing it.
//!
//! Only `exec::open_lengths` lets a length be open. It closes the length, by reading it back, before any code that does
//! not expect that can see it.

use std::sync::Arc;

use super::Buffer;
use crate::error::Result;

impl Buffer {
    pub fn shares_shortfall(&self, other: &Buffer) -> bool {
        self.shortfall.as_ref().map(Arc::as_ptr) == other.shortfall.as_ref().map(Arc::as_ptr)
    }

    /// Whether the two are sure to have the same true shape.
    pub fn is_shaped_like(&self, other: &Buffer) -> bool {
        self.shape() == other.shape() && self.shares_shortfall(other)
    }

    /// Sets its shape to the true one, for which the host may have to wait.
    pub fn close_length(&mut self) -> Result<()> {
        let Some(shortfall) = self.shortfall.take() else { return Ok(()) };
        let missing = shortfall.count.as_slice::<i32>()?[0];
        self.truncate(self.len().saturating_sub(missing as usize));
        Ok(())
    }
}
