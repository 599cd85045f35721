//! Stream compaction: the elements at which a mask is true, and the lengths that follow from it.

use std::sync::Arc;

use weft_kernels::Type;

use super::Argument::{Count, Read, ReadAs, Write, WriteAs};
use super::launches::shortfall_argument;
use super::{Blame, Routines, U32};
use crate::array::{Buffer, Newest, Shortfall};
use crate::error::Result;

/// How many filters in a row may leave a length open. Until it is closed, threads are still launched for elements that
/// have been removed.
const MOST_OPEN_FILTERS: u32 = 32;
/// How many elements may be appended while a length is open, in addition to a quarter of the last known length.
const MOST_OPEN_GROWTH: usize = 1 << 14;

/// How the number of elements that a filter keeps is obtained.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NewLength {
    /// The host waits for it.
    Awaited,
    /// The output gets the mask's length, and a shortfall.
    Open,
}

impl Routines<'_> {
    /// Whether a filter by this mask should leave its length open.
    pub fn may_leave_open(&self, mask: &Buffer) -> bool {
        let is_recent = |it: &Arc<Shortfall>| {
            it.filters < MOST_OPEN_FILTERS && mask.len() <= it.last_known + it.last_known / 4 + MOST_OPEN_GROWTH
        };
        matches!(mask.shape(), [len] if *len > 0)
            && mask.newest() == Newest::Remote
            && self.can_hold(&Type::I32, mask.len())
            && mask.shortfall.as_ref().is_none_or(is_recent)
    }

    /// Makes `positions` the `i32` positions at which the mask is true.
    pub fn list_true(&mut self, positions: &mut Buffer, mask: &Buffer, length: NewLength) -> Result<()> {
        self.list_into(positions, None, mask, length)
    }

    /// Makes `out` the elements at those positions.
    pub fn filter(&mut self, out: &mut Buffer, from: &Buffer, mask: &Buffer, length: NewLength) -> Result<()> {
        self.with_scratch([mask.len()], |gpu, [positions]| {
            gpu.list_into(positions, Some(&mut *out), mask, length)?;
            gpu.gather_into(out, from, positions)
        })
    }

    /// The new length is set on `kept` if there is one, and otherwise on `positions`.
    fn list_into(
        &mut self,
        positions: &mut Buffer,
        kept: Option<&mut Buffer>,
        mask: &Buffer,
        length: NewLength,
    ) -> Result<()> {
        let words = mask.len().div_ceil(32);
        if words == 0 {
            return kept.unwrap_or(positions).reset(&[0]);
        }
        self.with_scratch([words; 3], |gpu, [packed, counts, ends]| {
            let missing = shortfall_argument(mask.shortfall.as_ref());
            let arguments = [WriteAs(packed, &U32), WriteAs(counts, &Type::I32), Read(mask), missing];
            gpu.launch("sequences::moves::pack_mask", words, arguments)?;
            gpu.scan_counts(ends, counts, words)?;
            let kept = if let Some(kept) = kept { kept } else { &mut *positions };
            if length == NewLength::Open {
                kept.reset(&[mask.len()])?;
                kept.shortfall = Some(gpu.new_shortfall(mask, ends, words)?);
            } else {
                let mut total = Vec::new();
                ends.read_ranges(std::slice::from_ref(&(4 * words - 4..4 * words)), &mut total)?;
                kept.reset(&[bytemuck::pod_read_unaligned::<u32>(&total) as usize])?;
            }
            let arguments = [WriteAs(positions, &Type::I32), ReadAs(packed, &U32), ReadAs(ends, &Type::I32)];
            gpu.launch("sequences::moves::list_true", mask.len(), arguments)
        })
    }

    /// The shortfall: the mask's length, minus the last of the `words` running counts in `ends`.
    fn new_shortfall(&mut self, mask: &Buffer, ends: &Buffer, words: usize) -> Result<Arc<Shortfall>> {
        let pool = &mut self.workspace.shortfalls;
        let unused = pool.iter().position(|it| Arc::strong_count(it) == 1);
        let unused = unused.and_then(|position| Arc::into_inner(pool.swap_remove(position)));
        let mut count = unused.map_or_else(|| Buffer::zeros(Type::I32, &[]), |it| Ok(it.count))?;
        count.discard()?;
        let arguments = [Write(&mut count), ReadAs(ends, &Type::I32), Count(words - 1), Count(mask.len())];
        self.launch("sequences::lengths::store_shortfall", 1, arguments)?;
        let shortfall = Arc::new(match &mask.shortfall {
            Some(earlier) => Shortfall { count, filters: earlier.filters + 1, last_known: earlier.last_known },
            None => Shortfall { count, filters: 1, last_known: mask.len() },
        });
        self.workspace.shortfalls.push(shortfall.clone());
        Ok(shortfall)
    }

    /// Stores an array's true length, in blocks of that size and rounded up, as the first `i32` of a value. The
    /// `others` follow it, as far as they fit.
    pub fn store_length(&mut self, value: &mut Buffer, array: &Buffer, block: usize, others: [usize; 2]) -> Result<()> {
        value.discard()?;
        let missing = shortfall_argument(array.shortfall.as_ref());
        let [second, third] = others.map(Count);
        let arguments = [WriteAs(value, &Type::I32), Count(array.len()), missing, Count(block), second, third];
        self.launch("sequences::lengths::store_length", 1, arguments)
    }

    /// Faults as `min` and `max` do, if the true length is 0.
    pub fn require_elements(&mut self, array: &Buffer, blame: Blame) -> Result<()> {
        let arguments = [Count(array.len()), shortfall_argument(array.shortfall.as_ref())];
        self.launch_blaming(Some(blame), "sequences::lengths::require_elements", 1, arguments)
    }
}
