//! Stream compaction: the elements at which a mask is true.

use weft_kernels::Type;

use super::Argument::{Read, ReadAs, WriteAs};
use super::{Routines, U32};
use crate::array::Buffer;
use crate::error::Result;

impl Routines<'_> {
    /// Makes `positions` the `i32` positions at which the mask is true. The host waits for their number.
    pub fn list_true(&mut self, positions: &mut Buffer, mask: &Buffer) -> Result<()> {
        self.list_into(positions, mask, |positions, count| positions.reset(&[count]))
    }

    /// Makes `out` the elements at those positions.
    pub fn filter(&mut self, out: &mut Buffer, from: &Buffer, mask: &Buffer) -> Result<()> {
        self.with_scratch([mask.len()], |gpu, [positions]| {
            gpu.list_into(positions, mask, |_, count| out.reset(&[count]))?;
            gpu.gather_into(out, from, positions)
        })
    }

    /// `make_room` hears the number of positions before they are written.
    fn list_into(
        &mut self,
        positions: &mut Buffer,
        mask: &Buffer,
        make_room: impl FnOnce(&mut Buffer, usize) -> Result<()>,
    ) -> Result<()> {
        let words = mask.len().div_ceil(32);
        if words == 0 {
            return make_room(positions, 0);
        }
        self.with_scratch([words; 3], |gpu, [packed, counts, ends]| {
            let arguments = [WriteAs(packed, &U32), WriteAs(counts, &Type::I32), Read(mask)];
            gpu.launch("sequences::moves::pack_mask", words, arguments)?;
            gpu.scan_counts(ends, counts, words)?;
            let mut total = Vec::new();
            ends.read_ranges(std::slice::from_ref(&(4 * words - 4..4 * words)), &mut total)?;
            let count = bytemuck::pod_read_unaligned::<u32>(&total) as usize;
            make_room(positions, count)?;
            let arguments = [WriteAs(positions, &Type::I32), ReadAs(packed, &U32), ReadAs(ends, &Type::I32)];
            gpu.launch("sequences::moves::list_true", mask.len(), arguments)
        })
    }
}
