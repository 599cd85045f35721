//! The transform of one line of an array, by rustfft and realfft.
//!
//! Each gets a new planner. A planner reuses its earlier plans, so with a shared one, rounding would depend on what was
//! planned before.

use std::sync::Arc;

use bytemuck::Pod;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftDirection, FftPlanner};

use super::roots::Direction;
use super::vector::Real;

pub(super) trait Line: Send + Sync + 'static {
    type Real: Real;
    type Input: Pod + Send + Sync;
    type Output: Pod + Send + Sync;

    /// The lengths of the input and of the output.
    fn lengths(&self) -> [usize; 2];

    fn scratch_len(&self) -> usize;

    /// The input is overwritten.
    fn run(&self, input: &mut [Self::Input], output: &mut [Self::Output], scratch: &mut [Complex<Self::Real>]);
}

pub(super) struct ComplexLine<T> {
    plan: Arc<dyn Fft<T>>,
    scale: T,
}

impl<T: Real> ComplexLine<T> {
    pub fn new(len: usize, direction: Direction, scale: f64) -> ComplexLine<T> {
        let direction = if direction == Direction::Forward { FftDirection::Forward } else { FftDirection::Inverse };
        ComplexLine { plan: FftPlanner::new().plan_fft(len, direction), scale: T::of(scale) }
    }
}

impl<T: Real> Line for ComplexLine<T> {
    type Real = T;
    type Input = Complex<T>;
    type Output = Complex<T>;

    fn lengths(&self) -> [usize; 2] {
        [self.plan.len(); 2]
    }

    fn scratch_len(&self) -> usize {
        self.plan.get_outofplace_scratch_len()
    }

    fn run(&self, input: &mut [Complex<T>], output: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        self.plan.process_outofplace_with_scratch(input, output, scratch);
        scale(output, self.scale);
    }
}

/// The non-negative frequencies of a real line.
pub(super) struct HalfSpectrum {
    pub real_len: usize,
    /// How many frequencies the array has. Missing ones are zero, and any beyond `real_len / 2` are not used.
    pub len: usize,
    /// The factor for the frequencies that are their own mirror image: 0, and `real_len / 2` if that is whole.
    pub unpaired_scale: f64,
    pub paired_scale: f64,
}

impl HalfSpectrum {
    fn full_len(&self) -> usize {
        self.real_len / 2 + 1
    }

    /// The length of a buffer for all the frequencies, which is needed if the array has a different number of them.
    fn spare_len(&self) -> usize {
        if self.len == self.full_len() { 0 } else { self.full_len() }
    }

    /// Scales all the frequencies, and makes the unpaired ones real.
    fn weigh<T: Real>(&self, spectrum: &mut [Complex<T>]) {
        let (zero, rest) = spectrum.split_at_mut(1);
        let (paired, highest) = rest.split_at_mut((self.real_len - 1) / 2);
        scale(paired, T::of(self.paired_scale));
        for unpaired in zero.iter_mut().chain(highest) {
            *unpaired = Complex::new(unpaired.re * T::of(self.unpaired_scale), T::zero());
        }
    }
}

pub(super) struct FromRealLine<T> {
    plan: Arc<dyn RealToComplex<T>>,
    half: HalfSpectrum,
}

impl<T: Real> FromRealLine<T> {
    pub fn new(half: HalfSpectrum) -> FromRealLine<T> {
        FromRealLine { plan: RealFftPlanner::new().plan_fft_forward(half.real_len), half }
    }
}

impl<T: Real> Line for FromRealLine<T> {
    type Real = T;
    type Input = T;
    type Output = Complex<T>;

    fn lengths(&self) -> [usize; 2] {
        [self.half.real_len, self.half.len]
    }

    fn scratch_len(&self) -> usize {
        self.half.spare_len() + self.plan.get_scratch_len()
    }

    fn run(&self, input: &mut [T], output: &mut [Complex<T>], scratch: &mut [Complex<T>]) {
        let (spare, scratch) = scratch.split_at_mut(self.half.spare_len());
        let spectrum = if spare.is_empty() { &mut *output } else { &mut *spare };
        self.plan.process_with_scratch(input, spectrum, scratch).expect("the lengths are the plan's");
        self.half.weigh(spectrum);
        if !spare.is_empty() {
            crop_or_pad(spare, output);
        }
    }
}

pub(super) struct ToRealLine<T> {
    plan: Arc<dyn ComplexToReal<T>>,
    half: HalfSpectrum,
}

impl<T: Real> ToRealLine<T> {
    pub fn new(half: HalfSpectrum) -> ToRealLine<T> {
        ToRealLine { plan: RealFftPlanner::new().plan_fft_inverse(half.real_len), half }
    }
}

impl<T: Real> Line for ToRealLine<T> {
    type Real = T;
    type Input = Complex<T>;
    type Output = T;

    fn lengths(&self) -> [usize; 2] {
        [self.half.len, self.half.real_len]
    }

    fn scratch_len(&self) -> usize {
        self.half.spare_len() + self.plan.get_scratch_len()
    }

    fn run(&self, input: &mut [Complex<T>], output: &mut [T], scratch: &mut [Complex<T>]) {
        let (spare, scratch) = scratch.split_at_mut(self.half.spare_len());
        crop_or_pad(input, spare);
        let spectrum = if spare.is_empty() { input } else { spare };
        self.half.weigh(spectrum);
        let outcome = self.plan.process_with_scratch(spectrum, output, scratch);
        outcome.expect("the lengths are the plan's, and the unpaired frequencies are real");
    }
}

fn scale<T: Real>(line: &mut [Complex<T>], factor: T) {
    if factor != T::one() {
        bytemuck::cast_slice_mut(line).iter_mut().for_each(|part: &mut T| *part = *part * factor);
    }
}

fn crop_or_pad<T: Real>(source: &[Complex<T>], target: &mut [Complex<T>]) {
    let (kept, padding) = target.split_at_mut(source.len().min(target.len()));
    kept.copy_from_slice(&source[..kept.len()]);
    bytemuck::fill_zeroes(padding);
}
