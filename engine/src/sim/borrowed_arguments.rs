//! Arguments over memory of any rank: a slice with a shape, bytes, an `AnyArray` or an ndarray view.

use super::arguments::{Argument, Given};
use crate::array::{AnyArray, Borrowed, ElementType, invalid};
use crate::error::Result;

impl<'a> Argument<'a> {
    /// Views the elements of an array or a slice in row-major order with this shape. Nothing is copied.
    ///
    /// ```
    /// use weft::{Argument, Device, kernels};
    ///
    /// let kernels = kernels! {
    ///     #[kernel]
    ///     fn number_rows(table: &mut Array2<i32>) {
    ///         let (row, column) = tid2();
    ///         table[[row, column]] = row;
    ///     }
    /// };
    /// let mut table = vec![0; 6];
    /// kernels.kernel("number_rows", &Device::cpu())?.launch(Argument::shaped([2, 3], &mut table))?;
    /// assert_eq!(table, [0, 0, 0, 1, 1, 1]);
    /// # Ok::<(), weft::Error>(())
    /// ```
    pub fn shaped(shape: impl AsRef<[usize]>, elements: impl Into<Argument<'a>>) -> Argument<'a> {
        Argument::of_borrow(elements.into().into_given().and_then(|given| match given {
            Given::Array(mut array) => array.reshape(shape.as_ref()).map(|()| array),
            _ => Err(invalid("only an array or a slice can be given a shape")),
        }))
    }

    /// An array whose element type is known only at run time, in row-major order and laid out as in Rust. With an empty
    /// shape it is a single value.
    ///
    /// The bytes are copied only if they are not aligned for the type. The launch or the call fails if the number of
    /// bytes is wrong, or if they hold an invalid `bool` or enum.
    pub fn from_bytes(element: &ElementType, shape: impl AsRef<[usize]>, bytes: &'a [u8]) -> Argument<'a> {
        Argument::of_borrow(Borrowed::read_foreign(&element.0, bytes, shape.as_ref()))
    }

    /// Like `from_bytes`, for an array that is written.
    pub fn from_bytes_mut(element: &ElementType, shape: impl AsRef<[usize]>, bytes: &'a mut [u8]) -> Argument<'a> {
        Argument::of_borrow(Borrowed::write_foreign(&element.0, bytes, shape.as_ref()))
    }

    /// A read-only array of rank 0 becomes a value.
    fn of_borrow(borrowed: Result<Borrowed<'a>>) -> Argument<'a> {
        Argument::new(borrowed.and_then(|array| match array.buffer().shape().is_empty() && !array.is_writable() {
            true => array.buffer().try_clone().map(Given::Value),
            false => Ok(Given::Array(array)),
        }))
    }
}

/// An array of rank 0 is passed as a value.
impl<'a> From<&'a AnyArray> for Argument<'a> {
    fn from(array: &'a AnyArray) -> Self {
        Argument::of_borrow(Borrowed::read_buffer(&array.0))
    }
}

impl<'a> From<&'a mut AnyArray> for Argument<'a> {
    fn from(array: &'a mut AnyArray) -> Self {
        Argument::of_borrow(Borrowed::write_buffer(&mut array.0))
    }
}

/// A view that is not contiguous and row-major is copied.
#[cfg(feature = "ndarray")]
impl<'a, T: crate::array::Element, D: ndarray::Dimension> From<ndarray::ArrayView<'a, T, D>> for Argument<'a> {
    fn from(view: ndarray::ArrayView<'a, T, D>) -> Self {
        Argument::of_borrow(match view.to_slice() {
            Some(slice) => Borrowed::read(slice, view.shape()),
            None => Borrowed::read_each(view.iter(), view.shape()),
        })
    }
}

/// A view that is not contiguous and row-major is copied, and copied back.
#[cfg(feature = "ndarray")]
impl<'a, T: crate::array::Element, D: ndarray::Dimension> From<ndarray::ArrayViewMut<'a, T, D>> for Argument<'a> {
    fn from(view: ndarray::ArrayViewMut<'a, T, D>) -> Self {
        let shape = view.shape().to_vec();
        Argument::of_borrow(match view.is_standard_layout() {
            true => Borrowed::write(view.into_slice().expect("a view in the standard layout is a slice"), &shape),
            false => Borrowed::write_each(view.into_iter(), &shape),
        })
    }
}
