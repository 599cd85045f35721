//! Floats

impl f16 {
    type Bits = u16;
    type Wide = f32;
    pub const MAX: f16 = 65504.0;
    pub const MANTISSA_DIGITS: u32 = 11;
    pub const DIGITS: u32 = 3;
    pub const MAX_EXP: i32 = 16;
    pub const MAX_10_EXP: i32 = 4;
}

impl f32 {
    type Bits = u32;
    type Wide = f32;
    pub const MAX: f32 = 3.4028235e38;
    pub const MANTISSA_DIGITS: u32 = 24;
    pub const DIGITS: u32 = 6;
    pub const MAX_EXP: i32 = 128;
    pub const MAX_10_EXP: i32 = 38;
}

impl f64 {
    type Bits = u64;
    type Wide = f64;
    pub const MAX: f64 = 1.7976931348623157e308;
    pub const MANTISSA_DIGITS: u32 = 53;
    pub const DIGITS: u32 = 15;
    pub const MAX_EXP: i32 = 1024;
    pub const MAX_10_EXP: i32 = 308;
}

impl<T: Float> T {
    /// Beyond Rust: for generic code, beside `T::ZERO`.
    pub const ONE: T = 1.0;
    pub const MIN: T = -T::MAX;
    pub const MIN_POSITIVE: T = T::power_of_two(T::MIN_EXP - 1);
    pub const EPSILON: T = T::power_of_two(1 - T::MANTISSA_DIGITS as i32);
    pub const INFINITY: T = T::power_of_two(T::MAX_EXP);
    pub const NEG_INFINITY: T = -T::INFINITY;
    pub const NAN: T = T::from_bits(T::INFINITY.to_bits() | (T::MIN_POSITIVE.to_bits() >> 1));
    pub const RADIX: u32 = 2;
    pub const MIN_EXP: i32 = 3 - T::MAX_EXP;
    pub const MIN_10_EXP: i32 = if T::MAX_EXP == 16 { -4 } else { 1 - T::MAX_10_EXP };
    const PI: T = 3.14159265358979323846264338327950288;
    const FRACTION_BITS: u32 = T::MANTISSA_DIGITS - 1;

    pub fn to_bits(self) -> T::Bits { intrinsic::transmute::<T::Bits>(self) }
    pub fn from_bits(bits: T::Bits) -> T { intrinsic::transmute::<T>(bits) }

    pub fn is_nan(self) -> bool { self != self }
    pub fn is_infinite(self) -> bool { self.abs() == T::INFINITY }
    pub fn is_finite(self) -> bool { self.abs() < T::INFINITY }
    pub fn is_normal(self) -> bool { self.is_finite() && self.abs() >= T::MIN_POSITIVE }
    pub fn is_subnormal(self) -> bool { self.abs().to_bits() - 1 < T::MIN_POSITIVE.to_bits() - 1 }
    pub fn is_sign_negative(self) -> bool { self.sign_bit() != 0 }
    pub fn is_sign_positive(self) -> bool { self.sign_bit() == 0 }

    pub fn abs(self) -> T { intrinsic::abs(self) }

    pub fn copysign(self, sign: T) -> T {
        let signed = T::from_bits(self.abs().to_bits() | sign.sign_bit());
        intrinsic::derive(signed, if self.sign_bit() == sign.sign_bit() { self } else { -self })
    }

    pub fn signum(self) -> T { if self.is_nan() { self } else { T::ONE.copysign(self) } }
    pub fn min(self, other: T) -> T { intrinsic::min(self, other) }
    pub fn max(self, other: T) -> T { intrinsic::max(self, other) }

    /// A fault unless `min <= max`, as in Rust.
    pub fn clamp(self, min: T, max: T) -> T {
        assert!(min <= max, "`clamp` needs min <= max, but they are {} and {}", min, max);
        self.tied_with_bounds(min, max, self.limited(min, max))
    }

    pub fn floor(self) -> T { intrinsic::floor(self) }
    pub fn ceil(self) -> T { intrinsic::ceil(self) }
    pub fn trunc(self) -> T { intrinsic::trunc(self) }
    pub fn round_ties_even(self) -> T { intrinsic::round_ties_even(self) }
    // Adding a whole half would carry the float just below 0.5 up to 1.
    pub fn round(self) -> T { (self + (0.5 - T::EPSILON / 4.0).copysign(self)).trunc() }
    pub fn fract(self) -> T { self - self.trunc() }

    pub fn next_up(self) -> T {
        let bits = self.to_bits();
        let next = if self > 0.0 { bits + 1 } else if self < 0.0 { bits - 1 } else { 1 };
        intrinsic::derive(if self < T::INFINITY { T::from_bits(next) } else { self }, self)
    }

    pub fn next_down(self) -> T { -(-self).next_up() }

    pub fn sqrt(self) -> T { intrinsic::sqrt(self) }
    pub fn recip(self) -> T { 1.0 / self }
    pub fn mul_add(self, a: T, b: T) -> T { intrinsic::mul_add(self, a, b) }
    pub fn to_degrees(self) -> T { (self.wide() * 57.2957795130823208767981548141051703) as T }
    pub fn to_radians(self) -> T { (self.wide() * 0.0174532925199432957692369076848861271) as T }

    pub fn midpoint(self, other: T) -> T {
        let sum = self + other;
        if sum.is_finite() { sum * 0.5 } else { self * 0.5 + other * 0.5 }
    }

    /// Repeated multiplication, as in Rust, so its error grows with `n`, unlike that of `powf`.
    pub fn powi(self, n: i32) -> T {
        let power = self.wide().power_by_squaring(n.unsigned_abs());
        (if n < 0 { power.recip() } else { power }) as T
    }

    pub fn hypot(self, other: T) -> T {
        let y = self.wide().hypotenuse(other.wide()) as T;
        intrinsic::derive(y, {
            let (along, across, radius) = T::polar_change(self, other, y);
            // The point is `y` times `(p, q)`, which is near `(1, 0)` whatever its size.
            let p = 1.0 + (along / radius).change();
            let q = (across / radius).change();
            along + (across * q).change() / (p + (p * p + q * q).sqrt())
        })
    }

    /// The `%` operator, which is exact.
    pub fn rem(self, rhs: T) -> T {
        let rest = (self.abs().wide().remainder(rhs.abs().wide()) as T).copysign(self);
        intrinsic::derive(rest, self - rhs * ((self - rest) / rhs).round_ties_even())
    }

    pub fn rem_euclid(self, rhs: T) -> T {
        let r = self % rhs;
        if r < 0.0 { r + rhs.abs() } else { r }
    }

    pub fn div_euclid(self, rhs: T) -> T {
        let q = (self / rhs).trunc();
        if self % rhs < 0.0 { q - T::ONE.copysign(rhs) } else { q }
    }

    // glam's `FloatExt`.
    pub fn lerp(self, rhs: T, t: T) -> T { self * (1.0 - t) + rhs * t }
    pub fn inverse_lerp(a: T, b: T, v: T) -> T { (v - a) / (b - a) }
    pub fn fract_gl(self) -> T { self - self.floor() }
    pub fn saturate(self) -> T { self.tied_with_bounds(0.0, 1.0, self.limited(0.0, 1.0)) }
    pub fn step(self, value: T) -> T { if value < self { 0.0 } else { 1.0 } }

    pub fn remap(self, in_start: T, in_end: T, out_start: T, out_end: T) -> T {
        out_start.lerp(out_end, T::inverse_lerp(in_start, in_end, self))
    }

    pub fn smoothstep(self, edge0: T, edge1: T) -> T {
        let t = T::inverse_lerp(edge0, edge1, self).saturate();
        t * t * (3.0 - 2.0 * t)
    }

    pub fn move_towards(self, rhs: T, distance: T) -> T {
        let gap = rhs - self;
        let moved = if gap.abs() <= distance { rhs } else { self + gap.signum() * distance };
        // What may not move at all does not follow its target.
        intrinsic::derive(moved, if gap == 0.0 && distance == 0.0 { self } else { moved })
    }

    // The private functions of floats see only `f32` and `f64`, because their callers widen `f16` first.
    fn wide(self) -> T::Wide { self as T::Wide }

    fn sign_bit(self) -> T::Bits { self.to_bits() & (-T::ZERO).to_bits() }

    /// Reads only as many low bits of `n` as the exponent and the sign have.
    fn power_of_two<I: Integer>(n: I) -> T { T::from_bits(((n as T::Bits) << T::FRACTION_BITS) + T::ONE.to_bits()) }

    /// A word whose low bits are this whole number in two's complement. It is cheaper than `as`, which saturates.
    fn low_bits(self) -> T::Bits { (self + 1.5 / T::EPSILON).to_bits() }

    /// A clamp that keeps NaN, and the whole slope at a bound.
    fn limited(self, min: T, max: T) -> T {
        let raised = if self < min { min } else { self };
        if raised > max { max } else { raised }
    }

    /// The constant term comes first.
    fn polynomial<const N: usize>(self, coefficients: [T; N]) -> T {
        let mut sum = coefficients[N - 1];
        for k in 1..N {
            sum = intrinsic::loose_mul_add(sum, self, coefficients[N - 1 - k]);
        }
        sum
    }

    fn hypotenuse(self, other: T) -> T {
        // Rescaling by a power of two keeps the squares from overflowing or vanishing.
        let larger = self.abs().max(other.abs());
        let (edge, up) = (T::power_of_two(T::MAX_EXP * 3 / 8), T::power_of_two(T::MAX_EXP * 11 / 16));
        let (down, huge, tiny) = (up.recip(), larger > edge, larger < edge.recip());
        let (scale, back) = if huge { (down, up) } else if tiny { (up, down) } else { (1.0, 1.0) };
        let (a, b) = (self * scale, other * scale);
        if larger == T::INFINITY { larger } else { a.mul_add(a, b * b).sqrt() * back }
    }

    /// Of two numbers that are not negative.
    fn remainder(self, divisor: T) -> T {
        // Long division, with digits small enough that each one's product is subtracted exactly.
        let radix = 0.125 / T::EPSILON;
        let mut rest = self;
        if self > divisor * radix && divisor > 0.0 {
            let mut shifted = divisor;
            let mut digits = 0;
            // The count ends the loop on a device that flushes a subnormal divisor to zero.
            while rest > shifted * radix && digits < 64 {
                shifted *= radix;
                digits += 1;
            }
            while digits > 0 {
                rest = rest.short_remainder(shifted);
                shifted *= radix.recip();
                digits -= 1;
            }
        }
        if self < divisor { self } else { rest.short_remainder(divisor) }
    }

    fn short_remainder(self, divisor: T) -> T {
        // The rounded quotient may be one too large or, where division is approximate, one too small.
        let rest = (self / divisor).trunc().mul_add(-divisor, self);
        if rest < 0.0 { rest + divisor } else if rest >= divisor { rest - divisor } else { rest }
    }
}
