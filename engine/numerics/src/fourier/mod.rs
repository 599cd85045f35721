//! Fourier transforms of row-major arrays, of any lengths.
//!
//! Every line goes through the same arithmetic however the work is divided, so results do not depend on the number of
//! threads.

mod abreast;
mod axis;
mod line;
mod memory;
mod panel;
mod real_abreast;
mod roots;
mod stage;
mod vector;

use std::ops::Range;

use self::abreast::Abreast;
use self::axis::{Pass, TASK_BYTES, pass};
use self::line::{ComplexLine, FromRealLine, HalfSpectrum, ToRealLine};
use self::memory::{CacheLine, Memory};
use self::panel::OneByOne;
use self::real_abreast::RealAbreast;
pub use self::roots::{Direction, factorise, root_of_unity};
use self::vector::Real;
use crate::threads::{Threads, for_each};

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    F32,
    F64,
}

/// A Fourier transform over some axes. Its source and target differ at most in the length of the last of those axes.
#[derive(Clone)]
pub struct Transform {
    /// There is at least one.
    pub axes: Range<usize>,
    pub form: Form,
    /// Whether it divides by the length of each of its axes. For a real transform, that is the length of the real
    /// array.
    pub is_normalised: bool,
}

/// Whether a transform is complex or real. Along its last axis, a real transform's spectrum should have the `n / 2 + 1`
/// non-negative frequencies, and is otherwise cropped or padded with zeros. `paired` is a factor for the frequencies
/// that also stand for a negative one.
#[derive(Clone, Copy)]
pub enum Form {
    Complex(Direction),
    FromReal { paired: f64 },
    ToReal { paired: f64 },
}

impl Transform {
    pub fn last_axis(&self) -> usize {
        self.axes.end - 1
    }

    /// The transpose, with a complex number seen as two real ones. It maps the other way.
    pub fn transposed(&self) -> Transform {
        let form = match self.form {
            Form::Complex(Direction::Forward) => Form::Complex(Direction::Inverse),
            Form::Complex(Direction::Inverse) => Form::Complex(Direction::Forward),
            // `ToReal` takes each paired frequency twice.
            Form::FromReal { paired } => Form::ToReal { paired: paired / 2.0 },
            Form::ToReal { paired } => Form::FromReal { paired: paired * 2.0 },
        };
        Transform { form, ..self.clone() }
    }

    /// Neither shape may have a length of 0.
    pub fn plan(&self, precision: Precision, source: &[usize], target: &[usize]) -> Plan {
        match precision {
            Precision::F32 => self.plan_as::<f32>(source, target),
            Precision::F64 => self.plan_as::<f64>(source, target),
        }
    }

    fn plan_as<T: Real>(&self, source: &[usize], target: &[usize]) -> Plan {
        let (direction, signal, spectrum) = match self.form {
            Form::Complex(direction) => (direction, source, target),
            Form::FromReal { .. } => (Direction::Forward, source, target),
            Form::ToReal { .. } => (Direction::Inverse, target, source),
        };
        let inner = |axis: usize| spectrum[axis + 1..].iter().product::<usize>();
        let scale = |axis: usize| if self.is_normalised { (signal[axis] as f64).recip() } else { 1.0 };
        let complex = |axis: usize| complex_pass::<T>(spectrum[axis], inner(axis), direction, scale(axis));
        let last = self.last_axis();
        let mut passes: Vec<_> = (self.axes.start..last).map(complex).collect();
        passes.push(match self.form {
            Form::Complex(_) => complex(last),
            Form::FromReal { paired } | Form::ToReal { paired } => {
                let half = HalfSpectrum {
                    real_len: signal[last],
                    len: spectrum[last],
                    unpaired_scale: scale(last),
                    paired_scale: scale(last) * paired,
                };
                real_pass::<T>(half, spectrum[..last].iter().product(), inner(last), direction)
            }
        });
        let spectrum_bytes = spectrum.iter().product::<usize>() * 2 * size_of::<T>();
        let needs_spectrum = matches!(self.form, Form::ToReal { .. }) && passes.len() > 1;
        Plan { passes, spectrum: needs_spectrum.then(|| Memory::new(spectrum_bytes.div_ceil(size_of::<CacheLine>()))) }
    }
}

fn complex_pass<T: Real>(len: usize, inner: usize, direction: Direction, scale: f64) -> Box<dyn Pass> {
    match Abreast::<T>::new(len, inner, direction, scale) {
        Some(abreast) => pass(abreast, inner),
        None => pass(OneByOne::new(ComplexLine::<T>::new(len, direction, scale)), inner),
    }
}

fn real_pass<T: Real>(half: HalfSpectrum, outer: usize, inner: usize, direction: Direction) -> Box<dyn Pass> {
    match ((inner == 1).then(|| RealAbreast::<T>::new(&half, outer, direction)).flatten(), direction) {
        (Some(abreast), _) => Box::new(abreast),
        (None, Direction::Forward) => pass(OneByOne::new(FromRealLine::<T>::new(half)), inner),
        (None, Direction::Inverse) => pass(OneByOne::new(ToRealLine::<T>::new(half)), inner),
    }
}

/// A transform for one precision and pair of shapes. It keeps its twiddle factors and its working memory.
pub struct Plan {
    /// One for each axis, the outermost first.
    passes: Vec<Box<dyn Pass>>,
    /// A buffer for the result of the complex passes, if a complex-to-real pass follows them.
    spectrum: Option<Memory>,
}

impl Plan {
    pub fn apply(&self, source: &[u8], target: &mut [u8], threads: &dyn Threads) {
        let Some(spectrum) = &self.spectrum else { return run_passes(&self.passes, source, target, threads) };
        spectrum.lend(|memory| {
            let spectrum = &mut bytemuck::cast_slice_mut(memory)[..source.len()];
            let (complex, real) = self.passes.split_at(self.passes.len() - 1);
            run_passes(complex, source, spectrum, threads);
            run_passes(real, spectrum, target, threads);
        });
    }
}

/// The innermost pass goes first, and the others work in place. Each block of an axis is finished while it is in the
/// cache.
fn run_passes(passes: &[Box<dyn Pass>], source: &[u8], target: &mut [u8], threads: &dyn Threads) {
    let (outermost, others) = passes.split_first().expect("a transform has an axis");
    if others.is_empty() {
        return outermost.run(Some(source), target, threads);
    }
    let blocks = target.len() / outermost.block_bytes();
    let blocks_per_task = (TASK_BYTES / outermost.block_bytes()).max(1);
    let sources = source.chunks(source.len() / blocks * blocks_per_task);
    for_each(threads, sources.zip(target.chunks_mut(outermost.block_bytes() * blocks_per_task)), |(source, target)| {
        run_passes(others, source, target, threads);
        outermost.run(None, target, threads);
    });
}
