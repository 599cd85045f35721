//! Typed and type-erased N-dimensional arrays.

mod buffer;

pub(crate) use buffer::{Buffer, MAX_ELEMENTS, element_count};
