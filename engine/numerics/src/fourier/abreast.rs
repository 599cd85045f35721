//! Transforms neighbouring lines together, one in each lane of a vector.
//!
//! rustfft needs each line to be contiguous. For an axis other than the last, this spares the transposing that that takes,
//! and its butterflies keep their lanes. It is for lengths whose prime factors are small.

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};
use rustfft::num_complex::Complex;

use super::axis::{CacheLine, Lines, LinesMut, Method};
use super::roots::{Direction, factorise};
use super::stage::{RADICES, Stage};
use super::vector::Real;

/// A panel is a copy of so many bytes of each row of the array. Wide rows read faster, but it should fit a core's cache.
const WIDEST_ROW: usize = 512;
const NARROWEST_ROW: usize = 128;
const PANEL_BYTES: usize = 256 << 10;
/// Stages take turns on a part of the panel that fits the first cache.
const CACHED_BYTES: usize = 24 << 10;

/// For a longer line, the panel and the twiddle factors would take much memory.
const LONGEST: usize = 1 << 16;

pub(super) struct Abreast<T> {
    stages: Vec<Stage<T>>,
    /// The row in which the stages leave each frequency.
    rows: Vec<usize>,
    scale: T,
}

impl<T: Real> Abreast<T> {
    /// There is none for other lengths, or if a block has too few lines to fill a cache line.
    pub fn new(len: usize, inner: usize, direction: Direction, scale: f64) -> Option<Abreast<T>> {
        let is_worthwhile = len <= LONGEST && inner * size_of::<Complex<T>>() >= size_of::<CacheLine>();
        let radices = factorise(len, &RADICES).filter(|_| is_worthwhile)?;
        let mut stages = Vec::new();
        let mut rows = vec![0];
        let mut part_len = len;
        for radix in radices {
            stages.push(Stage::new(part_len, radix, direction));
            part_len /= radix;
            let earlier = &rows;
            rows = (0..radix).flat_map(|digit| earlier.iter().map(move |row| row + digit * part_len)).collect();
        }
        Some(Abreast { stages, rows, scale: T::of(scale) })
    }

    fn row_bytes(&self) -> usize {
        (PANEL_BYTES / self.rows.len().next_power_of_two()).clamp(NARROWEST_ROW, WIDEST_ROW)
    }

    /// Once the transforms are short enough for the cache, each goes through all its stages before the next.
    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, panel: &mut [T::Vector<S>], width: usize) {
        let is_long = |stage: &Stage<T>| stage.len * width * size_of::<T::Vector<S>>() > CACHED_BYTES;
        let step = self.stages.iter().find(|stage| !is_long(stage)).map_or(1, |stage| stage.len);
        for start in (0..self.rows.len()).step_by(step) {
            for stage in self.stages.iter().filter(|stage| stage.len <= step || start.is_multiple_of(stage.len)) {
                stage.run(simd, &mut panel[start * width..][..stage.len.max(step) * width], width);
            }
        }
    }
}

impl<T: Real> Method for Abreast<T> {
    type Input = Complex<T>;
    type Output = Complex<T>;

    fn lengths(&self) -> [usize; 2] {
        [self.rows.len(); 2]
    }

    fn memory_len(&self, _: usize) -> usize {
        self.rows.len() * self.row_bytes() / size_of::<CacheLine>()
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
            let panel: &mut [T::Vector<S>] = &mut cast_slice_mut(memory)[..method.rows.len() * width];
            let from = source.unwrap_or(target.as_ref());
            for (position, row) in panel.chunks_exact_mut(width).enumerate() {
                // Old numbers in the spare lanes would grow or shrink until they are slow to work on.
                row[width - 1] = bytemuck::Zeroable::zeroed();
                cast_slice_mut(row)[..lines.len()].copy_from_slice(&from.col(position).as_slice()[lines.clone()]);
            }
            method.transform(simd, panel, width);
            if method.scale != T::one() {
                cast_slice_mut(panel).iter_mut().for_each(|part: &mut T| *part = *part * method.scale);
            }
            for (frequency, &row) in method.rows.iter().enumerate() {
                let row = &cast_slice(&panel[row * width..][..width])[..lines.len()];
                target.as_mut().col_mut(frequency).as_slice_mut()[lines.clone()].copy_from_slice(row);
            }
        }
    }
}
