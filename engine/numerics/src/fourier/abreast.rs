//! Transforms neighbouring lines together, one in each lane of a vector.
//!
//! rustfft needs each line to be contiguous, which for any axis but the last means transposing. This avoids that, and
//! its butterflies never move data between lines. It handles lengths whose prime factors are small.

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};
use rustfft::num_complex::Complex;

use super::axis::{Lines, LinesMut, Method};
use super::memory::CacheLine;
use super::roots::Direction;
use super::stage::Stages;
use super::vector::Real;

/// A panel is a copy of a strip of the array, this many bytes wide. Wide strips read faster, but the panel should fit
/// in a core's cache.
const WIDEST_ROW: usize = 512;
const NARROWEST_ROW: usize = 128;
const PANEL_BYTES: usize = 256 << 10;

pub(super) struct Abreast<T> {
    stages: Stages<T>,
    scale: T,
}

impl<T: Real> Abreast<T> {
    /// `None` if the length is not supported, or if a block has too few lines to fill a cache line.
    pub fn new(len: usize, inner: usize, direction: Direction, scale: f64) -> Option<Abreast<T>> {
        if inner * size_of::<Complex<T>>() < size_of::<CacheLine>() {
            return None;
        }
        Some(Abreast { stages: Stages::new(len, direction)?, scale: T::of(scale) })
    }

    fn row_bytes(&self) -> usize {
        (PANEL_BYTES / self.stages.len().next_power_of_two()).clamp(NARROWEST_ROW, WIDEST_ROW)
    }
}

impl<T: Real> Method for Abreast<T> {
    type Input = Complex<T>;
    type Output = Complex<T>;

    fn lengths(&self) -> [usize; 2] {
        [self.stages.len(); 2]
    }

    fn memory_len(&self, _: usize) -> usize {
        self.stages.len() * self.row_bytes() / size_of::<CacheLine>()
    }

    fn run(&self, source: Option<Lines<Complex<T>>>, target: LinesMut<Complex<T>>, memory: &mut [CacheLine]) {
        Arch::new().dispatch(Job { method: self, source, target, memory });
    }
}

/// pulp compiles this once for each set of vector instructions.
struct Job<'a, T> {
    method: &'a Abreast<T>,
    source: Option<Lines<'a, Complex<T>>>,
    target: LinesMut<'a, Complex<T>>,
    memory: &'a mut [CacheLine],
}

impl<T: Real> WithSimd for Job<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Job { method, source, mut target, memory } = self;
        let lanes = size_of::<T::Vector<S>>() / size_of::<Complex<T>>();
        let panels = (target.nrows() * size_of::<Complex<T>>()).div_ceil(method.row_bytes());
        let most_lines =
            target.nrows().div_ceil(panels).next_multiple_of(size_of::<CacheLine>() / size_of::<Complex<T>>());
        for first in (0..target.nrows()).step_by(most_lines) {
            let lines = first..target.nrows().min(first + most_lines);
            let width = lines.len().div_ceil(lanes);
            let panel: &mut [T::Vector<S>] = &mut cast_slice_mut(memory)[..method.stages.len() * width];
            let from = source.unwrap_or(target.as_ref());
            for (position, row) in panel.chunks_exact_mut(width).enumerate() {
                // Clear the spare lanes. Stale numbers there would grow or shrink until they slow the arithmetic down.
                row[width - 1] = bytemuck::Zeroable::zeroed();
                cast_slice_mut(row)[..lines.len()].copy_from_slice(&from.col(position).as_slice()[lines.clone()]);
            }
            method.stages.run(simd, panel, width);
            if method.scale != T::one() {
                cast_slice_mut(panel).iter_mut().for_each(|part: &mut T| *part = *part * method.scale);
            }
            for (frequency, &row) in method.stages.rows.iter().enumerate() {
                let row = &cast_slice(&panel[row * width..][..width])[..lines.len()];
                target.as_mut().col_mut(frequency).as_slice_mut()[lines.clone()].copy_from_slice(row);
            }
        }
    }
}
