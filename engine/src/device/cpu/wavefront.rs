//! The order in which time skewing visits rows.
//!
//! A *level* is one fused group in one iteration. Each worker takes a band of rows through all the levels as a slanted
//! wavefront, which stays in its cache. That leaves a wedge of work at each seam between bands, including the seam that
//! wraps around. The wedges are run afterwards.

use std::ops::Range;

use super::workers::Workers;

const BANDS_FOR_A_WORKER: usize = 4;

pub(super) struct Wavefront {
    pub rows: Range<usize>,
    /// The number of levels, and how many rows each lags behind the one before.
    pub depth: usize,
    pub lag: usize,
    /// The rows on each side of a seam that are left to the wedge even in the first level.
    pub margin: usize,
    pub stride: usize,
    /// Whether there is a seam between the last row and the first. If not, the wedges there are left to the caller.
    pub wraps: bool,
    /// How many times each band, and each wedge, goes through all its levels: once for each tile of a row.
    pub traversals: usize,
}

/// The work for one call of `run`.
pub(super) struct Piece {
    pub band: usize,
    pub traversal: usize,
    pub level: usize,
    pub rows: Range<usize>,
}

impl Wavefront {
    /// The largest number of bands for which the wedges do not overlap.
    pub fn room(&self) -> usize {
        self.rows.len() / (2 * (self.depth * self.lag + self.margin))
    }

    pub fn bands(&self, workers: usize) -> usize {
        // Extra bands only help to balance the load, and each seam's rows come from memory twice.
        let bands = self.room().min(if workers == 1 { 1 } else { BANDS_FOR_A_WORKER * workers });
        bands - bands % workers.min(bands)
    }

    /// Calls `run` for every piece. Concurrent calls have different bands, and at least `2 * margin` rows between their
    /// rows, or `lag` if their levels differ.
    pub fn advance(&self, workers: &Workers, run: &(dyn Fn(Piece) + Sync)) {
        let &Wavefront { depth, lag, margin, stride, traversals, .. } = self;
        let bands = self.bands(workers.count());
        let seam = |band: usize| self.rows.start + band * self.rows.len() / bands;
        workers.share_out(bands, &|band| {
            let start = seam(band) + margin;
            let end = seam(band + 1) - margin;
            for (traversal, front) in
                (0..traversals).flat_map(|traversal| (start..end).step_by(stride).map(move |it| (traversal, it)))
            {
                for (level, behind) in (0..depth).map(|level| (level, level * lag)) {
                    let [from, to] = [front, end.min(front + stride)].map(|row| row.saturating_sub(behind));
                    run(Piece { band, traversal, level, rows: from.max(start + behind)..to });
                }
            }
        });
        workers.share_out(bands, &|band| {
            let before = if band == 0 { self.rows.end } else { seam(band) };
            for traversal in (0..traversals).filter(|_| band > 0 || self.wraps) {
                for (level, width) in (0..depth).map(|level| (level, margin + level * lag)) {
                    run(Piece { band, traversal, level, rows: before - width..before });
                    run(Piece { band, traversal, level, rows: seam(band)..seam(band) + width });
                }
            }
        });
    }
}
