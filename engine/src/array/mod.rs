//! Typed and type-erased N-dimensional arrays.

mod any;
mod axes;
mod blocks;
mod borrowing;
mod buffer;
mod bytes;
mod compare;
mod convert;
mod declaration;
mod element;
mod enums;
mod floats;
mod interop;
mod literal;
mod memory;
mod mirror;
mod mismatch;
mod placement;
mod print;
mod residency;
mod select;
mod shape;
mod sharded;
mod shortfall;
mod slab;
#[cfg(feature = "bevy_transform")]
mod transform;
mod typed;
mod vector;
mod views;

pub use any::AnyArray;
pub(crate) use axes::{axes, base, component_count, component_offset, item, item_axes};
pub(crate) use blocks::{Block, whole_block};
pub(crate) use buffer::{Buffer, Shortfall};
pub use bytes::StructField;
pub(crate) use compare::Tolerance;
pub(crate) use convert::{Fit, fit_scalar};
pub use element::{Description, Element, ElementType};
pub(crate) use floats::{add_alike, add_floats, float_leaves, floats, has_floats};
pub use literal::Literal;
pub(crate) use mirror::Newest;
#[cfg(feature = "gpu")]
pub(crate) use mirror::Remote;
pub(crate) use select::{check_update_slice, joined_shape, slice_shape};
pub(crate) use shape::{Dims, MAX_ELEMENTS, check_reshape, element_count, unravel};
pub(crate) use slab::Slab;
#[cfg(feature = "bevy_transform")]
pub use transform::transform_declaration;
pub use typed::Array;
pub use vector::{Matrix, Vector};
pub(crate) use views::Borrowed;
use weft_kernels::Diagnostic;

use crate::error::{Error, ErrorKind};

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::invalid(Diagnostic::error(message))
}

/// The error for text where numbers are needed, or numbers where text is.
pub(crate) fn string_use(message: impl Into<String>) -> Error {
    let help = "a `String` never converts to a number, and a number becomes one only through `as_string`";
    Error::new(ErrorKind::StringUse, Diagnostic::error(message).help(help))
}
