//! A procedure gets the schedule of the same entries written out.

use weft::{Device, Stage};

use super::built;
use crate::support::in_repository;

/// The step's instructions as they run, without the names of temporaries and arrays.
fn schedule(mut simulation: weft::Simulation) -> Vec<String> {
    let program = simulation.emit_program(Stage::Step, None).unwrap();
    let is_instruction = |line: &&str| !["variable", "temporary", "constant"].iter().any(|word| line.starts_with(word));
    let outline = |line: &str| {
        let outside_brackets: String = line.split(['(', ')']).step_by(2).collect();
        let words =
            outside_brackets.split_whitespace().filter(|word| !word.starts_with('%') && !word.contains(['.', '=']));
        words.collect::<Vec<_>>().join(" ")
    };
    program.lines().filter(is_instruction).map(outline).collect()
}

const KERNELS: &str = r#"
params = { dt = 0.1, half = 0.0 }
setup = [{ set = "dt", to = 0.2 }]
entities.a = { x = { type = "f32", shape = [1024, 1024] }, v = { type = "f32", like = "x" }, next = { type = "f32", like = "x" } }
source = '''
#[kernel]
fn kick(v: &mut Array2<f32>, x: &Array2<f32>, dt: f32) { let (i, j) = tid2(); v[[i, j]] -= x[[i, j]] * dt; }

#[kernel]
fn drift(x: &mut Array2<f32>, v: &Array2<f32>, dt: f32) { let (i, j) = tid2(); x[[i, j]] += v[[i, j]] * dt; }

#[kernel]
fn blur(next: &mut Array2<f32>, x: &Array2<f32>) {
    let (i, j) = tid2();
    next[[i, j]] = (x[[(i - 1).max(0), j]] + x[[(i + 1).min(x.dim(0) - 1), j]]) / 2.0;
}

#[procedure]
fn drift_by(x: &mut Array2<f32>, v: &Array2<f32>, dt: f32) { drift(x, v, dt); }

#[procedure]
fn leapfrog(x: &mut Array2<f32>, v: &mut Array2<f32>, dt: f32) {
    drift_by(x, v, dt / 2.0);
    kick(v, x, dt);
    drift(x, v, dt / 2.0);
}

#[procedure]
fn blurred(x: &Array2<f32>) -> Array2<f32> {
    let mut next = zeros_like(x);
    blur(next, x);
    next
}

#[procedure]
fn blur_once(x: &mut Array2<f32>) { *x = blurred(x); }

#[procedure]
fn blur_often(x: &mut Array2<f32>) { for _ in 0..40 { blur_once(x); } }

#[procedure]
fn scaled(v: &Array2<f32>, dt: f32) -> Array2<f32> { v * dt }
'''
"#;

#[test]
fn it_is_fused_and_blocked_as_entries_are() {
    let half_drift = "{ kernel = 'drift', args = { dt = 'dt / 2.0' } }";
    let blur = "{ kernel = 'blur' }, { swap = ['x', 'next'] }";
    for (call, entries, marks) in [
        (
            "{ call = 'leapfrog' }",
            format!("{half_drift}, {{ kernel = 'kick' }}, {half_drift}"),
            ["pointwise", "drift + kick + drift"],
        ),
        ("{ call = 'blur_once' }", blur.to_owned(), ["skewed", "swap"]),
        ("{ call = 'blur_often' }", format!("{{ repeat = 40, do = [{blur}] }}"), ["skewed", "loop"]),
        (
            "{ set = 'x', to = 'x + scaled(v, 0.5)' }",
            "{ set = 'x', to = 'x + v * 0.5' }".to_owned(),
            ["pointwise", "expression"],
        ),
    ] {
        // What computes a kernel's arguments, once, may differ.
        let [found, expected] = [call, &entries].map(|step| {
            let mut lines =
                schedule(built(&format!("{KERNELS}step = [{step}]"), &Device::cpu().with_threads(2).unwrap()));
            lines.retain(|line| !["if changed {", "convert", "launch expression over [1]", "}"].contains(&&line[..]));
            lines
        });
        assert_eq!(found, expected, "{call}");
        assert!(marks.iter().all(|mark| found.iter().any(|line| line.contains(mark))), "{call}: {found:#?}");
    }
}

#[test]
fn the_benchmarks_launch_the_same_kernels_in_both_forms() {
    for name in ["wave", "chain", "cg"] {
        let [found, expected] = ["procedure", "entries"].map(|form| {
            let scene =
                weft::Scene::load(in_repository(&format!("tests/bench/procedures/{name}_{form}.toml"))).unwrap();
            let mut lines = schedule(scene.build(&Device::cpu()).unwrap());
            lines.retain(|line| line.contains("launch") || line.contains("blocked"));
            lines
        });
        assert!(!found.is_empty());
        assert_eq!(found, expected, "{name}");
    }
}
