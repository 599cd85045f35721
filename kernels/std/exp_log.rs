//! Exponentials and logarithms
//!
//! On the CPU these functions (but for `log`), the trigonometric ones and `hypot` are within 4 ulp over their whole
//! range. `cargo test builtins::accuracy -- --nocapture` prints the largest error that it finds in each. `f16` is
//! computed in `f32`, and `f32` needs no 64-bit type.

impl<T: Float> T {
    pub fn exp(self) -> T {
        let y = self.wide().exp_times_power_of_two(0.0) as T;
        intrinsic::derive(y, self.growth(y))
    }

    pub fn exp2(self) -> T {
        let y = self.wide().exp_base_two() as T;
        intrinsic::derive(y, (self * T::LN_2).growth(y))
    }

    pub fn exp_m1(self) -> T { intrinsic::derive(self.wide().exp_minus_one() as T, self.exp()) }

    pub fn ln(self) -> T {
        intrinsic::derive(self.wide().log_natural() as T, {
            let slope = self.recip();
            self.taylor(0.0, slope, |n, last, _| -n * last * slope)
        })
    }

    pub fn log2(self) -> T { intrinsic::derive(self.wide().log_base_two() as T, self.ln() * T::LOG2_E) }
    pub fn log10(self) -> T { intrinsic::derive(self.wide().log_base_ten() as T, self.ln() * T::LOG10_E) }
    /// `self.ln() / base.ln()`, as in Rust.
    pub fn log(self, base: T) -> T { (self.wide().ln() / base.wide().ln()) as T }

    pub fn ln_1p(self) -> T {
        intrinsic::derive((self.wide().log_of_one_plus(0.0) as T).copysign(self), (1.0 + self).ln())
    }

    pub fn cbrt(self) -> T {
        let y = (self.abs().wide().cube_root() as T).copysign(self);
        intrinsic::derive(y, self.taylor(y, (3.0 * y * y).recip(), |n, last, _| (1.0 / 3.0 - n) * last / self))
    }

    pub fn powf(self, n: T) -> T {
        let y = self.wide().power(n.wide()) as T;
        let y = intrinsic::derive(y, {
            let by_base = self.taylor(y, self.power_rule(n, 1), |k, _, _| self.power_rule(n, k as i32 + 1));
            let log = if y == 0.0 { 0.0 } else { self.ln() };
            let growth = (n.change() * log).growth(1.0);
            by_base + growth * y.frozen() + growth * by_base
        });
        // A constant 2 is common, and leaves only the product.
        if n == 2.0 { intrinsic::derive(self * self, y) } else { y }
    }

    pub fn sinh(self) -> T {
        let a = self.abs().wide();
        let half = a.exp_times_power_of_two(-1.0);
        let magnitude = if a < 1.0 { a.odd_series(<T::Wide>::SINH) } else { half - 0.25 / half };
        let y = (magnitude as T).copysign(self);
        intrinsic::derive(y, self.wave(y, (half + 0.25 / half) as T, 1.0))
    }

    pub fn cosh(self) -> T {
        let half = self.abs().wide().exp_times_power_of_two(-1.0);
        let y = (half + 0.25 / half) as T;
        intrinsic::derive(y, self.wave(y, self.sinh(), 1.0))
    }

    pub fn tanh(self) -> T {
        let grown = (2.0 * self.abs().wide().limited(0.0, 20.0)).exp_minus_one();
        let y = ((grown / (grown + 2.0)) as T).copysign(self);
        intrinsic::derive(y, {
            // By the formula for the `tanh` of a sum.
            let sinh = self.wave(0.0, 1.0, 1.0);
            let cosh = 1.0 + self.wave(1.0, 0.0, 1.0);
            sinh / (cosh + (sinh * y.frozen()).change()) * self.cosh().recip().powi(2).frozen()
        })
    }

    pub fn asinh(self) -> T {
        let a = self.abs().wide();
        let excess = a + a * a / (1.0 + a.mul_add(a, 1.0).sqrt());
        let y = (a.log_near_double(excess) as T).copysign(self);
        intrinsic::derive(y, self.inverse_sine_model(self.hypot(1.0).recip(), -1.0))
    }

    pub fn acosh(self) -> T {
        let t = self.wide() - 1.0;
        let log = self.wide().log_near_double(t + t.mul_add(t, t + t).sqrt());
        let y = if self < 1.0 { T::NAN } else { log as T };
        intrinsic::derive(y, self.inverse_sine_model(((self - 1.0).sqrt() * (self + 1.0).sqrt()).recip(), -1.0))
    }

    pub fn atanh(self) -> T {
        let a = self.abs().wide();
        let twice = a + a;
        let excess = if a < 0.5 { twice + twice * a / (1.0 - a) } else { twice / (1.0 - a) };
        let y = ((0.5 * excess.log_of_one_plus(0.0)) as T).copysign(self);
        intrinsic::derive(y, {
            let slope = ((1.0 - self) * (1.0 + self)).recip();
            self.taylor(0.0, slope, |n, last, before| n * slope * (2.0 * self * last + (n - 1.0) * before))
        })
    }

    /// A derivative of `self.powf(n)` by `self`. Those of a whole power end, even at 0.
    fn power_rule(self, n: T, order: i32) -> T {
        let mut factor = T::ONE;
        for k in 0..order { factor *= n - k as T; }
        if factor == 0.0 { 0.0 } else { factor * self.wide().power(n.wide() - order as T::Wide) as T }
    }

    /// For a function whose slope is `1 / sqrt(c - sign * self²)`.
    fn inverse_sine_model(self, slope: T, sign: T) -> T {
        self.taylor(0.0, slope, |n, last, before| {
            ((2.0 * n - 1.0) * self * last + (n - 1.0) * (n - 1.0) * before) * slope * slope * sign
        })
    }

    const LN_2: T = 0.693147180559945309417232121458176568;
    const LOG2_E: T = 1.44269504088896340735992468100189214;
    const LOG10_E: T = 0.434294481903251827651128918916605082;
    /// Beyond it, on either side, `exp` has overflowed or vanished.
    const EXP_LIMIT: T = (T::MAX_EXP + T::MANTISSA_DIGITS as i32) as T * T::LN_2;

    /// `self * 2^k` for a whole `k`, in two steps so that it overflows and underflows as one rounding would.
    fn times_power_of_two(self, k: T) -> T {
        // As `low_bits`, with the biases of both exponents added in the same step.
        let n = (k + (1.5 / T::EPSILON + (2 * T::MAX_EXP - 2) as T)).to_bits();
        self * T::from_bits((n >> 1) << T::FRACTION_BITS) * T::from_bits((n - (n >> 1)) << T::FRACTION_BITS)
    }

    /// `(k, r)` with `self = k ln 2 + r` and `|r| <= ln 2 / 2`.
    fn split_by_ln_2(self) -> (T, T) {
        let k = (self * T::LOG2_E).round_ties_even();
        (k, k.mul_add(-T::LN_2_PARTS[1], k.mul_add(-T::LN_2_PARTS[0], self)))
    }

    fn exp_near_zero(self) -> T { self.polynomial(T::EXP).mul_add(self, 1.0).mul_add(self, 1.0) }

    fn exp_times_power_of_two(self, extra: T) -> T {
        let (k, r) = self.limited(-T::EXP_LIMIT, T::EXP_LIMIT).split_by_ln_2();
        r.exp_near_zero().times_power_of_two(if extra == 0.0 { k } else { k + extra })
    }

    fn exp_base_two(self) -> T {
        let limit = T::EXP_LIMIT * T::LOG2_E;
        let x = self.limited(-limit, limit);
        let k = x.round_ties_even();
        ((x - k) * T::LN_2).exp_near_zero().times_power_of_two(k)
    }

    fn exp_minus_one(self) -> T {
        let (k, r) = self.limited(-40.0, T::MAX_EXP as T * T::LN_2 + 0.25).split_by_ln_2();
        let small = (r * r).mul_add(r.polynomial(T::EXP), r);
        // Half of 2^k, because 2^k itself can overflow when the result does not.
        let half = T::power_of_two(k.low_bits() - 1);
        if k == 0.0 { small.copysign(self) } else { 2.0 * half.mul_add(small, half - 0.5) }
    }

    /// `(e, f)` with `self = 2^e (1 + f)` and `1 + f` between √½ and √2, for a positive finite number.
    fn split_exponent(self) -> (T, T) {
        let subnormal = self < T::MIN_POSITIVE;
        let normal = if subnormal { self * T::power_of_two(64) } else { self };
        normal.split_normal(if subnormal { 64 } else { 0 })
    }

    /// The same for a number that is not subnormal, over `2^scale`.
    fn split_normal(self, scale: i32) -> (T, T) {
        let lowest = (0.70710678118654752440 as T).to_bits();
        let bits = self.to_bits() + (T::ONE.to_bits() - lowest);
        let bias = T::MAX_EXP - 1 + scale;
        let mantissa = T::from_bits((bits & (T::MIN_POSITIVE.to_bits() - 1)) + lowest);
        (((bits >> T::FRACTION_BITS) as i32 - bias) as T, mantissa - 1.0)
    }

    /// `self - ln(1 + self)`, through `ln(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`.
    fn log_shortfall(self) -> T {
        let s = self / (2.0 + self);
        let z = s * s;
        s * z.polynomial(T::LOG).mul_add(-z, self)
    }

    /// `log` if this number is positive and finite, and otherwise what every logarithm of it is.
    fn log_or_special(self, log: T) -> T {
        let special = if self == 0.0 { T::NEG_INFINITY } else if self < 0.0 { T::NAN } else { self };
        if self > 0.0 && self < T::INFINITY { log } else { special }
    }

    fn log_natural(self) -> T {
        let (e, f) = self.split_exponent();
        self.log_or_special(f.log_from_parts(e))
    }

    /// The same without the tests, for a number that is positive, finite and not subnormal.
    fn log_of_normal(self) -> T {
        let (e, f) = self.split_normal(0);
        f.log_from_parts(e)
    }

    /// `ln(2^e (1 + self))`
    fn log_from_parts(self, e: T) -> T {
        e.mul_add(T::LN_2_PARTS[0], self + e.mul_add(T::LN_2_PARTS[1], -self.log_shortfall()))
    }

    fn log_base_two(self) -> T {
        let (e, f) = self.split_exponent();
        self.log_or_special(e + f.mul_add(T::LOG2_E, f.log_shortfall() * -T::LOG2_E))
    }

    fn log_base_ten(self) -> T {
        let (e, f) = self.split_exponent();
        let small = f.log_shortfall().mul_add(-T::LOG10_E, e * T::LOG10_2_PARTS[1]);
        self.log_or_special(e.mul_add(T::LOG10_2_PARTS[0], f.mul_add(T::LOG10_E, small)))
    }

    /// `ln((1 + self) * 2^extra)`
    fn log_of_one_plus(self, extra: T) -> T {
        let sum = 1.0 + self;
        let (e, f) = sum.split_exponent();
        // Rounding the sum lost some bits of `self`. Near zero it is not needed, and elsewhere they are put back.
        let (f, lost) = if e == 0.0 { (self, 0.0) } else { (f, (self - (sum - 1.0)) / sum) };
        let e = e + extra;
        sum.log_or_special(e.mul_add(T::LN_2_PARTS[0], f + (e.mul_add(T::LN_2_PARTS[1], lost) - f.log_shortfall())))
    }

    /// `ln(1 + excess)`, where `excess` tends to `2 * self` and may have overflowed on the way.
    fn log_near_double(self, excess: T) -> T {
        let (x, extra) = if self > 1e17 { (self, T::ONE) } else { (excess, T::ZERO) };
        x.log_of_one_plus(extra)
    }

    /// The logarithm as a sum of two floats, since `powf` magnifies its error up to `EXP_LIMIT` times.
    fn log_extended(self) -> (T, T) {
        let (e, f) = self.split_exponent();
        let inverse = (2.0 + f).recip();
        let s = f * inverse;
        let s_low = s.mul_add(-f, s.mul_add(-2.0, f)) * inverse;
        let z = s * s;
        let cube = z * s;
        let cube_low = s.mul_add(s, -z).mul_add(s, z.mul_add(s, -cube));
        // ln(1 + f) = 2s + 2s³/3 + ...: the first two terms need both floats.
        let [third, third_low] = T::TWO_THIRDS_PARTS;
        let series = cube.mul_add(third, s + s);
        let rest = cube.mul_add(z.mul_add(z.polynomial(T::LOG_TAIL), third_low), cube_low * third);
        let series_low = cube.mul_add(third, s + s - series) + (s_low + s_low).mul_add(z.mul_add(z, z) + 1.0, rest);
        let high = e.mul_add(T::LN_2_PARTS[0], series);
        let low = e.mul_add(T::LN_2_PARTS[0], -high) + series + e.mul_add(T::LN_2_PARTS[1], series_low);
        let sum = high + low;
        (sum, high - sum + low)
    }

    fn power(self, n: T) -> T {
        let base = self.abs();
        let (log, log_low) = base.log_extended();
        // `mul_add` keeps `fast_math` from fusing this product into the sums that correct for its rounding.
        let product = n.mul_add(base.log_or_special(log), 0.0);
        let high = product.limited(-T::EXP_LIMIT, T::EXP_LIMIT);
        let low = if high == product { n.mul_add(log_low, n.mul_add(log, -product)) } else { 0.0 };
        let k = (high * T::LOG2_E).round_ties_even();
        let (a, b) = (k.mul_add(-T::LN_2_PARTS[0], high), k.mul_add(-T::LN_2_PARTS[1], low));
        let r = a + b;
        // Carrying the roundings of `r` and `1 + r` makes powers that a float can hold, such as 10³, exact.
        let lead = 1.0 + r;
        let tail = (r * r).mul_add(r.polynomial(T::EXP), (a - r + b).mul_add(lead, 1.0 - lead + r));
        let magnitude = if n == 0.0 || base == 1.0 { 1.0 } else { (lead + tail).times_power_of_two(k) };

        let whole = n.trunc() == n;
        let odd = whole && (n * 0.5).trunc() != n * 0.5;
        let signed = if odd { magnitude.copysign(self) } else { magnitude };
        if self < 0.0 && self > T::NEG_INFINITY && !whole { T::NAN } else { signed }
    }

    /// Of a number that is not negative.
    fn cube_root(self) -> T {
        let third: T = 1.0 / 3.0;
        let guess = (self.log_base_two() * third).exp_base_two();
        let refined = (self / (guess * guess) - guess).mul_add(third, guess);
        if self > 0.0 && self < T::INFINITY { refined } else { self }
    }

    /// `x + x³ P(x²)`
    fn odd_series<const N: usize>(self, coefficients: [T; N]) -> T {
        let z = self * self;
        (z * z.polynomial(coefficients)).mul_add(self, self)
    }
}
