//! Several iterations of stencils in one block over memory.
//!
//! If no thread reaches further than a few rows from its own, a launch may run on a row once the launches before it have
//! finished the rows around, so all can advance as one `Front`. The wedges at the two ends of a shard's slab need halos, so
//! they are left to the caller.
#![expect(unsafe_code, reason = "calls `Stages::run_iteration`")]

use std::collections::BTreeMap;
use std::ops::Range;

use weft_kernels::ir::{Op, Param};
use weft_kernels::passes::{Known, Reach, Usage, row_reach, usage};

use super::binding::dims;
use super::compiled::Compiled;
use super::front::Front;
use super::stage::Faults;
use crate::array::{Buffer, Slab};
use crate::device::launch::{GroupFault, Launch, PrintLog, Role};

/// Arrays smaller than this stay in the cores' caches as it is.
pub(super) const LEAST_BYTES: usize = 2 << 20;
/// What a front should cover, and the most that it may: a core's share of the last cache.
pub(super) const FRONT_BYTES: [usize; 2] = [3 << 20, 6 << 20];
/// A front moves on by about this much, so that the prefetcher gets up to speed within a call.
pub(super) const STRIDE_BYTES: usize = 400 << 10;
/// The launches in one block.
pub(super) const DEPTHS: Range<usize> = 4..33;
pub(super) const MOST_ROWS: usize = 1 << 16;

/// What is known of an operand before the run.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    /// That of the whole array, unless it may change.
    pub shape: Option<&'a [usize]>,
    pub slab: Option<&'a Slab>,
    /// Those that this shard holds.
    pub bytes: usize,
    pub value: Option<&'a Buffer>,
}

/// A proof that an iteration of groups and swaps can be skewed, and how to do it.
pub(crate) struct Skew {
    /// The most iterations in one block.
    pub iterations: usize,
    /// Each group's shape, which for a slab has only its own rows, and the number of those.
    shapes: Vec<Vec<usize>>,
    rows: usize,
    is_slab: bool,
    /// How many rows each group stays behind the one before.
    lag: usize,
    stride: usize,
}

impl Skew {
    /// The launches' threads must not meet or print.
    pub fn new<'a>(
        groups: &[(&[Launch], &[usize])],
        swaps: &[[usize; 2]],
        operand: &dyn Fn(usize) -> Layout<'a>,
        workers: usize,
    ) -> Option<Skew> {
        let launches = || groups.iter().flat_map(|(launches, _)| *launches);
        // An expression runs over a flat list, whose rows are those of the array that it writes.
        let rows_of = |(launches, shape): &(&[Launch], &[usize])| match launches[0].role {
            Role::Expression => operand(launches[0].arguments[0]).shape?.first().copied(),
            _ => shape.first().copied(),
        };
        let rows = rows_of(groups.first()?).filter(|rows| (1..=MOST_ROWS).contains(rows))?;
        let slots = launches().flat_map(|launch| &launch.arguments).chain(swaps.as_flattened());
        slots.clone().try_for_each(|&slot| operand(slot).shape.map(drop))?;
        let sizes: BTreeMap<usize, usize> = slots.map(|&slot| (slot, operand(slot).bytes)).collect();
        let bytes: usize = sizes.values().sum();
        // A kernel with a loop is seldom waiting for memory, and may need its work shared out more finely.
        let is_unfit = |op: &Op| matches!(op, Op::Loop { .. } | Op::Accumulate(..));
        if bytes < LEAST_BYTES
            || launches().any(|launch| launch.kernel.is_stacked || launch.kernel.body.any(&is_unfit))
            || groups.iter().any(|group| rows_of(group) != Some(rows))
        {
            return None;
        }

        let bound = launches().flat_map(|launch| launch.kernel.params.iter().zip(&launch.arguments));
        let changing = bound.filter(|(param, _)| param.mutable).map(|(_, slot)| slot).chain(swaps.as_flattened());
        let mut reaches: BTreeMap<usize, [Option<usize>; 4]> = changing.map(|&slot| (slot, [Some(0); 4])).collect();
        // If any array is a slab, each launch must have one, and all that changes must be one with the same rows.
        let slab = |slot: &usize| operand(*slot).slab;
        let owned = sizes.keys().find_map(slab).map(Slab::owned);
        if owned.is_some() {
            launches().try_for_each(|launch| launch.arguments.iter().find_map(slab).map(drop))?;
            reaches.extend(sizes.keys().filter(|slot| slab(slot).is_some()).map(|&slot| (slot, [None; 4])));
            for (slot, reach) in &mut reaches {
                let slab = slab(slot).filter(|slab| Some(slab.owned()) == owned)?;
                // The rows that neighbours copy must be in the wedge, and so be of the same turn as theirs.
                *reach = std::array::from_fn(|axis| (axis == slab.axis).then_some(slab.halo));
            }
        }
        let joined =
            |a: [Option<usize>; 4], b: [Option<usize>; 4]| std::array::from_fn(|axis| Some(a[axis]?.max(b[axis]?)));
        for (launches, shape) in groups {
            for launch in *launches {
                for (slot, reach) in launch.arguments.iter().zip(distances(launch, shape, rows, operand)) {
                    reaches.entry(*slot).and_modify(|known| *known = joined(*known, reach));
                }
            }
        }
        // Arrays that change places must agree on which axis holds the rows.
        while let Some(&[a, b]) = swaps.iter().find(|[a, b]| reaches[a] != reaches[b]) {
            let both = joined(reaches[&a], reaches[&b]);
            reaches.extend([(a, both), (b, both)]);
        }
        let lag = reaches.values().try_fold(1, |lag: usize, reach| Some(lag.max(*reach.iter().flatten().min()?)))?;

        let (is_slab, rows) = (owned.is_some(), owned.map_or(rows, |owned| owned.len()));
        let held = |shape: &[usize]| if is_slab { [&[rows], &shape[1..]].concat() } else { shape.to_vec() };
        let shapes = groups.iter().map(|(_, shape)| held(shape)).collect();
        let all_rows = rows;
        let (row_bytes, rows) = (bytes.div_ceil(rows.max(1)), rows.saturating_sub(2 * lag * usize::from(is_slab)));
        let stride = (STRIDE_BYTES / row_bytes).max(1);
        let [best, most] =
            FRONT_BYTES.map(|front| ((front / row_bytes).saturating_sub(stride) / lag).saturating_sub(1));
        let depth = best.clamp(DEPTHS.start.max(2 * groups.len()), DEPTHS.end.max(2 * groups.len()));
        let iterations = depth.min(most).min(rows / (2 * lag * workers)) / groups.len();
        (iterations >= 2).then_some(Skew { iterations, shapes, rows: all_rows, is_slab, lag, stride })
    }

    /// The rows that `run` takes through a group, counted through all the iterations.
    pub fn rows_at_depth(&self, turn: usize) -> Range<usize> {
        let wedge = if self.is_slab { (turn + 1) * self.lag } else { 0 };
        wedge..self.rows - wedge
    }

    /// Runs the groups that it was made for, each of which has been bound for that many iterations. A fault's launch is
    /// counted through them all.
    pub fn run(&self, groups: &[&Compiled], iterations: usize) -> Result<(), GroupFault> {
        let groups: Vec<_> = groups.iter().copied().zip(&self.shapes).collect();
        let mut faults = Faults::new();
        let launches: Vec<_> =
            groups.iter().flat_map(|(group, shape)| group.stages.each.iter().map(move |it| (it, shape))).collect();
        let run = |_, turn: usize, rows: Range<usize>| {
            let (iteration, earlier) = (turn / groups.len(), &groups[..turn % groups.len()]);
            let (group, shape) = groups[earlier.len()];
            let first =
                iteration * launches.len() + earlier.iter().map(|(group, _)| group.stages.each.len()).sum::<usize>();
            let [start, end] =
                [rows.start, rows.end].map(|row| (row * (shape.iter().product::<usize>() / self.rows)) as u32);
            if start < end {
                // SAFETY: `bind_iteration` has checked the arrays, which stay in place meanwhile. The rows are inside the
                // shape. `new` has shown that a turn reaches only rows within `lag` of these, and writes only these.
                // Those that another worker writes meanwhile are further away, since a band has `2 * depth * lag` rows.
                unsafe {
                    group.stages.run_iteration(
                        1 + iteration,
                        dims(shape),
                        start..end,
                        first,
                        &faults,
                        &mut PrintLog::default(),
                    )
                };
            }
        };
        let &Skew { lag, stride, is_slab, .. } = self;
        let depth = iterations * groups.len();
        Front { rows: self.rows_at_depth(0), depth, lag, margin: 0, stride, wraps: !is_slab }
            .advance(groups[0].0, &run);
        let Some((launch, record)) = faults.take() else { return Ok(()) };
        let (stage, shape) = launches[launch % launches.len()];
        Err(GroupFault { launch, error: record.to_fault(&stage.launch.kernel, shape) })
    }
}

/// For each argument and each of its axes, how far from its own row a thread may reach along that axis.
pub(super) fn distances<'a>(
    launch: &Launch,
    shape: &[usize],
    rows: usize,
    operand: &dyn Fn(usize) -> Layout<'a>,
) -> Vec<[Option<usize>; 4]> {
    let layouts = launch.arguments.iter().map(|&slot| operand(slot));
    let dims = |layout: Layout<'a>| layout.shape.unwrap_or_default();
    if shape[0] == rows {
        // A parameter of one axis sees any array as a flat list, whose elements are not that array's rows.
        let is_flattened = |(param, layout): (&Param, Layout<'a>)| param.rank == 1 && dims(layout).len() > 1;
        let flattened = launch.kernel.params.iter().zip(layouts.clone()).map(is_flattened);
        let known = layouts.map(|layout| Known { shape: dims(layout), bytes: layout.value.map(Buffer::bytes) });
        let found = row_reach(&launch.kernel, rows, &known.collect::<Vec<_>>()).distances;
        return found
            .into_iter()
            .zip(flattened)
            .map(|(reach, is_flat)| if is_flat { [None; 4] } else { reach })
            .collect();
    }
    let in_own_row = |(used, layout): (Usage, Layout<'a>)| {
        let has_rows = dims(layout).first() == Some(&rows) && [dims(layout).iter().product::<usize>()] == shape;
        match used.reach() {
            Reach::Nothing => [Some(0); 4],
            Reach::Own(_) if has_rows => [Some(0), None, None, None],
            _ => [None; 4],
        }
    };
    usage(&launch.kernel).into_iter().zip(layouts).map(in_own_row).collect()
}
