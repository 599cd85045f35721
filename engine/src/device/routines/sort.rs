//! A stable merge sort on a GPU, with the kernels in `kernels/std/sequences/sort.rs`.

use std::sync::Arc;

use weft_kernels::{Scalar, Type};

use super::Argument::{Count, Flag, ReadAs, Value, WriteAs};
use super::{Routines, U32};
use crate::array::Buffer;
use crate::error::Result;

/// The number of keys that the first pass sorts together, by comparing each with the others.
const FIRST_WAYS: usize = 16;
/// The number of runs that a later pass merges. With more, the searches would cost more than the passes that they save.
const LATER_WAYS: usize = 4;

/// For each pass, the length of the runs that it merges, and how many of them become one.
fn passes(len: usize) -> impl Iterator<Item = (usize, usize)> {
    let next = move |&(run, ways): &(usize, usize)| Some((run * ways, LATER_WAYS)).filter(|&(run, _)| run < len);
    std::iter::successors(Some((1, FIRST_WAYS)), next)
}

impl Routines<'_> {
    /// Makes `order` the `i32` positions of the keys in stable ascending order, and `sorted` the keys in that order.
    pub fn sort_by_key(&mut self, keys: &Buffer, sorted: Option<&mut Buffer>, order: &mut Buffer) -> Result<()> {
        order.reset(&[keys.len()])?;
        self.merge_sort(keys, order, None)?;
        sorted.map_or(Ok(()), |sorted| self.gather(sorted, keys, order))
    }

    /// Like `sort_by_key`, without the order.
    pub fn sort(&mut self, sorted: &mut Buffer, keys: &Buffer) -> Result<()> {
        sorted.reset(&[keys.len()])?;
        self.with_scratch([keys.len()], |gpu, [order]| {
            gpu.merge_sort(keys, order, None)?;
            gpu.gather_into(sorted, keys, order)
        })
    }

    /// `order` must already have a word for each key. If `is_wanted` is given and that `i32` is 0, nothing is done.
    pub fn merge_sort(&mut self, keys: &Buffer, order: &mut Buffer, is_wanted: Option<&Buffer>) -> Result<()> {
        let scalar = keys.ty().as_scalar().expect("only scalars are keys");
        let len = keys.len();
        let key_words = scalar.size().div_ceil(4);
        let key = &if key_words == 1 { U32 } else { Type::Fixed(Arc::new(U32), 2) };
        self.with_scratch([len * key_words, len * key_words, len], |gpu, [first_keys, second_keys, other_order]| {
            let mut source = (first_keys, order);
            let mut target = (second_keys, other_order);
            // The two buffers alternate, and the last pass must write `order`.
            if !passes(len).count().is_multiple_of(2) {
                std::mem::swap(&mut source, &mut target);
            }
            let are_keys = matches!(scalar, Scalar::U32 | Scalar::U64);
            if !are_keys {
                gpu.make_keys(source.0, keys, scalar, key)?;
            }
            for (run, ways) in passes(len) {
                let arguments = [
                    WriteAs(target.0, key),
                    WriteAs(target.1, &Type::I32),
                    ReadAs(if run == 1 && are_keys { keys } else { source.0 }, key),
                    ReadAs(source.1, &Type::I32),
                    Count(len),
                    Count(run),
                    Count(ways),
                    is_wanted.map_or(Count(1), Value),
                ];
                gpu.launch("sequences::sort::merge_runs", len, arguments)?;
                std::mem::swap(&mut source, &mut target);
            }
            Ok(())
        })
    }

    fn make_keys(&mut self, keys: &mut Buffer, array: &Buffer, scalar: Scalar, key: &Type) -> Result<()> {
        let (function, bits) = match scalar.size() {
            1 => ("sequences::sort::keys_of", &Type::Scalar(Scalar::U8)),
            2 => ("sequences::sort::keys_of", &Type::Scalar(Scalar::U16)),
            4 => ("sequences::sort::keys_of", key),
            _ => ("sequences::sort::wide_keys_of", key),
        };
        let is_signed = scalar.is_float() || scalar.is_signed();
        self.launch(
            function,
            array.len(),
            [WriteAs(keys, key), ReadAs(array, bits), Flag(is_signed), Flag(scalar.is_float())],
        )
    }
}
