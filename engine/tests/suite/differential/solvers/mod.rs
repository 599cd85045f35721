//! Random sparse systems, solved by every method and preconditioner.
//!
//! A solve may fault unless its method suits the system. But whatever it returns must have the residual that
//! docs/solving.md promises, and that is computed here with twice the digits.

mod call;
mod dense;
mod systems;

use call::{Call, VALUES_AND_B, borrowed};
use dense::{Dense, norm};
use systems::{KINDS, Kind, System};
use weft::{Device, ErrorKind, Kernels, Result};

use super::dice::Dice;
use super::{for_each_seed, has_f64};
use crate::support::gpu;

const METHODS: [&str; 4] = ["cg", "bicgstab", "gmres", "direct"];

/// A system's equations for its free unknowns.
struct Reduced {
    free: Vec<usize>,
    a: Dense,
    /// The right-hand side, less what the fixed unknowns contribute.
    load: Vec<f64>,
}

fn gather(numbers: &[f64], indices: &[usize]) -> Vec<f64> {
    indices.iter().map(|&index| numbers[index]).collect()
}

impl Reduced {
    fn new(call: &Call, system: &System) -> Reduced {
        let matrix = system.matrix(&call.layout);
        let free: Vec<_> = (0..system.b.len()).filter(|&unknown| !system.fixed[unknown]).collect();
        let held: Vec<_> = system.guess.iter().zip(&system.fixed).map(|(x, &it)| if it { *x } else { 0.0 }).collect();
        Reduced { a: matrix.restricted(&free), load: gather(&matrix.residual(&system.b, &held), &free), free }
    }

    /// A bound on the condition number in the system's original units, by elimination.
    fn condition(&self, system: &System) -> f64 {
        let mut unscaled = self.a.clone();
        for (entries, &row) in unscaled.0.iter_mut().zip(&self.free) {
            for (entry, &column) in entries.iter_mut().zip(&self.free) {
                *entry /= system.scales[0][row] * system.scales[1][column];
            }
        }
        unscaled.inverse().map_or(f64::INFINITY, |inverse| inverse.norm() * unscaled.norm())
    }
}

/// One system, and the call that solves it.
struct Trial<'a> {
    call: &'a Call,
    system: System,
    reduced: Reduced,
    tolerance: f64,
}

impl Trial<'_> {
    fn epsilon(&self) -> f64 {
        if self.call.layout.is_wide { f64::EPSILON } else { f32::EPSILON.into() }
    }

    /// Whether a fault would be a bug.
    fn must_succeed(&self) -> bool {
        let Call { method, preconditioner, has_tolerance, .. } = *self.call;
        let is_reachable = self.tolerance > 500.0 * self.epsilon() || !has_tolerance;
        let is_well_conditioned = || self.reduced.condition(&self.system) < 300.0;
        is_reachable
            && match self.system.kind {
                Kind::Definite | Kind::NegativeDefinite => true,
                Kind::Nonsymmetric => method != "cg",
                Kind::Consistent => method == "cg",
                Kind::Indefinite | Kind::Unstructured | Kind::Singular => {
                    (method == "direct" || method == "gmres" && preconditioner.contains("none"))
                        && is_well_conditioned()
                }
                Kind::BadlyScaled => method == "direct" && self.call.layout.is_wide && self.has_mild_scales(),
                Kind::NotFinite => false,
            }
    }

    /// Whether they leave room for rounding, in a residual whose rows have different units.
    fn has_mild_scales(&self) -> bool {
        let rows = self.system.scales[0].iter().map(|scale| scale.abs());
        rows.clone().fold(0.0, f64::max) < 1e3 * rows.fold(f64::INFINITY, f64::min)
    }

    fn check_solution(&self, x: &[f64]) -> Result<(), String> {
        let Reduced { free, a, load } = &self.reduced;
        let System { fixed, guess, .. } = &self.system;
        if let Some(moved) = (0..x.len()).find(|&unknown| fixed[unknown] && x[unknown] != guess[unknown]) {
            return Err(format!("the fixed unknown {moved} is {}, not {}", x[moved], guess[moved]));
        }
        let x = gather(x, free);
        let residual = norm(&a.residual(load, &x));
        let mut allowed = self.tolerance * norm(load);
        if !self.call.has_tolerance {
            allowed = allowed.max((10.0 * self.epsilon() * a.norm() * norm(&x)).min(1e-2 * norm(load)));
        }
        // The solver's own residual is rounded. That must not excuse a solution which is huge and wrong.
        let rounding = (4.0 * self.epsilon() * norm(&a.magnitudes(load, &x))).min(2e-2 * norm(load));
        if residual <= 1.001 * allowed + rounding && x.iter().all(|x| x.is_finite()) {
            return Ok(());
        }
        let [residual, allowed] = [residual, allowed].map(|absolute| absolute / norm(load));
        Err(format!("the relative residual is {residual:e}, where {allowed:e} is allowed, for {x:?}"))
    }

    /// Compares the derivatives of `weights · x` by the triplets' values and by `b` with those that elimination gives.
    fn check_derivatives(&self, weights: &[f64], found: [Vec<f64>; 2]) -> Result<(), String> {
        let Reduced { free, a, load } = &self.reduced;
        let inverse = a.inverse().unwrap();
        let scatter = |mut whole: Vec<f64>, part: Vec<f64>| {
            free.iter().zip(part).for_each(|(&unknown, number)| whole[unknown] = number);
            whole
        };
        let x = scatter(self.system.guess.clone(), inverse.times(load));
        let by_b = scatter(vec![0.0; x.len()], inverse.transpose().times(&gather(weights, free)));
        let size = self.call.layout.block;
        let mut by_values = Vec::new();
        for triplet in &self.system.triplets {
            let entry = |k: usize| -by_b[triplet.row * size + k % size] * x[triplet.column * size + k / size];
            by_values.extend((0..size * size).map(entry));
        }
        let error = 4.0 * inverse.norm() * a.norm() * (self.tolerance + 10.0 * self.epsilon());
        let tolerances = [error * norm(&by_b) * norm(&x), error * norm(&by_b)];
        for (which, expected) in [by_values, by_b].iter().enumerate() {
            for (at, (found, expected)) in found[which].iter().zip(expected).enumerate() {
                let is_near = (found - expected).abs() <= tolerances[which];
                if !is_near {
                    return Err(format!("derivative {at} by {} is {found}, not {expected}", ["values", "b"][which]));
                }
            }
        }
        Ok(())
    }
}

/// Solves systems of each kind with one compiled call. Gives how many of them faulted.
fn check(seed: u64, device: &Device, systems_per_kind: usize) -> Result<usize> {
    let mut dice = Dice(seed);
    let is_wide = dice.one_in(2) && has_f64(device);
    let call = Call::new(&mut dice, METHODS[seed as usize % METHODS.len()], is_wide);
    let kernels = Kernels::parse("random.rs", &call.text())?;
    let mut solve = kernels.procedure("solved", device)?;
    let mut derivative = kernels.differentiable("solved", device)?;
    let is_differentiated = dice.one_in(3);
    let mut edges = call.layout.edges(&mut dice);
    let mut faults = 0;
    for (number, kind) in KINDS.repeat(systems_per_kind).into_iter().enumerate() {
        // What is cached for one matrix must not be used for the next, whether it has the same pattern or not.
        if dice.one_in(2) {
            edges = call.layout.edges(&mut dice);
        }
        let tolerance = match (call.has_tolerance, is_wide) {
            (true, true) => dice.pick(&[1e-4, 1e-8, 1e-12, 1e-18]),
            (true, false) => dice.pick(&[1e-2, 1e-3, 1e-4, 1e-9]),
            (false, true) => 1e-10,
            (false, false) => 1e-5,
        };
        let system = System::new(&mut dice, kind, &call.layout, &edges);
        let arguments = call.arguments(&kernels, &system, tolerance)?;
        let trial = Trial { call: &call, reduced: Reduced::new(&call, &system), system, tolerance };
        let mut verdict = match solve.call(borrowed(&arguments)) {
            Ok(results) => trial.check_solution(&call.floats(&results[0])),
            Err(error) if error.kind() == ErrorKind::Fault && !trial.must_succeed() => {
                faults += 1;
                continue;
            }
            Err(error) => Err(error.to_string()),
        };
        if is_differentiated && matches!(kind, Kind::Definite | Kind::Nonsymmetric) && trial.must_succeed() {
            let weights: Vec<f64> = trial.system.b.iter().map(|_| dice.between(-4, 4).into()).collect();
            let seeds = call.array(&kernels, "Node", call.layout.nodes, &weights)?;
            verdict = verdict.and_then(|()| {
                let found = derivative.vjp(borrowed(&arguments), VALUES_AND_B, &seeds).map_err(|it| it.to_string())?;
                trial.check_derivatives(&weights, [0, 1].map(|which| call.floats(&found[which])))
            });
        }
        if let Err(mistake) = verdict {
            let arrays: String = arguments.iter().map(|array| format!("{array}\n")).collect();
            let subject = format!("system {number}, which is {kind:?}");
            panic!("{}\n{arrays}seed {seed}, on {}, {subject}: {mistake}", call.text(), device.name());
        }
    }
    Ok(faults)
}

fn check_seeds(default_count: u64, device: &Device, systems_per_kind: usize) {
    let check = |seed| check(seed, device, systems_per_kind).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let faults = for_each_seed(default_count, check);
    println!("{} of {} solves faulted", faults.iter().sum::<usize>(), faults.len() * systems_per_kind * KINDS.len());
}

#[test]
fn on_portable() {
    check_seeds(8, &Device::portable(), 2);
}

#[test]
fn on_cpu() {
    check_seeds(1, &Device::cpu(), 2);
}

#[test]
fn on_gpu() {
    gpu().inspect(|gpu| check_seeds(1, gpu, 1));
}
