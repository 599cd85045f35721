//! Several rounds of stencils in one sweep over memory.
//!
//! If no thread reaches further than a few rows from its own, a launch may run on a row once the launches before it have
//! finished the rows around. Each worker takes a band of rows through all the launches as a slanted front, which stays in
//! its cache. That leaves a wedge of work at each seam between bands, the one that wraps around included, for afterwards.
//! The wedges at the two ends of a shard's slab need halos, so they are left to the caller.
#![expect(unsafe_code, reason = "calls `Stages::run_round`")]

use std::collections::BTreeMap;
use std::ops::Range;

use weft_kernels::ir::Op;
use weft_kernels::passes::{Known, row_reach};

use super::binding::dims;
use super::pass::Pass;
use super::stage::Faults;
use crate::array::{Buffer, Slab};
use crate::device::launch::{Launch, PassFault, PrintLog};

/// Arrays smaller than this stay in the cores' caches as it is.
const LEAST_BYTES: usize = 2 << 20;
/// What a front should cover, and the most that it may: a core's share of the last cache.
const FRONT_BYTES: [usize; 2] = [3 << 20, 6 << 20];
/// A front moves on by about this much, so that the prefetcher gets up to speed within a call.
const STRIDE_BYTES: usize = 400 << 10;
/// The launches in one sweep.
const DEPTHS: Range<usize> = 4..33;
const BANDS_FOR_A_WORKER: usize = 4;
const MOST_ROWS: usize = 1 << 16;

/// A proof that a round of passes and swaps can be skewed, and how to do it.
pub(crate) struct Skew {
    /// The most rounds in one sweep.
    pub rounds: usize,
    /// Each pass's shape, which for a slab has only its own rows.
    shapes: Vec<Vec<usize>>,
    is_slab: bool,
    /// How many rows each pass stays behind the one before.
    lag: usize,
    stride: usize,
}

impl Skew {
    /// The launches' threads must not meet or print. `operand` gives a buffer, whose shape must not change, and whether
    /// its contents never do.
    pub fn new<'a>(
        passes: &[(&[Launch], &[usize])],
        swaps: &[[usize; 2]],
        operand: &dyn Fn(usize) -> (&'a Buffer, bool),
        workers: usize,
    ) -> Option<Skew> {
        let launches = || passes.iter().flat_map(|(launches, _)| *launches);
        let rows = *passes.first()?.1.first().filter(|rows| (1..=MOST_ROWS).contains(*rows))?;
        let sizes: BTreeMap<usize, usize> = (launches().flat_map(|launch| &launch.arguments))
            .map(|&slot| (slot, operand(slot).0.len() * operand(slot).0.element_size()))
            .collect();
        let bytes: usize = sizes.values().sum();
        // A kernel with a loop is seldom waiting for memory, and may need its work shared out more finely.
        let is_unfit = |op: &Op| matches!(op, Op::Loop { .. } | Op::Accumulate(..));
        if bytes < LEAST_BYTES
            || launches().any(|launch| launch.kernel.body.any(&is_unfit))
            || passes.iter().any(|(_, shape)| shape[0] != rows)
        {
            return None;
        }

        let bound = launches().flat_map(|launch| launch.kernel.params.iter().zip(&launch.arguments));
        let changing = bound.filter(|(param, _)| param.mutable).map(|(_, slot)| slot).chain(swaps.as_flattened());
        let mut reaches: BTreeMap<usize, [Option<usize>; 4]> = changing.map(|&slot| (slot, [Some(0); 4])).collect();
        // If any array is a slab, each launch must have one, and all that changes must be one with the same rows.
        let slab = |slot: &usize| operand(*slot).0.slab();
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
        for Launch { kernel, arguments, .. } in launches() {
            let known = arguments.iter().map(|&slot| operand(slot)).map(|(buffer, is_constant)| Known {
                shape: buffer.whole_shape(),
                bytes: is_constant.then(|| buffer.bytes()),
            });
            for (slot, reach) in arguments.iter().zip(row_reach(kernel, rows, &known.collect::<Vec<_>>()).distances) {
                reaches.entry(*slot).and_modify(|known| *known = joined(*known, reach));
            }
        }
        // Arrays that change places must agree on which axis holds the rows.
        while let Some(&[a, b]) = swaps.iter().find(|[a, b]| reaches[a] != reaches[b]) {
            let both = joined(reaches[&a], reaches[&b]);
            reaches.extend([(a, both), (b, both)]);
        }
        let lag = reaches.values().try_fold(1, |lag: usize, reach| Some(lag.max(*reach.iter().flatten().min()?)))?;

        let (is_slab, rows) = (owned.is_some(), owned.map_or(rows, |owned| owned.len()));
        let shapes = passes.iter().map(|(_, shape)| [&[rows], &shape[1..]].concat()).collect();
        let (row_bytes, rows) = (bytes.div_ceil(rows.max(1)), rows.saturating_sub(2 * lag * usize::from(is_slab)));
        let stride = (STRIDE_BYTES / row_bytes).max(1);
        let [best, most] =
            FRONT_BYTES.map(|front| ((front / row_bytes).saturating_sub(stride) / lag).saturating_sub(1));
        let depth = best.clamp(DEPTHS.start.max(2 * passes.len()), DEPTHS.end.max(2 * passes.len()));
        let rounds = depth.min(most).min(rows / (2 * lag * workers)) / passes.len();
        (rounds >= 2).then_some(Skew { rounds, shapes, is_slab, lag, stride })
    }

    /// The rows that `run` takes through a pass, counted through all the rounds.
    pub fn rows_in_turn(&self, turn: usize) -> Range<usize> {
        let wedge = if self.is_slab { (turn + 1) * self.lag } else { 0 };
        wedge..self.shapes[0][0] - wedge
    }

    /// Runs the passes that it was made for, each of which has been bound for that many rounds. A fault's launch is
    /// counted through them all.
    pub fn run(&self, passes: &[&Pass], rounds: usize) -> Result<(), PassFault> {
        let (&Skew { lag, stride, .. }, covered) = (self, self.rows_in_turn(0));
        let (rows, passes): (_, Vec<_>) = (covered.len(), passes.iter().copied().zip(&self.shapes).collect());
        let (depth, mut faults, leader) = (rounds * passes.len(), Faults::new(), passes[0].0);
        let launches: Vec<_> =
            passes.iter().flat_map(|(pass, shape)| pass.stages.each.iter().map(move |it| (it, shape))).collect();
        let run = |turn: usize, rows: Range<usize>| {
            let (round, earlier) = (turn / passes.len(), &passes[..turn % passes.len()]);
            let (pass, shape) = passes[earlier.len()];
            let first = round * launches.len() + earlier.iter().map(|(pass, _)| pass.stages.each.len()).sum::<usize>();
            let [start, end] = [rows.start, rows.end].map(|row| (row * shape[1..].iter().product::<usize>()) as u32);
            if start < end {
                // SAFETY: `bind_round` has checked the arrays, which stay in place meanwhile. The rows are inside the
                // shape. `new` has shown that a turn reaches only rows within `lag` of these, and writes only these.
                // Those that another worker writes meanwhile are further away, since a band has `2 * depth * lag` rows.
                unsafe {
                    pass.stages.run_round(1 + round, dims(shape), start..end, first, &faults, &mut PrintLog::default())
                };
            }
        };
        let bands = (rows / (2 * depth * lag)).min(BANDS_FOR_A_WORKER * leader.workers.count());
        let bands = bands - bands % leader.workers.count().min(bands);
        let seam = |band: usize| covered.start + band * rows / bands;
        leader.share_out(bands, &|band| {
            let (start, end) = (seam(band), seam(band + 1));
            for front in (start..end).step_by(stride) {
                for (turn, behind) in (0..depth).map(|turn| (turn, turn * lag)) {
                    let [from, to] = [front, end.min(front + stride)].map(|row| row.saturating_sub(behind));
                    run(turn, from.max(start + behind)..to);
                }
            }
        });
        leader.share_out(bands, &|band| {
            let before = if band == 0 { rows } else { seam(band) };
            for turn in (1..depth).filter(|_| band > 0 || !self.is_slab) {
                run(turn, before - turn * lag..before);
                run(turn, seam(band)..seam(band) + turn * lag);
            }
        });
        let Some((launch, record)) = faults.take() else { return Ok(()) };
        let (stage, shape) = launches[launch % launches.len()];
        Err(PassFault { launch, error: record.to_fault(&stage.launch.kernel, shape) })
    }
}
