//! Running a scene, with its checks.

use std::time::{Duration, Instant};

use super::check::ReadyCheck;
use crate::error::{Error, Result};
use crate::sim::Simulation;

/// A scene that is compiled and under way. [`Scene::start`](crate::Scene::start) makes one.
pub struct Run {
    pub(super) simulation: Simulation,
    pub(super) checks: Vec<ReadyCheck>,
    pub(super) results: Vec<CheckResult>,
    pub(super) total_steps: u64,
    pub(super) parse_time: Duration,
    pub(super) step_time: Duration,
    pub(super) phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Stepping,
    Stepped,
    Finished,
}

/// How one `[[check]]` has fared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckResult {
    /// Its `name`, or else its expression.
    pub name: String,
    /// Its first failure, which shows what was expected and what was found.
    pub failure: Option<Error>,
}

impl Run {
    /// Runs up to `count` more steps, after the setup if that is still to do, and tests the checks that fall due. It
    /// returns whether steps remain. A failed check does not stop the run.
    pub fn advance(&mut self, count: u64) -> Result<bool> {
        self.simulation.setup()?;
        let end = self.simulation.steps().saturating_add(count).min(self.total_steps);
        while self.phase == Phase::Stepping && self.simulation.steps() < end {
            let done = self.simulation.steps();
            let periods = self.checks.iter().filter_map(|check| check.every);
            let count = periods.map(|period| period - done % period).fold(end - done, u64::min);
            if self.timed_steps(count)? < count {
                self.phase = Phase::Stepped;
            } else {
                let step = done + count;
                let is_due = |check: &ReadyCheck| check.every.is_some_and(|period| step.is_multiple_of(period));
                self.test_checks(is_due, &|| format!("after step {step}"))?;
            }
        }
        Ok(self.phase == Phase::Stepping && self.simulation.steps() < self.total_steps)
    }

    /// Runs the remaining steps and `[[finish]]`, and tests every check. A failed one is in [`Run::checks`], and is no
    /// error here.
    pub fn finish(&mut self) -> Result<()> {
        self.advance(u64::MAX)?;
        if self.phase != Phase::Finished {
            self.simulation.finish()?;
            self.phase = Phase::Finished;
            self.test_checks(|_| true, &|| "at the end".to_string())?;
        }
        Ok(())
    }

    /// Each `[[check]]`, in the order written.
    pub fn checks(&self) -> &[CheckResult] {
        &self.results
    }

    /// The simulation, to read its arrays.
    pub fn simulation(&self) -> &Simulation {
        &self.simulation
    }

    /// The simulation, to change it or to redirect what it prints.
    pub fn simulation_mut(&mut self) -> &mut Simulation {
        &mut self.simulation
    }

    /// The time spent on parsing, planning and compiling.
    pub fn compile_time(&self) -> Duration {
        self.parse_time + self.simulation.compile_time()
    }

    /// The time spent on steps, until the device was idle: no compiling, setup or checks.
    pub fn step_time(&self) -> Duration {
        self.step_time
    }

    fn timed_steps(&mut self, count: u64) -> Result<u64> {
        let (compile_time, start) = (self.simulation.compile_time(), Instant::now());
        let done = self.simulation.step(count)?;
        self.step_time += start.elapsed().saturating_sub(self.simulation.compile_time() - compile_time);
        Ok(done)
    }

    fn test_checks(&mut self, is_due: impl Fn(&ReadyCheck) -> bool, when: &dyn Fn() -> String) -> Result<()> {
        for (check, result) in self.checks.iter().zip(&mut self.results) {
            if result.failure.is_none() && is_due(check) {
                result.failure = check.test(&mut self.simulation, when)?;
            }
        }
        Ok(())
    }
}
