//! Linear and cubic sampling, against sums over every sample and against closed forms.

use weft::glam::{DVec3, Vec3};
use weft::{Array, Device, Scene};

use super::harness::{array, launch, parse};
use super::values::Random;
use crate::support::devices;

/// The hat function, or Keys's cubic (1981), at a distance from a sample.
fn weight(is_cubic: bool, distance: f64) -> f64 {
    let d = distance.abs();
    match (is_cubic, d as i32) {
        (false, 0) => 1.0 - d,
        (true, 0) => 1.5 * d.powi(3) - 2.5 * d * d + 1.0,
        (true, 1) => -0.5 * d.powi(3) + 2.5 * d * d - 4.0 * d + 2.0,
        _ => 0.0,
    }
}

/// A convolution along each axis in turn. A clamped axis is continued by the polynomial through its last three samples.
fn convolved(samples: &[f64], shape: &[usize], p: &[f64], is_cubic: bool, wraps: &[bool]) -> f64 {
    let [len, inner @ ..] = shape else { return samples[0] };
    let rows = samples.chunks(samples.len() / len);
    let line: Vec<f64> = rows.map(|row| convolved(row, inner, &p[1..], is_cubic, &wraps[1..])).collect();
    let beyond = |ends: Vec<f64>| match ends[..] {
        [a] => a,
        [a, b] => 2.0 * a - b,
        _ => 3.0 * (ends[0] - ends[1]) + ends[2],
    };
    let sample = |k: i32| match k {
        _ if wraps[0] => line[k.rem_euclid(*len as i32) as usize],
        ..0 => beyond(line.clone()),
        _ => line.get(k as usize).copied().unwrap_or_else(|| beyond(line.iter().rev().copied().collect())),
    };
    let x = if wraps[0] { p[0].rem_euclid(*len as f64) } else { p[0].clamp(0.0, *len as f64 - 1.0) };
    (-2..*len as i32 + 2).map(|k| sample(k) * weight(is_cubic, x - f64::from(k))).sum()
}

/// Each call, with its rank, whether it is cubic, and the axes that wrap.
const CALLS: [(&str, usize, bool, [bool; 3]); 12] = [
    ("sample_linear(line, p.x)", 1, false, [false; 3]),
    ("sample_linear_periodic(line, p.x)", 1, false, [true; 3]),
    ("sample_cubic(line, p.x)", 1, true, [false; 3]),
    ("sample_cubic_periodic(line, p.x)", 1, true, [true; 3]),
    ("sample_linear(plane, p.xy())", 2, false, [false; 3]),
    ("sample_linear_periodic(plane, p.xy(), BVec2::new(false, true))", 2, false, [false, true, false]),
    ("sample_cubic(plane, p.xy())", 2, true, [false; 3]),
    ("sample_cubic_periodic(plane, p.xy())", 2, true, [true; 3]),
    ("sample_cubic_periodic(plane, p.xy(), BVec2::new(tid() >= 0, tid() < 0))", 2, true, [true, false, false]),
    ("sample_linear(block, p)", 3, false, [false; 3]),
    ("sample_linear_periodic(block, p)", 3, false, [true; 3]),
    ("sample_cubic(block, p)", 3, true, [false; 3]),
];

#[test]
fn any_point_of_any_shape_agrees_with_a_convolution() {
    let body: String = CALLS.iter().enumerate().map(|(k, call)| format!("out[[tid(), {k}]] = {};\n", call.0)).collect();
    let kernels = parse(&format!(
        "#[kernel] fn test(out: &mut Array2<f32>, at: &Array<Vec3>, line: &Array<f32>, plane: &Array2<f32>, block: &Array3<f32>) {{
            let p = at[tid()];
            {body}
        }}"
    ));
    let mut random = Random(5);
    let special =
        [0.0, -0.0, -1e-30, 1.0, 2.0, 4.0, 5.0, -7.0, 3e9, -2147483648.0, 1e20, f32::MIN, f32::INFINITY, f32::NAN];
    let mut coordinate = |_| match special.get(random.bits() as usize % 40) {
        Some(&x) => x,
        None => random.between(-2.0, 8.0) as f32,
    };
    let points: Vec<Vec3> = (0..300).map(|_| Vec3::from_array(std::array::from_fn(&mut coordinate))).collect();
    for device in devices() {
        for shape in [[7, 5, 6], [4, 4, 4], [3, 6, 2], [2, 3, 1], [1, 2, 3]] {
            let samples: Vec<f32> = (0..shape.iter().product()).map(|_| random.between(-1.0, 1.0) as f32).collect();
            let part = |rank: usize| &samples[..shape[..rank].iter().product()];
            let input = |name: &str, rank| {
                (name.to_owned(), Array::from_vec(&shape[..rank], part(rank).to_vec()).unwrap().into())
            };
            let inputs = [("at".to_owned(), array(&points)), input("line", 1), input("plane", 2), input("block", 3)];
            let out: Vec<f32> = launch(&device, &kernels, inputs, &[points.len(), CALLS.len()]);
            for (point, row) in points.iter().zip(out.chunks(CALLS.len())) {
                for ((call, rank, is_cubic, wraps), &found) in CALLS.into_iter().zip(row) {
                    let samples: Vec<f64> = part(rank).iter().map(|&sample| sample.into()).collect();
                    let expected = convolved(&samples, &shape[..rank], &point.as_dvec3().to_array(), is_cubic, &wraps);
                    let is_nan = (0..rank).any(|axis| point[axis].is_nan() || wraps[axis] && point[axis].is_infinite());
                    let agrees = if is_nan { found.is_nan() } else { (f64::from(found) - expected).abs() < 1e-5 };
                    assert!(agrees, "{call} at {point} of {shape:?} on {}: {found}, not {expected}", device.name());
                }
            }
        }
    }
}

#[test]
fn polynomials_are_exact_and_errors_fall_at_second_and_third_order() {
    let kernels = parse(
        "#[kernel] fn test(out: &mut Array2<DVec3>, at: &Array<DVec3>, a: &Array3<DVec3>) {
            let p = at[tid()] * (a.dim(0) - 1) as f64;
            out[[tid(), 0]] = sample_linear(a, p);
            out[[tid(), 1]] = sample_cubic(a, p);
        }",
    );
    let exact = |p: DVec3| DVec3::new((p - 0.3).element_product(), (p * p - p).element_product(), p.z.exp());
    let mut random = Random(2);
    let points: Vec<_> = (0..2000).map(|_| DVec3::from_array([(); 3].map(|()| random.between(0.0, 1.0)))).collect();
    let [coarse, fine] = [9, 17].map(|n| {
        let node =
            |k: usize| DVec3::from_array([k / (n * n), k / n % n, k % n].map(|index| index as f64 / (n - 1) as f64));
        let samples = Array::from_vec([n; 3], (0..n * n * n).map(|k| exact(node(k))).collect()).unwrap();
        let inputs = [("at".to_owned(), array(&points)), ("a".to_owned(), samples.into())];
        let out: Vec<DVec3> = launch(&Device::cpu(), &kernels, inputs, &[points.len(), 2]);
        let errors =
            |column: usize| points.iter().zip(out.chunks(2)).map(move |(&p, row)| (row[column] - exact(p)).abs());
        [0, 1].map(|column| errors(column).fold(DVec3::ZERO, DVec3::max))
    });
    let [linear, cubic] = coarse;
    assert!(linear.x < 1e-14 && cubic.x < 1e-14 && cubic.y < 1e-14, "{coarse:?}");
    let orders = [0, 1].map(|column| (coarse[column].z / fine[column].z).log2());
    assert!((orders[0] - 2.0).abs() < 0.25 && (orders[1] - 3.0).abs() < 0.25, "{orders:?}");
}

/// The samples are i² + 3 i j. Halfway between two of them, the cubic's weights are (-1, 9, 9, -1) / 16.
#[test]
fn derivatives_by_the_point_and_by_the_array() -> weft::Result<()> {
    let scene = Scene::parse(
        "table.toml",
        r#"
        entities.table.a = { type = "f32", values = [[0, 0], [1, 4], [4, 10], [9, 18]] }
        entities.probe.p = { type = "Vec2", values = [[1.5, 1], [1.5, 0.25], [0.5, -2], [-4.5, 0]] }
        "#,
    )?;
    let of =
        "sample_cubic(&a, p[0]) + sample_linear(&a, p[1]) + sample_cubic(&a, p[2]) + sample_linear_periodic(&a, p[3])";
    let by_point = [6.0, 4.5, 3.75, 4.5, 1.0, 0.0, -9.0, 4.5];
    let by_array = [14.0, -1.0, 18.0, 11.0, 4.0, 11.0, 8.0, -1.0].map(|sixteenths| sixteenths / 16.0);
    for device in devices() {
        let gradient = scene.objective(&device, of, ["p", "a"])?.gradient()?;
        assert_eq!(gradient.derivatives[0].1.convert::<f64>()?.as_slice(), by_point);
        assert_eq!(gradient.derivatives[1].1.convert::<f64>()?.as_slice(), by_array);
    }
    Ok(())
}
