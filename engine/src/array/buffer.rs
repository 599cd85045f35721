//! A type-erased array: what a component holds and a device works on.

use std::ops::Range;
use std::sync::Arc;

use weft_kernels::{Diagnostic, Type};

use super::memory::Memory;
use super::shape::{Dims, MAX_ELEMENTS, check_reshape, element_count};
use super::{Newest, Slab, invalid};
use crate::error::{Error, Result};

/// How many elements an array lacks, if only a GPU knows its length. See `shortfall`.
#[derive(Debug)]
pub(crate) struct Shortfall {
    /// An `i32`.
    pub count: Buffer,
    /// How many filters have run since the host last knew the length, and the length then.
    pub filters: u32,
    pub last_known: usize,
}

/// Row-major elements of one type. A single value has rank 0. Whoever writes a `bool` writes 0 or 1.
#[derive(Debug)]
pub(crate) struct Buffer {
    pub(super) ty: Type,
    element_size: usize,
    shape: Vec<usize>,
    len: usize,
    pub(super) memory: Memory,
    strings: Vec<String>,
    /// Set if it is one shard's part of an array. `shape` is then that of the part.
    pub(super) slab: Option<Box<Slab>>,
    /// Set if only a GPU knows its length. `shape` is then an upper bound.
    pub shortfall: Option<Arc<Shortfall>>,
}

impl Buffer {
    /// Zeros, or empty strings. An enum with no variant 0 gets its first variant.
    pub fn zeros(ty: Type, shape: &[usize]) -> Result<Buffer> {
        let mut buffer = Buffer::zero_bytes(ty, shape)?;
        if buffer.ty.enum_leaves().iter().any(|leaf| leaf.ty.zero() != 0) {
            buffer.mend_variants();
        }
        Ok(buffer)
    }

    /// Zero bytes, even if that is not a variant of an enum. Partial sums that will be added to an array must start so.
    pub fn zero_bytes(ty: Type, shape: &[usize]) -> Result<Buffer> {
        let len = element_count(shape)?;
        let element_size = ty.size();
        let out_of_memory = || {
            let gigabytes =
                len as f64 * element_size.max(size_of::<String>() * usize::from(ty == Type::String)) as f64 / 1e9;
            let message = format!("there is not enough memory for {len} elements of `{ty}` ({gigabytes:.1} GB)");
            Error::invalid(Diagnostic::error(message).help("make the array smaller"))
        };
        let memory = len.checked_mul(element_size).and_then(Memory::zeroed).ok_or_else(out_of_memory)?;
        let mut strings = Vec::new();
        if ty == Type::String {
            strings.try_reserve_exact(len).map_err(|_| out_of_memory())?;
            strings.resize(len, String::new());
        }
        Ok(Buffer { ty, element_size, shape: shape.to_vec(), len, memory, strings, slab: None, shortfall: None })
    }

    /// There are as many strings as the shape has elements.
    pub(super) fn of_strings(shape: &[usize], strings: Vec<String>) -> Result<Buffer> {
        let empty = Buffer::zeros(Type::String, &[0])?;
        Ok(Buffer { shape: shape.to_vec(), len: strings.len(), strings, ..empty })
    }

    pub(super) fn stand_for(&mut self, memory: Memory, shape: &[usize], len: usize) {
        (self.memory, self.shape, self.len) = (memory, shape.to_vec(), len);
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    pub fn element_size(&self) -> usize {
        self.element_size
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The elements' memory, aligned at least as their type is. A `String` array has none.
    pub fn bytes(&self) -> &[u8] {
        self.memory.bytes()
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.memory.bytes_mut()
    }

    /// The elements of a `String` array. Other arrays have none.
    pub fn strings(&self) -> &[String] {
        &self.strings
    }

    pub fn strings_mut(&mut self) -> &mut [String] {
        &mut self.strings
    }

    /// The bytes of one element, counted in row-major order.
    pub fn element(&self, index: usize) -> &[u8] {
        &self.bytes()[index * self.element_size..][..self.element_size]
    }

    pub fn try_clone(&self) -> Result<Buffer> {
        self.fetch()?;
        let mut copy = Buffer::zeros(self.ty.clone(), &self.shape)?;
        copy.copy_run(0, self, 0..self.len);
        copy.slab = self.slab.clone();
        Ok(copy)
    }

    /// Copies consecutive elements of a buffer of the same type to the position `at`.
    pub fn copy_run(&mut self, at: usize, source: &Buffer, run: Range<usize>) {
        if self.ty == Type::String {
            return self.strings[at..at + run.len()].clone_from_slice(&source.strings[run]);
        }
        let size = self.element_size;
        let bytes = &source.bytes()[run.start * size..run.end * size];
        self.bytes_mut()[at * size..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Sets every element to the first of `value`, which has the same type.
    pub fn fill(&mut self, value: &Buffer) {
        if let Some(text) = value.strings.first() {
            return self.strings.fill(text.clone());
        }
        let element = value.element(0);
        let bytes = self.bytes_mut();
        if bytes.is_empty() {
            return;
        }
        // Double the filled block until it is cache-sized, and then fill the rest with copies of it.
        bytes[..element.len()].copy_from_slice(element);
        let mut block = element.len();
        let mut done = element.len();
        while done < bytes.len() {
            let count = block.min(bytes.len() - done);
            bytes.copy_within(..count, done);
            done += count;
            block = if block < 1 << 13 { done } else { block };
        }
    }

    /// Changes its shape, and leaves its contents unspecified. Existing memory is reused.
    pub fn resize(&mut self, shape: &[usize]) -> Result<()> {
        if self.shape == shape {
            return Ok(());
        }
        if self.remote().is_some() { self.reset(shape) } else { self.change_shape(shape, 0) }
    }

    /// Like `resize`, for an array that a GPU will fill. Its GPU memory is reused too, and its old contents are never
    /// transferred.
    pub fn reset(&mut self, shape: &[usize]) -> Result<()> {
        let len = element_count(shape)?;
        let has_remote = self.remote().is_some();
        // Fresh zeros cost a GPU nothing, whereas old contents would be uploaded.
        let is_reusable = self.newest() == Newest::Zeros || has_remote && self.newest() != Newest::Lost;
        if !is_reusable || !self.fits_on_both_sides(len) {
            self.memory = self.new_memory(len, Buffer::zero_bytes)?;
        } else if has_remote {
            self.memory.mirror.set_newest(Newest::Both);
        }
        self.set_shape(shape, len);
        Ok(())
    }

    /// Notes that a GPU is about to write every element.
    pub fn discard(&mut self) -> Result<()> {
        self.reset(&Dims::from_slice(&self.shape))
    }

    /// Gives it a shape that is no smaller. Its elements stay, and those after them are unspecified.
    pub fn extend(&mut self, shape: &[usize]) -> Result<()> {
        self.leave_device()?;
        self.change_shape(shape, self.len)
    }

    /// Like `extend`, but leaves the elements on their device if there is room. If not, it gets new memory, and returns
    /// the old buffer to copy from.
    pub fn extend_or_replace(&mut self, shape: &[usize]) -> Result<Option<Buffer>> {
        let len = element_count(shape)?;
        let mut old = None;
        if !self.fits_on_both_sides(len) {
            let mut larger = Buffer::zero_bytes(self.ty.clone(), &[0])?;
            larger.memory = self.new_memory(len, Buffer::zero_bytes)?;
            old = Some(std::mem::replace(self, larger));
        }
        self.set_shape(shape, len);
        Ok(old)
    }

    /// Makes it an array of its first elements, wherever they are.
    pub(super) fn truncate(&mut self, len: usize) {
        self.memory.truncate(len * self.element_size);
        self.set_shape(&[len], len);
    }

    /// The bytes that it can grow to without new memory.
    #[cfg(feature = "gpu")]
    pub fn capacity(&self) -> usize {
        self.memory.capacity().unwrap_or(self.len * self.element_size)
    }

    /// Whether its memory is a caller's slice.
    pub fn is_borrowed(&self) -> bool {
        self.memory.capacity().is_none()
    }

    /// Sets its memory's length, if both the host's memory and any device's copy have room. Returns whether it did.
    fn fits_on_both_sides(&mut self, len: usize) -> bool {
        let size = len.saturating_mul(self.element_size);
        len == self.len || self.remote().is_none_or(|remote| size <= remote.capacity()) && self.memory.set_len(size)
    }

    fn new_memory(&self, len: usize, zeros: fn(Type, &[usize]) -> Result<Buffer>) -> Result<Memory> {
        // An array that has grown is likely to grow again.
        let capacity = if len > self.len { len.max(self.len + self.len / 2).min(MAX_ELEMENTS) } else { len };
        let mut memory = zeros(self.ty.clone(), &[capacity])?.memory;
        memory.set_len(len * self.element_size);
        Ok(memory)
    }

    fn set_shape(&mut self, shape: &[usize], len: usize) {
        self.len = len;
        self.shape.clear();
        self.shape.extend_from_slice(shape);
    }

    fn change_shape(&mut self, shape: &[usize], kept: usize) -> Result<()> {
        let len = element_count(shape)?;
        if !self.memory.set_len(len.saturating_mul(self.element_size)) {
            let mut memory = self.new_memory(len, Buffer::zeros)?;
            if kept > 0 {
                memory.bytes_mut()[..kept * self.element_size].copy_from_slice(self.bytes());
            }
            self.memory = memory;
        }
        if self.ty == Type::String {
            let more = len.saturating_sub(self.strings.len());
            self.strings
                .try_reserve(more)
                .map_err(|_| invalid(format!("there is not enough memory for {len} strings")))?;
            self.strings.resize(len, String::new());
        }
        self.set_shape(shape, len);
        Ok(())
    }

    /// Gives the same elements another shape.
    pub fn reshape(&mut self, shape: &[usize]) -> Result<()> {
        check_reshape(&self.shape, shape)?;
        self.shape.clear();
        self.shape.extend_from_slice(shape);
        Ok(())
    }
}
