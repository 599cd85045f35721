//! What expressions and operations are lowered to: lists of simple steps over numbered buffers.
//!
//! A routine is data. Hazards, fusion and grouping are all read off it, and `run` is the only code that executes it.

mod console;
mod halo;
mod host;
mod repeat;
mod run;
mod sharded;
mod sweep;
mod tree;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

pub(crate) use console::{Console, Output};
pub(crate) use host::{HostOp, read_counts};
pub(crate) use repeat::{RepeatRule, Turn};
pub(crate) use run::{Halt, Machine};
pub(crate) use sharded::ShardedLaunch;
pub(crate) use sweep::Sweep;
pub(crate) use tree::{LevelRule, Tree};
use weft_kernels::{Diagnostic, Location, Type};

use crate::array::Buffer;
use crate::device::{Device, Launch, Pass};
use crate::error::Result;

/// A buffer's position in the table that a routine runs over.
pub(crate) type Slot = usize;

/// Stands in the table for the buffers that a routine does not touch.
pub(crate) static UNUSED: LazyLock<Buffer> =
    LazyLock::new(|| Buffer::zeros(Type::BOOL, &[0]).expect("memory for an empty array"));

pub(crate) enum Step {
    Launch(Box<Launches>),
    Sharded(Box<ShardedLaunch>),
    Swap(Slot, Slot),
    /// The output is none of the inputs.
    Host {
        op: HostOp,
        inputs: Vec<Slot>,
        output: Slot,
        place: Location,
    },
    Job(Box<Job>),
    /// Faults unless the arrays have one shape.
    SameShape {
        arrays: Vec<Slot>,
        place: Location,
    },
    Print(Slot),
    /// Gives the warning the first time that the `bool` is true.
    Warn {
        condition: Slot,
        warning: Option<Box<Diagnostic>>,
    },
    /// Adds 1 to an `i64`.
    Count(Slot),
    /// Ends the run if the `bool` is true.
    Stop(Slot),
    /// Steps that only compute temporaries, and so are skipped while their inputs stay as they were at `stamp`.
    Cached {
        inputs: Vec<Slot>,
        stamp: Option<u64>,
        steps: Vec<Step>,
    },
    /// Runs when the `i64` is a multiple of the period.
    Every {
        counter: Slot,
        period: u64,
        steps: Vec<Step>,
    },
    Repeat(Box<Repeat>),
    Timed {
        meter: Arc<Mutex<Totals>>,
        steps: Vec<Step>,
    },
}

/// Work on the host that needs threads, or state of its own, or several outputs. No output is an input.
pub(crate) struct Job {
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    pub work: Box<Work>,
    pub kind: JobKind,
    pub place: Location,
}

/// What a job does, as far as a gradient must know.
#[derive(Clone, Copy)]
pub(crate) enum JobKind {
    Sort,
    /// It builds the fields of one, from `Builder::spatial_inputs`.
    HashGrid,
    Mesh,
    /// Nothing that has a derivative.
    Other,
}

type Work = dyn FnMut(&[&Buffer], &mut [&mut Buffer]) -> Result<()> + Send;

/// Launches that run as one pass.
pub(crate) struct Launches {
    pub launches: Vec<Launch>,
    /// For each launch, what a fault should add about its bindings.
    pub notes: Vec<Option<String>>,
    pub extent: Extent,
    pub writes: Vec<Slot>,
    /// The device that its operation names.
    pub device: Option<Device>,
    /// Set by `prepare`, once fusion has had its turn.
    pub pass: Option<Pass>,
}

/// A launch's shape.
#[derive(Clone, PartialEq)]
pub(crate) enum Extent {
    Fixed(Vec<usize>),
    /// Found afresh at each launch.
    Varying {
        source: ExtentSource,
        rank: usize,
        place: Location,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExtentSource {
    ShapeOf(Slot),
    LengthOf(Slot),
    /// The integers in a value.
    Counts(Slot),
}

pub(crate) struct Repeat {
    /// Two `i64`s: the most passes, and the present one.
    pub count: Slot,
    pub pass: Slot,
    pub while_true: Option<Condition>,
    pub until: Option<Condition>,
    pub body: Vec<Step>,
    pub may_run_out: bool,
    pub place: Location,
}

/// Steps that leave a `bool` in a slot.
pub(crate) struct Condition {
    pub steps: Vec<Step>,
    pub result: Slot,
    pub place: Location,
}

/// What the runs of a `Step::Timed` have cost.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub runs: u64,
    pub time: Duration,
    pub elements: u64,
    pub bytes: u64,
}

/// The slots that some steps touch, each with whether they write it.
pub(crate) type Access = BTreeMap<Slot, bool>;

impl Step {
    pub fn launch(launch: Launch, extent: Extent, note: Option<String>) -> Step {
        let bound = launch.kernel.params.iter().zip(&launch.arguments);
        let writes = bound.filter(|(param, _)| param.mutable).map(|(_, &slot)| slot).collect();
        Step::Launch(Box::new(Launches {
            launches: vec![launch],
            notes: vec![note],
            extent,
            writes,
            device: None,
            pass: None,
        }))
    }

    pub fn job(
        inputs: Vec<Slot>,
        outputs: Vec<Slot>,
        place: &Location,
        work: impl FnMut(&[&Buffer], &mut [&mut Buffer]) -> Result<()> + Send + 'static,
    ) -> Step {
        Step::Job(Box::new(Job { inputs, outputs, work: Box::new(work), kind: JobKind::Other, place: place.clone() }))
    }

    pub fn of_kind(mut self, kind: JobKind) -> Step {
        if let Step::Job(job) = &mut self {
            job.kind = kind;
        }
        self
    }

    fn add_access(&self, access: &mut Access) {
        let mut touch = |slots: &[Slot], writes: bool| {
            slots.iter().for_each(|&slot| *access.entry(slot).or_default() |= writes);
        };
        match self {
            Step::Launch(pass) => {
                pass.launches.iter().for_each(|launch| touch(&launch.arguments, false));
                touch(&pass.writes, true);
                touch(pass.extent.source().as_slice(), false);
            }
            Step::Sharded(launch) => {
                touch(&launch.reads, false);
                touch(&launch.writes, true);
            }
            Step::Swap(first, second) => touch(&[*first, *second], true),
            Step::Host { inputs, output, .. } => {
                touch(inputs, false);
                touch(&[*output], true);
            }
            Step::Job(job) => {
                touch(&job.inputs, false);
                touch(&job.outputs, true);
            }
            Step::SameShape { arrays, .. } => touch(arrays, false),
            Step::Count(slot) => touch(&[*slot], true),
            Step::Print(slot)
            | Step::Stop(slot)
            | Step::Warn { condition: slot, .. }
            | Step::Every { counter: slot, .. } => touch(&[*slot], false),
            Step::Repeat(repeat) => {
                touch(&[repeat.count], false);
                touch(&[repeat.pass], true);
                repeat.while_true.iter().chain(&repeat.until).for_each(|test| touch(&[test.result], false));
            }
            Step::Cached { .. } | Step::Timed { .. } => {}
        }
        self.nested().for_each(|step| step.add_access(access));
    }

    /// The steps directly inside this one.
    pub fn nested(&self) -> impl Iterator<Item = &Step> {
        let lists = match self {
            Step::Cached { steps, .. } | Step::Every { steps, .. } | Step::Timed { steps, .. } => {
                [Some(steps), None, None]
            }
            Step::Repeat(repeat) => [
                repeat.while_true.as_ref().map(|test| &test.steps),
                Some(&repeat.body),
                repeat.until.as_ref().map(|test| &test.steps),
            ],
            _ => [None, None, None],
        };
        lists.into_iter().flatten().flatten()
    }

    pub fn each_launch(&self, visit: &mut dyn FnMut(&Launch, &Extent)) {
        if let Step::Launch(pass) = self {
            pass.launches.iter().for_each(|launch| visit(launch, &pass.extent));
        }
        self.nested().for_each(|step| step.each_launch(visit));
    }

    /// Compiles every launch.
    pub fn prepare(&mut self, device: &Device) -> Result<()> {
        self.each_pass(&mut |pass| {
            pass.pass = Some(pass.device.as_ref().unwrap_or(device).prepare(&pass.launches, &pass.extent.expected())?);
            Ok(())
        })
    }

    /// Gives a device to every launch that has none of its own.
    pub fn place(&mut self, device: &Device) -> Result<()> {
        self.each_pass(&mut |pass| {
            pass.device.get_or_insert_with(|| device.clone());
            Ok(())
        })
    }

    fn each_pass(&mut self, visit: &mut dyn FnMut(&mut Launches) -> Result<()>) -> Result<()> {
        match self {
            Step::Launch(pass) => visit(pass),
            Step::Cached { steps, .. } | Step::Every { steps, .. } | Step::Timed { steps, .. } => {
                steps.iter_mut().try_for_each(|step| step.each_pass(visit))
            }
            Step::Repeat(repeat) => {
                let tests = repeat.while_true.iter_mut().chain(&mut repeat.until).flat_map(|test| &mut test.steps);
                tests.chain(&mut repeat.body).try_for_each(|step| step.each_pass(visit))
            }
            _ => Ok(()),
        }
    }
}

impl Launches {
    pub fn append(&mut self, next: Launches) {
        self.launches.extend(next.launches);
        self.notes.extend(next.notes);
        self.writes.extend(next.writes);
    }
}

impl Extent {
    /// The slot that a varying shape is found from.
    pub fn source(&self) -> Option<Slot> {
        let Extent::Varying { source, .. } = *self else { return None };
        let (ExtentSource::ShapeOf(slot) | ExtentSource::LengthOf(slot) | ExtentSource::Counts(slot)) = source;
        Some(slot)
    }

    /// The shape, or a large one where it is not known yet.
    pub fn expected(&self) -> Vec<usize> {
        match self {
            Extent::Fixed(shape) => shape.clone(),
            Extent::Varying { rank, .. } => vec![1 << (20 / rank.max(&1)); *rank],
        }
    }
}

pub(crate) fn access(steps: &[Step]) -> Access {
    let mut access = Access::new();
    steps.iter().for_each(|step| step.add_access(&mut access));
    access
}

/// Whether the order of two lists of steps matters.
pub(crate) fn conflict(first: &Access, second: &Access) -> bool {
    first.iter().any(|(slot, &writes)| second.get(slot).is_some_and(|&also| writes || also))
}
