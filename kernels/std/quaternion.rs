//! Quaternions
//!
//! `Quat` is `Quaternion<f32>`, and `DQuat` is `Quaternion<f64>`. Angles, axes, arcs, `slerp` and `rotate_towards` keep
//! their digits near no turn and near a half turn, where glam's lose them or snap, and so they round differently.

impl<T: Float> Quaternion<T> {
    pub const IDENTITY: Self = Self::from_xyzw(0.0, 0.0, 0.0, 1.0);
    pub const NAN: Self = Self::from_array([T::NAN; 4]);

    pub fn from_xyzw(x: T, y: T, z: T, w: T) -> Self { Self { x, y, z, w } }
    pub fn from_array(a: [T; 4]) -> Self { Self::from_xyzw(a[0], a[1], a[2], a[3]) }
    pub fn from_vec4(v: Vector<T, 4>) -> Self { Self::from_array(v.to_array()) }
    pub fn to_array(self) -> [T; 4] { [self.x, self.y, self.z, self.w] }
    pub fn from_slice<const M: usize>(a: &[T; M]) -> Self { Self::from_array(a.first_of::<4>()) }
    pub fn write_to_slice<const M: usize>(self, target: &mut [T; M]) { target.overwrite_start(self.to_array()); }
    pub fn xyz(self) -> Vector<T, 3> { Vector::<T, 3>::new(self.x, self.y, self.z) }

    pub fn from_axis_angle(axis: Vector<T, 3>, angle: T) -> Self {
        let (sin, cos) = (angle * 0.5).sin_cos();
        Self::from_vec4((axis * sin).extend(cos))
    }

    pub fn from_scaled_axis(v: Vector<T, 3>) -> Self {
        let (sin, cos) = (v * 0.5).sin_cos_of_arc();
        Self::from_vec4(sin.extend(cos))
    }

    pub fn from_rotation_x(angle: T) -> Self { Self::about_axis(0, angle) }
    pub fn from_rotation_y(angle: T) -> Self { Self::about_axis(1, angle) }
    pub fn from_rotation_z(angle: T) -> Self { Self::about_axis(2, angle) }
    pub fn from_mat3(m: Matrix<T, 3, 3>) -> Self { Self::from_rotation_axes(m[0], m[1], m[2]) }
    pub fn from_mat4(m: Matrix<T, 4, 4>) -> Self { Self::from_mat3(m.linear_part()) }

    pub fn from_rotation_axes(x: Vector<T, 3>, y: Vector<T, 3>, z: Vector<T, 3>) -> Self {
        // Each row is the quaternion times four times one of its components. The tests pick a large component.
        let (xy, xz, yz, wx, wy, wz) = (x.y + y.x, x.z + z.x, y.z + z.y, y.z - z.y, z.x - x.z, x.y - y.x);
        let (difference, sum) = (y.y - x.x, y.y + x.x);
        let (xx, yy, zz, ww) = (1.0 - z.z - difference, 1.0 - z.z + difference, 1.0 + z.z - sum, 1.0 + z.z + sum);
        let (row, square) = if z.z <= 0.0 {
            if difference <= 0.0 { ([xx, xy, xz, wx], xx) } else { ([xy, yy, yz, wy], yy) }
        } else {
            if sum <= 0.0 { ([xz, yz, zz, wz], zz) } else { ([wx, wy, wz, ww], ww) }
        };
        Self::from_array(row) * (0.5 / square.sqrt())
    }

    pub fn from_rotation_arc(from: Vector<T, 3>, to: Vector<T, 3>) -> Self {
        let cos = from.dot(to);
        let axis = from.precise_cross(to);
        if cos < 0.0 && axis.length() < 4.0 * T::EPSILON {
            Self::from_axis_angle(from.any_orthonormal_vector(), T::PI)
        } else {
            // Both are `1 + cos`, which cancels near a half turn.
            let half = axis.extend(if cos < -0.9 { axis.length_squared() / (1.0 - cos) } else { 1.0 + cos });
            Self::from_vec4(half / half.length())
        }
    }

    pub fn from_rotation_arc_colinear(from: Vector<T, 3>, to: Vector<T, 3>) -> Self {
        Self::from_rotation_arc(from, if from.dot(to) < 0.0 { -to } else { to })
    }

    pub fn from_rotation_arc_2d(from: Vector<T, 2>, to: Vector<T, 2>) -> Self {
        let cos = from.dot(to);
        let sin = from.precise_perp_dot(to);
        // Both point the same way, and the first does not cancel near a half turn.
        let half = if cos < -0.9 {
            Vector::<T, 2>::new(1.0 - cos, sin) * if sin < 0.0 { -T::ONE } else { T::ONE }
        } else {
            Vector::<T, 2>::new(sin, 1.0 + cos)
        };
        Self::from_xyzw(0.0, 0.0, half.x, half.y) / half.length()
    }

    /// The axis has no derivative where the angle is 0. `to_scaled_axis` has one.
    pub fn to_axis_angle(self) -> (Vector<T, 3>, T) {
        let q = self.without_full_turn();
        let (axis, sin) = q.xyz().direction_and_length();
        (axis, 2.0 * sin.atan2(q.w))
    }

    pub fn to_scaled_axis(self) -> Vector<T, 3> {
        let q = self.without_full_turn();
        q.xyz().arc(q.w) * 2.0
    }

    pub fn conjugate(self) -> Self { Self::from_xyzw(-self.x, -self.y, -self.z, self.w) }
    pub fn inverse(self) -> Self { self.conjugate() }
    pub fn dot(self, rhs: Self) -> T { self.vector().dot(rhs.vector()) }
    pub fn length(self) -> T { self.vector().length() }
    pub fn length_squared(self) -> T { self.vector().length_squared() }
    pub fn length_recip(self) -> T { self.vector().length_recip() }
    pub fn normalize(self) -> Self { Self::from_vec4(self.vector().normalize()) }
    pub fn is_nan(self) -> bool { self.vector().is_nan() }
    pub fn is_finite(self) -> bool { self.vector().is_finite() }
    pub fn is_normalized(self) -> bool { self.vector().is_normalized() }

    pub fn is_near_identity(self) -> bool {
        let tolerance: T = if intrinsic::bits::<T>() == 64 { 1e-14 } else { 1e-6 };
        // `f16` has no number that close to 1.
        self.w.abs() > 1.0 - tolerance.max(T::EPSILON / 2.0)
    }

    pub fn abs_diff_eq(self, rhs: Self, tolerance: T) -> bool { self.vector().abs_diff_eq(rhs.vector(), tolerance) }
    pub fn angle_between(self, rhs: Self) -> T { self.vector().angle_between(self.nearer_sign(rhs).vector()) * 2.0 }

    pub fn rotate_towards(self, rhs: Self, max_angle: T) -> Self {
        let angle = self.angle_between(rhs);
        if max_angle > 0.0 && angle <= max_angle {
            // As in glam, only the last small step takes the sign of `rhs`.
            if angle <= 1e-4 { rhs } else { self.nearer_sign(rhs) }
        } else {
            self.slerp(rhs, if angle == 0.0 && max_angle == 0.0 { 0.0 } else { (max_angle / angle).limited(-1.0, 1.0) })
        }
    }

    pub fn lerp(self, end: Self, s: T) -> Self { self.blend(self.nearer_sign(end), s) }
    pub fn slerp(self, end: Self, s: T) -> Self { self.slerp_long(self.nearer_sign(end), s) }

    pub fn slerp_long(self, end: Self, s: T) -> Self {
        let bearing = self.vector().bearing_of(end.vector());
        let (sin, cos) = (bearing.across.arc(bearing.along) * s).sin_cos_of_arc();
        if bearing.is_opposite() { self.blend(end, s) } else { Self::from_vec4(bearing.from * cos + sin) }
    }

    pub fn mul_vec3(self, rhs: Vector<T, 3>) -> Vector<T, 3> {
        let (v, w) = (self.xyz(), self.w);
        rhs * (w * w - v.dot(v)) + v * (rhs.dot(v) * 2.0) + v.cross(rhs) * (w * 2.0)
    }

    pub fn mul_quat(self, rhs: Self) -> Self {
        let Self { x, y, z, w } = rhs;
        let first = rhs * self.w + Self::from_xyzw(w, -z, y, -x) * self.x;
        let (second, third) = (Self::from_xyzw(z, w, -x, -y) * self.y, Self::from_xyzw(-y, x, w, -z) * self.z);
        // glam adds `f32` in pairs on x86-64.
        if intrinsic::bits::<T>() == 32 { first + (second + third) } else { first + second + third }
    }

    pub fn neg(self) -> Self { Self::from_vec4(-self.vector()) }
    pub fn add(self, rhs: Self) -> Self { Self::from_vec4(self.vector() + rhs.vector()) }
    pub fn sub(self, rhs: Self) -> Self { Self::from_vec4(self.vector() - rhs.vector()) }
    pub fn mul(self, rhs: T) -> Self { Self::from_vec4(self.vector() * rhs) }
    pub fn mul(self, rhs: Self) -> Self { self.mul_quat(rhs) }
    pub fn mul(self, rhs: Vector<T, 3>) -> Vector<T, 3> { self.mul_vec3(rhs) }
    pub fn div(self, rhs: T) -> Self { Self::from_vec4(self.vector() / rhs) }

    fn vector(self) -> Vector<T, 4> { Vector::<T, 4>::from_array(self.to_array()) }
    fn nearer_sign(self, end: Self) -> Self { if self.dot(end) < 0.0 { -end } else { end } }
    fn blend(self, end: Self, s: T) -> Self { Self::from_vec4(self.vector().lerp(end.vector(), s)).normalize() }

    /// Next to `-IDENTITY` the angle counts from 0, as in glam, and not from 2π, which would swallow it.
    fn without_full_turn(self) -> Self { if self.w < 0.0 && self.xyz().length() <= 1e-8 { -self } else { self } }

    fn about_axis(axis: i32, angle: T) -> Self {
        let (sin, cos) = (angle * 0.5).sin_cos();
        let mut q = Self::from_xyzw(0.0, 0.0, 0.0, cos);
        q[axis] = sin;
        q
    }
}

impl<T: Float> T {
    /// Beyond glam, which has only `q * s`.
    pub fn mul(self, rhs: Quaternion<T>) -> Quaternion<T> { rhs * self }
}
