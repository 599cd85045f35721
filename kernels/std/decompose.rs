//! Singular values and eigenvalues
//!
//! They use Jacobi rotations, so they hold for singular matrices and for repeated values. `svd` and `polar` take 2 by 2 and
//! 3 by 3 matrices, and `symmetric_eigen` any size.

impl<T: Float, const N: usize> Matrix<T, N, N> {
    /// Beyond glam: `(u, sigma, v)`, with `self == u * diag(sigma) * v.transpose()`. `u` and `v` are rotations.
    /// `sigma` falls in size, and only its last value can be negative: it has the sign of the determinant.
    pub fn svd(self) -> (Self, Vector<T, N>, Self) {
        let m = self.without_shadow();
        let (u, sigma, v) = m.frozen_svd();
        if intrinsic::differentiates() { m.with_svd_rules(u, sigma, v) } else { (u, sigma, v) }
    }

    /// Beyond glam: `(r, s)`, with `self == r * s`. `r` is the nearest rotation, and `s` is symmetric.
    pub fn polar(self) -> (Self, Self) {
        let m = self.without_shadow();
        let (u, sigma, v) = m.frozen_svd();
        let r = intrinsic::derive(u * v.transpose(), m.rotation_model(u, sigma, v));
        let s = (v.mul_diagonal_scale(sigma) * v.transpose()).symmetric_part();
        (r, intrinsic::derive(s, (r.transpose() * m).symmetric_part()))
    }

    /// Beyond glam: `(vectors, values)` of the symmetric part. The values rise, and the vectors are the columns of a
    /// rotation.
    pub fn symmetric_eigen(self) -> (Self, Vector<T, N>) {
        let m = self.without_shadow();
        let (unit, scale) = m.scaled_to_unit();
        let (vectors, values) = unit.symmetric_part().eigen_of_unit();
        let vectors = Self::tabulate(|row, col| (vectors[[row, col]] as T).frozen());
        let values = intrinsic::derive((values * scale) as Vector<T, N>, Vector::<T, N>::ZERO);
        if intrinsic::differentiates() { m.with_eigen_rules(vectors, values) } else { (vectors, values) }
    }

    /// As one loop, this is unrolled only for the smallest matrices. It also keeps a large one from being split into scalars.
    fn tabulate(entry: impl Fn(i32, i32) -> T) -> Self {
        let mut m = Self::ZERO;
        for at in 0..N * N { m[[at % N, at / N]] = entry(at % N, at / N); }
        m
    }

    /// The shadow of an earlier decomposition cannot follow the iterations, so it hands over its derivative here.
    fn without_shadow(self) -> Self {
        if !intrinsic::differentiates() { return self; }
        Self::tabulate(|row, col| {
            let entry = self[[row, col]];
            intrinsic::shadow(entry, entry)
        })
    }

    fn frozen_svd(self) -> (Self, Vector<T, N>, Self) {
        if N < 2 || N > 3 {
            compile_error!("`svd` and `polar` take 2 by 2 and 3 by 3 matrices");
        }
        let (unit, scale) = self.scaled_to_unit();
        let (u, sigma, v) = unit.svd_of_unit();
        let found = (u as Self, (sigma * scale) as Vector<T, N>, v as Self);
        intrinsic::derive(found, (Self::ZERO, Vector::<T, N>::ZERO, Self::ZERO))
    }

    /// With a largest entry of 1, no square overflows, and those that vanish do not matter.
    fn scaled_to_unit(self) -> (Matrix<T::Wide, N, N>, T::Wide) {
        let mut largest = T::Wide::MIN_POSITIVE;
        for at in 0..N * N { largest = self[[at % N, at / N]].wide().abs().greater(largest); }
        let scale = largest.limited(T::Wide::MIN_POSITIVE, T::Wide::MIN_POSITIVE.recip());
        (Matrix::<T::Wide, N, N>::tabulate(|row, col| self[[row, col]].wide().frozen() / scale.frozen()), scale)
    }

    fn symmetric_part(self) -> Self { Self::tabulate(|row, col| self[[row, col]] * 0.5 + self[[col, row]] * 0.5) }

    /// Rotates pairs of columns until all are orthogonal. Their lengths are then the singular values.
    fn svd_of_unit(mut self) -> (Self, Vector<T, N>, Self) {
        let tolerance = 4.0 * T::EPSILON * T::EPSILON;
        let (mut v, mut sweeps) = (Self::IDENTITY, 0);
        loop {
            let mut turned = false;
            for p in 0..N - 1 {
                for q in p + 1..N {
                    let (pp, qq, pq) = (self[p].length_squared(), self[q].length_squared(), self[p].dot(self[q]));
                    if pq * pq > tolerance * (pp * qq).max(tolerance / 256.0) {
                        let tan = jacobi_tangent(pp, qq, pq);
                        self.turn_columns(p, q, tan);
                        v.turn_columns(p, q, tan);
                        turned = true;
                    }
                }
            }
            sweeps += 1;
            if !turned || sweeps == MOST_JACOBI_SWEEPS { break; }
        }
        let mut sigma = Vector::<T, N>::ZERO;
        for k in 0..N { sigma[k] = self[k].length(); }
        for p in 0..N - 1 {
            for q in p + 1..N {
                if sigma[q] > sigma[p] {
                    (sigma[p], sigma[q]) = (sigma[q], sigma[p]);
                    self.exchange_columns(p, q);
                    v.exchange_columns(p, q);
                }
            }
        }
        let u = self.rotation_along_columns();
        if u[N - 1].dot(self[N - 1]) < 0.0 { sigma[N - 1] = -sigma[N - 1]; }
        (u, sigma, v)
    }

    fn eigen_of_unit(mut self) -> (Self, Vector<T, N>) {
        // A NaN off the diagonal is never rotated onto it.
        let mut is_finite = true;
        for at in 0..N * N { is_finite &= self[[at % N, at / N]].is_finite(); }
        let poison = if is_finite { 0.0 } else { T::NAN };
        let mut vectors = Self::tabulate(|row, col| T::from(row == col));
        let mut sweeps = 0;
        loop {
            let mut turned = false;
            for pair in 0..N * N {
                let (p, q) = (pair / N, pair % N);
                if p < q && self[[p, q]].abs() > T::EPSILON / 16.0 {
                    let (pp, qq, pq) = (self[[p, p]], self[[q, q]], self[[p, q]]);
                    let tan = jacobi_tangent(pp, qq, pq);
                    self.turn_columns(p, q, tan);
                    (self[[p, p]], self[[q, q]]) = (pp - tan * pq, qq + tan * pq);
                    (self[[p, q]], self[[q, p]]) = (0.0, 0.0);
                    for k in 0..N { (self[[p, k]], self[[q, k]]) = (self[[k, p]], self[[k, q]]); }
                    vectors.turn_columns(p, q, tan);
                    turned = true;
                }
            }
            sweeps += 1;
            if !turned || sweeps == MOST_JACOBI_SWEEPS + N / 4 { break; }
        }
        let mut values = self.diagonal() + poison;
        for pair in 0..N * N {
            let (p, q) = (pair / N, pair % N);
            if p < q && values[q] < values[p] {
                (values[p], values[q]) = (values[q], values[p]);
                vectors.exchange_columns(p, q);
            }
        }
        (vectors, values)
    }

    fn turn_columns(&mut self, p: i32, q: i32, tan: T) {
        let cos = 1.0 / (1.0 + tan * tan).sqrt();
        let sin = cos * tan;
        for row in 0..N {
            let (first, second) = (self[[row, p]], self[[row, q]]);
            self[[row, p]] = first * cos - second * sin;
            self[[row, q]] = first * sin + second * cos;
        }
    }

    /// A quarter turn, which keeps the determinant.
    fn exchange_columns(&mut self, p: i32, q: i32) {
        for row in 0..N { (self[[row, p]], self[[row, q]]) = (self[[row, q]], -self[[row, p]]); }
    }
}

impl<T: Float> Matrix<T, 2, 2> {
    /// Of orthogonal columns, the longest first.
    fn rotation_along_columns(self) -> Self {
        let x = self[0].normalize_or(Vector::<T, 2>::X);
        Self::from_cols(x, x.perp())
    }
}

impl<T: Float> Matrix<T, 3, 3> {
    fn rotation_along_columns(self) -> Self {
        let x = self[0].normalize_or(Vector::<T, 3>::X);
        let rest = self[1].reject_from_normalized(x);
        // Any shorter, and its direction may be rounding noise.
        let y = if rest.length() > T::EPSILON { rest.normalize() } else { x.any_orthonormal_vector() };
        Self::from_cols(x, y, x.cross(y))
    }
}

/// Convergence is quadratic, so about five are used. Large matrices take a few more.
const MOST_JACOBI_SWEEPS: i32 = 16;

/// The tangent of the smaller turn that makes the symmetric matrix `[[pp, pq], [pq, qq]]` diagonal.
fn jacobi_tangent<T: Float>(pp: T, qq: T, pq: T) -> T {
    let half_gap = 0.5 * (qq - pp);
    pq / (half_gap + (half_gap * half_gap + pq * pq).sqrt().copysign(half_gap))
}
