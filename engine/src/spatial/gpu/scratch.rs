//! Scratch buffers for builds on a GPU.

use weft_kernels::{Scalar, Type};

use crate::array::Buffer;
use crate::device::Routines;
use crate::error::Result;
use crate::spatial::Field;

pub(super) const U32: Type = Type::Scalar(Scalar::U32);
pub(super) const IVEC3: Type = Type::Vector(Scalar::I32, 3);

/// An array that gets its length from each build.
pub(super) fn empty(ty: &Type) -> Result<Buffer> {
    Buffer::zeros(ty.clone(), &[0])
}

/// An `i32` that one launch sets to enable later ones.
pub(super) fn flag() -> Result<Buffer> {
    Buffer::zeros(Type::I32, &[])
}

pub(super) fn scalar_of(point: &Type) -> Type {
    Type::Scalar(point.scalar().expect("a point is a vector"))
}

/// The kept state, which is made anew if it was for another type of points.
pub(super) fn kept_for<'a, K>(
    kept: &'a mut Option<(Type, K)>,
    point: &Type,
    make: impl FnOnce() -> Result<K>,
) -> Result<&'a mut K> {
    let pair = match kept.take() {
        Some(pair) if pair.0 == *point => pair,
        _ => (point.clone(), make()?),
    };
    Ok(&mut kept.insert(pair).1)
}

/// Whether the adapter can take the inputs, and these fields with these lengths.
pub(super) fn can_fill(gpu: &Routines, inputs: &[&Buffer], fields: [(&Field, usize); 2]) -> bool {
    inputs.iter().all(|input| gpu.can_hold(input.ty(), input.len()))
        && fields.iter().all(|(field, len)| gpu.can_hold(field.element, *len))
}
