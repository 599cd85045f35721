//! Perlin and curl noise, by the properties that define them.

use weft::glam::{DVec4, Vec4};
use weft::{Device, Scene};

use super::harness::{array, error_of, launch, parse};
use super::values::Random;
use crate::support::devices;

fn random_points(count: usize, reach: f64) -> Vec<DVec4> {
    let mut random = Random(11);
    (0..count).map(|_| DVec4::from_array([(); 4].map(|()| random.between(-reach, reach)))).collect()
}

/// For each point `p`, the values of the expressions.
fn evaluated(device: &Device, expressions: &[&str], points: &[DVec4]) -> Vec<Vec<f64>> {
    let stores = expressions.iter().enumerate().map(|(k, text)| format!("out[[tid(), {k}]] = ({text}) as f64;\n"));
    let body: String = stores.collect();
    let kernels =
        parse(&format!("#[kernel] fn test(out: &mut Array2<f64>, at: &Array<DVec4>) {{ let p = at[tid()]; {body} }}"));
    let out = launch(device, &kernels, [("at".to_owned(), array(points))], &[points.len(), expressions.len()]);
    out.chunks(expressions.len()).map(<[f64]>::to_vec).collect()
}

const PERLIN: [&str; 4] =
    ["perlin_noise(1, p.x)", "perlin_noise(1, p.xy())", "perlin_noise(1, p.xyz())", "perlin_noise(1, p)"];

/// With independent slopes whose components have the variance v, the noise has the variance v N A B^(N - 1). B is the mean
/// of (1 - s)² + s² over a cell, for the quintic s(t), and A that of (1 - s)² t² + s² (1 - t)².
#[test]
fn perlin_noise_is_bounded_and_has_the_variance_of_independent_slopes() {
    let mean_over_cell = |f: fn(f64, f64) -> f64| {
        let places = (0..1000).map(|k| (f64::from(k) + 0.5) / 1000.0);
        places.map(|t| f(t, 6.0 * t.powi(5) - 15.0 * t.powi(4) + 10.0 * t.powi(3))).sum::<f64>() / 1000.0
    };
    let a = mean_over_cell(|t, s| ((1.0 - s) * t).powi(2) + (s * (1.0 - t)).powi(2));
    let b = mean_over_cell(|_, s| (1.0 - s).powi(2) + s * s);
    let others = [
        "perlin_noise(2, p.xy())",
        "perlin_noise(1i64 + (1 << 32), p.xy())",
        "perlin_noise(1, p.xy() + DVec2::Y * 2.0)",
    ];
    let rows = evaluated(&Device::cpu(), &[&PERLIN[..], &others].concat(), &random_points(20_000, 1e5));
    let mean = |f: &dyn Fn(&[f64]) -> f64| rows.iter().map(|row| f(row)).sum::<f64>() / rows.len() as f64;
    for (k, v) in [4.0 / 3.0, 4.0 / 4.0, 4.0 / 9.0, 4.0 / 16.0].into_iter().enumerate() {
        let variance = v * (k + 1) as f64 * a * b.powi(k as i32);
        assert!(rows.iter().all(|row| row[k].abs() <= 1.0) && mean(&|row| row[k]).abs() < 0.01);
        assert!((mean(&|row| row[k] * row[k]) / variance - 1.0).abs() < 0.04, "{}", PERLIN[k]);
    }
    for k in 4..7 {
        assert!(mean(&|row| row[1] * row[k]).abs() < 0.003, "{} is correlated", others[k - 4]);
    }
}

#[test]
fn noise_is_smooth_periodic_and_free_of_divergence() {
    const STEP: f64 = 1e-5;
    let expressions = [
        "perlin_noise(1, p.floor())",
        "perlin_noise(1, p)",
        "perlin_noise(1, p.xy())",
        "curl_noise(1, p.xy()).x",
        "curl_noise(1, p.xy()).y",
        "curl_noise(1, p.xyz(), 3, 2.0, 0.5).x",
        "curl_noise(1, p.xyz(), 3, 2.0, 0.5).y",
        "curl_noise(1, p.xyz(), 3, 2.0, 0.5).z",
        "curl_noise_periodic(1, p, IVec4::new(1, 2, 3, 0)).x",
        "curl_noise_periodic(1, p, IVec4::new(1, 2, 3, 0)).y",
        "curl_noise_periodic(1, p, IVec4::new(1, 2, 3, 0)).z",
        "perlin_noise_periodic(1, p.z, 3)",
        "perlin_noise(1, p.x, 2, 3.0, 0.25) - perlin_noise(1, p.x) - 0.25 * perlin_noise(2, p.x * 3.0)",
    ];
    // Some coordinates are whole, so that the differences straddle the cells' faces.
    let centres =
        random_points(200, 6.0).into_iter().map(|p| DVec4::select(p.fract_gl().cmplt(DVec4::splat(0.3)), p.floor(), p));
    let [x, y, z, w] = DVec4::AXES.map(|axis| axis * STEP);
    let offsets = [x, -x, y, -y, z, -z, w, -w, DVec4::ZERO, DVec4::new(-5.0, 4.0, 9.0, 0.0), DVec4::W * 6.0];
    let points: Vec<_> = centres.flat_map(|centre| offsets.map(|offset| centre + offset)).collect();
    let mut largest = DVec4::ZERO;
    for near in evaluated(&Device::portable(), &expressions, &points).chunks(offsets.len()) {
        let [.., centre, shifted, later] = near else { unreachable!() };
        let slope = |k: usize, axis: usize| (near[2 * axis][k] - near[2 * axis + 1][k]) / (2.0 * STEP);
        let curvature = |axis: usize| (near[2 * axis][1] - 2.0 * centre[1] + near[2 * axis + 1][1]) / (STEP * STEP);
        assert!(centre[0] == 0.0 && centre[12].abs() < 1e-15 && (0..4).all(|axis| curvature(axis).abs() < 30.0));
        assert!((centre[3] - slope(2, 1)).abs() < 1e-7 && (centre[4] + slope(2, 0)).abs() < 1e-7);
        for first in [5, 8] {
            assert!((0..3).map(|axis| slope(first + axis, axis)).sum::<f64>().abs() < 1e-3, "{}", expressions[first]);
        }
        assert!((8..12).all(|k| (centre[k] - shifted[k]).abs() < 1e-12));
        largest = largest.max(DVec4::new(centre[11], slope(5, 0), slope(8, 0), centre[8] - later[8]));
    }
    assert!(largest.min_element() > 0.1, "{largest}");
}

#[test]
fn every_device_and_float_gives_the_same_noise() {
    let mut points: Vec<Vec4> = random_points(100, 50.0).iter().map(|point| point.as_vec4()).collect();
    points.extend([3e9, -1e30, f32::MAX, -1e-30, f32::INFINITY, f32::NAN].map(|x| Vec4::new(x, 0.3, 0.6, 0.9)));
    let expressions =
        [&PERLIN[..], &["curl_noise(7u8, p.xyz()).x", "perlin_noise_periodic(-1, p.xy(), IVec2::new(7, 0))"]].concat();
    let expected =
        evaluated(&Device::portable(), &expressions, &points.iter().map(|point| point.as_dvec4()).collect::<Vec<_>>());
    let body = format!(
        "let p = at[tid()]; let all = [{}]; for k in 0..6 {{ out[[tid(), k]] = all[k]; }}",
        expressions.join(", ")
    );
    let kernels = parse(&format!("#[kernel] fn test(out: &mut Array2<f32>, at: &Array<Vec4>) {{ {body} }}"));
    for device in devices() {
        let out: Vec<f32> = launch(&device, &kernels, [("at".to_owned(), array(&points))], &[points.len(), 6]);
        for ((point, found), expected) in points.iter().zip(out.chunks(6)).zip(&expected) {
            let agrees =
                |(&a, b): (&f32, &f64)| if point.is_finite() { (f64::from(a) - b).abs() < 2e-5 } else { a.is_nan() };
            assert!(
                found.iter().zip(expected).all(agrees),
                "{point} on {}: {found:?}, not {expected:?}",
                device.name()
            );
        }
    }
}

/// In the plane, the curl is the gradient turned by a right angle.
#[test]
fn gradients_pass_through_noise() -> weft::Result<()> {
    let scene =
        Scene::parse("noise.toml", "entities.dust.p = { type = 'Vec2', values = [[0.3, -1.6], [2, 5], [7.5, 1]] }")?;
    let expected = scene.run(&Device::portable())?.eval("curl_noise(4, p).perp()")?.convert::<f64>()?;
    for device in devices() {
        let found = scene.objective(&device, "sum(perlin_noise(4, p))", ["p"])?.gradient()?.derivatives[0]
            .1
            .convert::<f64>()?;
        assert!(found.as_slice().iter().zip(expected.as_slice()).all(|(a, b)| (a - b).abs() < 1e-5 && *b != 0.0));
    }
    Ok(())
}

#[test]
fn mistakes_are_named() {
    assert!(error_of("perlin_noise_periodic(1, 0.5, tid() - 1);").contains("cannot be negative"));
    assert!(error_of("perlin_noise(1, Vector::<f32, 5>::ONE);").contains("1 to 4 dimensions"));
}
