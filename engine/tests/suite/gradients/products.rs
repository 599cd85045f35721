//! Vector-Jacobian products of kernels, procedures and runs.

use weft::glam::Vec2;
use weft::{
    AnyArray, Argument, Array, ArrayType, Device, Element, ElementType, ErrorKind, Kernels, Op, Result, Scene,
    Simulation, Stage,
};

use super::{assert_close, numbers};
use crate::support::devices;

const KERNELS: &str = "
    struct Tagged { mass: f32, tag: i32 }

    #[kernel] fn mix(x: &mut Array<f32>, y: &mut Array<f32>, count: &mut Array<i32>, w: &Array<f32>, gain: f32) {
        let i = tid();
        y[i] = x[i] * w[(i + 1) % w.len()];
        x[i] = gain * x[i] * x[i];
        count[i] += 1;
    }
    #[kernel] fn square<T>(x: &mut Array<T>) { x[tid()] *= x[tid()]; }
    #[kernel] fn weigh(item: &mut Array<Tagged>) { item[tid()].mass *= 3.0; }
    #[kernel] fn pick(out: &mut Array<f32>, from: &Array<f32>, at: i32) { out[tid()] = from[at]; }
    #[kernel] fn spread(u: &Array<f64>, next: &mut Array<f64>, rate: f64) {
        let (i, n) = (tid(), u.len());
        next[i] = u[i] + rate * (u[(i + 1) % n] - u[i]).sin();
    }

    #[procedure] fn relax(u: &mut Array<f64>, rate: f64, times: i32) -> (f64, Array<f64>) {
        let mut next = zeros_like(u);
        for _ in 0..times {
            spread(u, next, rate);
            swap(u, next);
        }
        (sum(u * u), u * rate)
    }
    #[procedure] fn positive(a: &Array<f32>) -> Array<f32> { filter(a * a, a > 0.0) }
    #[procedure] fn tally(total: &mut f32, at: Vec2) { *total = *total * at.x + at.y; }
    #[procedure] fn power(x: f64, n: i32) -> f64 { if n == 0 { 1.0 } else { x * power(x, n - 1) } }
    #[procedure] fn ramp(n: i32, slope: f32) -> Array<f32> { arange(n) as f32 * slope }
    #[kernel] fn count(crowd: &mut Array<f32>, near: &HashGrid) {}
    #[procedure] fn divide(d: &Array<f64>, b: &Array<f64>) -> Array<f64> { solve(|x| d * x, b) }
";

fn kernels() -> Kernels {
    Kernels::parse("products.rs", KERNELS).unwrap()
}

fn lists(arrays: &[AnyArray]) -> Vec<Vec<f64>> {
    arrays.iter().map(numbers).collect()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, words: &str) {
    let error = outcome.err().expect("it is refused");
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
}

fn pairs(types: Vec<ArrayType>) -> Vec<(ElementType, Option<Vec<usize>>)> {
    types.into_iter().map(|output| (output.element, output.shape)).collect()
}

#[test]
fn a_kernels_product_is_the_closed_form_for_each_new_input_and_seed() -> Result<()> {
    for device in devices() {
        let mut mix = kernels().differentiable("mix", &device)?;
        let mut compile_times = Vec::new();
        for shift in [0.0_f32, 1.0, -4.0] {
            let [x, y, w, seed_x, seed_y] =
                [[1.0, 2.0, 3.0], [9.0; 3], [0.5, -1.0, 2.0], [1.0, 0.0, -2.0], [3.0, 5.0, 7.0]]
                    .map(|list: [f32; 3]| list.map(|value| value + shift).to_vec());
            let gain = 0.5 - shift;
            let count = vec![4; 3];
            let each = |value: &dyn Fn(usize) -> f32| (0..3).map(|i| f64::from(value(i))).collect::<Vec<_>>();

            let outputs = mix.call((&x, &y, &count, &w, gain))?;
            let expected = [each(&|i| gain * x[i] * x[i]), each(&|i| x[i] * w[(i + 1) % 3]), vec![5.0; 3]];
            assert_eq!(lists(&outputs), expected, "on {}", device.name());

            let derivatives = mix.vjp((&x, &y, &count, &w, gain), [4, 0, 1, 3], (&seed_x, &seed_y))?;
            let expected = [
                vec![each(&|i| seed_x[i] * x[i] * x[i]).iter().sum()],
                each(&|i| seed_x[i] * 2.0 * gain * x[i] + seed_y[i] * w[(i + 1) % 3]),
                vec![0.0; 3],
                each(&|i| seed_y[(i + 2) % 3] * x[(i + 2) % 3]),
            ];
            assert_eq!(lists(&derivatives), expected, "on {}", device.name());
            compile_times.push(mix.compile_time());
        }
        assert!(!compile_times[0].is_zero() && compile_times.iter().all(|time| *time == compile_times[0]));
    }
    Ok(())
}

#[test]
fn a_procedures_product_agrees_with_differences_of_plain_calls() -> Result<()> {
    let kernels = kernels();
    let mut plain = kernels.procedure("relax", &Device::portable())?;
    let [seed_u, seed_scaled] = [vec![1.0, -2.0, 0.5, 3.0], vec![0.25, 1.0, -1.0, 2.0]];
    let mut functions: Vec<_> =
        devices().iter().map(|it| kernels.differentiable("relax", it)).collect::<Result<_>>()?;
    // The last number is the rate.
    for (point, times) in [([0.1, 0.9, -0.4, 0.3, 0.2], 3), ([1.0, 0.0, 0.5, -0.7, 0.4], 6)] {
        let mut seeded = |k: usize, step: f64| {
            let mut moved: [f64; 5] = point;
            moved[k] += step;
            let rate = moved[4];
            let results = lists(&plain.call((&mut moved[..4], rate, times)).unwrap());
            let inner = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
            inner(&moved[..4], &seed_u) + 1.5 * results[0][0] + inner(&results[1], &seed_scaled)
        };
        let expected: Vec<f64> = (0..5).map(|k| (seeded(k, 1e-6) - seeded(k, -1e-6)) / 2e-6).collect();
        for relax in &mut functions {
            let derivatives = relax.vjp((&point[..4], point[4], times), [0, 1], (&seed_u, 1.5, &seed_scaled))?;
            assert_close(&lists(&derivatives).concat(), &expected, 1e-7);
        }
    }
    Ok(())
}

/// `level` is made from `start` by the setup, and each step multiplies it by `keep`.
fn tanks(device: &Device) -> Result<Simulation> {
    let mut tanks = Simulation::new(device, &kernels());
    tanks.insert("tanks", "level", Array::<f32>::zeros([2])?)?;
    tanks.set("start", 1.0)?;
    tanks.set("keep", 1.0)?;
    tanks.add(Stage::Setup, Op::set("level", "start"));
    tanks.add(Stage::Step, Op::set("level", "level * keep"));
    Ok(tanks)
}

#[test]
fn a_runs_product_is_the_closed_form_for_each_new_input_and_seed() -> Result<()> {
    for device in devices() {
        let mut run = tanks(&device)?.into_differentiable(["level", "step", "sum(level)"], ["level", "keep"], 3)?;
        for (level, keep) in [([8.0_f32, 16.0], 0.5_f64), ([1.0, -3.0], 2.0)] {
            let [first, second] = level.map(f64::from);
            let cube = keep.powi(3);
            let expected = [vec![first * cube, second * cube], vec![3.0], vec![(first + second) * cube]];
            assert_eq!(lists(&run.call((&level[..], keep))?), expected);

            let derivatives = run.vjp((&level[..], keep), [1, 0], (&vec![1.0_f32, -1.0], 2.0))?;
            let expected = [vec![3.0 * keep * keep * (3.0 * first + second)], vec![3.0 * cube, cube]];
            assert_eq!(lists(&derivatives), expected, "on {}", device.name());
        }
    }
    Ok(())
}

#[test]
fn a_derivative_passes_through_the_setup_unless_an_argument_replaces_what_that_made() -> Result<()> {
    let device = Device::portable();
    let mut run = tanks(&device)?.into_differentiable(["level * level"], ["start"], 2)?;
    assert_eq!(lists(&run.vjp(3.0, [0], &vec![1.0_f32, 10.0])?), [[66.0]]);

    let mut run = tanks(&device)?.into_differentiable(["level * level"], ["start", "level"], 2)?;
    assert_eq!(lists(&run.vjp((3.0, &vec![1.0_f32, 2.0]), [0, 1], 1.0)?), [vec![0.0], vec![2.0, 4.0]]);
    Ok(())
}

#[test]
fn a_scenes_derived_parameters_and_fills_follow_the_arguments() -> Result<()> {
    let text = r#"
        steps = 2
        params = { side = 1.0, area = "side * side" }
        entities.tank.level = { type = "f64", shape = [2], fill = "side" }
        step = [{ set = "level", to = "level + area" }]
    "#;
    let mut run = Scene::parse("tank.toml", text)?.differentiable(&Device::portable(), ["level"], ["side"])?;
    assert_eq!(lists(&run.call(3.0)?), [[21.0, 21.0]]);
    assert_eq!(lists(&run.vjp(5.0, [0], &vec![1.0, 2.0])?), [[63.0]]);
    Ok(())
}

#[test]
fn segments_that_run_again_start_from_the_same_arguments() -> Result<()> {
    let mut run = tanks(&Device::portable())?.into_differentiable(["level"], ["level", "keep"], 400)?;
    run.set_memory_budget(8000);
    let derivatives = run.vjp((&vec![2.0_f32, 5.0], -1.0), [0, 1], &vec![1.0_f32, 3.0])?;
    assert_eq!(lists(&derivatives), [vec![1.0, 3.0], vec![-400.0 * 17.0]]);
    Ok(())
}

#[test]
fn shapes_types_and_values_of_every_kind_have_products() -> Result<()> {
    #[derive(Element, Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Tagged {
        mass: f32,
        tag: i32,
    }

    let kernels = kernels();
    let device = Device::portable();
    let function = |name: &str| kernels.differentiable(name, &device);
    let mut square = function("square")?;
    assert_eq!(lists(&square.vjp(&vec![3.0_f32], [0], 1.0)?), [[6.0]]);
    assert_eq!(lists(&square.vjp(&vec![3.0_f64, 4.0], [0], 0.5)?), [[3.0, 4.0]]);
    assert_eq!(lists(&square.vjp(&vec![3.0_f64, 4.0], [0], 0.0)?), [[0.0, 0.0]]);
    assert_eq!(lists(&square.vjp(&Vec::<f64>::new(), [0], 1.0)?), [[0.0; 0]]);
    assert_eq!(lists(&square.over([1])?.vjp(&vec![3.0_f64, 4.0], [0], 1.0)?), [[6.0, 1.0]]);

    let items = vec![Tagged { mass: 2.0, tag: 7 }];
    assert_eq!(function("weigh")?.vjp(&items, [0], &items)?[0].as_slice::<Tagged>()?, [Tagged { mass: 6.0, tag: 0 }]);

    let mut positive = function("positive")?;
    let a = vec![1.0_f32, -2.0, 3.0];
    assert_eq!(pairs(positive.output_types(&a)?), [(ElementType::of::<f32>()?, None)]);
    assert_eq!(lists(&positive.call(&a)?), [[1.0, 9.0]]);
    assert_eq!(lists(&positive.vjp(&a, [0], &vec![1.0_f32, 10.0])?), [[2.0, 0.0, 60.0]]);

    let mut tally = function("tally")?;
    assert_eq!(pairs(tally.output_types((2.0_f32, Vec2::ONE))?), [(ElementType::of::<f32>()?, Some(Vec::new()))]);
    assert_eq!(lists(&tally.call((2.0, Vec2::new(3.0, 1.0)))?), [[7.0]]);
    assert_eq!(lists(&tally.vjp((2.0, Vec2::new(3.0, 1.0)), [0, 1], 1.0)?), [vec![3.0], vec![2.0, 1.0]]);

    let mut power = function("power")?;
    assert_eq!(lists(&power.vjp((2.0, 3), [0], 1.0)?), [[12.0]]);
    assert_eq!(lists(&power.vjp((2.0, 4), [0], 1.0)?), [[32.0]]);

    let mut divide = function("divide")?;
    for d in [2.0, 4.0] {
        let derivatives = divide.vjp((&vec![d, 1.0], &vec![8.0, 3.0]), [0, 1], &vec![1.0, 2.0])?;
        assert_close(&lists(&derivatives).concat(), &[-8.0 / (d * d), -6.0, 1.0 / d, 2.0], 1e-6);
    }
    Ok(())
}

#[test]
fn an_outputs_shape_follows_from_a_value_but_not_from_one_that_is_lent() -> Result<()> {
    let mut ramp = kernels().differentiable("ramp", &Device::portable())?;
    let floats = ElementType::of::<f32>()?;
    for n in [3, 5] {
        assert_eq!(pairs(ramp.output_types((n, 2.0))?), [(floats.clone(), Some(vec![n as usize]))]);
    }
    let mut unknown = AnyArray::from_literal(&ElementType::of::<i32>()?, 0)?;
    assert_eq!(pairs(ramp.output_types((&mut unknown, 2.0))?), [(floats, None)]);

    let mut power = kernels().differentiable("power", &Device::portable())?;
    assert_refused(power.output_types((2.0, &mut unknown)), "recursion");
    Ok(())
}

#[test]
fn a_fault_leaves_the_function_usable() -> Result<()> {
    for device in devices() {
        let mut pick = kernels().differentiable("pick", &device)?;
        let list = vec![1.0_f32, 2.0];
        assert_eq!(pick.vjp((&list, &list, 2), [1], &list).unwrap_err().kind(), ErrorKind::Fault);
        assert_eq!(lists(&pick.vjp((&list, &list, 1), [1], &list)?), [[0.0, 3.0]]);
    }
    Ok(())
}

#[test]
fn wrong_arguments_and_seeds_are_refused() -> Result<()> {
    let kernels = kernels();
    let device = Device::portable();
    let list = vec![1.0_f32, 2.0];
    let mut pick = kernels.differentiable("pick", &device)?;
    assert_refused(pick.call(&list), "do not match `pick`");
    assert_refused(pick.call((&list, Argument::shaped([1, 1, 1, 1, 2], &list), 0)), "1 to 4 axes");
    assert_refused(pick.vjp((&list, &list, 0), [2], 1.0), "`at` is given `i32`, which has no derivative");
    assert_refused(pick.vjp((&list, &list, 0), [3], 1.0), "no argument 3");
    assert_refused(pick.vjp((&list, &list, 0), [1, 1], 1.0), "twice");
    assert_refused(pick.vjp((&list, &list, 0), [1], ()), "the number of seeds is 0");
    assert_refused(pick.vjp((&list, &list, 0), [1], &list[..1]), "its seed is an array of `f32` with shape [1]");
    assert_refused(pick.vjp((&list, &list, 0), [1], &vec![1.0_f64; 2]), "its seed is an array of `f64`");
    assert_refused(pick.over([0_usize; 0]), "1 to 4 axes");
    assert_refused(kernels.differentiable("relax", &device)?.call(&list), "relax");
    assert_refused(kernels.differentiable("relax", &device)?.over([2]), "only a kernel");
    assert_refused(kernels.differentiable("count", &device)?.call((&list, &list)), "can supply `near: &HashGrid`");
    assert_refused(kernels.differentiable("absent", &device), "absent");

    let mut run = tanks(&device)?.into_differentiable(["level"], ["level", "keep"], 1)?;
    assert_eq!(run.input_types(), Some(vec![ElementType::of::<f32>()?, ElementType::of::<f64>()?]));
    assert_refused(run.set_fast_math(true), "from its scene");
    assert_refused(run.call(&list), "it takes, in order: `level`, `keep`");
    assert_refused(run.call((&list[..1], 1.0)), "`level` is an array of `f32` with shape [2]");
    assert_refused(run.call((&vec![1, 2], 1.0)), "for the input `level`");
    assert_eq!(lists(&run.call((&list, 2))?), [[2.0, 4.0]]);
    Ok(())
}
