//! Borrows of things other than a slice of `Element`s: raw bytes, type-erased arrays, and non-contiguous elements.

use weft_kernels::{Diagnostic, Scalar, Type};

use super::buffer::Buffer;
use super::element::{Element, type_of};
use super::invalid;
use super::shape::{element_count, unravel};
use super::views::{Borrowed, lendable};
use crate::error::{Error, Result};

impl<'a> Borrowed<'a> {
    /// A copy of the elements, which come in row-major order.
    pub fn read_each<'e, T: Element>(elements: impl Iterator<Item = &'e T>, shape: &[usize]) -> Result<Borrowed<'a>> {
        Ok(Borrowed::of_copy(gather(elements, shape)?, None))
    }

    /// Like `read_each`, but the copy is written back afterwards.
    pub fn write_each<T: Element>(elements: impl Iterator<Item = &'a mut T>, shape: &[usize]) -> Result<Borrowed<'a>> {
        let elements: Vec<&mut T> = elements.collect();
        let copy = gather(elements.iter().map(|element| &**element), shape)?;
        let give_back = move |copy: &Buffer| {
            // If a GPU has lost the copy, it has already reported that.
            let written = copy.as_slice::<T>().unwrap_or_default();
            elements.into_iter().zip(written).for_each(|(element, written)| element.clone_from(written));
        };
        Ok(Borrowed::of_copy(copy, Some(Box::new(give_back))))
    }

    pub fn read_foreign(ty: &Type, bytes: &'a [u8], shape: &[usize]) -> Result<Borrowed<'a>> {
        check_size(ty, bytes, shape)?;
        let borrowed = Borrowed::read_bytes(ty, bytes, shape)?;
        check_values(borrowed.buffer()).map(|()| borrowed)
    }

    pub fn write_foreign(ty: &Type, bytes: &'a mut [u8], shape: &[usize]) -> Result<Borrowed<'a>> {
        // Validate by a read-only borrow. Dropping a writable one would repair the invalid enums that must be refused.
        Borrowed::read_foreign(ty, bytes, shape)?;
        Borrowed::write_bytes(ty, bytes, shape)
    }

    pub fn read_buffer(buffer: &'a Buffer) -> Result<Borrowed<'a>> {
        buffer.refuse_part()?;
        buffer.fetch()?;
        Borrowed::read_bytes(&lendable(buffer.ty().clone())?, buffer.bytes(), buffer.shape())
    }

    pub fn write_buffer(buffer: &'a mut Buffer) -> Result<Borrowed<'a>> {
        buffer.refuse_part()?;
        buffer.fetch()?;
        let ty = lendable(buffer.ty().clone())?;
        let shape = buffer.shape().to_vec();
        Borrowed::write_bytes(&ty, buffer.bytes_mut(), &shape)
    }

    /// Turns it into a borrow of a copy, whose buffer may be swapped or replaced. The copy is written back if it keeps
    /// its shape.
    pub fn into_copy(mut self) -> Result<Borrowed<'a>> {
        let copy = self.buffer().try_clone()?;
        if !self.is_writable() {
            return Ok(Borrowed::of_copy(copy, None));
        }
        let give_back = move |copy: &Buffer| {
            if copy.shape() == self.buffer().shape() {
                self.buffer_mut().copy_run(0, copy, 0..copy.len());
            }
        };
        Ok(Borrowed::of_copy(copy, Some(Box::new(give_back))))
    }
}

fn gather<'e, T: Element>(elements: impl Iterator<Item = &'e T>, shape: &[usize]) -> Result<Buffer> {
    let mut copy = Buffer::zeros(lendable(type_of::<T>()?)?, shape)?;
    copy.as_mut_slice::<T>()?.iter_mut().zip(elements).for_each(|(slot, element)| slot.clone_from(element));
    Ok(copy)
}

fn check_size(ty: &Type, bytes: &[u8], shape: &[usize]) -> Result<()> {
    let size = element_count(shape)?.saturating_mul(lendable(ty.clone())?.size());
    if size != bytes.len() {
        let message =
            format!("an array of `{ty}` with shape {shape:?} takes {size} bytes, and there are {}", bytes.len());
        return Err(invalid(message));
    }
    Ok(())
}

/// Refuses bytes that are not a valid `bool`, or not a variant of an enum.
fn check_values(buffer: &Buffer) -> Result<()> {
    for leaf in buffer.ty().leaves().iter().filter(|leaf| leaf.scalar == Scalar::Bool) {
        let mut flags = buffer.bytes().iter().skip(leaf.offset as usize).step_by(buffer.element_size());
        if let Some(position) = flags.position(|&flag| flag > 1) {
            let error = Diagnostic::error("a `bool` is neither 0 nor 1");
            return Err(Error::invalid(error.note(format!("in element {:?}", unravel(position, buffer.shape())))));
        }
    }
    buffer.check_variants()
}
