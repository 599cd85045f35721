// The derivatives of the decompositions. Each model is linear in `self`, and takes factors that have no derivative.

impl<T: Float, const N: usize> Matrix<T, N, N> {
    /// Seen between `u` and `v`, a change's symmetric part turns them the same way, and the rest turns them apart.
    fn svd_model(self, u: Self, sigma: Vector<T, N>, v: Self) -> (Self, Vector<T, N>, Self) {
        let change = u.transpose() * self * v;
        let (together, apart) = (change.turn_between(sigma), change.turn_against(sigma));
        (u * (together + apart), change.diagonal(), v * (together - apart))
    }

    fn polar_model(self, u: Self, sigma: Vector<T, N>, v: Self) -> (Self, Self) {
        let r = u * ((u.transpose() * self * v).turn_against(sigma) * 2.0) * v.transpose();
        let stretch = r.transpose() * intrinsic::derive(self, Self::ZERO) + v * u.transpose() * self;
        (r, stretch.symmetric_part())
    }

    fn eigen_model(self, vectors: Self, values: Vector<T, N>) -> (Self, Vector<T, N>) {
        let change = vectors.transpose() * self * vectors;
        (vectors * change.turn_between(values), change.diagonal())
    }

    fn turn_between(self, values: Vector<T, N>) -> Self {
        let mut turn = Self::ZERO;
        for p in 0..N - 1 {
            for q in p + 1..N {
                let angle = (self[[p, q]] + self[[q, p]]) * (0.5 / (values[q] - values[p]));
                (turn[[p, q]], turn[[q, p]]) = (angle, -angle);
            }
        }
        turn
    }

    fn turn_against(self, values: Vector<T, N>) -> Self {
        let mut turn = Self::ZERO;
        for p in 0..N - 1 {
            for q in p + 1..N {
                let angle = (self[[p, q]] - self[[q, p]]) * (0.5 / (values[q] + values[p]));
                (turn[[p, q]], turn[[q, p]]) = (angle, -angle);
            }
        }
        turn
    }
}

// Where two values are equal, as in matter at rest, the factors have no derivative, though `u * f(sigma) * vᵀ` has. With
// the values slightly parted, the quotient that would be 0 / 0 is a difference quotient of `f`, which is what is needed.
impl<T: Float, const N: usize> Vector<T, N> {
    fn least_gap(self) -> T {
        let largest = self.abs().max_element();
        T::EPSILON.sqrt() * if largest > 0.0 { largest } else { 1.0 }
    }

    /// Of values that rise.
    fn parted_upwards(mut self) -> Self {
        let gap = self.least_gap();
        for k in 1..N { self[k] = self[k].max(self[k - 1] + gap); }
        self
    }

    /// Of values that fall in size, of which only the last may be negative.
    fn parted_by_size(mut self) -> Self {
        let gap = self.least_gap();
        for k in (1..N).rev() { self[k - 1] = self[k - 1].max(self[k].abs() + gap); }
        self
    }
}
