//! Integers

impl i8 { type Unsigned = u8; type Signed = i8; type Bytes = [u8; 1]; }
impl u8 { type Unsigned = u8; type Signed = i8; type Bytes = [u8; 1]; }
impl i16 { type Unsigned = u16; type Signed = i16; type Bytes = [u8; 2]; }
impl u16 { type Unsigned = u16; type Signed = i16; type Bytes = [u8; 2]; }
impl i32 { type Unsigned = u32; type Signed = i32; type Bytes = [u8; 4]; }
impl u32 { type Unsigned = u32; type Signed = i32; type Bytes = [u8; 4]; }
impl i64 { type Unsigned = u64; type Signed = i64; type Bytes = [u8; 8]; }
impl u64 { type Unsigned = u64; type Signed = i64; type Bytes = [u8; 8]; }

impl<T: Integer> T {
    /// Beyond Rust: for generic code, beside `T::ZERO`.
    pub const ONE: T = 1;
    pub const BITS: u32 = intrinsic::bits::<T>();
    pub const MIN: T = if intrinsic::is_signed::<T>() { T::ONE << (T::BITS - 1) } else { 0 };
    pub const MAX: T = !T::MIN;

    pub fn min(self, other: T) -> T { intrinsic::min(self, other) }
    pub fn max(self, other: T) -> T { intrinsic::max(self, other) }
    /// Gives `max` if `min > max`, where Rust panics.
    pub fn clamp(self, min: T, max: T) -> T { self.max(min).min(max) }
    pub fn abs_diff(self, other: T) -> T::Unsigned { (self.max(other) - self.min(other)) as T::Unsigned }

    pub fn midpoint(self, other: T) -> T {
        let floor = ((self ^ other) >> 1) + (self & other);
        if floor < 0 { floor + ((self ^ other) & 1) } else { floor }
    }

    pub fn pow(self, exponent: u32) -> T { self.power_by_squaring(exponent) }

    pub fn isqrt(self) -> T {
        assert!(self >= 0, "`isqrt` of the negative number {}", self);
        let mut rest = self;
        let mut root: T = 0;
        let mut bit = T::ONE << (T::BITS - 2);
        while bit != 0 {
            let trial = root + bit;
            root >>= 1;
            if rest >= trial {
                rest -= trial;
                root += bit;
            }
            bit >>= 2;
        }
        root
    }

    pub fn ilog2(self) -> u32 {
        assert!(self > 0, "`ilog2` of {}, which is not positive", self);
        T::BITS - 1 - self.leading_zeros()
    }

    pub fn ilog10(self) -> u32 { self.ilog(10) }

    pub fn ilog(self, base: T) -> u32 {
        assert!(self > 0 && base > 1, "there is no integer logarithm of {} to base {}", self, base);
        let mut rest = self;
        let mut count = 0u32;
        while rest >= base {
            rest /= base;
            count += 1;
        }
        count
    }

    pub fn count_ones(self) -> u32 { intrinsic::count_ones(self) as u32 }
    pub fn count_zeros(self) -> u32 { (!self).count_ones() }
    pub fn leading_zeros(self) -> u32 { intrinsic::leading_zeros(self) as u32 }
    pub fn leading_ones(self) -> u32 { (!self).leading_zeros() }
    pub fn trailing_zeros(self) -> u32 { intrinsic::trailing_zeros(self) as u32 }
    pub fn trailing_ones(self) -> u32 { (!self).trailing_zeros() }
    pub fn rotate_left(self, n: u32) -> T { (self << n) | self.shift_in_zeros(T::BITS - n) }
    pub fn rotate_right(self, n: u32) -> T { self.shift_in_zeros(n) | (self << (T::BITS - n)) }

    pub fn swap_bytes(self) -> T {
        let mut swapped: T = 0;
        for k in 0..T::BITS / 8 {
            swapped |= ((self >> (8 * k)) & (0xffu32 as T)) << (T::BITS - 8 - 8 * k);
        }
        swapped
    }

    pub fn reverse_bits(self) -> T {
        let nibbles = self.swap_bytes().swap_groups(4, 0x0f0f_0f0f_0f0f_0f0fu64 as T);
        nibbles.swap_groups(2, 0x3333_3333_3333_3333u64 as T).swap_groups(1, 0x5555_5555_5555_5555u64 as T)
    }

    pub fn to_le_bytes(self) -> T::Bytes {
        let mut bytes = T::Bytes::ZERO;
        for k in 0..bytes.len() { bytes[k] = (self >> (8 * k)) as u8; }
        bytes
    }

    pub fn from_le_bytes(bytes: T::Bytes) -> T {
        let mut value: T = 0;
        for k in 0..bytes.len() { value |= (bytes[k] as T) << (8 * k); }
        value
    }

    pub fn to_be_bytes(self) -> T::Bytes { self.swap_bytes().to_le_bytes() }
    pub fn from_be_bytes(bytes: T::Bytes) -> T { T::from_le_bytes(bytes).swap_bytes() }
    pub fn unbounded_shl(self, n: u32) -> T { if n < T::BITS { self << n } else { 0 } }
    pub fn unbounded_shr(self, n: u32) -> T { if n < T::BITS { self >> n } else { self >> (T::BITS - 1) >> 1 } }

    pub fn wrapping_add(self, rhs: T) -> T { self + rhs }
    pub fn wrapping_sub(self, rhs: T) -> T { self - rhs }
    pub fn wrapping_mul(self, rhs: T) -> T { self * rhs }
    pub fn wrapping_div(self, rhs: T) -> T { self / rhs }
    pub fn wrapping_rem(self, rhs: T) -> T { self % rhs }
    pub fn wrapping_div_euclid(self, rhs: T) -> T { self.div_euclid(rhs) }
    pub fn wrapping_rem_euclid(self, rhs: T) -> T { self.rem_euclid(rhs) }
    pub fn wrapping_neg(self) -> T { T::ZERO - self }
    pub fn wrapping_shl(self, n: u32) -> T { self << n }
    pub fn wrapping_shr(self, n: u32) -> T { self >> n }
    pub fn wrapping_pow(self, exponent: u32) -> T { self.pow(exponent) }

    pub fn overflowing_add(self, rhs: T) -> (T, bool) { (self + rhs, (self + rhs < self) != (rhs < 0)) }
    pub fn overflowing_sub(self, rhs: T) -> (T, bool) { (self - rhs, (self - rhs > self) != (rhs < 0)) }
    pub fn overflowing_neg(self) -> (T, bool) { T::ZERO.overflowing_sub(self) }
    pub fn overflowing_div(self, rhs: T) -> (T, bool) { (self / rhs, self < 0 && self == T::MIN && rhs == !0) }
    pub fn overflowing_rem(self, rhs: T) -> (T, bool) { (self % rhs, self.overflowing_div(rhs).1) }
    pub fn overflowing_shl(self, n: u32) -> (T, bool) { (self << n, n >= T::BITS) }
    pub fn overflowing_shr(self, n: u32) -> (T, bool) { (self >> n, n >= T::BITS) }

    pub fn overflowing_pow(self, exponent: u32) -> (T, bool) {
        // Any number but 0, 1 and -1 overflows within `BITS` factors.
        let (mut power, mut overflowed) = (T::ONE, false);
        for _ in 0..exponent.min(T::BITS) {
            let (next, overflows) = power.overflowing_mul(self);
            (power, overflowed) = (next, overflowed | overflows);
        }
        (self.pow(exponent), overflowed)
    }

    pub fn overflowing_mul(self, rhs: T) -> (T, bool) {
        let (a, b) = (self.abs_diff(0), rhs.abs_diff(0));
        let limit = T::limit((self < 0) != (rhs < 0)).abs_diff(0);
        (self * rhs, a.mul_high(b) != 0 || a * b > limit)
    }

    pub fn saturating_add(self, rhs: T) -> T { T::saturated(self.overflowing_add(rhs), rhs < 0) }
    pub fn saturating_sub(self, rhs: T) -> T { T::saturated(self.overflowing_sub(rhs), rhs > 0) }
    pub fn saturating_mul(self, rhs: T) -> T { T::saturated(self.overflowing_mul(rhs), (self < 0) != (rhs < 0)) }
    pub fn saturating_pow(self, n: u32) -> T { T::saturated(self.overflowing_pow(n), self < 0 && n & 1 != 0) }

    pub fn saturating_div(self, rhs: T) -> T {
        if self < 0 && rhs == !0 { T::ZERO.saturating_sub(self) } else { self / rhs }
    }

    fn limit(lower: bool) -> T { if lower { T::MIN } else { T::MAX } }
    fn saturated(result: (T, bool), lower: bool) -> T { if result.1 { T::limit(lower) } else { result.0 } }
    fn shift_in_zeros(self, n: u32) -> T { ((self as T::Unsigned) >> n) as T }
    fn swap_groups(self, width: u32, mask: T) -> T { ((self & mask) << width) | ((self >> width) & mask) }
}

impl<T: Signed + Integer> T {
    pub fn abs(self) -> T { if self < 0 { -self } else { self } }
    pub fn unsigned_abs(self) -> T::Unsigned { self.abs() as T::Unsigned }
    pub fn signum(self) -> T { self.clamp(-1, 1) }
    pub fn is_positive(self) -> bool { self > 0 }
    pub fn is_negative(self) -> bool { self < 0 }
    pub fn cast_unsigned(self) -> T::Unsigned { self as T::Unsigned }

    pub fn rem_euclid(self, rhs: T) -> T {
        let r = self % rhs;
        if r < 0 { r + rhs.abs() } else { r }
    }

    pub fn div_euclid(self, rhs: T) -> T {
        let q = self / rhs;
        if self - q * rhs < 0 { q - rhs.signum() } else { q }
    }

    pub fn wrapping_abs(self) -> T { self.abs() }
    pub fn overflowing_abs(self) -> (T, bool) { (self.abs(), self == T::MIN) }
    pub fn wrapping_add_unsigned(self, rhs: T::Unsigned) -> T { self + rhs as T }
    pub fn wrapping_sub_unsigned(self, rhs: T::Unsigned) -> T { self - rhs as T }
    pub fn saturating_neg(self) -> T { T::ZERO.saturating_sub(self) }
    pub fn saturating_abs(self) -> T { self.max(-T::MAX).abs() }
    pub fn saturating_add_unsigned(self, rhs: T::Unsigned) -> T { self + rhs.min(self.abs_diff(T::MAX)) as T }
    pub fn saturating_sub_unsigned(self, rhs: T::Unsigned) -> T { self - rhs.min(self.abs_diff(T::MIN)) as T }
}

impl<T: Unsigned> T {
    pub fn cast_signed(self) -> T::Signed { self as T::Signed }
    pub fn rem_euclid(self, rhs: T) -> T { self % rhs }
    pub fn div_euclid(self, rhs: T) -> T { self / rhs }
    pub fn div_ceil(self, rhs: T) -> T { self / rhs + (self % rhs != 0) as T }
    pub fn next_multiple_of(self, rhs: T) -> T { self.div_ceil(rhs) * rhs }
    pub fn is_multiple_of(self, rhs: T) -> bool { if rhs == 0 { self == 0 } else { self % rhs == 0 } }
    pub fn is_power_of_two(self) -> bool { self.count_ones() == 1 }
    pub fn next_power_of_two(self) -> T { if self <= 1 { 1 } else { (T::MAX >> (self - 1).leading_zeros()) + 1 } }
    pub fn wrapping_add_signed(self, rhs: T::Signed) -> T { self + rhs as T }

    pub fn saturating_add_signed(self, rhs: T::Signed) -> T {
        if rhs < 0 { self.saturating_sub(rhs.unsigned_abs()) } else { self.saturating_add(rhs as T) }
    }
}

impl u8 { fn mul_high(self, rhs: u8) -> u8 { ((self as u32 * rhs as u32) >> 8) as u8 } }
impl u16 { fn mul_high(self, rhs: u16) -> u16 { ((self as u32 * rhs as u32) >> 16) as u16 } }
impl u32 { fn mul_high(self, rhs: u32) -> u32 { intrinsic::mul_high(self, rhs) } }
impl u64 { fn mul_high(self, rhs: u64) -> u64 { intrinsic::mul_high(self, rhs) } }

impl<T: Number> T {
    // With a constant exponent the loop unrolls, and only the multiplications are left.
    fn power_by_squaring(self, exponent: u32) -> T {
        let mut product = if exponent & 1 != 0 { self } else { T::ONE };
        let mut square = self;
        for bit in 1..32 - exponent.leading_zeros() {
            square *= square;
            if (exponent >> bit) & 1 != 0 {
                product *= square;
            }
        }
        product
    }
}
