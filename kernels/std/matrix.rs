//! Matrices
//!
//! Fields `x_axis` to `w_axis` and `m[[row, col]]` are part of the language.

impl<T, const R: usize, const C: usize> Matrix<T, R, C> {
    pub fn from_cols_array(entries: [T; R * C]) -> Self {
        let mut m = Self::ZERO;
        for k in 0..R * C { m[[k % R, k / R]] = entries[k]; }
        m
    }

    pub fn to_cols_array(self) -> [T; R * C] {
        let mut entries = [T::ZERO; R * C];
        for k in 0..R * C { entries[k] = self[[k % R, k / R]]; }
        entries
    }

    pub fn from_cols_array_2d(columns: [[T; R]; C]) -> Self {
        let mut m = Self::ZERO;
        for col in 0..C { m[col] = Vector::<T, R>::from_array(columns[col]); }
        m
    }

    pub fn to_cols_array_2d(self) -> [[T; R]; C] {
        let mut columns = [[T::ZERO; R]; C];
        for col in 0..C { columns[col] = self[col].to_array(); }
        columns
    }

    pub fn from_rows_array(entries: [T; R * C]) -> Self { Matrix::<T, C, R>::from_cols_array(entries).transpose() }
    pub fn to_rows_array(self) -> [T; R * C] { self.transpose().to_cols_array() }
    pub fn from_cols_slice<const M: usize>(a: &[T; M]) -> Self { Self::from_cols_array(a.first_of::<{ R * C }>()) }
    pub fn from_rows_slice<const M: usize>(a: &[T; M]) -> Self { Self::from_rows_array(a.first_of::<{ R * C }>()) }
    pub fn write_cols_to_slice<const M: usize>(self, a: &mut [T; M]) { a.overwrite_start(self.to_cols_array()); }
    pub fn col<I: Integer>(self, index: I) -> Vector<T, R> { self[index] }

    pub fn row<I: Integer>(self, index: I) -> Vector<T, C> {
        let mut row = Vector::<T, C>::ZERO;
        for col in 0..C { row[col] = self[[index, col]]; }
        row
    }

    pub fn set_row<I: Integer>(&mut self, index: I, row: Vector<T, C>) {
        for col in 0..C { self[[index, col]] = row[col]; }
    }

    pub fn transpose(self) -> Matrix<T, C, R> {
        let mut m = Matrix::<T, C, R>::ZERO;
        for col in 0..C {
            for row in 0..R { m[[col, row]] = self[[row, col]]; }
        }
        m
    }

    fn without<I: Integer, J: Integer>(self, col: I, row: J) -> Matrix<T, { R - 1 }, { C - 1 }> {
        assert!(col >= 0 && col < C && row >= 0 && row < R, "the matrix has no column {} and row {}", col, row);
        let mut m = Matrix::<T, { R - 1 }, { C - 1 }>::ZERO;
        for c in 0..C - 1 {
            let kept = if c < col { self[c] } else { self[c + 1] };
            for r in 0..R - 1 { m[[r, c]] = if r < row { kept[r] } else { kept[r + 1] }; }
        }
        m
    }
}

impl<T, const R: usize> Matrix<T, R, 2> {
    pub fn from_cols(x: Vector<T, R>, y: Vector<T, R>) -> Self {
        Self::from_cols_array_2d([x.to_array(), y.to_array()])
    }
}

impl<T, const R: usize> Matrix<T, R, 3> {
    pub fn from_cols(x: Vector<T, R>, y: Vector<T, R>, z: Vector<T, R>) -> Self {
        Self::from_cols_array_2d([x.to_array(), y.to_array(), z.to_array()])
    }
}

impl<T, const R: usize> Matrix<T, R, 4> {
    pub fn from_cols(x: Vector<T, R>, y: Vector<T, R>, z: Vector<T, R>, w: Vector<T, R>) -> Self {
        Self::from_cols_array_2d([x.to_array(), y.to_array(), z.to_array(), w.to_array()])
    }
}

impl<T, const C: usize> Matrix<T, 2, C> {
    pub fn from_rows(x: Vector<T, C>, y: Vector<T, C>) -> Self { Matrix::<T, C, 2>::from_cols(x, y).transpose() }
}

impl<T, const C: usize> Matrix<T, 3, C> {
    pub fn from_rows(x: Vector<T, C>, y: Vector<T, C>, z: Vector<T, C>) -> Self {
        Matrix::<T, C, 3>::from_cols(x, y, z).transpose()
    }
}

impl<T, const C: usize> Matrix<T, 4, C> {
    pub fn from_rows(x: Vector<T, C>, y: Vector<T, C>, z: Vector<T, C>, w: Vector<T, C>) -> Self {
        Matrix::<T, C, 4>::from_cols(x, y, z, w).transpose()
    }
}

impl<T: Number, const R: usize, const C: usize> Matrix<T, R, C> {
    pub fn add(mut self, rhs: Self) -> Self {
        for col in 0..C { for row in 0..R { self[[row, col]] += rhs[[row, col]]; } }
        self
    }

    pub fn sub(mut self, rhs: Self) -> Self {
        for col in 0..C { for row in 0..R { self[[row, col]] -= rhs[[row, col]]; } }
        self
    }

    pub fn mul(mut self, rhs: T) -> Self { for col in 0..C { for row in 0..R { self[[row, col]] *= rhs; } } self }
    pub fn div(mut self, rhs: T) -> Self { for col in 0..C { for row in 0..R { self[[row, col]] /= rhs; } } self }

    pub fn mul(self, rhs: Vector<T, C>) -> Vector<T, R> {
        let mut sum = Vector::<T, R>::ZERO;
        for row in 0..R { sum[row] = self[[row, 0]] * rhs[0]; }
        for col in 1..C {
            let factor = rhs[col];
            for row in 0..R { sum[row] += self[[row, col]] * factor; }
        }
        sum
    }

    // With `mut`, a large `self` is copied from its array once, and not gathered from there for every column.
    pub fn mul<const K: usize>(mut self, rhs: Matrix<T, C, K>) -> Matrix<T, R, K> {
        let mut product = Matrix::<T, R, K>::ZERO;
        for col in 0..K { product[col] = self * rhs[col]; }
        product
    }

    pub fn mul_scalar(self, rhs: T) -> Self { self * rhs }
    pub fn div_scalar(self, rhs: T) -> Self { self / rhs }

    pub fn mul_diagonal_scale(mut self, scale: Vector<T, C>) -> Self {
        for col in 0..C { self[col] *= scale[col]; }
        self
    }

    fn dot_columns(self, rhs: Vector<T, R>) -> Vector<T, C> {
        let mut dots = Vector::<T, C>::ZERO;
        for col in 0..C { dots[col] = self[col].dot(rhs); }
        dots
    }

    fn entries(self) -> Vector<T, { R * C }> { Vector::<T, { R * C }>::from_array(self.to_cols_array()) }
}

impl<T: Number> T {
    pub fn mul<const R: usize, const C: usize>(self, rhs: Matrix<T, R, C>) -> Matrix<T, R, C> { rhs * self }

    pub fn div<const R: usize, const C: usize>(self, rhs: Matrix<T, R, C>) -> Matrix<T, R, C> {
        Matrix::<T, R, C>::from_cols_array((self / rhs.entries()).to_array())
    }
}

impl<T: Signed, const R: usize, const C: usize> Matrix<T, R, C> {
    pub fn neg(mut self) -> Self { for col in 0..C { self[col] = -self[col]; } self }
    pub fn abs(mut self) -> Self { for col in 0..C { self[col] = self[col].abs(); } self }
}

impl<T: Float, const R: usize, const C: usize> Matrix<T, R, C> {
    pub const NAN: Self = Self::from_cols_array([T::NAN; R * C]);

    pub fn recip(self) -> Self { T::ONE / self }
    pub fn is_nan(self) -> bool { self.entries().is_nan() }
    pub fn is_finite(self) -> bool { self.entries().is_finite() }
    pub fn abs_diff_eq(self, rhs: Self, tolerance: T) -> bool { self.entries().abs_diff_eq(rhs.entries(), tolerance) }
}

impl<T: Number, const N: usize> Matrix<T, N, N> {
    pub const IDENTITY: Self = Self::from_diagonal(Vector::<T, N>::ONE);

    pub fn from_diagonal(diagonal: Vector<T, N>) -> Self {
        let mut m = Self::ZERO;
        for k in 0..N { m[[k, k]] = diagonal[k]; }
        m
    }

    pub fn diagonal(self) -> Vector<T, N> {
        let mut diagonal = self[0];
        for k in 1..N { diagonal[k] = self[[k, k]]; }
        diagonal
    }

    /// Beyond glam: the sum of the diagonal.
    pub fn trace(self) -> T {
        let mut sum = self[[0, 0]];
        for k in 1..N { sum += self[[k, k]]; }
        sum
    }

    /// Beyond glam: at any size. Above 4 by 4 it needs floats, and eliminates with pivoting, as does `inverse`.
    pub fn determinant(self) -> T {
        if N == 1 { return self[[0, 0]]; }
        if !intrinsic::is_float::<T>() {
            compile_error!("a determinant above 4 by 4 needs floats: convert the matrix with `as`");
        }
        intrinsic::derive(self.eliminate().0, self.smooth_determinant())
    }

    /// A singular matrix has a slope too, so no pivot that vanishes may be divided by. Full pivoting leaves those for
    /// the last 3 by 3 block, whose determinant is a polynomial.
    fn smooth_determinant(mut self) -> T {
        let mut product = T::ONE;
        for k in 0..N - 3 {
            let (pivot_row, pivot_col) = self.largest_entry_from(k);
            self.swap_columns(k, pivot_col);
            for col in k..N { (self[[k, col]], self[[pivot_row, col]]) = (self[[pivot_row, col]], self[[k, col]]); }
            let pivot = self[[k, k]];
            product *= if (pivot_row == k) == (pivot_col == k) { pivot } else { -pivot };
            for col in k + 1..N {
                let factor = self[[k, col]] / if pivot == T::ZERO { T::ONE } else { pivot };
                for row in k + 1..N { self[[row, col]] -= self[[row, k]] * factor; }
            }
        }
        let mut last = Matrix::<T, 3, 3>::ZERO;
        for col in 0..3 { for row in 0..3 { last[[row, col]] = self[[N - 3 + row, N - 3 + col]]; } }
        product * last.determinant()
    }

    /// The row and the column of the entry of greatest size, among the rows and columns from `first` on.
    fn largest_entry_from(self, first: i32) -> (i32, i32) {
        let mut largest = T::ZERO;
        let mut position = (first, first);
        for col in first..N {
            for row in first..N {
                if self[[row, col]].abs() > largest { (largest, position) = (self[[row, col]].abs(), (row, col)); }
            }
        }
        position
    }

    /// The determinant and the inverse, by Gauss-Jordan elimination on the columns.
    fn eliminate(mut self) -> (T, Self) {
        let mut inverse = Self::from_diagonal(Vector::<T, N>::ONE);
        let mut determinant = T::ONE;
        for k in 0..N {
            for col in k + 1..N {
                let (rival, pivot) = (self[[k, col]], self[[k, k]]);
                if rival.abs() > pivot.abs() {
                    self.swap_columns(k, col);
                    inverse.swap_columns(k, col);
                    determinant = -determinant;
                }
            }
            let pivot = self[[k, k]];
            determinant *= pivot;
            // A singular matrix has the determinant 0, not NaN.
            let divisor = if pivot == T::ZERO { T::ONE } else { pivot };
            for row in 0..N {
                self[[row, k]] /= divisor;
                inverse[[row, k]] /= pivot;
            }
            for col in 0..N {
                if col != k {
                    let factor = self[[k, col]];
                    for row in 0..N {
                        self[[row, col]] -= self[[row, k]] * factor;
                        inverse[[row, col]] -= inverse[[row, k]] * factor;
                    }
                }
            }
        }
        (determinant, inverse)
    }

    fn swap_columns(&mut self, a: i32, b: i32) {
        for row in 0..N { (self[[row, a]], self[[row, b]]) = (self[[row, b]], self[[row, a]]); }
    }
}

impl<T: Float, const N: usize> Matrix<T, N, N> {
    pub fn inverse(self) -> Self { self.eliminate().1 }

    pub fn inverse_or_zero(self) -> Self {
        let inverse = self.inverse();
        if inverse.is_finite() { inverse } else { Self::ZERO }
    }
}

impl<T: Number> Matrix<T, 2, 2> {
    pub fn determinant(self) -> T { self[[0, 0]] * self[[1, 1]] - self[[1, 0]] * self[[0, 1]] }
    pub fn mul_vec2(self, rhs: Vector<T, 2>) -> Vector<T, 2> { self * rhs }
    pub fn mul_transpose_vec2(self, rhs: Vector<T, 2>) -> Vector<T, 2> { self.dot_columns(rhs) }
    pub fn mul_mat2(self, rhs: Self) -> Self { self * rhs }
    pub fn add_mat2(self, rhs: Self) -> Self { self + rhs }
    pub fn sub_mat2(self, rhs: Self) -> Self { self - rhs }
}

impl<T: Number> Matrix<T, 3, 3> {
    pub fn determinant(self) -> T { self[0].dot(self[1].cross(self[2])) }
    pub fn mul_vec3(self, rhs: Vector<T, 3>) -> Vector<T, 3> { self * rhs }
    pub fn mul_transpose_vec3(self, rhs: Vector<T, 3>) -> Vector<T, 3> { self.dot_columns(rhs) }
    pub fn mul_mat3(self, rhs: Self) -> Self { self * rhs }
    pub fn add_mat3(self, rhs: Self) -> Self { self + rhs }
    pub fn sub_mat3(self, rhs: Self) -> Self { self - rhs }
}

impl<T: Number> Matrix<T, 4, 4> {
    pub fn determinant(self) -> T { self[0].dot(Self::cofactors(self[1], self[2], self[3])) }
    pub fn mul_vec4(self, rhs: Vector<T, 4>) -> Vector<T, 4> { self * rhs }
    pub fn mul_transpose_vec4(self, rhs: Vector<T, 4>) -> Vector<T, 4> { self.dot_columns(rhs) }
    pub fn mul_mat4(self, rhs: Self) -> Self { self * rhs }
    pub fn add_mat4(self, rhs: Self) -> Self { self + rhs }
    pub fn sub_mat4(self, rhs: Self) -> Self { self - rhs }

    /// The cofactors of a first column beside these three.
    fn cofactors(a: Vector<T, 4>, b: Vector<T, 4>, c: Vector<T, 4>) -> Vector<T, 4> {
        let first = a.yxxx() * (b.zzyy() * c.wwwz() - b.wwwz() * c.zzyy());
        let second = a.zzyy() * (b.yxxx() * c.wwwz() - b.wwwz() * c.yxxx());
        let third = a.wwwz() * (b.yxxx() * c.zzyy() - b.zzyy() * c.yxxx());
        let minus = T::ZERO - T::ONE;
        (first - second + third) * Vector::<T, 4>::new(T::ONE, minus, T::ONE, minus)
    }
}

impl<T: Float> Matrix<T, 2, 2> {
    pub fn inverse(self) -> Self {
        Self::from_cols_array([self[[1, 1]], -self[[1, 0]], -self[[0, 1]], self[[0, 0]]]) * self.determinant().recip()
    }
}

impl<T: Float> Matrix<T, 3, 3> {
    pub fn inverse(self) -> Self {
        let (x, y, z) = (self[0], self[1], self[2]);
        Self::from_rows(y.cross(z), z.cross(x), x.cross(y)) * self.determinant().recip()
    }
}

impl<T: Float> Matrix<T, 4, 4> {
    pub fn inverse(self) -> Self {
        let (x, y, z, w) = (self[0], self[1], self[2], self[3]);
        let (upper, lower) = (Self::cofactors(y, z, w), Self::cofactors(x, y, w));
        Self::from_rows(upper, -Self::cofactors(x, z, w), lower, -Self::cofactors(x, y, z)) * x.dot(upper).recip()
    }
}
