//! Long runs within a memory budget.

use weft::{Device, ErrorKind, Result, Scene};

use super::{assert_close, devices, numbers};

/// The logistic map, whose backward pass needs every state.
fn logistic(len: usize, control: &str) -> String {
    format!(
        "source = '#[kernel] fn grow(u: &mut Array<f32>, r: f32) {{ let i = tid(); u[i] += r * u[i] * (1.0 - u[i]); }}'
        params.r = 0.001953125
        entities.e.u = {{ type = 'f32', shape = [{len}], fill = 0.25 }}
        {control}"
    )
}

/// The derivative of one element by `r`, carried forwards.
fn by_rate(steps: usize) -> f64 {
    let step =
        |(u, slope): (f64, f64), r: f64| (u + r * u * (1.0 - u), slope * (1.0 + r * (1.0 - 2.0 * u)) + u * (1.0 - u));
    std::iter::repeat_n(0.001953125, steps).fold((0.25, 0.0), step).1
}

#[test]
fn a_smaller_budget_computes_more_and_gives_the_same() -> Result<()> {
    let in_one_step = "step = [{ repeat = 300, do = [{ kernel = 'grow' }] }]";
    for (device, control) in
        devices().into_iter().zip(["steps = 300\nstep = [{ kernel = 'grow' }]", in_one_step].repeat(2))
    {
        let mut objective =
            Scene::parse("grow.toml", &logistic(2500, control))?.objective(&device, "mean(u)", ["r"])?;
        let mut operations = Vec::new();
        for budget in [100_000_000, 1_000_000, 100_000, 45_000] {
            objective.set_memory_budget(budget);
            let gradient = objective.gradient()?;
            assert_close(&numbers(&gradient.derivatives[0].1), &[by_rate(300)], 1e-5);
            operations.push(gradient.operations);
        }
        assert!(operations.is_sorted_by(|a, b| a < b) && operations[1] <= 2 * operations[0], "{operations:?}");
        assert!(operations[3] < 20 * operations[0], "{operations:?}");
        objective.set_memory_budget(15_000);
        let error = objective.gradient().unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains("at least"), "{error}");
    }
    Ok(())
}

#[test]
fn a_grid_is_rebuilt_when_steps_run_again() -> Result<()> {
    let text = "steps = 60
        source = '''
        #[kernel] fn place(position: &mut Array<DVec2>) { position[tid()] = DVec2::from_angle(tid() as f64) * (tid() as f64).sqrt(); }
        #[kernel]
        fn push(position: &Array<DVec2>, next: &mut Array<DVec2>, near: &HashGrid, k: f64) {
            next[tid()] = position[tid()];
            for j in near.query(position[tid()], 2.0) {
                let gap = position[tid()] - position[j];
                next[tid()] += gap * k * (4.0 - gap.length_squared()).powi(2);
            }
        }'''
        params.k = 0.002
        setup = [{ kernel = 'place' }]
        step = [{ kernel = 'push' }, { swap = ['position', 'next'] }]
        [entities.e]
        position = { type = 'DVec2', shape = [40] }
        next = { type = 'DVec2', like = 'position' }
        near = { type = 'HashGrid', points = 'position', cell = 2.0 }";
    let mut objective =
        Scene::parse("push.toml", text)?.objective(&Device::portable(), "sum(position.length())", ["k"])?;
    let whole = objective.gradient()?;
    objective.set_memory_budget(30_000);
    let split = objective.gradient()?;
    assert!(split.operations > whole.operations && objective.verify(&split)?[0].agrees);
    assert_eq!(numbers(&split.derivatives[0].1), numbers(&whole.derivatives[0].1));
    Ok(())
}

#[test]
fn threads_share_a_tape_in_ranges() -> Result<()> {
    let text = "source = '''
        #[kernel]
        fn grow(u: &mut Array2<f32>, r: f32, n: i32) {
            let (i, j) = tid2();
            let mut x = u[[i, j]];
            for _ in 0..n + i { x += r * x * (1.0 - x); }
            u[[i, j]] = x;
        }'''
        params = { r = 0.001953125, n = 100 }
        entities.e.u = { type = 'f32', shape = [3, 70], fill = 0.25 }
        step = [{ kernel = 'grow' }]";
    for device in devices() {
        let mut objective = Scene::parse("grow.toml", text)?.objective(&device, "sum(u)", ["r"])?;
        objective.set_memory_budget(20_000);
        assert_close(
            &numbers(&objective.gradient()?.derivatives[0].1),
            &[70.0 * (100..103).map(by_rate).sum::<f64>()],
            1e-5,
        );
    }
    Ok(())
}

#[test]
#[cfg(all(feature = "cli", target_os = "linux"))]
fn two_thousand_steps_over_a_million_floats_take_under_1500_megabytes() {
    let folder =
        crate::folder::Folder::with(&[("a.toml", &logistic(1_000_000, "steps = 2000\nstep = [{ kernel = 'grow' }]"))]);
    let command = [env!("CARGO_BIN_EXE_weft"), "grad", "a.toml", "--of", "mean(u)", "--wrt", "r", "--json"];
    let script = format!(
        "import json, resource, subprocess
report = json.loads(subprocess.run({command:?}, capture_output=True, check=True).stdout.splitlines()[-1])
assert abs(report['gradient']['r'] / {} - 1) < 1e-4, report
assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 1_400_000",
        by_rate(2000)
    );
    folder.python(&script);
}
