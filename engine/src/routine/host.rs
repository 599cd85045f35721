//! The steps that the host carries out: checked conversions, changes of shape, and everything to do with strings.

use weft_kernels::syntax::ast::BinaryOp;
use weft_kernels::{Diagnostic, Scalar, Type};

use super::tree::{LevelRule, Tree};
use crate::array::{Buffer, Fit};
use crate::error::{Error, Result};

/// The inputs are listed with each. Lists of counts are `i64`s.
#[derive(Clone, Copy)]
pub(crate) enum HostOp {
    /// Numbers, each of which must fit the output's type.
    Convert,
    /// An array of the output's shape and type, or one element to fill it with.
    Copy,
    /// An array whose shape the output takes. Its contents are then unspecified.
    Resize,
    /// An array, whose length along an axis, or in all, the output is.
    Dim(Option<usize>),
    /// An array, starts and ends.
    Slice,
    /// An array, a patch and starts.
    UpdateSlice,
    /// An array and a shape.
    Reshape,
    /// An array and an index for each axis.
    Element,
    /// An array and positions in it.
    Gather,
    Scan,
    /// An array and a mask.
    Filter,
    /// Two arrays.
    Concat,
    AsString,
    Join(Option<usize>),
    /// Two `String` arrays of one shape, either of which may be a single string instead.
    Compare(BinaryOp),
    /// The array that is being reduced. The output takes the shape of that level's results.
    LevelResults(LevelRule),
    /// The same, and the output is that level's layout.
    LevelLayout(LevelRule),
    /// An array, which must have elements along that axis. The output is not used.
    NotEmpty(Option<usize>),
    /// Two arrays. The output is a `bool`.
    ShapesDiffer,
}

impl HostOp {
    pub fn run<'a>(self, input: impl Fn(usize) -> &'a Buffer, output: &mut Buffer) -> Result<()> {
        let first = input(0);
        let counts = |index: usize| {
            let mut counts = Vec::new();
            read_counts(input(index), &mut counts).map(|()| counts)
        };
        match self {
            HostOp::Convert => first.convert_into(output, Fit::Plain)?,
            HostOp::Copy if first.len() == 1 => output.fill(first),
            HostOp::Copy => output.copy_run(0, first, 0..first.len()),
            HostOp::Resize => resize(output, first.shape())?,
            HostOp::Dim(axis) => {
                Scalar::I64.write(axis.map_or(first.len(), |axis| first.shape()[axis]) as u64, output.bytes_mut());
            }
            HostOp::Slice => *output = first.slice(&counts(1)?, &counts(2)?)?,
            HostOp::UpdateSlice => {
                resize(output, first.shape())?;
                output.copy_run(0, first, 0..first.len());
                output.update_slice(input(1), &counts(2)?)?;
            }
            HostOp::Reshape => {
                let mut copy = first.try_clone()?;
                copy.reshape(&counts(1)?)?;
                *output = copy;
            }
            HostOp::Element => {
                let (index, shape) = (counts(1)?, first.shape());
                if index.iter().zip(shape).any(|(index, dim)| index >= dim) {
                    return Err(invalid(format!("the index {index:?} is out of bounds for the shape {shape:?}")));
                }
                let position = index.iter().zip(shape).fold(0, |position, (index, dim)| position * dim + index);
                output.copy_run(0, first, position..position + 1);
            }
            HostOp::Gather => *output = first.gather(input(1))?,
            HostOp::Scan => *output = first.scan()?,
            HostOp::Filter => *output = first.filter(input(1))?,
            HostOp::Concat => *output = first.concat(input(1))?,
            HostOp::AsString => *output = first.as_string()?,
            HostOp::Join(axis) => *output = first.join(axis)?,
            HostOp::Compare(op) => compare(op, first, input(1), output)?,
            HostOp::LevelResults(rule) => resize(output, &rule.level(first.shape()).results)?,
            HostOp::LevelLayout(rule) => {
                output.bytes_mut().copy_from_slice(bytemuck::cast_slice(&rule.level(first.shape()).layout));
            }
            HostOp::NotEmpty(axis) if Tree::new(first.shape(), axis).len == 0 => {
                return Err(invalid(format!("there is nothing to compare in an array of shape {:?}", first.shape())));
            }
            HostOp::NotEmpty(_) => {}
            HostOp::ShapesDiffer => output.bytes_mut()[0] = (first.whole_shape() != input(1).whole_shape()).into(),
        }
        Ok(())
    }
}

/// Replaces `counts` with the `i64`s of a value, none of which may be negative.
pub(crate) fn read_counts(value: &Buffer, counts: &mut Vec<usize>) -> Result<()> {
    counts.clear();
    for &count in bytemuck::cast_slice::<u8, i64>(value.bytes()) {
        let negative = |_| invalid(format!("a length or an index cannot be negative, and this is {value}"));
        counts.push(usize::try_from(count).map_err(negative)?);
    }
    Ok(())
}

fn resize(buffer: &mut Buffer, shape: &[usize]) -> Result<()> {
    if buffer.shape() != shape {
        *buffer = Buffer::zeros(buffer.ty().clone(), shape)?;
    }
    Ok(())
}

fn compare(op: BinaryOp, left: &Buffer, right: &Buffer, output: &mut Buffer) -> Result<()> {
    debug_assert_eq!(*output.ty(), Type::BOOL);
    resize(output, if left.shape().is_empty() { right.shape() } else { left.shape() })?;
    let pairs = left.strings().iter().cycle().zip(right.strings().iter().cycle());
    for (result, (left, right)) in output.bytes_mut().iter_mut().zip(pairs) {
        *result = u8::from(match op {
            BinaryOp::Eq => left == right,
            BinaryOp::Ne => left != right,
            BinaryOp::Lt => left < right,
            BinaryOp::Le => left <= right,
            BinaryOp::Gt => left > right,
            _ => left >= right,
        });
    }
    Ok(())
}

fn invalid(message: String) -> Error {
    Error::invalid(Diagnostic::error(message))
}
