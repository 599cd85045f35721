//! Views an element as trailing axes, as literals and files do: a `Mat3` is `[row][col]`, whatever its layout in
//! memory.

use weft_kernels::{Scalar, Type};

/// The axes that an element adds to its array's shape. A scalar, a struct and a string add none.
pub(crate) fn axes(ty: &Type) -> impl Iterator<Item = usize> + Clone {
    (0..).map_while(|index| axis(ty, index))
}

fn axis(ty: &Type, index: usize) -> Option<usize> {
    match (ty, index) {
        (Type::Vector(_, len) | Type::Matrix(_, len, _) | Type::Fixed(_, len), 0) | (Type::Matrix(_, _, len), 1) => {
            Some(*len as usize)
        }
        (Type::Quat(_), 0) => Some(4),
        (Type::Complex(_), 0) => Some(2),
        (Type::Fixed(element, _), _) => axis(element, index - 1),
        _ => None,
    }
}

/// The type at each index of an element's axes: a scalar, an enum, a struct, a tuple or a string.
pub(crate) fn base(ty: &Type) -> Type {
    match ty {
        Type::Fixed(element, _) => base(element),
        _ => ty.scalar().map_or_else(|| ty.clone(), Type::Scalar),
    }
}

/// Like `base`, but a complex number stays whole, as it does in NumPy. One of `f16`s does not, since NumPy has no such
/// type.
pub(crate) fn item(ty: &Type) -> Type {
    match ty {
        Type::Fixed(element, _) => item(element),
        Type::Complex(Scalar::F32 | Scalar::F64) => ty.clone(),
        _ => base(ty),
    }
}

/// The axes above an element's `item`.
pub(crate) fn item_axes(ty: &Type) -> impl Iterator<Item = usize> + Clone {
    axes(ty).take(axes(ty).count() - axes(&item(ty)).count())
}

/// How many of its `base` an element holds.
pub(crate) fn component_count(ty: &Type) -> usize {
    axes(ty).product()
}

/// The offset in bytes of an element's component, counted along its axes in row-major order.
pub(crate) fn component_offset(ty: &Type, index: usize) -> usize {
    match ty {
        Type::Vector(scalar, _) | Type::Quat(scalar) | Type::Complex(scalar) => index * scalar.size(),
        Type::Matrix(scalar, rows, columns) => {
            let (row, column) = (index / *columns as usize, index % *columns as usize);
            (column * *rows as usize + row) * scalar.size()
        }
        Type::Fixed(element, _) => {
            let count = component_count(element);
            index / count * element.size() + component_offset(element, index % count)
        }
        _ => 0,
    }
}
