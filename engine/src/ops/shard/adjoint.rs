//! Helpers for the derivatives of the sharding operations.
//!
//! The adjoint of a sharded array is valid in the rows that each shard owns. The adjoint of any other array is the sum
//! over all shards.

use crate::array::{Block, Buffer, float_leaves, floats, unravel};
use crate::error::Result;
use crate::program::Saved;

/// The floats of the rows that this shard owns of a sharded adjoint.
pub(super) fn owned_floats(seed: &Buffer) -> Result<Vec<f64>> {
    Ok(floats(&seed.owned_in(seed.slab().expect("the output is sharded"))?))
}

/// Scatters the adjoint of a block of the whole array into zeros shaped like this shard's part of `input`. If the input
/// is sharded, only the rows that this shard owns are filled.
pub(super) fn in_block(input: &Saved, block: &Block, amounts: &[f64]) -> Vec<f64> {
    let width = float_leaves(input.ty()).len();
    let whole = input.slab().map_or(input.shape(), |slab| &slab.shape);
    let lengths: Vec<usize> = block.iter().map(|range| range.len()).collect();
    let mut held = vec![0.0; input.len() * width];
    for (position, amounts) in amounts.chunks(width.max(1)).enumerate() {
        let index = unravel(position, &lengths).into_iter().zip(block).map(|(index, range)| range.start + index);
        let position = index.zip(whole).fold(0, |position, (index, dim)| position * dim + index);
        if let Some(position) = input.slab().map_or(Some(position), |slab| slab.position_if_owned(position)) {
            held[position * width..][..width].copy_from_slice(amounts);
        }
    }
    held
}
