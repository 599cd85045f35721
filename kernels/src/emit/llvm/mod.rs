//! IR to LLVM IR text. Each SIMD lane runs one thread, or one pass of a thread's loop.
//!
//! The function is `i32 @kernel(ptr arrays, ptr shape, i32 begin, i32 end, ptr scratch, ptr report, ptr context)`. It
//! runs the threads at the row-major positions `begin..end`, and returns 1 after a fault, else 0.
//!
//! - `arrays` has a `{ ptr, [4 x i32] }` for each parameter: its memory and its shape, which is the parameter's if it has one.
//! - `scratch` is `Module::scratch_bytes` of initialised memory, aligned to 64 bytes.
//! - `report` is `void (ptr context, ptr scratch, i32 message, i32 kind, i32 first, i32 end, i64 lanes)`. It is told of prints and of
//!   a fault, whose values lie at the start of the scratch memory: `REPORT_STRIDE` bytes each, lane by lane. `kind` is
//!   `PRINT`, `ASSERTION`, or the parameter that was indexed out of bounds, whose shape is not among the values.
//!
//! The code is safe for any kernel: it has no `nsw`, `nnan` or `ninf`, and every divisor and index is guarded.
//! Nor has it any other fast-math flag, so every body rounds as the IR says.

mod access_state;
mod adjacent;
mod analysis;
mod arithmetic;
mod assumptions;
mod atomic;
mod columns;
mod combined;
mod control;
mod counted;
mod delayed;
mod division;
mod entry;
mod estimate;
mod facts;
mod function;
mod gather;
mod hoist;
mod independent;
mod interleaved;
mod lane_loop;
mod lane_offsets;
mod load;
mod local;
mod notes;
mod overlap;
mod packed;
mod packing;
mod parameters;
mod postponed;
mod prefetch;
mod promote;
mod repeated;
mod report;
mod root;
mod run;
mod run_state;
mod shapes;
mod store;
mod tables;
mod target;
mod text;
mod totals;
mod wide_loop;
mod width;

pub use entry::emit;
pub use notes::slow_lines;
pub use packing::Packing;
pub use target::{Isa, Layout, Target};

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::access_state::{IndexList, Interleaved, LaneTask, Spill};
use self::facts::Facts;
use self::run_state::{Cells, Combined, Delayed, Overlap, Postponed, Stream, Total};
use self::shapes::{Shape, Shapes};
use self::text::{Label, Mark, Reg, Ty, Writer};
use crate::ir::{Binary, Kernel, ParamId, Value};

pub const PRINT: i32 = -1;
pub const ASSERTION: i32 = -2;
/// Room for one value in the widest vector.
pub const REPORT_STRIDE: usize = 64 * 8;

/// The first line of a module that runs one thread at a time.
pub const SCALAR_HEADING: &str = "; one thread at a time\n";

/// Faster copies of its code are not worth compiling for a kernel of more instructions than this.
const LARGEST_WITH_COPIES: usize = 2500;

pub struct Module {
    pub text: String,
    pub scratch_bytes: usize,
}

/// How a loop whose passes are independent runs.
enum Passes {
    /// One in each lane, with the operation that gathers each carried value.
    SideBySide(Vec<Binary>),
    /// In order, with the bounds of their linear indices checked ahead.
    OneByOne,
}

/// By the loops' counters.
type WideLoops = FxHashMap<Value, Passes>;

/// Writes one body of a kernel: the code for one vector of threads.
struct Emitter<'a> {
    kernel: &'a Kernel,
    facts: &'a Facts<'a>,
    target: Target,
    wide_loops: &'a WideLoops,
    out: &'a mut Writer,
    lanes: usize,
    shapes: Rc<Shapes>,
    /// The shapes that most vectors are likely to have.
    likely: Rc<Shapes>,
    /// Whether this body does most of the work, and so is worth longer code.
    is_hot: bool,
    /// A vector for each value that varies, and the first lane's scalar for the others.
    values: Vec<Option<Reg>>,
    /// The values that were defined ahead of the body, and do not change in it.
    ready: FxHashSet<Value>,
    /// The lanes that are running, unless all are. Wherever code could tell, at least one is.
    mask: Option<Reg>,
    /// No lane from this one on is running.
    lanes_in_use: Reg,
    /// The row-major position of the first lane's thread.
    first_thread: Reg,
    /// One past the position of the last lane's thread.
    end_thread: Reg,
    /// The thread's index along each axis.
    thread: Vec<Reg>,
    /// Where a fault goes instead of being reported: to code that will meet it again.
    on_fault: Option<Label>,

    /// The indices that the open blocks have checked against an axis of an array.
    checked: Vec<(ParamId, usize, Value)>,
    /// For each element that varies, the part of its position that does not.
    origins: FxHashMap<Value, Reg>,
    /// By their registers, varying indices of which it is known at run time whether they are linear after all.
    linear_indices: FxHashMap<Rc<str>, Reg>,
    /// By their registers, vectors of indices that were loaded whole from an array that does not change.
    index_lists: FxHashMap<Rc<str>, IndexList>,
    /// The sums of the current block that wait for one loop over the lanes.
    deferred: Vec<LaneTask>,
    /// The offsets that the open blocks have put in scratch memory.
    spilled: Vec<Spill>,
    interleaved: Interleaved,

    /// In a run, how many lanes lie between its start and the first lane.
    progress: Option<Reg>,
    /// The hoisted values as they are at its start.
    starts: FxHashMap<Value, Reg>,
    cells: Option<Cells>,
    overlap: Option<Overlap>,
    /// In a run of threads, the place ahead of its loop.
    run_start: Option<Mark>,
    /// What it prefetches for each vector.
    streams: Vec<Stream>,
    /// The sums that wait for its end.
    postponed: Vec<Postponed>,
    /// And those that are added up in registers first.
    combined: Vec<Combined>,
    totals: Vec<Total>,
    delayed: Vec<Delayed>,
}

impl<'a> Emitter<'a> {
    fn new(
        facts: &'a Facts<'a>,
        target: Target,
        wide_loops: &'a WideLoops,
        out: &'a mut Writer,
        [shapes, likely]: [Rc<Shapes>; 2],
        lanes: usize,
    ) -> Emitter<'a> {
        Emitter {
            kernel: facts.kernel,
            facts,
            target,
            wide_loops,
            out,
            lanes,
            shapes,
            likely,
            is_hot: true,
            values: vec![None; facts.kernel.values.len()],
            ready: FxHashSet::default(),
            mask: None,
            lanes_in_use: Reg::integer(Ty::I32, lanes as i64),
            first_thread: Reg::zero(Ty::I32),
            end_thread: Reg::zero(Ty::I32),
            thread: Vec::new(),
            on_fault: None,
            checked: Vec::new(),
            origins: FxHashMap::default(),
            linear_indices: FxHashMap::default(),
            index_lists: FxHashMap::default(),
            deferred: Vec::new(),
            spilled: Vec::new(),
            interleaved: Interleaved::default(),
            progress: None,
            starts: FxHashMap::default(),
            cells: None,
            overlap: None,
            run_start: None,
            streams: Vec::new(),
            postponed: Vec::new(),
            combined: Vec::new(),
            totals: Vec::new(),
            delayed: Vec::new(),
        }
    }

    fn shape(&self, value: Value) -> Shape {
        self.shapes.of(value)
    }

    /// The value as it is held: a vector if it varies, else the first lane's scalar.
    fn held(&self, value: Value) -> Reg {
        match self.kernel.constant(value) {
            Some(bits) => Reg::constant(self.kernel.ty(value), bits),
            None => self.values[value.index()].clone().expect("a value is emitted before it is used"),
        }
    }

    fn vector(&mut self, value: Value) -> Reg {
        self.spread(self.held(value), self.shape(value))
    }

    /// All the lanes of a value that is held in that shape.
    fn spread(&mut self, held: Reg, shape: Shape) -> Reg {
        match (shape, &self.cells) {
            (Shape::Varying, _) => held,
            (Shape::Linear(stride), Some(cells)) if stride != 0 => {
                let (first, steps) =
                    (self.out.splat(&held, self.lanes), self.out.binary_with("mul", &cells.ramp, stride));
                self.out.binary("add", &first, &steps)
            }
            (Shape::Linear(stride), _) => self.out.ramp_from(&held, self.lanes, stride),
        }
    }

    /// The value in the form that something of that shape is held in.
    fn shaped(&mut self, value: Value, shape: Shape) -> Reg {
        if shape == Shape::Varying { self.vector(value) } else { self.held(value) }
    }

    fn held_type(&self, value: Value) -> Ty {
        let ty = Ty::of(self.kernel.ty(value));
        if self.shape(value) == Shape::Varying { ty.with_lanes(self.lanes) } else { ty }
    }

    fn define(&mut self, value: Value, reg: Reg) {
        self.values[value.index()] = Some(reg);
    }

    fn running(&self) -> Reg {
        self.mask.clone().unwrap_or_else(|| Reg::integer(Ty::BOOL.with_lanes(self.lanes), 1))
    }

    /// The running lanes in which a condition holds.
    fn among_running(&mut self, condition: &Reg) -> Reg {
        match self.mask.clone() {
            Some(mask) => self.out.binary("and", &mask, condition),
            None => condition.clone(),
        }
    }

    /// Whether a condition, scalar or not, holds in no running lane.
    fn in_none(&mut self, condition: &Reg) -> Reg {
        if condition.ty.lanes == 0 {
            return self.out.not(condition);
        }
        let lanes = self.among_running(condition);
        let bits = self.out.mask_bits(&lanes);
        self.out.compare_with("eq", &bits, 0)
    }

    /// What `usual` gives if the condition holds, and else what `other` does.
    fn either_way(
        &mut self,
        condition: &Reg,
        usual: impl FnOnce(&mut Self) -> Vec<Reg>,
        other: impl FnOnce(&mut Self) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let [if_usual, done] = self.out.labels();
        let spilled = self.spilled.len();
        self.out.jump_likely(condition, if_usual);
        let variables: Vec<_> = other(self).iter().map(|reg| self.out.variable(reg)).collect();
        self.spilled.truncate(spilled);
        self.out.jump(done);
        self.out.start(if_usual);
        usual(self).iter().zip(&variables).for_each(|(reg, variable)| self.out.set(variable, reg));
        self.spilled.truncate(spilled);
        self.out.enter(done);
        variables.iter().map(|variable| self.out.get(variable)).collect()
    }
}
