//! Prefix sums on a GPU, level by level, with the kernels in `kernels/std/sequences/scan.rs`.

use weft_kernels::{Scalar, Type};

use super::Argument::{Count, Flag, ReadAs, WriteAs};
use super::{Blame, Routines};
use crate::array::Buffer;
use crate::error::Result;

/// The elements per thread in the first level. It is small enough that a large array fills the GPU.
const FIRST_BLOCK: usize = 16;
/// The elements per thread in later levels, where the number of launches matters more.
const LATER_BLOCK: usize = 64;

/// One level of a scan: `len` elements of `width` scalars.
#[derive(Clone, Copy)]
struct Level<'a> {
    scalar: Scalar,
    len: usize,
    width: usize,
    /// Whether the elements are totals of blocks. A total of floats is a pair.
    has_totals: bool,
    /// Set if integer overflow is a fault.
    blame: Option<Blame<'a>>,
}

impl Routines<'_> {
    /// Makes `sums` the inclusive prefix sums of each component. Integers wrap, unless there is a `blame`, in which
    /// case overflow is a fault.
    pub fn scan(&mut self, sums: &mut Buffer, array: &Buffer, blame: Option<Blame>) -> Result<()> {
        let scalar = array.ty().scalar().expect("only numbers are scanned");
        let width = array.element_size() / scalar.size();
        sums.reset(array.shape())?;
        self.scan_level(sums, array, Level { scalar, len: array.len(), width, has_totals: false, blame })
    }

    /// Like `scan`, for the first `len` words of two buffers, as `i32`s.
    pub(super) fn scan_counts(&mut self, sums: &mut Buffer, counts: &Buffer, len: usize) -> Result<()> {
        self.scan_level(sums, counts, Level { scalar: Scalar::I32, len, width: 1, has_totals: true, blame: None })
    }

    fn scan_level(&mut self, out: &mut Buffer, from: &Buffer, level: Level) -> Result<()> {
        let Level { scalar, len, width, has_totals, blame } = level;
        let block = if has_totals { LATER_BLOCK } else { FIRST_BLOCK };
        let blocks = len.div_ceil(block);
        let threads = blocks * width;
        let total_scalar = if scalar == Scalar::F16 { Scalar::F32 } else { scalar };
        let total_size = if scalar.is_float() { 2 * total_scalar.size() } else { scalar.size() };
        let ty = &Type::Scalar(scalar);
        let total_ty = &Type::Scalar(total_scalar);
        self.with_scratch([(threads * total_size).div_ceil(4); 2], |gpu, [totals, ends]| {
            if blocks > 1 {
                let target = WriteAs(totals, total_ty);
                let source = ReadAs(from, ty);
                if scalar.is_float() {
                    let arguments = [target, source, Count(len), Count(width), Count(block), Flag(has_totals)];
                    gpu.launch("sequences::scan::float_totals", threads, arguments)?;
                } else {
                    let arguments = [target, source, Count(len), Count(width), Count(block)];
                    gpu.launch("sequences::scan::integer_totals", threads, arguments)?;
                }
                let above = Level { scalar: total_scalar, len: blocks, width, has_totals: true, blame: None };
                gpu.scan_level(ends, totals, above)?;
            }
            let (function, flag) = match scalar.is_float() {
                true => ("sequences::scan::float_sums", has_totals),
                false => ("sequences::scan::integer_sums", blame.is_none()),
            };
            let arguments = [
                WriteAs(out, ty),
                ReadAs(from, ty),
                ReadAs(ends, total_ty),
                Count(len),
                Count(width),
                Count(block),
                Flag(flag),
            ];
            gpu.launch_blaming(blame, function, threads, arguments)
        })
    }
}
