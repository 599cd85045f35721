//! Access to the arrays that a sweep's report has kept: as files that stack all the copies, or one copy at a time.

use std::path::Path;

use weft_kernels::{Diagnostic, Scalar, Type};

use super::Sweep;
use super::report::{CopyReport, StoredInput, SweepReport};
use crate::array::{AnyArray, Buffer, invalid};
use crate::error::{Error, Result};

/// One copy's array: its type, its shape and its bytes.
type Layer<'a> = (Type, &'a [usize], &'a [u8]);

impl Sweep {
    /// Writes each numeric array as `ENTITY.ARRAY.npy` in an existing folder, stacking the report's copies along a new
    /// first axis. [`Sweep::keep_arrays`] must have been called before the sweep ran.
    ///
    /// After [`Sweep::differentiate`] it also writes `NAME.grad.npy` for each input, and after [`Sweep::fit`] only `NAME.npy`.
    pub fn dump(&self, report: &SweepReport, folder: impl AsRef<Path>) -> Result<()> {
        if report.copies.is_empty() || !self.keeps_arrays {
            return Err(not_kept());
        }
        for (index, (name, ty)) in self.kept_arrays().enumerate() {
            let stack = stack(&name, &report.copies, |copy| {
                let (shape, bytes) = copy.arrays.get(index).ok_or_else(not_kept)?;
                Ok((ty.clone(), shape, bytes))
            })?;
            stack.save_npy_in(&folder, &name)?;
        }
        let suffix = if self.is_fit() { "" } else { ".grad" };
        for (index, name) in report.inputs.iter().enumerate() {
            let stack = stack(name, &report.copies, |copy| self.input_of(copy, index))?;
            stack.save_npy_in(&folder, &format!("{name}{suffix}"))?;
        }
        Ok(())
    }

    /// One copy's derivative with respect to each input, or its fitted value of each. An input of more than 32 elements
    /// is available only after [`Sweep::keep_arrays`].
    pub fn inputs_of(&self, copy: &CopyReport) -> Result<Vec<AnyArray>> {
        let array = |index| {
            let (ty, shape, bytes) = self.input_of(copy, index)?;
            let mut array = Buffer::zeros(ty, shape)?;
            write_layer(&mut array, 0, 1, bytes)?;
            Ok(AnyArray(array))
        };
        (0..self.goal.as_ref().map_or(0, |goal| goal.wrt.len())).map(array).collect()
    }

    fn input_of<'a>(&self, copy: &'a CopyReport, index: usize) -> Result<Layer<'a>> {
        let stored = copy.objective.as_ref().and_then(|objective| objective.stored.get(index)?.as_ref());
        let StoredInput { element, shape, bytes } = stored.ok_or_else(not_kept)?;
        // A struct that is defined in a module may not resolve by the name that it prints as.
        let declared = self.scene.declarations.types().find(|ty| ty.to_string() == *element).cloned();
        Ok((declared.map_or_else(|| self.scene.kernels.element_type(element).map(|it| it.0), Ok)?, shape, bytes))
    }
}

/// Stacks the copies' arrays of one name along a new first axis.
fn stack<'a>(
    name: &str,
    copies: &'a [CopyReport],
    layer_of: impl Fn(&'a CopyReport) -> Result<Layer<'a>>,
) -> Result<AnyArray> {
    let (ty, shape, _) = layer_of(&copies[0])?;
    let mut stack = Buffer::zeros(ty.clone(), &[&[copies.len()], shape].concat())?;
    for (position, copy) in copies.iter().enumerate() {
        let (other_ty, other_shape, bytes) = layer_of(copy)?;
        let (what, first, other) = match () {
            () if other_shape != shape => ("shape", format!("{shape:?}"), format!("{other_shape:?}")),
            () if other_ty != ty => ("type", format!("`{ty}`"), format!("`{other_ty}`")),
            () => {
                write_layer(&mut stack, position, copies.len(), bytes)?;
                continue;
            }
        };
        let numbers = [copies[0].copy, copy.copy];
        let message = format!(
            "cannot dump `{name}`: its {what} is {first} in copy {}, and {other} in copy {}",
            numbers[0], numbers[1]
        );
        let help = format!("a parameter that changes a {what} cannot be batched: dump each copy with `--set`");
        return Err(Error::invalid(Diagnostic::error(message).help(help)));
    }
    Ok(AnyArray(stack))
}

/// Fills one of the `count` equal parts of an array.
fn write_layer(array: &mut Buffer, position: usize, count: usize, bytes: &[u8]) -> Result<()> {
    let size = array.bytes().len() / count;
    if bytes.len() != size {
        return Err(not_kept());
    }
    let element_size = array.element_size().max(1);
    let leaves = array.ty().leaves();
    let layer = &mut array.bytes_mut()[position * size..][..size];
    layer.copy_from_slice(bytes);
    // A report may have been deserialised from anywhere, and a `bool` must be 0 or 1.
    for leaf in leaves.iter().filter(|leaf| leaf.scalar == Scalar::Bool) {
        layer.iter_mut().skip(leaf.offset as usize).step_by(element_size).for_each(|byte| *byte &= 1);
    }
    Ok(())
}

fn not_kept() -> Error {
    invalid("the report has no arrays of this sweep: call `keep_arrays` before running it")
}
