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
    /// It may run many times in a row, as a step does.
    pub body: Block,
    /// How those runs can be blocked in time.
    pub blocking: Option<Blocking>,
    /// The slot that is read after a run.
    pub result: Option<Slot>,
}

pub(crate) type Block = Vec<Instruction>;

#[derive(Clone)]
pub(crate) struct Instruction {
    pub kind: Kind,
    pub origin: Origin,
    /// Where the executor keeps what it has compiled for this instruction. It is set when that is done.
    pub number: usize,
}

/// Where an instruction came from.
#[derive(Clone)]
pub(crate) struct Origin {
    pub place: Location,
    /// What a fault adds: the calls of procedures that led here.
    pub note: Option<Arc<str>>,
    /// Its row in a profile.
    pub label: Option<Arc<Label>>,
    /// Counts the stage's entries, once for each entity that they run on. A system starts only where this changes.
    pub entry: usize,
}

/// Instructions that share one of these, by address, are timed together.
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
    /// For each launch, what a fault should add about its bindings and its callers.
    pub notes: Vec<Option<String>>,
    pub extent: Extent,
    /// The device that its entry names.
    pub device: Option<Device>,
    /// Whether it does nothing but copy its second argument to its first.
    pub is_copy: bool,
    /// If its first launch is the first level of a reduction of whole arrays: how many consecutive elements each block of its
    /// threads reads. It reads no others.
    pub reduced_block: Option<usize>,
    /// The shape to choose code for, if not that of the extent.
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
    /// Found afresh at each launch.
    Varying {
        source: ExtentSource,
        rank: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ExtentSource {
    ShapeOf(Slot),
    LengthOf(Slot),
    /// The integers in a value.
    Counts(Slot),
}

/// This shard's part of launches over sharded arrays.
#[derive(Clone)]
pub(crate) struct Sharded {
    /// One for each launch.
    pub kernels: Vec<ShardedKernel>,
    pub division: Division,
    /// The launch's axis that is divided, this shard's threads along it, and those of them that need no halo.
    pub axis: Option<usize>,
    pub threads: Range<usize>,
    pub interior: Option<Range<usize>>,
    /// An `i32` that the kernels take last: the index of the first thread.
    pub first: Slot,
    pub halos_read: Vec<Slot>,
    /// Each with how writes outside this shard's rows reach the others, if there may be any.
    pub written: Vec<(Slot, Option<Merge>)>,
}

#[derive(Clone)]
pub(crate) struct ShardedKernel {
    /// The kernel with its indices shifted into this shard's slabs.
    pub localised: Arc<Localised>,
    pub windows: Vec<Option<Window>>,
}

/// No output is an input.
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
    /// Whether any of these has changed since the block last ran. It only computes temporaries from them.
    Changed(Vec<Slot>),
}

#[derive(Clone)]
pub(crate) struct Loop {
    /// Two `i64`s: the most iterations, which it is a fault to be negative, and the present one, from 0.
    pub limit: Slot,
    pub counter: Slot,
    /// Tested before each iteration, and after each.
    pub while_true: Option<Test>,
    pub until: Option<Test>,
    pub body: Block,
    /// Whether the limit may be reached before a test ends the loop. If there is a test, that is otherwise a fault.
    pub may_run_out: bool,
    pub blocking: Option<Blocking>,
}

/// Instructions that leave a `bool` in a slot.
#[derive(Clone)]
pub(crate) struct Test {
    pub code: Block,
    pub result: Slot,
    pub place: Location,
}

/// How several iterations can share one trip through memory.
#[derive(Clone)]
pub(crate) enum Blocking {
    /// An iteration is one fused group whose threads never meet, so each chunk of threads goes through them all. If
    /// its values vary, those of all the iterations are worked out first.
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

    /// Whether it, or anything inside it, passes the test.
    pub fn any(&self, test: &dyn Fn(&Instruction) -> bool) -> bool {
        test(self) || self.blocks().flatten().any(|inner| inner.any(test))
    }

    /// Whether it launches a fixed number of threads other than one.
    pub fn is_wide_launch(&self) -> bool {
        matches!(&self.kind, Kind::Launch(Launches { extent: Extent::Fixed(shape), .. }) if shape.iter().any(|&dim| dim != 1))
    }

    /// Whether it is an `if` that runs at every so many steps.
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
