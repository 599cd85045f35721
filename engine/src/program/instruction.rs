//! Programs and their instructions.

use std::ops::Range;
use std::sync::Arc;

use weft_kernels::passes::shard::{Division, Localised, Merge, Window};
use weft_kernels::{Diagnostic, Location};

use super::operation::Operation;
use super::slot::{Slot, SlotInfo};
use crate::device::{Device, Launch, Skew};

#[derive(Clone)]
pub(crate) struct Program {
    pub slots: Vec<SlotInfo>,
    /// May run many times in a row, as a time step does.
    pub body: Block,
    /// The temporal blocking of consecutive runs of the body, if there is any.
    pub blocking: Option<Blocking>,
    /// The slot that is read after a run.
    pub result: Option<Slot>,
}

pub(crate) type Block = Vec<Instruction>;

#[derive(Clone)]
pub(crate) struct Instruction {
    pub kind: Kind,
    pub origin: Origin,
    /// An index into the executor's compiled code, assigned when the instruction is compiled.
    pub number: usize,
}

/// Where an instruction came from.
#[derive(Clone)]
pub(crate) struct Origin {
    pub location: Location,
    /// A note for error messages: the procedure calls that led here.
    pub note: Option<Arc<str>>,
    /// Its row in a profile.
    pub label: Option<Arc<Label>>,
    /// The number of the stage's entry that it came from. An entry gets a number for each entity that it runs on. An
    /// ECS system can start only where this number changes.
    pub entry: usize,
}

/// A row of a profile. Instructions that point to the same `Label` are timed together.
pub(crate) struct Label {
    /// Such as `drift` or `set heat`.
    pub name: String,
    pub entity: Option<String>,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Launch(Launches),
    Call(Call),
    Swap(Slot, Slot),
    /// Adds 1 to an `i64`.
    Count(Slot),
    /// Ends the run if the `bool` is true.
    Stop(Slot),
    If(If),
    Loop(Box<Loop>),
}

/// One launch, or a fused group of them.
#[derive(Clone)]
pub(crate) struct Launches {
    pub launches: Vec<Launch>,
    /// For each launch, a note about its bindings and callers, to add to a fault's message.
    pub notes: Vec<Option<String>>,
    pub extent: Extent,
    /// The device that its entry asks for, if any.
    pub device: Option<Device>,
    /// Whether it does nothing but copy its second argument to its first.
    pub is_copy: bool,
    /// Set if the first launch is the first level of a reduction of whole arrays. Each block of its threads then reads
    /// this many consecutive elements, and no others.
    pub reduced_block: Option<usize>,
    /// The launch shape to optimise the code for, if that differs from the extent.
    pub tuned_for: Option<Vec<usize>>,
    /// The labels of the launches after the first.
    pub fused_labels: Vec<Arc<Label>>,
    /// Why it is not fused with the launch before it.
    pub obstacle: Option<String>,
    pub sharded: Option<Arc<Sharded>>,
}

/// A launch's shape.
#[derive(Clone, PartialEq)]
pub(crate) enum Extent {
    Fixed(Vec<usize>),
    /// Computed again for each launch.
    Varying {
        source: ExtentSource,
        rank: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExtentSource {
    ShapeOf(Slot),
    LengthOf(Slot),
    /// The dimensions are the integers in this slot.
    Counts(Slot),
}

/// This shard's part of launches over sharded arrays.
#[derive(Clone)]
pub(crate) struct Sharded {
    /// One for each launch.
    pub kernels: Vec<ShardedKernel>,
    pub division: Division,
    /// The launch's axis that is divided among shards, this shard's threads along it, and those of them that need no
    /// halo.
    pub axis: Option<usize>,
    pub threads: Range<usize>,
    pub interior: Option<Range<usize>>,
    /// The kernels' last argument: an `i32` with the index of this shard's first thread.
    pub first: Slot,
    pub halos_read: Vec<Slot>,
    /// The slots written. One that may be written outside this shard's rows comes with how to merge those writes.
    pub written: Vec<(Slot, Option<Merge>)>,
}

#[derive(Clone)]
pub(crate) struct ShardedKernel {
    /// The kernel with its indices shifted into this shard's slabs.
    pub localised: Arc<Localised>,
    pub windows: Vec<Option<Window>>,
}

/// A call of an operation. No slot is both an input and an output.
#[derive(Clone)]
pub(crate) struct Call {
    pub operation: Arc<dyn Operation>,
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
}

#[derive(Clone)]
pub(crate) struct If {
    pub condition: Condition,
    pub then: Block,
    pub otherwise: Block,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Condition {
    /// A `bool`.
    True(Slot),
    False(Slot),
    /// Whether the `i64` is a multiple of the period.
    Every {
        counter: Slot,
        period: u64,
    },
    /// Whether any of these slots has changed since the block last ran. The block only computes temporaries from them,
    /// so this caches its results.
    Changed(Vec<Slot>),
}

#[derive(Clone)]
pub(crate) struct Loop {
    /// Two `i64` slots: the maximum number of iterations, and the current iteration, from 0. A negative limit is a
    /// fault.
    pub limit: Slot,
    pub counter: Slot,
    /// `while_true` is tested before each iteration, and `until` after each.
    pub while_true: Option<Test>,
    pub until: Option<Test>,
    pub body: Block,
    /// Whether a loop with a test may reach its limit before the test ends it. If not, that is a fault.
    pub may_run_out: bool,
    pub blocking: Option<Blocking>,
}

/// Instructions that leave a `bool` in a slot.
#[derive(Clone)]
pub(crate) struct Test {
    pub code: Block,
    pub result: Slot,
    pub location: Location,
}

/// A kind of temporal blocking: running several iterations on part of the data while that part is in the cache.
#[derive(Clone)]
pub(crate) enum Blocking {
    /// An iteration is one fused group whose threads are independent, so each chunk of threads runs all the iterations.
    /// If scalar arguments vary, their values for all the iterations are computed first.
    Pointwise {
        values_vary: bool,
    },
    Skewed(Arc<Skew>),
}

impl Program {
    pub fn add_slot(&mut self, info: SlotInfo) -> Slot {
        self.slots.push(info);
        self.slots.len() - 1
    }
}

impl Instruction {
    pub fn new(kind: Kind, origin: Origin) -> Instruction {
        Instruction { kind, origin, number: 0 }
    }

    /// The blocks directly inside it, in the order that they run.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = &Block> {
        let blocks = match &self.kind {
            Kind::If(branch) => [Some(&branch.then), Some(&branch.otherwise), None],
            Kind::Loop(it) => [
                it.while_true.as_ref().map(|test| &test.code),
                Some(&it.body),
                it.until.as_ref().map(|test| &test.code),
            ],
            _ => [None, None, None],
        };
        blocks.into_iter().flatten()
    }

    pub fn blocks_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Block> {
        let blocks = match &mut self.kind {
            Kind::If(branch) => [Some(&mut branch.then), Some(&mut branch.otherwise), None],
            Kind::Loop(it) => [
                it.while_true.as_mut().map(|test| &mut test.code),
                Some(&mut it.body),
                it.until.as_mut().map(|test| &mut test.code),
            ],
            _ => [None, None, None],
        };
        blocks.into_iter().flatten()
    }

    /// Whether the predicate holds for this instruction or any nested one.
    pub fn any(&self, test: &dyn Fn(&Instruction) -> bool) -> bool {
        test(self) || self.blocks().flatten().any(|inner| inner.any(test))
    }

    /// Whether it launches a fixed number of threads other than one.
    pub fn is_wide_launch(&self) -> bool {
        matches!(&self.kind, Kind::Launch(Launches { extent: Extent::Fixed(shape), .. }) if shape.iter().any(|&dim| dim != 1))
    }

    /// Whether it is an `if` that runs once every `period` steps.
    pub fn is_periodic(&self) -> bool {
        matches!(self.kind, Kind::If(If { condition: Condition::Every { .. }, .. }))
    }
}

/// Visits each instruction, before those inside it.
pub(crate) fn walk<'a>(block: &'a [Instruction], visit: &mut dyn FnMut(&'a Instruction)) {
    for instruction in block {
        visit(instruction);
        instruction.blocks().for_each(|block| walk(block, visit));
    }
}

pub(crate) fn walk_mut(block: &mut [Instruction], visit: &mut dyn FnMut(&mut Instruction)) {
    for instruction in block {
        visit(instruction);
        instruction.blocks_mut().for_each(|block| walk_mut(block, visit));
    }
}

impl Kind {
    pub fn call(operation: impl Operation, inputs: Vec<Slot>, outputs: Vec<Slot>) -> Kind {
        Kind::Call(Call { operation: Arc::new(operation), inputs, outputs })
    }

    pub fn launch(launch: Launch, extent: Extent, note: Option<String>) -> Kind {
        Kind::Launch(Launches::new(launch, extent, note))
    }

    /// An `if` without an `else`.
    pub fn when(condition: Condition, then: Block) -> Kind {
        Kind::If(If { condition, then, otherwise: Vec::new() })
    }
}

impl Launches {
    pub fn new(launch: Launch, extent: Extent, note: Option<String>) -> Launches {
        Launches {
            launches: vec![launch],
            notes: vec![note],
            extent,
            device: None,
            is_copy: false,
            reduced_block: None,
            tuned_for: None,
            fused_labels: Vec::new(),
            obstacle: None,
            sharded: None,
        }
    }

    pub fn prints(&self) -> bool {
        let prints = |op: &weft_kernels::ir::Op| matches!(op, weft_kernels::ir::Op::Print(..));
        self.launches.iter().any(|launch| launch.kernel.body.any(&prints))
    }
}

impl Extent {
    /// The slot that a varying shape is computed from.
    pub fn source(&self) -> Option<Slot> {
        let Extent::Varying { source, .. } = *self else { return None };
        let (ExtentSource::ShapeOf(slot) | ExtentSource::LengthOf(slot) | ExtentSource::Counts(slot)) = source;
        Some(slot)
    }

    /// The shape, or a large placeholder if it is not known before the run.
    pub fn expected(&self) -> Vec<usize> {
        match self {
            Extent::Fixed(shape) => shape.clone(),
            Extent::Varying { rank, .. } => vec![1 << (20 / rank.max(&1)); *rank],
        }
    }
}

impl Loop {
    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.while_true.iter().chain(&self.until)
    }

    pub fn negative(limit: i64) -> Diagnostic {
        Diagnostic::error(format!("cannot repeat {limit} times"))
    }

    pub fn ran_out(limit: i64) -> Diagnostic {
        Diagnostic::error(format!("`repeat` ran out of its {limit} passes before its condition ended it"))
            .help("allow more passes, or set `may_run_out = true` if stopping here is fine")
    }
}
