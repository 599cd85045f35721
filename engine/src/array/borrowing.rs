//! Borrows of what is no slice of Rust's elements: bytes, arrays of any type, and elements that lie apart.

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

    /// The same, and it is copied back.
    pub fn write_each<T: Element>(elements: impl Iterator<Item = &'a mut T>, shape: &[usize]) -> Result<Borrowed<'a>> {
        let elements: Vec<&mut T> = elements.collect();
        let copy = gather(elements.iter().map(|element| &**element), shape)?;
        let give_back = move |copy: &Buffer| {
            // A GPU that has lost the copy has reported that.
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
        // Dropping a writable borrow would mend the enums that are to be refused.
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

    /// A borrow whose buffer is its own, and so may be swapped or replaced. It is given back if it keeps its shape.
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

/// Refuses bytes that are no `bool`, or no variant of an enum.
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
