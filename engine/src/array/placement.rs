//! Where an array's elements start, which decides how they fall on pages and on the sets of the caches.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Elements start on a cache line, so that whole vectors do not straddle two.
pub(super) const ALIGNMENT: usize = 64;
const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// The allocator gives arrays of this size or more their own pages, so all would start at the same offset in a page.
const STAGGERED_FROM: usize = 64 << 10;
/// The step from one such array's offset to the next one's. It is an odd number of cache lines, to use different sets
/// of the L2 cache, and also puts consecutive arrays far apart within a page.
const STAGGER: usize = 2 * PAGE + 25 * ALIGNMENT;
const STAGGERED_WITHIN: usize = 64 << 10;

pub(super) struct Placement {
    /// The elements start `offset` bytes after a multiple of `alignment`.
    pub alignment: usize,
    pub offset: usize,
    /// How much from that multiple on should be huge pages.
    pub huge_bytes: usize,
    spare: usize,
}

impl Placement {
    /// For the next array, of that many bytes.
    pub fn next(len: usize) -> Placement {
        static STAGGERED: AtomicUsize = AtomicUsize::new(0);
        Placement::new(len, if len < STAGGERED_FROM { 0 } else { STAGGERED.fetch_add(1, Relaxed) })
    }

    /// Staggers the arrays. If those that a kernel streams through together all started at the same offset in a page,
    /// they would evict each other's cache lines, and stores to one would stall loads from another.
    fn new(len: usize, number: usize) -> Placement {
        // The last huge page may be up to a quarter empty.
        let huge_bytes = len.saturating_add(HUGE_PAGE / 4) / HUGE_PAGE * HUGE_PAGE;
        let (alignment, within) = match len {
            _ if huge_bytes > 0 => (HUGE_PAGE, STAGGERED_WITHIN),
            STAGGERED_FROM.. => (PAGE, PAGE),
            _ => (ALIGNMENT, 1),
        };
        let offset = number.wrapping_mul(STAGGER) % within;
        Placement { alignment, offset, huge_bytes, spare: offset.max(huge_bytes.saturating_sub(len)) }
    }

    /// The bytes to allocate beyond the array's own. Those before the alignment are never touched.
    pub fn slack(&self) -> usize {
        self.alignment + self.spare
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_arrays_in_a_row_start_far_apart_in_a_page() {
        for len in [STAGGERED_FROM, 4 << 20] {
            let starts: Vec<_> = (5..13).map(|number| Placement::new(len, number).offset % PAGE).collect();
            assert!(starts.iter().all(|start| start % ALIGNMENT == 0));
            assert!((0..8).all(|a| (0..a).all(|b| starts[a].abs_diff(starts[b]) >= 3 * ALIGNMENT)), "{starts:?}");
        }
    }

    #[test]
    fn huge_pages_cover_an_array_unless_they_would_lie_idle() {
        for (len, pages) in [(8, 0), (1 << 20, 0), (4_000_000, 2), (5 << 20, 2), (16 << 20, 8)] {
            let placement = Placement::new(len, 3);
            assert_eq!(placement.huge_bytes, pages * HUGE_PAGE);
            assert!(placement.alignment + placement.huge_bytes.max(placement.offset + len) <= len + placement.slack());
        }
    }
}
