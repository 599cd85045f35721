//! The memory of an array, seen as bytes or as typed elements. All of the arrays' unsafe code is here.
//!
//! Rust may leave a struct's padding uninitialised whenever it writes one, and such bytes must not be read as `u8`. So
//! typed writes mark the padding as unset, and the next look at the bytes zeroes it first.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::any::TypeId;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Once;
use std::{ptr, slice};

use weft_kernels::Type;

use super::buffer::Buffer;
use super::element::{Element, check_type, type_of};
use super::mirror::{Mirror, Newest};
use super::placement::Placement;
use crate::error::Result;

#[derive(Debug)]
pub(super) struct Memory {
    /// The elements, placed somewhere in it. Asking the allocator itself for their alignment would make it
    /// touch every page to zero it.
    _words: Vec<UnsafeCell<u64>>,
    /// Where the elements are: in `_words`, or in the slice that a `Borrowed` stands for.
    start: *mut u8,
    len: usize,
    capacity: Option<usize>,
    unset_padding: Option<Box<UnsetPadding>>,
    pub mirror: Mirror,
}

#[derive(Debug)]
struct UnsetPadding {
    stride: usize,
    gaps: Vec<Range<usize>>,
    zeroed: Once,
}

// SAFETY: the only writes through `&self` are in `zero_padding` and `fetch`, and every shared view waits for both.
unsafe impl Sync for Memory {}
// SAFETY: `start` points into memory that this owns, or at a borrowed slice of `Element`s, which are `Send + Sync`.
unsafe impl Send for Memory {}

impl Memory {
    pub fn zeroed(len: usize) -> Option<Memory> {
        let placement = Placement::next(len);
        let words = len.checked_add(placement.slack())?.div_ceil(size_of::<u64>());
        Layout::array::<u64>(words).ok()?;
        let words: Vec<UnsafeCell<u64>> = bytemuck::try_zeroed_vec(words).ok()?;
        let base = UnsafeCell::raw_get(words.as_ptr()).cast::<u8>();
        let base = base.wrapping_add(base.addr().wrapping_neg() % placement.alignment);
        advise_huge_pages(base, placement.huge_bytes);
        let start = base.wrapping_add(placement.offset);
        Some(Memory { _words: words, start, len, capacity: Some(len), unset_padding: None, mirror: Mirror::default() })
    }

    /// Changes the length in bytes within the capacity, unless that is too small or most of it would lie idle. Says whether
    /// it did. A device's copy must have room too. Borrowed memory has no capacity.
    pub fn set_len(&mut self, len: usize) -> bool {
        const MOST_IDLE: usize = 1 << 20;
        let fits = self.capacity.is_some_and(|capacity| len <= capacity && capacity - len <= MOST_IDLE.max(4 * len));
        if fits {
            self.zero_padding();
            self.len = len;
        }
        fits
    }

    /// Keeps at most that many bytes, and all its capacity.
    pub fn truncate(&mut self, len: usize) {
        self.zero_padding();
        self.len = self.len.min(len);
    }

    /// The bytes that it has room for, unless it is borrowed.
    pub fn capacity(&self) -> Option<usize> {
        self.capacity
    }

    /// Brings the elements back from a device, if only it has them.
    #[inline]
    pub fn fetch(&self) -> Result<()> {
        self.zero_padding();
        if !matches!(self.mirror.newest(), Newest::Remote | Newest::Lost) {
            return Ok(());
        }
        // SAFETY: the range is valid. No reference to it exists, since marking the device's copy as the newest
        // took `&mut self`, and every later view comes here first and waits.
        self.mirror.fetch(|remote| remote.read(unsafe { slice::from_raw_parts_mut(self.start(), self.len) }))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // The device reports its failure itself.
        let _ = self.fetch();
        // SAFETY: the range is valid and initialised, and nothing writes it while `self` is borrowed.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let _ = self.fetch();
        self.mirror.set_newest(Newest::Host);
        // SAFETY: as in `bytes`, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }

    fn start(&self) -> *mut u8 {
        self.start
    }

    fn mark_padding_unset(&mut self, ty: &Type) {
        let gaps = gaps(ty);
        if !gaps.is_empty() {
            self.unset_padding = Some(Box::new(UnsetPadding { stride: ty.size(), gaps, zeroed: Once::new() }));
        }
    }

    #[inline]
    fn zero_padding(&self) {
        let Some(padding) = &self.unset_padding else { return };
        padding.zeroed.call_once(|| {
            for element in 0..self.len / padding.stride {
                for gap in &padding.gaps {
                    // SAFETY: the gap lies in a whole element. No reference to the elements exists, since marking
                    // took `&mut self` and every later view comes here first.
                    unsafe { self.start().add(element * padding.stride + gap.start).write_bytes(0, gap.len()) }
                }
            }
        });
    }
}

/// Large arrays load sooner and run faster with fewer pages.
#[cfg(target_os = "linux")]
fn advise_huge_pages(start: *mut u8, len: usize) {
    if len > 0 {
        // SAFETY: the range lies in one allocation, and this advice changes no contents. If it is refused, no matter.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: *mut u8, _: usize) {}

/// The bytes of an element that belong to no scalar.
fn gaps(ty: &Type) -> Vec<Range<usize>> {
    if ty.scalar().is_some() {
        return Vec::new();
    }
    let leaves = ty.leaves();
    let ends = leaves.iter().map(|leaf| leaf.offset as usize + leaf.scalar.size());
    let starts = leaves.iter().skip(1).map(|leaf| leaf.offset as usize).chain([ty.size()]);
    ends.zip(starts).map(|(end, start)| end..start).filter(|gap| !gap.is_empty()).collect()
}

fn is_string<T: 'static>() -> bool {
    TypeId::of::<T>() == TypeId::of::<String>()
}

impl Buffer {
    /// The elements, if they are `T`s.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        check_type::<T>(self.ty())?;
        self.fetch()?;
        self.check_variants()?;
        let start = if is_string::<T>() { self.strings().as_ptr().cast() } else { self.bytes().as_ptr().cast() };
        // SAFETY: `T` has the elements' layout and, by `Element`'s contract, any bits are a `T` if each `bool` is 0 or
        // 1, which every writer of a buffer keeps, and each enum is a variant, which has just been checked.
        Ok(unsafe { slice::from_raw_parts(start, self.len()) })
    }

    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        check_type::<T>(self.ty())?;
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

/// A buffer that is known to hold `T`s, so that reaching them costs no check. Its padding may be unset at any time, so
/// it lends the buffer itself only where there is none.
pub(super) struct Typed<T> {
    buffer: Buffer,
    is_padded: bool,
    element: PhantomData<T>,
}

impl<T: Element> Typed<T> {
    pub fn zeros(shape: &[usize]) -> Result<Typed<T>> {
        Typed::new(Buffer::zeros(type_of::<T>()?, shape)?)
    }

    pub fn new(mut buffer: Buffer) -> Result<Typed<T>> {
        check_type::<T>(buffer.ty())?;
        // From here on the host's memory is the only copy that counts.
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
        // SAFETY: two allocations of one length; the copy reads no byte as a value.
        unsafe { ptr::copy_nonoverlapping(self.buffer.memory.start(), copy.memory.start(), copy.memory.len) };
        copy.mark_padding_unset();
        Ok(copy)
    }
}

/// A buffer over the caller's own slice, for one launch. It is aligned only as its elements are, and it must not be
/// swapped with another buffer or replaced.
pub(crate) struct Borrowed<'a> {
    buffer: Buffer,
    is_writable: bool,
    slice: PhantomData<&'a mut [u8]>,
}

impl<'a> Borrowed<'a> {
    /// Elements with padding are copied, since it may be unset and cannot be zeroed through `&`.
    pub fn read<T: Element>(slice: &'a [T], shape: &[usize]) -> Result<Borrowed<'a>> {
        let mut borrowed = Borrowed::new(slice.as_ptr().cast_mut(), slice.len(), shape, false)?;
        if !gaps(borrowed.buffer.ty()).is_empty() {
            borrowed.buffer = Buffer::zeros(type_of::<T>()?, shape)?;
            borrowed.buffer.as_mut_slice()?.clone_from_slice(slice);
        }
        Ok(borrowed)
    }

    pub fn write<T: Element>(slice: &'a mut [T], shape: &[usize]) -> Result<Borrowed<'a>> {
        let mut borrowed = Borrowed::new(slice.as_mut_ptr(), slice.len(), shape, true)?;
        borrowed.buffer.mark_padding_unset();
        Ok(borrowed)
    }

    fn new<T: Element>(start: *mut T, len: usize, shape: &[usize], is_writable: bool) -> Result<Borrowed<'a>> {
        if is_string::<T>() {
            return Err(super::string_use("a `String` array cannot be passed to a kernel"));
        }
        assert_eq!(super::element_count(shape)?, len);
        let memory = Memory {
            _words: Vec::new(),
            start: start.cast(),
            len: len * size_of::<T>(),
            capacity: None,
            unset_padding: None,
            mirror: Mirror::default(),
        };
        let mut buffer = Buffer::zeros(type_of::<T>()?, &[0])?;
        buffer.stand_for(memory, shape, len);
        buffer.mark_overwritten();
        Ok(Borrowed { buffer, is_writable, slice: PhantomData })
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

    /// Sees a struct of one field as that field, if that is what `ty` is.
    pub fn see_as(&mut self, ty: &Type) {
        if self.buffer.ty().field_types().eq([ty]) {
            self.buffer.ty = ty.clone();
        }
    }
}

/// What a device wrote elsewhere comes back to the slice. Threads that race on a GPU can mix the bits of two variants,
/// and Rust must never see such an enum.
impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        if self.is_writable {
            self.buffer.bytes_mut();
            self.buffer.mend_variants();
        }
    }
}
