//! A type-erased array: what a component holds and a device works on.

use std::alloc::Layout;

use bytemuck::{Pod, Zeroable};
use weft_kernels::{Diagnostic, Type};

use crate::error::{Error, Result};

/// The most elements that an array or a launch may have, since indices are `i32`.
pub(crate) const MAX_ELEMENTS: usize = i32::MAX as usize;

/// Elements start on a cache line, so that whole vectors do not straddle two.
const ALIGNMENT: usize = 64;

/// Row-major elements of one type. A single value has rank 0.
#[derive(Debug)]
pub(crate) struct Buffer {
    ty: Type,
    element_size: usize,
    shape: Vec<usize>,
    len: usize,
    /// The elements, from the first cache line in it. Asking the allocator itself for that alignment would make it
    /// touch every page to zero it.
    memory: Box<[Word]>,
    strings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
struct Word(u64);

impl Buffer {
    /// Zeros, or empty strings.
    pub fn zeros(ty: Type, shape: &[usize]) -> Result<Buffer> {
        let len = element_count(shape)?;
        let element_size = ty.size();
        let out_of_memory = || {
            let gigabytes =
                len as f64 * element_size.max(size_of::<String>() * usize::from(ty == Type::String)) as f64 / 1e9;
            let message = format!("there is not enough memory for {len} elements of `{ty}` ({gigabytes:.1} GB)");
            Error::invalid(Diagnostic::error(message).help("make the array smaller"))
        };
        let words = len.checked_mul(element_size).map(|bytes| (bytes + ALIGNMENT).div_ceil(size_of::<Word>()));
        let words = words.filter(|&words| Layout::array::<Word>(words).is_ok()).ok_or_else(out_of_memory)?;
        let memory = bytemuck::try_zeroed_slice_box(words).map_err(|()| out_of_memory())?;
        let mut strings = Vec::new();
        if ty == Type::String {
            strings.try_reserve_exact(len).map_err(|_| out_of_memory())?;
            strings.resize(len, String::new());
        }
        Ok(Buffer { ty, element_size, shape: shape.to_vec(), len, memory, strings })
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

    /// The elements' memory, aligned to 64 bytes. A `String` array has none.
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.memory)[self.byte_range()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let range = self.byte_range();
        &mut bytemuck::cast_slice_mut(&mut self.memory)[range]
    }

    /// The elements of a `String` array. Other arrays have none.
    pub fn strings(&self) -> &[String] {
        &self.strings
    }

    pub fn strings_mut(&mut self) -> &mut [String] {
        &mut self.strings
    }

    fn byte_range(&self) -> std::ops::Range<usize> {
        let start = self.memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        start..start + self.len * self.element_size
    }
}

/// The number of elements of an array or a launch of that shape, if it is within the limit.
pub(crate) fn element_count(shape: &[usize]) -> Result<usize> {
    let count = shape.iter().fold(1_usize, |count, &dim| count.saturating_mul(dim));
    if count > MAX_ELEMENTS || shape.iter().any(|&dim| dim > MAX_ELEMENTS) {
        let message = format!("the shape {shape:?} is past the limit of {MAX_ELEMENTS} elements");
        return Err(Error::invalid(Diagnostic::error(message).help("make it smaller, or split it between entities")));
    }
    Ok(count)
}
