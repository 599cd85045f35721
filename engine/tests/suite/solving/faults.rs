//! Solves that fail, and calls that are refused.

use weft::{Device, ErrorKind};

use super::{CHAIN, METHODS, assert_near, built, numbers};
use crate::support::devices;

#[track_caller]
pub(super) fn fails(device: &Device, expression: &str, kind: ErrorKind, words: &[&str]) {
    let error = built(CHAIN, device).eval(expression).expect_err(expression);
    let message = error.to_string();
    assert!(error.kind() == kind && words.iter().all(|word| message.contains(word)), "{expression}: {message}");
}

#[test]
fn a_fault_gives_the_residual_and_the_likely_cause() {
    for (solve, cause) in [
        ("solve(|x| chain(x, 0.1 * d, 3.0), b)", "not symmetric"),
        ("solve(|x| select(arange(12) % 2 == 0, x, -x), d / d)", "not definite"),
        ("solve(|x| ring(x), g)", "singular"),
        ("solve(|x| ring(x), d / d)", "singular"),
        ("solve(|x| ring(x), ring(b) + 1e-4)", "singular"),
        ("solve(|x| ring(x), g as f32)", "singular"),
        (r#"solve(|x| ring(x), g, method = "bicgstab")"#, "singular"),
        (r#"solve(|x| ring(x), g, method = "gmres")"#, "singular"),
        (r#"solve(|x| ring(x), ring(b) + 1e-4, method = "gmres")"#, "singular"),
        ("solve(|x| chain(x, d, 0.0), b, iterations = 3)", "after 3 iterations"),
        ("solve(|x| chain(x, d, 0.0) + 100.0 * g, b, iterations = 20)", "not linear"),
    ] {
        fails(&Device::portable(), solve, ErrorKind::Fault, &["residual", cause, solve]);
    }
}

#[test]
fn a_nan_is_found_at_once() {
    for device in devices() {
        fails(&device, "solve(|x| d * x, b / (g - 3.0))", ErrorKind::Fault, &["right side has a NaN", "after 0 iter"]);
    }
    for method in METHODS {
        for rest in ["|x| b.sqrt() * x, b", "|x| x, b, guess = b.sqrt()", "|x| x, b, precondition = |r| r * b.sqrt()"] {
            let solve = format!(r#"solve({rest}, method = "{method}")"#);
            fails(&Device::portable(), &solve, ErrorKind::Fault, &["guess has a NaN", "after 0 iterations"]);
        }
    }
}

/// Rounding leaves such a right side with a part that has no solution.
#[test]
fn cg_solves_a_singular_system_that_is_consistent_but_for_rounding() {
    let text =
        "entities.rod.wave = { type = 'f32', shape = [64], fill = '(arange(64) as f32 * 0.09817477).sin().powi(3)' }";
    let mut simulation = built(text, &Device::portable());
    for offset in ["0.0", "1e-6"] {
        let solution = format!("solve(|x| ring(x), ring(wave) + {offset})");
        assert_near(&numbers(&mut simulation, &format!("max(abs({solution} - wave))")), &[0.0], 5e-3);
    }
}

#[test]
fn a_mistake_in_a_call_is_refused_by_name() {
    for (arguments, words) in [
        ("|x| x", "takes 2 arguments"),
        ("d, b", "a `Sparse` or a closure"),
        ("|x| x, held", "the right side is"),
        ("|x| sum(x), b", "the operator gives one `f64`"),
        ("|x| x, b, precondition = |r| r as f32", "the preconditioner gives"),
        ("|x| x, b, tolerence = 1e-3", "did you mean `tolerance`"),
        ("|x| x, b, guess = g, guess = g", "given twice"),
        ("|x| x, guess = g, b", "come last"),
        ("|x| x, b, guess = zeros::<f64>([3])", "`guess` is an array of `f64` with shape [3]"),
        ("|x| x, b, fixed = g", "give it a `bool`"),
        ("|x| x, b, tolerance = -1.0", "0 or more"),
        ("|x| x, b, iterations = -1", "0 or more"),
        ("|x| x, b, restart = 5", "only \"gmres\""),
        (r#"|x| x, b, method = "gmres", restart = 0"#, "from 1 to"),
        (r#"|x| x, b, method = "minres""#, "no method `minres`"),
        ("|x| x, b, method = 1", "must be a string"),
        (r#"|x| x, b, method = "direct""#, "needs a `Sparse`"),
        (r#"|x| x, b, precondition = "jacobi""#, "needs a `Sparse`"),
    ] {
        fails(&Device::portable(), &format!("solve({arguments})"), ErrorKind::Invalid, &[words]);
    }
}
