//! Time skewing: running several iterations of stencils in one traversal of memory.
//!
//! If no thread accesses more than a few rows beyond its own, a launch may run on a row once the earlier launches have
//! finished the rows around it. So all can advance together as one `Wavefront`. The wedges at the two ends of a
//! shard's slab need halos, so they are left to the caller.
#![expect(unsafe_code, reason = "calls `Stages::run_iteration`")]

use std::collections::BTreeMap;
use std::ops::Range;

use weft_kernels::ir::{Kernel, Op};
use weft_kernels::passes::{Offsets, Ring};

use super::binding::dims;
use super::compiled::Compiled;
use super::member::Faults;
use super::radius::{Layout, offsets};
use super::tiling::{Problem, Tiling};
use super::wavefront::{Piece, Wavefront};
use crate::array::Slab;
use crate::device::launch::{GroupFault, Launch, PrintLog};

/// Arrays smaller than this stay in the cores' caches anyway.
pub(super) const LEAST_BYTES: usize = 2 << 20;

/// Fused launches, and their shape.
type Group<'a> = (&'a [Launch], &'a [usize]);

/// A proof that a loop body of fused groups and swaps can be time-skewed, and the schedule for doing so.
pub(crate) struct Skew {
    tiling: Tiling,
    /// Each group's shape, and its grid. The grid is the same shape or, for a flat launch, that of the array which it
    /// covers. On a slab, both count only its own rows.
    shapes: Vec<(Vec<usize>, Vec<usize>)>,
    /// The largest number of rows of any group.
    rows: usize,
    is_slab: bool,
    /// How many rows each group lags behind the one before.
    lag: usize,
}

/// Whether a kernel can be skewed. Bands are fixed, so every thread must do the same work: any loop must have the same
/// count in all of them.
fn is_fit(kernel: &Kernel) -> bool {
    let launch_wide = kernel.launch_wide_values();
    let is_unfit = |op: &Op| match op {
        Op::Loop { last, body, .. } => {
            !last.is_some_and(|last| launch_wide[last.index()] && launch_wide[body.yields[0].index()])
        }
        op => matches!(op, Op::Accumulate(..) | Op::Atomic(..)),
    };
    !kernel.is_stacked && !kernel.body.any(&is_unfit)
}

impl Skew {
    /// The launches must not print, and their threads must be allowed to run in any order.
    pub fn new<'a>(
        groups: &[Group<'_>],
        swaps: &[[usize; 2]],
        operand: &dyn Fn(usize) -> Layout<'a>,
        workers: usize,
    ) -> Option<Skew> {
        let launches = || groups.iter().flat_map(|(launches, _)| *launches);
        let slots = launches().flat_map(|launch| &launch.arguments).chain(swaps.as_flattened());
        slots.clone().try_for_each(|&slot| operand(slot).shape.map(drop))?;
        let sizes: BTreeMap<usize, usize> = slots.map(|&slot| (slot, operand(slot).bytes)).collect();
        let bytes: usize = sizes.values().sum();
        let grid_of = |(launches, shape): &Group<'_>| {
            let first = launches[0].arguments.first().and_then(|&slot| operand(slot).shape);
            first.filter(|dims| [dims.iter().product::<usize>()] == **shape).unwrap_or(shape).to_vec()
        };
        let grids: Vec<Vec<usize>> = groups.iter().map(grid_of).collect();
        if bytes < LEAST_BYTES
            || launches().any(|launch| !is_fit(&launch.kernel))
            || grids.iter().any(|grid| grid.is_empty() || grid.contains(&0))
        {
            return None;
        }
        let ring = |axis: usize| {
            let length = grids.iter().map(|grid| grid[axis]).max()?;
            Some(Ring { axis, length })
        };
        let all_rows = ring(0)?.length;

        let bound = launches().flat_map(|launch| launch.kernel.params.iter().zip(&launch.arguments));
        let changing = bound.filter(|(param, _)| param.mutable).map(|(_, slot)| slot).chain(swaps.as_flattened());
        let mut radii: Radii = changing.map(|&slot| (slot, [Some(Offsets::NONE); 4])).collect();
        // If any array is a slab, every launch must have a slab, and every array that changes must be a slab with the
        // same rows.
        let slab = |slot: &usize| operand(*slot).slab;
        let owned = sizes.keys().find_map(slab).map(Slab::owned);
        if owned.is_some() {
            grids.iter().all(|grid| grid[0] == all_rows).then_some(())?;
            launches().try_for_each(|launch| launch.arguments.iter().find_map(slab).map(drop))?;
            radii.extend(sizes.keys().filter(|slot| slab(slot).is_some()).map(|&slot| (slot, [None; 4])));
            for (&slot, radius) in &mut radii {
                let slab = slab(&slot).filter(|slab| Some(slab.owned()) == owned)?;
                (operand(slot).shape?.get(slab.axis) == Some(&all_rows)).then_some(())?;
                // The rows that neighbouring shards copy must be in the wedge, so that they are at the same level as
                // the neighbours' rows.
                *radius = std::array::from_fn(|axis| (axis == slab.axis).then_some(Offsets::within(slab.halo)));
            }
        }
        let lag_along = |ring: Ring| lag(ring, groups, &grids, swaps, radii.clone(), operand);
        let lag = lag_along(ring(0)?)?.max(1);
        let is_slab = owned.is_some();
        let has_planes = !is_slab && grids.iter().all(|grid| grid.len() > 2);
        let line_ring = has_planes.then(|| ring(1)).flatten();
        let (lines, line_lag) = line_ring.and_then(|ring| Some((ring.length, lag_along(ring)?))).unwrap_or((1, 0));

        let rows = owned.map_or(all_rows, |owned| owned.len());
        let tiling = Tiling::choose(Problem {
            rows: rows.saturating_sub(2 * lag * usize::from(is_slab)),
            row_bytes: bytes.div_ceil(rows.max(1)),
            groups: groups.len(),
            lines,
            lag,
            line_lag,
            workers,
        })?;
        let held = |shape: &[usize]| if is_slab { [&[rows], &shape[1..]].concat() } else { shape.to_vec() };
        let shapes = groups.iter().zip(&grids).map(|((_, shape), grid)| (held(shape), held(grid))).collect();
        Some(Skew { tiling, shapes, rows, is_slab, lag })
    }

    /// The maximum number of iterations in one block.
    pub fn iterations(&self) -> usize {
        self.tiling.iterations
    }

    /// The number of tiles that each row is cut into.
    pub fn tiles(&self) -> usize {
        self.tiling.tiles.count
    }

    /// The rows that `run` covers in this level. Levels count the groups through all the iterations.
    pub fn rows_at_level(&self, level: usize) -> Range<usize> {
        let wedge = if self.is_slab { (level + 1) * self.lag } else { 0 };
        wedge..self.rows - wedge
    }

    /// Runs the groups that it was made for, which must have been bound for `depth` levels in all. A fault's launch
    /// index counts through all the levels.
    pub fn run(&self, groups: &[&Compiled], depth: usize) -> Result<(), GroupFault> {
        let groups: Vec<_> = groups.iter().copied().zip(&self.shapes).collect();
        let mut faults = Faults::new();
        let launches =
            groups.iter().flat_map(|(group, (shape, _))| group.members.each.iter().map(move |it| (it, shape)));
        let launches: Vec<_> = launches.collect();
        let Tiling { stride, tiles, .. } = self.tiling;
        let run = |Piece { traversal, level, rows, .. }| {
            let iteration = level / groups.len();
            let earlier = &groups[..level % groups.len()];
            let (group, (shape, grid)) = groups[earlier.len()];
            let first =
                iteration * launches.len() + earlier.iter().map(|(group, _)| group.members.each.len()).sum::<usize>();
            let run_threads = |threads: Range<usize>| {
                let threads = threads.start as u32..threads.end as u32;
                if !threads.is_empty() {
                    let printed = &mut PrintLog::default();
                    // SAFETY: `bind_iteration` has checked the arrays, which stay in place meanwhile. The threads are
                    // inside the shape. `new` has shown that only threads within `lag` rows of each other meet, and
                    // those that another worker runs meanwhile are further away, since a band has `2 * depth * lag`
                    // rows.
                    unsafe {
                        group.members.run_iteration(1 + iteration, dims(shape), threads, first, &faults, printed)
                    };
                }
            };
            // A group may have fewer rows, or lines, than the largest.
            let threads_of = |range: &Range<usize>, axis: usize, offset: usize| {
                let at = |index: usize| offset + index.min(grid[axis]) * grid[axis + 1..].iter().product::<usize>();
                at(range.start)..at(range.end)
            };
            let Some(lines) = tiles.lines(traversal, level) else { return run_threads(threads_of(&rows, 0, 0)) };
            for row in threads_of(&rows, 0, 0).step_by(grid[1..].iter().product()) {
                lines.iter().for_each(|lines| run_threads(threads_of(lines, 1, row)));
            }
        };
        let &Skew { lag, is_slab, .. } = self;
        let traversals = tiles.traversals();
        Wavefront { rows: self.rows_at_level(0), depth, lag, margin: 0, stride, wraps: !is_slab, traversals }
            .advance(&groups[0].0.workers, &run);
        let Some((launch, record)) = faults.take() else { return Ok(()) };
        let (member, shape) = launches[launch % launches.len()];
        Err(GroupFault { launch, error: record.to_fault(&member.launch.kernel, shape) })
    }
}

/// For each slot that changes, the offsets at which it is accessed along each of its axes, where they are known.
type Radii = BTreeMap<usize, [Option<Offsets>; 4]>;

/// How far apart around the ring two threads of any of the groups can be, if one writes what the other accesses.
fn lag<'a>(
    ring: Ring,
    groups: &[Group<'_>],
    grids: &[Vec<usize>],
    swaps: &[[usize; 2]],
    mut radii: Radii,
    operand: &dyn Fn(usize) -> Layout<'a>,
) -> Option<usize> {
    let joined =
        |a: [Option<Offsets>; 4], b: [Option<Offsets>; 4]| std::array::from_fn(|axis| Some(a[axis]?.join(b[axis]?)));
    for ((launches, shape), grid) in groups.iter().zip(grids) {
        for launch in *launches {
            for (slot, radius) in
                launch.arguments.iter().zip(offsets(launch, shape, &grid[..=ring.axis], ring, operand))
            {
                radii.entry(*slot).and_modify(|known| *known = joined(*known, radius));
            }
        }
    }
    // Arrays that are swapped must agree on which axis holds the rows.
    while let Some(&[a, b]) = swaps.iter().find(|[a, b]| radii[a] != radii[b]) {
        let both = joined(radii[&a], radii[&b]);
        radii.extend([(a, both), (b, both)]);
    }
    radii.values().try_fold(0, |lag: usize, radius| Some(lag.max(radius.iter().flatten().map(Offsets::lag).min()?)))
}
