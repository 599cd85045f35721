//! Whole runs: parameters, stages, control and expressions.

use weft::{Array, Device, Kernels, Op, Optimiser, Result, Scene, Simulation, Stage};

use super::{assert_close, devices, expect, expect_differences, numbers, refusal};

#[test]
fn parameters_count_wherever_they_are_used() {
    // u = (2a * a + a) * (2a)² = 8a⁴ + 4a³ in each of two elements, and initial(u) = 2a² + a.
    let text = "steps = 2
        params = { a = 1.5, b = '2 * a', unused = 1.0 }
        entities.e.u = { type = 'f32', shape = [2], fill = 'b * a' }
        setup = [{ set = 'u', to = 'u + a' }]
        step = [{ set = 'u', to = 'u * b' }]
        finish = [{ set = 'u', to = 'u - initial(u)' }]";
    expect(text, "sum(u)", &[("a", &[256.0]), ("b", &[96.0]), ("u", &[8.0, 8.0]), ("unused", &[0.0])]);
}

#[test]
fn control_is_followed_as_it_ran() {
    // Doubling 0.75 passes 10 after four passes. Steps 0 and 2 then square, and the run ends before step 3.
    let text = "steps = 100
        until = 'step == 3'
        params.x = 0.75
        entities.e = { u = { type = 'f32', shape = [1], fill = 'x' }, v = { type = 'f32', shape = [1] } }
        setup = [{ repeat = 50, while = 'u[0] < 10.0', do = [{ set = 'v', to = 'u * 2.0' }, { swap = ['u', 'v'] }] }]
        step = [{ set = 'u', to = 'u * u', every = 2 }, { repeat = 3, do = [{ set = 'v', to = 'v + x * pass' }] }]";
    expect(text, "u[0]", &[("x", &[4.0 * 12.0_f64.powi(3) * 16.0])]);
    expect(text, "v[0]", &[("x", &[8.0 + 9.0])]);
}

#[test]
fn reductions() {
    let text =
        "source = '#[kernel] fn count(u: &mut Array2<f32>) { let (i, j) = tid2(); u[[i, j]] = (i * 300 + j) as f32; }'
        entities.e.u = { type = 'f32', shape = [2, 300] }
        setup = [{ kernel = 'count' }]";
    let each = |slope: fn(f64) -> f64| (0..600).map(|k| slope(k.into())).collect::<Vec<_>>();
    let extremes = each(|k| 1.0 + f64::from(k == 599.0) - f64::from(k == 0.0 || k == 300.0));
    expect(text, "600.0 * mean(u) + max(u) - sum(min(u, axis = 1))", &[("u", &extremes)]);
    expect(text, "inner(sum(u, axis = 0), sum(u, axis = 0))", &[("u", &each(|k| 2.0 * (2.0 * (k % 300.0) + 300.0)))]);
}

#[test]
fn whole_array_functions_and_resizing() {
    let text = "steps = 3
        params = { x = [0.0, 0.0, 0.0, 0.0, 0.0], rate = 0.1 }
        entities.e = { u = { type = 'f64', shape = [5], fill = 'x' }, m = { type = 'DMat2', shape = [1] } }
        step = [
            { set = 'rate', to = '0.5 / max(abs(u))' },
            { set = 'u', to = 'concat(filter(u, u > -0.5) * rate, scan(sort(u * u)))', resize = true },
            { set = 'u', to = 'update_slice(u, slice(u, [1], [3]).sin(), [0])' },
            { set = 'm', to = '[[u[0], rate], [x[1], u[2]]]' },
        ]";
    let of = "inner(gather(u, argsort(-u)), u) + sum(max(reshape(slice(u, [0], [4]), [2, 2]), axis = 0)) + (m[0] * DVec2::X).y";
    expect_differences(text, of, &[0.4, -0.9, 0.1, 1.3, 0.7], &devices(), 1e-7);
}

#[test]
fn inputs_and_results_without_derivatives_are_refused() {
    let text = "params = { n = 3, x = 1.0 }
        [entities.e]
        i = { type = 'i32', shape = [2] }
        s = { type = 'String', values = ['a'] }
        h = { type = 'f16', shape = [2] }
        u = { type = 'f32', shape = [2] }";
    refusal(text, "sum(u)", "e.i", &["`i32`", "no derivative"]);
    refusal(text, "sum(u)", "e.s", &["`String`", "no derivative"]);
    refusal(text, "sum(u)", "e.h", &["`f16`"]);
    refusal(text, "sum(u)", "n", &["decimal point"]);
    refusal(text, "sum(u)", "y", &["`y`"]);
    refusal(text, "u", "x", &["single value"]);
    refusal(text, "sum(i)", "x", &["one float"]);
}

#[test]
fn an_embedded_simulation_becomes_an_objective() -> Result<()> {
    let kernels =
        Kernels::parse("decay.rs", "#[kernel] fn decay(u: &mut Array<f32>, rate: f32) { u[tid()] *= rate; }")?;
    for device in devices() {
        let mut simulation = Simulation::new(&device, &kernels);
        simulation.insert("tank", "u", Array::from_vec([2], vec![8.0_f32, 16.0])?)?;
        simulation.set("rate", 0.5)?;
        simulation.add(Stage::Step, Op::kernel("decay"));
        simulation.step(1)?;
        let mut objective = simulation.into_objective("sum(u)", ["rate", "u"], 3)?;
        for _ in 0..2 {
            let gradient = objective.gradient()?;
            assert_eq!((gradient.value, objective.value()?), (1.5, 1.5));
            assert_eq!(numbers(&gradient.derivatives[0].1), [9.0]);
            assert_eq!(gradient.derivatives[1].1.as_slice::<f32>()?, [0.125; 2]);
        }
    }
    Ok(())
}

#[test]
fn both_optimisers_cross_rosenbrocks_valley() -> Result<()> {
    let scene = Scene::parse("valley.toml", "params = { x = -1.2, y = 1.0 }")?;
    for (optimiser, iterations, tolerance) in [(Optimiser::Lbfgs, 100, 1e-6), (Optimiser::Adam(0.1), 3000, 1e-2)] {
        let of = "(1.0 - x) * (1.0 - x) + 100.0 * (y - x * x) * (y - x * x)";
        let fitted = scene.objective(&Device::portable(), of, ["x", "y"])?.fit(optimiser, iterations, |_, _| {})?;
        assert_close(
            &fitted.inputs.iter().flat_map(|(_, input)| numbers(input)).collect::<Vec<_>>(),
            &[1.0; 2],
            tolerance,
        );
        assert_close(&fitted.history[..1], &[24.2], 1e-12);
    }
    Ok(())
}
