//! Open lengths: those that only a GPU knows.
//!
//! An array of one axis with a `Shortfall` has that many elements fewer than its shape says, and the rest are unspecified.
//! Appending changes both lengths alike, so arrays that share a shortfall can be compared without knowing it.
//!
//! Only `exec::open_lengths` lets a length be open. It closes one before any code that does not expect that can see it.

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

    /// Gives it its true shape, for which the host may have to wait.
    pub fn close_length(&mut self) -> Result<()> {
        let Some(shortfall) = self.shortfall.take() else { return Ok(()) };
        let missing = shortfall.count.as_slice::<i32>()?[0];
        self.truncate(self.len().saturating_sub(missing as usize));
        Ok(())
    }
}
