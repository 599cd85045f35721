//! The places where WGSL's rules are not Rust's.

use weft::half::f16;
use weft::{Device, Element, ErrorKind, Kernels};

use super::{build, gpus, outcome, passes};
use crate::support::gpu;

/// The value of an expression of `a` and `b` for each pair.
fn map<A: Element, R: Element + Default>(device: &Device, expression: &str, pairs: &[(A, A)]) -> Vec<R> {
    let text = format!(
        "#[kernel] fn map<A, R>(out: &mut Array<R>, x: &Array<A>, y: &Array<A>) {{
            let (a, b) = (x[tid()], y[tid()]);
            out[tid()] = {expression};
        }}"
    );
    let (x, y): (Vec<A>, Vec<A>) = pairs.iter().cloned().unzip();
    let mut out = vec![R::default(); pairs.len()];
    Kernels::parse("map.rs", &text).unwrap().kernel("map", device).unwrap().launch((&mut out, &x, &y)).unwrap();
    out
}

/// Compares a kernel's expression with the same text in Rust, or with another, on every pair of the values.
macro_rules! agrees {
    ($device:expr, $values:expr, |$a:ident, $b:ident| $kernel:expr $(, $rust:expr)?) => {{
        let pairs: Vec<_> = $values.iter().flat_map(|&a| $values.iter().map(move |&b| (a, b))).collect();
        #[allow(unused_variables)]
        let expected: Vec<_> = pairs.iter().map(|&($a, $b)| agrees!(@last $kernel $(, $rust)?)).collect();
        let mut found = expected.clone();
        found.clone_from(&map($device, stringify!($kernel), &pairs));
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{}", stringify!($kernel));
    }};
    (@last $only:expr) => { $only };
    (@last $first:expr, $second:expr) => { $second };
}

#[test]
fn rounding_to_whole_numbers_follows_rust() {
    let doubles = [0.3, 0.5, 0.5_f64.next_down(), 0.75, 1.5, 2.5, 31.5, 3e9 + 1.5, 4e15 + 1.5, 9e15 + 1.0, 1e300];
    let Some(device) = gpu().filter(|gpu| !gpu.description().contains("no f64")) else { return };
    for doubles in [doubles, doubles.map(|x| -x)] {
        agrees!(&device, doubles, |a, b| [a.floor(), a.ceil(), a.trunc(), a.round(), a.round_ties_even()]);
        agrees!(&device, doubles[..10], |a, b| a % b);
        let singles = doubles.map(|x| x as f32);
        agrees!(&device, singles, |a, b| [a.floor(), a.ceil(), a.trunc(), a.round(), a.round_ties_even()]);
    }
}

#[test]
fn integers_follow_rust() {
    let (words, bytes) = ([i32::MIN, -33, -7, -1, 2, 5, 32, 40, i32::MAX], [i8::MIN, -9, -1, 3, 8, i8::MAX]);
    for device in &gpus() {
        agrees!(device, words, |a, b| a / b, a.wrapping_div(b));
        agrees!(device, words, |a, b| a % b, a.wrapping_rem(b));
        agrees!(device, words, |a, b| (a << b) ^ (a >> b), a.wrapping_shl(b as u32) ^ a.wrapping_shr(b as u32));
        agrees!(device, bytes, |a, b| a / b + (a << b), a.wrapping_div(b).wrapping_add(a.wrapping_shl(b as u32)));
    }
}

#[test]
#[expect(clippy::neg_cmp_op_on_partial_ord, reason = "that is one of the tests for NaN")]
fn casts_and_nan_tests_follow_rust() {
    let floats = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -3e9, -2.9, -0.0, 250.5, 2147483520.0, 2147483648.0, 5e9];
    for device in &gpus() {
        agrees!(device, floats, |a, b| a as i32 ^ b as u32 as i32);
        agrees!(device, floats, |a, b| a as u8 as i16 ^ b as i16);
        agrees!(device, floats, |a, b| (a != a) as u8 + 2 * (a != b) as u8 + 4 * !(a < b) as u8 + 8 * b.is_nan() as u8);
        agrees!(device, floats, |a, b| a.min(b) - a.max(b) * 0.0);
        agrees!(device, [1e8_f32, 1.0, 0.1, 3.0], |a, b| (a + b) - a + a * b);
    }
}

#[test]
fn infinities_pass_through_mul_add_and_so_zero_has_powers() {
    for device in &gpus() {
        agrees!(device, [f32::INFINITY, f32::NEG_INFINITY, 3e38, -2.0, 0.5], |a, b| a.mul_add(b, 1.0));
        agrees!(device, [0.0_f32, 1.0, -1.0, f32::INFINITY], |a, b| a.powf(b * 3.0));
    }
}

#[test]
fn wide_types_follow_rust() {
    let Some(device) = &gpu().filter(|gpu| !gpu.description().contains("no f64")) else { return };
    let (floats, integers) = ([f64::NAN, -1e300, -2.5, 0.1, 9.3e18, 1e19, 2e19], [i64::MIN, -7, -1, 3, 65, i64::MAX]);
    agrees!(device, floats, |a, b| a as i64 ^ b as u64 as i64);
    agrees!(device, floats, |a, b| a * b + a.floor());
    agrees!(device, [0.1_f64, -2.5, 1e19], |a, b| a as f32 as f64 - b);
    agrees!(device, integers, |a, b| a / b + a % b + (a >> b), {
        a.wrapping_div(b).wrapping_add(a.wrapping_rem(b)).wrapping_add(a.wrapping_shr(b as u32))
    });
    let pairs: Vec<_> = (0..200).map(|k| (f64::from(k) * 0.73 - 70.0, 0.0)).collect();
    for (found, (a, _)) in map::<f64, f64>(device, "a.sin() * (a / 9.0).exp()", &pairs).into_iter().zip(&pairs) {
        assert!((found / (a.sin() * (a / 9.0).exp()) - 1.0).abs() < 1e-14, "{a}: {found}");
    }
}

#[test]
fn every_f16_converts_as_on_the_host() {
    let halves: Vec<_> =
        (0..=u16::MAX).map(f16::from_bits).filter(|half| !half.is_nan()).map(|half| (half, half)).collect();
    // Each `f16`, and what lies at and beside the tie with the next.
    let near = |half: f16| [0, 0xfff, 0x1000, 0x1001].map(|more| f32::from_bits(half.to_f32().to_bits() + more));
    let finite = halves.iter().filter(|(half, _)| half.is_finite());
    let singles: Vec<_> = finite.flat_map(|&(half, _)| near(half)).flat_map(|a| [(a, a), (a * 1.5, a)]).collect();
    for device in &gpus() {
        let widened = map::<f16, f32>(device, "a as f32", &halves);
        assert!(widened.iter().zip(&halves).all(|(found, (half, _))| found.to_bits() == half.to_f32().to_bits()));
        let narrowed = map::<f32, f16>(device, "a as f16", &singles);
        assert!(narrowed.iter().zip(&singles).all(|(found, (a, _))| found.to_bits() == f16::from_f32(*a).to_bits()));
    }
}

#[test]
fn no_update_is_lost_with_native_atomics_or_without() {
    let scene = r#"
source = '''
struct Cell { flag: bool, hits: u8, depth: i16, push: Vec3 }
#[kernel]
fn hit(sums: &mut Array<Vec3>, cells: &mut Array<Cell>, halves: &mut Array<f16>, least: &mut Array<f32>, m: &mut Array<Matrix<f32, 2, 5>>) {
    let (i, k) = (tid(), tid() % 3);
    sums[k] += Vec3::new(1.0, -2.0, k as f32);
    cells[k].hits += 1;
    cells[k].depth -= 2;
    cells[k].push.y += 0.5;
    cells[k].flag = true;
    halves[k] += 1.0f32 as f16;
    least.atomic_min(k, -(i as f32));
    m[0][[1, k + 2]] += 1.0;
}
'''
step = [{ kernel = "hit", over = 3000 }]
check = [
    { value = "sums", equals = [[1000, -2000, 0], [1000, -2000, 1000], [1000, -2000, 2000]] },
    { that = "all(cells.hits == 232) && all(cells.depth == -2000) && all(cells.push.y == 500.0) && all(cells.flag)" },
    { value = "halves", equals = [1000, 1000, 1000] },
    { value = "least", equals = [-2997, -2998, -2999] },
    { value = "m", equals = [[[0, 0, 0, 0, 0], [0, 0, 1000, 1000, 1000]]] },
]
[entities.data]
sums = { type = "Vec3", shape = [3] }
cells = { type = "Cell", shape = [3] }
halves = { type = "f16", shape = [3] }
least = { type = "f32", shape = [3] }
m = { type = "Matrix<f32, 2, 5>", shape = [1] }
"#;
    gpus().iter().for_each(|device| passes(device, scene));
}

fn scene_of(body: &str, steps: u32) -> String {
    format!(
        "source = '''
#[kernel] fn work(u: &mut Array2<i32>, now: i32) {{ let (i, j) = tid2(); {body} }}
#[kernel] fn later(u: &Array2<i32>) {{ assert!(u[[0, 0]] == 0, \"a later fault\"); }}
'''
steps = {steps}
entities.grid.u = {{ type = 'i32', shape = [70, 90] }}
step = [{{ kernel = 'work', args = {{ now = 'step' }} }}, {{ kernel = 'later' }}, {{ print = 'step', every = 3 }}]"
    )
}

#[test]
fn faults_and_lines_are_those_of_the_cpu() {
    let bodies = [
        "if now == 4 && i > 8 { u[[0, 0]] = 1; u[[i, j + 31]] = 1; }",
        "if now == 2 { u[[0, 0]] = 1; u[[i, j]] = 100 / (j - 17); }",
        "assert_eq!(Vec2::new(1.5, (now * i / 300) as f32), Vec2::new(1.5, 0.0));",
        "if i % 30 == 1 && j < 2 { for k in 0..2 { println!(\"{i} {j} {k} {:?} {:5.1}\", (j == 0, -3i8), now as f32); } }",
        "if now == 1 { println!(\"{i} {j}\"); }",
    ];
    for body in bodies {
        let text = |device| {
            let (printed, error) = outcome(device, &scene_of(body, 7));
            assert!(error.as_ref().is_some_and(|error| error.kind() == ErrorKind::Fault) != body.contains("println"));
            (printed, error.map(|error| error.to_string()))
        };
        let (portable, gpus) = (Device::portable(), gpus());
        let expected = text(&portable);
        gpus.iter().for_each(|device| assert_eq!(text(device), expected));
    }
}

#[test]
fn a_fault_stays_with_its_own_simulation() {
    let Some(device) = gpu() else { return };
    let [mut faulty, mut sound] =
        ["u[[i, j + now]] = 0;", "u[[i, j]] += j;"].map(|body| build(&device, &scene_of(body, 1)));
    [&mut faulty, &mut sound].iter_mut().for_each(|simulation| simulation.on_print(|_| ()));
    assert_eq!(faulty.step(2).unwrap_err().kind(), ErrorKind::Fault);
    sound.step(2).unwrap();
    assert_eq!(sound.read::<i32>("u").unwrap()[..3], [0, 2, 4]);
    assert!(faulty.step(1).unwrap_err().to_string().contains("cannot go on after a fault"));
}

#[test]
fn branches_may_nest_deeper_than_a_driver_allows() {
    let Some(device) = gpu() else { return };
    let exits: String = (0..100).map(|k| format!("if x[i] == {k} {{ x[i] = {}; return; }}\n", k * k)).collect();
    let text = format!("#[kernel] fn square(x: &mut Array<i32>) {{ let i = tid(); {exits} x[i] = -1; }}");
    let mut x: Vec<i32> = (0..101).collect();
    Kernels::parse("deep.rs", &text).unwrap().kernel("square", &device).unwrap().launch(&mut x).unwrap();
    assert_eq!(x, (0..100).map(|k| k * k).chain([-1]).collect::<Vec<_>>());
}
