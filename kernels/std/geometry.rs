//! Geometry of vectors
//!
//! `length`, `normalize`, `project_onto` and their kin square the elements, as in glam, so a length must lie between
//! about 1e-19 and 1e19 in `f32`. The angles, `slerp` and `rotate_towards` take any length. They also keep their digits
//! for nearly parallel and nearly opposite vectors, where glam's lose them or snap, and so they round differently.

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

    /// Unlike glam's, it keeps its digits for a grazing ray and an `eta` near 1.
    pub fn refract(self, normal: Self, eta: T) -> Self {
        let incoming = normal.dot(self);
        let outgoing_squared = (1.0 - eta) * (1.0 + eta) + (eta * incoming) * (eta * incoming);
        let refracted = self * eta - normal * (eta * incoming + outgoing_squared.sqrt());
        if outgoing_squared >= 0.0 { refracted } else { Self::ZERO }
    }

    /// It never moves further than `distance`, where glam jumps any gap of up to 1e-4.
    pub fn move_towards(self, rhs: Self, distance: T) -> Self {
        let gap = self.distance(rhs);
        let moved = if gap <= distance || gap == 0.0 { rhs } else { self + (rhs - self) / gap * distance };
        // What may not move at all does not follow its target.
        intrinsic::derive(moved, if gap == 0.0 && distance == 0.0 { self } else { moved })
    }

    pub fn clamp_length(self, min: T, max: T) -> Self {
        let short = self.length_squared() < min * min;
        let long = self.length_squared() > max * max;
        let clamped = if short || long { self.with_length(if short { min } else { max }) } else { self };
        self.tied_with_lengths(min, max, clamped)
    }

    pub fn clamp_length_min(self, min: T) -> Self {
        let clamped = if self.length_squared() < min * min { self.with_length(min) } else { self };
        self.tied_with_lengths(min, T::INFINITY, clamped)
    }

    pub fn clamp_length_max(self, max: T) -> Self {
        let clamped = if self.length_squared() > max * max { self.with_length(max) } else { self };
        self.tied_with_lengths(0.0, max, clamped)
    }

    pub fn angle_between(self, rhs: Self) -> T { self.bearing_of(rhs).angle() }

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

    pub fn angle_to(self, rhs: Self) -> T {
        let from = self.rescaled();
        let to = rhs.rescaled();
        if from == Self::ZERO || to == Self::ZERO { T::NAN } else { from.precise_perp_dot(to).atan2(from.dot(to)) }
    }

    pub fn rotate_angle(self, angle: T) -> Self { self.rotate(Self::from_angle(angle)) }

    pub fn rotate_towards(self, rhs: Self, max_angle: T) -> Self {
        let angle = self.angle_to(rhs);
        // The limits keep the sign of `angle`, since `abs` would lose its slope at 0.
        let turn = if max_angle > angle.abs() {
            angle
        } else if max_angle < angle.abs() - T::PI {
            angle - T::PI * angle.signum()
        } else {
            max_angle * angle.signum()
        };
        self.rotate_angle(turn)
    }
}

impl<T: Number> Vector<T, 3> {
    pub fn cross(self, rhs: Self) -> Self { self.yzx() * rhs.zxy() - self.zxy() * rhs.yzx() }
}

impl<T: Float> Vector<T, 3> {
    pub fn from_homogeneous(v: Vector<T, 4>) -> Self { v.xyz() / v.w }
    pub fn to_homogeneous(self) -> Vector<T, 4> { self.extend(1.0) }

    pub fn angle_to(self, rhs: Self, axis: Self) -> T {
        let from = self.rescaled();
        let to = rhs.rescaled();
        from.precise_cross(to).dot(axis).atan2(from.dot(to))
    }

    pub fn rotate_x(self, angle: T) -> Self { self.yzx().rotate_z(angle).zxy() }
    pub fn rotate_y(self, angle: T) -> Self { self.zxy().rotate_z(angle).yzx() }
    pub fn rotate_z(self, angle: T) -> Self { self.xy().rotate_angle(angle).extend(self.z) }
    pub fn rotate_axis(self, axis: Self, angle: T) -> Self { Quaternion::<T>::from_axis_angle(axis, angle) * self }

    pub fn rotate_towards(self, rhs: Self, max_angle: T) -> Self {
        let bearing = self.bearing_of(rhs);
        let length = self.direction_and_length().1;
        let arrived = rhs * (length / rhs.direction_and_length().1);
        if max_angle > bearing.angle() {
            arrived
        } else if max_angle < bearing.angle() - T::PI {
            -arrived
        } else {
            let has_plane = bearing.across != Self::ZERO && !bearing.is_opposite();
            let heading = if has_plane { bearing.across.direction_and_length().0 } else { bearing.from.any_heading() };
            let (sin, cos) = max_angle.sin_cos();
            self * cos + heading * (length * sin)
        }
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
        let start = self.direction_and_length().1;
        let end = rhs.direction_and_length().1;
        let length = start + (end - start) * s;
        let bearing = self.bearing_of(rhs);
        let half_turn = bearing.from.any_heading() * T::PI;
        let arc = if bearing.is_opposite() { half_turn } else { bearing.across.arc(bearing.along) };
        let (sin, cos) = (arc * s).sin_cos_of_arc();
        if start == 0.0 || end == 0.0 { self.lerp(rhs, s) } else { self * (length / start * cos) + sin * length }
    }
}

impl<T: Float> Vector<T, 4> {
    pub fn project(self) -> Vector<T, 3> { self.xyz() / self.w }
}
