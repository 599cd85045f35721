//! Checkpointing: decides what to save for the backward pass, and what to recompute.
//!
//! The first run follows the control flow, and records a trace: which instructions ran, and the weight, in bytes, of
//! their tape entries. A small tape is kept whole. Otherwise the run keeps snapshots, whose total size equals that of
//! the tape between two of them, so memory grows as the square root of the run's length. The segments between snapshots
//! are then run again, the last first. One that exceeds the budget is split as in Griewank's binomial checkpointing.
//!
//! Shards must split their runs at the same points, though their instructions and arrays differ a little. So in a
//! sharded run only whole loop iterations have weights, each the largest over all shards.

use std::ops::Range;
use std::sync::Arc;

use weft_kernels::Diagnostic;

use super::buffers::{Handle, bytes_of};
use super::run::{DifferentiableRun, Snapshot};
use super::runner::{Event, Runner};
use crate::array::{Buffer, floats};
use crate::error::{Error, Result};
use crate::exec::{Halt, Handler, interpret};
use crate::program::{Instruction, Kind, Slot};

/// A tape of up to this many bytes is kept whole in the first run.
const LIGHT: f64 = 16e6;
const DEFAULT_BUDGET: usize = 1 << 30;
const DEFAULT_SNAPSHOTS: usize = 16;
/// Splitting a segment divides the budget into at most this many shares, which bounds the depth of recursion.
const MOST_SHARES: f64 = 64.0;
/// With fewer shares, the time would grow as the square of the run's length.
const FEWEST_SHARES: f64 = 3.0;

/// Returns the initial adjoint of each result, or `None` where it is zero.
pub(super) type Seeds<'a> = dyn Fn(&[Arc<Buffer>]) -> Result<Vec<Option<Buffer>>> + Sync + 'a;

pub(super) struct Evaluation {
    pub results: Vec<Arc<Buffer>>,
    pub inputs: Vec<Arc<Buffer>>,
    pub derivatives: Vec<Buffer>,
    pub operations: u64,
    /// Whether the run has a stop condition, and used up its steps before that was true.
    pub ran_out: bool,
}

impl Evaluation {
    /// The objective's value.
    pub fn value(&self) -> f64 {
        floats(&self.results[0])[0]
    }
}

struct Schedule<'a> {
    runner: Runner<'a>,
    budget: Option<usize>,
    reverses: bool,
    /// The events so far, each with its tape entry's weight, and the total weight.
    trace: Vec<(Event, f32)>,
    weight: f64,
    /// The weight that this shard has added since the shards last synchronised.
    unshared_weight: usize,
    /// Each snapshot, with the length and the weight of the trace before it.
    snapshots: Vec<(usize, f64, Snapshot)>,
    /// The tape weight between two snapshots, and the size of the largest snapshot so far.
    interval: f64,
    snapshot_bytes: usize,
    keeps_tape: bool,
    /// Indexed by instruction number.
    stamps: Vec<Option<u64>>,
}

/// Runs forwards, and then backwards if there are seeds.
pub(super) fn evaluate(
    run: &mut DifferentiableRun,
    offsets: &[Vec<f64>],
    seeds: Option<&Seeds>,
    budget: Option<usize>,
) -> Result<Evaluation> {
    let reverses = seeds.is_some();
    let results = run.results.clone();
    let stamps = vec![None; run.code.reverses.len()];
    let (runner, body) = Runner::new(run, offsets);
    let devices = runner.devices;
    let mut schedule = Schedule {
        snapshots: vec![(0, 0.0, runner.slots.clone())],
        runner,
        trace: Vec::new(),
        weight: 0.0,
        unshared_weight: 0,
        interval: budget.map_or(LIGHT, |budget| LIGHT.min(budget as f64 / 4.0).max(1.0)),
        snapshot_bytes: 0,
        keeps_tape: reverses,
        stamps,
        budget,
        reverses,
    };
    let outcome = schedule.complete(body, &results, seeds);
    let outcome = schedule.runner.store().earliest_fault(outcome);
    let outcome = devices.settle(outcome);
    devices.main.communicator().iter().fold(outcome, |outcome, communicator| match outcome {
        Ok(evaluation) => communicator.agree(Ok(())).map(|()| evaluation),
        Err(error) => communicator.agree(Err(error.clone())).and(Err(error)),
    })
}

impl Handler for Schedule<'_> {
    fn execute(&mut self, instruction: &Instruction) -> Result<(), Halt> {
        Ok(self.run(Event::Ran(instruction.number as u32))?)
    }

    fn buffer(&self, slot: Slot) -> &Buffer {
        self.runner.peek(slot)
    }

    fn version(&self, slot: Slot) -> u64 {
        self.runner.versions[slot]
    }

    fn stamp(&mut self, instruction: &Instruction) -> &mut Option<u64> {
        &mut self.stamps[instruction.number]
    }

    fn set_counter(&mut self, slot: Slot, value: i64) -> Result<(), Halt> {
        self.meet()?;
        Ok(self.run(Event::of_counter(slot, value))?)
    }
}

impl Schedule<'_> {
    fn complete(&mut self, body: &[Instruction], slots: &[Slot], seeds: Option<&Seeds>) -> Result<Evaluation> {
        let ran_out = self.go_forward(body)?;
        self.runner.store().finish()?;
        let mut results = Vec::new();
        for &slot in slots {
            let last = self.runner.slots[slot].clone();
            results.push(self.runner.store().read(&last)?.clone());
        }
        self.runner.devices.settle(Ok(()))?;
        if let Some(seeds) = seeds {
            for (&slot, seed) in slots.iter().zip(seeds(&results)?) {
                if let Some(seed) = seed {
                    let seed = self.runner.store().add(seed);
                    self.runner.adjoints.put(slot, seed);
                }
            }
            self.go_back()?;
            self.runner.store().finish()?;
        }
        let (inputs, derivatives) = self.runner.take_inputs()?.into_iter().unzip();
        Ok(Evaluation { results, inputs, derivatives, operations: self.runner.count, ran_out })
    }

    /// Returns whether the run has a stop condition, and used up its steps before that was true.
    fn go_forward(&mut self, body: &[Instruction]) -> Result<bool> {
        let mut ran_out = false;
        for instruction in body {
            match (interpret(self, std::slice::from_ref(instruction)), &instruction.kind) {
                (Err(Halt::Failed(error)), _) => return Err(error),
                (Ok(()), Kind::Loop(it)) => ran_out |= self.would_go_on(&it.body)?,
                _ => {}
            }
        }
        self.meet().map(|()| ran_out)
    }

    /// Tests the condition at the start of a step once more. That only writes temporaries, so it stays out of the
    /// trace.
    fn would_go_on(&mut self, step: &[Instruction]) -> Result<bool> {
        let Some(stop) = step.iter().position(|instruction| matches!(instruction.kind, Kind::Stop(_))) else {
            return Ok(false);
        };
        // Report a fault of the steps now, since a fault of this test is ignored.
        self.runner.store().finish()?;
        let reverses = std::mem::take(&mut self.reverses);
        let keeps_tape = std::mem::take(&mut self.keeps_tape);
        let outcome = interpret(self, &step[..=stop]);
        self.reverses = reverses;
        self.keeps_tape = keeps_tape;
        Ok(!matches!(outcome, Err(Halt::Stopped)))
    }

    fn run(&mut self, event: Event) -> Result<()> {
        if self.reverses {
            let mut weight = self.runner.weigh(event);
            if self.runner.devices.main.communicator().is_some() {
                self.unshared_weight += std::mem::take(&mut weight);
            }
            self.note(event, weight as f32)?;
        }
        self.runner.run(event, self.keeps_tape)
    }

    /// Synchronises the shards, which agree on the weight of what has run since the last time.
    fn meet(&mut self) -> Result<()> {
        let Some(communicator) = self.runner.devices.main.communicator().filter(|_| self.reverses) else {
            return Ok(());
        };
        let weight = communicator.largest(std::mem::take(&mut self.unshared_weight) as u64)?;
        self.note(Event::Met, weight as f32)
    }

    fn note(&mut self, event: Event, weight: f32) -> Result<()> {
        if weight > 0.0 && self.weight - self.snapshots[self.snapshots.len() - 1].1 > self.interval {
            self.take_snapshot()?;
        }
        self.trace.push((event, weight));
        self.weight += f64::from(weight);
        Ok(())
    }

    fn budget(&self) -> usize {
        self.budget.unwrap_or(DEFAULT_BUDGET.max(DEFAULT_SNAPSHOTS * self.snapshot_bytes))
    }

    /// If there is no room for another snapshot, drops every second one and doubles the interval.
    fn take_snapshot(&mut self) -> Result<()> {
        let changing = (0..self.runner.slots.len()).filter(|&slot| self.runner.changes[slot]);
        let own = changing.map(|slot| bytes_of(self.runner.peek(slot))).sum::<usize>();
        let own = own + self.runner.slots.len() * size_of::<Handle>();
        self.snapshot_bytes =
            self.snapshot_bytes.max(self.runner.devices.main.largest_among_shards(own as u64)? as usize);
        // Keep the tape for as long as it is smaller than a snapshot.
        if self.weight > self.snapshot_bytes.min(self.budget() / 4) as f64 {
            self.keeps_tape = false;
            self.runner.drop_tape();
        }
        let has_room =
            (self.snapshots.len() * self.snapshot_bytes) as f64 <= self.interval.min(self.budget() as f64 / 3.0);
        if has_room {
            self.snapshots.push((self.trace.len(), self.weight, self.runner.slots.clone()));
        } else {
            self.interval *= 2.0;
            self.snapshots = std::mem::take(&mut self.snapshots).into_iter().step_by(2).collect();
        }
        Ok(())
    }

    fn go_back(&mut self) -> Result<()> {
        if self.keeps_tape {
            return self.runner.unwind(self.budget());
        }
        let budget = self.budget() as f64;
        let heaviest = self.trace.iter().fold(0.0, |most, entry| entry.1.max(most));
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
            end = start;
        }
        Ok(())
    }

    /// Runs the backward pass of a segment that starts at the snapshot, using at most `free` bytes.
    fn reverse(&mut self, snapshot: &Snapshot, mut segment: Range<usize>, free: f64, share: f64) -> Result<()> {
        while !segment.is_empty() {
            let weights = self.trace[segment.clone()].iter().map(|entry| f64::from(entry.1));
            let weight = weights.clone().sum::<f64>();
            let spare = (free / share - 1.0).floor();
            let is_last_split = weight <= free || spare < 1.0;
            let later =
                if is_last_split { free } else { weight * spare / (spare + repetitions(spare, weight / share)) };
            let sums = weights.rev().scan(0.0, |sum, weight| Some(*sum + weight).inspect(|new| *sum = *new));
            let middle = segment.end - sums.take_while(|&sum| sum <= later).count().max(1);
            let middle = if weight <= free { segment.start } else { middle };
            self.runner.restore(snapshot);
            self.replay(segment.start..middle, false)?;
            if is_last_split {
                self.replay(middle..segment.end, true)?;
                self.runner.unwind(self.budget())?;
            } else {
                let inner = self.runner.slots.clone();
                self.reverse(&inner, middle..segment.end, free - share, share)?;
            }
            segment.end = middle;
        }
        Ok(())
    }

    fn replay(&mut self, segment: Range<usize>, records: bool) -> Result<()> {
        self.trace[segment].iter().try_for_each(|entry| self.runner.run(entry.0, records))
    }
}

/// The least number of repetitions `r` with which `snapshots` snapshots cover that many shares:
/// `C(snapshots + r, r) >= shares`.
fn repetitions(snapshots: f64, shares: f64) -> f64 {
    let mut runs = 1.0;
    let mut reach = snapshots + 1.0;
    while reach < shares {
        runs += 1.0;
        reach *= (snapshots + runs) / runs;
    }
    runs
}
