//! Privatised reductions. When a kernel only adds to an array, each fixed part of the launch except the first adds to
//! its own zeroed copy, and the copies are then added to the array in order. That needs no atomics, and is reproducible
//! bit for bit.

use std::ops::Add;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use half::f16;
use smallvec::SmallVec;
use weft_kernels::Scalar;

use super::RawArray;
use super::workers::Workers;
use crate::array::Buffer;
use crate::error::Result;

/// The copies for one launch may take this much memory, plus a fifth of the size of its arrays.
const COPY_BYTES: usize = 64 << 20;
/// Adding one byte of a copy to the array costs about this many nanoseconds.
const FOLD_COST: f64 = 0.05;
/// A copy is added in chunks of at least `FOLD_CHUNK_BYTES`, and in at most `FOLD_CHUNKS` of them.
const FOLD_CHUNK_BYTES: usize = 32 << 10;
const FOLD_CHUNKS: usize = 64;

/// How many parts to cut a launch into, so that the copies stay small and cost less than they save.
pub(super) fn part_count(threads: usize, work: f64, summed_bytes: usize, all_bytes: usize) -> usize {
    let by_memory = (COPY_BYTES + all_bytes / 5) / summed_bytes.max(1);
    let by_time = (0.5 * work / (FOLD_COST * summed_bytes.max(1) as f64)) as usize;
    threads.min(1 + by_memory.min(by_time))
}

/// Points each of `arrays` at its own zeroed copy. The previous launch's copies are reused if they have the same
/// length.
pub(super) fn privatise<'a>(
    original: &Buffer,
    copies: &mut Vec<Buffer>,
    arrays: impl Iterator<Item = &'a mut RawArray>,
) -> Result<()> {
    copies.retain(|copy| copy.len() == original.len());
    for (index, array) in arrays.enumerate() {
        if index == copies.len() {
            copies.push(Buffer::zero_bytes(original.ty().clone(), original.shape())?);
        }
        array.data = copies[index].bytes_mut().as_mut_ptr();
    }
    Ok(())
}

/// Adds the copies to the array, and leaves them zeroed. Each worker takes the same share of the array as in launches
/// over it, which is often also where its own part added.
pub(super) fn fold(array: &mut Buffer, copies: &mut [Buffer], workers: &Workers) {
    let size = array.element_size();
    let ty = array.ty();
    let uniform = ty.scalar();
    let leaves = if uniform.is_some() { Vec::new() } else { ty.leaves() };
    let add = |target: &mut [u8], source: &mut [u8]| match uniform {
        Some(scalar) => add_all(scalar, target, source),
        None => {
            for (element, leaf) in
                (0..target.len()).step_by(size).flat_map(|element| leaves.iter().map(move |leaf| (element, leaf)))
            {
                let range = element + leaf.offset as usize..element + leaf.offset as usize + leaf.scalar.size();
                add_all(leaf.scalar, &mut target[range.clone()], &mut source[range]);
            }
        }
    };
    let count = (array.bytes().len() / FOLD_CHUNK_BYTES).clamp(1, FOLD_CHUNKS);
    let chunk = (array.len().div_ceil(count) * size).max(1);
    for copy in copies {
        let pairs = array.bytes_mut().chunks_mut(chunk).zip(copy.bytes_mut().chunks_mut(chunk));
        let pairs: SmallVec<[_; FOLD_CHUNKS]> = pairs.map(Mutex::new).collect();
        workers.share_out(pairs.len(), &|pair| {
            let (target, source) = &mut *pairs[pair].lock().unwrap_or_else(PoisonError::into_inner);
            add(target, source);
        });
    }
}

fn add_all(scalar: Scalar, target: &mut [u8], source: &mut [u8]) {
    match scalar {
        Scalar::F16 => add_with(target, source, f16::add),
        Scalar::F32 => add_with(target, source, f32::add),
        Scalar::F64 => add_with(target, source, f64::add),
        Scalar::I64 | Scalar::U64 => add_with(target, source, u64::wrapping_add),
        Scalar::I32 | Scalar::U32 => add_with(target, source, u32::wrapping_add),
        Scalar::I16 | Scalar::U16 => add_with(target, source, u16::wrapping_add),
        Scalar::I8 | Scalar::U8 | Scalar::Bool => add_with(target, source, u8::wrapping_add),
    }
}

fn add_with<T: Pod>(target: &mut [u8], source: &mut [u8], add: impl Fn(T, T) -> T) {
    const RUN: usize = 512;
    for (target, source) in target.chunks_mut(RUN).zip(source.chunks_mut(RUN)) {
        // A part usually touches only some of the array. Only reading the rest allocates no memory and dirties no cache
        // line.
        if source.iter().fold(0, |bits, byte| bits | byte) == 0 {
            continue;
        }
        let pairs = bytemuck::cast_slice_mut::<u8, T>(target).iter_mut().zip(bytemuck::cast_slice::<u8, T>(source));
        for (sum, part) in pairs {
            // Adding +0.0 would turn an untouched -0.0 into +0.0.
            let is_zero = bytemuck::bytes_of(part) == bytemuck::bytes_of(&T::zeroed());
            *sum = if is_zero { *sum } else { add(*sum, *part) };
        }
        source.fill(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_stay_bounded_however_many_threads_there_are() {
        let grid = 256 * 256 * 256 * 16;
        assert!((part_count(64, 1e12, grid, 2 * grid) - 1) * grid <= COPY_BYTES + 2 * grid / 5);
        assert_eq!(part_count(64, 1e9, 1 << 20, 1 << 30), 64);
        assert_eq!(part_count(64, 1e4, 1 << 20, 1 << 30), 1);
    }
}
