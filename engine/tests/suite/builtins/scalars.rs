//! Numbers, and what applies to any value.

use weft::glam::*;
use weft::half::f16;

use super::harness::error_of;

#[test]
fn floats_match_rust() {
    macro_rules! check {
        ($($t:ident)*) => {$(
            compare!(Exact, [T = $t], |a: T, b: T, c: T| {
                (T::MIN, T::MAX, T::MIN_POSITIVE, T::EPSILON);
                (T::INFINITY, T::NEG_INFINITY, T::NAN);
                (T::RADIX, T::MANTISSA_DIGITS, T::DIGITS);
                (T::MIN_EXP, T::MAX_EXP, T::MIN_10_EXP, T::MAX_10_EXP);
                (a.to_bits(), T::from_bits(a.to_bits() ^ 1));
                (a.is_nan(), a.is_infinite(), a.is_finite());
                (a.is_normal(), a.is_subnormal(), a.is_sign_negative(), a.is_sign_positive());
                (a.abs(), a.copysign(b), a.signum());
                // Which zero these choose is unspecified.
                (a.min(b) + 0.0, a.max(b) + 0.0);
                if b <= c { a.clamp(b, c) } else { a };
                (a.floor(), a.ceil(), a.trunc(), a.fract());
                (a.round(), a.round_ties_even());
                (a.next_up(), a.next_down());
                (a.sqrt(), a.recip(), a.mul_add(b, c));
                (a.to_degrees(), a.to_radians());
                a.midpoint(b);
                (a % b, a.rem_euclid(b), a.div_euclid(b));
                std::ops::Rem::rem(a, b) => a.rem(b);
                (a.powi(0), a.powi(1), a.powi(2), a.powi(-3));
                (FloatExt::lerp(a, b, c), T::inverse_lerp(a, b, c)) => (a.lerp(b, c), T::inverse_lerp(a, b, c));
                (a.fract_gl(), a.saturate(), a.step(b), a.remap(b, c, 2.0, 5.0));
                (a.smoothstep(b, c), a.move_towards(b, c));
            });
            compare!(Near, [T = $t], |a: T, b: T, n: i32| {
                (a.powi(n), a.powi(7), a.powi(n * 3));
                a.abs().log(b.abs() + 1.0);
                a.sin_cos();
            });
            compare!(Exact, [], |a: $t| {
                a;
                [std::$t::MIN, std::$t::MAX, std::$t::MIN_POSITIVE, std::$t::EPSILON];
                [std::$t::INFINITY, std::$t::NEG_INFINITY, std::$t::NAN];
                {
                    use std::$t::consts::*;
                    (
                        [PI, TAU, FRAC_PI_2, FRAC_PI_3, FRAC_PI_4, FRAC_PI_6, FRAC_PI_8, FRAC_1_PI, FRAC_2_PI],
                        [FRAC_2_SQRT_PI, SQRT_2, FRAC_1_SQRT_2, GOLDEN_RATIO, EULER_GAMMA],
                        [E, LN_2, LN_10, LOG2_E, LOG2_10, LOG10_E, LOG10_2],
                    )
                };
            });
        )*};
    }
    check!(f32 f64);
}

#[test]
fn f16_goes_through_f32() {
    let round = |x: f32| f16::from_f32(x).to_f32();
    compare!(Exact, [], |a: f32, b: f32| {
        [f16::MAX, f16::MIN, f16::MIN_POSITIVE, f16::EPSILON, f16::INFINITY, f16::NAN].map(f16::to_f32)
            => Vector::from_array([f16::MAX, f16::MIN, f16::MIN_POSITIVE, f16::EPSILON, f16::INFINITY, f16::NAN])
                as Vector<f32, 6>;
        (f16::MIN_EXP, f16::MAX_EXP, f16::MIN_10_EXP, f16::MAX_10_EXP);
        round(a).round() => (a as f16).round() as f32;
        round(a).fract() => (a as f16).fract() as f32;
        round(a) % round(b) => (a as f16 % b as f16) as f32;
        round(round(a).abs().sqrt()) => (a as f16).abs().sqrt() as f32;
        f16::from_f32(a).is_normal() => (a as f16).is_normal();
    });
    // Rounding twice may go either way, so the kernel itself compares with its `f32` function.
    compare!(Exact, [], |a: f32, b: f32| {
        (a.is_nan(), b.is_nan(), [true; 6]) => (a.is_nan(), b.is_nan(), {
            let (x, y) = (a as f16, b as f16);
            let (u, v) = (x as f32, y as f32);
            let narrow = [x.sin(), x.acos(), x.atan2(y), x.exp(), x.ln(), x.powf(y)];
            let wide = [u.sin(), u.acos(), u.atan2(v), u.exp(), u.ln(), u.powf(v)];
            let mut same = [false; 6];
            for k in 0..6 {
                same[k] = narrow[k] == wide[k] as f16 || (narrow[k].is_nan() && wide[k].is_nan());
            }
            same
        });
    });
}

#[test]
fn integers_match_rust() {
    macro_rules! check {
        ($($t:ident)*) => {$(
            compare!(Exact, [T = $t], |a: T, b: T, c: T, n: u32| {
                (T::MIN, T::MAX, T::BITS);
                (std::$t::MIN, std::$t::MAX);
                (a.min(b), a.max(b), a.clamp(b.min(c), b.max(c)));
                (std::cmp::min(a, b), std::cmp::max(a, b));
                (a.abs_diff(b), a.midpoint(b));
                (a.wrapping_pow(n), a.wrapping_pow(5), (a % 4).pow(n % 4));
                if a > 0 { (a.isqrt(), a.ilog2(), a.ilog10(), a.ilog(b.max(2))) } else { (0, 0, 0, 0) };
                [a.count_ones(), a.count_zeros(), a.leading_zeros(), a.leading_ones()];
                [a.trailing_zeros(), a.trailing_ones()];
                [a.rotate_left(n), a.rotate_right(n), a.swap_bytes(), a.reverse_bits()];
                [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg()];
                [a.wrapping_shl(n), a.wrapping_shr(n)];
                (a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b));
                [a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b)];
                if b != 0 { [a.wrapping_div(b), a.wrapping_rem(b), a.saturating_div(b)] } else { [0; 3] };
                if b != 0 { [a.wrapping_div_euclid(b), a.wrapping_rem_euclid(b)] } else { [0; 2] };
            });
        )*};
    }
    check!(i8 i16 i32 i64 u8 u16 u32 u64);
}

#[test]
fn signed_and_unsigned_integers_match_rust() {
    macro_rules! check {
        ($($signed:ident $unsigned:ident),*) => {$(
            compare!(Exact, [S = $signed, U = $unsigned], |s: S, u: U, v: U| {
                (s.max(-S::MAX).abs(), s.unsigned_abs(), s.wrapping_abs(), s.signum());
                (s.is_positive(), s.is_negative(), s.cast_unsigned(), u.cast_signed());
                (s.saturating_neg(), s.saturating_abs());
                (s.wrapping_add_unsigned(u), s.wrapping_sub_unsigned(u), u.wrapping_add_signed(s));
                (s.saturating_add_unsigned(u), s.saturating_sub_unsigned(u), u.saturating_add_signed(s));
                (u.div_ceil(v.max(1)), (u / 2).next_multiple_of(v / 2 + 1), u.is_multiple_of(v));
                (u.is_power_of_two(), (u / 2).next_power_of_two());
            });
        )*};
    }
    check!(i8 u8, i16 u16, i32 u32, i64 u64);
}

#[test]
fn rarer_integer_methods_match_rust() {
    macro_rules! check {
        ($($t:ident)*) => {$(
            compare!(Exact, [T = $t], |a: T, b: T, n: u32| {
                [a.overflowing_neg(), a.overflowing_div(b | 1), a.overflowing_rem(b | 1), T::MIN.overflowing_div(!0)];
                [a.overflowing_shl(n % 70), a.overflowing_shr(n % 70), (a % 4).overflowing_pow(n % 70)];
                [a.unbounded_shl(n % 70), a.unbounded_shr(n % 70), (a % 4).saturating_pow(n % 70)];
                (a.to_le_bytes(), T::from_le_bytes(a.to_be_bytes()), T::from_be_bytes(a.to_le_bytes()));
            });
        )*};
    }
    check!(i8 u16 i32);
    compare!(Exact, [], |a: i32, bits: u32| {
        (a.overflowing_abs(), 0.1_f32.to_le_bytes(), 0.1_f64.to_be_bytes());
        [f32::from_le_bytes((bits >> 2 | 1 << 24).to_le_bytes()), f32::from_be_bytes([64, 1, 2, 3])];
        (f16::from_f32(0.1).to_f64(), f16::from_f64(-3.3).to_f32());
    });
}

#[test]
fn ranges_contain_what_they_do_in_rust() {
    compare!(Exact, [], |n: i32, x: f32, y: f32| {
        [(0..2).contains(&(n % 3)), (0..=2).contains(&(n % 4)), (..0).contains(&n), (1..).contains(&n)];
        [(-1.0..y).contains(&x), (y..=y).contains(&x)];
    });
}

#[test]
fn values_and_fixed_arrays_match_rust() {
    compare!(Exact, [], |a: [i32; 5], x: i32, n: u32| {
        (a.len(), a.is_empty(), a.contains(&x), a.clone());
        { let mut b = a; b.swap(1, n as usize % 5); b } => { let mut b = a; b.swap(1, n % 5); b };
        { let mut b = a; b.reverse(); b };
        { let mut b = a; b.fill(x); b };
        { let (mut p, mut q) = (x, a[0]); std::mem::swap(&mut p, &mut q); (p, q) };
        { let mut p = x; (std::mem::replace(&mut p, 7), std::mem::take(&mut p), p) };
        (f32::default(), IVec3::default(), Mat3::default(), Quat::default());
    });
}

#[test]
fn from_and_into_match_rust() {
    compare!(Exact, [], |x: f32, n: i16, m: u32, b: bool| {
        (f64::from(x), f32::from(x), f32::from(n), f64::from(m));
        (f64::from(0.1), u8::from(3), f64::from(3));
        (i32::from(n), i64::from(m), u8::from(b), f32::from(b));
        {
            let wide: i64 = n.into();
            wide
        };
        {
            struct Metres(f32);
            impl From<f32> for Metres {
                fn from(x: f32) -> Self {
                    Metres(x)
                }
            }
            let length: Metres = x.into();
            length.0
        };
    });
}

#[test]
fn mistakes_are_reported_as_in_rust() {
    for (statements, cause) in [
        ("f32::from(tid());", "use `as`"),
        ("u32::from(tid());", "use `as`"),
        ("let v: Vec2 = DVec2::ONE.into();", "use `as`"),
        ("1.0f32.clamp(2.0, tid() as f32);", "min <= max"),
        ("Vec3::from_slice(&[1.0, 2.0]);", "too short"),
        ("Vec3::X.try_normalize();", "use `normalize_or`"),
        ("tid().ilog2();", "not positive"),
        ("(tid() - 1).isqrt();", "negative"),
        ("Mat2::from_mat3_minor(Mat3::ZERO, tid() + 3, 0);", "no column 3"),
    ] {
        let error = error_of(statements);
        assert!(error.contains(cause) && error.contains("test.rs"), "{error}");
    }
}
