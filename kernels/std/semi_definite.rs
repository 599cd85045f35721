//! The nearest positive semi-definite matrix

use super::decompose::jacobi_tangent;

/// Convergence is cubic, so an eigenvalue takes about two.
const MOST_QR_STEPS: i32 = 30;

impl<T: Float, const N: usize> Matrix<T, N, N> {
    /// Beyond glam: the symmetric part, with its negative eigenvalues raised to zero. Newton's method goes downhill with
    /// such a Hessian. An eigenvalue of zero has the slope ½, as `max` has at a tie.
    pub fn positive_semi_definite(self) -> Self {
        let m = self.without_shadow();
        let (unit, scale) = m.scaled_to_unit();
        let (vectors, values) = Tridiagonal::reduce(unit.symmetric_part()).eigen();
        let raised = vectors.with_positive(values);
        let is_unchanged = values.min_element() >= 0.0 && raised[[0, 0]].is_finite();
        let nearest = Self::tabulate(|row, col| {
            let own = m[[row, col]] * 0.5 + m[[col, row]] * 0.5;
            (if is_unchanged { own } else { (raised[[row, col]] * scale) as T }).frozen()
        });
        if !intrinsic::differentiates() { return nearest; }
        let vectors = Self::tabulate(|row, col| (vectors[[row, col]] as T).frozen());
        let values = intrinsic::derive((values * scale) as Vector<T, N>, Vector::<T, N>::ZERO);
        let model = m.semi_definite_model(vectors, values);
        Self::tabulate(|row, col| intrinsic::derive(nearest[[row, col]], model[[row, col]]))
    }

    /// The matrix that has these columns as eigenvectors, and those of the values that are positive. It is NaN if one is.
    fn with_positive(self, values: Vector<T, N>) -> Self {
        let kept = values - values.min(Vector::<T, N>::ZERO);
        let mut m = Self::ZERO;
        for col in 0..N {
            let weights = self.row(col) * kept;
            for row in col..N {
                let entry = Self::sum_of(|k| self[[row, k]] * weights[k]);
                m[[row, col]] = entry;
                m[[col, row]] = entry;
            }
        }
        m
    }

    /// The result is half of `m + |m|`, where `|m|² = m²`. That equation gives the change of `|m|`, here to the second order.
    /// It divides by sums of the values' sizes, so equal values need no shadow.
    fn semi_definite_model(self, vectors: Self, values: Vector<T, N>) -> Self {
        let rounding = 8.0 * T::EPSILON * values.abs().max_element();
        let value = |k: i32| if values[k].abs() > rounding { values[k] } else { 0.0 };
        let over_sizes = |entry: T, p: i32, q: i32| {
            let sizes = value(p).abs() + value(q).abs();
            if sizes > 0.0 { entry / sizes } else { 0.0 }
        };
        let image = self.symmetric_part().times(vectors);
        let change = Self::tabulate(|p, q| Self::sum_of(|k| vectors[[k, p]] * image[[k, q]]).change());
        let first = Self::tabulate(|p, q| (change[[p, q]] * over_sizes(value(p) + value(q), p, q)).change());
        let both = Self::tabulate(|p, q| {
            let second = Self::sum_of(|k| change[[p, k]] * change[[k, q]] - first[[p, k]] * first[[k, q]]);
            0.5 * (change[[p, q]] + first[[p, q]] + over_sizes(second, p, q))
        });
        let half = vectors.times(both);
        Self::tabulate(|row, col| Self::sum_of(|k| half[[row, k]] * vectors[[col, k]]))
    }
}

/// A symmetric matrix with entries of at most about 1, as `basis * t * basis.transpose()` for a tridiagonal `t`.
///
/// No index depends on the numbers, so threads side by side in a vector need no gathers.
struct Tridiagonal<T, const N: usize> {
    basis: Matrix<T, N, N>,
    diagonal: Vector<T, N>,
    /// The entry under each of the diagonal's. The last is 0.
    below: Vector<T, N>,
}

impl<T: Float, const N: usize> Tridiagonal<T, N> {
    /// By a Householder reflection for each column.
    fn reduce(mut m: Matrix<T, N, N>) -> Self {
        let mut basis = Matrix::<T, N, N>::tabulate(|row, col| T::from(row == col));
        let mut diagonal = Vector::<T, N>::ZERO;
        let mut below = Vector::<T, N>::ZERO;
        for k in 0..N - 1 {
            let mut normal = m[k];
            let mut squares = T::ZERO;
            for row in k + 2..N { squares += normal[row] * normal[row]; }
            let head = normal[k + 1];
            let length = (squares + head * head).sqrt().copysign(head);
            let is_clear = squares < Self::negligible() * Self::negligible();
            diagonal[k] = normal[k];
            below[k] = if is_clear { head } else { -length };
            normal[k + 1] = head + length;
            // Two over the normal's squared length.
            let weight = if is_clear { 0.0 } else { 1.0 / (length * (head + length)) };

            let mut image = Vector::<T, N>::ZERO;
            let mut overlap = T::ZERO;
            for col in k + 1..N {
                let mut along = T::ZERO;
                for row in k + 1..N { along += m[[row, col]] * normal[row]; }
                image[col] = weight * along;
                overlap += image[col] * normal[col];
            }
            for row in k + 1..N { image[row] -= 0.5 * weight * overlap * normal[row]; }
            for col in k + 1..N {
                for row in k + 1..N { m[[row, col]] -= normal[row] * image[col] + image[row] * normal[col]; }
            }
            for row in 1..N {
                let mut along = T::ZERO;
                for col in k + 1..N { along += basis[[row, col]] * normal[col]; }
                for col in k + 1..N { basis[[row, col]] -= weight * along * normal[col]; }
            }
        }
        diagonal[N - 1] = m[[N - 1, N - 1]];
        Self { basis, diagonal, below }
    }

    /// Small enough to drop, and large enough that its square does not vanish.
    fn negligible() -> T { T::EPSILON * T::EPSILON }

    /// The eigenvectors and the eigenvalues, in no order. The values are NaN unless the matrix is finite.
    fn eigen(mut self) -> (Matrix<T, N, N>, Vector<T, N>) {
        let poison = if self.diagonal.is_finite() && self.below.is_finite() { 0.0 } else { T::NAN };
        let mut last = N - 1;
        while last > 0 {
            let mut steps = 0;
            while self.below[last - 1].abs() > T::EPSILON && steps < MOST_QR_STEPS {
                self.qr_step(last);
                steps += 1;
            }
            last -= 1;
        }
        (self.basis, self.diagonal + poison)
    }

    /// One step of the QR algorithm on the rows up to `last`, with Wilkinson's shift. The shift is explicit, so the step
    /// goes on past a zero below the diagonal, and need not search for one.
    fn qr_step(&mut self, last: i32) {
        let coupling = self.below[last - 1];
        let shift = self.diagonal[last] + coupling * jacobi_tangent(self.diagonal[last - 1], self.diagonal[last], coupling);
        let mut pivot = self.diagonal[0] - shift;
        let mut cos = T::ONE;
        let mut sin = T::ZERO;
        for k in 0..last {
            let is_split = self.below[k].abs() < Self::negligible();
            let below = if is_split { 0.0 } else { self.below[k] };
            let length = if is_split { pivot } else { (pivot * pivot + below * below).sqrt() };
            let above = cos * below;
            let own = cos * pivot;
            let next = self.diagonal[k + 1] - shift;
            if k > 0 { self.below[k - 1] = sin * length; }
            cos = if is_split { 1.0 } else { pivot / length };
            sin = if is_split { 0.0 } else { below / length };
            self.diagonal[k] = own + sin * (cos * above + sin * next) + shift;
            pivot = cos * next - sin * above;
            for row in 0..N {
                let first = self.basis[[row, k]];
                let second = self.basis[[row, k + 1]];
                self.basis[[row, k]] = cos * first + sin * second;
                self.basis[[row, k + 1]] = cos * second - sin * first;
            }
        }
        self.below[last - 1] = sin * pivot;
        self.diagonal[last] = cos * pivot + shift;
    }
}
