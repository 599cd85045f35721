//! What to keep, and what to compute again.
//!
//! The first run follows the control, and notes which operations ran and what their records would weigh. If all the
//! records are light it keeps them. Otherwise it keeps snapshots, as many as weigh the same as the records between two
//! of them, so that memory grows as the root of the run's length. The stretches are then run again, the last first, and
//! one that is past the budget is split as in Griewank's binomial checkpointing.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use weft_kernels::Diagnostic;

use super::numbers::{add_floats, floats};
use super::program::{Loop, Node, Program};
use super::runner::Runner;
use super::table::{Snapshot, bytes_of};
use crate::array::Buffer;
use crate::error::{Error, Result};
use crate::routine::{Halt, Turn};

/// Records of up to this weight are kept in the first run.
const LIGHT: f64 = 16e6;
const DEFAULT_BUDGET: usize = 1 << 30;
const DEFAULT_SNAPSHOTS: usize = 16;
/// A split deals in at most this many shares of the budget, which bounds its depth.
const MOST_SHARES: f64 = 64.0;
/// With fewer, the time would grow as the square of the run's length.
const FEWEST_SHARES: f64 = 3.0;

pub(super) struct Evaluation {
    pub value: f64,
    pub inputs: Vec<Arc<Buffer>>,
    pub derivatives: Vec<Buffer>,
    pub operations: u64,
    /// Whether the steps have a condition to stop at, and ended before it was true.
    pub ran_out: bool,
}

struct Schedule<'a> {
    runner: Runner<'a>,
    changes: &'a [bool],
    budget: Option<usize>,
    reverses: bool,
    /// Each operation that ran, with its record's weight, and the sum of those.
    trace: Vec<(u32, f32)>,
    weight: f64,
    /// Each with the length and the weight of the trace before it.
    snapshots: Vec<(usize, f64, Snapshot)>,
    /// The weight between two snapshots, and the most that one has added.
    interval: f64,
    snapshot_bytes: usize,
    keeps_records: bool,
    /// The sum of the inputs' versions when each `Node::Cached` last ran.
    stamps: HashMap<usize, u64>,
    ran_out: bool,
}

pub(super) fn evaluate(
    program: &mut Program,
    offsets: &[Vec<f64>],
    reverses: bool,
    budget: Option<usize>,
) -> Result<Evaluation> {
    let Program { nodes, operations, start, changes, result, inputs, structures, pool, devices, .. } = program;
    let mut schedule = Schedule {
        runner: Runner::new(operations, structures, pool, offsets, (changes, inputs.len())),
        trace: Vec::new(),
        weight: 0.0,
        snapshots: vec![(0, 0.0, start.clone())],
        interval: budget.map_or(LIGHT, |budget| LIGHT.min(budget as f64 / 4.0).max(1.0)),
        snapshot_bytes: 0,
        keeps_records: reverses,
        stamps: HashMap::new(),
        ran_out: false,
        changes,
        budget,
        reverses,
    };
    devices.main.install(|| {
        schedule.runner.restore(start);
        if let Err(Halt::Failed(error)) = schedule.follow(nodes) {
            return Err(error);
        }
        let last = &schedule.runner.slots[*result];
        let (value, mut seed) =
            (last.fetch().map(|()| floats(last)[0])?, Buffer::zeros(last.ty().clone(), last.shape())?);
        devices.settle(Ok(()))?;
        if reverses {
            add_floats(&mut seed, &[1.0]);
            schedule.runner.adjoints.put(*result, seed);
            schedule.go_back()?;
        }
        let (mut inputs, mut derivatives) = (Vec::new(), Vec::new());
        for (input, derivative) in schedule.runner.inputs {
            let input = input.expect("a run passes every input");
            derivatives.push(derivative.map_or_else(|| Buffer::zeros(input.ty().clone(), input.shape()), Ok)?);
            inputs.push(input);
        }
        Ok(Evaluation { value, inputs, derivatives, operations: schedule.runner.count, ran_out: schedule.ran_out })
    })
}

impl Schedule<'_> {
    fn follow(&mut self, nodes: &[Node]) -> Result<(), Halt> {
        for node in nodes {
            match node {
                Node::Run(index) => self.run(*index).map_err(Halt::Failed)?,
                Node::Stop(condition) if self.runner.is_true(*condition) => return Err(Halt::Stopped),
                Node::Cached { inputs, body } => {
                    let now = inputs.iter().map(|&slot| self.runner.versions[slot]).sum();
                    if self.stamps.insert(std::ptr::from_ref(node).addr(), now) != Some(now) {
                        self.follow(body)?;
                    }
                }
                Node::Every { counter, period, body }
                    if (self.runner.integer(*counter) as u64).is_multiple_of(*period) =>
                {
                    self.follow(body)?;
                }
                Node::Repeat(the_loop) => self.repeat(the_loop)?,
                Node::Steps(count, body) => match (0..*count).try_for_each(|_| self.follow(body)) {
                    Ok(()) => self.ran_out = self.would_go_on(body),
                    Err(Halt::Stopped) => {}
                    failure => return failure,
                },
                Node::Stop(_) | Node::Every { .. } => {}
            }
        }
        Ok(())
    }

    /// Tests the condition at the start of a step once more. That only writes temporaries, so it stays out of the trace.
    fn would_go_on(&mut self, step: &[Node]) -> bool {
        let Some(stop) = step.iter().position(|node| matches!(node, Node::Stop(_))) else { return false };
        let reverses = std::mem::take(&mut self.reverses);
        let keeps_records = std::mem::take(&mut self.keeps_records);
        let outcome = self.follow(&step[..=stop]);
        self.reverses = reverses;
        self.keeps_records = keeps_records;
        !matches!(outcome, Err(Halt::Stopped))
    }

    fn repeat(&mut self, Loop { rule, count, counting, while_true, body, until }: &Loop) -> Result<(), Halt> {
        rule.run(self.runner.integer(*count), |turn| match (turn, while_true, until) {
            (Turn::Begin(pass), ..) => self.follow(&[Node::Run(counting[usize::from(pass > 0)])]).map(|()| None),
            (Turn::Body, ..) => self.follow(body).map(|()| None),
            (Turn::While, Some((nodes, result)), _) | (Turn::Until, _, Some((nodes, result))) => {
                self.follow(nodes).map(|()| Some(self.runner.is_true(*result)))
            }
            _ => Ok(None),
        })
    }

    fn run(&mut self, index: usize) -> Result<()> {
        if self.reverses {
            let weight = self.runner.weigh(index) as f32;
            if weight > 0.0 && self.weight - self.snapshots[self.snapshots.len() - 1].1 > self.interval {
                self.take_snapshot();
            }
            self.trace.push((index as u32, weight));
            self.weight += f64::from(weight);
        }
        self.runner.run(index, self.keeps_records)
    }

    fn budget(&self) -> usize {
        self.budget.unwrap_or(DEFAULT_BUDGET.max(DEFAULT_SNAPSHOTS * self.snapshot_bytes))
    }

    /// If there is no room for another, every second one goes, and the interval doubles.
    fn take_snapshot(&mut self) {
        self.keeps_records = false;
        self.runner.drop_records();
        let changing = self.runner.slots.iter().zip(self.changes).filter(|(_, changes)| **changes);
        self.snapshot_bytes = self.snapshot_bytes.max(changing.map(|(buffer, _)| bytes_of(buffer)).sum());
        let bytes = (self.snapshots.len() * (self.snapshot_bytes + size_of_val(self.runner.slots.as_slice()))) as f64;
        if bytes <= self.interval.min(self.budget() as f64 / 3.0) {
            return self.snapshots.push((self.trace.len(), self.weight, self.runner.slots.clone()));
        }
        self.interval *= 2.0;
        for (position, snapshot) in std::mem::take(&mut self.snapshots).into_iter().enumerate() {
            if position % 2 == 0 { self.snapshots.push(snapshot) } else { self.runner.pool.release(snapshot.2) }
        }
    }

    fn go_back(&mut self) -> Result<()> {
        if self.keeps_records {
            return self.runner.unwind(self.budget());
        }
        let (budget, heaviest) = (self.budget() as f64, self.trace.iter().fold(0.0, |most, entry| entry.1.max(most)));
        let share = (self.snapshot_bytes as f64).max(heaviest.into()).max(budget / MOST_SHARES);
        if self.weight > budget && budget < FEWEST_SHARES * share {
            let least = (FEWEST_SHARES * share / 1e6).ceil();
            let error =
                Diagnostic::error(format!("the memory budget of {} MB is too small for this gradient", budget / 1e6));
            return Err(Error::invalid(error.help(format!("give it at least {least} MB; more makes it faster"))));
        }
        let mut end = self.trace.len();
        while let Some((start, _, snapshot)) = self.snapshots.pop() {
            self.reverse(&snapshot, start..end, budget - (self.snapshots.len() * self.snapshot_bytes) as f64, share)?;
            self.runner.pool.release(snapshot);
            end = start;
        }
        Ok(())
    }

    /// Goes back through a stretch that starts at the snapshot, in `free` bytes.
    fn reverse(&mut self, snapshot: &Snapshot, mut stretch: Range<usize>, free: f64, share: f64) -> Result<()> {
        while !stretch.is_empty() {
            let weights = self.trace[stretch.clone()].iter().map(|entry| f64::from(entry.1));
            let (weight, spare) = (weights.clone().sum::<f64>(), (free / share - 1.0).floor());
            let is_last_split = weight <= free || spare < 1.0;
            let later =
                if is_last_split { free } else { weight * spare / (spare + repetitions(spare, weight / share)) };
            let sums = weights.rev().scan(0.0, |sum, weight| Some(*sum + weight).inspect(|new| *sum = *new));
            let middle = stretch.end - sums.take_while(|&sum| sum <= later).count().max(1);
            let middle = if weight <= free { stretch.start } else { middle };
            self.runner.restore(snapshot);
            self.replay(stretch.start..middle, false)?;
            if is_last_split {
                self.replay(middle..stretch.end, true)?;
                self.runner.unwind(self.budget())?;
            } else {
                let inner = self.runner.slots.clone();
                self.reverse(&inner, middle..stretch.end, free - share, share)?;
                self.runner.pool.release(inner);
            }
            stretch.end = middle;
        }
        Ok(())
    }

    fn replay(&mut self, stretch: Range<usize>, records: bool) -> Result<()> {
        self.trace[stretch].iter().try_for_each(|entry| self.runner.run(entry.0 as usize, records))
    }
}

/// The least `r` for which `snapshots` of them, and `r` runs, reach that many shares: `C(snapshots + r, r) >= shares`.
fn repetitions(snapshots: f64, shares: f64) -> f64 {
    let (mut runs, mut reach) = (1.0, snapshots + 1.0);
    while reach < shares {
        runs += 1.0;
        reach *= (snapshots + runs) / runs;
    }
    runs
}
