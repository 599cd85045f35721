//! Matrices as transforms

impl<T: Float, const N: usize> Matrix<T, N, N> {
    /// One size up, as a transform of homogeneous coordinates.
    fn translated(self, translation: Vector<T, N>) -> Matrix<T, { N + 1 }, { N + 1 }> {
        let mut m = Matrix::<T, { N + 1 }, { N + 1 }>::ZERO;
        for col in 0..N { m[col] = self[col].extend(0.0); }
        m[N] = translation.extend(1.0);
        m
    }

    fn homogeneous(self) -> Matrix<T, { N + 1 }, { N + 1 }> { self.translated(Vector::<T, N>::ZERO) }
    fn linear_part(self) -> Matrix<T, { N - 1 }, { N - 1 }> { self.without(N - 1, N - 1) }
}

impl<T: Float> Matrix<T, 2, 2> {
    pub fn from_angle(angle: T) -> Self {
        let x = Vector::<T, 2>::from_angle(angle);
        Self::from_cols(x, x.perp())
    }

    pub fn from_scale_angle(scale: Vector<T, 2>, angle: T) -> Self { Self::from_angle(angle).mul_diagonal_scale(scale) }
    pub fn from_mat3(m: Matrix<T, 3, 3>) -> Self { m.linear_part() }
    pub fn from_mat3_minor<I: Integer, J: Integer>(m: Matrix<T, 3, 3>, col: I, row: J) -> Self { m.without(col, row) }
}

impl<T: Float> Matrix<T, 3, 3> {
    pub fn from_mat2(m: Matrix<T, 2, 2>) -> Self { m.homogeneous() }
    pub fn from_mat4(m: Matrix<T, 4, 4>) -> Self { m.linear_part() }
    pub fn from_mat4_minor<I: Integer, J: Integer>(m: Matrix<T, 4, 4>, col: I, row: J) -> Self { m.without(col, row) }

    pub fn from_quat(q: Quaternion<T>) -> Self {
        let twice = q.xyz() + q.xyz();
        let (x, y, z, w) = (twice * q.x, twice * q.y, twice * q.z, twice * q.w);
        Self::from_cols_array_2d([
            [1.0 - (y.y + z.z), x.y + w.z, x.z - w.y],
            [x.y - w.z, 1.0 - (x.x + z.z), y.z + w.x],
            [x.z + w.y, y.z - w.x, 1.0 - (x.x + y.y)],
        ])
    }

    pub fn from_axis_angle(axis: Vector<T, 3>, angle: T) -> Self {
        let (sin, cos) = angle.sin_cos();
        // Both are `1 - cos`, which cancels for a small angle.
        let versine = if cos > 0.9 { sin * sin / (1.0 + cos) } else { 1.0 - cos };
        let along = axis.outer(axis) * versine;
        let across = axis * sin;
        along + Self::from_cols_array([cos, across.z, -across.y, -across.z, cos, across.x, across.y, -across.x, cos])
    }

    pub fn from_rotation_x(angle: T) -> Self {
        let (sin, cos) = angle.sin_cos();
        Self::from_cols_array_2d([[1.0, 0.0, 0.0], [0.0, cos, sin], [0.0, -sin, cos]])
    }

    pub fn from_rotation_y(angle: T) -> Self {
        let (sin, cos) = angle.sin_cos();
        Self::from_cols_array_2d([[cos, 0.0, -sin], [0.0, 1.0, 0.0], [sin, 0.0, cos]])
    }

    pub fn from_rotation_z(angle: T) -> Self { Self::from_angle(angle) }
    pub fn from_angle(angle: T) -> Self { Matrix::<T, 2, 2>::from_angle(angle).homogeneous() }
    pub fn from_scale(scale: Vector<T, 2>) -> Self { Self::from_diagonal(scale.extend(1.0)) }
    pub fn from_translation(translation: Vector<T, 2>) -> Self { Matrix::<T, 2, 2>::IDENTITY.translated(translation) }

    pub fn from_scale_angle_translation(scale: Vector<T, 2>, angle: T, translation: Vector<T, 2>) -> Self {
        Matrix::<T, 2, 2>::from_scale_angle(scale, angle).translated(translation)
    }

    pub fn transform_vector2(self, rhs: Vector<T, 2>) -> Vector<T, 2> { self.linear_part() * rhs }
    pub fn transform_point2(self, rhs: Vector<T, 2>) -> Vector<T, 2> { self.transform_vector2(rhs) + self[2].xy() }
}

impl<T: Float> Matrix<T, 4, 4> {
    pub fn from_mat3(m: Matrix<T, 3, 3>) -> Self { m.homogeneous() }
    pub fn from_mat3_translation(m: Matrix<T, 3, 3>, translation: Vector<T, 3>) -> Self { m.translated(translation) }
    pub fn from_quat(q: Quaternion<T>) -> Self { Matrix::<T, 3, 3>::from_quat(q).homogeneous() }
    pub fn from_rotation_x(angle: T) -> Self { Matrix::<T, 3, 3>::from_rotation_x(angle).homogeneous() }
    pub fn from_rotation_y(angle: T) -> Self { Matrix::<T, 3, 3>::from_rotation_y(angle).homogeneous() }
    pub fn from_rotation_z(angle: T) -> Self { Matrix::<T, 3, 3>::from_rotation_z(angle).homogeneous() }
    pub fn from_scale(scale: Vector<T, 3>) -> Self { Self::from_diagonal(scale.extend(1.0)) }
    pub fn from_translation(translation: Vector<T, 3>) -> Self { Matrix::<T, 3, 3>::IDENTITY.translated(translation) }

    pub fn from_axis_angle(axis: Vector<T, 3>, angle: T) -> Self {
        Matrix::<T, 3, 3>::from_axis_angle(axis, angle).homogeneous()
    }

    pub fn from_rotation_translation(rotation: Quaternion<T>, translation: Vector<T, 3>) -> Self {
        Matrix::<T, 3, 3>::from_quat(rotation).translated(translation)
    }

    pub fn from_scale_rotation_translation(scale: Vector<T, 3>, q: Quaternion<T>, translation: Vector<T, 3>) -> Self {
        Self::from_rotation_translation(q, translation).mul_diagonal_scale(scale.extend(1.0))
    }

    pub fn to_scale_rotation_translation(self) -> (Vector<T, 3>, Quaternion<T>, Vector<T, 3>) {
        let m = self.linear_part();
        let scale = Vector::<T, 3>::new(m[0].length() * m.determinant().signum(), m[1].length(), m[2].length());
        (scale, Quaternion::<T>::from_mat3(m.mul_diagonal_scale(scale.recip())), self[3].xyz())
    }

    pub fn transform_vector3(self, rhs: Vector<T, 3>) -> Vector<T, 3> { self.linear_part() * rhs }
    pub fn transform_point3(self, rhs: Vector<T, 3>) -> Vector<T, 3> { self.transform_vector3(rhs) + self[3].xyz() }
    pub fn project_point3(self, rhs: Vector<T, 3>) -> Vector<T, 3> { (self * rhs.extend(1.0)).project() }
}
