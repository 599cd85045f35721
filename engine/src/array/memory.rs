//! The memory of an array, seen as bytes or as typed elements. All of the arrays' unsafe code is here.
//!
//! Rust may leave a struct's padding uninitialised whenever it writes one, and such bytes must not be read as `u8`. So
//! typed writes mark the padding as unset, and the next look at the bytes zeroes it first.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::any::{Any, TypeId};
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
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
    _adopted: Option<Adopted>,
    /// Where the elements are: in one of those two, or in the slice that a `Borrowed` stands for.
    start: *mut u8,
    len: usize,
    capacity: Option<usize>,
    unset_padding: Option<Box<UnsetPadding>>,
    pub mirror: Mirror,
}

/// The allocation that a `Vec` had.
#[derive(Debug)]
struct Adopted {
    start: *mut u8,
    layout: Layout,
}

impl Drop for Adopted {
    fn drop(&mut self) {
        // SAFETY: a `Vec` that was not empty allocated it with this layout, and gave it up. Its elements are `Copy`.
        unsafe { std::alloc::dealloc(self.start, self.layout) }
    }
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
        Some(Memory { _words: words, capacity: Some(len), ..Memory::over(start, len) })
    }

    /// Memory that something else keeps alive.
    fn over(start: *mut u8, len: usize) -> Memory {
        let mirror = Mirror::default();
        Memory { _words: Vec::new(), _adopted: None, start, len, capacity: None, unset_padding: None, mirror }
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
        let layout = Layout::array::<T>(elements.capacity()).expect("the `Vec` has this layout");
        let start: *mut u8 = ManuallyDrop::new(elements).as_mut_ptr().cast();
        // The `Vec`'s spare capacity is not initialised, so the buffer does not grow into it.
        let memory =
            Memory { _adopted: Some(Adopted { start, layout }), capacity: Some(size), ..Memory::over(start, size) };
        buffer.stand_for(memory, shape, len);
        buffer.mark_padding_unset();
        Typed::new(buffer)
    }

    pub fn new(mut buffer: Buffer) -> Result<Typed<T>> {
        buffer.check_holds::<T>()?;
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

/// Gives the elements of a copy back to the caller.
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

    /// The bytes are as many as the shape takes, and each `bool` and enum in them is valid.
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

    /// It is writable if it can be given back.
    pub(super) fn of_copy(buffer: Buffer, give_back: Option<GiveBack<'a>>) -> Borrowed<'a> {
        Borrowed { buffer, is_writable: give_back.is_some(), give_back, slice: PhantomData }
    }

    fn over(ty: Type, start: *mut u8, size: usize, shape: &[usize], is_writable: bool) -> Result<Borrowed<'a>> {
        let len = super::element_count(shape)?;
        assert_eq!(len.checked_mul(ty.size()), Some(size));
        let mut buffer = Buffer::zeros(ty, &[0])?;
        buffer.stand_for(Memory::over(start, size), shape, len);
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
