//! The library of procedures, against closed forms.

use weft::Device;

use super::{built, number};
use crate::support::devices;

/// dx/dt = -2 t x² and dv/dt = x, from (1, 0), are solved by x = 1 / (1 + t²) and v = atan(t).
const INTEGRATORS: &str = r#"
source = '''
use std::integrators::*;

#[procedure]
fn rate<T>(t: f64, (x, _): (&Array<T>, &Array<T>)) -> (Array<T>, Array<T>) { (-2.0 * t * x * x, x) }

#[procedure]
fn miss<T>((x, v): (&Array<T>, &Array<T>), t: f64) -> f64 { (x[0] - 1.0 / (1.0 + t * t)).abs() + (v[0] - t.atan()).abs() }

#[procedure]
fn fifth<S, F>(y: S, t: f64, dt: f64, rate: F) -> S { dormand_prince_step(y, rate(t, y), t, dt, rate).0 }

#[procedure]
fn fixed<M>(method: M, steps: i32) -> f64 {
    let mut y = (full([1], 1.0f64), zeros::<f64>([1]));
    for k in 0..steps { y = method(y, k as f64 / steps as f64, 1.0 / steps as f64, rate); }
    miss(y, 1.0)
}

#[procedure]
fn adaptive<T>(one: &Array<T>, tolerance: f64) -> (f64, i32) {
    let mut calls = 0;
    let y = dormand_prince((one, zeros_like(one)), 0.0, 20.0, tolerance, tolerance, |t, y| { calls += 1; rate(t, y) });
    (miss(y, 20.0), calls)
}
'''
entities.start = { wide = { type = "f64", values = [1] }, narrow = { type = "f32", values = [1] } }
"#;

#[test]
fn each_integrator_has_its_order() {
    let mut simulation = built(INTEGRATORS, &Device::portable());
    for (method, order) in [("ssp_rk3", 3.0), ("rk4", 4.0), ("fifth", 5.0)] {
        let found = number(&mut simulation, &format!("(fixed({method}, 64) / fixed({method}, 128)).log2()"));
        assert!((found - order).abs() < 0.25, "{method} has the order {found}");
    }
}

#[test]
fn dormand_prince_meets_its_tolerance_with_the_work_of_a_fifth_order_method() {
    let mut simulation = built(INTEGRATORS, &Device::portable());
    let mut calls = Vec::new();
    for tolerance in [1e-7, 1e-12] {
        let miss = number(&mut simulation, &format!("adaptive(wide, {tolerance:e}).0"));
        assert!(miss < 10.0 * tolerance, "it misses by {miss:e} at {tolerance:e}");
        calls.push(number(&mut simulation, &format!("adaptive(wide, {tolerance:e}).1")));
    }
    // Five more digits take ten times the steps.
    assert!((6.0..12.0).contains(&(calls[1] / calls[0])), "{calls:?}");
    for device in devices() {
        assert!(number(&mut built(INTEGRATORS, &device), "adaptive(narrow, 1e-5).0") < 1e-4, "on {}", device.name());
    }
}

#[test]
fn dormand_prince_stops_where_the_solution_blows_up() {
    let error = built(INTEGRATORS, &Device::portable()).eval("dormand_prince(wide, 0.0, 2.0, 1e-4, 0.0, |_, y| y * y)");
    assert!(error.unwrap_err().to_string().contains("cannot meet its tolerances"));
}

/// The product of a half sine along each of d axes solves -laplacian(u) = d pi² u.
fn poisson(rank: usize, cells: usize) -> String {
    let shape = vec![cells - 1; rank];
    format!(
        r#"
        source = '''
        use std::multigrid::*;

        fn sines(mut position: i32, rank: i32, cells: i32) -> f64 {{
            let mut product = 1.0;
            for _ in 0..rank {{
                product *= (std::f64::consts::PI * (position % (cells - 1) + 1) as f64 / cells as f64).sin();
                position /= cells - 1;
            }}
            product
        }}
        '''
        params = {{ h = "1.0 / {cells}", factor = "{rank} * std::f64::consts::PI.powi(2)" }}
        step = [{{ call = "v_cycle" }}]

        [entities.box]
        exact = {{ type = "f64", shape = {shape:?}, fill = "reshape(sines(arange({}), {rank}, {cells}), {shape:?})" }}
        load = {{ type = "f64", like = "exact", fill = "factor * exact" }}
        u = {{ type = "f64", like = "exact" }}
        "#,
        shape.iter().product::<usize>()
    )
}

#[test]
fn a_v_cycle_converges_at_one_rate_on_any_grid_to_an_error_of_second_order() {
    for (rank, cells) in [(1, 16), (1, 96), (2, 8), (2, 48), (3, 16)] {
        let mut simulation = built(&poisson(rank, cells), &Device::portable());
        let residual = "max(abs(load - minus_laplacian(u, h)))";
        let before = number(&mut simulation, residual);
        simulation.step(12).unwrap();
        let rate = (number(&mut simulation, residual) / before).powf(1.0 / 12.0);
        assert!(rate < 0.35, "a cycle gains only {rate} on {cells} cells in {rank}-D");
        // The stencil's eigenvalue falls short of pi² by a share of (pi h)² / 12.
        let expected = (std::f64::consts::PI / cells as f64).powi(2) / 12.0;
        let found = number(&mut simulation, "max(abs(u - exact))");
        assert!((found / expected - 1.0).abs() < 0.02, "{found:e} is not {expected:e} on {cells} cells in {rank}-D");
    }
}

#[test]
fn a_v_cycle_takes_another_operator_and_vectors() {
    let text = r#"
        steps = 10
        source = '''
        use std::multigrid::*;

        #[procedure]
        fn screened(u: &Array2<Vec2>, h: f32) -> Array2<Vec2> { minus_laplacian(u, h) + 30.0 * u }

        #[procedure]
        fn cycle(u: &mut Array2<Vec2>, exact: &Array2<Vec2>) {
            v_cycle(u, screened(exact, 0.125), 0.125, screened, |u, load, h| for _ in 0..2 {
                *u += 0.8 / (4.0 / (h * h) + 30.0) * (load - screened(u, h));
            });
        }
        '''
        entities.box.exact = { type = "Vec2", shape = [7, 7], fill = [1, -2] }
        entities.box.u = { type = "Vec2", like = "exact" }
        step = [{ call = "cycle" }]
        check = [{ value = "u", equals = "exact", abs = 1e-5 }]"#;
    for device in devices() {
        weft::Scene::parse("scene.toml", text).unwrap().run(&device).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn a_v_cycle_runs_on_shards_with_a_halo_of_two() -> weft::Result<()> {
    let text = poisson(2, 16) + "[shard]\nbox = { halo = 2 }";
    let solution = |device: &Device| Ok(weft::Scene::parse("scene.toml", &text)?.run(device)?.eval("u")?.to_string());
    assert_eq!(weft::Shards::run_on(&vec![Device::portable(); 2], solution)?, solution(&Device::portable())?);
    Ok(())
}

#[test]
fn a_grid_that_cannot_be_halved_is_refused() {
    let error = weft::Scene::parse("scene.toml", &poisson(2, 33)).unwrap().run(&Device::portable()).err().unwrap();
    assert!(error.exit_status() == 2 && error.to_string().contains("cannot halve this grid"), "{error}");
}
