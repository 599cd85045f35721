//! Shapes, and their limits.

use weft_kernels::Diagnostic;

use super::invalid;
use crate::error::{Error, Result};

/// The most elements that an array or a launch may have, since indices are `i32`.
pub(crate) const MAX_ELEMENTS: usize = i32::MAX as usize;
/// The most axes that an array on the host may have.
pub(crate) const MAX_RANK: usize = 32;

/// A shape or an index, which usually needs no allocation.
pub(crate) type Dims = smallvec::SmallVec<[usize; 4]>;

/// The number of elements of an array or a launch of that shape, if it is within the limit.
pub(crate) fn element_count(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        return Err(invalid(format!("{} axes are past the limit of {MAX_RANK}", shape.len())));
    }
    let count = shape.iter().fold(1_usize, |count, &dim| count.saturating_mul(dim));
    if count > MAX_ELEMENTS || shape.iter().any(|&dim| dim > MAX_ELEMENTS) {
        let message = format!("the shape {shape:?} is past the limit of {MAX_ELEMENTS} elements");
        return Err(Error::invalid(Diagnostic::error(message).help("make it smaller, or split it between entities")));
    }
    Ok(count)
}

pub(crate) fn check_reshape(from: &[usize], to: &[usize]) -> Result<()> {
    let have = element_count(from)?;
    let need = element_count(to)?;
    if have != need {
        return Err(invalid(format!(
            "cannot reshape {have} elements, of shape {from:?}, to {to:?}, which holds {need}"
        )));
    }
    Ok(())
}

/// The index along each axis of the element at a row-major position.
pub(crate) fn unravel(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (index, &dim) in index.iter_mut().zip(shape).rev() {
        (*index, position) = (position % dim.max(1), position / dim.max(1));
    }
    index
}
