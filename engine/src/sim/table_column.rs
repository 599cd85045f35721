//! One component's column of one bevy_ecs table, with its Rust type erased. Making one allocates nothing.
#![expect(unsafe_code, reason = "a slice of any type is kept as a pointer and a length")]

use std::any::TypeId;
use std::marker::PhantomData;
use std::slice;

use bevy_ecs::change_detection::{ContiguousComponentTicksMut, ContiguousMut};

use crate::array::{Borrowed, Element, ElementType};
use crate::device::RawArray;
use crate::error::Result;

pub(super) struct TableColumn<'a> {
    pub values: Values<'a>,
    /// The change ticks, which only a writable column has.
    pub ticks: Option<ContiguousComponentTicksMut<'a>>,
}

/// A `&'a [T]` or a `&'a mut [T]`.
pub(super) struct Values<'a> {
    start: *mut u8,
    len: usize,
    is_writable: bool,
    component: &'static RustType,
    slice: PhantomData<&'a mut [u8]>,
}

// SAFETY: it stands for a slice of `Element`s, which are `Send + Sync`.
unsafe impl Send for Values<'_> {}
// SAFETY: as for `Send`, and `&self` reaches no element.
unsafe impl Sync for Values<'_> {}

/// What is known about the erased `T`.
pub(super) struct RustType {
    pub id: TypeId,
    pub alignment: usize,
    pub element_type: fn() -> Result<ElementType>,
    lend: unsafe fn(*mut u8, usize, bool) -> Result<Borrowed<'static>>,
}

impl<'a> TableColumn<'a> {
    pub fn read<T: Element>(slice: &'a [T]) -> TableColumn<'a> {
        TableColumn { values: Values::new(slice.as_ptr().cast_mut(), slice.len(), false), ticks: None }
    }

    /// It is not marked as changed yet.
    pub fn write<T: Element>(column: ContiguousMut<'a, T>) -> TableColumn<'a> {
        let (slice, ticks) = ContiguousMut::bypass_change_detection_split(column);
        let len = slice.len();
        TableColumn { values: Values::new(slice.as_mut_ptr(), len, true), ticks: Some(ticks) }
    }
}

impl<'a> Values<'a> {
    fn new<T: Element>(start: *mut T, len: usize, is_writable: bool) -> Values<'a> {
        let component = const {
            &RustType {
                id: TypeId::of::<T>(),
                alignment: align_of::<T>(),
                element_type: ElementType::of::<T>,
                lend: lend::<T>,
            }
        };
        Values { start: start.cast(), len, is_writable, component, slice: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    pub fn component(&self) -> &'static RustType {
        self.component
    }

    /// Its length must fit an `i32`.
    pub fn raw(&self) -> RawArray {
        RawArray { data: self.start, dims: [self.len as i32, 1, 1, 1] }
    }

    pub fn lend(self) -> Result<Borrowed<'a>> {
        // SAFETY: these are the parts of a slice of the component's type, which is borrowed for `'a` and given up here.
        unsafe { (self.component.lend)(self.start, self.len, self.is_writable) }
    }
}

/// # Safety
///
/// The arguments are the parts of a slice of `T`, whose borrow the result takes over and does not outlive.
unsafe fn lend<T: Element>(start: *mut u8, len: usize, is_writable: bool) -> Result<Borrowed<'static>> {
    // SAFETY: the caller's promise.
    unsafe {
        match is_writable {
            true => Borrowed::write(slice::from_raw_parts_mut(start.cast::<T>(), len), &[len]),
            false => Borrowed::read(slice::from_raw_parts(start.cast::<T>(), len), &[len]),
        }
    }
}
