//! Buffers seen as typed elements, and a caller's slices seen as buffers. The arrays' unsafe code is here and in `memory`.
#![allow(unsafe_code)]

use std::any::{Any, TypeId};
use std::marker::PhantomData;
use std::{ptr, slice};

use weft_kernels::Type;

use super::buffer::Buffer;
use super::element::{Element, check_type, type_of};
use super::memory::{Memory, gaps};
use crate::error::Result;

fn is_string<T: 'static>() -> bool {
    TypeId::of::<T>() == TypeId::of::<String>()
}

/// Rust aligns a `Vector<f32, 4>` less strictly than kernels do.
fn is_aligned_for(ty: &Type, start: *const u8) -> bool {
    start.addr().is_multiple_of(ty.align().max(1))
}

impl Buffer {
    /// Checks that the elements are `T`s. Those of a `Vec` of another type with the same fields may be aligned otherwise.
    fn check_holds<T: Element>(&self) -> Result<()> {
        check_type::<T>(self.ty())?;
        match is_string::<T>() || self.memory.start().cast::<T>().is_aligned() {
            true => Ok(()),
            false => Err(super::invalid(format!("the elements are not aligned for `{}`", std::any::type_name::<T>()))),
        }
    }

    /// The elements, if they are `T`s.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.check_holds::<T>()?;
        self.fetch()?;
        self.check_variants()?;
        let start = if is_string::<T>() { self.strings().as_ptr().cast() } else { self.bytes().as_ptr().cast() };
        // SAFETY: `T` has the elements' layout and, by `Element`'s contract, any bits are a `T` if each `bool` is 0 or
        // 1, which every writer of a buffer keeps, and each enum is a variant, which has just been checked.
        Ok(unsafe { slice::from_raw_parts(start, self.len()) })
    }

    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.check_holds::<T>()?;
        self.fetch()?;
        self.check_variants()?;
        let start: *mut T = match is_string::<T>() {
            true => self.strings_mut().as_mut_ptr().cast(),
            false => self.bytes_mut().as_mut_ptr().cast(),
        };
        self.mark_padding_unset();
        // SAFETY: as in `as_slice`, and the borrow is exclusive.
        Ok(unsafe { slice::from_raw_parts_mut(start, self.len()) })
    }

    fn mark_padding_unset(&mut self) {
        let ty = self.ty().clone();
        self.memory.mark_padding_unset(&ty);
    }
}

/// A buffer that is known to hold `T`s, so that access needs no check. Its padding may be uninitialised at any time, so
/// it lends out the buffer only if the elements have no padding.
pub(super) struct Typed<T> {
    buffer: Buffer,
    is_padded: bool,
    element: PhantomData<T>,
}

impl<T: Element> Typed<T> {
    pub fn zeros(shape: &[usize]) -> Result<Typed<T>> {
        Typed::new(Buffer::zeros(type_of::<T>()?, shape)?)
    }

    /// Takes the `Vec`'s own memory, if that is aligned as kernels need.
    pub fn adopt(shape: &[usize], mut elements: Vec<T>) -> Result<Typed<T>> {
        let len = elements.len();
        super::check_reshape(&[len], shape)?;
        if let Some(strings) = (&mut elements as &mut dyn Any).downcast_mut::<Vec<String>>() {
            return Typed::new(Buffer::of_strings(shape, std::mem::take(strings))?);
        }
        let ty = type_of::<T>()?;
        let size = size_of_val(&elements[..]);
        if size == 0 || !is_aligned_for(&ty, elements.as_ptr().cast()) {
            let mut copy = Typed::<T>::zeros(shape)?;
            copy.as_mut_slice().clone_from_slice(&elements);
            return Ok(copy);
        }
        let mut buffer = Buffer::zeros(ty, &[0])?;
        // SAFETY: it is not empty, an element other than `String` is `Copy`, and the next line marks the padding.
        buffer.stand_for(unsafe { Memory::adopt(elements) }, shape, len);
        buffer.mark_padding_unset();
        Typed::new(buffer)
    }

    pub fn new(mut buffer: Buffer) -> Result<Typed<T>> {
        buffer.check_holds::<T>()?;
        // From here on, the host's memory is the only valid copy.
        buffer.bytes_mut();
        buffer.check_variants()?;
        Ok(Typed { is_padded: !gaps(buffer.ty()).is_empty(), buffer, element: PhantomData })
    }

    pub fn shape(&self) -> &[usize] {
        self.buffer.shape()
    }

    pub fn as_slice(&self) -> &[T] {
        let start: *const T =
            if is_string::<T>() { self.buffer.strings().as_ptr().cast() } else { self.buffer.memory.start().cast() };
        // SAFETY: as in `Buffer::as_slice`; `new` checked the type and the enums, and left no padding to be zeroed later.
        unsafe { slice::from_raw_parts(start, self.buffer.len()) }
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        let start: *mut T = match is_string::<T>() {
            true => self.buffer.strings_mut().as_mut_ptr().cast(),
            false => self.buffer.memory.start().cast(),
        };
        // SAFETY: as in `as_slice`, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(start, self.buffer.len()) }
    }

    pub fn into_buffer(mut self) -> Buffer {
        self.buffer.bytes_mut();
        self.buffer.mark_padding_unset();
        self.buffer
    }

    /// The buffer, unless its elements have padding.
    pub fn as_buffer(&self) -> Option<&Buffer> {
        (!self.is_padded).then_some(&self.buffer)
    }

    pub fn to_buffer(&self) -> Result<Buffer> {
        if let Some(buffer) = self.as_buffer() {
            return buffer.try_clone();
        }
        let mut copy = Buffer::zeros(self.buffer.ty().clone(), self.shape())?;
        let size = copy.len() * copy.element_size();
        // SAFETY: two allocations of one length; the copy reads no byte as a value.
        unsafe { ptr::copy_nonoverlapping(self.buffer.memory.start(), copy.memory.start(), size) };
        copy.mark_padding_unset();
        Ok(copy)
    }
}

/// Writes the elements of a copy back to the caller's memory.
type GiveBack<'a> = Box<dyn FnOnce(&Buffer) + Send + Sync + 'a>;

/// A buffer over the caller's own slice, or a copy of that, for one call. The slice is aligned only as its elements are,
/// and its buffer must not be swapped with another or replaced.
pub(crate) struct Borrowed<'a> {
    buffer: Buffer,
    is_writable: bool,
    give_back: Option<GiveBack<'a>>,
    slice: PhantomData<&'a mut [u8]>,
}

impl<'a> Borrowed<'a> {
    /// Elements with padding are copied, since it may be unset and cannot be zeroed through `&`.
    pub fn read<T: Element>(slice: &'a [T], shape: &[usize]) -> Result<Borrowed<'a>> {
        let ty = lendable(type_of::<T>()?)?;
        if !gaps(&ty).is_empty() || !is_aligned_for(&ty, slice.as_ptr().cast()) {
            return Borrowed::read_each(slice.iter(), shape);
        }
        Borrowed::over(ty, slice.as_ptr().cast_mut().cast(), size_of_val(slice), shape, false)
    }

    pub fn write<T: Element>(slice: &'a mut [T], shape: &[usize]) -> Result<Borrowed<'a>> {
        let ty = lendable(type_of::<T>()?)?;
        if !is_aligned_for(&ty, slice.as_ptr().cast()) {
            return Borrowed::write_each(slice.iter_mut(), shape);
        }
        let size = size_of_val(slice);
        let mut borrowed = Borrowed::over(ty, slice.as_mut_ptr().cast(), size, shape, true)?;
        borrowed.buffer.mark_padding_unset();
        Ok(borrowed)
    }

    /// `bytes` has the length that the shape needs, and each `bool` and enum in it is valid.
    pub(super) fn read_bytes(ty: &Type, bytes: &'a [u8], shape: &[usize]) -> Result<Borrowed<'a>> {
        if !is_aligned_for(ty, bytes.as_ptr()) {
            return Ok(Borrowed::of_copy(copy_of_bytes(ty, bytes, shape)?, None));
        }
        Borrowed::over(ty.clone(), bytes.as_ptr().cast_mut(), bytes.len(), shape, false)
    }

    pub(super) fn write_bytes(ty: &Type, bytes: &'a mut [u8], shape: &[usize]) -> Result<Borrowed<'a>> {
        if !is_aligned_for(ty, bytes.as_ptr()) {
            let copy = copy_of_bytes(ty, bytes, shape)?;
            return Ok(Borrowed::of_copy(
                copy,
                Some(Box::new(move |copy: &Buffer| bytes.copy_from_slice(copy.bytes()))),
            ));
        }
        let size = bytes.len();
        Borrowed::over(ty.clone(), bytes.as_mut_ptr(), size, shape, true)
    }

    /// It is writable if there is a `give_back`.
    pub(super) fn of_copy(buffer: Buffer, give_back: Option<GiveBack<'a>>) -> Borrowed<'a> {
        Borrowed { buffer, is_writable: give_back.is_some(), give_back, slice: PhantomData }
    }

    fn over(ty: Type, start: *mut u8, size: usize, shape: &[usize], is_writable: bool) -> Result<Borrowed<'a>> {
        let len = super::element_count(shape)?;
        assert_eq!(len.checked_mul(ty.size()), Some(size));
        let mut buffer = Buffer::zeros(ty, &[0])?;
        // SAFETY: each caller passes a slice that is borrowed for `'a`, and says whether that is with `&mut`.
        buffer.stand_for(unsafe { Memory::over(start, size) }, shape, len);
        buffer.mark_overwritten();
        Ok(Borrowed { buffer, is_writable, give_back: None, slice: PhantomData })
    }

    /// Exchanges its buffer with another. That must be undone before this is dropped, on every path.
    pub fn exchange(&mut self, other: &mut Buffer) {
        std::mem::swap(&mut self.buffer, other);
    }

    pub fn reshape(&mut self, shape: &[usize]) -> Result<()> {
        self.buffer.reshape(shape)
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    pub fn buffer_mut(&mut self) -> &mut Buffer {
        assert!(self.is_writable, "the slice was lent with `&mut`");
        &mut self.buffer
    }

    /// Retypes a struct of one field as that field, if that is what `ty` is.
    pub fn see_as(&mut self, ty: &Type) {
        if self.buffer.ty().field_types().eq([ty]) {
            self.buffer.ty = ty.clone();
        }
    }
}

/// Copies what a device wrote back to the slice, and repairs invalid enums. Threads that race on a GPU can mix the bits
/// of two variants, and Rust must never see such an enum.
impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        if self.is_writable {
            self.buffer.bytes_mut();
            self.buffer.mend_variants();
        }
        if let Some(give_back) = self.give_back.take() {
            give_back(&self.buffer);
        }
    }
}

pub(super) fn lendable(ty: Type) -> Result<Type> {
    if ty == Type::String { Err(super::string_use("a `String` array cannot be passed to a kernel")) } else { Ok(ty) }
}

fn copy_of_bytes(ty: &Type, bytes: &[u8], shape: &[usize]) -> Result<Buffer> {
    let mut copy = Buffer::zeros(ty.clone(), shape)?;
    copy.bytes_mut().copy_from_slice(bytes);
    Ok(copy)
}
