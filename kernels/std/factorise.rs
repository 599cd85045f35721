//! Linear systems and factors of matrices of any size
//!
//! They are smooth wherever their pivots stay the same, so their derivatives are those of the arithmetic.

impl<T: Float, const N: usize> Matrix<T, N, N> {
    /// Beyond glam: `x` with `self * x == b`, by elimination with partial pivoting. It is not finite if a pivot is 0.
    pub fn solve(self, b: Vector<T, N>) -> Vector<T, N> {
        let mut column = Matrix::<T, N, 1>::ZERO;
        column[0] = b;
        self.solve(column)[0]
    }

    pub fn solve<const K: usize>(mut self, mut b: Matrix<T, N, K>) -> Matrix<T, N, K> {
        for k in 0..N {
            let pivot_row = self.largest_in_column(k);
            // Indexing by `pivot_row` would take a small matrix out of its registers, and need gathers for a large one.
            for row in k + 1..N {
                if row == pivot_row {
                    self.swap_rows(k, row, k);
                    b.swap_rows(k, row, 0);
                }
            }
            for row in k + 1..N {
                let factor = self[[row, k]] / self[[k, k]];
                for col in k + 1..N { self[[row, col]] -= factor * self[[k, col]]; }
                for col in 0..K { b[[row, col]] -= factor * b[[k, col]]; }
            }
        }
        for k in (0..N).rev() {
            for col in 0..K {
                let known = b[[k, col]] / self[[k, k]];
                b[[k, col]] = known;
                for row in 0..k { b[[row, col]] -= self[[row, k]] * known; }
            }
        }
        b
    }

    /// Beyond glam: the lower triangular `l` with `self == l * l.transpose()`. It reads only the lower triangle, and has a
    /// NaN if that is not of a positive definite matrix.
    pub fn cholesky(mut self) -> Self {
        for col in 0..N {
            for k in 0..col {
                let factor = self[[col, k]];
                for row in col..N { self[[row, col]] -= self[[row, k]] * factor; }
                self[[k, col]] = 0.0;
            }
            let square = self[[col, col]];
            let root = if square == 0.0 { T::NAN } else { square.sqrt() };
            self[[col, col]] = root;
            for row in col + 1..N { self[[row, col]] /= root; }
        }
        self
    }

    /// The row of the entry of greatest size, on the diagonal or below it.
    fn largest_in_column(self, col: i32) -> i32 {
        let mut largest = self[[col, col]].abs();
        let mut position = col;
        for row in col + 1..N {
            let size = self[[row, col]].abs();
            position = if size > largest { row } else { position };
            largest = largest.max(size);
        }
        position
    }
}

impl<T: Float, const R: usize, const C: usize> Matrix<T, R, C> {
    /// Beyond glam: `(q, r)` with `self == q * r`, by Householder reflections. The columns of `q` are orthonormal, and `r`
    /// is upper triangular, with no negative number on its diagonal.
    pub fn qr(mut self) -> (Matrix<T, R, { R.min(C) }>, Matrix<T, { R.min(C) }, C>) {
        let mut normals = Matrix::<T, R, { R.min(C) }>::ZERO;
        let size = normals.column_count();
        for k in 0..size {
            normals.aim_mirror(self, k);
            self.reflect(normals, k);
        }
        let mut q = Matrix::<T, R, { R.min(C) }>::ZERO;
        let mut r = Matrix::<T, { R.min(C) }, C>::ZERO;
        for k in (0..size).rev() {
            let sign = if self[[k, k]] < 0.0 { -T::ONE } else { T::ONE };
            for col in k..C { r[[k, col]] = self[[k, col]] * sign; }
            q[[k, k]] = sign;
            q.reflect(normals, k);
        }
        (q, r)
    }

    fn column_count(self) -> i32 { C }

    fn swap_rows(&mut self, a: i32, b: i32, first_col: i32) {
        for col in first_col..C { (self[[a, col]], self[[b, col]]) = (self[[b, col]], self[[a, col]]); }
    }

    /// Sets column `k` to the normal of the mirror that clears that column of `m` below the diagonal. Its entry on the
    /// diagonal is half of its squared length, or 0 if there is nothing to reflect.
    fn aim_mirror<const K: usize>(&mut self, m: Matrix<T, R, K>, k: i32) {
        // Scaling keeps the squares from overflowing or vanishing, and the normal does not depend on it.
        let mut scale = T::MIN_POSITIVE;
        for row in k..R { scale = scale.max(m[[row, k]].abs()); }
        scale = scale.frozen();
        let mut squares = T::ZERO;
        for row in k..R {
            let entry = m[[row, k]] / scale;
            self[[row, k]] = entry;
            squares += entry * entry;
        }
        if squares != 0.0 {
            let length = squares.sqrt().copysign(self[[k, k]]);
            for row in k..R { self[[row, k]] /= length; }
            self[[k, k]] += 1.0;
        }
    }

    /// Reflects the columns from `k` on in the mirror that `aim_mirror` has put in column `k` of `normals`.
    fn reflect<const K: usize>(&mut self, normals: Matrix<T, R, K>, k: i32) {
        let half_square = normals[[k, k]];
        let divisor = if half_square == 0.0 { T::ONE } else { half_square };
        for col in k..C {
            let mut along = T::ZERO;
            for row in k..R { along += normals[[row, k]] * self[[row, col]]; }
            along /= divisor;
            for row in k..R { self[[row, col]] -= normals[[row, k]] * along; }
        }
    }
}
