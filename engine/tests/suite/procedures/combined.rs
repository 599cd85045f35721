//! One procedure under gradients, batches, shards and checkpoints, against the same steps in plain Rust.

use weft::{Device, Scene, Shards, Sweep};

use super::{built, number};
use crate::support::devices;

/// It has a kernel, a closure, a swap with a local, an element, a `&mut` parameter, and a loop whose end depends on `rate`.
const SCENE: &str = r#"
steps = 3
source = '''
#[kernel]
fn diffuse(next: &mut Array<f64>, u: &Array<f64>, rate: f64) {
    let i = tid();
    next[i] = u[i] + rate * (u[(i - 1).max(0)] - 2.0 * u[i] + u[(i + 1).min(u.len() - 1)]);
}

#[procedure]
fn settle<F>(u: &mut Array<f64>, advance: F) -> i32 {
    let mut next = zeros_like(u);
    for sweep in 1..=100 {
        advance(next, u);
        let change = max(abs(next - u));
        swap(u, next);
        if change < 0.05 { return sweep; }
    }
    panic!("no convergence");
}

#[procedure]
fn heat(u: &mut Array<f64>, rate: f64, energy: &mut f64) -> i32 {
    u[2] += 1.0;
    let sweeps = settle(u, |next, u| diffuse(next, u, rate));
    if sweeps > 4 { *u *= 0.9; }
    *energy += sum(std::integrators::rk4(u, 0.0, rate, |_, y| -y * y));
    sweeps
}
'''
params = { rate = 0.2, energy = 0.0, sweeps = 0 }
entities.rod.u = { type = "f64", shape = [12] }
shard.rod = { halo = 1 }
step = [{ call = "heat", into = "sweeps" }]
"#;

fn energy(rate: f64) -> f64 {
    let mut u = [0.0_f64; 12];
    let mut energy = 0.0;
    for _ in 0..3 {
        u[2] += 1.0;
        let mut sweeps = 0;
        let mut change = 1.0;
        while change >= 0.05 {
            let next: [f64; 12] =
                std::array::from_fn(|i| u[i] + rate * (u[i.max(1) - 1] - 2.0 * u[i] + u[(i + 1).min(11)]));
            change = next.iter().zip(u).map(|(new, old)| (new - old).abs()).fold(0.0, f64::max);
            u = next;
            sweeps += 1;
        }
        u = u.map(|y| if sweeps > 4 { 0.9 * y } else { y });
        for y in u {
            let k1 = -y * y;
            let k2 = -(y + rate / 2.0 * k1).powi(2);
            let k3 = -(y + rate / 2.0 * k2).powi(2);
            let k4 = -(y + rate * k3).powi(2);
            energy += y + rate / 6.0 * (k1 + 2.0 * (k2 + k3) + k4);
        }
    }
    energy
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() < tolerance, "found {found}, expected {expected}");
}

#[test]
fn under_a_gradient() -> weft::Result<()> {
    for device in devices() {
        let gradient = Scene::parse("scene.toml", SCENE)?.objective(&device, "energy", ["rate"])?.gradient()?;
        assert_near(gradient.value, energy(0.2), 1e-12);
        let derivative = gradient.derivatives[0].1.convert::<f64>()?.as_slice()[0];
        assert_near(derivative, (energy(0.2 + 1e-6) - energy(0.2 - 1e-6)) / 2e-6, 1e-7);
    }
    Ok(())
}

#[test]
fn in_a_batch_whose_copies_leave_the_loop_at_different_times() -> weft::Result<()> {
    let mut sweep = Sweep::new(&Scene::parse("scene.toml", SCENE)?);
    sweep.vary("rate", "0.02,0.1,0.2,0.4")?;
    sweep.column("energy", "energy");
    for device in devices() {
        let report = sweep.run_some(&device, 0..4, |_| (), |_| ())?;
        for (copy, rate) in report.copies.iter().zip([0.02, 0.1, 0.2, 0.4]) {
            assert_near(copy.columns[0].parse().unwrap(), energy(rate), 1e-12);
        }
    }
    Ok(())
}

#[test]
fn on_shards() -> weft::Result<()> {
    for (device, count) in devices().into_iter().map(|device| (device, 2)).chain([(Device::portable(), 5)]) {
        let found = Shards::run_on(&vec![device; count], |device| {
            Ok(number(&mut Scene::parse("scene.toml", SCENE)?.run(device)?, "energy"))
        })?;
        assert_near(found, energy(0.2), 1e-12);
    }
    Ok(())
}

#[test]
#[cfg(feature = "cli")]
fn across_a_checkpoint_and_in_a_profile() {
    let text = format!("{SCENE}check = [{{ value = 'energy', equals = {:?}, abs = 1e-12, every = 3 }}]", energy(0.2));
    let folder = crate::folder::Folder::with(&[("a.toml", &text), ("start.toml", SCENE)]);
    folder.weft("run start.toml --steps 2 --checkpoint saved").says(0, &[]);
    folder
        .weft("run a.toml --resume saved --profile")
        .says(0, &["diffuse on rod", "settle: change = max(abs(next - u))"]);
}

#[test]
fn a_steady_step_allocates_nothing() -> weft::Result<()> {
    let v_cycle =
        "entities.box = { load = { type = 'f32', shape = [31, 31], fill = 1 }, u = { type = 'f32', like = 'load' } }
        step = [{ call = 'std::multigrid::v_cycle', args = { h = 0.1 } }]";
    for device in [Device::cpu(), Device::portable()] {
        for text in [SCENE, v_cycle] {
            // With one thread, all the work is done on this one.
            let mut simulation = built(text, &device.clone().with_threads(1)?);
            simulation.step(3)?;
            assert_eq!(crate::allocations::during(|| assert_eq!(simulation.step(3).unwrap(), 3)), 0);
        }
    }
    Ok(())
}
