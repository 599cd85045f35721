//! Real transforms of the last axis, with several lines side by side in the lanes of a vector.
//!
//! A real line of even length is treated as a complex one of half the length, with its even elements as real parts and
//! its odd ones as imaginary parts. Frequency `k` of either line is a linear combination of the other's `k` and the
//! conjugate of its `half - k`.

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};
use rustfft::num_complex::{Complex, Complex64};

use super::axis::{Pass, TASK_BYTES};
use super::line::HalfSpectrum;
use super::memory::{CacheLine, Memory};
use super::roots::{Direction, root_of_unity};
use super::stage::{Factor, Stages, factor, multiply};
use super::vector::Real;
use crate::threads::{Threads, for_each};

/// A row of the panel has one element of each of its lines.
const ROW_BYTES: usize = 128;
/// The elements of a line that are copied to or from the panel together.
const RUN: usize = 8;

pub(super) struct RealAbreast<T> {
    stages: Stages<T>,
    direction: Direction,
    /// For each frequency, the factors of its own number and of the other's conjugate.
    mixes: Vec<[Factor<T>; 2]>,
    memory: Memory,
}

impl<T: Real> RealAbreast<T> {
    const LINES: usize = ROW_BYTES / size_of::<Complex<T>>();

    /// `None` if the length is not supported, or if there are too few lines.
    pub fn new(spectrum: &HalfSpectrum, lines: usize, direction: Direction) -> Option<RealAbreast<T>> {
        let half = spectrum.real_len / 2;
        if spectrum.real_len != 2 * half || spectrum.len != half + 1 || lines < Self::LINES {
            return None;
        }
        let stages = Stages::new(half, direction)?;
        let mix = |k: usize| {
            let scale = if k.is_multiple_of(half) { spectrum.unpaired_scale } else { spectrum.paired_scale };
            let turned = root_of_unity(k as u64, 2 * half as u64, direction) * Complex64::I;
            let [own, other] = match direction {
                Direction::Forward => [1.0 - turned, 1.0 + turned].map(|number| number * scale / 2.0),
                Direction::Inverse => [1.0 + turned, 1.0 - turned].map(|number| number * scale),
            };
            let [straight, swapped] = factor::<T>(other);
            [factor(own), [straight.conj(), -swapped.conj()]]
        };
        let memory = Memory::new((half + 1) * ROW_BYTES / size_of::<CacheLine>());
        Some(RealAbreast { stages, direction, mixes: (0..=half).map(mix).collect(), memory })
    }

    /// The lengths of an input line and of an output line, in complex numbers.
    fn lengths(&self) -> [usize; 2] {
        let half = self.stages.len();
        if self.direction == Direction::Forward { [half, half + 1] } else { [half + 1, half] }
    }

    /// `row_of` says where each frequency is, before and after.
    #[inline(always)]
    fn mix<S: Simd>(&self, simd: S, panel: &mut [T::Vector<S>], row_of: impl Fn(usize) -> usize) {
        let width = ROW_BYTES / size_of::<T::Vector<S>>();
        let half = self.stages.len();
        for k in 0..half / 2 + 1 {
            let starts = [row_of(k) * width, row_of(half - k) * width];
            let mixes = [self.mixes[k], self.mixes[half - k]];
            for column in 0..width {
                let before = [panel[starts[0] + column], panel[starts[1] + column]];
                for side in 0..2 {
                    let own = multiply(simd, before[side], mixes[side][0]);
                    let other = multiply(simd, before[1 - side], mixes[side][1]);
                    panel[starts[side] + column] = T::plus(simd, own, other);
                }
            }
        }
    }
}

impl<T: Real> Pass for RealAbreast<T> {
    fn block_bytes(&self) -> usize {
        self.lengths()[1] * size_of::<Complex<T>>()
    }

    fn run(&self, source: Option<&[u8]>, target: &mut [u8], threads: &dyn Threads) {
        let source = cast_slice(source.expect("a real transform is never in place"));
        let lines = (TASK_BYTES / self.block_bytes()).max(1).next_multiple_of(Self::LINES);
        let [source_len, target_len] = self.lengths().map(|len| len * lines);
        for_each(
            threads,
            source.chunks(source_len).zip(cast_slice_mut(target).chunks_mut(target_len)),
            |(source, target)| {
                self.memory.lend(|memory| Arch::new().dispatch(Job { pass: self, source, target, memory }));
            },
        );
    }
}

/// pulp compiles this once for each set of vector instructions.
struct Job<'a, T> {
    pass: &'a RealAbreast<T>,
    /// Pairs are arrays because an array is copied in one move, while a `Complex` takes two.
    source: &'a [[T; 2]],
    target: &'a mut [[T; 2]],
    memory: &'a mut [CacheLine],
}

impl<T: Real> WithSimd for Job<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Job { pass, source, target, memory } = self;
        let lines = RealAbreast::<T>::LINES;
        let width = ROW_BYTES / size_of::<T::Vector<S>>();
        let half = pass.stages.len();
        let [source_len, target_len] = pass.lengths();
        let row_of = |frequency: usize| pass.stages.rows.get(frequency).copied().unwrap_or(half);
        for (source, target) in source.chunks(lines * source_len).zip(target.chunks_mut(lines * target_len)) {
            if source.len() < lines * source_len {
                bytemuck::fill_zeroes(memory);
            }
            let numbers: &mut [[T; 2]] = cast_slice_mut(memory);
            let whole_runs = source_len / RUN * RUN;
            for first in (0..whole_runs).step_by(RUN) {
                let rows = &mut numbers[first * lines..][..RUN * lines];
                for (line, elements) in (0..lines).zip(source.chunks(source_len)) {
                    for (k, &element) in elements[first..][..RUN].iter().enumerate() {
                        rows[k * lines + line] = element;
                    }
                }
            }
            for (line, elements) in source.chunks(source_len).enumerate() {
                (whole_runs..source_len).for_each(|k| numbers[k * lines + line] = elements[k]);
            }
            if pass.direction == Direction::Inverse {
                for line in 0..lines {
                    numbers[line][1] = T::zero();
                    numbers[half * lines + line][1] = T::zero();
                }
                pass.mix(simd, cast_slice_mut(memory), |frequency| frequency);
            }
            let panel: &mut [T::Vector<S>] = cast_slice_mut(memory);
            pass.stages.run(simd, panel, width);
            if pass.direction == Direction::Forward {
                panel.copy_within(..width, half * width);
                pass.mix(simd, panel, row_of);
            }
            let numbers: &[[T; 2]] = cast_slice(memory);
            let whole_runs = target_len / RUN * RUN;
            for first in (0..whole_runs).step_by(RUN) {
                let rows: [_; RUN] = std::array::from_fn(|k| &numbers[row_of(first + k) * lines..][..lines]);
                for (line, elements) in (0..lines).zip(target.chunks_mut(target_len)) {
                    for (k, element) in elements[first..][..RUN].iter_mut().enumerate() {
                        *element = rows[k][line];
                    }
                }
            }
            for (line, elements) in target.chunks_mut(target_len).enumerate() {
                (whole_runs..target_len).for_each(|k| elements[k] = numbers[row_of(k) * lines + line]);
            }
        }
    }
}
