//! `Array<T>`: the public, statically typed array.

use std::fmt;
use std::ops::{Index, IndexMut};

use weft_kernels::Scalar;

use super::buffer::Buffer;
use super::convert::{fit_float, fit_integer};
use super::element::{Element, type_of};
use super::literal::Literal;
use super::select::{check_update_slice, for_each_row, slice_shape};
use super::shape::unravel;
use super::views::Typed;
use super::{Fit, invalid};
use crate::error::Result;

/// A row-major array on the host, with up to 32 axes and 2³¹ - 1 elements.
///
/// ```
/// use weft::Array;
///
/// let mut table = Array::from_fn([2, 3], |index| (10 * index[0] + index[1]) as i32)?;
/// table[[1, 2]] = -1;
/// assert_eq!(table.to_string(), "[[0, 1, 2],\n [10, 11, -1]]");
/// # Ok::<(), weft::Error>(())
/// ```
pub struct Array<T>(Typed<T>);

impl<T: Element> Array<T> {
    /// An array of zeros, or of empty strings.
    pub fn zeros(shape: impl AsRef<[usize]>) -> Result<Array<T>> {
        Typed::zeros(shape.as_ref()).map(Array)
    }

    /// An array of zeros with the shape of another array.
    pub fn zeros_like<U: Element>(other: &Array<U>) -> Result<Array<T>> {
        Array::zeros(other.shape())
    }

    /// An array with every element equal to `value`.
    pub fn filled(shape: impl AsRef<[usize]>, value: T) -> Result<Array<T>> {
        let mut array = Array::zeros(shape)?;
        array.fill(value);
        Ok(array)
    }

    /// An array of these elements, in row-major order. It takes over the `Vec`'s memory, with no copy.
    ///
    /// The other constructors and `clone` align an array to a cache line, and put a large one on huge pages, which may
    /// speed up a long run.
    pub fn from_vec(shape: impl AsRef<[usize]>, elements: Vec<T>) -> Result<Array<T>> {
        Typed::adopt(shape.as_ref(), elements).map(Array)
    }

    /// An array of one axis, with a copy of these elements.
    pub fn from_slice(elements: &[T]) -> Result<Array<T>> {
        let mut array = Array::zeros([elements.len()])?;
        array.as_mut_slice().clone_from_slice(elements);
        Ok(array)
    }

    /// An array whose elements are a function of their index. The function is called in row-major order.
    pub fn from_fn(shape: impl AsRef<[usize]>, mut element: impl FnMut(&[usize]) -> T) -> Result<Array<T>> {
        let shape = shape.as_ref();
        let mut array = Array::zeros(shape)?;
        let mut index = vec![0; shape.len()];
        for slot in array.as_mut_slice() {
            *slot = element(&index);
            for (index, &dim) in index.iter_mut().zip(shape).rev() {
                *index += 1;
                if *index < dim {
                    break;
                }
                *index = 0;
            }
        }
        Ok(array)
    }

    /// An array from nested lists. The innermost lists may make up an element: `[[1, 2], [3, 4]]` is 2 × 2 numbers, or
    /// two `Vec2`s.
    pub fn from_literal(values: impl Into<Literal>) -> Result<Array<T>> {
        Array::from_buffer(values.into().to_array(&type_of::<T>()?)?)
    }

    /// An array of `0, step, 2 * step` and so on, in row-major order. `T` must be made of numbers, and each multiple
    /// must fit it.
    pub fn multiples(shape: impl AsRef<[usize]>, step: T) -> Result<Array<T>> {
        let ty = type_of::<T>()?;
        let scalar = ty.scalar().filter(|scalar| *scalar != Scalar::Bool);
        let scalar = scalar.ok_or_else(|| invalid(format!("`{ty}` has no multiples")))?;
        let step = Buffer::of_value(step)?;
        let mut buffer = Buffer::zeros(ty, shape.as_ref())?;
        let steps: Vec<u64> = step.bytes().chunks_exact(scalar.size()).map(|bytes| scalar.read(bytes)).collect();
        for (index, bytes) in buffer.bytes_mut().chunks_exact_mut(scalar.size()).enumerate() {
            let times = index / steps.len();
            let step = steps[index % steps.len()];
            let multiple = match scalar.is_float() {
                true if times == 0 => 0,
                true => fit_float(scalar.to_f64(step) * times as f64, scalar, Fit::Weak)?,
                false => fit_integer(scalar.to_integer(step) * times as i128, scalar)?,
            };
            scalar.write(multiple, bytes);
        }
        Array::from_buffer(buffer)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The length of one axis. Like indexing, it panics if there is no such axis.
    pub fn dim(&self, axis: usize) -> usize {
        self.shape()[axis]
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.as_slice().len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements in row-major order.
    pub fn as_slice(&self) -> &[T] {
        self.0.as_slice()
    }

    /// The elements in row-major order, mutably.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.0.as_mut_slice()
    }

    /// The element at an index, which has one number for each axis, or `None` if that is out of bounds.
    pub fn get(&self, index: impl AsRef<[usize]>) -> Option<&T> {
        self.position(index.as_ref()).map(|position| &self.as_slice()[position])
    }

    /// The element at an index, mutably, or `None` if that is out of bounds.
    pub fn get_mut(&mut self, index: impl AsRef<[usize]>) -> Option<&mut T> {
        self.position(index.as_ref()).map(|position| &mut self.as_mut_slice()[position])
    }

    /// The elements in row-major order.
    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.as_slice().iter()
    }

    /// The elements in row-major order, mutably.
    pub fn iter_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.as_mut_slice().iter_mut()
    }

    /// The elements in row-major order, each paired with its index.
    pub fn indexed_iter(&self) -> impl ExactSizeIterator<Item = (Vec<usize>, &T)> {
        self.iter().enumerate().map(|(position, element)| (unravel(position, self.shape()), element))
    }

    /// Sets every element.
    pub fn fill(&mut self, value: T) {
        self.as_mut_slice().fill(value);
    }

    /// The same elements in another shape.
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Array<T>> {
        let mut buffer = self.into_buffer();
        buffer.reshape(shape.as_ref())?;
        Array::from_buffer(buffer)
    }

    /// A copy of the block from `starts` up to `ends`, exclusive.
    pub fn slice(&self, starts: impl AsRef<[usize]>, ends: impl AsRef<[usize]>) -> Result<Array<T>> {
        let shape = slice_shape(self.shape(), starts.as_ref(), ends.as_ref())?;
        let mut block = Array::zeros(&shape)?;
        for_each_row(self.shape(), &shape, starts.as_ref(), |from, to, len| {
            block.as_mut_slice()[to..][..len].clone_from_slice(&self.as_slice()[from..][..len]);
        });
        Ok(block)
    }

    /// Overwrites the block at `starts` with `patch`.
    pub fn update_slice(&mut self, patch: &Array<T>, starts: impl AsRef<[usize]>) -> Result<()> {
        let shape = self.shape().to_vec();
        check_update_slice(&shape, patch.shape(), starts.as_ref())?;
        for_each_row(&shape, patch.shape(), starts.as_ref(), |to, from, len| {
            self.as_mut_slice()[to..][..len].clone_from_slice(&patch.as_slice()[from..][..len]);
        });
        Ok(())
    }

    /// The elements at these row-major positions, in the shape of `indices`, whose elements are integers.
    pub fn gather<I: Element>(&self, indices: &Array<I>) -> Result<Array<T>> {
        Array::from_buffer(self.with_buffer(|buffer| indices.with_buffer(|indices| buffer.gather(indices)))?)
    }

    /// Each element converted to its printed text.
    pub fn as_string(&self) -> Result<Array<String>> {
        Array::from_buffer(self.with_buffer(Buffer::as_string)?)
    }

    pub(crate) fn from_buffer(buffer: Buffer) -> Result<Array<T>> {
        Typed::new(buffer).map(Array)
    }

    pub(crate) fn into_buffer(self) -> Buffer {
        self.0.into_buffer()
    }

    /// Lends the elements as a buffer. Only those with padding are copied for it.
    pub(crate) fn with_buffer<R>(&self, work: impl FnOnce(&Buffer) -> Result<R>) -> Result<R> {
        match self.0.as_buffer() {
            Some(buffer) => work(buffer),
            None => work(&self.0.to_buffer()?),
        }
    }

    fn position(&self, index: &[usize]) -> Option<usize> {
        let mut axes = index.iter().zip(self.shape());
        let position = axes
            .try_fold(0_usize, |position, (&at, &dim)| (at < dim).then(|| position.wrapping_mul(dim).wrapping_add(at)));
        position.filter(|_| index.len() == self.rank())
    }

    #[track_caller]
    fn position_or_panic(&self, index: &[usize]) -> usize {
        match self.position(index) {
            Some(position) => position,
            None => panic!("the index {index:?} is out of bounds for the shape {:?}", self.shape()),
        }
    }
}

impl Array<String> {
    /// Concatenates the strings along an axis, which the result drops.
    pub fn join(&self, axis: usize) -> Result<Array<String>> {
        Array::from_buffer(self.with_buffer(|buffer| buffer.join(Some(axis)))?)
    }
}

impl Buffer {
    /// One value, as a buffer of rank 0.
    pub fn of_value<T: Element>(value: T) -> Result<Buffer> {
        Ok(Array::filled([], value)?.into_buffer())
    }
}

macro_rules! index_by {
    ($([$($generics:tt)*] $ty:ty: |$index:ident| $list:expr;)*) => {$(
        /// Panics if the index is out of bounds or has another rank.
        impl<T: Element, $($generics)*> Index<$ty> for Array<T> {
            type Output = T;

            fn index(&self, $index: $ty) -> &T {
                &self.as_slice()[self.position_or_panic($list)]
            }
        }

        impl<T: Element, $($generics)*> IndexMut<$ty> for Array<T> {
            fn index_mut(&mut self, $index: $ty) -> &mut T {
                let position = self.position_or_panic($list);
                &mut self.as_mut_slice()[position]
            }
        }
    )*};
}

index_by! {
    [] usize: |index| &[index];
    [] &[usize]: |index| index;
    [const RANK: usize] [usize; RANK]: |index| &index;
}

impl<'a, T: Element> IntoIterator for &'a Array<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T: Element> IntoIterator for &'a mut Array<T> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

/// Panics if memory runs out.
impl<T: Element> Clone for Array<T> {
    fn clone(&self) -> Array<T> {
        self.0.to_buffer().and_then(Array::from_buffer).expect("memory for a copy of the array")
    }
}

impl<T: Element + PartialEq> PartialEq for Array<T> {
    fn eq(&self, other: &Array<T>) -> bool {
        self.shape() == other.shape() && self.as_slice() == other.as_slice()
    }
}

/// Prints nested brackets, with each innermost row on its own line. A precision, as in `{:.3}`, applies to each float.
impl<T: Element> fmt::Display for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_buffer(|buffer| Ok(buffer.fmt(f))).map_err(|_| fmt::Error)?
    }
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array{:?} {self}", self.shape())
    }
}
