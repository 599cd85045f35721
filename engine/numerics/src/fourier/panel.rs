//! Transforms lines one by one.
//!
//! Unless its axis is the last, a line has one element in each of many cache lines. So a few neighbouring lines are copied
//! to a panel together, transformed there, and copied back.

use bytemuck::{cast_slice, cast_slice_mut};

use super::axis::{Lines, LinesMut, Method};
use super::line::Line;
use super::memory::CacheLine;

/// How much of each row of the array a panel holds.
const PANEL_BYTES: usize = 128;

/// Its memory is the transform's scratch, and after that the panel.
pub(super) struct OneByOne<L> {
    line: L,
    scratch_len: usize,
    /// The number of cache lines for one line of a panel. It is odd, so that the lines do not compete for the same
    /// cache sets.
    pitch: usize,
}

impl<L: Line> OneByOne<L> {
    /// The number of lines in a panel.
    fn width() -> usize {
        PANEL_BYTES / size_of::<L::Input>().max(size_of::<L::Output>())
    }

    pub fn new(line: L) -> OneByOne<L> {
        let cache_lines = |bytes: usize| bytes.div_ceil(size_of::<CacheLine>());
        let [input_len, output_len] = line.lengths();
        let pitch = cache_lines((input_len * size_of::<L::Input>()).max(output_len * size_of::<L::Output>())) | 1;
        OneByOne { scratch_len: cache_lines(line.scratch_len() * 2 * size_of::<L::Real>()), pitch, line }
    }

    fn transform(&self, input: &mut [CacheLine], output: &mut [L::Output], scratch: &mut [CacheLine]) {
        let [input_len, output_len] = self.lengths();
        self.line.run(&mut cast_slice_mut(input)[..input_len], &mut output[..output_len], cast_slice_mut(scratch));
    }
}

impl<L: Line> Method for OneByOne<L> {
    type Input = L::Input;
    type Output = L::Output;

    fn lengths(&self) -> [usize; 2] {
        self.line.lengths()
    }

    fn memory_len(&self, inner: usize) -> usize {
        self.scratch_len + self.pitch * if inner == 1 { 1 } else { Self::width().min(inner) + 1 }
    }

    fn run(&self, source: Option<Lines<L::Input>>, mut target: LinesMut<L::Output>, memory: &mut [CacheLine]) {
        let (scratch, panel) = memory.split_at_mut(self.scratch_len);
        let [input_len, output_len] = self.lengths();
        let input_pitch = self.pitch * size_of::<CacheLine>() / size_of::<L::Input>();
        let output_pitch = self.pitch * size_of::<CacheLine>() / size_of::<L::Output>();
        for first in (0..target.nrows()).step_by(Self::width()) {
            let lines = first..target.nrows().min(first + Self::width());
            // The inputs start at the panel's second line, and each output replaces the input before its own.
            let inputs: &mut [L::Input] = cast_slice_mut(&mut panel[self.pitch..]);
            for position in 0..input_len {
                let row = match source {
                    Some(source) => source.col(position).as_slice(),
                    None => cast_slice(target.as_ref().col(position).as_slice()),
                };
                for (line, &element) in row[lines.clone()].iter().enumerate() {
                    inputs[line * input_pitch + position] = element;
                }
            }
            for line in 0..lines.len() {
                let (output, input) = panel[line * self.pitch..].split_at_mut(self.pitch);
                self.transform(input, cast_slice_mut(output), scratch);
            }
            let outputs: &[L::Output] = cast_slice(panel);
            for position in 0..output_len {
                let row = target.as_mut().col_mut(position).as_slice_mut();
                for (line, element) in row[lines.clone()].iter_mut().enumerate() {
                    *element = outputs[line * output_pitch + position];
                }
            }
        }
    }

    fn run_contiguous(&self, source: Option<&[L::Input]>, target: &mut [L::Output], memory: &mut [CacheLine]) {
        let (scratch, input) = memory.split_at_mut(self.scratch_len);
        let source = source.unwrap_or_else(|| cast_slice(target));
        cast_slice_mut(input)[..source.len()].copy_from_slice(source);
        self.transform(input, target, scratch);
    }
}
