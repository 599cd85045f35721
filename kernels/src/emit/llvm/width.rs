//! How many threads a body runs at once.

use rustc_hash::FxHashSet;

use super::shapes::{Shape, Shapes, UNIFORM};
use super::{Isa, Layout, Target};
use crate::ir::{Block, Kernel, Op};

/// One register of `f32`, or of `f64` in a kernel with so many that two each would not fit.
pub(super) fn general(kernel: &Kernel, target: Target) -> usize {
    if target.layout == Layout::Scalar {
        return 1;
    }
    let (mut wide, mut narrow) = (0, 0);
    kernel.body.walk(&mut |inst| {
        for ty in inst.results.iter().map(|&result| kernel.ty(result)).filter(|ty| ty.is_float()) {
            *if ty.size() == 8 { &mut wide } else { &mut narrow } += 1;
        }
    });
    if target.lanes > 4 && wide > 4 * narrow && wide > 40 { target.lanes / 2 } else { target.lanes }
}

/// The most that any body has.
pub(super) fn widest(kernel: &Kernel, target: Target) -> usize {
    general(kernel, target) * if kernel.locals.iter().all(|local| local.table.is_some()) { 4 } else { 1 }
}

/// A small loop waits on its own results, so it runs several vectors side by side if the registers allow.
///
/// On AVX2, code without loops runs two as well. They hide each other's latency, and take a whole cache line at once,
/// which streams that share a set would otherwise each fetch twice. Matrices need too many registers for their shuffles.
pub(super) fn interior(kernel: &Kernel, target: Target, shapes: &Shapes) -> usize {
    let lanes = general(kernel, target);
    let (mut most_live, mut size, mut is_scattered, mut most_fields) = (0, 0, false, 0);
    kernel.body.walk(&mut |inst| {
        size += 1;
        is_scattered |= inst.op.access().is_some_and(|access| shapes.of(access.element) == Shape::Varying);
        most_fields = most_fields.max(inst.op.access().map_or(0, |access| access.offsets.len()));
        if let Op::Loop { body, .. } = &inst.op {
            most_live = most_live.max(live_bytes(kernel, body, shapes));
        }
    });
    let registers = if target.isa == Isa::Avx2 { 16 } else { 32 };
    let fits = |factor: &usize| most_live * lanes * factor <= registers * target.lanes * 4 && size * factor <= 400;
    let factor = [4, 2].into_iter().find(fits).filter(|_| most_live > 0 && !is_scattered);
    let is_straight = target.isa == Isa::Avx2 && most_live == 0 && most_fields <= 4 && size <= 400;
    let factor = factor.or(is_straight.then_some(2));
    (lanes * factor.unwrap_or(1)).min(widest(kernel, target)).min(target.most_lanes)
}

/// Roughly what one lane keeps in registers through a loop: what it carries, what it reads from outside, and a few more.
fn live_bytes(kernel: &Kernel, body: &Block, shapes: &Shapes) -> usize {
    let (mut defined, mut live) = (FxHashSet::default(), FxHashSet::from_iter(body.args.iter().copied()));
    body.walk(&mut |inst| {
        inst.op.operands(|value| live.extend((!defined.contains(&value)).then_some(value)));
        defined.extend(inst.results.iter().copied());
    });
    // What is only read can be an operand in memory.
    let sizes = live
        .into_iter()
        .filter(|&value| shapes.of(value) != UNIFORM)
        .map(|value| kernel.ty(value).size() / if body.args.contains(&value) { 1 } else { 2 });
    sizes.sum::<usize>() + 3 * 4
}
