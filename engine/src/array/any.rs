//! An array whose element type is known only at run time.

use std::fmt;

use super::buffer::Buffer;
use super::convert::Fit;
use super::element::{Element, ElementType, type_of};
use super::literal::Literal;
use super::typed::Array;
use crate::error::Result;

/// An array whose element type is known only at run time. A single value has rank 0. It converts to and from an
/// [`Array`] without a copy.
///
/// ```
/// use weft::{AnyArray, Array};
///
/// let array = AnyArray::from(Array::from_vec([2], vec![1.5_f32, 2.5])?);
/// assert_eq!(array.element_type().to_string(), "f32");
/// assert_eq!(array.as_slice::<f32>()?, [1.5, 2.5]);
/// assert!(array.as_slice::<f64>().is_err());
/// assert_eq!(array.convert::<f64>()?.as_slice(), [1.5, 2.5]);
/// # Ok::<(), weft::Error>(())
/// ```
pub struct AnyArray(pub(crate) Buffer);

impl AnyArray {
    /// An array of zeros, or of empty strings.
    pub fn zeros(element: &ElementType, shape: impl AsRef<[usize]>) -> Result<AnyArray> {
        Buffer::zeros(element.0.clone(), shape.as_ref()).map(AnyArray)
    }

    /// An array from nested lists. The innermost lists make up an element, such as a vector.
    pub fn from_literal(element: &ElementType, values: impl Into<Literal>) -> Result<AnyArray> {
        values.into().to_array(&element.0).map(AnyArray)
    }

    /// The type of the elements.
    pub fn element_type(&self) -> ElementType {
        ElementType(self.0.ty().clone())
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.0.whole_shape()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        if self.0.slab().is_some() { self.shape().iter().product() } else { self.0.len() }
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements in row-major order, if they are `T`s.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.0.refuse_part()?;
        self.0.as_slice()
    }

    /// The elements in row-major order, mutably, if they are `T`s.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.0.refuse_part()?;
        self.0.as_mut_slice()
    }

    /// The same array, if its elements are `T`s.
    pub fn into_array<T: Element>(self) -> Result<Array<T>> {
        self.0.refuse_part()?;
        Array::from_buffer(self.0)
    }

    /// A copy with elements of type `T`. It is an error if a number does not fit. Trailing axes make up the element, so
    /// `[n, 3]` of `f64` gives `[n]` of `Vec3`.
    pub fn convert<T: Element>(&self) -> Result<Array<T>> {
        self.0.refuse_part()?;
        Array::from_buffer(self.0.convert(&type_of::<T>()?, Fit::Stored)?)
    }

    /// The same elements in another shape.
    pub fn reshape(mut self, shape: impl AsRef<[usize]>) -> Result<AnyArray> {
        self.0.refuse_part()?;
        self.0.reshape(shape.as_ref())?;
        Ok(self)
    }

    /// A hash of its type, shape and contents, to tell whether it has changed. It may differ between releases.
    pub fn digest(&self) -> Result<[u8; 32]> {
        self.0.fetch()?;
        let description = format!("{} {:?} {:?}", self.0.ty(), self.shape(), self.0.strings());
        Ok(blake3::Hasher::new().update(description.as_bytes()).update(self.0.bytes()).finalize().into())
    }

    /// The contents as nested lists.
    pub fn to_literal(&self) -> Literal {
        self.0.to_literal()
    }
}

impl<T: Element> From<Array<T>> for AnyArray {
    fn from(array: Array<T>) -> AnyArray {
        AnyArray(array.into_buffer())
    }
}

/// Panics if memory runs out.
impl Clone for AnyArray {
    fn clone(&self) -> AnyArray {
        AnyArray(self.0.try_clone().expect("memory for a copy of the array"))
    }
}

/// Prints nested brackets, with each innermost row on its own line.
impl fmt::Display for AnyArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for AnyArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AnyArray<{}>{:?} {}", self.0.ty(), self.shape(), self.0)
    }
}
