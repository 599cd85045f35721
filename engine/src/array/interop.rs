//! [`Array`] with other crates: approx's comparisons, and ndarray's views.

use approx::{AbsDiffEq, RelativeEq, UlpsEq};

use super::element::Element;
use super::typed::Array;

impl<T: Element> Array<T> {
    fn all_pairs(&self, other: &Array<T>, agree: impl Fn(&T, &T) -> bool) -> bool {
        self.shape() == other.shape() && self.iter().zip(other).all(|(a, b)| agree(a, b))
    }
}

impl<T: Element + AbsDiffEq<Epsilon: Clone>> AbsDiffEq for Array<T> {
    type Epsilon = T::Epsilon;

    fn default_epsilon() -> T::Epsilon {
        T::default_epsilon()
    }

    fn abs_diff_eq(&self, other: &Self, epsilon: T::Epsilon) -> bool {
        self.all_pairs(other, |a, b| a.abs_diff_eq(b, epsilon.clone()))
    }
}

impl<T: Element + RelativeEq<Epsilon: Clone>> RelativeEq for Array<T> {
    fn default_max_relative() -> T::Epsilon {
        T::default_max_relative()
    }

    fn relative_eq(&self, other: &Self, epsilon: T::Epsilon, max_relative: T::Epsilon) -> bool {
        self.all_pairs(other, |a, b| a.relative_eq(b, epsilon.clone(), max_relative.clone()))
    }
}

impl<T: Element + UlpsEq<Epsilon: Clone>> UlpsEq for Array<T> {
    fn default_max_ulps() -> u32 {
        T::default_max_ulps()
    }

    fn ulps_eq(&self, other: &Self, epsilon: T::Epsilon, max_ulps: u32) -> bool {
        self.all_pairs(other, |a, b| a.ulps_eq(b, epsilon.clone(), max_ulps))
    }
}

#[cfg(feature = "ndarray")]
impl<T: Element> Array<T> {
    /// The elements as an ndarray view, without a copy. It fails only for an empty array whose other axes are too long
    /// for ndarray.
    pub fn view(&self) -> crate::Result<ndarray::ArrayViewD<'_, T>> {
        ndarray::ArrayViewD::from_shape(self.shape(), self.as_slice())
            .map_err(|error| super::invalid(error.to_string()))
    }

    /// The elements as a mutable ndarray view, without a copy.
    pub fn view_mut(&mut self) -> crate::Result<ndarray::ArrayViewMutD<'_, T>> {
        let shape = self.shape().to_vec();
        ndarray::ArrayViewMutD::from_shape(shape, self.as_mut_slice())
            .map_err(|error| super::invalid(error.to_string()))
    }

    /// A copy of an ndarray view, in any memory order.
    pub fn from_view<D: ndarray::Dimension>(view: ndarray::ArrayView<'_, T, D>) -> crate::Result<Array<T>> {
        let mut array = Array::<T>::zeros(view.shape())?;
        array.iter_mut().zip(view).for_each(|(slot, element)| slot.clone_from(element));
        Ok(array)
    }
}
