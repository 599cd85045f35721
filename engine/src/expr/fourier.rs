//! `fft`, `ifft`, `rfft` and `irfft`. Each is a complex transform of some axes, a real one of one axis, or both.

use std::ops::Range;

use weft_kernels::{Location, Scalar, Type};
use weft_numerics::fourier::{Direction, Form, Transform};

use super::builder::{Builder, invalid, with_help};
use super::convert::refuse;
use super::term::Term;
use crate::array::element_count;
use crate::error::Result;
use crate::ops::Fourier;
use crate::program::{I64, Shape, Slot};

impl Builder<'_> {
    /// Only `irfft` has a real length.
    pub(super) fn fourier(
        &mut self,
        name: &str,
        array: Term,
        real_len: Option<Term>,
        axis: Option<usize>,
        place: &Location,
    ) -> Result<Term> {
        let is_weak = array.plain;
        let array = self.signal(name, array)?;
        let last = axis.unwrap_or(array.shape.rank() - 1);
        let first = axis.unwrap_or(0);
        let result = match (name, real_len) {
            ("fft", _) => self.complex_transform(array, first..last + 1, Direction::Forward, place)?,
            ("ifft", _) => self.complex_transform(array, first..last + 1, Direction::Inverse, place)?,
            (_, None) => {
                let transform = Transform { form: Form::FromReal { axis: last, paired: 1.0 }, is_normalised: false };
                let half = self.transform(transform, array, None, place)?;
                self.complex_transform(half, first..last, Direction::Forward, place)?
            }
            (_, Some(real_len)) => {
                let real_len = self.store_as(real_len, &I64)?;
                let half = self.complex_transform(array, first..last, Direction::Inverse, place)?;
                let transform = Transform { form: Form::ToReal { axis: last, paired: 1.0 }, is_normalised: true };
                self.transform(transform, half, Some(real_len), place)?
            }
        };
        Ok(result.plain_if(is_weak))
    }

    /// The array with the type that the function starts from. As in NumPy, integers are transformed in `f64`.
    fn signal(&mut self, name: &str, array: Term) -> Result<Term> {
        let scalar = self.number_of(name, &array)?;
        if array.is_single() {
            return Err(invalid(format!("`{name}` takes an array, and this is {}", array.summary()), &array.place));
        }
        let float = if matches!(scalar, Scalar::F16 | Scalar::F32) { Scalar::F32 } else { Scalar::F64 };
        let array = array.with_scalar(float);
        match (name, &array.ty) {
            ("rfft", Type::Complex(_)) => {
                let error = refuse(&array, format!("`rfft` takes real numbers, and this is {}", array.summary()));
                Err(with_help(error, "use `fft`, or take the real part with `.re`"))
            }
            ("rfft", _) => Ok(array),
            _ => self.convert(array, &Type::Complex(float)),
        }
    }

    fn complex_transform(
        &mut self,
        array: Term,
        axes: Range<usize>,
        direction: Direction,
        place: &Location,
    ) -> Result<Term> {
        if axes.is_empty() {
            return Ok(array);
        }
        let is_normalised = direction == Direction::Inverse;
        self.transform(Transform { form: Form::Complex { axes, direction }, is_normalised }, array, None, place)
    }

    /// On a GPU it is done by launches, if its shapes are known beforehand.
    fn transform(
        &mut self,
        transform: Transform,
        array: Term,
        real_len: Option<Slot>,
        place: &Location,
    ) -> Result<Term> {
        let scalar = array.ty.scalar().expect("only numbers are transformed");
        let ty = if real_len.is_some() { Type::Scalar(scalar) } else { Type::Complex(scalar) };
        let known_len = real_len.map(|slot| self.constant_counts(slot, place)).transpose()?.flatten();
        let shape = match array.shape.known().filter(|_| known_len.is_some() == real_len.is_some()) {
            Some(dims) => Shape::Known(Fourier::shape(&transform.form, dims, known_len.map(|len| len[0]))?.to_vec()),
            None => Shape::Varying(array.shape.rank()),
        };
        let source = self.store(&array)?;
        if let Some(dims) = shape.known().filter(|_| self.scope.device.is_gpu() && !self.is_constant(source))
            && element_count(dims)? > 0
        {
            let source = self.whole(source, place)?;
            return self.transform_by_launches(&transform, self.term_of(source, place), dims, place);
        }
        self.result_of(Fourier::new(transform), [source].into_iter().chain(real_len).collect(), &ty, &shape, place)
    }
}
