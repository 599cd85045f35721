// What the derivative rules are made of.
//
// A model must have the derivatives of its function, not just the slope, so that it can be differentiated again. It is
// a smooth formula for the function, or a Taylor series in the `change` of the arguments.

impl<T: Float> T {
    /// The same number, with no derivative.
    fn frozen(self) -> T { intrinsic::derive(self, T::ZERO) }

    /// Zero, with the derivative of `self`. A product of two of these adds nothing to the cost of a first derivative.
    fn change(self) -> T { intrinsic::derive(T::ZERO, self) }

    /// A model of a function of `self` that has these three derivatives here.
    fn taylor(self, first: T, second: T, third: T) -> T {
        let step = self.change();
        let square = step * step;
        step * first.frozen() + square * (second / 2.0).frozen() + square * step * (third / 6.0).frozen()
    }

    /// The change of the point `(x, y)`, along its radius and across it.
    fn polar_change(x: T, y: T, radius: T) -> (T, T) {
        let cos = (x / radius).frozen();
        let sin = (y / radius).frozen();
        ((x * cos + y * sin).change(), (y * cos - x * sin).change())
    }
}

// Whatever ties shares the slope equally.
impl<T: Number> T {
    /// `chosen`, which is one of the two.
    fn tied_with(self, rhs: T, chosen: T) -> T {
        intrinsic::derive(chosen, if self == rhs { self.min(rhs) } else { chosen })
    }

    /// `clamped`, which is one of the three. Between equal bounds nothing depends on `self`.
    fn tied_with_bounds(self, min: T, max: T, clamped: T) -> T {
        intrinsic::derive(clamped, {
            let shared = if min == max { min.min(max) } else { self.max(min).min(max) };
            if self == min || self == max { shared } else { clamped }
        })
    }
}

impl<T: Number, const N: usize> Vector<T, N> {
    /// `chosen`, which is one of the elements.
    fn tied_elements(self, chosen: T) -> T {
        intrinsic::derive(chosen, {
            let mut sum = T::ZERO;
            let mut count = T::ZERO;
            for k in 0..N {
                sum += if self[k] == chosen { self[k] } else { T::ZERO };
                count += if self[k] == chosen { T::ONE } else { T::ZERO };
            }
            if intrinsic::is_float::<T>() { sum / count } else { chosen }
        })
    }
}

impl<T: Float, const N: usize> Vector<T, N> {
    /// `clamped`, which is `self` with its length between the bounds.
    fn tied_with_lengths(self, min: T, max: T, clamped: Self) -> Self {
        intrinsic::derive(clamped, {
            let length = self.length();
            if length == 0.0 {
                if max == 0.0 { Self::ZERO } else { clamped }
            } else if length == min || length == max {
                self.with_length(length.tied_with_bounds(min, max, length))
            } else {
                clamped
            }
        })
    }
}
