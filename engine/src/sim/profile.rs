//! What each operation costs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{STAGES, Simulation};
use crate::exec::Totals;
use crate::plan::Stage;

/// The cost of one operation, or of several that are fused or blocked together.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timing {
    /// Such as `kick + drift on stars`.
    pub name: String,
    /// The stage that it runs in.
    pub stage: Stage,
    /// How often it ran.
    pub runs: u64,
    /// The time of all those runs.
    pub time: Duration,
    /// The total number of threads that those runs launched.
    pub elements: u64,
    /// The sizes of the arrays that each of their launches touched, summed.
    pub bytes: u64,
    /// The iterations of all those runs, if it is a `solve`.
    #[serde(default)]
    pub solver_iterations: u64,
    /// What keeps it from running faster.
    pub notes: Vec<String>,
}

impl Simulation {
    /// Turns the timing of each operation on or off. It costs some tens of nanoseconds each time that one runs, and
    /// changes nothing else: fusion and temporal blocking still apply.
    pub fn set_profiling(&mut self, profiling: bool) {
        self.profiling = profiling;
        self.forget_plans();
    }

    /// The total number of iterations of all calls of `solve` so far, whether profiling is on or not.
    pub fn solver_iterations(&self) -> u64 {
        self.state.devices.solver_iterations()
    }

    /// What each operation has cost while profiling was on, in program order.
    pub fn profile(&self) -> Vec<Timing> {
        let meters = STAGES
            .into_iter()
            .flat_map(|stage| self.stages[stage as usize].meters.iter().map(move |meter| (stage, meter)));
        let timings = meters.map(|(stage, meter)| {
            let Totals { runs, time, elements, bytes, solver_iterations } = *meter.totals();
            Timing {
                name: meter.name.clone(),
                stage,
                runs,
                time,
                elements,
                bytes,
                solver_iterations,
                notes: meter.notes.clone(),
            }
        });
        timings.collect()
    }
}
