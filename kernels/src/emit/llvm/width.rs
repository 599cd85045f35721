//! Choosing the vector width: how many threads a body runs at once.

use rustc_hash::FxHashSet;

use super::facts::Facts;
use super::uniformity::{Along, Assumption, Mode, Uniformities, Uniformity};
use super::{Isa, Layout, Target};
use crate::ir::{Block, Inst, Kernel, Op, Value};

/// A kernel with at most this many instructions is quick to compile at any width.
const SHORT: usize = 400;
/// Limits for running two vectors in a long loop: the number of instructions, and the live bytes of one lane.
const LONGEST_DOUBLED: usize = 1200;
const MOST_DOUBLED_BYTES: usize = 80;

/// The general body's width: one register of `f32`s, or of `f64`s if the kernel has so many that two registers each
/// would not fit.
pub(super) fn general(kernel: &Kernel, target: Target) -> usize {
    let (mut wide, mut narrow) = (0, 0);
    kernel.body.walk(&mut |inst| {
        for ty in inst.results.iter().map(|&result| kernel.ty(result)).filter(|ty| ty.is_float()) {
            *if ty.size() == 8 { &mut wide } else { &mut narrow } += 1;
        }
    });
    if target.lanes > 4 && wide > 4 * narrow && wide > 40 { target.lanes / 2 } else { target.lanes }
}

/// The largest width of any body.
pub(super) fn widest(kernel: &Kernel, target: Target) -> usize {
    if target.layout == Layout::Scalar {
        return 1;
    }
    general(kernel, target) * if kernel.locals.iter().all(|local| local.table.is_some()) { 4 } else { 1 }
}

/// The interior's width. A loop is bound by the latency of its own results, so it interleaves several vectors: as many
/// as the registers allow, or two if it is long and not divergent.
///
/// On AVX2, code without loops interleaves two as well. They hide each other's latency, and consume a whole cache line
/// at once, which streams that share a cache set would otherwise each fetch twice. Matrices, and elements at positions
/// that come from memory, need too many registers for their shuffles.
pub(super) fn interior(facts: &Facts<'_>, target: Target, uniformities: &Uniformities) -> usize {
    let kernel = facts.kernel;
    let size = facts.size;
    let lanes = general(kernel, target);
    let mut most_live = 0;
    let mut most_fields = 0;
    kernel.body.walk(&mut |inst| {
        most_fields = most_fields.max(inst.op.access().map_or(0, |access| access.offsets.len()));
        if let Op::Loop { body, .. } = &inst.op {
            most_live = most_live.max(live_bytes(kernel, body, uniformities));
        }
    });
    let is_scattered =
        kernel.body.any(&|op| op.access().is_some_and(|access| uniformities.of(access.element) == Uniformity::Varying));
    let is_looked_up = |element: Value| {
        uniformities.of(element) == Uniformity::Varying
            && facts.indices(element).iter().any(|&index| !facts.is_of_axes(index, 0..4))
    };
    let looks_up = kernel.body.any(&|op| op.access().is_some_and(|access| is_looked_up(access.element)));
    let diverges =
        kernel.body.any(&|op| matches!(op, Op::Loop { last, body, .. } if uniformities.is_divergent(*last, body)));
    let registers = if target.isa == Isa::Avx2 { 16 } else { 32 };
    let fits = |factor: &usize| most_live * lanes * factor <= registers * target.lanes * 4 && size * factor <= SHORT;
    let factor = if most_live == 0 {
        (target.isa == Isa::Avx2 && most_fields <= 4 && size <= SHORT && !looks_up).then_some(2)
    } else {
        let is_long_chain =
            !diverges && (SHORT / 2..=LONGEST_DOUBLED).contains(&size) && most_live <= MOST_DOUBLED_BYTES;
        [4, 2].into_iter().find(fits).or(is_long_chain.then_some(2)).filter(|_| !is_scattered)
    };
    (lanes * factor.unwrap_or(1)).min(widest(kernel, target))
}

/// The width for the interior of a loop with one iteration per lane.
pub(super) fn in_wide_loop(facts: &Facts<'_>, target: Target, body: &Block, gathers: bool) -> usize {
    let factor = if body.size() <= 100 && body.args.len() <= 4 && !gathers { 2 } else { 1 };
    factor * general(facts.kernel, target)
}

/// Roughly what one lane keeps in registers through a loop: what it carries, what it reads from outside, and a few
/// more.
fn live_bytes(kernel: &Kernel, body: &Block, uniformities: &Uniformities) -> usize {
    let mut defined = FxHashSet::default();
    let mut live = FxHashSet::from_iter(body.args.iter().copied());
    body.walk(&mut |inst| {
        inst.op.operands(|value| live.extend((!defined.contains(&value)).then_some(value)));
        defined.extend(inst.results.iter().copied());
    });
    // A value that is only read can be a memory operand, so it counts half.
    let sizes = live
        .into_iter()
        .filter(|&value| uniformities.of(value) == Uniformity::Varying)
        .map(|value| kernel.ty(value).size() / if body.args.contains(&value) { 1 } else { 2 });
    sizes.sum::<usize>() + 3 * 4
}

/// Whether the interior is sure to take nearly every thread that does not fault. A loop makes each edge costly.
pub(super) fn has_few_edges(facts: &Facts<'_>) -> bool {
    let uniformities = Uniformities::new(facts, Along::LastAxis, Mode::Interior);
    let is_plain = |assumption: &Assumption| matches!(assumption, Assumption::InBounds | Assumption::SameResult);
    let is_own = |&index: &Value| facts.definition(index) == Some(&Op::ThreadIndex(0));
    let is_sure = |inst: &Inst| match &inst.op {
        Op::Loop { .. } => false,
        // What the interior assumes inside such a branch need not hold in the threads that skip it.
        Op::If { condition, .. } if !uniformities.is_hoisted(*condition) => !inst.op.blocks().any(|arm| {
            arm.any(&|op| match op {
                Op::Element { indices, .. } => {
                    indices.iter().all(|&it| uniformities.is_hoisted(it)) && !indices.iter().all(is_own)
                }
                Op::Assert { condition, .. } => uniformities.assumes(facts, *condition),
                _ => false,
            })
        }),
        _ => true,
    };
    let mut has_few = uniformities.assumptions.values().all(is_plain);
    facts.kernel.body.walk(&mut |inst| has_few &= is_sure(inst));
    has_few
}
