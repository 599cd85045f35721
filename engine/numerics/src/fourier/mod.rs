//! Fourier transforms of row-major arrays, of any lengths.
//!
//! Every line is transformed by itself with the same plan, so the number of threads never shows in a result.

mod axis;
mod line;

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use rustfft::FftDirection;
use rustfft::num_complex::Complex;

use self::axis::{Axis, TASK_LEN};
use self::line::{ComplexLine, FromRealLine, HalfSpectrum, Line, Real, ToRealLine};
use crate::threads::{Threads, for_each};

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    F32,
    F64,
}

/// The sign of the exponent is negative forwards.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forward,
    Inverse,
}

/// A linear map between arrays that differ at most in the length of a transformed axis.
#[derive(Clone, PartialEq)]
pub struct Transform {
    pub form: Form,
    /// Whether it divides by the length of each axis that it transforms. Of a real transform, that is the real length.
    pub is_normalised: bool,
}

/// A real transform's spectrum should have the `n / 2 + 1` frequencies that are not negative, and is otherwise cropped, or
/// padded with zeros. `paired` is a factor for those that also stand for a negative one.
#[derive(Clone, PartialEq)]
pub enum Form {
    Complex { axes: Range<usize>, direction: Direction },
    FromReal { axis: usize, paired: f64 },
    ToReal { axis: usize, paired: f64 },
}

impl Transform {
    /// The transpose, with a complex number seen as two real ones. It maps the other way.
    pub fn transposed(&self) -> Transform {
        let form = match self.form.clone() {
            Form::Complex { axes, direction: Direction::Forward } => {
                Form::Complex { axes, direction: Direction::Inverse }
            }
            Form::Complex { axes, .. } => Form::Complex { axes, direction: Direction::Forward },
            // `ToReal` takes each paired frequency twice.
            Form::FromReal { axis, paired } => Form::ToReal { axis, paired: paired / 2.0 },
            Form::ToReal { axis, paired } => Form::FromReal { axis, paired: paired * 2.0 },
        };
        Transform { form, ..*self }
    }

    /// Neither shape may have a length of 0.
    pub fn plan(&self, precision: Precision, source: &[usize], target: &[usize]) -> Box<dyn Plan> {
        match precision {
            Precision::F32 => self.plan_as::<f32>(source, target),
            Precision::F64 => self.plan_as::<f64>(source, target),
        }
    }

    fn plan_as<T: Real>(&self, source: &[usize], target: &[usize]) -> Box<dyn Plan> {
        let inner = |axis: usize| source[axis + 1..].iter().product();
        let scale = |len: usize| if self.is_normalised { (len as f64).recip() } else { 1.0 };
        let half = |real_len: usize, len: usize, paired: f64| HalfSpectrum {
            real_len,
            len,
            unpaired_scale: scale(real_len),
            paired_scale: scale(real_len) * paired,
        };
        match self.form.clone() {
            Form::Complex { axes, direction } => {
                let direction =
                    if direction == Direction::Forward { FftDirection::Forward } else { FftDirection::Inverse };
                let line = |len: usize| ComplexLine::<T>::new(len, direction, scale(len));
                Box::new(ComplexPlan(axes.map(|axis| Axis::new(line(source[axis]), inner(axis))).collect()))
            }
            Form::FromReal { axis, paired } => {
                Box::new(Axis::new(FromRealLine::<T>::new(half(source[axis], target[axis], paired)), inner(axis)))
            }
            Form::ToReal { axis, paired } => {
                Box::new(Axis::new(ToRealLine::<T>::new(half(target[axis], source[axis], paired)), inner(axis)))
            }
        }
    }
}

/// A transform for one precision and pair of shapes. It keeps its twiddle factors and its working memory.
pub trait Plan: Send + Sync {
    fn apply(&self, source: &[u8], target: &mut [u8], threads: &dyn Threads);
}

impl<L: Line + Send> Plan for Axis<L> {
    fn apply(&self, source: &[u8], target: &mut [u8], threads: &dyn Threads) {
        self.run(Some(cast_slice(source)), cast_slice_mut(target), threads);
    }
}

/// Consecutive axes, the outermost first.
struct ComplexPlan<T>(Vec<Axis<ComplexLine<T>>>);

impl<T: Real> Plan for ComplexPlan<T> {
    fn apply(&self, source: &[u8], target: &mut [u8], threads: &dyn Threads) {
        along_axes(&self.0, cast_slice(source), cast_slice_mut(target), threads);
    }
}

/// Finishes one block of the outermost axis before the next, while that is in the cache.
fn along_axes<T: Real>(
    axes: &[Axis<ComplexLine<T>>],
    source: &[Complex<T>],
    target: &mut [Complex<T>],
    threads: &dyn Threads,
) {
    let (outermost, others) = axes.split_first().expect("a transform has an axis");
    if others.is_empty() {
        return outermost.run(Some(source), target, threads);
    }
    let block_len = outermost.line.input_len() * outermost.inner;
    let chunk_len = (TASK_LEN / block_len).max(1) * block_len;
    for_each(threads, source.chunks(chunk_len).zip(target.chunks_mut(chunk_len)), |(source, target)| {
        along_axes(others, source, target, threads);
        outermost.run(None, target, threads);
    });
}
