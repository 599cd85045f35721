//! Reverse-mode differentiation of whole runs.
//!
//! - `run` compiles a run as one program, whose buffers are in a `store`.
//! - `activity` finds the instructions that a derivative flows through, and `reverse` builds the backward code of each.
//! - `schedule` decides what to save and what to recompute, and `runner` runs each instruction forwards or backwards.
//! - `fit`, `verify` and `product` use the result.
//! - `nested` compiles the programs inside custom derivative rules.

mod activity;
mod adjoints;
mod buffers;
mod call;
mod fit;
mod forward;
mod launch;
mod nested;
mod numbers;
mod product;
mod reverse;
mod run;
mod runner;
mod schedule;
mod sharded;
mod store;
#[cfg(test)]
mod tests;
mod verify;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use fit::{Fitted, Optimiser};
pub(crate) use nested::compile_run;
pub(crate) use run::{DifferentiableRun, result_types};
pub use verify::Comparison;
use weft_kernels::Diagnostic;

use self::schedule::{Evaluation, Seeds};
use crate::array::{AnyArray, Buffer, add_floats, floats};
use crate::console::Console;
use crate::error::{Error, ErrorKind, Result};

/// A scalar result of a run, as a differentiable function of chosen parameters and arrays, which are called its inputs.
///
/// [`Scene::objective`](crate::Scene::objective) and [`Simulation::into_objective`](crate::Simulation::into_objective)
/// make one. Every evaluation runs the simulation from the same initial state, and prints nothing.
///
/// ```
/// use weft::{Device, Kernels, Op, Optimiser, Simulation, Stage};
///
/// let mut savings = Simulation::new(&Device::cpu(), &Kernels::from_sources([])?);
/// savings.set("balance", 0.0)?;
/// savings.set("deposit", 1.0)?;
/// savings.add(Stage::Step, Op::set("balance", "balance + deposit"));
///
/// // After 4 steps, this is (4 · deposit - 10)².
/// let mut miss = savings.into_objective("(balance - 10.0).powi(2)", ["deposit"], 4)?;
/// let (_, derivative) = &miss.gradient()?.derivatives[0];
/// assert_eq!(derivative.as_slice::<f64>()?, [-48.0]);
///
/// let (_, deposit) = &miss.fit(Optimiser::Lbfgs, 20, |_iteration, _value| ())?.inputs[0];
/// assert!((deposit.as_slice::<f64>()?[0] - 2.5).abs() < 1e-6);
/// # Ok::<(), weft::Error>(())
/// ```
pub struct Objective {
    run: DifferentiableRun,
    console: Console,
    budget: Option<usize>,
    run_time: Duration,
    /// The warning to give if the run uses up its steps before its stop condition is true.
    pub(crate) if_never_stopped: Option<Diagnostic>,
}

/// An [`Objective`]'s value and derivatives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gradient {
    /// The objective's value.
    pub value: f64,
    /// Each input's name and derivative, in the order given. A derivative has its input's type and shape, with 0 in
    /// place of integers.
    pub derivatives: Vec<(String, AnyArray)>,
    /// How many operations ran forwards, including those that were recomputed to save memory.
    pub operations: u64,
}

impl Objective {
    pub(crate) fn new(run: DifferentiableRun, console: Console) -> Objective {
        for name in run.unused_inputs() {
            let warning = Diagnostic::warning(format!("the derivative by `{name}` is 0 whatever the values"))
                .note("it reaches the result only through comparisons, indices or rounding, or not at all");
            (console.sinks().warn)(&warning.to_string());
        }
        Objective { run, console, budget: None, run_time: Duration::ZERO, if_never_stopped: None }
    }

    /// Limits the bytes that are saved for the backward pass, not counting the arrays and their derivatives. A smaller
    /// budget means more recomputation. The default is the larger of 1 GiB and 16 copies of the arrays that change.
    pub fn set_memory_budget(&mut self, bytes: usize) {
        self.budget = Some(bytes);
    }

    /// Computes the value alone, with no backward pass.
    pub fn value(&mut self) -> Result<f64> {
        Ok(self.evaluate(&[], false)?.value())
    }

    /// Computes the value and its derivatives. Warns if a derivative is not finite.
    pub fn gradient(&mut self) -> Result<Gradient> {
        let evaluation = self.evaluate(&[], true)?;
        let value = evaluation.value();
        let Evaluation { derivatives, operations, .. } = evaluation;
        for (name, derivative) in self.run.inputs.iter().zip(&derivatives) {
            if !floats(derivative).iter().all(|float| float.is_finite()) {
                let warning = Diagnostic::warning(format!("the derivative by `{name}` is not finite"))
                    .help("look for a root, a logarithm or a division at 0 that the result depends on");
                (self.console.sinks().warn)(&warning.to_string());
            }
        }
        Ok(Gradient { value, derivatives: self.named(derivatives), operations })
    }

    /// The time spent on lowering and compiling.
    pub fn compile_time(&self) -> Duration {
        self.run.total_compile_time()
    }

    /// The time spent so far on running forwards and backwards.
    pub fn run_time(&self) -> Duration {
        self.run_time
    }

    /// `offsets` are added to the floats of the first inputs.
    fn evaluate(&mut self, offsets: &[Vec<f64>], reverses: bool) -> Result<Evaluation> {
        let start = Instant::now();
        let compile_time = self.compile_time();
        // The shards' seeds add up to 1.
        let share = if self.run.devices.main.is_silent() { 0.0 } else { 1.0 };
        let seed: &Seeds = &|results: &[Arc<Buffer>]| {
            let mut seed = Buffer::zeros(results[0].ty().clone(), results[0].shape())?;
            add_floats(&mut seed, &[share]);
            Ok(vec![Some(seed)])
        };
        let outcome = schedule::evaluate(&mut self.run, offsets, reverses.then_some(seed), self.budget);
        self.run_time += start.elapsed().saturating_sub(self.compile_time() - compile_time);
        if outcome.as_ref().is_ok_and(|evaluation| evaluation.ran_out)
            && let Some(warning) = self.if_never_stopped.take()
        {
            self.console.warn(&warning);
        }
        outcome
    }

    /// Whether other inputs can be tried after this error. A fault ends all the shards.
    fn survives(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::Fault && self.run.devices.main.communicator().is_none()
    }

    fn named(&self, buffers: Vec<Buffer>) -> Vec<(String, AnyArray)> {
        self.run.inputs.iter().cloned().zip(buffers.into_iter().map(AnyArray)).collect()
    }
}
