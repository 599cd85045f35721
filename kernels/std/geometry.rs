//! Geometry of vectors

impl<T: Number, const N: usize> Vector<T, N> {
    pub fn dot(self, rhs: Self) -> T { (self * rhs).element_sum() }
    pub fn dot_into_vec(self, rhs: Self) -> Self { Self::splat(self.dot(rhs)) }
    pub fn length_squared(self) -> T { self.dot(self) }
    pub fn distance_squared(self, rhs: Self) -> T { (self - rhs).length_squared() }

    /// Beyond glam: the matrix whose entry `[[row, col]]` is `self[row] * rhs[col]`.
    pub fn outer<const C: usize>(self, rhs: Vector<T, C>) -> Matrix<T, N, C> {
        let mut m = Matrix::<T, N, C>::ZERO;
        for col in 0..C { m[col] = self * rhs[col]; }
        m
    }
}

impl Vector<f32, 4> {
    /// In pairs, as glam does it on x86-64.
    pub fn dot(self, rhs: Self) -> f32 { (self * rhs).xzyw().element_sum() }
    pub fn normalize(self) -> Self { self / self.length() }
}

impl<T: Float, const N: usize> Vector<T, N> {
    pub fn length(self) -> T {
        let length = self.length_squared().sqrt();
        // At the tip of the cone no direction is better than another, so the derivative is 0.
        intrinsic::derive(length, if length == 0.0 { 0.0 } else { length })
    }

    pub fn length_recip(self) -> T { 1.0 / self.length() }
    pub fn distance(self, rhs: Self) -> T { (self - rhs).length() }
    pub fn is_normalized(self) -> bool { (self.length_squared() - 1.0).abs() <= 2e-4 }
    pub fn normalize(self) -> Self { self * self.length_recip() }

    pub fn normalize_or(self, fallback: Self) -> Self {
        if self.has_direction() { self * self.length_recip() } else { fallback }
    }

    pub fn normalize_or_zero(self) -> Self { self.normalize_or(Self::ZERO) }

    pub fn normalize_and_length(self) -> (Self, T) {
        (self.normalize_or(Self::X), if self.has_direction() { self.length() } else { 0.0 })
    }

    pub fn project_onto(self, rhs: Self) -> Self { rhs * (self.dot(rhs) / rhs.dot(rhs)) }
    pub fn project_onto_normalized(self, rhs: Self) -> Self { rhs * self.dot(rhs) }
    pub fn reject_from(self, rhs: Self) -> Self { self - self.project_onto(rhs) }
    pub fn reject_from_normalized(self, rhs: Self) -> Self { self - self.project_onto_normalized(rhs) }
    pub fn reflect(self, normal: Self) -> Self { self - normal * (2.0 * self.dot(normal)) }

    pub fn refract(self, normal: Self, eta: T) -> Self {
        let incoming = normal.dot(self);
        let outgoing_squared = 1.0 - eta * eta * (1.0 - incoming * incoming);
        let refracted = self * eta - normal * (eta * incoming + outgoing_squared.sqrt());
        if outgoing_squared >= 0.0 { refracted } else { Self::ZERO }
    }

    pub fn move_towards(self, rhs: Self, distance: T) -> Self {
        let gap = self.distance(rhs);
        if gap <= distance || gap <= 1e-4 { rhs } else { self + (rhs - self) / gap * distance }
    }

    pub fn clamp_length(self, min: T, max: T) -> Self {
        let short = self.length_squared() < min * min;
        if short || self.length_squared() > max * max { self.with_length(if short { min } else { max }) } else { self }
    }

    pub fn clamp_length_min(self, min: T) -> Self {
        if self.length_squared() < min * min { self.with_length(min) } else { self }
    }

    pub fn clamp_length_max(self, max: T) -> Self {
        if self.length_squared() > max * max { self.with_length(max) } else { self }
    }

    /// Uses `acos` itself where glam approximates it, as do the other angles and `slerp`.
    pub fn angle_between(self, rhs: Self) -> T {
        (self.dot(rhs) / (self.length_squared() * rhs.length_squared()).sqrt()).limited(-1.0, 1.0).acos()
    }

    fn has_direction(self) -> bool { self.length_recip() > 0.0 && self.length_recip() < T::INFINITY }
    fn with_length(self, length: T) -> Self { self / self.length() * length }
}

impl<T: Signed> Vector<T, 2> {
    pub fn perp(self) -> Self { Self::new(-self.y, self.x) }
    pub fn perp_dot(self, rhs: Self) -> T { self.x * rhs.y - self.y * rhs.x }
    pub fn rotate(self, rhs: Self) -> Self { self * rhs.x + self.perp() * rhs.y }
}

impl<T: Float> Vector<T, 2> {
    pub fn from_angle(angle: T) -> Self {
        let (sin, cos) = angle.sin_cos();
        Self::new(cos, sin)
    }

    pub fn to_angle(self) -> T { self.y.atan2(self.x) }
    pub fn angle_to(self, rhs: Self) -> T { self.angle_between(rhs) * self.perp_dot(rhs).signum() }
    pub fn rotate_angle(self, angle: T) -> Self { self.rotate(Self::from_angle(angle)) }

    pub fn rotate_towards(self, rhs: Self, max_angle: T) -> Self {
        let angle = self.angle_to(rhs);
        self.rotate_angle(max_angle.limited(angle.abs() - T::PI, angle.abs()) * angle.signum())
    }
}

impl<T: Number> Vector<T, 3> {
    pub fn cross(self, rhs: Self) -> Self { self.yzx() * rhs.zxy() - self.zxy() * rhs.yzx() }
}

impl<T: Float> Vector<T, 3> {
    pub fn from_homogeneous(v: Vector<T, 4>) -> Self { v.xyz() / v.w }
    pub fn to_homogeneous(self) -> Vector<T, 4> { self.extend(1.0) }
    pub fn angle_to(self, rhs: Self, axis: Self) -> T { self.cross(rhs).dot(axis).atan2(self.dot(rhs)) }
    pub fn rotate_x(self, angle: T) -> Self { self.yzx().rotate_z(angle).zxy() }
    pub fn rotate_y(self, angle: T) -> Self { self.zxy().rotate_z(angle).yzx() }
    pub fn rotate_z(self, angle: T) -> Self { self.xy().rotate_angle(angle).extend(self.z) }
    pub fn rotate_axis(self, axis: Self, angle: T) -> Self { Quaternion::<T>::from_axis_angle(axis, angle) * self }

    pub fn rotate_towards(self, rhs: Self, max_angle: T) -> Self {
        let angle = self.angle_between(rhs);
        let axis = self.cross(rhs).normalize_or(self.any_orthogonal_vector().normalize());
        self.rotate_axis(axis, max_angle.limited(angle - T::PI, angle))
    }

    pub fn any_orthogonal_vector(self) -> Self {
        if self.x.abs() > self.y.abs() { Self::new(-self.z, 0.0, self.x) } else { Self::new(0.0, self.z, -self.y) }
    }

    pub fn any_orthonormal_vector(self) -> Self { self.any_orthonormal_pair().1 }

    // The basis of Duff and others (2017).
    pub fn any_orthonormal_pair(self) -> (Self, Self) {
        let (x, y, sign) = (self.x, self.y, self.z.signum());
        let scale = -1.0 / (sign + self.z);
        let mixed = x * y * scale;
        (Self::new(1.0 + sign * x * x * scale, sign * mixed, -sign * x), Self::new(mixed, sign + y * y * scale, -y))
    }

    pub fn slerp(self, rhs: Self, s: T) -> Self {
        let (start, end) = (self.length(), rhs.length());
        let length = start + (end - start) * s;
        let cos = self.dot(rhs) / (start * end);
        if cos.abs() < 1.0 - 3e-7 {
            let angle = cos.acos();
            let (from, to) = (self * (length / start), rhs * (length / end));
            (from * (angle * (1.0 - s)).sin() + to * (angle * s).sin()) * angle.sin().recip()
        } else if cos < 0.0 {
            self.rotate_axis(self.any_orthogonal_vector().normalize(), T::PI * s) * (length / start)
        } else {
            self.lerp(rhs, s)
        }
    }
}

impl<T: Float> Vector<T, 4> {
    pub fn project(self) -> Vector<T, 3> { self.xyz() / self.w }
}
