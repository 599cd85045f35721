//! Complex numbers
//!
//! The fields `re` and `im` are part of the language. Names, rounding and branch cuts are those of num-complex 0.4.

pub type Complex32 = Complex<f32>;
pub type Complex64 = Complex<f64>;

impl<T: Float> Complex<T> {
    pub const ONE: Self = Self::new(1.0, 0.0);
    pub const I: Self = Self::new(0.0, 1.0);

    pub fn new(re: T, im: T) -> Self { Self { re, im } }
    pub fn i() -> Self { Self::I }
    pub fn from(re: T) -> Self { Self::new(re, 0.0) }
    pub fn cis(phase: T) -> Self { Self::from_polar(1.0, phase) }

    pub fn from_polar(r: T, theta: T) -> Self {
        let (sin, cos) = theta.sin_cos();
        Self::new(r * cos, r * sin)
    }

    pub fn to_polar(self) -> (T, T) { (self.norm(), self.arg()) }
    pub fn conj(self) -> Self { Self::new(self.re, -self.im) }
    pub fn inv(self) -> Self { self.conj() / self.norm_sqr() }
    pub fn norm(self) -> T { self.re.hypot(self.im) }
    pub fn abs(self) -> T { self.norm() }
    pub fn norm_sqr(self) -> T { self.re * self.re + self.im * self.im }
    pub fn arg(self) -> T { self.im.atan2(self.re) }
    pub fn scale(self, t: T) -> Self { self * t }
    pub fn unscale(self, t: T) -> Self { self / t }
    pub fn is_nan(self) -> bool { self.re.is_nan() || self.im.is_nan() }
    pub fn is_finite(self) -> bool { self.re.is_finite() && self.im.is_finite() }

    pub fn exp(self) -> Self {
        let Self { re, im } = self;
        let plain = Self::from_polar(re.exp(), im);
        if re == T::NEG_INFINITY && !im.is_finite() {
            Self::ZERO
        } else if re == T::INFINITY && !im.is_finite() {
            Self::new(re, T::NAN)
        } else if (re == T::INFINITY || re.is_nan()) && im == 0.0 {
            self
        } else {
            plain
        }
    }

    /// The cut is the negative real axis, where the sign of the zero in `im` chooses the side.
    pub fn ln(self) -> Self { Self::new(self.norm().ln(), self.arg()) }

    /// It has the cut of `ln`, and a real part that is never negative.
    pub fn sqrt(self) -> Self {
        let Self { re, im } = self;
        let polar = Self::from_polar(self.norm().sqrt(), self.arg() / 2.0);
        let root = if im == 0.0 {
            let size = re.abs().sqrt();
            if re.is_sign_positive() { Self::new(size, im) } else { Self::new(0.0, size.copysign(im)) }
        } else if re == 0.0 {
            let size = (im.abs() / 2.0).sqrt();
            Self::new(size, size.copysign(im))
        } else {
            polar
        };
        // The exact roots on the axes have no slope across them.
        intrinsic::derive(root, polar)
    }

    pub fn powi(self, n: i32) -> Self {
        let mut square = if n < 0 { self.inv() } else { self };
        let mut bits = n.unsigned_abs();
        let mut power = Self::ONE;
        for _ in 0..32 - bits.leading_zeros() {
            power = if bits & 1 == 1 { power * square } else { power };
            square *= square;
            bits >>= 1;
        }
        power
    }

    pub fn powf(self, n: T) -> Self {
        let polar = Self::from_polar(self.norm().powf(n), self.arg() * n);
        intrinsic::derive(if n == 0.0 { Self::ONE } else { polar }, polar)
    }

    pub fn sin(self) -> Self { Self::new(self.re.sin() * self.im.cosh(), self.re.cos() * self.im.sinh()) }
    pub fn cos(self) -> Self { Self::new(self.re.cos() * self.im.cosh(), -self.re.sin() * self.im.sinh()) }

    pub fn neg(self) -> Self { Self::new(-self.re, -self.im) }
    pub fn add(self, rhs: Self) -> Self { Self::new(self.re + rhs.re, self.im + rhs.im) }
    pub fn sub(self, rhs: Self) -> Self { Self::new(self.re - rhs.re, self.im - rhs.im) }

    pub fn mul(self, rhs: Self) -> Self {
        Self::new(self.re * rhs.re - self.im * rhs.im, self.re * rhs.im + self.im * rhs.re)
    }

    pub fn div(self, rhs: Self) -> Self {
        Self::new(self.re * rhs.re + self.im * rhs.im, self.im * rhs.re - self.re * rhs.im) / rhs.norm_sqr()
    }

    pub fn add(self, rhs: T) -> Self { Self::new(self.re + rhs, self.im) }
    pub fn sub(self, rhs: T) -> Self { Self::new(self.re - rhs, self.im) }
    pub fn mul(self, rhs: T) -> Self { Self::new(self.re * rhs, self.im * rhs) }
    pub fn div(self, rhs: T) -> Self { Self::new(self.re / rhs, self.im / rhs) }
}

impl<T: Float> T {
    pub fn add(self, rhs: Complex<T>) -> Complex<T> { rhs + self }
    pub fn sub(self, rhs: Complex<T>) -> Complex<T> { Complex::new(self - rhs.re, 0.0 - rhs.im) }
    pub fn mul(self, rhs: Complex<T>) -> Complex<T> { rhs * self }

    pub fn div(self, rhs: Complex<T>) -> Complex<T> {
        let norm_sqr = rhs.norm_sqr();
        Complex::new(self * rhs.re / norm_sqr, 0.0 - self * rhs.im / norm_sqr)
    }
}
