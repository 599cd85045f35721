//! Fourier transforms and `matmul`, against their definitions in plain Rust.

use std::f64::consts::TAU;

use weft::num_complex::{Complex32, Complex64};
use weft::{AnyArray, Array, Device, ErrorKind, Kernels, Result, Scene, Shards, Simulation, Stage};

use crate::allocations;
use crate::support::{devices, gpu};

/// Numbers without a pattern, which `f32` holds exactly.
fn noise(shape: &[usize], is_complex: bool) -> Array<Complex64> {
    let mut state = shape.iter().sum::<usize>() as u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 48) as f64 / 32768.0 - 1.0
    };
    Array::from_fn(shape, |_| Complex64::new(next(), if is_complex { next() } else { 0.0 })).unwrap()
}

/// The sum that defines a transform along one axis. The result has `len` elements along it, and the period is `period`.
fn plain_sum(a: &Array<Complex64>, axis: usize, len: usize, period: f64) -> Array<Complex64> {
    let mut shape = a.shape().to_vec();
    let terms = std::mem::replace(&mut shape[axis], len);
    let element = |at: &[usize]| {
        let mut from = at.to_vec();
        let term = |j: usize| {
            from[axis] = j;
            a[&from[..]] * Complex64::cis(TAU * ((j * at[axis]) as f64 % period) / period)
        };
        (0..terms).map(term).sum()
    };
    Array::from_fn(shape, element).unwrap()
}

fn forward(a: &Array<Complex64>, axes: &[usize]) -> Array<Complex64> {
    axes.iter().fold(a.clone(), |a, &axis| plain_sum(&a, axis, a.shape()[axis], -(a.shape()[axis] as f64)))
}

fn inverse(a: &Array<Complex64>, axes: &[usize]) -> Array<Complex64> {
    let along = |a: Array<Complex64>, &axis: &usize| {
        let len = a.shape()[axis];
        let mut sums = plain_sum(&a, axis, len, len as f64);
        sums.iter_mut().for_each(|sum| *sum /= len as f64);
        sums
    };
    axes.iter().fold(a.clone(), along)
}

fn real_forward(a: &Array<Complex64>, axes: &[usize]) -> Array<Complex64> {
    let (&last, others) = axes.split_last().unwrap();
    let len = a.shape()[last];
    forward(&plain_sum(a, last, len / 2 + 1, -(len as f64)), others)
}

fn real_inverse(a: &Array<Complex64>, axes: &[usize], len: usize) -> Array<Complex64> {
    let (&last, others) = axes.split_last().unwrap();
    let half = inverse(a, others);
    // How many frequencies each one stands for.
    let count = |k: usize| f64::from(2 * k <= len) + f64::from(k > 0 && 2 * k < len);
    let weighted = Array::from_fn(a.shape(), |at| half[at] * count(at[last]) / len as f64).unwrap();
    let mut sums = plain_sum(&weighted, last, len, len as f64);
    sums.iter_mut().for_each(|sum| sum.im = 0.0);
    sums
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Precision {
    Single,
    Double,
}

fn simulation(device: &Device, precision: Precision, arrays: &[(&str, &Array<Complex64>)]) -> Result<Simulation> {
    let mut simulation = Simulation::new(device, &Kernels::parse("none.rs", "")?);
    for &(name, array) in arrays {
        match precision {
            Precision::Single => {
                simulation.insert("data", name, AnyArray::from(array.clone()).convert::<Complex32>()?)?
            }
            Precision::Double => simulation.insert("data", name, array.clone())?,
        }
    }
    Ok(simulation)
}

/// The root mean square of the error must be within a few roundings of that of the result.
#[track_caller]
fn expect(simulation: &mut Simulation, precision: Precision, text: &str, wanted: &Array<Complex64>) {
    let found = simulation.eval(format!("({text}) * Complex::ONE")).unwrap_or_else(|error| panic!("{error}"));
    let (ty, tolerance) = if precision == Precision::Single { ("Complex<f32>", 6e-7) } else { ("Complex<f64>", 4e-15) };
    assert_eq!((found.element_type().to_string().as_str(), found.shape()), (ty, wanted.shape()), "`{text}`");
    let found = found.convert::<Complex64>().unwrap();
    let error: f64 = found.iter().zip(wanted).map(|(found, wanted)| (found - wanted).norm_sqr()).sum();
    let size: f64 = wanted.iter().map(Complex64::norm_sqr).sum();
    assert!(
        error <= tolerance * tolerance * size,
        "`{text}` of {:?} is off by {:e}",
        wanted.shape(),
        (error / size).sqrt()
    );
}

fn check_transforms(device: &Device, precision: Precision, shape: &[usize], axis: Option<usize>) -> Result<()> {
    let z = noise(shape, true);
    let x = noise(shape, false);
    let mut simulation = simulation(device, precision, &[("z", &z), ("x", &x)])?;
    let axes: Vec<usize> = axis.map_or((0..shape.len()).collect(), |axis| vec![axis]);
    let along = axis.map_or(String::new(), |axis| format!(", axis = {axis}"));
    let mut check = |call: &str, wanted| expect(&mut simulation, precision, &format!("{call}{along})"), &wanted);
    check("fft(z", forward(&z, &axes));
    check("ifft(x.re", inverse(&x, &axes));
    check("rfft(x.re", real_forward(&x, &axes));
    // The two lengths that fit, one that crops and one that pads.
    let len = shape[*axes.last().unwrap()];
    for real_len in [2 * len - 1, (2 * len - 2).max(1), len, 2 * len + 4] {
        check(&format!("irfft(z, {real_len}"), real_inverse(&z, &axes, real_len));
    }
    Ok(())
}

#[test]
fn the_hosts_transforms_are_the_sums_that_define_them() -> Result<()> {
    let lines = [1, 2, 3, 8, 30, 97, 256, 307].map(|len| vec![len]);
    let blocks = [
        vec![1, 5],
        vec![6, 1],
        vec![37, 20],
        vec![4, 15, 18],
        vec![2, 3, 2, 5, 4],
        vec![280, 9],
        vec![19, 16],
        vec![17, 2],
    ];
    for (case, shape) in lines.iter().chain(&blocks).enumerate() {
        let precision = [Precision::Single, Precision::Double][case % 2];
        for axis in (0..shape.len()).filter(|_| shape.len() > 1).map(Some).chain([None]) {
            check_transforms(&Device::portable(), precision, shape, axis)?;
        }
    }
    Ok(())
}

#[test]
fn a_gpus_transforms_are_too() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    // Between them, these take every radix and the convolution, along first, middle and last axes.
    check_transforms(&device, Precision::Single, &[1], None)?;
    check_transforms(&device, Precision::Single, &[17, 120], None)?;
    check_transforms(&device, Precision::Double, &[2, 4, 3], Some(1))?;
    let long = noise(&[1001], true);
    let mut simulation = simulation(&device, Precision::Single, &[("z", &long)])?;
    expect(&mut simulation, Precision::Single, "fft(z)", &forward(&long, &[0]));
    Ok(())
}

const STEPPED: &str = r#"
entities.box.u = { type = "f32", shape = [12, 17] }
step = [{ set = "u", to = "irfft(rfft(u), 17) + ifft(fft(u)).re + transpose(matmul(matmul(transpose(u), u), transpose(u)))" }]
"#;

#[test]
fn a_gpu_keeps_the_arrays() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    let mut simulation = Scene::parse("stepped.toml", STEPPED)?.build(&device)?;
    simulation.step(1)?;
    let before = simulation.traffic();
    simulation.step(3)?;
    let after = simulation.traffic();
    assert!(after.dispatches > before.dispatches && after.bytes_to_host - before.bytes_to_host < 12 * 17 * 4);
    Ok(())
}

#[test]
fn a_large_real_array_takes_half_the_work() -> Result<()> {
    let text = STEPPED.replace("[12, 17]", "[70, 17]");
    let program = Scene::parse("stepped.toml", &text)?.build(&Device::portable())?.emit_program(Stage::Step, None)?;
    assert!(program.matches("= rfft[axes 0..2]").count() == 2 && !program.contains("= fft[axes 0..2]"), "{program}");
    Ok(())
}

#[test]
fn a_steady_step_allocates_nothing() -> Result<()> {
    let mut simulation = Scene::parse("stepped.toml", STEPPED)?.build(&Device::portable().with_threads(1)?)?;
    simulation.step(2)?;
    let [few, many] = [1, 20].map(|steps| allocations::during(|| _ = simulation.step(steps).unwrap()));
    assert_eq!(few, many);
    Ok(())
}

#[test]
fn threads_change_no_byte() -> Result<()> {
    let cube = noise(&[40, 66, 50], true);
    let plane = noise(&[300, 222], true);
    let results = |threads: usize| {
        let device = Device::portable().with_threads(threads)?;
        let mut simulation = simulation(&device, Precision::Single, &[("cube", &cube), ("plane", &plane)])?;
        let texts = [
            "ifft(fft(cube)) - cube",
            "Complex::from(irfft(rfft(plane.re), 222) - plane.re)",
            "matmul(plane, transpose(plane))",
        ];
        texts.iter().map(|&text| simulation.eval(text)?.convert::<Complex32>()).collect::<Result<Vec<_>>>()
    };
    let alone = results(1)?;
    assert!(alone[..2].iter().flatten().all(|error| error.norm() < 1e-5));
    assert!(alone == results(2)? && alone == results(5)?);
    Ok(())
}

#[test]
fn matmul_is_the_sum_of_products() -> Result<()> {
    for device in devices() {
        for (case, [rows, len, columns]) in [[1, 1, 1], [3, 0, 2], [7, 300, 5], [2, 9, 250]].into_iter().enumerate() {
            let precision = [Precision::Single, Precision::Double][case % 2];
            let a = noise(&[rows, len], true);
            let b = noise(&[len, columns], true);
            let v = noise(&[len], true);
            let mut simulation = simulation(&device, precision, &[("a", &a), ("b", &b), ("v", &v)])?;
            let sums = |shape: &[usize], term: &dyn Fn(&[usize], usize) -> Complex64| {
                Array::from_fn(shape, |at| (0..len).map(|k| term(at, k)).sum()).unwrap()
            };
            let mut check = |text: &str, wanted| expect(&mut simulation, precision, text, &wanted);
            check("matmul(a, b)", sums(&[rows, columns], &|at, k| a[[at[0], k]] * b[[k, at[1]]]));
            check("matmul(a.re, b.im)", sums(&[rows, columns], &|at, k| (a[[at[0], k]].re * b[[k, at[1]]].im).into()));
            check("matmul(transpose(b).re, v)", sums(&[columns], &|at, k| b[[k, at[0]]].re * v[[k]]));
        }
    }
    Ok(())
}

#[test]
fn a_large_sharded_array_is_refused_by_name() {
    let text = r#"
        shard.box = { halo = 0 }
        entities.box.u = { type = "f32", shape = [4100, 1024] }
        step = [{ set = "u", to = "irfft(rfft(u), 1024)" }]
    "#;
    let build = |device: &Device| Scene::parse("large.toml", text)?.build(device).map(drop);
    let error = Shards::run_on(&[Device::portable(), Device::portable()], build).unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.headline().contains("`rfft(u)` cannot be sharded"), "{error}");
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let text = r#"
        [entities.data]
        line = { type = "f32", shape = [4] }
        table = { type = "f32", shape = [2, 3] }
        wide = { type = "f64", shape = [3] }
        arrows = { type = "Vec3", shape = [4] }
        none = { type = "f32", shape = [0] }
    "#;
    let mut simulation = Scene::parse("data.toml", text)?.build(&Device::portable())?;
    for (text, words) in [
        ("fft(1.0)", "takes an array"),
        ("fft(arrows)", "one component at a time"),
        ("fft(line > 0.0)", "real or complex numbers"),
        ("fft(line, axis = 1)", "no axis 1"),
        ("rfft(fft(line))", "`rfft` takes real numbers"),
        ("rfft(none)", "needs elements"),
        ("irfft(rfft(line))", "irfft(a, n"),
        ("irfft(rfft(line), 0)", "1 or more"),
        ("irfft(rfft(line), -4)", "negative"),
        ("irfft(rfft(line), 3000000000)", "past the limit"),
        ("max(fft(line))", "a.norm()"),
        ("matmul(table, line)", "[2, 3] and [4]"),
        ("matmul(line, line)", "two axes"),
        ("matmul(table, wide)", "use `as`"),
        ("transpose(line)", "two axes"),
        ("zeros::<Complex<i32>>([1])", "holds floats"),
    ] {
        let error = simulation.eval(text).expect_err(text);
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
    Ok(())
}
