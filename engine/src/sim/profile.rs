//! What each operation costs.

use std::sync::PoisonError;
use std::time::Duration;

use super::{STAGES, Simulation};
use crate::plan::{Meter, Stage};
use crate::routine::Totals;

/// What one operation, or several that run as one pass, has cost.
#[derive(Clone, Debug)]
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
    /// The threads that they launched.
    pub elements: u64,
    /// The sizes of the arrays that each of their passes touched, added up.
    pub bytes: u64,
    /// What keeps it from running faster.
    pub notes: Vec<String>,
}

impl Simulation {
    /// Starts or stops timing each operation, which costs some tens of nanoseconds each time that one runs.
    pub fn set_profiling(&mut self, profiling: bool) {
        self.profiling = profiling;
        self.forget_plans();
    }

    /// What each operation has cost while profiling was on, in program order.
    pub fn profile(&self) -> Vec<Timing> {
        let meters = STAGES
            .into_iter()
            .flat_map(|stage| self.stages[stage as usize].meters.iter().map(move |meter| (stage, meter)));
        let timings = meters.map(|(stage, meter)| {
            let Totals { runs, time, elements, bytes } = totals(meter);
            Timing { name: meter.name.clone(), stage, runs, time, elements, bytes, notes: meter.notes.clone() }
        });
        timings.collect()
    }
}

fn totals(meter: &Meter) -> Totals {
    *meter.totals.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Replaces a stage's meters with those of its new plan. Those of tasks that it still has go on counting.
pub(super) fn carry_over(meters: &mut Vec<Meter>, new: Vec<Meter>) {
    let mut old = std::mem::replace(meters, new);
    for meter in meters {
        if let Some(index) = old.iter().position(|old| old.name == meter.name) {
            *meter.totals.lock().unwrap_or_else(PoisonError::into_inner) = totals(&old.remove(index));
        }
    }
}
