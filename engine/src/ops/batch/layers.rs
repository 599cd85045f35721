//! Access to masks, and to layers. A layer is one copy's slice of a stacked array.

use weft_kernels::Scalar;

use crate::array::Buffer;

pub(crate) fn running(mask: &Buffer) -> impl Iterator<Item = usize> {
    mask.bytes().iter().enumerate().filter(|(_, runs)| **runs != 0).map(|(copy, _)| copy)
}

/// Sets a mask, and returns whether it changed. An unchanged mask need not be uploaded to a GPU again.
pub(crate) fn assign(mask: &mut Buffer, values: &[u8]) -> bool {
    let differs = mask.bytes() != values;
    if differs {
        mask.bytes_mut().copy_from_slice(values);
    }
    differs
}

/// The bytes of a copy's single value, which is stacked or shared.
fn value(buffer: &Buffer, copy: usize) -> &[u8] {
    buffer.element(if buffer.len() == 1 { 0 } else { copy })
}

pub(super) fn is_true(buffer: &Buffer, copy: usize) -> bool {
    value(buffer, copy)[0] != 0
}

pub(crate) fn integer(buffer: &Buffer, copy: usize) -> i64 {
    Scalar::I64.read(value(buffer, copy)) as i64
}

pub(crate) fn read_layer(layer: &mut Buffer, stack: &Buffer, copy: usize) {
    layer.copy_run(0, stack, copy * layer.len()..(copy + 1) * layer.len());
}

pub(crate) fn write_layer(stack: &mut Buffer, layer: &Buffer, copy: usize) {
    stack.copy_run(copy * layer.len(), layer, 0..layer.len());
}
