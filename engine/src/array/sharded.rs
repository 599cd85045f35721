//! Buffers that are one shard's part of an array.

use std::ops::Range;

use weft_kernels::{Diagnostic, Type};

use super::slab::Slab;
use super::{Buffer, element_count};
use crate::error::{Error, Result};

impl Buffer {
    /// Zeros: this shard's part of an array if there is a slab, and else all of it.
    pub fn zeros_in(ty: Type, shape: &[usize], slab: Option<Slab>) -> Result<Buffer> {
        element_count(shape)?;
        let held = slab.as_ref().map(Slab::held_shape);
        Ok(Buffer::zeros(ty, held.as_deref().unwrap_or(shape))?.in_slab(slab))
    }

    pub fn in_slab(mut self, slab: Option<Slab>) -> Buffer {
        self.slab = slab.map(|slab| Box::new(Slab { is_stale: true, ..slab }));
        self
    }

    pub fn slab(&self) -> Option<&Slab> {
        self.slab.as_deref()
    }

    /// The shape of the array that it is, or is a part of.
    pub fn whole_shape(&self) -> &[usize] {
        self.slab().map_or(self.shape(), |slab| &slab.shape)
    }

    /// An error if this is only one shard's part, so that it is not mistaken for the whole array.
    pub fn refuse_part(&self) -> Result<()> {
        let Some(Slab { communicator, .. }) = self.slab() else { return Ok(()) };
        let error = Diagnostic::error(format!("the array is sharded, and {communicator:?} holds only a part of it"));
        Err(Error::invalid(error.help("read it with `Simulation::eval`, and replace it with `Simulation::insert`")))
    }

    pub fn set_stale(&mut self, is_stale: bool) {
        self.slab.iter_mut().for_each(|slab| slab.is_stale = is_stale);
    }

    /// The bytes that some rows of a slab take, in order.
    pub fn row_bytes(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let (axis, (outer, inner)) = self.slab().map_or((0, (0, 0)), |slab| (slab.axis, slab.outer_and_inner()));
        let held = self.shape()[axis];
        let size = inner * self.element_size();
        (0..outer).map(move |outer| (outer * held + rows.start) * size..(outer * held + rows.end) * size)
    }
}
