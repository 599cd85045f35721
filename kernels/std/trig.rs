//! Trigonometry

impl<T: Float> T {
    pub fn sin(self) -> T { self.sin_cos().0 }
    pub fn cos(self) -> T { self.sin_cos().1 }

    pub fn sin_cos(self) -> (T, T) {
        let (quadrant, r) = self.abs().wide().split_by_quarter_turns();
        let (sin, cos) = r.sin_cos_in_quadrant(quadrant);
        let (sin, cos) = ((sin as T).times_sign_of(self), cos as T);
        intrinsic::derive((sin, cos), (self.wave(sin, cos, -1.0), self.wave(cos, -sin, -1.0)))
    }

    pub fn tan(self) -> T {
        let (sin, cos) = self.wide().sin_cos();
        (sin / cos) as T
    }

    pub fn asin(self) -> T {
        let a = self.abs().wide();
        let angle = a.folded_asin();
        let angle = ((if a > 0.5 { (-2.0 * angle).plus_eighth_turns(2.0) } else { angle }) as T).copysign(self);
        intrinsic::derive(angle, self.asin_model())
    }

    pub fn acos(self) -> T {
        let x = self.wide();
        let angle = x.abs().folded_asin().copysign(x);
        let eighths: T::Wide = if x.abs() <= 0.5 { 2.0 } else if x < 0.0 { 4.0 } else { 0.0 };
        let angle = (if x.abs() <= 0.5 { -angle } else { 2.0 * angle }).plus_eighth_turns(eighths) as T;
        intrinsic::derive(angle, -self.asin_model())
    }

    pub fn atan(self) -> T { self.atan2(1.0) }

    pub fn atan2(self, x: T) -> T {
        intrinsic::derive((self.abs().wide().angle_above_axis(x.wide()) as T).copysign(self), {
            let (along, across, r) = T::polar_change(x, self, self.hypot(x));
            // The imaginary part of the series of `ln(1 + p + qi)`.
            let p = (along / r).change();
            let q = (across / r).change();
            let mut term = (p, q);
            let mut sum = q;
            for n in 2..=intrinsic::order() {
                term = ((q * term.1 - p * term.0).change(), (-p * term.1 - q * term.0).change());
                sum += term.1 / n as T;
            }
            sum
        })
    }

    fn asin_model(self) -> T { self.inverse_sine_model(((1.0 - self) * (1.0 + self)).sqrt().recip(), 1.0) }

    fn times_sign_of(self, sign: T) -> T { T::from_bits(self.to_bits() ^ sign.sign_bit()) }

    fn plus_eighth_turns(self, n: T) -> T {
        n.mul_add(T::EIGHTH_TURN_PARTS[0], n.mul_add(T::EIGHTH_TURN_PARTS[1], self))
    }

    /// `(k, r)` with `self = k π/2 + r` and `|r|` at most about π/4. Only the two low bits of `k` are meaningful.
    fn split_by_quarter_turns(self) -> (T::Bits, T) {
        let k = (self * 0.636619772367581343075535053490057448).round_ties_even();
        let mut r = self;
        for part in 0..4 {
            r = k.mul_add(-T::QUARTER_TURN_PARTS[part], r);
        }
        let mut split = (k.low_bits(), r);
        if self > T::LARGE_ANGLE {
            split = self.split_large_angle();
        }
        split
    }

    /// Payne and Hanek's method: multiply by only those bits of 2/π that reach the last whole turn and its fraction.
    fn split_large_angle(self) -> (T::Bits, T) {
        let width = <T::Bits>::BITS;
        let one = T::MIN_POSITIVE.to_bits();
        let mantissa = (self.to_bits() & (one - 1)) | one;
        let first = (self.to_bits() >> T::FRACTION_BITS) as u32 + width - T::MAX_EXP as u32 - T::MANTISSA_DIGITS;
        let window = T::TWO_OVER_PI.three_words_from(first);
        // Two bits of quadrant, then the fraction.
        let (low, carry) = (mantissa * window[1]).overflowing_add(mantissa.mul_high(window[2]));
        let high = mantissa * window[0] + mantissa.mul_high(window[1]) + carry as T::Bits;
        // From one half up, measure back from the next quadrant.
        let back = (high >> (width - 3)) & 1;
        let (fraction, fraction_low) = (high.shift_in(low, 2) ^ back.wrapping_neg(), (low << 2) ^ back.wrapping_neg());
        let zeros = fraction.leading_zeros();
        let radians = fraction.shift_in(fraction_low, zeros).mul_high(T::EIGHTH_TURN_BITS);
        let r = radians as T * T::power_of_two(1 - (width + zeros) as i32);
        ((high >> (width - 2)) + back, if self == T::INFINITY { T::NAN } else if back == 1 { -r } else { r })
    }

    /// The sine and cosine of `self + quadrant * π/2`.
    fn sin_cos_in_quadrant(self, quadrant: T::Bits) -> (T, T) {
        let z = self * self;
        let (sin, cos) = (self.odd_series(T::SIN), z.polynomial(T::COS).mul_add(z, -0.5).mul_add(z, 1.0));
        let (sin, cos) = if quadrant & 1 == 0 { (sin, cos) } else { (cos, sin) };
        let to_sign = <T::Bits>::BITS - 2;
        let (sin_sign, cos_sign) = (T::from_bits(quadrant << to_sign), T::from_bits((quadrant + 1) << to_sign));
        (sin.times_sign_of(sin_sign), cos.times_sign_of(cos_sign))
    }

    /// The arcsine up to one half. Above, where that is too steep for a polynomial, half of the arccosine.
    fn folded_asin(self) -> T {
        let folded = self.mul_add(-0.5, 0.5);
        let (x, z) = if self > 0.5 { (folded.sqrt(), folded) } else { (self, self * self) };
        (z * z.polynomial(T::ASIN)).mul_add(x, x)
    }

    /// `atan2` for a `self` that is not negative.
    fn angle_above_axis(self, x: T) -> T {
        let steep = self > x.abs();
        let (small, large) = if steep { (x.abs(), self) } else { (self, x.abs()) };
        // Measure from the diagonal if the ratio is over one half. Halving keeps the sum finite.
        let diagonal = !(small <= large - small);
        let scale: T = if large > 1.0 { 0.5 } else { 1.0 };
        let turned = ((small - large) * scale, small.mul_add(scale, large * scale));
        let (rise, run) = if diagonal { turned } else { (small, large) };
        let angle = (if small == large { 0.0 } else { rise / run }).odd_series(T::ATAN);
        let eighths: T = if diagonal { 1.0 } else if steep { 2.0 } else { 0.0 };
        let left = x.is_sign_negative();
        (if steep != left { -angle } else { angle }).plus_eighth_turns(if left { 4.0 - eighths } else { eighths })
    }
}

impl<T: Unsigned, const N: usize> [T; N] {
    /// The words that start at a bit, which is less than 32 words in. Selects move them there by powers of two, since
    /// indexing would need gathers and bounds checks.
    fn three_words_from(mut self, bit: u32) -> [T; 3] {
        for stage in 0..5 {
            let (step, moves) = (16 >> stage, bit & (T::BITS << (4 - stage)) != 0);
            for k in step..N {
                self[k - step] = if moves { self[k] } else { self[k - step] };
            }
        }
        let n = bit & (T::BITS - 1);
        [self[0].shift_in(self[1], n), self[1].shift_in(self[2], n), self[2].shift_in(self[3], n)]
    }
}

impl<T: Unsigned> T {
    /// Shifts left by less than the width, filling from the top of `next`.
    fn shift_in(self, next: T, n: u32) -> T { (self << n) | ((next >> 1) >> (T::BITS - 1 - n)) }
}
