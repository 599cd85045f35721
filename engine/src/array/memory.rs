//! The memory of an array, as bytes. The arrays' unsafe code is here and in `views`.
//!
//! Rust may leave a struct's padding uninitialised whenever it writes one, and such bytes must not be read as `u8`. So
//! typed writes mark the padding as unset, and the next look at the bytes zeroes it first.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::slice;
use std::sync::Once;

use weft_kernels::Type;

use super::mirror::{Mirror, Newest};
use super::placement::Placement;
use crate::error::Result;

#[derive(Debug)]
pub(super) struct Memory {
    /// The allocation, with the elements at an aligned offset in it. Asking the allocator for that alignment would make
    /// it touch every page to zero it.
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
        // SAFETY: the range lies in `words`, which it keeps.
        Some(Memory { _words: words, capacity: Some(len), ..unsafe { Memory::over(start, len) } })
    }

    /// Takes over the allocation of a `Vec`.
    ///
    /// # Safety
    /// It must hold at least one byte, and its elements must need no `drop`. Their padding must be marked as unset.
    pub unsafe fn adopt<T>(elements: Vec<T>) -> Memory {
        let size = size_of_val(&elements[..]);
        let layout = Layout::array::<T>(elements.capacity()).expect("the `Vec` has this layout");
        let start: *mut u8 = ManuallyDrop::new(elements).as_mut_ptr().cast();
        // SAFETY: `_adopted` keeps the elements alive.
        let memory = unsafe { Memory::over(start, size) };
        // The `Vec`'s spare capacity is not initialised, so the buffer does not grow into it.
        Memory { _adopted: Some(Adopted { start, layout }), capacity: Some(size), ..memory }
    }

    /// Memory that something else keeps alive.
    ///
    /// # Safety
    /// The bytes must stay valid for as long as it is used, and be writable if it is written.
    pub unsafe fn over(start: *mut u8, len: usize) -> Memory {
        let mirror = Mirror::default();
        Memory { _words: Vec::new(), _adopted: None, start, len, capacity: None, unset_padding: None, mirror }
    }

    /// Changes the length in bytes within the capacity, unless that is too small or most of it would be unused. Returns
    /// whether it did. A device's copy must have room too. Borrowed memory has no capacity.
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
        // The device reports its own failure.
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

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn mark_padding_unset(&mut self, ty: &Type) {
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
pub(super) fn gaps(ty: &Type) -> Vec<Range<usize>> {
    if ty.scalar().is_some() {
        return Vec::new();
    }
    let leaves = ty.leaves();
    let ends = leaves.iter().map(|leaf| leaf.offset as usize + leaf.scalar.size());
    let starts = leaves.iter().skip(1).map(|leaf| leaf.offset as usize).chain([ty.size()]);
    ends.zip(starts).map(|(end, start)| end..start).filter(|gap| !gap.is_empty()).collect()
}
