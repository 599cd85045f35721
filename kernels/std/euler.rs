//! Euler angles

/// The order of three rotations. It stands in for glam's enum, so compare it with `==`, not `match`.
pub struct EulerRot {
    first_axis: u32,
    cyclic: bool,
    repeated: bool,
    extrinsic: bool,
}

impl EulerRot {
    pub const ZYX: Self = Self::order(2, false, false, false);
    pub const ZXY: Self = Self::order(2, true, false, false);
    pub const YXZ: Self = Self::order(1, false, false, false);
    pub const YZX: Self = Self::order(1, true, false, false);
    pub const XYZ: Self = Self::order(0, true, false, false);
    pub const XZY: Self = Self::order(0, false, false, false);
    pub const ZYZ: Self = Self::order(2, false, true, false);
    pub const ZXZ: Self = Self::order(2, true, true, false);
    pub const YXY: Self = Self::order(1, false, true, false);
    pub const YZY: Self = Self::order(1, true, true, false);
    pub const XYX: Self = Self::order(0, true, true, false);
    pub const XZX: Self = Self::order(0, false, true, false);
    pub const ZYXEx: Self = Self::order(0, true, false, true);
    pub const ZXYEx: Self = Self::order(1, false, false, true);
    pub const YXZEx: Self = Self::order(2, true, false, true);
    pub const YZXEx: Self = Self::order(0, false, false, true);
    pub const XYZEx: Self = Self::order(2, false, false, true);
    pub const XZYEx: Self = Self::order(1, true, false, true);
    pub const ZYZEx: Self = Self::order(2, false, true, true);
    pub const ZXZEx: Self = Self::order(2, true, true, true);
    pub const YXYEx: Self = Self::order(1, false, true, true);
    pub const YZYEx: Self = Self::order(1, true, true, true);
    pub const XYXEx: Self = Self::order(0, true, true, true);
    pub const XZXEx: Self = Self::order(0, false, true, true);

    pub fn default() -> Self { Self::YXZ }

    fn order(first_axis: u32, cyclic: bool, repeated: bool, extrinsic: bool) -> Self {
        Self { first_axis, cyclic, repeated, extrinsic }
    }

    // Shoemake's scheme: every order is one of two formulas on permuted axes.
    fn axes(self) -> (u32, u32, u32) {
        let (next, last) = ((self.first_axis + 1) % 3, (self.first_axis + 2) % 3);
        if self.cyclic { (self.first_axis, next, last) } else { (self.first_axis, last, next) }
    }

    fn intrinsic_angles<T>(self, angles: Vector<T, 3>) -> Vector<T, 3> {
        if self.extrinsic { angles.zyx() } else { angles }
    }
}

impl<T: Float> Quaternion<T> {
    pub fn from_euler(order: EulerRot, a: T, b: T, c: T) -> Self {
        let (i, j, k) = order.axes();
        let parity: T = if order.cyclic { -1.0 } else { 1.0 };
        let (sin, cos) = (order.intrinsic_angles(Vector::<T, 3>::new(a, b * parity, c)) * 0.5).sin_cos();
        let (cc, cs, sc, ss) = (cos.x * cos.z, cos.x * sin.z, sin.x * cos.z, sin.x * sin.z);
        let (s, c) = (sin.y, cos.y);
        let parts = if order.repeated {
            [c * (cs + sc), s * (cc + ss), s * (cs - sc), c * (cc - ss)]
        } else {
            [c * sc - s * cs, c * ss + s * cc, c * cs - s * sc, c * cc + s * ss]
        };
        let mut q = parts;
        q[i] = parts[0];
        q[j] = parts[1] * parity;
        q[k] = parts[2];
        Self::from_array(q)
    }

    pub fn to_euler(self, order: EulerRot) -> (T, T, T) { Matrix::<T, 3, 3>::from_quat(self).to_euler(order) }
}

impl<T: Float> Matrix<T, 3, 3> {
    pub fn from_euler(order: EulerRot, a: T, b: T, c: T) -> Self {
        let (i, j, k) = order.axes();
        let angles = order.intrinsic_angles(Vector::<T, 3>::new(a, b, c));
        let (sin, cos) = (if order.cyclic { -angles } else { angles }).sin_cos();
        let (cc, cs, sc, ss) = (cos.x * cos.z, cos.x * sin.z, sin.x * cos.z, sin.x * sin.z);
        let (s, c) = (sin.y, cos.y);
        let columns = if order.repeated {
            [[c, s * sin.x, s * cos.x], [s * sin.z, cc - c * ss, -c * cs - sc], [-s * cos.z, c * sc + cs, c * cc - ss]]
        } else {
            [[c * cos.z, s * sc - cs, s * cc + ss], [c * sin.z, s * ss + cc, s * cs - sc], [-s, c * sin.x, c * cos.x]]
        };
        let axes = [i, j, k];
        let mut m = Self::ZERO;
        for col in 0..3 {
            for row in 0..3 { m[[axes[row], axes[col]]] = columns[col][row]; }
        }
        m
    }

    pub fn to_euler(self, order: EulerRot) -> (T, T, T) {
        let (i, j, k) = order.axes();
        let (u, v, w) = (self[i], self[j], self[k]);
        // Each angle as the arguments of `atan2`.
        let (spread, first, last) = if order.repeated {
            (u[j].hypot(u[k]), (u[j], u[k]), (v[i], -w[i]))
        } else {
            (u[i].hypot(v[i]), (w[j], w[k]), (v[i], u[i]))
        };
        let middle = if order.repeated { (spread, u[i]) } else { (-w[i], spread) };
        // In gimbal lock the first and last axes coincide, and the first angle takes all of their rotation.
        let last = if spread > 16.0 * T::EPSILON { last } else { (T::ZERO, T::ONE) };
        // Near it, rounding spoils both. With the first taken from what the last leaves, they still give the rotation.
        let rest = v * last.1 + if order.repeated { w * last.0 } else { -u * last.0 };
        let first = if spread > 0.25 { first } else { (-rest[k], rest[j]) };
        let angles = Vector::<T, 3>::new(first.0.atan2(first.1), middle.0.atan2(middle.1), last.0.atan2(last.1));
        let angles = order.intrinsic_angles(if order.cyclic { -angles } else { angles });
        (angles.x, angles.y, angles.z)
    }
}

impl<T: Float> Matrix<T, 4, 4> {
    pub fn from_euler(order: EulerRot, a: T, b: T, c: T) -> Self {
        Self::from_mat3(Matrix::<T, 3, 3>::from_euler(order, a, b, c))
    }

    pub fn to_euler(self, order: EulerRot) -> (T, T, T) { self.linear_part().to_euler(order) }
}
