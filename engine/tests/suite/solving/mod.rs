//! `solve` and `newton`, against closed forms and against elimination in plain Rust.

mod combined;
mod derivatives;
mod faults;
mod matrices;
mod methods;
mod newton;
mod on_the_host;

use weft::{Device, Result, Scene, Simulation};

const METHODS: [&str; 3] = ["cg", "bicgstab", "gmres"];

/// `chain(u, d, skew)` has `d` on the diagonal, `-1 - skew` below it and `-1 + skew` above. `ring(u)` is periodic, and singular.
const OPERATORS: &str = r#"
source = '''
#[kernel]
fn tridiagonal<T>(out: &mut Array<T>, u: &Array<T>, d: &Array<T::Scalar>, skew: T::Scalar) {
    let i = tid();
    let before = if i > 0 { u[i - 1] } else { T::ZERO };
    let after = if i < u.len() - 1 { u[i + 1] } else { T::ZERO };
    out[i] = d[i] * u[i] - (1.0 + skew) * before - (1.0 - skew) * after;
}

#[procedure]
fn chain<T>(u: &Array<T>, d: &Array<T::Scalar>, skew: T::Scalar) -> Array<T> {
    let mut out = zeros_like(u);
    tridiagonal(&mut out, u, d, skew);
    out
}

#[kernel]
fn periodic<T>(out: &mut Array<T>, u: &Array<T>) {
    let (i, n) = (tid(), u.len());
    out[i] = 2.0 * u[i] - u[(i + 1) % n] - u[(i + n - 1) % n];
}

#[procedure]
fn ring<T>(u: &Array<T>) -> Array<T> {
    let mut out = zeros_like(u);
    periodic(&mut out, u);
    out
}
'''
"#;

const N: usize = 12;

/// A chain of `N` unknowns. `System` has the same numbers.
const CHAIN: &str = r#"
params.skew = 0.0
shard.rod = { halo = 1 }

[entities.rod]
d = { type = "f64", shape = [12], fill = "2.5 + 0.125 * arange(12) as f64" }
b = { type = "f64", like = "d", fill = "(arange(12) as f64).cos()" }
g = { type = "f64", like = "d", fill = "1.0 + arange(12) as f64" }
held = { type = "bool", like = "d", fill = "arange(12) % 7 == 0" }
u = { type = "f64", like = "d" }
"#;

#[derive(Clone)]
struct System {
    d: Vec<f64>,
    b: Vec<f64>,
    g: Vec<f64>,
    skew: f64,
    is_held: bool,
}

impl System {
    fn new(skew: f64, is_held: bool) -> System {
        let each = |value: fn(f64) -> f64| (0..N).map(|i| value(i as f64)).collect();
        System { d: each(|i| 2.5 + 0.125 * i), b: each(f64::cos), g: each(|i| 1.0 + i), skew, is_held }
    }

    /// By the Thomas algorithm.
    fn solution(&self) -> Vec<f64> {
        let mut upper = [0.0; N + 1];
        let mut x = [0.0; N + 2];
        for i in 0..N {
            let [below, diagonal, above, right] = match self.is_held && i % 7 == 0 {
                true => [0.0, 1.0, 0.0, self.g[i]],
                false => [-1.0 - self.skew, self.d[i], -1.0 + self.skew, self.b[i]],
            };
            let pivot = diagonal - below * upper[i];
            upper[i + 1] = above / pivot;
            x[i + 1] = (right - below * x[i]) / pivot;
        }
        (1..=N).rev().for_each(|i| x[i] -= upper[i] * x[i + 1]);
        x[1..=N].to_vec()
    }
}

fn scene(rest: &str) -> Scene {
    Scene::parse("scene.toml", &format!("{OPERATORS}{rest}")).unwrap_or_else(|error| panic!("{error}"))
}

fn built(rest: &str, device: &Device) -> Simulation {
    scene(rest).build(device).unwrap_or_else(|error| panic!("{error}"))
}

/// The chain, with one step that sets `u`.
fn stepping(solve: &str, skew: f64) -> Scene {
    let mut scene = scene(&format!("step = [{{ set = 'u', to = '{solve}' }}]{CHAIN}"));
    scene.set("skew", &format!("{skew:?}")).unwrap();
    scene
}

fn try_numbers(simulation: &mut Simulation, expression: &str) -> Result<Vec<f64>> {
    Ok(simulation.eval(expression)?.convert::<f64>()?.as_slice().to_vec())
}

#[track_caller]
fn numbers(simulation: &mut Simulation, expression: &str) -> Vec<f64> {
    try_numbers(simulation, expression).unwrap_or_else(|error| panic!("{expression}: {error}"))
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_near = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near, "found {found:?}, expected {expected:?}");
}
