//! `newton`, against closed forms and against Newton's method by elimination in plain Rust.

use weft::{Device, ErrorKind, Result, Scene, Shards};

use super::derivatives::{differences, found};
use super::faults::fails;
use super::{CHAIN, System, assert_near, built, numbers, stepping};
use crate::support::devices;

/// The chain's energy with `skew * x⁴ / 4` added, and its gradient.
const QUARTIC: &str = "|x| inner(x, 0.5 * chain(x, d, 0.0) + 0.25 * skew * x * x * x - b), \
                       |x| chain(x, d, 0.0) + skew * x * x * x - b";
const PRODUCT: &str = "|x, v| chain(v, d + 3.0 * skew * x * x, 0.0)";
const MATRIX: &str = "|x| { let i = arange(11); let above = sparse(i, i + 1, -1.0, 12); \
                      sparse(arange(12), arange(12), d + 3.0 * skew * x * x, 12) + above + transpose(above) }";

fn quartic(hessian: &str, rest: &str) -> Scene {
    stepping(&format!("newton({QUARTIC}, {hessian}, g, fixed = held, {rest})"), 0.5)
}

fn minimum(system: &System) -> Vec<f64> {
    (0..30).fold(system.g.clone(), |x, _| {
        let d = system.d.iter().zip(&x).map(|(d, x)| d + 3.0 * system.skew * x * x).collect();
        let b = system.b.iter().zip(&x).map(|(b, x)| b + 2.0 * system.skew * x * x * x).collect();
        System { d, b, skew: 0.0, ..system.clone() }.solution()
    })
}

/// The limit leaves no time for linear convergence.
#[test]
fn each_kind_of_hessian_leads_quickly_to_the_minimum() -> Result<()> {
    for (hessian, rest) in [
        (PRODUCT, ""),
        (PRODUCT, "precondition = |r| r / d, tolerance = 1e-11,"),
        (MATRIX, ""),
        (MATRIX, r#"precondition = "none","#),
        (MATRIX, r#"precondition = "multigrid","#),
        (MATRIX, r#"method = "direct","#),
    ] {
        let mut simulation = quartic(hessian, &format!("{rest} iterations = 14")).run(&Device::portable())?;
        assert_near(&numbers(&mut simulation, "u"), &minimum(&System::new(0.5, true)), 1e-10);
        assert!(simulation.solver_iterations() > 5);
    }
    Ok(())
}

/// This Hessian is too stiff by half, and lacks the coupling.
#[test]
fn the_derivative_is_that_of_the_minimum_even_with_a_rough_hessian() -> Result<()> {
    let expected = differences(&System::new(0.5, true), minimum);
    let rough = "1.5 * (d + 3.0 * skew * x * x)";
    let product = quartic(&format!("|x, v| {rough} * v"), "");
    for device in devices() {
        assert_near(&found(&product, &device)?, &expected, 1e-5);
    }
    let matrix = quartic(&format!("|x| sparse(arange(12), arange(12), {rough}, 12)"), r#"method = "direct""#);
    assert_near(&found(&matrix, &Device::portable())?, &expected, 1e-5);
    assert_near(&Shards::run_on(&vec![Device::portable(); 2], |device| found(&product, device))?, &expected, 1e-5);
    Ok(())
}

#[test]
fn a_matrix_is_refused_on_shards() {
    let run = |device: &Device| quartic("|_| sparse(arange(12), arange(12), 3.0, 12)", "").run(device).map(drop);
    let error = Shards::run_on(&vec![Device::portable(); 2], run).unwrap_err();
    assert!(error.headline().contains("`newton` with a `Sparse` cannot be sharded"), "{error}");
}

/// Each gives the minimum 1 in every unknown.
#[test]
fn it_copes_with_awkward_energies() {
    const BARRIER: &str = "|x| sum(x - x.ln()), |x| 1.0 - 1.0 / x, |x, v| v / (x * x)";
    for (closures, guess, float, tolerance) in [
        // Whole steps leave the domain. The first unknown starts with a huge gradient, and tiny steps.
        (BARRIER, "[1e-12, 50, 100]", "f32", 1e-4),
        (BARRIER, "[1e-30, 1e4, 0.5]", "f64", f64::EPSILON.sqrt()),
        // Whole steps diverge.
        (
            "|x| sum((x - 1.0).hypot(1.0)), |x| (x - 1.0) / (x - 1.0).hypot(1.0), |x, v| v / (x - 1.0).hypot(1.0).powi(3)",
            "[5, -9]",
            "f32",
            1e-5,
        ),
        // Beside a maximum, and with no curvature.
        (
            "|x| sum((x * x - 1.0).powi(2)), |x| 4.0 * x * (x * x - 1.0), |x, v| (12.0 * x * x - 4.0) * v",
            "[1e-6]",
            "f64",
            1e-12,
        ),
        ("|x| sum(x.powi(4) - 4.0 * x), |x| 4.0 * x.powi(3) - 4.0, |x, v| 12.0 * x * x * v", "[0, 0]", "f64", 1e-12),
        // The energy's change is lost in rounding: beside a constant, and between terms that cancel.
        (
            "|x| sum(x.exp() - x * 1.0.exp() + 1e6) - 2e6, |x| x.exp() - 1.0.exp(), |x, v| x.exp() * v",
            "[1.01, 0.99]",
            "f32",
            1e-6,
        ),
    ] {
        let call = format!("newton({closures}, guess)");
        let text = format!("entities.data.guess = {{ type = '{float}', values = {guess} }}");
        let found = numbers(&mut built(&text, &Device::portable()), &call);
        assert!(found.iter().all(|x| (x - 1.0).abs() <= tolerance), "{call} from {guess}: {found:?}");
    }
}

/// The second call starts at the minimum, where the gradient is all rounding. A ring can slide as a whole.
#[test]
fn it_ends_at_rounding_and_with_a_singular_hessian() {
    let text = "entities.rod.wave = { type = 'f32', shape = [64], fill = '(arange(64) as f32 * 0.09817477).sin()' }";
    let from = |guess: &str| {
        format!("newton(|x| inner(x, ring(0.5 * x - wave)), |x| ring(x) - ring(wave), |_, v| ring(v), {guess})")
    };
    let error = format!("max(abs({} - wave))", from(&from("0.0 * wave")));
    assert_near(&numbers(&mut built(text, &Device::portable()), &error), &[0.0], 1e-4);
}

#[test]
fn a_fault_gives_the_residual_and_the_likely_cause() {
    const SQUARE: &str = "|x| inner(x, x), |x| 2.0 * x";
    const EXPONENTIAL: &str = "|x| sum(x.exp() - x * d), |x| x.exp() - d, |x, v| x.exp() * v, g";
    for (arguments, cause) in [
        (format!("{EXPONENTIAL}, iterations = 3"), "too few iterations"),
        (format!("{EXPONENTIAL}, tolerance = 1e-30"), "rounding allows no less"),
        (format!("{SQUARE}, |x, v| b.sqrt() * v, g"), "the Hessian or the preconditioner has a NaN"),
        (format!("{SQUARE}, |x, v| 1e30 * v, g, iterations = 30"), "far too stiff"),
        ("|x| sum(x.ln()), |x| 1.0 / x, |x, v| v, b".to_owned(), "not finite at the guess"),
        ("|x| inner(x, x), |x| 2.0 * (x - 20.0), |x, v| 2.0 * v, g".to_owned(), "not the energy's"),
        (
            "|x| inner(x, x) + sum(0.0 * (x - 0.5).sqrt()), |x| 2.0 * x, |x, v| 2.0 * v, g".to_owned(),
            "edge of its domain",
        ),
        (
            "|x| inner(x, 0.5 * ring(x) - g), |x| ring(x) - g, |x, v| ring(v), b, iterations = 40".to_owned(),
            "no minimum",
        ),
    ] {
        let call = format!("newton({arguments})");
        fails(&Device::portable(), &call, ErrorKind::Fault, &["residual", cause, "1 | "]);
    }
}

/// Any point of a valley's floor is a minimum.
#[test]
fn a_minimum_that_is_not_isolated_has_no_derivative() {
    let call = "newton(|x| inner(x, ring(0.5 * x - b)), |x| ring(x - b), |_, v| ring(v), g)";
    let error = found(&stepping(call, 0.0), &Device::portable()).unwrap_err().to_string();
    assert!(error.contains("no isolated minimum") && error.contains("scene.toml:"), "{error}");
}

#[test]
fn a_mistake_in_a_call_is_refused_by_name() {
    for (arguments, words) in [
        ("|x| sum(x), |x| x, g", "takes 4 arguments"),
        ("sum(g), |x| x, |x, v| v, g", "the energy must be a closure"),
        ("|x| x, |x| x, |x, v| v, g", "take the `sum`"),
        ("|x| sum(x), |x| sum(x), |x, v| v, g", "the gradient gives one `f64`"),
        ("|x| sum(x), |x| x, |x| x, g", "give a `Sparse`"),
        ("|x| sum(x), |x| x, |x, v| v as f32, g", "the Hessian's product gives"),
        ("|x| sum(x), |x| x, |x| sparse([0], [0], DMat2::IDENTITY, 12), g", "entries multiply"),
        ("|x| sum(x), |x| x, |x, v| v, held", "the guess is"),
        ("|x| sum(x), |x| x, |x, v| v, g, guess = g", "`newton` has no argument `guess`"),
        (r#"|x| sum(x), |x| x, |x, v| v, g, method = "direct""#, "needs a `Sparse`"),
    ] {
        fails(&Device::portable(), &format!("newton({arguments})"), ErrorKind::Invalid, &[words]);
    }
    let counting = "{ let mut calls = 0; newton(|x| { calls += 1; sum(x) }, |x| x, |x, v| v, g) }";
    fails(&Device::portable(), counting, ErrorKind::Invalid, &["changes a variable that it captures"]);
}

#[test]
fn a_steady_step_allocates_nothing() -> Result<()> {
    let mut simulation = quartic(PRODUCT, "").build(&Device::portable().with_threads(1)?)?;
    simulation.step(2)?;
    assert_eq!(crate::allocations::during(|| assert_eq!(simulation.step(2).unwrap(), 2)), 0);
    Ok(())
}

#[test]
fn a_function_of_the_users_wins() -> Result<()> {
    let text = format!("source = 'fn newton(kilograms: f64) -> f64 {{ 10.0 * kilograms }}'\n{CHAIN}");
    assert_eq!(numbers(&mut Scene::parse("own.toml", &text)?.build(&Device::portable())?, "newton(g)[1]"), [20.0]);
    Ok(())
}
