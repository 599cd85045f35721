//! `fft`, `ifft`, `rfft` and `irfft`.

use std::ops::Range;

use weft_kernels::{Location, Scalar, Type};
use weft_numerics::fourier::{Direction, Form, Transform};

use super::builder::{Builder, invalid, with_help};
use super::builtin_launch::BuiltinLaunch;
use super::convert::refuse;
use super::term::{Node, Term};
use crate::array::{Array, Buffer, element_count};
use crate::error::Result;
use crate::ops::Fourier;
use crate::program::{Extent, I64, Shape, Slot};

/// A real array with fewer elements is not worth the extra kernel that `by_symmetry` needs.
const FEWEST_BY_SYMMETRY: usize = 1024;

impl Builder<'_> {
    /// Only `irfft` has a real length.
    pub(super) fn fourier(
        &mut self,
        name: &str,
        array: Term,
        real_len: Option<Term>,
        axis: Option<usize>,
        location: &Location,
    ) -> Result<Term> {
        let is_weak = array.is_weak;
        let array = self.signal(name, array)?;
        let direction = if name.starts_with('i') { Direction::Inverse } else { Direction::Forward };
        let last = axis.unwrap_or(array.shape.rank() - 1);
        let first = axis.unwrap_or(0);
        let result = match (name, real_len) {
            ("rfft", _) => self.half_spectrum(array, first..last + 1, location)?,
            (_, None) if axis.is_none() && self.gains_by_symmetry(&array) => {
                self.by_symmetry(array, direction, location)?
            }
            (_, None) => self.complex_transform(array, first..last + 1, direction, location)?,
            (_, Some(real_len)) => {
                let real_len = self.store_as(real_len, &I64)?;
                // As a separate instruction, the complex transform gets a temporary that others can share.
                let half = self.complex_transform(array, first..last, direction, location)?;
                let transform =
                    Transform { axes: last..last + 1, form: Form::ToReal { paired: 1.0 }, is_normalised: true };
                self.transform(transform, half, Some(real_len), location)?
            }
        };
        Ok(result.weak_if(is_weak))
    }

    /// The array in `f32` or `f64`. As in NumPy, integers are transformed in `f64`.
    fn signal(&mut self, name: &str, array: Term) -> Result<Term> {
        let scalar = self.number_of(name, &array)?;
        if array.is_single() {
            return Err(invalid(format!("`{name}` takes an array, and this is {}", array.summary()), &array.location));
        }
        let float = if matches!(scalar, Scalar::F16 | Scalar::F32) { Scalar::F32 } else { Scalar::F64 };
        let array = array.with_scalar(float);
        if name == "rfft" && matches!(array.ty, Type::Complex(_)) {
            let error = refuse(&array, format!("`rfft` takes real numbers, and this is {}", array.summary()));
            return Err(with_help(error, "use `fft`, or take the real part with `.re`"));
        }
        Ok(array)
    }

    fn half_spectrum(&mut self, array: Term, axes: Range<usize>, location: &Location) -> Result<Term> {
        self.transform(
            Transform { axes, form: Form::FromReal { paired: 1.0 }, is_normalised: false },
            array,
            None,
            location,
        )
    }

    fn gains_by_symmetry(&self, array: &Term) -> bool {
        let is_large = |dims: &[usize]| element_count(dims).is_ok_and(|count| count >= FEWEST_BY_SYMMETRY);
        array.ty.as_scalar().is_some() && array.shape.known().is_some_and(is_large) && !self.scope.device.is_gpu()
    }

    /// The full transform of a real array, from half of it: the value at frequency `-k` is the conjugate of that at
    /// `k`.
    fn by_symmetry(&mut self, array: Term, direction: Direction, location: &Location) -> Result<Term> {
        let dims = array.shape.known().expect("it gains by symmetry").to_vec();
        let half = self.half_spectrum(array, 0..dims.len(), location)?;
        let (&len, leading) = dims.split_last().expect("it is an array");
        let opposite_rows = leading.iter().map(|&dim| dim as i32).fold(vec![0], |outer, dim| {
            outer.iter().flat_map(|row| (0..dim).map(move |k| row * dim + (dim - k) % dim)).collect()
        });
        let table = self.constant(Array::from_slice(&opposite_rows)?.into_buffer(), location);
        let launch = BuiltinLaunch {
            name: "fft",
            body: &format!("transforms::complete_spectrum(_out, #, {len}, tid2());"),
            output: (self.temporary(&half.ty, &Shape::Known(dims.clone()), location)?, 1),
            inputs: &[(self.store(&half)?, 1), (self.store(&table)?, 1)],
            extent: Extent::Fixed(vec![opposite_rows.len(), len]),
        };
        let spectrum = self.launch_builtin(launch, location)?;
        if direction == Direction::Forward {
            return Ok(spectrum);
        }
        let conjugate = spectrum.wrapped("", ".conj()", half.ty);
        self.divided(conjugate, dims.iter().product(), location)
    }

    pub(super) fn divided(&mut self, array: Term, divisor: usize, location: &Location) -> Result<Term> {
        let scale = self.constant(Buffer::of_value((divisor as f64).recip())?, location).weak_if(true);
        self.apply(Node::between(&["", " * ", ""], [array, scale]), location)
    }

    fn complex_transform(
        &mut self,
        array: Term,
        axes: Range<usize>,
        direction: Direction,
        location: &Location,
    ) -> Result<Term> {
        let ty = Type::Complex(array.ty.scalar().expect("only numbers are transformed"));
        let array = self.convert(array, &ty)?;
        if axes.is_empty() {
            return Ok(array);
        }
        let is_normalised = direction == Direction::Inverse;
        self.transform(Transform { axes, form: Form::Complex(direction), is_normalised }, array, None, location)
    }

    /// On a GPU the transform becomes launches, if its shapes are known before the run.
    fn transform(
        &mut self,
        transform: Transform,
        array: Term,
        real_len: Option<Slot>,
        location: &Location,
    ) -> Result<Term> {
        let scalar = array.ty.scalar().expect("only numbers are transformed");
        let ty = if real_len.is_some() { Type::Scalar(scalar) } else { Type::Complex(scalar) };
        let known_len = real_len.map(|slot| self.constant_counts(slot, location)).transpose()?.flatten();
        let shape = match array.shape.known().filter(|_| known_len.is_some() == real_len.is_some()) {
            Some(dims) => Shape::Known(Fourier::shape(&transform, dims, known_len.map(|len| len[0]))?.to_vec()),
            None => Shape::Varying(array.shape.rank()),
        };
        let source = self.store(&array)?;
        if let Some(dims) = shape.known().filter(|_| self.scope.device.is_gpu() && !self.is_constant(source))
            && element_count(dims)? > 0
        {
            let source = self.whole(source, location)?;
            return self.transform_by_launches(&transform, self.term_of(source, location), dims, location);
        }
        self.result_of(Fourier::new(transform), [source].into_iter().chain(real_len).collect(), &ty, &shape, location)
    }
}
