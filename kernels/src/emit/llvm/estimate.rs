//! The cost model. It estimates cycles to choose between one thread per lane, one iteration of a thread's loop per
//! lane, and scalar code.
//!
//! The choice may change how a sum rounds under `fast_math`. So it depends only on the kernel and the processor, never
//! on the launch.

use super::facts::Facts;
use super::independent::reductions;
use super::uniformity::{Along, Mode, UNIFORM, Uniformities, Uniformity};
use super::{Iterations, LARGEST_WITH_COPIES, Layout, Target, WideLoops, width};
use crate::ir::{Binary, Block, Inst, Op, Unary, Value};

/// The number of iterations that is assumed for a loop whose count is the same in all threads, and for one whose count
/// is not.
const EVEN_ITERATIONS: f64 = 64.0;
const UNEVEN_ITERATIONS: f64 = 20.0;
/// The fraction of its lanes that a divergent loop keeps busy.
const OCCUPANCY: f64 = 0.65;
/// Cycles for a simple instruction, on scalars and on vectors.
const SCALAR_OPERATION: f64 = 0.33;
const VECTOR_OPERATION: f64 = 0.5;
/// The latency of a float that is carried from one iteration to the next.
const FLOAT_LATENCY: f64 = 3.5;
const MISPREDICTION: f64 = 15.0;
/// The cycles for starting a loop with one iteration per lane, and for combining the lanes of one carried value after
/// it.
const WIDE_START: f64 = 10.0;
const WIDE_FOLD: f64 = 6.0;
/// The speed-up that vectorising a loop must promise. Short scalar loops overlap their cache misses better than a count
/// of cycles shows.
const WIDE_GAIN: f64 = 1.25;
/// In a longer loop, the checks of linear indices cost too little for a second copy of it to pay.
const LARGEST_ONE_BY_ONE: usize = 24;

pub(super) struct Choice {
    /// Whether threads run one at a time, whatever the launch.
    pub is_scalar: bool,
    pub wide_loops: WideLoops,
}

pub(super) fn choose(facts: &Facts<'_>, target: Target) -> Choice {
    let kernel = facts.kernel;
    if !kernel.body.any(&|op| matches!(op, Op::Loop { .. })) {
        return Choice { is_scalar: false, wide_loops: WideLoops::default() };
    }
    let threads = Uniformities::new(facts, Along::LastAxis, Mode::Likely);
    let model = Model { facts, target, threads: &threads, lanes: width::general(kernel, target) as f64 };
    let (alone, mut wide_loops) = model.scalar(&kernel.body);
    let is_scalar = kernel.rank.is_none() || alone * model.lanes < model.vector(&kernel.body, &threads);
    if !is_scalar && (target.layout != Layout::Scalar || kernel.fast_math) {
        wide_loops.clear();
    }
    Choice { is_scalar, wide_loops }
}

struct Model<'a> {
    facts: &'a Facts<'a>,
    target: Target,
    /// The likely uniformity of each value, with one thread per lane.
    threads: &'a Uniformities,
    lanes: f64,
}

impl Model<'_> {
    fn iterations(&self, last: Option<Value>, body: &Block) -> f64 {
        match last.and_then(|last| self.facts.kernel.constant(last)) {
            Some(last) => last as f64 + 1.0,
            None if self.threads.is_divergent(last, body) => UNEVEN_ITERATIONS,
            None => EVEN_ITERATIONS,
        }
    }

    /// The cycles of one thread on its own, and the loops that this assumes to be vectorised.
    fn scalar(&self, block: &Block) -> (f64, WideLoops) {
        let mut total = 0.0;
        let mut wide_loops = WideLoops::default();
        for inst in &block.insts {
            let mut inner = 0.0;
            let mut inner_loops = WideLoops::default();
            for (cycles, loops) in inst.op.blocks().map(|block| self.scalar(block)) {
                inner += cycles;
                inner_loops.extend(loops);
            }
            total += match &inst.op {
                Op::Loop { last, body, .. } => {
                    let carries_floats = body.args.iter().any(|&arg| self.facts.kernel.ty(arg).is_float());
                    let iteration = (inner + 1.0).max(if carries_floats { FLOAT_LATENCY } else { 0.0 });
                    let mut cycles = self.iterations(*last, body) * iteration;
                    if let Some((faster, iterations)) = last.and_then(|last| self.faster(last, body, cycles)) {
                        cycles = faster;
                        inner_loops = body.args.last().map(|&counter| (counter, iterations)).into_iter().collect();
                    }
                    cycles + if self.threads.is_divergent(*last, body) { MISPREDICTION } else { 0.0 }
                }
                // Scalar code takes only one arm, while a vector takes both.
                Op::If { condition, .. } if self.threads.of(*condition) != UNIFORM => 0.6 * inner + 3.0,
                Op::If { .. } => inner,
                Op::Binary(Binary::Div | Binary::Rem, ..) | Op::Unary(Unary::Sqrt, _) => 4.0,
                op => op.access().map_or(SCALAR_OPERATION, |access| 0.5 * access.offsets.len() as f64),
            };
            wide_loops.extend(inner_loops);
        }
        (total, wide_loops)
    }

    /// A better way to run a loop that takes `plain` cycles as it is, and the cycles that this way takes.
    fn faster(&self, last: Value, body: &Block, plain: f64) -> Option<(f64, Iterations)> {
        let kernel = self.facts.kernel;
        let ops = (self.facts.size <= LARGEST_WITH_COPIES).then(|| reductions(self.facts, last, body))??;
        let uniformities = Uniformities::along_loop(self.facts, body, Mode::Likely);
        let vectors = self.iterations(Some(last), body) / self.lanes + 0.5;
        let wide = WIDE_START + WIDE_FOLD * ops.len() as f64 + vectors * (2.0 + self.vector(body, &uniformities));
        let may_regroup = kernel.fast_math || !body.args.iter().any(|&arg| kernel.ty(arg).is_float());
        if may_regroup && wide * WIDE_GAIN < plain {
            return Some((wide, Iterations::SideBySide(ops)));
        }
        let has_linear_access =
            body.any(&|op| op.access().is_some_and(|access| uniformities.stride(access.element) != 0));
        // With one lane, anything else would be slower than in scalar code.
        let is_plain = |inst: &Inst| match &inst.op {
            Op::Load(access) => access.offsets.len() == 1,
            op => op.is_pure() || matches!(op, Op::Element { .. } | Op::Assert { .. }),
        };
        (has_linear_access && body.insts.iter().all(is_plain) && body.size() <= LARGEST_ONE_BY_ONE)
            .then_some((plain, Iterations::OneByOne))
    }

    /// The cycles of one vector.
    fn vector(&self, block: &Block, uniformities: &Uniformities) -> f64 {
        block.insts.iter().map(|inst| self.vector_inst(inst, uniformities)).sum()
    }

    fn vector_inst(&self, inst: &Inst, uniformities: &Uniformities) -> f64 {
        let inner: f64 = inst.op.blocks().map(|block| self.vector(block, uniformities)).sum();
        let bytes = inst.results.first().map_or(4, |&result| self.facts.kernel.ty(result).size());
        let registers = (bytes as f64 * self.lanes / (4 * self.target.lanes) as f64).max(1.0);
        match &inst.op {
            Op::Loop { last, body, .. } if uniformities.is_divergent(*last, body) => {
                self.iterations(*last, body) * (inner + 2.0) / OCCUPANCY + MISPREDICTION
            }
            Op::Loop { last, body, .. } => self.iterations(*last, body) * (inner + 1.0),
            Op::If { condition, .. } => inner + if uniformities.of(*condition) == UNIFORM { 0.0 } else { 2.0 },
            Op::LocalLoad(_, index) | Op::LocalStore(_, index, _) if uniformities.of(*index) != UNIFORM => {
                3.0 * self.lanes
            }
            op if let Some(access) = op.access() => {
                let fields = access.offsets.len() as f64;
                let for_a_load = if self.target.has_fast_gather && fields == 1.0 { 0.6 } else { 1.2 };
                let for_a_lane = if matches!(op, Op::Load(_)) { for_a_load } else { 2.5 };
                match uniformities.of(access.element) {
                    Uniformity::Varying => for_a_lane * self.lanes * (fields / 4.0).ceil() + 2.0 * fields + 3.0,
                    UNIFORM => 0.5 * fields,
                    Uniformity::Linear(_) => fields * fields.min(2.0),
                }
            }
            _ if inst.results.first().is_some_and(|&result| uniformities.of(result) != Uniformity::Varying) => {
                SCALAR_OPERATION
            }
            Op::Binary(Binary::Div | Binary::Rem, ..) | Op::Unary(Unary::Sqrt, _) => 5.0 * registers,
            _ => VECTOR_OPERATION * registers,
        }
    }
}
