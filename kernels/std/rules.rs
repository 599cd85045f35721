// What the derivative rules are made of.
//
// A model must have the derivatives of its function, not just the slope, so that it can be differentiated again. It is
// a smooth formula for the function, or a Taylor series in the `change` of the arguments.

impl<T: Float> T {
    /// The same number, with no derivative.
    fn frozen(self) -> T { intrinsic::derive(self, T::ZERO) }

    /// Zero, with the derivative of `self`. A product of two of these adds nothing to the cost of a first derivative.
    fn change(self) -> T { intrinsic::derive(T::ZERO, self) }

    /// The change of a function of `self` that has this value and slope here. `next(n, last, before)` gives derivative
    /// `n + 1` from the two before it.
    fn taylor(self, value: T, slope: T, next: impl Fn(T, T, T) -> T) -> T {
        let step = self.change();
        let mut before = value;
        let mut last = slope;
        let mut power = step;
        let mut factorial = T::ONE;
        let mut sum = step * slope.frozen();
        for n in 1..intrinsic::order() {
            (before, last) = (last, next(n as T, last, before));
            power *= step;
            factorial *= (n + 1) as T;
            sum += power * (last / factorial).frozen();
        }
        sum.change()
    }

    /// The same for a function that is its own derivative.
    fn growth(self, value: T) -> T { self.taylor(value, value, |_, last, _| last) }

    /// The same for one whose second derivative is itself times `sign`.
    fn wave(self, value: T, slope: T, sign: T) -> T { self.taylor(value, slope, |_, _, before| sign * before) }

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
