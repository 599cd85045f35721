//! Running a scene, with its checks and outputs.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::check::ReadyCheck;
use super::resume::Notes;
use super::until;
use crate::error::{Error, Result};
use crate::expr::Value;
use crate::output::{Clock, ReadyOutput, Recorder, Time, after};
use crate::sim::Simulation;

/// A scene that is compiled and under way. [`Scene::start`](crate::Scene::start) makes one.
pub struct Run {
    pub(super) simulation: Simulation,
    pub(super) checks: Vec<ReadyCheck>,
    pub(super) results: Vec<CheckResult>,
    pub(super) check_texts: Vec<String>,
    pub(super) time: Option<Time>,
    /// One for each check, which only one with an `interval` uses.
    pub(super) clocks: Vec<Clock>,
    /// The last step whose time the clocks have been given.
    pub(super) clocked_step: Option<u64>,
    /// Until they go to the recorder.
    pub(super) outputs: Vec<ReadyOutput>,
    pub(super) recorder: Option<Recorder>,
    pub(super) notes: Notes,
    pub(super) resumed_at: Option<u64>,
    pub(super) checkpoints: Option<Checkpoints>,
    pub(super) total_steps: u64,
    pub(super) until: Option<Value>,
    pub(super) parse_time: Duration,
    pub(super) step_time: Duration,
    pub(super) phase: Phase,
}

pub(super) struct Checkpoints {
    pub path: PathBuf,
    pub every: Option<NonZeroU64>,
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
    /// Writes the scene's outputs into this folder from now on. One that cannot be written is refused now. After
    /// [`Scene::resume`](crate::Scene::resume), files that are still there go on from the checkpoint.
    pub fn write_outputs(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        if !self.outputs.is_empty() {
            let earlier = self.resumed_at.map(|step| (step, self.notes.outputs.clone()));
            let outputs = std::mem::take(&mut self.outputs);
            self.recorder =
                Some(Recorder::open(&self.simulation, outputs, folder.as_ref(), self.total_steps, earlier)?);
        }
        Ok(())
    }

    /// Runs the setup if that is still to do, takes the frames that are due, and tests the checks whose
    /// `interval` has passed.
    pub(super) fn record(&mut self) -> Result<()> {
        self.simulation.setup()?;
        self.recorder.as_mut().map_or(Ok(()), |recorder| recorder.record(&mut self.simulation))?;
        self.test_checks_at_intervals()
    }

    /// Runs up to `count` more steps, after the setup if that is still to do, and tests the checks that fall due. It
    /// returns whether steps remain. A failed check does not stop the run.
    pub fn advance(&mut self, count: u64) -> Result<bool> {
        self.record()?;
        let end = self.simulation.steps().saturating_add(count).min(self.total_steps);
        while self.phase == Phase::Stepping && self.simulation.steps() < end {
            let done = self.simulation.steps();
            let periods = self.checks.iter().filter_map(|check| check.limits.period());
            let periods = periods.chain(self.recorder.iter().flat_map(Recorder::periods));
            let saving = self.checkpoints.as_ref().and_then(|checkpoints| checkpoints.every).map(NonZeroU64::get);
            let count = periods.chain(saving).map(|period| period - done % period).fold(end - done, u64::min);
            if self.timed_steps(count)? < count {
                self.phase = Phase::Stepped;
            } else {
                self.record()?;
                let step = done + count;
                let is_due = |check: &ReadyCheck| check.limits.every.is_some_and(|period| step.is_multiple_of(period));
                self.test_checks(is_due, &|| after(step))?;
                if saving.is_some_and(|period| step.is_multiple_of(period)) {
                    self.checkpoint()?;
                }
            }
        }
        Ok(self.phase == Phase::Stepping && self.simulation.steps() < self.total_steps)
    }

    /// Runs the remaining steps and `[[finish]]`, completes the outputs, and tests every check. A failed one is in [`Run::checks`], and is no
    /// error here.
    pub fn finish(&mut self) -> Result<()> {
        self.advance(u64::MAX)?;
        if self.phase != Phase::Finished {
            self.checkpoint()?;
            if self.ran_out()
                && let Some(condition) = &self.until
            {
                self.simulation.warn(until::never_met(condition, self.simulation.steps()));
            }
            self.simulation.finish()?;
            self.phase = Phase::Finished;
            self.test_checks(|_| true, &|| "at the end".to_string())?;
            self.recorder.take().map_or(Ok(()), |recorder| recorder.finish(&mut self.simulation))?;
        }
        Ok(())
    }

    /// Each `[[check]]`, in the order written.
    pub fn checks(&self) -> &[CheckResult] {
        &self.results
    }

    /// The present value of the scene's `time`, if it has one. It is a fault if that is not finite. Of a sharded run,
    /// every shard must ask.
    pub fn time(&mut self) -> Result<Option<f64>> {
        self.time.as_ref().map(|time| Ok(time.read(&mut self.simulation)?.time)).transpose()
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

    /// The time spent on steps, until the device was idle: no compiling, setup, checks or outputs.
    pub fn step_time(&self) -> Duration {
        self.step_time
    }

    /// After the last step: whether the run has an `until` that was never met.
    pub(super) fn ran_out(&mut self) -> bool {
        let condition = self.until.clone().filter(|_| self.phase == Phase::Stepping);
        condition.is_some_and(|condition| !until::is_met(self.simulation.eval(condition).map(|value| value.0)))
    }

    fn timed_steps(&mut self, count: u64) -> Result<u64> {
        let (compile_time, start) = (self.simulation.compile_time(), Instant::now());
        let done = self.simulation.step(count)?;
        self.step_time += start.elapsed().saturating_sub(self.simulation.compile_time() - compile_time);
        Ok(done)
    }

    fn test_checks_at_intervals(&mut self) -> Result<()> {
        let step = self.simulation.steps();
        let Some(time) = &self.time else { return Ok(()) };
        let has_intervals = self.checks.iter().any(|check| check.limits.interval.is_some());
        if !has_intervals || self.clocked_step.replace(step) == Some(step) {
            return Ok(());
        }
        let now = time.read(&mut self.simulation)?;
        for ((check, clock), result) in self.checks.iter().zip(&mut self.clocks).zip(&mut self.results) {
            if check.limits.interval.is_some_and(|interval| clock.tick(now, interval)) && result.failure.is_none() {
                result.failure = check.test(&mut self.simulation, &|| after(step))?;
            }
        }
        Ok(())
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
