//! Runs consecutive copies of a sweep together, with their checks.

use std::collections::BTreeSet;
use std::collections::hash_map::{Entry, HashMap};
use std::time::{Duration, Instant};

use super::runner::{Member, Runner};
use crate::array::{AnyArray, Buffer};
use crate::error::{Error, ErrorKind, Result};
use crate::output::{Clock, Time, after};
use crate::scene::check::{Limits, ReadyCheck};
use crate::scene::until;
use crate::sim::{Copies, Expression, unless_missing};

struct Wave {
    /// The number of its first copy in the sweep.
    first: usize,
    copies: Copies,
    checks: Vec<ReadyCheck>,
    /// For each copy, and then for each check.
    limits: Vec<Vec<Limits>>,
    failures: Vec<Vec<Option<Error>>>,
    clocks: Vec<Vec<Clock>>,
    /// It is there if a check has an `interval`.
    time: Option<Time>,
    step_time: Duration,
}

impl Runner<'_> {
    /// Says whether it ran them. It does not if one plan cannot serve them all, as when they differ in an `every`, nor
    /// if the scene has a mistake, which the first copy then reports.
    pub(super) fn run_wave(&mut self, first: usize, names: &[String], members: Vec<Member>) -> Result<bool> {
        let Ok((run, columns)) = self.start(first, true) else { return Ok(false) };
        let (mut copies, checks) = (Copies::new(run.simulation, members.len())?, run.checks);
        let failures = vec![vec![None; checks.len()]; members.len()];
        let time = run.time.filter(|_| checks.iter().any(|check| check.limits.interval.is_some()));
        let clocks = time.iter().flat_map(|_| vec![vec![Clock::default(); checks.len()]; members.len()]).collect();
        let (mut values, limits): (Vec<_>, _) =
            members.into_iter().map(|member| (member.values.into_iter(), member.limits)).unzip();
        for name in names {
            copies.vary(name, values.iter_mut().filter_map(Iterator::next).collect())?;
        }
        let outcome = copies.setup();
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Fault) {
            return Ok(false);
        }
        let mut wave = Wave { first, copies, checks, limits, failures, clocks, time, step_time: Duration::ZERO };
        let outcome = outcome.and_then(|()| self.complete(&mut wave, &columns));
        wave.copies.flush();
        self.add_costs(&wave.copies.model, wave.step_time);
        outcome.map(|()| true).map_err(|error| {
            let Some(copy) = error.copy().map(|copy| first + copy) else { return error };
            // A value that one copy alone would be refused for, before it ran, shows here only as a fault.
            self.sweep.blame(copy, self.start(copy, true).err().unwrap_or(error))
        })
    }

    fn complete(&mut self, wave: &mut Wave, columns: &[Expression]) -> Result<()> {
        let (total, count) = (self.sweep.scene.steps, wave.copies.count());
        let periods: BTreeSet<u64> = wave.limits.iter().flatten().filter_map(Limits::period).collect();
        let mut done = 0;
        wave.test_due_checks(done)?;
        while done < total && wave.copies.journal.entries().iter().any(|entry| !entry.has_stopped) {
            let steps =
                periods.iter().map(|period| period - done % period).fold(self.part().min(total - done), u64::min);
            wave.timed_steps(steps)?;
            done += steps;
            wave.test_due_checks(done)?;
            (self.progress)(wave.first as f64 + count as f64 * done as f64 / total as f64);
        }
        self.note_running_out(wave);
        wave.copies.finish()?;
        wave.test_checks(|_, _| true, &|| "at the end".to_string())?;
        let all = vec![true; count];
        let mut evaluate = |column: &Expression| {
            let is_missing = column.is_missing.as_ref().map(|it| wave.copies.value(it, &all)).transpose()?;
            Ok((wave.copies.value(column, &all)?, is_missing))
        };
        let columns = columns.iter().map(&mut evaluate).collect::<Result<Vec<_>>>()?;
        for (copy, failures) in std::mem::take(&mut wave.failures).into_iter().enumerate() {
            let values = columns.iter().map(|(column, is_missing)| {
                unless_missing(column.of(copy)?, is_missing.as_ref().map(|it| it.of(copy)).transpose()?)
            });
            let values = values.collect::<Result<Vec<Buffer>>>()?;
            let steps = wave.copies.journal.entries()[copy].steps;
            self.add_copy(wave.first + copy, steps, failures, &values, |name| wave.copies.array(name, copy))?;
        }
        Ok(())
    }

    fn note_running_out(&mut self, wave: &mut Wave) {
        let running: Vec<bool> = wave.copies.journal.entries().iter().map(|entry| !entry.has_stopped).collect();
        let Some(condition) = self.sweep.scene.until.as_ref().filter(|_| running.contains(&true)) else { return };
        let values = wave.copies.model.prepare(condition.value()).and_then(|it| wave.copies.value(&it, &running));
        let is_met = |copy| values.as_ref().is_ok_and(|values| until::is_met(values.of(copy)));
        let ran_out = (0..running.len()).filter(|&copy| running[copy] && !is_met(copy));
        self.report.ran_out.extend(ran_out.map(|copy| wave.first + copy));
    }
}

impl Wave {
    fn timed_steps(&mut self, count: u64) -> Result<()> {
        let (compile_time, start) = (self.copies.model.compile_time(), Instant::now());
        self.copies.step(count)?;
        self.step_time += start.elapsed().saturating_sub(self.copies.model.compile_time() - compile_time);
        Ok(())
    }

    /// Tests the checks that fall due in the copies that have taken this step.
    fn test_due_checks(&mut self, step: u64) -> Result<()> {
        let has_stepped: Vec<bool> = self.copies.journal.entries().iter().map(|entry| entry.steps == step).collect();
        let time = self.time.as_ref().filter(|_| has_stepped.contains(&true));
        let times = time.map(|time| self.copies.value(&time.expression, &has_stepped)).transpose()?;
        let check_count = self.checks.len();
        let mut is_due = vec![false; has_stepped.len() * check_count];
        for copy in (0..has_stepped.len()).filter(|&copy| has_stepped[copy]) {
            let now = time.zip(times.as_ref()).map(|(time, times)| time.reading(&AnyArray(times.of(copy)?), step));
            let now = now.transpose().map_err(|error| error.in_copy(copy))?;
            for (check, limits) in self.limits[copy].iter().enumerate() {
                is_due[copy * check_count + check] = match now.zip(limits.interval) {
                    Some((now, interval)) => self.clocks[copy][check].tick(now, interval),
                    None => step > 0 && limits.every.is_some_and(|period| step.is_multiple_of(period)),
                };
            }
        }
        self.test_checks(|copy, check| is_due[copy * check_count + check], &|| after(step))
    }

    /// `is_due` is given the numbers of a copy and of a check.
    fn test_checks(&mut self, is_due: impl Fn(usize, usize) -> bool, when: &dyn Fn() -> String) -> Result<()> {
        for (index, check) in self.checks.iter().enumerate() {
            let is_chosen = |copy: usize| self.failures[copy][index].is_none() && is_due(copy, index);
            let chosen: Vec<bool> = (0..self.failures.len()).map(is_chosen).collect();
            // Each expression is computed for all of them when the first asks for it.
            let mut known = HashMap::new();
            for copy in (0..chosen.len()).filter(|&copy| chosen[copy]) {
                let mut value = |expression: &Expression| {
                    let column = match known.entry(std::ptr::from_ref(expression)) {
                        Entry::Occupied(column) => column.into_mut(),
                        Entry::Vacant(place) => place.insert(self.copies.value(expression, &chosen)?),
                    };
                    column.of(copy).map(AnyArray)
                };
                self.failures[copy][index] = check.test_with(self.limits[copy][index].tolerance, &mut value, when)?;
            }
        }
        Ok(())
    }
}
