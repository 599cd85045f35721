//! Moving elements about on the host: slices, gathers and joins. Each has a check that needs only the shapes.

use weft_kernels::{Diagnostic, Type};

use super::buffer::Buffer;
use super::shape::Dims;
use super::{invalid, string_use};
use crate::error::{Error, ErrorKind, Result};

/// The shape of the block from `starts` up to `ends`, exclusive.
pub(crate) fn slice_shape(shape: &[usize], starts: &[usize], ends: &[usize]) -> Result<Dims> {
    if starts.len() != shape.len() || ends.len() != shape.len() {
        let message = format!("cannot slice an array of shape {shape:?} from {starts:?} to {ends:?}");
        return Err(Error::invalid(Diagnostic::error(message).help("give one start and one end for each axis")));
    }
    if let Some(axis) = (0..shape.len()).find(|&axis| starts[axis] > ends[axis] || ends[axis] > shape[axis]) {
        let range = starts[axis]..ends[axis];
        return Err(invalid(format!("the slice {range:?} is out of bounds for axis {axis} of the shape {shape:?}")));
    }
    Ok(starts.iter().zip(ends).map(|(start, end)| end - start).collect())
}

pub(crate) fn check_update_slice(shape: &[usize], patch: &[usize], starts: &[usize]) -> Result<()> {
    let fits = |axis: usize| starts[axis].saturating_add(patch[axis]) <= shape[axis];
    if patch.len() != shape.len() || starts.len() != shape.len() || !(0..shape.len()).all(fits) {
        return Err(invalid(format!(
            "a patch of shape {patch:?} at {starts:?} is out of bounds for the shape {shape:?}"
        )));
    }
    Ok(())
}

/// The shape without that axis, or without any.
pub(crate) fn joined_shape(shape: &[usize], axis: Option<usize>) -> Result<Vec<usize>> {
    match axis {
        None => Ok(Vec::new()),
        Some(axis) if axis < shape.len() => Ok([&shape[..axis], &shape[axis + 1..]].concat()),
        Some(axis) => Err(invalid(format!("an array of shape {shape:?} has no axis {axis}"))),
    }
}

/// Calls `visit` with the position of each innermost row of a block in the whole array and in the block, and its length.
pub(super) fn for_each_row(
    whole: &[usize],
    block: &[usize],
    starts: &[usize],
    mut visit: impl FnMut(usize, usize, usize),
) {
    if block.contains(&0) {
        return;
    }
    let row_len = block.last().copied().unwrap_or(1);
    for in_block in (0..block.iter().product()).step_by(row_len) {
        let mut rest = in_block;
        let mut in_whole = 0;
        let mut stride = 1;
        for axis in (0..whole.len()).rev() {
            in_whole += (starts[axis] + rest % block[axis]) * stride;
            rest /= block[axis];
            stride *= whole[axis];
        }
        visit(in_whole, in_block, row_len);
    }
}

impl Buffer {
    pub fn slice(&self, starts: &[usize], ends: &[usize]) -> Result<Buffer> {
        let mut block = Buffer::zeros(self.ty().clone(), &slice_shape(self.shape(), starts, ends)?)?;
        self.slice_into(starts, ends, &mut block).map(|()| block)
    }

    /// Like `slice`, but reuses the memory of another buffer of this type.
    pub fn slice_into(&self, starts: &[usize], ends: &[usize], block: &mut Buffer) -> Result<()> {
        let shape = slice_shape(self.shape(), starts, ends)?;
        block.resize(&shape)?;
        for_each_row(self.shape(), &shape, starts, |from, to, len| block.copy_run(to, self, from..from + len));
        Ok(())
    }

    /// Overwrites the block at `starts` with `patch`.
    pub fn update_slice(&mut self, patch: &Buffer, starts: &[usize]) -> Result<()> {
        if patch.ty() != self.ty() {
            let message = format!("cannot put `{}` elements in an array of `{}`", patch.ty(), self.ty());
            let has_strings = [patch.ty(), self.ty()].contains(&&Type::String);
            return Err(if has_strings { string_use(message) } else { invalid(message) });
        }
        check_update_slice(self.shape(), patch.shape(), starts)?;
        let shape = Dims::from_slice(self.shape());
        for_each_row(&shape, patch.shape(), starts, |to, from, len| self.copy_run(to, patch, from..from + len));
        Ok(())
    }

    /// The elements at these row-major positions, in the shape of `indices`. One out of bounds is a fault.
    pub fn gather(&self, indices: &Buffer) -> Result<Buffer> {
        let Some(scalar) = indices.ty().as_scalar().filter(|scalar| scalar.is_integer()) else {
            let message = format!("the indices of `gather` must be integers, not `{}`", indices.ty());
            return Err(if *indices.ty() == Type::String { string_use(message) } else { invalid(message) });
        };
        let mut gathered = Buffer::zeros(self.ty().clone(), indices.shape())?;
        for (at, bytes) in indices.bytes().chunks_exact(scalar.size()).enumerate() {
            let index = scalar.to_integer(scalar.read(bytes));
            let Some(index) = usize::try_from(index).ok().filter(|&index| index < self.len()) else {
                let message = format!("the index {index} of `gather` is out of bounds for {} elements", self.len());
                return Err(Error::new(ErrorKind::Fault, Diagnostic::error(message)));
            };
            gathered.copy_run(at, self, index..index + 1);
        }
        Ok(gathered)
    }

    /// Strings put end to end along an axis, or all of them.
    pub fn join(&self, axis: Option<usize>) -> Result<Buffer> {
        if *self.ty() != Type::String {
            return Err(string_use(format!("`join` takes a `String` array, not one of `{}`", self.ty())));
        }
        let mut joined = Buffer::zeros(Type::String, &joined_shape(self.shape(), axis)?)?;
        if self.len() == 0 {
            return Ok(joined);
        }
        let (count, stride) = match axis {
            Some(axis) => (self.shape()[axis], self.shape()[axis + 1..].iter().product()),
            None => (self.len(), 1),
        };
        for (index, piece) in self.strings().iter().enumerate() {
            joined.strings_mut()[index / (count * stride) * stride + index % stride].push_str(piece);
        }
        Ok(joined)
    }
}
