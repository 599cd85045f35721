//! A column: one array or parameter, across all the copies of a batch.

use crate::array::Buffer;
use crate::error::Result;
use crate::ops::batch::{read_layer, write_layer};

pub(crate) enum Column {
    /// All copies have the same value.
    Shared(Buffer),
    /// The first axis has an index for each copy.
    Stacked(Buffer),
    Separate(Vec<Buffer>),
}

impl Column {
    pub fn is_shared(&self) -> bool {
        matches!(self, Column::Shared(_))
    }

    /// One copy's value.
    pub fn of(&self, copy: usize) -> Result<Buffer> {
        match self {
            Column::Shared(buffer) => buffer.try_clone(),
            Column::Separate(buffers) => buffers[copy].try_clone(),
            Column::Stacked(stack) => {
                stack.fetch()?;
                let mut layer = Buffer::zeros(stack.ty().clone(), &stack.shape()[1..])?;
                read_layer(&mut layer, stack, copy);
                Ok(layer)
            }
        }
    }

    /// Makes it `Stacked`. The copies must agree on the shape.
    pub(super) fn stack(&mut self, copies: usize) -> Result<()> {
        *self = Column::Stacked(match self {
            Column::Stacked(_) => return Ok(()),
            Column::Shared(buffer) => stacked(&vec![&*buffer; copies])?,
            Column::Separate(buffers) => stacked(&buffers.iter().collect::<Vec<_>>())?,
        });
        Ok(())
    }

    /// Makes it `Separate`.
    pub(super) fn separate(&mut self, copies: usize) -> Result<()> {
        if !matches!(self, Column::Separate(_)) {
            *self = Column::Separate((0..copies).map(|copy| self.of(copy)).collect::<Result<_>>()?);
        }
        Ok(())
    }

    /// The buffer to run over for this copy. If it is shared or stacked, it serves all copies.
    pub(super) fn buffer_mut(&mut self, copy: usize) -> &mut Buffer {
        match self {
            Column::Shared(buffer) | Column::Stacked(buffer) => buffer,
            Column::Separate(buffers) => &mut buffers[copy],
        }
    }
}

/// Stacks one or more buffers of the same type and shape along a new first axis.
fn stacked(layers: &[&Buffer]) -> Result<Buffer> {
    let mut stack = Buffer::zeros(layers[0].ty().clone(), &[&[layers.len()], layers[0].shape()].concat())?;
    for (copy, layer) in layers.iter().enumerate() {
        layer.fetch()?;
        write_layer(&mut stack, layer, copy);
    }
    Ok(stack)
}
