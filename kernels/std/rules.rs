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
        let mut derivatives = [value, slope, 0.0, 0.0, 0.0, 0.0];
        for n in 1..intrinsic::order() { derivatives[n + 1] = next(n as T, derivatives[n], derivatives[n - 1]); }
        // A derivative is infinite where the function is steep, as `cbrt` is at 0, but a step of 0 still gives 0.
        let mut sum = -0.0;
        for n in (1..=intrinsic::order()).rev() {
            sum = intrinsic::scaled(self.change(), (derivatives[n].frozen() + sum) / n as T);
        }
        sum.change()
    }

    /// The same for a function that is its own derivative.
    fn growth(self, value: T) -> T { self.taylor(value, value, |_, last, _| last) }

    /// The same for one whose second derivative is itself times `sign`.
    fn wave(self, value: T, slope: T, sign: T) -> T { self.taylor(value, slope, |_, _, before| sign * before) }

    /// The change of the point `(x, y)` along its radius and across it, and what to divide those by to scale the radius to 1.
    /// There is none at the origin or at infinity.
    fn polar_change(x: T, y: T, radius: T) -> (T, T, T) {
        let is_degenerate = radius == 0.0 || radius == T::INFINITY;
        let cos = if is_degenerate { 0.0 } else { x / radius };
        let sin = if is_degenerate { 0.0 } else { y / radius };
        let along = x * cos.frozen() + y * sin.frozen();
        let across = y * cos.frozen() - x * sin.frozen();
        (along.change(), across.change(), (if is_degenerate { 1.0 } else { radius }).frozen())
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
