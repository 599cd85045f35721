// Angles and arcs between directions, without the cancellation that `acos` of a dot product has near 0 and π.

/// One vector as seen from another. `along` and `across` are the cosine and the sine of the angle between them, times
/// one positive factor.
struct Bearing<T, const N: usize> {
    /// The unit vector that it is seen from.
    from: Vector<T, N>,
    along: T,
    across: Vector<T, N>,
}

impl<T: Float, const N: usize> Bearing<T, N> {
    /// NaN if either vector is zero.
    fn angle(self) -> T {
        let sin = self.across.direction_and_length().1;
        if sin == 0.0 && self.along == 0.0 { T::NAN } else { sin.atan2(self.along) }
    }

    /// Whether the vectors are opposite but for rounding, so that no plane holds them better than another.
    fn is_opposite(self) -> bool { self.across.length() < -4.0 * T::EPSILON * self.along }
}

impl<T: Float> T {
    /// Below this square of an angle, four terms of a series are exact. They replace a quotient that tends to 0 / 0.
    const SMALL_SQUARE: T = 1e-4;

    /// `a * b - c * d`, with all its digits however much cancels (Kahan's method).
    fn difference_of_products(a: T, b: T, c: T, d: T) -> T {
        let rounded = c * d;
        a.mul_add(b, -rounded) - c.mul_add(d, -rounded)
    }
}

impl<T: Float, const N: usize> Vector<T, N> {
    /// A power of two that brings the largest element near 1, so that no square overflows or vanishes.
    fn unit_scale(self) -> T {
        let largest = self.abs().max_element().frozen().limited(T::MIN_POSITIVE, T::MIN_POSITIVE.recip());
        T::from_bits(2 * T::ONE.to_bits() - (largest.to_bits() & T::INFINITY.to_bits()))
    }

    fn rescaled(self) -> Self { self * self.unit_scale() }

    /// For a vector of any size. The direction of zero is `X`.
    fn direction_and_length(self) -> (Self, T) {
        let length = self.rescaled().length();
        (if length == 0.0 { Self::X } else { self.rescaled() / length }, length / self.unit_scale())
    }

    fn bearing_of(self, rhs: Self) -> Bearing<T, N> {
        let from = self.rescaled();
        let to = rhs.rescaled();
        // Subtract the multiple of `from` that clears its largest element. That takes all the cancellation, and what is
        // left is far from parallel to `from`.
        let mut pivot = (from[0], to[0]);
        for k in 1..N {
            if from[k].abs() > pivot.0.abs() { pivot = (from[k], to[k]); }
        }
        let mut rest = to;
        for k in 0..N { rest[k] = T::difference_of_products(pivot.0, to[k], pivot.1, from[k]); }
        let unit = from / from.length();
        Bearing::<T, N> { from: unit, along: unit.dot(to), across: rest.reject_from(from) / pivot.0 }
    }

    /// The vector in this direction whose length is the angle `self.length().atan2(along)`.
    fn arc(self, along: T) -> Self {
        let tangent = self / along;
        let square = tangent.length_squared();
        if along > 0.0 && square < T::SMALL_SQUARE {
            tangent * square.polynomial([1.0, -1.0 / 3.0, 1.0 / 5.0, -1.0 / 7.0])
        } else {
            let (direction, across) = self.direction_and_length();
            direction * across.atan2(along)
        }
    }

    /// The inverse of `arc`: the sine of the length, in this direction, and its cosine.
    fn sin_cos_of_arc(self) -> (Self, T) {
        let square = self.length_squared();
        if square < T::SMALL_SQUARE {
            let sinc = square.polynomial([1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0]);
            (self * sinc, square.polynomial([1.0, -1.0 / 2.0, 1.0 / 24.0, -1.0 / 720.0]))
        } else {
            let angle = square.sqrt();
            let (sin, cos) = angle.sin_cos();
            (self / angle * sin, cos)
        }
    }
}

impl<T: Float> Vector<T, 2> {
    fn precise_perp_dot(self, rhs: Self) -> T { T::difference_of_products(self.x, rhs.y, self.y, rhs.x) }
}

impl<T: Float> Vector<T, 3> {
    fn precise_cross(self, rhs: Self) -> Self {
        let x = self.yz().precise_perp_dot(rhs.yz());
        Self::new(x, self.zx().precise_perp_dot(rhs.zx()), self.xy().precise_perp_dot(rhs.xy()))
    }

    /// The way that a unit vector starts to turn when any way will do.
    fn any_heading(self) -> Self { self.any_orthogonal_vector().normalize().cross(self) }
}
