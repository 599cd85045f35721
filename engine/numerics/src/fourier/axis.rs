//! Transforms every line along one axis of an array, which is seen as `[outer, len, inner]`.
//!
//! Unless the axis is the last, a line has one element in each of many cache lines. So a few neighbouring lines are copied
//! to a panel together, transformed there, and copied back.

use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use faer::{ContiguousFwd, MatMut, MatRef};

use super::line::Line;
use crate::threads::{Threads, for_each, parts};

/// About how many elements a thread takes at a time.
pub(super) const TASK_LEN: usize = 1 << 14;

/// Threads that take neighbouring lines may write to the same cache lines, so a block is cut into no more parts than this.
const MOST_SHARES: usize = 32;

/// How much of each row of the array a panel holds.
const PANEL_BYTES: usize = 128;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Neighbouring lines of the array. A row of the view is one line, so each of its columns is contiguous.
type Lines<'a, T> = MatRef<'a, T, usize, usize, ContiguousFwd>;
type LinesMut<'a, T> = MatMut<'a, T, usize, usize, ContiguousFwd>;

pub(super) struct Axis<L> {
    pub line: L,
    /// The distance between the elements of a line.
    pub inner: usize,
    /// The working memory of the tasks that are not running.
    spare: Mutex<Vec<Vec<CacheLine>>>,
}

impl<L: Line> Axis<L> {
    pub fn new(line: L, inner: usize) -> Axis<L> {
        Axis { line, inner, spare: Mutex::default() }
    }

    /// Without a source, it transforms the target in place.
    pub fn run(&self, source: Option<&[L::Input]>, target: &mut [L::Output], threads: &dyn Threads) {
        let source_len = self.line.input_len() * self.inner;
        let target_len = self.line.output_len() * self.inner;
        let blocks_per_task = (TASK_LEN / target_len).max(1);
        for_each(threads, target.chunks_mut(blocks_per_task * target_len).enumerate(), |(task, target)| {
            let blocks = target.chunks_exact_mut(target_len).zip(task * blocks_per_task..);
            let blocks = blocks.map(|(target, at)| (source.map(|all| &all[at * source_len..][..source_len]), target));
            if self.inner == 1 {
                return self.with_memory(|memory| blocks.for_each(|(source, target)| self.row(source, target, memory)));
            }
            let blocks = blocks.map(|(source, target)| self.lines_of(source, target));
            if blocks_per_task == 1 {
                blocks.for_each(|(source, target)| self.share_out(source, target, threads));
            } else {
                self.with_memory(|memory| blocks.for_each(|(source, target)| self.panels(source, target, memory)));
            }
        });
    }

    /// The lines in a panel.
    fn panel_width(&self) -> usize {
        PANEL_BYTES / size_of::<L::Input>().max(size_of::<L::Output>())
    }

    /// The cache lines for one line of a panel. They are odd in number, or the lines would compete for the same sets.
    fn pitch(&self) -> usize {
        let input = self.line.input_len() * size_of::<L::Input>();
        let output = self.line.output_len() * size_of::<L::Output>();
        input.max(output).div_ceil(size_of::<CacheLine>()) | 1
    }

    fn scratch_len(&self) -> usize {
        (self.line.scratch_len() * 2 * size_of::<L::Real>()).div_ceil(size_of::<CacheLine>())
    }

    /// Lends memory for the transform's scratch, and after that for a panel.
    fn with_memory(&self, work: impl FnOnce(&mut [CacheLine])) {
        let spare = || self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = spare().pop();
        let lines = if self.inner == 1 { 1 } else { self.panel_width().min(self.inner) + 1 };
        let mut memory = kept.unwrap_or_else(|| bytemuck::zeroed_vec(self.scratch_len() + lines * self.pitch()));
        work(&mut memory);
        spare().push(memory);
    }

    fn transform(&self, input: &mut [CacheLine], output: &mut [L::Output], scratch: &mut [CacheLine]) {
        let input = &mut cast_slice_mut(input)[..self.line.input_len()];
        let scratch = &mut cast_slice_mut(scratch)[..self.line.scratch_len()];
        self.line.run(input, &mut output[..self.line.output_len()], scratch);
    }

    fn row(&self, source: Option<&[L::Input]>, target: &mut [L::Output], memory: &mut [CacheLine]) {
        let (scratch, input) = memory.split_at_mut(self.scratch_len());
        let source = source.unwrap_or_else(|| cast_slice(target));
        cast_slice_mut(input)[..source.len()].copy_from_slice(source);
        self.transform(input, target, scratch);
    }

    fn lines_of<'a>(
        &self,
        source: Option<&'a [L::Input]>,
        target: &'a mut [L::Output],
    ) -> (Option<Lines<'a, L::Input>>, LinesMut<'a, L::Output>) {
        const IS_CONTIGUOUS: &str = "it was made from a slice";
        let source = source.map(|source| MatRef::from_column_major_slice(source, self.inner, self.line.input_len()));
        let target = MatMut::from_column_major_slice_mut(target, self.inner, self.line.output_len());
        (
            source.map(|source| source.try_as_col_major().expect(IS_CONTIGUOUS)),
            target.try_as_col_major_mut().expect(IS_CONTIGUOUS),
        )
    }

    fn share_out(&self, source: Option<Lines<L::Input>>, target: LinesMut<L::Output>, threads: &dyn Threads) {
        let (count, len) = target.shape();
        let share = (TASK_LEN / len).max(count / MOST_SHARES).max(1).next_multiple_of(self.panel_width());
        let shares = parts(target, count.div_ceil(share), |rest| {
            let lines = share.min(rest.nrows());
            rest.split_at_row_mut(lines)
        });
        for_each(threads, shares.enumerate(), |(number, target)| {
            let source = source.map(|source| source.subrows(number * share, target.nrows()));
            self.with_memory(|memory| self.panels(source, target, memory));
        });
    }

    fn panels(&self, source: Option<Lines<L::Input>>, mut target: LinesMut<L::Output>, memory: &mut [CacheLine]) {
        let (scratch, panel) = memory.split_at_mut(self.scratch_len());
        let pitch = self.pitch();
        let input_pitch = pitch * size_of::<CacheLine>() / size_of::<L::Input>();
        let output_pitch = pitch * size_of::<CacheLine>() / size_of::<L::Output>();
        for first in (0..target.nrows()).step_by(self.panel_width()) {
            let lines = first..target.nrows().min(first + self.panel_width());
            // The inputs start at the panel's second line, and each output replaces the input before its own.
            let inputs: &mut [L::Input] = cast_slice_mut(&mut panel[pitch..]);
            for position in 0..self.line.input_len() {
                let row = match source {
                    Some(source) => source.col(position).as_slice(),
                    None => cast_slice(target.as_ref().col(position).as_slice()),
                };
                for (line, &element) in row[lines.clone()].iter().enumerate() {
                    inputs[line * input_pitch + position] = element;
                }
            }
            for line in 0..lines.len() {
                let (output, input) = panel[line * pitch..].split_at_mut(pitch);
                self.transform(input, cast_slice_mut(output), scratch);
            }
            let outputs: &[L::Output] = cast_slice(panel);
            for position in 0..self.line.output_len() {
                let row = target.as_mut().col_mut(position).as_slice_mut();
                for (line, element) in row[lines.clone()].iter_mut().enumerate() {
                    *element = outputs[line * output_pitch + position];
                }
            }
        }
    }
}
