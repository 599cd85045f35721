//! The LLVM back end, which emits LLVM IR as text. Each SIMD lane runs one thread, or one iteration of a thread's loop.
//!
//! A kernel has two bodies. The *general* body has masks and bounds checks. The *interior* body has neither, and runs
//! the consecutive threads (a *run*) for which scalar code has shown that every clamp, wrap and check keeps its
//! outcome.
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
//! The code is safe for any kernel: it has no `nsw`, `nnan` or `ninf`, and every divisor and index is guarded. It has
//! no other fast-math flag either, so every body rounds as the IR specifies.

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
mod store;
mod tables;
mod target;
mod text;
mod totals;
mod uniformity;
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
use self::text::{Label, Mark, Reg, Ty, Writer};
use self::uniformity::{Uniformities, Uniformity};
use crate::ir::{Binary, Kernel, ParamId, Value};

pub const PRINT: i32 = -1;
pub const ASSERTION: i32 = -2;
/// Room for one value in the widest vector.
pub const REPORT_STRIDE: usize = 64 * 8;

/// The first line of a module that runs one thread at a time.
pub const SCALAR_HEADING: &str = "; one thread at a time\n";

/// For a kernel with more instructions than this, specialised copies of its code are not worth compiling.
const LARGEST_WITH_COPIES: usize = 2500;

pub struct Module {
    pub text: String,
    pub scratch_bytes: usize,
}

/// How a loop with independent iterations runs.
enum Iterations {
    /// One iteration per lane, with the reduction operation of each carried value.
    SideBySide(Vec<Binary>),
    /// In order, with the bounds of the linear indices checked beforehand.
    OneByOne,
}

/// Keyed by each loop's counter.
type WideLoops = FxHashMap<Value, Iterations>;

/// Writes one body of a kernel: the code for one vector of threads.
struct Emitter<'a> {
    kernel: &'a Kernel,
    facts: &'a Facts<'a>,
    target: Target,
    wide_loops: &'a WideLoops,
    out: &'a mut Writer,
    lanes: usize,
    uniformities: Rc<Uniformities>,
    /// The uniformity that most vectors are likely to have.
    likely: Rc<Uniformities>,
    /// Whether this body does most of the work, and so is worth longer code.
    is_hot: bool,
    /// A vector for each varying value, and the first lane's scalar for the others.
    values: Vec<Option<Reg>>,
    /// The values that were defined ahead of the body, and do not change in it.
    ready: FxHashSet<Value>,
    /// The active lanes, or `None` if all are. Wherever it would make a difference, at least one is active.
    mask: Option<Reg>,
    /// No lane from this one on is active.
    lanes_in_use: Reg,
    /// The row-major position of the first lane's thread.
    first_thread: Reg,
    /// One past the position of the last lane's thread.
    end_thread: Reg,
    /// The thread's index along each axis.
    thread: Vec<Reg>,
    /// If set, a fault is not reported, but jumps here, to code that will hit it again.
    on_fault: Option<Label>,

    /// The indices that the enclosing blocks have checked against an axis of an array.
    checked: Vec<(ParamId, usize, Value)>,
    /// For each varying element, the uniform part of its position.
    origins: FxHashMap<Value, Reg>,
    /// For some varying indices, by register: a run-time flag for whether they turn out to be linear.
    linear_indices: FxHashMap<Rc<str>, Reg>,
    /// By register, the vectors of indices that were loaded whole from an array that does not change.
    index_lists: FxHashMap<Rc<str>, IndexList>,
    /// The current block's sums that are deferred, so that they can share one loop over the lanes.
    deferred: Vec<LaneTask>,
    /// The offsets that the enclosing blocks have put in scratch memory.
    spilled: Vec<Spill>,
    interleaved: Interleaved,

    /// In a run, the number of lanes from its start to the first lane of the current vector.
    progress: Option<Reg>,
    /// The hoisted values at the start of the run.
    starts: FxHashMap<Value, Reg>,
    cells: Option<Cells>,
    overlap: Option<Overlap>,
    /// In a run of threads, the point in the code just before its loop.
    run_start: Option<Mark>,
    /// What the run prefetches for each vector.
    streams: Vec<Stream>,
    /// The sums that are postponed until the end of the run.
    postponed: Vec<Postponed>,
    /// The sums that are added up in registers first.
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
        [uniformities, likely]: [Rc<Uniformities>; 2],
        lanes: usize,
    ) -> Emitter<'a> {
        Emitter {
            kernel: facts.kernel,
            facts,
            target,
            wide_loops,
            out,
            lanes,
            uniformities,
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

    fn uniformity(&self, value: Value) -> Uniformity {
        self.uniformities.of(value)
    }

    /// The value as it is held: a vector if it is varying, and otherwise the first lane's scalar.
    fn held(&self, value: Value) -> Reg {
        match self.kernel.constant(value) {
            Some(bits) => Reg::constant(self.kernel.ty(value), bits),
            None => self.values[value.index()].clone().expect("a value is emitted before it is used"),
        }
    }

    fn vector(&mut self, value: Value) -> Reg {
        self.spread(self.held(value), self.uniformity(value))
    }

    /// All the lanes of a value that is held with that uniformity.
    fn spread(&mut self, held: Reg, uniformity: Uniformity) -> Reg {
        match (uniformity, &self.cells) {
            (Uniformity::Varying, _) => held,
            (Uniformity::Linear(stride), Some(cells)) if stride != 0 => {
                let first = self.out.splat(&held, self.lanes);
                let steps = self.out.binary_with("mul", &cells.ramp, stride);
                self.out.binary("add", &first, &steps)
            }
            (Uniformity::Linear(stride), _) => self.out.ramp_from(&held, self.lanes, stride),
        }
    }

    /// The value in the form for that uniformity: a vector if `uniformity` is varying, and otherwise as it is held.
    fn with_uniformity(&mut self, value: Value, uniformity: Uniformity) -> Reg {
        if uniformity == Uniformity::Varying { self.vector(value) } else { self.held(value) }
    }

    fn held_type(&self, value: Value) -> Ty {
        let ty = Ty::of(self.kernel.ty(value));
        if self.uniformity(value) == Uniformity::Varying { ty.with_lanes(self.lanes) } else { ty }
    }

    fn define(&mut self, value: Value, reg: Reg) {
        self.values[value.index()] = Some(reg);
    }

    fn running(&self) -> Reg {
        self.mask.clone().unwrap_or_else(|| Reg::integer(Ty::BOOL.with_lanes(self.lanes), 1))
    }

    /// The active lanes in which a condition is true.
    fn among_running(&mut self, condition: &Reg) -> Reg {
        match self.mask.clone() {
            Some(mask) => self.out.binary("and", &mask, condition),
            None => condition.clone(),
        }
    }

    /// Whether a condition, scalar or vector, is false in every active lane.
    fn in_none(&mut self, condition: &Reg) -> Reg {
        if condition.ty.lanes == 0 {
            return self.out.not(condition);
        }
        let lanes = self.among_running(condition);
        let bits = self.out.mask_bits(&lanes);
        self.out.compare_with("eq", &bits, 0)
    }

    /// Emits a branch, and returns the results of `usual` if the condition is true, and otherwise those of `other`.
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
