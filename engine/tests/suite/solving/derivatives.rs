//! The derivative of a solve, against central differences of elimination in plain Rust.

use weft::{Device, Result, Scene, Shards};

use super::{N, System, assert_near, stepping};
use crate::support::devices;

const LOSS: &str = "inner(u * u, (arange(12) + 1) as f64)";
const INPUTS: [&str; 4] = ["d", "b", "g", "skew"];

pub(super) fn expected(system: &System) -> Vec<f64> {
    differences(system, System::solution)
}

/// By each number of `INPUTS`.
pub(super) fn differences(system: &System, solution: fn(&System) -> Vec<f64>) -> Vec<f64> {
    let loss = |position: usize, offset: f64| {
        let mut moved = system.clone();
        let System { d, b, g, skew, .. } = &mut moved;
        *d.iter_mut().chain(b).chain(g).chain([skew]).nth(position).unwrap() += offset;
        solution(&moved).iter().zip(1..).map(|(u, weight)| u * u * f64::from(weight)).sum::<f64>()
    };
    (0..=3 * N).map(|position| (loss(position, 1e-5) - loss(position, -1e-5)) / 2e-5).collect()
}

pub(super) fn found(scene: &Scene, device: &Device) -> Result<Vec<f64>> {
    let mut scene = scene.clone();
    scene.on_warning(|_| ());
    let derivatives = scene.objective(device, LOSS, INPUTS)?.gradient()?.derivatives;
    Ok(derivatives.iter().flat_map(|(_, derivative)| derivative.as_slice::<f64>().unwrap().to_vec()).collect())
}

#[test]
fn it_reaches_the_right_side_the_captures_and_the_fixed_values() -> Result<()> {
    let solve = r#"solve(|x| chain(x, d, skew), b, method = "bicgstab", guess = g, fixed = held)"#;
    for device in devices() {
        assert_near(&found(&stepping(solve, 0.4), &device)?, &expected(&System::new(0.4, true)), 1e-5);
    }
    Ok(())
}

#[test]
fn it_holds_for_each_method_whatever_the_guess_and_the_iterations() -> Result<()> {
    for (arguments, skew) in [
        ("guess = g", 0.0),
        // CG converges on this, though it is not symmetric.
        ("guess = g", 0.02),
        (r#"guess = solve(|x| chain(x, d, skew), b, tolerance = 1e-13), iterations = 0, tolerance = 0.1"#, 0.0),
        (r#"method = "gmres", precondition = |r| chain(r, d, -skew)"#, 0.4),
    ] {
        let scene = stepping(&format!("solve(|x| chain(x, d, skew), b, {arguments})"), skew);
        assert_near(&found(&scene, &Device::portable())?, &expected(&System::new(skew, false)), 1e-6);
    }
    Ok(())
}

/// The operator is itself a solve, so its transpose needs a rule within a rule.
#[test]
fn it_passes_through_a_solve_within_the_operator() -> Result<()> {
    let inverse = |operator: &str, right: &str, tolerance: &str| {
        format!(r#"solve({operator}, {right}, method = "bicgstab", tolerance = {tolerance})"#)
    };
    let solve = inverse(&format!("|x| {}", inverse("|y| y / d", "x", "1e-13")), "b", "1e-10");
    let solve = format!("solve(|z| chain(z, d, skew), d * {solve})");
    assert_near(&found(&stepping(&solve, 0.0), &Device::portable())?, &expected(&System::new(0.0, false)), 1e-6);
    Ok(())
}

#[test]
fn it_is_the_same_on_shards() -> Result<()> {
    let scene = stepping(r#"solve(|x| chain(x, d, skew), b, method = "gmres", guess = g, fixed = held)"#, 0.4);
    let found = Shards::run_on(&vec![Device::portable(); 3], |device| found(&scene, device))?;
    assert_near(&found, &expected(&System::new(0.4, true)), 1e-5);
    Ok(())
}

#[test]
fn a_closure_may_capture_a_parameter_that_is_no_input() -> Result<()> {
    let text = "params = { rate = 4.0 }
        entities.rod.u = { type = 'f64', values = [3] }
        step = [{ set = 'u', to = 'solve(|x| rate * x, u)' }]";
    let gradient = Scene::parse("known.toml", text)?.objective(&Device::portable(), "u[0]", ["u"])?.gradient()?;
    assert_near(gradient.derivatives[0].1.as_slice::<f64>()?, &[0.25], 1e-12);
    Ok(())
}

/// Each step divides by 1 + rate. The budget makes the backward pass run the solves again.
#[test]
fn it_follows_many_steps_in_little_memory() -> Result<()> {
    let text = "steps = 30
        params.rate = 0.1
        entities.rod.u = { type = 'f64', shape = [4000], fill = 1 }
        step = [{ set = 'u', to = 'solve(|x| x + rate * x, u, guess = u)' }]";
    let mut objective = Scene::parse("decay.toml", text)?.objective(&Device::portable(), "mean(u)", ["rate"])?;
    let unlimited = objective.gradient()?.operations;
    objective.set_memory_budget(1 << 20);
    let gradient = objective.gradient()?;
    assert!(gradient.operations > unlimited);
    assert_near(gradient.derivatives[0].1.as_slice::<f64>()?, &[-30.0 * 1.1_f64.powi(-31)], 1e-9);
    Ok(())
}
