//! Time skewing for launches that are not known in advance, such as those of a gradient.
//!
//! A `Skew` proves once that the iterations of a loop can share one pass through memory. A queue proves the same
//! incrementally, for any sequence of fused groups on any buffers. Threads may also add to neighbouring rows, as in a
//! stencil's adjoint, or to a small array, of which each band then gets a private copy.
#![expect(unsafe_code, reason = "calls `Stages::run_iteration`")]

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::binding::dims;
use super::compiled::Compiled;
use super::member::Faults;
use super::privatised;
use super::stencil::{Footprint, Stencil, StencilAnalysis};
use super::tiling::{MOST_LEVELS, STRIDE_BYTES, WAVEFRONT_BYTES};
use super::wavefront::{Piece, Wavefront};
use crate::array::Buffer;
use crate::device::launch::{GroupFault, Operand, PrintLog};
use crate::error::Error;

const MOST_PRIVATE_BYTES: usize = 16 << 10;

/// The caller numbers the groups and the buffers.
#[derive(Default)]
pub(crate) struct Queue {
    levels: Vec<Level>,
    /// For each buffer, how the levels (the queued runs of groups) access it, and the range of levels that do.
    reached: BTreeMap<usize, (Footprint, Range<usize>)>,
}

struct Level {
    group: usize,
    analysis: Arc<StencilAnalysis>,
    buffers: Vec<usize>,
}

impl Level {
    fn stencil(&self) -> &Stencil {
        self.analysis.stencil.as_ref().expect("only a stencil is queued")
    }
}

impl Queue {
    /// Adds a group on those buffers, unless it cannot share the others' pass through memory. Returns whether it was
    /// added.
    pub fn push(&mut self, group: usize, analysis: &Arc<StencilAnalysis>, buffers: &[usize]) -> bool {
        let Some(stencil) = &analysis.stencil else { return false };
        if self.levels.len() >= MOST_LEVELS || self.levels.iter().any(|level| level.stencil().rows != stencil.rows) {
            return false;
        }
        let earlier = self.reached.clone();
        let level = self.levels.len();
        for (&buffer, &footprint) in buffers.iter().zip(&stencil.footprints) {
            let (joined, levels) = self.reached.entry(buffer).or_insert((footprint, level..level));
            *joined = joined.join(footprint);
            levels.end = level + 1;
        }
        self.levels.push(Level { group, analysis: analysis.clone(), buffers: buffers.to_vec() });
        let fits = |wavefront: Wavefront| {
            wavefront.room() >= stencil.workers && self.bytes_under(&wavefront) <= WAVEFRONT_BYTES
        };
        let is_admitted = self.wavefront().is_some_and(fits);
        if !is_admitted {
            self.levels.pop();
            self.reached = earlier;
        }
        is_admitted
    }

    /// The groups, in order.
    #[cfg(test)]
    pub fn groups(&self) -> impl Iterator<Item = usize> {
        self.levels.iter().map(|level| level.group)
    }

    /// The group, its shape and its buffers, if only one is queued. It then runs faster without the queue.
    pub fn only_level(&self) -> Option<(usize, &[usize], &[usize])> {
        let [level] = &self.levels[..] else { return None };
        Some((level.group, &level.stencil().shape, &level.buffers))
    }

    /// Each buffer that the groups access, in order, with whether they write it.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, bool)> {
        self.reached.iter().map(|(&buffer, (footprint, _))| (buffer, footprint.writes))
    }

    /// Whether the groups write a buffer, or `None` if they do not access it.
    pub fn writes(&self, buffer: usize) -> Option<bool> {
        self.reached.get(&buffer).map(|(footprint, _)| footprint.writes)
    }

    /// The wavefront, or `None` if a written buffer can be neither split into rows nor copied for each band.
    fn wavefront(&self) -> Option<Wavefront> {
        let rows = self.levels.first()?.stencil().rows;
        let mut lag = 1;
        let mut margin = 0;
        for (footprint, _) in self.reached.values().filter(|(it, _)| it.writes && !is_private(it)) {
            let radius = footprint.radius()?;
            // A thread adds to rows up to one radius away, and a reader of those rows may be one more radius away.
            lag = lag.max(if footprint.scatters { 2 * radius } else { radius });
            margin = margin.max(if footprint.scatters { 2 * radius } else { 0 });
        }
        let bytes_of =
            |level: &Level| level.stencil().footprints.iter().map(|footprint| footprint.bytes).sum::<usize>();
        let row_bytes = self.levels.iter().map(bytes_of).max()?.div_ceil(rows).max(1);
        let stride = (STRIDE_BYTES / row_bytes).max(1);
        Some(Wavefront { rows: 0..rows, depth: self.levels.len(), lag, margin, stride, wraps: true, traversals: 1 })
    }

    /// The bytes that must stay in the cache while a wavefront passes.
    fn bytes_under(&self, wavefront: &Wavefront) -> usize {
        let rows = wavefront.rows.len();
        let each = self.reached.values().map(|(footprint, levels)| {
            footprint.bytes / rows * (wavefront.stride + wavefront.lag * levels.len()).min(rows)
        });
        each.sum()
    }

    /// Runs the groups on the operands that `buffers` lists. A fault comes with its group's number.
    pub fn run(
        self,
        groups: &mut [Option<&mut Compiled>],
        operands: &mut [Operand<'_>],
    ) -> Result<(), (usize, GroupFault)> {
        let Some(wavefront) = self.wavefront() else { return Ok(()) };
        let failed = |error: Error| (self.levels[0].group, GroupFault { launch: 0, error });
        let bands = wavefront.bands(self.levels[0].stencil().workers);
        let is_summed_apart =
            |(position, (footprint, _)): (usize, &(Footprint, _))| is_private(footprint).then_some(position);
        let private: Vec<usize> = self.reached.values().enumerate().filter_map(is_summed_apart).collect();
        let originals = private.iter().flat_map(|&position| std::iter::repeat_n(operands[position].buffer(), bands));
        let copies = originals.map(|original| Buffer::zero_bytes(original.ty().clone(), original.shape()));
        let mut copies: Vec<Buffer> = copies.collect::<Result<_, _>>().map_err(failed)?;

        let lent = operands.iter_mut().map(Operand::reborrow);
        let mut table: Vec<Operand> = lent.chain(copies.iter_mut().map(Operand::Write)).collect();
        let first_sets = self.bind(groups, &mut table, &private, bands).map_err(failed)?;
        let groups: Vec<&Compiled> = self.levels.iter().filter_map(|level| groups[level.group].as_deref()).collect();
        // Faults are ordered by launch number, and each level is given this many numbers.
        let widest = groups.iter().map(|group| group.members.each.len()).max().unwrap_or(1);
        let mut faults = Faults::new();
        wavefront.advance(&groups[0].workers, &|Piece { band, level, rows, .. }| {
            let Stencil { shape, rows: all_rows, .. } = self.levels[level].stencil();
            let [start, end] =
                [rows.start, rows.end].map(|row| (row * (shape.iter().product::<usize>() / all_rows)) as u32);
            if start < end {
                let members = &groups[level].members;
                // SAFETY: `bind` has checked the arrays, which `table` borrows meanwhile, and that the stencils hold
                // for them. The rows are inside the shape. `wavefront` has a lag and a margin that keep what other
                // workers write out of reach, and each band has its own copy of the other arrays that are added to.
                unsafe {
                    members.run_iteration(
                        first_sets[level] + band,
                        dims(shape),
                        start..end,
                        level * widest,
                        &faults,
                        &mut PrintLog::default(),
                    );
                }
            }
        });
        drop(table);

        for (&position, copies) in private.iter().zip(copies.chunks_mut(bands)) {
            if let Operand::Write(array) = &mut operands[position] {
                privatised::fold(array, copies, &groups[0].workers);
            }
        }
        let Some((launch, record)) = faults.take() else { return Ok(()) };
        let level = &self.levels[launch / widest];
        let kernel = &groups[launch / widest].members.each[launch % widest].launch.kernel;
        Err((
            level.group,
            GroupFault { launch: launch % widest, error: record.to_fault(kernel, &level.stencil().shape) },
        ))
    }

    /// Binds a set of arrays to each group for each of its levels and each band, and returns the first set of each
    /// level. The table ends with the bands' copies of the operands at the positions `private`.
    fn bind(
        &self,
        groups: &mut [Option<&mut Compiled>],
        table: &mut [Operand<'_>],
        private: &[usize],
        bands: usize,
    ) -> Result<Vec<usize>, Error> {
        let numbers: Vec<usize> = self.reached.keys().copied().collect();
        let mut sets_taken = BTreeMap::<usize, usize>::new();
        let mut first_sets = Vec::new();
        for level in &self.levels {
            let group = groups[level.group].as_deref_mut().expect("a stencil runs on a CPU");
            let positions: Vec<usize> =
                level.buffers.iter().map(|buffer| numbers.partition_point(|it| it < buffer)).collect();
            let buffers: Vec<&Buffer> = positions.iter().map(|&position| table[position].buffer()).collect();
            assert!(level.analysis.holds_for(&level.stencil().shape, &buffers), "a queued buffer keeps its shape");
            let taken = sets_taken.entry(level.group).or_default();
            first_sets.push(1 + *taken);
            for band in 0..bands {
                let position_of = |operand: usize| match private.iter().position(|&it| it == positions[operand]) {
                    Some(copied) => numbers.len() + copied * bands + band,
                    None => positions[operand],
                };
                group.bind_set(*taken, table, &position_of)?;
                *taken += 1;
            }
        }
        Ok(first_sets)
    }
}

fn is_private(footprint: &Footprint) -> bool {
    footprint.writes && footprint.only_sums && footprint.bytes <= MOST_PRIVATE_BYTES
}
