//! Fourier transforms as launches, for a GPU. Stockham's algorithm takes one launch for each factor of the length.
//!
//! A length with a large prime factor becomes a longer convolution, by Bluestein's algorithm. The host computes every
//! root of unity in `f64`, from an exact fraction of a turn, so only the sums add error.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex64;
use weft_kernels::{Location, Type};
use weft_numerics::fourier::{Direction, Form, Precision, Transform, factorise, root_of_unity};

use super::builder::Builder;
use super::builtin_launch::BuiltinLaunch;
use super::term::{Node, Term};
use crate::array::{Array, Buffer, Fit};
use crate::error::Result;
use crate::program::{Extent, Shape, Slot};

/// The lengths of the butterflies, in the order that they are tried.
const RADICES: [usize; 7] = [4, 2, 3, 5, 7, 11, 13];

fn dims(array: &Term) -> &[usize] {
    array.shape.known().expect("only known shapes are transformed by launches")
}

fn inner(array: &Term, axis: usize) -> usize {
    dims(array)[axis + 1..].iter().product()
}

impl Builder<'_> {
    /// The array is unsharded and not empty. `shape` is that of the result.
    pub(super) fn transform_by_launches(
        &mut self,
        transform: &Transform,
        array: Term,
        shape: &[usize],
        location: &Location,
    ) -> Result<Term> {
        let last = transform.last_axis();
        let leading = transform.axes.start..last;
        let signal = if matches!(transform.form, Form::FromReal { .. }) { dims(&array) } else { shape };
        let divisor = signal[transform.axes.clone()].iter().product();
        let result = match transform.form {
            Form::Complex(direction) => self.along_axes(array, transform.axes.clone(), direction)?,
            Form::FromReal { .. } => {
                let ty = Type::Complex(array.ty.scalar().expect("only numbers are transformed"));
                let complex = self.convert(array, &ty)?;
                let spectrum = self.along_axis(complex, last, Direction::Forward)?;
                let half = self.relaid("resized", &spectrum, None, last, shape[last])?;
                self.along_axes(half, leading, Direction::Forward)?
            }
            Form::ToReal { .. } => {
                let half = self.along_axes(array, leading, Direction::Inverse)?;
                let spectrum = self.relaid("mirrored", &half, None, last, shape[last])?;
                let complex = self.along_axis(spectrum, last, Direction::Inverse)?;
                self.apply(Node::between(&["", ".re"], [complex]), location)?
            }
        };
        if transform.is_normalised { self.divided(result, divisor, location) } else { Ok(result) }
    }

    fn along_axes(&mut self, array: Term, mut axes: Range<usize>, direction: Direction) -> Result<Term> {
        axes.try_fold(array, |array, axis| self.along_axis(array, axis, direction))
    }

    fn along_axis(&mut self, mut array: Term, axis: usize, direction: Direction) -> Result<Term> {
        let len = dims(&array)[axis];
        let Some(radices) = factorise(len, &RADICES) else { return self.by_convolution(array, axis, direction) };
        let location = array.location.clone();
        let roots: Vec<_> = (0..len as u64).map(|count| root_of_unity(count, len as u64, direction)).collect();
        let roots = self.table(&roots, &array)?;
        let mut done = 1;
        for radix in radices {
            let layout = self.layout([inner(&array, axis), done], &location)?;
            let output = self.temporary(&array.ty, &array.shape, &location)?;
            let launch = BuiltinLaunch {
                name: "fft",
                body: &format!("transforms::butterfly::<{radix}>(_out, #, tid());"),
                output: (output, 1),
                inputs: &[(self.store(&array)?, 1), (roots, 1), (layout, 0)],
                extent: Extent::Fixed(vec![self.slots[output].len() / radix]),
            };
            array = self.launch_builtin(launch, &location)?;
            done *= radix;
        }
        Ok(array)
    }

    /// Bluestein's algorithm. Since `2jk = j² + k² - (k - j)²`, the transform is a chirp times a convolution with a
    /// chirp.
    fn by_convolution(&mut self, array: Term, axis: usize, direction: Direction) -> Result<Term> {
        let len = dims(&array)[axis];
        let padded_len = (2 * len - 1).next_power_of_two();
        let parts = 2 * len as u64;
        let chirp: Vec<_> = (0..len as u64).map(|k| root_of_unity(k * k % parts, parts, direction)).collect();
        let weights = self.table(&chirp, &array)?;
        let padded = self.relaid("weighted", &array, Some(weights), axis, padded_len)?;

        let mut filter = vec![Complex64::ZERO; padded_len];
        for (k, value) in chirp.iter().enumerate() {
            filter[k] = value.conj();
            filter[(padded_len - k) % padded_len] = value.conj();
        }
        let mut response = filter.clone();
        let forward = Transform { axes: 0..1, form: Form::Complex(Direction::Forward), is_normalised: true };
        let plan = forward.plan(Precision::F64, &[padded_len], &[padded_len]);
        plan.apply(cast_slice(&filter), cast_slice_mut(&mut response), self.scope.device.pool());
        let response = self.table(&response, &array)?;

        let spectrum = self.along_axis(padded, axis, Direction::Forward)?;
        let filtered = self.relaid("weighted", &spectrum, Some(response), axis, padded_len)?;
        let convolved = self.along_axis(filtered, axis, Direction::Inverse)?;
        self.relaid("weighted", &convolved, Some(weights), axis, len)
    }

    /// A new array with length `len` along the axis, whose elements are computed by `function` of `transforms.rs`.
    fn relaid(&mut self, function: &str, array: &Term, weights: Option<Slot>, axis: usize, len: usize) -> Result<Term> {
        let location = &array.location;
        let mut shape = dims(array).to_vec();
        let from_len = std::mem::replace(&mut shape[axis], len);
        let output = self.temporary(&array.ty, &Shape::Known(shape), location)?;
        let mut inputs = vec![(self.store(array)?, 1)];
        inputs.extend(weights.map(|slot| (slot, 1)));
        inputs.push((self.layout([inner(array, axis), from_len, len], location)?, 0));
        let launch = BuiltinLaunch {
            name: "fft",
            body: &format!("let _i = tid(); _out[_i] = transforms::{function}(#, _i);"),
            output: (output, 1),
            inputs: &inputs,
            extent: Extent::Fixed(vec![self.slots[output].len()]),
        };
        self.launch_builtin(launch, location)
    }

    /// A constant with the element type of the array.
    fn table(&mut self, values: &[Complex64], array: &Term) -> Result<Slot> {
        let table = Array::from_slice(values)?.into_buffer().convert(&array.ty, Fit::Weak)?;
        let table = self.constant(table, &array.location);
        self.store(&table)
    }

    /// Passes lengths as an argument, so that one kernel serves every stage.
    fn layout<const N: usize>(&mut self, lengths: [usize; N], location: &Location) -> Result<Slot> {
        let layout = self.constant(Buffer::of_value(lengths.map(|len| len as i32))?, location);
        self.store(&layout)
    }
}
