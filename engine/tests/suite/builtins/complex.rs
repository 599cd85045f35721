//! `Complex`, against num-complex.

use weft::num_complex::{Complex, Complex64, ComplexFloat};
use weft::{Device, Kernels, Result};

use super::harness::error_of;

macro_rules! in_both_precisions {
    ($($name:ident: $float:ty;)*) => {$(
        #[test]
        fn $name() {
            compare!(Exact, [C = Complex<$float>], |a: Complex<$float>, b: Complex<$float>, x: $float| {
                (a + b, a - b, a * b, a / b);
                (a + x, a - x, a * x, a / x);
                (x + a, x - a, x * a, x / a);
                (-a, a.conj(), a.inv(), a.norm_sqr());
                (a.scale(x), a.unscale(x), a.is_nan(), a.is_finite());
                (C::new(x, a.re), C::from(x), a == b, [C::I, C::i(), C::ONE, C::ZERO]);
                { let mut z = a; z += b; z *= x; z -= x; z /= b; z };
                { let Complex { re, im } = a; Complex { re: im, im: re } };
            });
            compare!(Near, [C = Complex<$float>], |a: Complex<$float>, x: $float, n: i32| {
                (a.norm(), a.abs(), a.arg(), a.to_polar());
                (C::from_polar(a.re, x), C::cis(x), a.exp(), a.ln());
                (a.sqrt(), a.powi(n), a.powf(x));
                (a.sin(), a.cos());
            });
        }
    )*};
}

in_both_precisions! {
    single_precision_is_num_complexs: f32;
    double_precision_is_num_complexs: f64;
}

#[test]
fn cuts_zeros_and_infinities_are_num_complexs() -> Result<()> {
    let text = "#[kernel] fn apply(z: &Array<Complex64>, out: &mut Array<[Complex64; 4]>) {
        let z = z[tid()];
        out[tid()] = [z.sqrt(), z.ln(), z.exp(), Complex::new(z.norm(), z.arg())];
    }";
    let sizes = [0.0, 1e-300, 1.0, 4.0, 1e300, f64::INFINITY];
    let parts: Vec<f64> = sizes.iter().flat_map(|&size| [size, -size]).chain([f64::NAN]).collect();
    let points: Vec<_> = parts.iter().flat_map(|&re| parts.iter().map(move |&im| Complex::new(re, im))).collect();
    let agree = |found: f64, wanted: f64| {
        let is_near = (found - wanted).abs() <= 1e-14 * wanted.abs() && wanted.is_normal();
        is_near || found.to_bits() == wanted.to_bits() || found.is_nan() && wanted.is_nan()
    };
    for device in [Device::cpu(), Device::portable()] {
        let mut results = vec![[Complex64::ZERO; 4]; points.len()];
        Kernels::parse("apply.rs", text)?.kernel("apply", &device)?.launch((&points, &mut results))?;
        for (&z, found) in points.iter().zip(results) {
            let wanted = [z.sqrt(), z.ln(), z.exp(), Complex::new(z.norm(), z.arg())];
            let all_agree = found.iter().zip(wanted).all(|(a, b)| agree(a.re, b.re) && agree(a.im, b.im));
            assert!(all_agree, "of {z:?} on {}:\n{found:?}, not\n{wanted:?}", device.name());
        }
    }
    Ok(())
}

#[test]
fn it_prints_as_in_num_complex() {
    macro_rules! prints {
        ($($format:literal),*) => {$(
            for z in [Complex::new(1.5_f64, -2.0), Complex::new(-0.25, 1e7)] {
                let shown = error_of(&format!("panic!(\"<{}>\", Complex::new({:?}f64, {:?}));", $format, z.re, z.im));
                assert!(shown.contains(&format!(concat!("<", $format, ">"), z)), "{shown}");
            }
        )*};
    }
    prints!("{}", "{:?}", "{:+.2}", "{:.1e}", "{:20}", "{:.1?}");
}
