//! The floats of a buffer as one list, element by element in memory order.

use weft_kernels::{Leaf, Type};

use crate::array::Buffer;

pub(super) fn float_leaves(ty: &Type) -> Vec<Leaf> {
    ty.leaves().into_iter().filter(|leaf| leaf.scalar.is_float()).collect()
}

pub(crate) fn has_floats(ty: &Type) -> bool {
    !float_leaves(ty).is_empty()
}

pub(super) fn floats(buffer: &Buffer) -> Vec<f64> {
    let leaves = float_leaves(buffer.ty());
    let read = |element: &[u8], leaf: &Leaf| leaf.scalar.to_f64(leaf.scalar.read(&element[leaf.offset as usize..]));
    let elements = buffer.bytes().chunks_exact(buffer.element_size().max(1));
    elements.flat_map(|element| leaves.iter().map(move |leaf| read(element, leaf))).collect()
}

pub(super) fn add_floats(buffer: &mut Buffer, amounts: &[f64]) {
    let (leaves, size) = (float_leaves(buffer.ty()), buffer.element_size().max(1));
    for (element, amounts) in buffer.bytes_mut().chunks_exact_mut(size).zip(amounts.chunks(leaves.len().max(1))) {
        for (Leaf { offset, scalar }, amount) in leaves.iter().zip(amounts) {
            let bytes = &mut element[*offset as usize..];
            scalar.write(scalar.round(scalar.to_f64(scalar.read(bytes)) + amount), bytes);
        }
    }
}

pub(super) fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

pub(super) fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| value.abs().max(largest))
}

/// The size of an input's numbers, which steps are measured in.
pub(super) fn scale(values: &[f64]) -> f64 {
    Some((dot(values, values) / values.len() as f64).sqrt()).filter(|scale| scale.is_normal()).unwrap_or(1.0)
}
