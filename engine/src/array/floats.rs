//! The floats of a buffer as one list, element by element in memory order.

use weft_kernels::{Leaf, Scalar, Type};

use super::buffer::Buffer;

pub(crate) fn float_leaves(ty: &Type) -> Vec<Leaf> {
    ty.leaves().into_iter().filter(|leaf| leaf.scalar.is_float()).collect()
}

pub(crate) fn has_floats(ty: &Type) -> bool {
    !float_leaves(ty).is_empty()
}

pub(crate) fn floats(buffer: &Buffer) -> Vec<f64> {
    let leaves = float_leaves(buffer.ty());
    let read = |element: &[u8], leaf: &Leaf| leaf.scalar.to_f64(leaf.scalar.read(&element[leaf.offset as usize..]));
    let elements = buffer.bytes().chunks_exact(buffer.element_size().max(1));
    elements.flat_map(|element| leaves.iter().map(move |leaf| read(element, leaf))).collect()
}

pub(crate) fn add_floats(buffer: &mut Buffer, amounts: &[f64]) {
    let leaves = float_leaves(buffer.ty());
    let size = buffer.element_size().max(1);
    for (element, amounts) in buffer.bytes_mut().chunks_exact_mut(size).zip(amounts.chunks(leaves.len().max(1))) {
        for (Leaf { offset, scalar }, amount) in leaves.iter().zip(amounts) {
            let bytes = &mut element[*offset as usize..];
            scalar.write(scalar.round(scalar.to_f64(scalar.read(bytes)) + amount), bytes);
        }
    }
}

/// Adds a buffer of the same type and shape, which is made of `f32`s or of `f64`s.
pub(crate) fn add_alike(buffer: &mut Buffer, amounts: &Buffer) {
    fn add<T: bytemuck::Pod + std::ops::AddAssign>(totals: &mut [u8], amounts: &[u8]) {
        let pairs = bytemuck::cast_slice_mut::<u8, T>(totals).iter_mut().zip(bytemuck::cast_slice(amounts));
        pairs.for_each(|(total, &amount)| *total += amount);
    }
    let add = if buffer.ty().scalar() == Some(Scalar::F32) { add::<f32> } else { add::<f64> };
    add(buffer.bytes_mut(), amounts.bytes());
}
