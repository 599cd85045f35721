//! Runs steps.

use std::fmt::Write;
use std::sync::PoisonError;
use std::time::Instant;

use weft_kernels::{Diagnostic, Location, Scalar};

use super::host::read_counts;
use super::sharded::{Ahead, ShardedLaunch};
use super::{Condition, Extent, ExtentSource, HostOp, Job, Launches, Output, Repeat, Slot, Step, Totals, Turn};
use crate::array::{Buffer, element_count};
use crate::device::Operand;
use crate::error::{Error, ErrorKind};

/// Why a routine ended early.
pub(crate) enum Halt {
    Stopped,
    Failed(Error),
}

/// The buffers that steps run over. Every slot that they write holds an `Operand::Write`.
pub(crate) struct Machine<'a, 'b> {
    pub table: &'a mut [Operand<'b>],
    /// For each slot, a number that grows whenever its buffer changes.
    pub versions: &'a mut [u64],
    pub output: &'a mut Output,
    /// Room for a launch shape that varies.
    pub shape: &'a mut Vec<usize>,
    /// Counts the launches inside a `Step::Timed`.
    pub totals: Option<Totals>,
}

impl Machine<'_, '_> {
    pub fn run(&mut self, steps: &mut [Step]) -> Result<(), Halt> {
        for step in steps {
            match step {
                Step::Launch(pass) => self.launch(pass, 1).map_err(|(_, halt)| halt)?,
                Step::Count(slot) => self.set_integer(*slot, self.integer(*slot) + 1),
                _ => self.run_other(step)?,
            }
        }
        Ok(())
    }

    /// Kept out of `run`, whose loop is the whole cost of a tiny step.
    #[inline(never)]
    fn run_other(&mut self, step: &mut Step) -> Result<(), Halt> {
        match step {
            Step::Launch(_) | Step::Count(_) => self.run(std::slice::from_mut(step))?,
            Step::Sharded(launch) => self.sharded(launch, None)?,
            Step::Swap(first, second) => {
                if let Ok([Operand::Write(a), Operand::Write(b)]) = self.table.get_disjoint_mut([*first, *second]) {
                    std::mem::swap::<Buffer>(a, b);
                }
                self.versions[*first] += 1;
                self.versions[*second] += 1;
            }
            Step::Host { op, inputs, output, place } => {
                self.host(*op, inputs, *output).map_err(|error| fault_at(error, place))?;
            }
            Step::Job(job) => self.job(job).map_err(|error| fault_at(error, &job.place))?,
            Step::SameShape { arrays, place } => {
                let shape = self.buffer(arrays[0]).whole_shape();
                if let Some(other) =
                    arrays.iter().map(|&slot| self.buffer(slot).whole_shape()).find(|other| *other != shape)
                {
                    return Err(fault(Diagnostic::error(format!("the shapes {shape:?} and {other:?} differ")), place));
                }
            }
            Step::Print(slot) => {
                self.buffer(*slot).fetch().and_then(|()| self.output.catch_up()).map_err(Halt::Failed)?;
                let _ = writeln!(self.output.printed, "{}", self.table[*slot].buffer());
                self.output.pass_on();
            }
            Step::Warn { condition, warning } => {
                if let Some(warning) = warning.take_if(|_| self.is_true(*condition)) {
                    self.output.warnings.push(warning.to_string());
                    self.output.pass_on();
                }
            }
            Step::Stop(condition) if self.is_true(*condition) => return Err(Halt::Stopped),
            Step::Stop(_) => {}
            Step::Cached { inputs, stamp, steps } => {
                let now = Some(inputs.iter().map(|&slot| self.versions[slot]).sum());
                if *stamp != now {
                    self.run(steps)?;
                    *stamp = now;
                }
            }
            Step::Every { counter, period, steps } => {
                if (self.integer(*counter) as u64).is_multiple_of(*period) {
                    self.run(steps)?;
                }
            }
            Step::Repeat(repeat) => self.repeat(repeat)?,
            Step::Timed { meter, steps } => {
                let mut totals = meter.lock().unwrap_or_else(PoisonError::into_inner);
                let (outer, start) = (self.totals.replace(*totals), Instant::now());
                let result = self.run(steps).and_then(|()| self.output.catch_up().map_err(Halt::Failed));
                *totals = std::mem::replace(&mut self.totals, outer).unwrap_or_default();
                totals.time += start.elapsed();
                totals.runs += 1;
                result?;
            }
        }
        Ok(())
    }

    /// A failure comes with the round that it happened in.
    #[inline]
    pub(super) fn launch(&mut self, step: &mut Launches, rounds: usize) -> Result<(), (usize, Halt)> {
        let shape = match &step.extent {
            Extent::Fixed(shape) => shape,
            Extent::Varying { source, place, .. } => {
                self.find_shape(*source).map_err(|error| (0, fault_at(error, place)))?;
                &*self.shape
            }
        };
        let pass = step.pass.as_mut().expect("steps are prepared before they run");
        let result = pass.run(shape, rounds, self.table, &step.notes, &mut self.output.printed);
        if let Some(totals) = &mut self.totals {
            count(totals, step, shape, self.table);
        }
        step.writes.iter().for_each(|&slot| self.versions[slot] += 1);
        self.output.pass_on();
        result.map_err(|fault| {
            let error = match &step.notes[fault.launch % step.notes.len()] {
                Some(note) => fault.error.map(|error| error.note(note)),
                None => fault.error,
            };
            (fault.launch / step.notes.len(), Halt::Failed(error))
        })
    }

    pub(super) fn sharded(&mut self, launch: &mut ShardedLaunch, ahead: Option<Ahead>) -> Result<(), Halt> {
        launch.writes.iter().for_each(|&slot| self.versions[slot] += 1);
        launch.run(self.table, ahead).map_err(|error| fault_at(error, &launch.place))
    }

    fn find_shape(&mut self, source: ExtentSource) -> Result<(), Error> {
        self.shape.clear();
        match source {
            ExtentSource::ShapeOf(slot) => self.shape.extend(self.table[slot].buffer().shape()),
            ExtentSource::LengthOf(slot) => self.shape.push(self.table[slot].buffer().len()),
            ExtentSource::Counts(slot) => read_counts(self.table[slot].buffer(), self.shape)?,
        }
        element_count(self.shape).map(drop)
    }

    fn host(&mut self, op: HostOp, inputs: &[Slot], output: Slot) -> Result<(), Error> {
        let (before, [Operand::Write(target), after @ ..]) = self.table.split_at_mut(output) else {
            unreachable!("a step's output is borrowed for writing");
        };
        let (before, after) = (&*before, &*after);
        self.versions[output] += 1;
        let input = |index: usize| before.get(inputs[index]).unwrap_or_else(|| &after[inputs[index] - output - 1]);
        op.run(|index| input(index).buffer(), target)
    }

    fn job(&mut self, job: &mut Job) -> Result<(), Error> {
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        let position = |slots: &[Slot], slot: Slot| slots.iter().position(|&listed| listed == slot);
        for (slot, operand) in self.table.iter_mut().enumerate() {
            match (position(&job.outputs, slot), operand) {
                (Some(position), Operand::Write(buffer)) => outputs.push((position, &mut **buffer)),
                (_, operand) if job.inputs.contains(&slot) => inputs.push((slot, Operand::buffer(operand))),
                _ => {}
            }
        }
        job.outputs.iter().for_each(|&slot| self.versions[slot] += 1);
        outputs.sort_unstable_by_key(|(position, _)| *position);
        let input = |slot: &Slot| inputs.iter().find(|(held, _)| held == slot).map(|(_, buffer)| *buffer);
        let inputs: Vec<_> = job.inputs.iter().filter_map(input).collect();
        (job.work)(&inputs, &mut outputs.into_iter().map(|(_, buffer)| buffer).collect::<Vec<_>>())
    }

    fn repeat(&mut self, repeat: &mut Repeat) -> Result<(), Halt> {
        repeat.rule().run(self.integer(repeat.count), |turn| match turn {
            Turn::Begin(pass) => {
                self.set_integer(repeat.pass, pass);
                Ok(None)
            }
            Turn::While => self.test(&mut repeat.while_true),
            Turn::Body => self.run(&mut repeat.body).map(|()| None),
            Turn::Until => self.test(&mut repeat.until),
        })
    }

    fn test(&mut self, condition: &mut Option<Condition>) -> Result<Option<bool>, Halt> {
        let Some(condition) = condition else { return Ok(None) };
        self.run(&mut condition.steps)?;
        Ok(Some(self.is_true(condition.result)))
    }

    fn buffer(&self, slot: Slot) -> &Buffer {
        self.table[slot].buffer()
    }

    fn is_true(&self, slot: Slot) -> bool {
        self.buffer(slot).bytes()[0] != 0
    }

    #[inline]
    pub(super) fn integer(&self, slot: Slot) -> i64 {
        Scalar::I64.read(self.buffer(slot).bytes()) as i64
    }

    #[inline]
    pub(super) fn set_integer(&mut self, slot: Slot, value: i64) {
        if let Operand::Write(buffer) = &mut self.table[slot] {
            buffer.bytes_mut().copy_from_slice(&value.to_le_bytes());
        }
        self.versions[slot] += 1;
    }
}

#[cold]
fn count(totals: &mut Totals, step: &Launches, shape: &[usize], table: &[Operand<'_>]) {
    let mut slots: Vec<Slot> = step.launches.iter().flat_map(|launch| &launch.arguments).copied().collect();
    slots.sort_unstable();
    slots.dedup();
    let buffers = slots.into_iter().map(|slot| table[slot].buffer());
    totals.bytes += buffers.map(|buffer| (buffer.len() * buffer.element_size()) as u64).sum::<u64>();
    totals.elements += element_count(shape).unwrap_or(0) as u64;
}

fn fault(error: Diagnostic, place: &Location) -> Halt {
    Halt::Failed(Error::new(ErrorKind::Fault, error.at(place.clone())))
}

/// A bad value is a fault when it turns up during a run.
fn fault_at(error: Error, place: &Location) -> Halt {
    Halt::Failed(error.map(|error| error.at(place.clone())).change_kind(ErrorKind::Invalid, ErrorKind::Fault))
}
