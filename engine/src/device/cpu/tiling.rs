//! Choosing the depth of time skewing, and the tiles that it cuts rows into, so that its wavefront stays in the cache.
//!
//! A row of a 3-D launch is a plane, and a cache may hold too few of those. The wavefront then traverses one tile of
//! each plane's lines at a time. Tiles shift back from level to level as the wavefront does, and a wedge at the two
//! ends is run last.

use std::ops::Range;
use std::sync::OnceLock;

/// The maximum number of levels in one block. A level is one fused group in one iteration.
pub(super) const MOST_LEVELS: usize = 32;
/// The target size of a wavefront in a core's share of the last-level cache.
pub(super) const WAVEFRONT_BYTES: usize = 3 << 20;
/// A wavefront advances by about this much, so that the prefetcher gets up to speed within a call.
pub(super) const STRIDE_BYTES: usize = 400 << 10;
/// Starting on a run of lines costs about as much as moving this many bytes.
const CALL_BYTES: f64 = 4096.0;
/// Skewing must save at least a tenth of the memory traffic.
const MOST_TRAFFIC: f64 = 0.9;

/// What is to be skewed.
#[derive(Clone, Copy)]
pub(super) struct Problem {
    pub rows: usize,
    /// The lines in a row, or 1 if rows cannot be cut.
    pub lines: usize,
    /// The bytes of one row, summed over all the arrays.
    pub row_bytes: usize,
    /// How many rows, and how many lines, each level lags behind the one before.
    pub lag: usize,
    pub line_lag: usize,
    /// The levels in an iteration.
    pub groups: usize,
    pub workers: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Tiling {
    /// The maximum number of iterations in one block.
    pub iterations: usize,
    /// The number of rows that a wavefront advances by.
    pub stride: usize,
    pub tiles: Tiles,
}

#[derive(Clone, Copy)]
pub(super) struct Tiles {
    lines: usize,
    /// The number of tiles, not counting the wedge. If it is 1, rows are not cut.
    pub count: usize,
    lag: usize,
}

impl Tiling {
    /// The tiling that should move the fewest bytes on this processor, or `None` if none is worthwhile.
    pub fn choose(problem: Problem) -> Option<Tiling> {
        let own = own_cache_bytes().filter(|&bytes| bytes >= 1 << 20).map(|bytes| WAVEFRONT_BYTES.min(bytes / 4 * 3));
        // A larger wavefront is in a slower or shared cache, which is charged as a fraction of a traversal of memory.
        let caches = [(own.unwrap_or(WAVEFRONT_BYTES / 2), 0.0), (WAVEFRONT_BYTES, 0.15), (2 * WAVEFRONT_BYTES, 0.3)];
        let each = caches.into_iter().flat_map(|(cache, penalty)| {
            Tiling::candidates(problem, cache).map(move |(traffic, tiling)| (traffic + penalty, tiling))
        });
        let (traffic, best) = each.min_by(|(a, _), (b, _)| a.total_cmp(b))?;
        (traffic <= MOST_TRAFFIC).then_some(best)
    }

    /// The tilings whose wavefront fits in `cache` bytes, each with its traversals of memory per iteration.
    fn candidates(problem: Problem, cache: usize) -> impl Iterator<Item = (f64, Tiling)> {
        let Problem { rows, lines, row_bytes, lag, line_lag, groups, workers } = problem;
        let deepest = MOST_LEVELS.max(2 * groups).min(rows / (2 * lag * workers));
        (2..=deepest / groups).filter_map(move |iterations| {
            let depth = iterations * groups;
            let rows_held = lag * (depth + 1) + 1;
            let (count, overlap) = if rows_held * row_bytes <= cache {
                (1, 0)
            } else {
                let width = (cache * lines / (rows_held * row_bytes)).checked_sub(2 * line_lag)?;
                (width > 0 && lines >= 2 * depth * line_lag).then(|| (lines.div_ceil(width), depth * line_lag))?
            };
            let tile_bytes = row_bytes.div_ceil(count);
            let stride = (STRIDE_BYTES / tile_bytes).min((cache / tile_bytes + 1).saturating_sub(rows_held)).max(1);
            // The data at a seam, between bands or between tiles, comes from memory twice.
            let twice = |overlap: usize, seams: usize, length: usize| 1.0 + (overlap * seams) as f64 / length as f64;
            let trips = twice(depth * lag, workers, rows) * twice(overlap, count, lines) / iterations as f64;
            let calls = if count > 1 { CALL_BYTES * groups as f64 / tile_bytes as f64 } else { 0.0 };
            Some((trips + calls, Tiling { iterations, stride, tiles: Tiles { lines, count, lag: line_lag } }))
        })
    }
}

impl Tiles {
    /// The number of times that a wavefront traverses the rows.
    pub fn traversals(&self) -> usize {
        if self.count == 1 { 1 } else { self.count + 1 }
    }

    /// The lines that a level covers in one traversal, or `None` if rows are not cut.
    pub fn lines(&self, traversal: usize, level: usize) -> Option<[Range<usize>; 2]> {
        let behind = level * self.lag;
        let edge = |tile: usize| (tile * self.lines / self.count).saturating_sub(behind).max(behind);
        (self.count > 1).then(|| match traversal < self.count {
            true => [edge(traversal)..edge(traversal + 1), 0..0],
            false => [0..behind, self.lines - behind..self.lines],
        })
    }
}

/// The size of the L2 cache, if the system reports it.
fn own_cache_bytes() -> Option<usize> {
    static BYTES: OnceLock<Option<usize>> = OnceLock::new();
    *BYTES.get_or_init(|| {
        let text = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size").ok()?;
        text.trim().strip_suffix('K')?.parse::<usize>().ok()?.checked_mul(1 << 10)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cube(side: usize, cell_bytes: usize, lag: usize) -> Problem {
        Problem {
            rows: side,
            lines: side,
            row_bytes: side * side * cell_bytes,
            lag,
            line_lag: lag,
            groups: 1,
            workers: 2,
        }
    }

    #[test]
    fn planes_are_cut_only_if_the_cache_holds_too_few() {
        assert_eq!(Tiling::choose(cube(64, 8, 1)).unwrap().tiles.count, 1);
        let large = Tiling::choose(cube(512, 8, 1)).unwrap();
        assert!(large.tiles.count > 1 && large.iterations >= 4);
        assert!((large.iterations + 2) * 512 * 512 * 8 / large.tiles.count <= 2 * WAVEFRONT_BYTES);
        assert!(Tiling::choose(Problem { lines: 1, ..cube(512, 8, 1) }).is_none());
    }

    #[test]
    fn each_line_runs_once_in_a_level_and_after_its_neighbours_in_the_level_before() {
        for (lines, count, lag, depth) in [(40, 3, 2, 10), (17, 17, 1, 8), (64, 2, 4, 3), (9, 4, 0, 5)] {
            let tiles = Tiles { lines, count, lag };
            let mut levels_done = vec![0; lines];
            for (traversal, level) in
                (0..tiles.traversals()).flat_map(|traversal| (0..depth).map(move |level| (traversal, level)))
            {
                for line in tiles.lines(traversal, level).unwrap().into_iter().flatten() {
                    assert_eq!(levels_done[line], level);
                    assert!((0..=2 * lag).all(|near| levels_done[(line + lines + near - lag) % lines] >= level));
                    levels_done[line] += 1;
                }
            }
            assert_eq!(levels_done, vec![depth; lines]);
        }
    }
}
