//! Monitoring a run, or each copy of a batch: testing the checks that are due, and whether `until` was met.

use std::collections::BTreeSet;
use std::collections::hash_map::{Entry, HashMap};

use super::Scene;
use super::check::{CompiledCheck, Limits};
use crate::array::AnyArray;
use crate::error::{Error, Result};
use crate::expr::Value;
use crate::output::{Cadence, Clock, Time, after};
use crate::sim::{Batch, Expression, Simulation};

/// The simulation or batch that is monitored. Both methods return one value for each of `copies`. A simulation counts
/// as copy 0.
pub(super) trait Subject {
    fn values(&mut self, expression: &Expression, copies: &[usize]) -> Result<Vec<AnyArray>>;

    fn values_once(&mut self, value: Value, copies: &[usize]) -> Result<Vec<AnyArray>>;
}

impl Subject for Simulation {
    fn values(&mut self, expression: &Expression, copies: &[usize]) -> Result<Vec<AnyArray>> {
        copies.iter().map(|_| self.sharded_value(expression)).collect()
    }

    fn values_once(&mut self, value: Value, copies: &[usize]) -> Result<Vec<AnyArray>> {
        copies.iter().map(|_| self.eval(value.clone())).collect()
    }
}

impl Subject for Batch {
    fn values(&mut self, expression: &Expression, copies: &[usize]) -> Result<Vec<AnyArray>> {
        self.value_in(expression, copies)
    }

    fn values_once(&mut self, value: Value, copies: &[usize]) -> Result<Vec<AnyArray>> {
        self.eval_in(value, copies)
    }
}

pub(super) struct Monitor {
    pub checks: Vec<CompiledCheck>,
    pub time: Option<Time>,
    pub until: Option<Value>,
    /// Indexed by copy, and then by check.
    pub states: Vec<Vec<CheckState>>,
    /// 0, or the step that the run was resumed at. A check's `every` applies only to later steps.
    pub first_step: u64,
    tested_step: Option<u64>,
    /// The distinct periods of all copies' checks.
    periods: BTreeSet<u64>,
    has_intervals: bool,
}

/// The state of one check in one copy.
pub(super) struct CheckState {
    pub limits: Limits,
    /// Only a check with an `interval` uses it.
    pub clock: Clock,
    pub failure: Option<Error>,
    pub has_been_tested: bool,
}

impl Monitor {
    /// Compiles the scene's checks for a single simulation.
    pub fn prepare(scene: &Scene, simulation: &mut Simulation) -> Result<Monitor> {
        let mut monitor = Monitor {
            checks: Vec::new(),
            time: scene.time.as_ref().map(|time| Time::prepare(&time.into(), simulation)).transpose()?,
            until: scene.until.clone(),
            states: Vec::new(),
            first_step: 0,
            tested_step: None,
            periods: BTreeSet::new(),
            has_intervals: false,
        };
        let mut limits = Vec::new();
        for check in &scene.checks {
            monitor.checks.push(check.prepare(simulation, &scene.declarations)?);
            limits.push(check.limits(simulation)?);
        }
        monitor.set_copies(vec![limits]);
        Ok(monitor)
    }

    /// Sets the copies to monitor. Each has its own limits for every check.
    pub fn set_copies(&mut self, copies: Vec<Vec<Limits>>) {
        let cadences = || copies.iter().flatten().map(|limits| limits.cadence);
        self.periods = cadences().filter_map(Cadence::period).collect();
        self.has_intervals = cadences().any(|cadence| cadence.interval.is_some());
        let start = |limits| CheckState { limits, clock: Clock::default(), failure: None, has_been_tested: false };
        self.states = copies.into_iter().map(|limits| limits.into_iter().map(start).collect()).collect();
    }

    /// A check can only be due at a step that one of these cadences selects.
    pub fn cadences(&self) -> impl Iterator<Item = Cadence> {
        self.periods.iter().map(|&period| Cadence { every: Some(period), interval: None })
    }

    /// Tests the checks that are due in these copies, which have all just taken this step. A step is never tested
    /// twice.
    pub fn test_due(&mut self, subject: &mut dyn Subject, step: u64, copies: &[usize]) -> Result<()> {
        if self.periods.is_empty() || self.tested_step.replace(step) == Some(step) {
            return Ok(());
        }
        let time = self.time.as_ref().filter(|_| self.has_intervals);
        let times = time.map(|time| subject.values(&time.expression, copies)).transpose()?.unwrap_or_default();
        let mut due = vec![Vec::new(); self.checks.len()];
        for (position, &copy) in copies.iter().enumerate() {
            let now = time.map(|time| time.reading(&times[position], step).map_err(|error| error.in_copy(copy)));
            let now = now.transpose()?;
            for (state, due) in self.states[copy].iter_mut().zip(&mut due) {
                let is_due = match now.zip(state.limits.cadence.interval) {
                    Some((now, interval)) => state.clock.tick(now, interval),
                    None => step > self.first_step && state.limits.cadence.counts(step),
                };
                due.extend(is_due.then_some(copy));
            }
        }
        due.into_iter().enumerate().try_for_each(|(check, copies)| self.test(subject, check, copies, &|| after(step)))
    }

    /// Tests every check in every copy.
    pub fn test_at_the_end(&mut self, subject: &mut dyn Subject) -> Result<()> {
        let all = Vec::from_iter(0..self.states.len());
        (0..self.checks.len()).try_for_each(|check| self.test(subject, check, all.clone(), &|| "at the end".into()))
    }

    /// Returns those of `copies` whose `until` is false now. `until` is tested before each step, so the last step may
    /// have met it unnoticed. A fault while evaluating it here, such as an index past the last step, does not fail the
    /// run.
    pub fn unmet(&self, subject: &mut dyn Subject, copies: Vec<usize>) -> Vec<usize> {
        let Some(condition) = &self.until else { return Vec::new() };
        let Ok(values) = subject.values_once(condition.clone(), &copies) else { return copies };
        let is_met = |value: &AnyArray| value.as_slice::<bool>().is_ok_and(|value| value == [true]);
        copies.into_iter().zip(values).filter(|(_, value)| !is_met(value)).map(|(copy, _)| copy).collect()
    }

    /// Tests one check in those of these copies where it has not failed yet.
    fn test(
        &mut self,
        subject: &mut dyn Subject,
        check: usize,
        mut copies: Vec<usize>,
        when: &dyn Fn() -> String,
    ) -> Result<()> {
        copies.retain(|&copy| self.states[copy][check].failure.is_none());
        // Each expression is evaluated for all the copies at once, when the first copy needs it.
        let mut computed: HashMap<*const Expression, Vec<Option<AnyArray>>> = HashMap::new();
        for (position, &copy) in copies.iter().enumerate() {
            let mut value = |expression: &Expression| {
                let values = match computed.entry(expression) {
                    Entry::Occupied(values) => values.into_mut(),
                    Entry::Vacant(entry) => {
                        entry.insert(subject.values(expression, &copies)?.into_iter().map(Some).collect())
                    }
                };
                Ok(values[position].take().expect("a check asks for each of its expressions once"))
            };
            let state = &mut self.states[copy][check];
            state.failure = self.checks[check].test(state.limits.tolerance, &mut value, when)?;
            state.has_been_tested = true;
        }
        Ok(())
    }
}
