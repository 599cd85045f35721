//! Fourier transforms of row-major arrays, of any lengths.
//!
//! Every line goes through the same arithmetic wherever the work is cut, so the number of threads never shows in a result.

mod abreast;
mod axis;
mod line;
mod panel;
mod roots;
mod stage;
mod vector;

use std::ops::Range;

use self::abreast::Abreast;
use self::axis::{Pass, TASK_BYTES, pass};
use self::line::{ComplexLine, FromRealLine, HalfSpectrum, ToRealLine};
use self::panel::OneByOne;
pub use self::roots::{Direction, factorise, root_of_unity};
use self::vector::Real;
use crate::threads::{Threads, for_each};

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    F32,
    F64,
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
    pub fn plan(&self, precision: Precision, source: &[usize], target: &[usize]) -> Plan {
        Plan(match precision {
            Precision::F32 => self.passes::<f32>(source, target),
            Precision::F64 => self.passes::<f64>(source, target),
        })
    }

    fn passes<T: Real>(&self, source: &[usize], target: &[usize]) -> Vec<Box<dyn Pass>> {
        let inner = |axis: usize| source[axis + 1..].iter().product::<usize>();
        let scale = |len: usize| if self.is_normalised { (len as f64).recip() } else { 1.0 };
        let half = |real_len: usize, len: usize, paired: f64| HalfSpectrum {
            real_len,
            len,
            unpaired_scale: scale(real_len),
            paired_scale: scale(real_len) * paired,
        };
        match self.form.clone() {
            Form::Complex { axes, direction } => {
                let along = |axis: usize| {
                    let len = source[axis];
                    match Abreast::<T>::new(len, inner(axis), direction, scale(len)) {
                        Some(abreast) => pass(abreast, inner(axis)),
                        None => pass(OneByOne::new(ComplexLine::<T>::new(len, direction, scale(len))), inner(axis)),
                    }
                };
                axes.map(along).collect()
            }
            Form::FromReal { axis, paired } => {
                let line = FromRealLine::<T>::new(half(source[axis], target[axis], paired));
                vec![pass(OneByOne::new(line), inner(axis))]
            }
            Form::ToReal { axis, paired } => {
                let line = ToRealLine::<T>::new(half(target[axis], source[axis], paired));
                vec![pass(OneByOne::new(line), inner(axis))]
            }
        }
    }
}

/// A transform for one precision and pair of shapes. It keeps its twiddle factors and its working memory.
pub struct Plan(Vec<Box<dyn Pass>>);

impl Plan {
    pub fn apply(&self, source: &[u8], target: &mut [u8], threads: &dyn Threads) {
        run_passes(&self.0, source, target, threads);
    }
}

/// The passes are for consecutive axes, the outermost first. One of its blocks is finished while that is in the cache.
fn run_passes(passes: &[Box<dyn Pass>], source: &[u8], target: &mut [u8], threads: &dyn Threads) {
    let (outermost, others) = passes.split_first().expect("a transform has an axis");
    if others.is_empty() {
        return outermost.run(Some(source), target, threads);
    }
    let chunk_len = (TASK_BYTES / outermost.block_bytes()).max(1) * outermost.block_bytes();
    for_each(threads, source.chunks(chunk_len).zip(target.chunks_mut(chunk_len)), |(source, target)| {
        run_passes(others, source, target, threads);
        outermost.run(None, target, threads);
    });
}
