//! Sums that threads share: combined within subgroups, or exact where the run must repeat.

use weft::half::f16;
use weft::{Device, Element, Kernels, Listing, Scene};

use super::{build, gpus, passes};
use crate::support::gpu;

const SCATTER: &str = "#[kernel] fn scatter<T>(amount: &Array<T>, cell: &Array<i32>, total: &mut Array<T>) {
    total[cell[tid()]] += amount[tid()];
}";

fn deterministic_gpus() -> impl Iterator<Item = Device> {
    gpus().into_iter().map(|device| device.with_deterministic(true))
}

/// The sum of each list, whose first number is in the array already.
fn totals<T: Element + Copy>(device: &Device, lists: &[Vec<T>]) -> Vec<T> {
    let mut total: Vec<T> = lists.iter().map(|list| list[0]).collect();
    let each = (0..).zip(lists).flat_map(|(cell, list)| list[1..].iter().map(move |&amount| (amount, cell)));
    let (amount, cell): (Vec<T>, Vec<i32>) = each.unzip();
    let mut kernel = Kernels::parse("scatter.rs", SCATTER).unwrap().kernel("scatter", device).unwrap();
    kernel.launch_over([amount.len()], (&amount, &cell, &mut total)).unwrap();
    total
}

/// Lists of integers with that many significant bits, of either sign and up to 60 bits apart.
fn random_lists(bits: u32) -> Vec<Vec<i128>> {
    let mut state = 1_u64;
    let mut random = |bits: u32| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        i128::from(state >> (64 - bits))
    };
    let mut list = |cell: i128| {
        let len = if cell % 8 == 0 { 300 } else { 2 + cell % 5 };
        (0..len).map(|_| ((1 - 2 * random(1)) * random(bits)) << (random(8) % (1 + cell % 60))).collect()
    };
    (0..240).map(&mut list).collect()
}

macro_rules! sums_are_exact {
    ($device:expr, $float:ident) => {{
        let (least, most, half_ulp) = ($float::from_bits(1), $float::MAX, $float::EPSILON / 2.0);
        let (infinity, nan) = ($float::INFINITY, $float::NAN);
        let mut cases: Vec<(Vec<$float>, $float)> = vec![
            (vec![most, least, -most], least),
            (vec![-most, most, most, most, -most], most),
            (vec![0.0, most, most], infinity),
            (vec![-most, -most], -infinity),
            (vec![$float::MIN_POSITIVE, -least], $float::MIN_POSITIVE.next_down()),
            (vec![1.0, half_ulp], 1.0),
            (vec![1.0, half_ulp, least], $float::next_up(1.0)),
            (vec![-1.0, -3.0 * half_ulp], -1.0 - 4.0 * half_ulp),
            (vec![2.0, -least], 2.0),
            (vec![-2.5, 2.5], 0.0),
            (vec![-0.0], -0.0),
            (vec![1.0, infinity, infinity, -most], infinity),
            (vec![-infinity, 1.0], -infinity),
            (vec![infinity, -infinity], nan),
            (vec![1.0, nan, 2.0], nan),
            (vec![nan, 1.0], nan),
        ];
        // A cast from an integer rounds correctly, and the scale is a power of two.
        for (cell, list) in (0..).zip(random_lists($float::MANTISSA_DIGITS)) {
            let scaled = |integer: i128| integer as $float * $float::powi(2.0, cell % 97 - 90);
            cases.push((list.iter().copied().map(scaled).collect(), scaled(list.iter().sum())));
        }
        let (lists, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        for ((found, expected), list) in totals($device, &lists).iter().zip(expected).zip(&lists) {
            assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{list:?}");
        }
    }};
}

#[test]
fn deterministic_sums_are_exact_and_rounded_once() {
    for device in &deterministic_gpus().collect::<Vec<_>>() {
        sums_are_exact!(device, f32);
        if !device.description().contains("no f64") {
            sums_are_exact!(device, f64);
        }
    }
    let Some(device) = deterministic_gpus().last() else { return };
    let halves = |list: &[f32]| list.iter().copied().map(f16::from_f32).collect::<Vec<_>>();
    let lists = [halves(&[1.0; 5000]), halves(&[6e4, 6e4]), halves(&[6e4, -6e-8, -6e4])];
    assert_eq!(totals(&device, &lists), halves(&[5000.0, f32::INFINITY, -6e-8]));
}

/// A third of the threads add 1, and the others cancel. A plain sum loses the ones in nearly any order.
const AMOUNT: &str = "fn amount() -> f32 { [1e30, 1.0, -1e30][tid() % 3] }";

#[test]
fn vectors_fields_sparse_matrices_and_atomic_adds_are_exact_too() {
    let scene = format!(
        "source = '''{AMOUNT}
        struct Cell {{ weight: f32, hits: i32, push: Vec3 }}
        #[kernel] fn add(cells: &mut Array<Cell>, k: &mut Sparse<f32>, total: &mut Array<f32>) {{
            let side = tid() / 300;
            cells[side].push += Vec3::new(amount(), 0.0, -amount()) * cells[side].weight;
            cells[side].hits -= 1;
            k[[side, 1 - side]] += amount();
            total.atomic_add(0, amount());
        }}'''
        steps = 2
        step = [{{ kernel = 'add', over = 600 }}]
        check = [
            {{ value = 'cells.push', equals = [[400, 0, -400], [400, 0, -400]] }},
            {{ that = 'all(cells.hits == -600) && k[[0, 1]] == 200.0 && k[[1, 0]] == 200.0 && total[0] == 400.0' }},
        ]
        [entities.data]
        cells = {{ type = 'Cell', shape = [2], fill = {{ weight = 2.0, hits = 0, push = [0, 0, 0] }} }}
        pair = {{ type = 'IVec2', values = [[0, 1]] }}
        k = {{ type = 'Sparse<f32>', pattern = 'pair', size = 2 }}
        total = {{ type = 'f32', shape = [1] }}"
    );
    deterministic_gpus().last().iter().for_each(|device| passes(device, &scene));
}

#[test]
fn an_adjoint_is_exact_too() {
    let Some(device) = deterministic_gpus().last() else { return };
    let scene = format!(
        "source = '''{AMOUNT}
        #[kernel] fn spread(y: &mut Array<f32>, x: &Array<f32>) {{ y[tid()] = x[tid() / 30] * amount(); }}'''
        entities.data = {{ x = {{ type = 'f32', shape = [4], fill = 1.0 }}, y = {{ type = 'f32', shape = [120] }} }}
        step = [{{ kernel = 'spread', over = 'y' }}]"
    );
    let objective = Scene::parse("scene.toml", &scene).unwrap().objective(&device, "sum(y)", ["x"]);
    let gradient = objective.unwrap().gradient().unwrap();
    assert_eq!(gradient.derivatives[0].1.convert::<f64>().unwrap().as_slice(), [10.0; 4]);
}

#[test]
fn the_host_takes_the_sums_that_cannot_be_deferred() {
    let Some(device) = deterministic_gpus().last() else { return };
    let others = "a: &Array<f32>, b: &Array<f32>, c: &Array<f32>, d: &Array<f32>, e: &Array<f32>, f: &Array<f32>";
    let arrays =
        ["a", "b", "c", "d", "e", "f"].map(|name| format!("{name} = {{ type = 'f32', shape = [1] }}\n")).concat();
    let all = "a[0] + b[0] + c[0] + d[0] + e[0] + f[0]";
    for (body, len, dispatches) in [
        // The accumulators take the binding of an array that is only added to.
        (format!("total[0] += 1.0 + {all};"), 2, 2),
        (format!("total[0] += 1.0 + {all} + total[1];"), 2, 0),
        ("total[0] += 1.0; assert!(total[0] > 0.0);".into(), 2, 0),
        ("total[0] += 1.0;".into(), 3_100_000, 0),
    ] {
        let scene = format!(
            "source = '#[kernel] fn add(total: &mut Array<f32>, {others}) {{ {body} }}'
            step = [{{ kernel = 'add', over = 500 }}]
            [entities.data]
            total = {{ type = 'f32', shape = [{len}] }}\n{arrays}"
        );
        let mut simulation = build(&device, &scene);
        simulation.step(1).unwrap();
        assert_eq!(simulation.traffic().dispatches, dispatches, "{body}");
        assert_eq!(simulation.read::<f32>("total").unwrap()[0], 500.0, "{body}");
    }
}

#[test]
fn a_fault_leaves_nothing_in_the_accumulators() {
    let Some(device) = deterministic_gpus().last() else { return };
    let mut kernel = Kernels::parse("scatter.rs", SCATTER).unwrap().kernel("scatter", &device).unwrap();
    let amount = vec![1.0_f32, 2.0];
    kernel.launch_over([2], (&amount, &vec![0, 7], &mut vec![0.0_f32])).unwrap_err();
    let mut total = vec![0.0_f32];
    kernel.launch_over([2], (&amount, &vec![0, 0], &mut total)).unwrap();
    assert_eq!(total, [3.0]);
}

#[test]
fn a_subgroup_combines_its_sums_to_one_element() {
    let Some(device) = gpu() else { return };
    let scene = "source = '''#[kernel] fn count(bins: &mut Array<i32>, total: &mut Array<Vec2>) {
            for k in 0..tid() % 3 { bins[tid() / 90] += k + 1; }
            if tid() % 5 == 0 { total[0] += Vec2::new(1.0, -0.5); }
        }'''
        entities.data = { bins = { type = 'i32', shape = [10] }, total = { type = 'Vec2', shape = [1] } }
        step = [{ kernel = 'count', over = 900 }]
        check = [{ value = 'bins', equals = 120 }, { value = 'total', equals = [[180, -90]] }]";
    passes(&device, scene);
    let shaders = build(&device, scene).emit(Listing::Wgsl, Some("count")).unwrap();
    let expected = if device.description().contains("no subgroups") { 0 } else { 3 };
    assert_eq!(shaders[0].1.matches("subgroupAdd").count(), expected);
}
