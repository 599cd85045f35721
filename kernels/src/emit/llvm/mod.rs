//! IR to LLVM IR text, with each SIMD lane running one thread.
//!
//! The function is `i32 @kernel(ptr arrays, ptr shape, i32 begin, i32 end, ptr scratch, ptr report, ptr context)`. It
//! runs the threads at the row-major positions `begin..end`, and returns 1 after a fault, else 0.
//!
//! - `arrays` has a `{ ptr, [4 x i32] }` for each parameter: its memory and its shape.
//! - `scratch` is `Module::scratch_bytes` of initialised memory, aligned to 64 bytes.
//! - `report` is `void (ptr context, ptr scratch, i32 message, i32 kind, i32 first, i32 end, i64 lanes)`. It is told of prints and of
//!   a fault, whose values lie at the start of the scratch memory: `REPORT_STRIDE` bytes each, lane by lane. `kind` is
//!   `PRINT`, `ASSERTION`, or the parameter that was indexed out of bounds, whose shape is not among the values.
//!
//! The code is safe for any kernel: it has no `nsw`, `nnan` or `ninf`, and every divisor and index is guarded.
//! Nor has it any other fast-math flag, so every body rounds as the IR says.

mod arithmetic;
mod combined;
mod control;
mod estimate;
mod function;
mod interior;
mod lane_loop;
mod load;
mod local;
mod notes;
mod postponed;
mod prefetch;
mod report;
mod root;
mod shapes;
mod store;
mod text;
mod totals;
mod width;

pub use notes::slow_lines;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::combined::Combined;
use self::lane_loop::{LaneTask, Offsets};
use self::postponed::Postponed;
use self::prefetch::Stream;
use self::shapes::{Shape, Shapes};
use self::text::{Reg, Ty, Writer};
use self::totals::Total;
use crate::ir::{Block, Kernel, Op, Value};
use crate::passes::Usage;

pub const PRINT: i32 = -1;
pub const ASSERTION: i32 = -2;
/// Room for one value in the widest vector.
pub const REPORT_STRIDE: usize = 64 * 8;

/// What to generate code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// How many `f32` fill a vector register: 4, 8 or 16.
    pub lanes: usize,
    pub isa: Isa,
    pub layout: Layout,
    /// The most lanes that the interior may have: rows must hold a few of its vectors.
    pub most_lanes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    Avx512,
    Avx2,
    /// NEON or SSE, for which no special instructions are used.
    Other,
}

/// How threads are laid out in lanes. Each is right for any launch, but fast only for its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Along the last axis, with a fast body for the interior of each row and a general one for its edges.
    Rows,
    /// The same for more data than the caches hold, so the interior prefetches.
    Streams,
    /// The same with only the general body, for rows of a few vectors.
    ShortRows,
    /// Across rows, for a last axis much shorter than a vector.
    Packed,
    /// One thread at a time, in scalar code.
    Scalar,
}

impl Target {
    /// For launches of about this shape.
    pub fn new(lanes: usize, isa: Isa, kernel: &Kernel, shape: &[usize]) -> Target {
        let row = if kernel.rank > Some(1) { shape.last().copied().unwrap_or(1) } else { shape.iter().product() };
        let most_lanes =
            [4 * lanes, 2 * lanes].into_iter().find(|&wide| row % wide == 0 || row >= 4 * wide).unwrap_or(lanes);
        Target { lanes, isa, layout: Layout::for_shape(shape, kernel, lanes), most_lanes }
    }
}

impl Layout {
    fn for_shape(shape: &[usize], kernel: &Kernel, lanes: usize) -> Layout {
        let threads = shape.iter().fold(1_usize, |count, &dim| count.saturating_mul(dim));
        match if kernel.rank > Some(1) { shape.last().copied().unwrap_or(1) } else { threads } {
            _ if threads == 1 || estimate::prefers_scalar(kernel, lanes) => Layout::Scalar,
            row if row <= lanes / 4 && threads > row => Layout::Packed,
            row if row < lanes && threads > 0 => Layout::ShortRows,
            _ if threads as f64 * bytes_read(kernel, &kernel.body) > CACHED_BYTES => Layout::Streams,
            _ => Layout::Rows,
        }
    }
}

/// More than this is not likely to be in a core's own cache.
const CACHED_BYTES: f64 = 2e6;

/// A guess at the bytes that one thread loads.
fn bytes_read(kernel: &Kernel, block: &Block) -> f64 {
    let each = block.insts.iter().map(|inst| match &inst.op {
        Op::Load(_) => inst.results.iter().map(|&result| kernel.ty(result).size() as f64).sum(),
        Op::Loop { body, .. } => 16.0 * bytes_read(kernel, body),
        op => op.blocks().map(|block| bytes_read(kernel, block)).sum(),
    });
    each.sum()
}

pub struct Module {
    pub text: String,
    pub scratch_bytes: usize,
}

pub fn emit(kernel: &Kernel, target: Target) -> Module {
    function::emit(kernel, target)
}

/// Writes one body of a kernel: the code for one vector of threads.
struct Emitter<'a> {
    kernel: &'a Kernel,
    target: Target,
    usage: &'a [Usage],
    /// The operation behind each value.
    definitions: &'a FxHashMap<Value, &'a Op>,
    out: &'a mut Writer,
    lanes: usize,
    shapes: &'a Shapes,
    /// The shapes that most vectors are likely to have.
    likely: &'a Shapes,
    /// Whether this body does most of the work, and so is worth longer code.
    is_hot: bool,
    /// A vector for each value that varies, and the first lane's scalar for the others.
    values: Vec<Option<Reg>>,
    /// The lanes that are running, unless all are. Wherever code runs, at least one is.
    mask: Option<Reg>,
    /// The row-major position of the first lane's thread.
    first_thread: Reg,
    /// The thread's index along each axis.
    thread: Vec<Reg>,
    /// In the interior, how many threads lie between the start of the run and the first lane.
    progress: Option<Reg>,
    /// What this body prefetches for each vector.
    streams: Vec<Stream>,
    /// One past the position of the last lane's thread.
    end_thread: Reg,
    /// The sums of the current block that wait for one loop over the lanes.
    deferred: Vec<LaneTask>,
    /// The offsets that the open blocks have put in scratch memory, by their positions' register and the element's size.
    spilled: Vec<((Rc<str>, usize), Offsets)>,
    /// In the interior, the sums that wait for the end of the run.
    postponed: Vec<Postponed>,
    /// And those that are added up in registers first.
    combined: Vec<Combined>,
    totals: Vec<Total>,
}

impl Emitter<'_> {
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

    /// All the lanes of something that is held in that shape.
    fn spread(&mut self, held: Reg, shape: Shape) -> Reg {
        let Shape::Linear(stride) = shape else { return held };
        let first = self.out.splat(&held, self.lanes);
        if stride == 0 { first } else { self.out.binary("add", &first, &Reg::ramp(first.ty, stride)) }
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
}
