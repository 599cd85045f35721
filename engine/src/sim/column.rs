//! Report columns: expressions that must not end a run just because they have no value.

use weft_kernels::{Diagnostic, Scalar, Type};

use crate::array::Buffer;
use crate::error::{Error, ErrorKind, Result};

/// A column's value, or NaN in every element if `is_missing` is true. Integers have no NaN, so they become floats.
pub(super) fn unless_missing(value: Buffer, is_missing: Option<Buffer>) -> Result<Buffer> {
    let Some(is_missing) = is_missing else { return Ok(value) };
    is_missing.fetch()?;
    if is_missing.bytes() == [0] {
        return Ok(value);
    }
    let ty = match value.ty().scalar() {
        Some(scalar) if !scalar.is_float() => value.ty().with_scalar(Scalar::F64),
        _ => value.ty().clone(),
    };
    let leaves = if ty == Type::String { Vec::new() } else { ty.leaves() };
    if leaves.iter().any(|leaf| !leaf.scalar.is_float()) {
        let error = Diagnostic::error(format!("a `{ty}` cannot show that an empty array has no `min` or `max`"));
        return Err(Error::new(ErrorKind::Fault, error.help("give each of its fields a column of its own")));
    }
    let mut missing = Buffer::zeros_in(ty.clone(), value.whole_shape(), value.slab().cloned())?;
    let size = missing.element_size().max(1);
    for element in missing.bytes_mut().chunks_exact_mut(size) {
        for leaf in &leaves {
            leaf.scalar.write(leaf.scalar.round(f64::NAN), &mut element[leaf.offset as usize..]);
        }
    }
    Ok(missing)
}
