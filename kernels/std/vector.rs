//! Vectors
//!
//! Fields `x`, `y`, `z` and `w`, swizzles such as `v.zyx()`, and `v[k]` are part of the language.

impl<T, const N: usize> Vector<T, N> {
    pub fn splat(value: T) -> Self { Self::from_array([value; N]) }

    pub fn from_array(elements: [T; N]) -> Self {
        let mut v = Self::ZERO;
        for k in 0..N { v[k] = elements[k]; }
        v
    }

    pub fn to_array(self) -> [T; N] {
        let mut elements = [T::ZERO; N];
        for k in 0..N { elements[k] = self[k]; }
        elements
    }

    pub fn from_slice<const M: usize>(elements: &[T; M]) -> Self { Self::from_array(elements.first_of::<N>()) }
    pub fn write_to_slice<const M: usize>(self, target: &mut [T; M]) { target.overwrite_start(self.to_array()); }

    pub fn select(mask: Vector<bool, N>, if_true: Self, if_false: Self) -> Self {
        let mut v = if_false;
        for k in 0..N { v[k] = if mask[k] { if_true[k] } else { if_false[k] }; }
        v
    }

    pub fn extend(self, last: T) -> Vector<T, { N + 1 }> {
        let mut v = Vector::<T, { N + 1 }>::splat(last);
        for k in 0..N { v[k] = self[k]; }
        v
    }

    pub fn truncate(self) -> Vector<T, { N - 1 }> {
        let mut v = Vector::<T, { N - 1 }>::ZERO;
        for k in 0..N - 1 { v[k] = self[k]; }
        v
    }

    pub fn with_x(mut self, x: T) -> Self { self.x = x; self }
    pub fn with_y(mut self, y: T) -> Self { self.y = y; self }
    pub fn with_z(mut self, z: T) -> Self { self.z = z; self }
    pub fn with_w(mut self, w: T) -> Self { self.w = w; self }
}

impl<T> Vector<T, 2> {
    pub fn new(x: T, y: T) -> Self { Self::from_array([x, y]) }
}

impl<T> Vector<T, 3> {
    pub fn new(x: T, y: T, z: T) -> Self { Self::from_array([x, y, z]) }
}

impl<T> Vector<T, 4> {
    pub fn new(x: T, y: T, z: T, w: T) -> Self { Self::from_array([x, y, z, w]) }
}

impl<const N: usize> Vector<bool, N> {
    pub const FALSE: Self = Self::splat(false);
    pub const TRUE: Self = Self::splat(true);

    pub fn any(self) -> bool { self != Self::FALSE }
    pub fn all(self) -> bool { self == Self::TRUE }
    pub fn test<I: Integer>(self, index: I) -> bool { self[index] }
    pub fn set<I: Integer>(&mut self, index: I, value: bool) { self[index] = value; }

    pub fn bitmask(self) -> u32 {
        if N > 32 {
            compile_error!("a bit mask holds at most 32 elements");
        }
        let mut mask = 0u32;
        for k in 0..N { mask |= (self[k] as u32) << k; }
        mask
    }
}

impl<T: Number, const N: usize> Vector<T, N> {
    pub const ONE: Self = Self::splat(T::ONE);
    pub const MIN: Self = Self::splat(T::MIN);
    pub const MAX: Self = Self::splat(T::MAX);
    pub const X: Self = Self::ZERO.with_x(T::ONE);
    pub const Y: Self = Self::ZERO.with_y(T::ONE);
    pub const Z: Self = Self::ZERO.with_z(T::ONE);
    pub const W: Self = Self::ZERO.with_w(T::ONE);
    pub const AXES: [Self; N] = Self::axes();

    pub fn min(mut self, rhs: Self) -> Self { for k in 0..N { self[k] = self[k].lesser(rhs[k]); } self }
    pub fn max(mut self, rhs: Self) -> Self { for k in 0..N { self[k] = self[k].greater(rhs[k]); } self }

    pub fn clamp(self, min: Self, max: Self) -> Self {
        let mut clamped = self.max(min).min(max);
        for k in 0..N { clamped[k] = self[k].tied_with_bounds(min[k], max[k], clamped[k]); }
        clamped
    }

    pub fn div_euclid(mut self, rhs: Self) -> Self { for k in 0..N { self[k] = self[k].div_euclid(rhs[k]); } self }
    pub fn rem_euclid(mut self, rhs: Self) -> Self { for k in 0..N { self[k] = self[k].rem_euclid(rhs[k]); } self }

    pub fn min_element(self) -> T {
        let mut least = self[N - 1];
        for k in 1..N { least = self[N - 1 - k].lesser(least); }
        self.tied_elements(least)
    }

    pub fn max_element(self) -> T {
        let mut most = self[N - 1];
        for k in 1..N { most = self[N - 1 - k].greater(most); }
        self.tied_elements(most)
    }

    pub fn min_position(self) -> i32 {
        let mut best = (0, self[0]);
        for k in 1..N {
            if self[k] < best.1 { best = (k, self[k]); }
        }
        best.0
    }

    pub fn max_position(self) -> i32 {
        let mut best = (0, self[0]);
        for k in 1..N {
            if self[k] > best.1 { best = (k, self[k]); }
        }
        best.0
    }

    pub fn element_sum(self) -> T {
        let mut sum = self[0];
        for k in 1..N { sum += self[k]; }
        sum
    }

    pub fn element_product(self) -> T {
        let mut product = self[0];
        for k in 1..N { product *= self[k]; }
        product
    }

    fn axes() -> [Self; N] {
        let mut axes = [Self::ZERO; N];
        for k in 0..N { axes[k][k] = T::ONE; }
        axes
    }
}

impl Vector<f32, 4> {
    /// In pairs, as glam does it on x86-64.
    pub fn element_sum(self) -> f32 { (self.x + self.y) + (self.z + self.w) }
    pub fn element_product(self) -> f32 { (self.x * self.y) * (self.z * self.w) }
}

// Unlike `f32::min`, glam's takes the second operand if either is NaN.
impl<T: Number> T {
    fn lesser(self, rhs: T) -> T {
        if !intrinsic::is_float::<T>() { return self.min(rhs); }
        self.tied_with(rhs, if self < rhs { self } else { rhs })
    }

    fn greater(self, rhs: T) -> T {
        if !intrinsic::is_float::<T>() { return self.max(rhs); }
        self.tied_with(rhs, if self > rhs { self } else { rhs })
    }
}

impl<T: Signed, const N: usize> Vector<T, N> {
    pub const NEG_ONE: Self = -Self::ONE;
    pub const NEG_X: Self = Self::ZERO.with_x(-T::ONE);
    pub const NEG_Y: Self = Self::ZERO.with_y(-T::ONE);
    pub const NEG_Z: Self = Self::ZERO.with_z(-T::ONE);
    pub const NEG_W: Self = Self::ZERO.with_w(-T::ONE);

    pub fn abs(mut self) -> Self { for k in 0..N { self[k] = self[k].abs(); } self }
    pub fn signum(mut self) -> Self { for k in 0..N { self[k] = self[k].signum(); } self }
    pub fn is_negative_bitmask(self) -> u32 { self.is_negative_mask().bitmask() }
}

impl<T: Integer, const N: usize> Vector<T, N> {
    pub fn wrapping_add(mut self, rhs: Self) -> Self { for k in 0..N { self[k] = self[k].wrapping_add(rhs[k]); } self }
    pub fn wrapping_sub(mut self, rhs: Self) -> Self { for k in 0..N { self[k] = self[k].wrapping_sub(rhs[k]); } self }
    pub fn wrapping_mul(mut self, rhs: Self) -> Self { for k in 0..N { self[k] = self[k].wrapping_mul(rhs[k]); } self }
    pub fn wrapping_div(mut self, rhs: Self) -> Self { for k in 0..N { self[k] = self[k].wrapping_div(rhs[k]); } self }

    pub fn saturating_add(mut self, rhs: Self) -> Self {
        for k in 0..N { self[k] = self[k].saturating_add(rhs[k]); }
        self
    }

    pub fn saturating_sub(mut self, rhs: Self) -> Self {
        for k in 0..N { self[k] = self[k].saturating_sub(rhs[k]); }
        self
    }

    pub fn saturating_mul(mut self, rhs: Self) -> Self {
        for k in 0..N { self[k] = self[k].saturating_mul(rhs[k]); }
        self
    }

    pub fn saturating_div(mut self, rhs: Self) -> Self {
        for k in 0..N { self[k] = self[k].saturating_div(rhs[k]); }
        self
    }

    pub fn manhattan_distance(self, rhs: Self) -> T::Unsigned { self.gaps(rhs).element_sum() }
    pub fn chebyshev_distance(self, rhs: Self) -> T::Unsigned { self.gaps(rhs).max_element() }

    fn gaps(self, rhs: Self) -> Vector<T::Unsigned, N> { (self.max(rhs) - self.min(rhs)) as Vector<T::Unsigned, N> }
}

impl<T: Signed + Integer, const N: usize> Vector<T, N> {
    pub fn is_negative_mask(self) -> Vector<bool, N> { self.cmplt(Self::ZERO) }
    pub fn wrapping_add_unsigned(self, rhs: Vector<T::Unsigned, N>) -> Self { self + rhs as Self }
    pub fn wrapping_sub_unsigned(self, rhs: Vector<T::Unsigned, N>) -> Self { self - rhs as Self }

    pub fn saturating_add_unsigned(mut self, rhs: Vector<T::Unsigned, N>) -> Self {
        for k in 0..N { self[k] = self[k].saturating_add_unsigned(rhs[k]); }
        self
    }

    pub fn saturating_sub_unsigned(mut self, rhs: Vector<T::Unsigned, N>) -> Self {
        for k in 0..N { self[k] = self[k].saturating_sub_unsigned(rhs[k]); }
        self
    }
}

impl<T: Unsigned, const N: usize> Vector<T, N> {
    pub fn wrapping_add_signed(self, rhs: Vector<T::Signed, N>) -> Self { self + rhs as Self }

    pub fn saturating_add_signed(mut self, rhs: Vector<T::Signed, N>) -> Self {
        for k in 0..N { self[k] = self[k].saturating_add_signed(rhs[k]); }
        self
    }
}

impl<T: Float, const N: usize> Vector<T, N> {
    pub const NAN: Self = Self::splat(T::NAN);
    pub const INFINITY: Self = Self::splat(T::INFINITY);
    pub const NEG_INFINITY: Self = Self::splat(T::NEG_INFINITY);

    pub fn is_nan(self) -> bool { self.is_nan_mask().any() }
    pub fn is_nan_mask(self) -> Vector<bool, N> { self.cmpne(self) }
    pub fn is_finite(self) -> bool { self.is_finite_mask().all() }
    pub fn is_finite_mask(self) -> Vector<bool, N> { self.abs().cmplt(Self::INFINITY) }
    pub fn is_negative_mask(self) -> Vector<bool, N> { Self::ONE.copysign(self).cmplt(Self::ZERO) }
    pub fn abs_diff_eq(self, rhs: Self, tolerance: T) -> bool { (self - rhs).abs().cmple(Self::splat(tolerance)).all() }

    pub fn floor(mut self) -> Self { for k in 0..N { self[k] = self[k].floor(); } self }
    pub fn ceil(mut self) -> Self { for k in 0..N { self[k] = self[k].ceil(); } self }
    pub fn trunc(mut self) -> Self { for k in 0..N { self[k] = self[k].trunc(); } self }
    pub fn round(mut self) -> Self { for k in 0..N { self[k] = self[k].round(); } self }
    pub fn fract(mut self) -> Self { for k in 0..N { self[k] = self[k].fract(); } self }
    pub fn fract_gl(mut self) -> Self { for k in 0..N { self[k] = self[k].fract_gl(); } self }
    pub fn recip(mut self) -> Self { for k in 0..N { self[k] = self[k].recip(); } self }
    pub fn sqrt(mut self) -> Self { for k in 0..N { self[k] = self[k].sqrt(); } self }
    pub fn exp(mut self) -> Self { for k in 0..N { self[k] = self[k].exp(); } self }
    pub fn exp2(mut self) -> Self { for k in 0..N { self[k] = self[k].exp2(); } self }
    pub fn ln(mut self) -> Self { for k in 0..N { self[k] = self[k].ln(); } self }
    pub fn log2(mut self) -> Self { for k in 0..N { self[k] = self[k].log2(); } self }
    pub fn sin(mut self) -> Self { for k in 0..N { self[k] = self[k].sin(); } self }
    pub fn cos(mut self) -> Self { for k in 0..N { self[k] = self[k].cos(); } self }
    pub fn copysign(mut self, rhs: Self) -> Self { for k in 0..N { self[k] = self[k].copysign(rhs[k]); } self }
    pub fn step(mut self, rhs: Self) -> Self { for k in 0..N { self[k] = self[k].step(rhs[k]); } self }
    pub fn powf(mut self, n: T) -> Self { for k in 0..N { self[k] = self[k].powf(n); } self }
    pub fn mul_add(mut self, a: Self, b: Self) -> Self { for k in 0..N { self[k] = self[k].mul_add(a[k], b[k]); } self }

    pub fn sin_cos(self) -> (Self, Self) {
        let (mut sines, mut cosines) = (self, self);
        for k in 0..N {
            let (sin, cos) = self[k].sin_cos();
            sines[k] = sin;
            cosines[k] = cos;
        }
        (sines, cosines)
    }

    pub fn saturate(self) -> Self { self.clamp(Self::ZERO, Self::ONE) }
    pub fn lerp(self, rhs: Self, s: T) -> Self { self * (1.0 - s) + rhs * s }
    pub fn lerp_monotonic(self, rhs: Self, s: T) -> Self { self + (rhs - self) * s }
    pub fn midpoint(self, rhs: Self) -> Self { (self + rhs) * 0.5 }

    pub fn smoothstep(self, edge0: Self, edge1: Self) -> Self {
        let t = ((self - edge0) / (edge1 - edge0)).saturate();
        t * t * (Self::splat(3.0) - t * 2.0)
    }
}
