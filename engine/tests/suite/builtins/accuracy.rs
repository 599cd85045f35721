//! The error of the transcendental functions. `--nocapture` prints the largest of each.

use std::f64::consts::{FRAC_PI_2, LN_2, PI};

use weft::{Device, Element};

use super::harness::{array, is_cpu, launch, parse};
use super::values::Random;
use crate::support::devices;

const LIMIT: f64 = 4.0;

/// An expression in `x` and `y`, and the host's `f64` version of it.
type Function = (&'static str, fn(f64, f64) -> f64);

const FUNCTIONS: [Function; 23] = [
    ("x.sin()", |x, _| x.sin()),
    ("x.cos()", |x, _| x.cos()),
    ("x.tan()", |x, _| x.tan()),
    ("x.asin()", |x, _| x.asin()),
    ("x.acos()", |x, _| x.acos()),
    ("x.atan()", |x, _| x.atan()),
    ("x.atan2(y)", f64::atan2),
    ("x.sinh()", |x, _| x.sinh()),
    ("x.cosh()", |x, _| x.cosh()),
    ("x.tanh()", |x, _| x.tanh()),
    // Rust's own versions of these three lose digits near 1, or overflow.
    ("x.asinh()", |x, _| if x.abs() > 1e9 { (x.abs().ln() + LN_2).copysign(x) } else { x.asinh() }),
    ("x.acosh()", |x, _| match x - 1.0 {
        ..0.0 => f64::NAN,
        1e9.. => x.ln() + LN_2,
        t => (t + (t * (t + 2.0)).sqrt()).ln_1p(),
    }),
    ("x.atanh()", |x, _| if x.abs() < 1e-9 { x } else { 0.5 * (x.ln_1p() - (-x).ln_1p()) }),
    ("x.exp()", |x, _| x.exp()),
    ("x.exp2()", |x, _| x.exp2()),
    ("x.exp_m1()", |x, _| x.exp_m1()),
    ("x.ln()", |x, _| x.ln()),
    ("x.log2()", |x, _| x.log2()),
    ("x.log10()", |x, _| x.log10()),
    ("x.ln_1p()", |x, _| x.ln_1p()),
    ("x.powf(y)", f64::powf),
    ("x.cbrt()", |x, _| x.cbrt()),
    ("x.hypot(y)", f64::hypot),
];

trait Float: Element + Copy + Into<f64> {
    const NAME: &str;
    const EPSILON: f64;
    const MIN_POSITIVE: f64;
    const MAX: f64;
    fn round_from(x: f64) -> Self;
}

macro_rules! floats {
    ($($t:ident)*) => {$(
        impl Float for $t {
            const NAME: &str = stringify!($t);
            const EPSILON: f64 = $t::EPSILON as f64;
            const MIN_POSITIVE: f64 = $t::MIN_POSITIVE as f64;
            const MAX: f64 = $t::MAX as f64;
            fn round_from(x: f64) -> $t {
                x as $t
            }
        }
    )*};
}

floats!(f32 f64);

/// The error in units in the last place, where the truth is `wanted` plus `excess` of those units.
fn ulps<T: Float>(got: f64, wanted: f64, excess: f64) -> f64 {
    let rounded: f64 = T::round_from(wanted).into();
    if got.to_bits() == rounded.to_bits() && !got.is_finite() || got.is_nan() && wanted.is_nan() {
        return 0.0;
    }
    let binade = f64::from_bits(wanted.to_bits() & f64::INFINITY.to_bits());
    let error = ((got - wanted) / (binade.max(T::MIN_POSITIVE) * T::EPSILON) - excess).abs();
    if error.is_nan() || got.is_sign_negative() != wanted.is_sign_negative() { f64::INFINITY } else { error }
}

/// Every function at every point, a row for each point.
fn evaluate<T: Float>(device: &Device, attribute: &str, points: &[[f64; 2]]) -> Vec<[T; FUNCTIONS.len()]> {
    let (t, count, list) = (T::NAME, FUNCTIONS.len(), FUNCTIONS.map(|function| function.0).join(", "));
    let kernels = parse(&format!(
        "#[{attribute}]
        fn test(points: &Array<[{t}; 2]>, out: &mut Array<[{t}; {count}]>) {{
            let [x, y] = points[tid()];
            out[tid()] = [{list}];
        }}"
    ));
    let points: Vec<_> = points.iter().map(|point| point.map(T::round_from)).collect();
    launch(device, &kernels, [("points".to_owned(), array(&points))], &[points.len()])
}

/// Every pair of special values, and then random points from ranges that are each hard for some function.
fn points<T: Float>() -> Vec<[f64; 2]> {
    let (smallest, log_max) = (T::MIN_POSITIVE * T::EPSILON, T::MAX.ln());
    let small = [0.0, smallest, 3.0 * smallest, T::MIN_POSITIVE, T::EPSILON, 0.5, 1.0 - T::EPSILON / 2.0, 1.0];
    let large = [1.0 + T::EPSILON, 2.0, 2.5, 3.0, PI, 1.0 / T::EPSILON + 1.0, T::MAX, f64::INFINITY, f64::NAN];
    let special: Vec<f64> =
        small.into_iter().chain(large).flat_map(|x| [x, -x]).map(|x| T::round_from(x).into()).collect();
    let mut points: Vec<_> = special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y])).collect();
    let random = &mut Random(7);
    let signed = |random: &mut Random, low: f64, high: f64| {
        random.between(low.ln(), high.ln()).exp().copysign(random.between(-1.0, 1.0))
    };
    for round in 0..200_000 {
        let x = match round % 7 {
            0 => signed(random, smallest, T::MAX),
            1 => signed(random, 1e-4, 1e9),
            2 => random.between(-1.0, 1.0),
            3 => random.between(-4.0, 4.0),
            4 => random.between(-1.5, 1.5) * log_max,
            5 => 1.0 + signed(random, T::EPSILON, 0.5),
            _ => signed(random, 1.0, 1e9).round() * FRAC_PI_2,
        };
        let y = match round % 4 {
            0 => signed(random, smallest, T::MAX),
            1 => x * random.between(-3.0, 3.0),
            2 => random.between(-20.0, 20.0).round(),
            _ => random.between(-1.2, 1.05) * log_max / x.abs().ln(),
        };
        points.push([x, y].map(|x| T::round_from(x).into()));
    }
    points
}

/// Fails unless, for each function, all of `errors` are within the limit.
fn check(label: &str, limit: f64, errors: impl Fn(usize) -> Vec<(f64, [f64; 2])>) {
    let mut failures = String::new();
    for (index, (text, _)) in FUNCTIONS.iter().enumerate() {
        let (error, point) = errors(index).into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let line = format!("{label} {text}: {error:.2} ulp at {point:?}\n");
        print!("{line}");
        failures.extend((error > limit).then_some(line));
    }
    assert!(failures.is_empty(), "{failures}");
}

fn check_against_host<T: Float>(device: &Device, attribute: &str, limit: f64, points: &[[f64; 2]]) {
    let results = evaluate::<T>(device, attribute, points);
    check(&format!("{} {attribute} {}", device.name(), T::NAME), limit, |index| {
        let error = |row: &[T], [x, y]: [f64; 2]| ulps::<T>(row[index].into(), FUNCTIONS[index].1(x, y), 0.0);
        results.iter().zip(points).map(|(row, &point)| (error(row, point), point)).collect()
    });
}

#[test]
fn f32_functions_are_within_4_ulp_of_f64_ones() {
    let points = points::<f32>();
    for device in devices().into_iter().filter(is_cpu) {
        check_against_host::<f32>(&device, "kernel", LIMIT, &points);
    }
}

/// The host's functions have errors of their own, for which this allows one more ulp.
#[test]
fn f64_functions_agree_with_those_of_the_host() {
    let points = points::<f64>();
    for device in devices().into_iter().filter(is_cpu) {
        check_against_host::<f64>(&device, "kernel", LIMIT + 1.0, &points);
    }
}

/// The table is written by exact_values.py, with mpmath.
#[test]
fn f64_functions_are_within_4_ulp_of_exact_values() {
    let lines = include_str!("exact_values.csv").lines().skip(1).filter_map(|line| line.split_once(','));
    let rows: Vec<(&str, Vec<f64>)> =
        lines.map(|(name, numbers)| (name, numbers.split(',').map(|x| x.parse().unwrap()).collect())).collect();
    let points: Vec<_> = rows.iter().map(|(_, row)| [row[0], row[1]]).collect();
    for device in devices().into_iter().filter(is_cpu) {
        let results = evaluate::<f64>(&device, "kernel", &points);
        check(&format!("{} exact f64", device.name()), LIMIT, |index| {
            let own = (0..rows.len()).filter(|&k| FUNCTIONS[index].0.starts_with(&format!("x.{}(", rows[k].0)));
            own.map(|k| (ulps::<f64>(results[k][index], rows[k].1[2], rows[k].1[3]), points[k])).collect()
        });
    }
}

#[test]
fn fast_math_does_not_spoil_them() {
    check_against_host::<f32>(&Device::cpu(), "kernel(fast_math)", LIMIT, &points::<f32>());
    check_against_host::<f64>(&Device::cpu(), "kernel(fast_math)", LIMIT + 1.0, &points::<f64>());
}

/// A GPU may divide approximately and split `mul_add`.
#[test]
fn every_device_is_close_on_ordinary_numbers() {
    let random = &mut Random(3);
    let mut number = |size: f64| f64::from(random.between(-size, size) as f32);
    let points: Vec<_> = (0..5000).map(|k| [number(if k % 2 == 0 { 1.0 } else { 30.0 }), number(3.0)]).collect();
    for device in devices() {
        check_against_host::<f32>(&device, "kernel", 4.0 * LIMIT, &points);
        check_against_host::<f64>(&device, "kernel", 4.0 * LIMIT, &points);
    }
}

/// People truncate these, or compare them with `==`.
#[test]
fn results_that_a_float_can_hold_are_exact() {
    macro_rules! check {
        ($($t:ident)*) => {$(
            compare!(Ordinary, [T = $t], |a: u32, b: u32| {
                (a * b).pow(b) as T => ((a * b) as T).powf(b as T);
                (a * b) as T => ((a * a * b * b) as T).powf(0.5);
                (a * b) as T => ((a * b).pow(3) as T).cbrt();
                (a + b - 1) as T => (10u32.pow(a + b - 1) as T).log10();
                ((a * b) as T, (1u32 << (a * b)) as T) => (((1u32 << (a * b)) as T).log2(), ((a * b) as T).exp2());
                (5 * a) as T => ((3 * a) as T).hypot((4 * a) as T);
                [std::$t::consts::PI; 3] => [4.0 * (1.0 as T).atan(), (-1.0 as T).acos(), (0.0 as T).atan2(-1.0)];
                [1.0 as T; 3] => [(0.0 as T).cos(), (0.0 as T).exp(), std::$t::consts::FRAC_PI_2.sin()];
            });
        )*};
    }
    check!(f32 f64);
}
