//! Whether a kernel is faster one thread at a time. That happens when loops of uneven length do little but gather, as
//! over the rows of a sparse matrix: most lanes then wait, and the others load one by one anyway.

use super::shapes::{Mode, Shape, Shapes, UNIFORM};
use crate::ir::{Binary, Block, Kernel, Op, Unary};

/// The passes that a loop is taken to make.
const PASSES: f64 = 8.0;
/// The share of its lanes that a loop of uneven length keeps busy.
const OCCUPANCY: f64 = 0.55;
/// Scalar instructions in a cycle.
const ISSUE_WIDTH: f64 = 3.0;

pub(super) fn prefers_scalar(kernel: &Kernel, lanes: usize) -> bool {
    let shapes = Shapes::new(kernel, Mode::Hopeful);
    let (scalar, vector) = cycles(&kernel.body, &shapes, lanes as f64);
    let is_uneven = |op: &Op| matches!(op, Op::Loop { last, body, .. } if last.iter().chain(&body.yields[..1]).any(|&value| shapes.of(value) != UNIFORM));
    kernel.body.any(&is_uneven) && scalar * (lanes as f64) < vector
}

/// For one thread on its own, and for a vector of them.
fn cycles(block: &Block, shapes: &Shapes, lanes: f64) -> (f64, f64) {
    let each = block.insts.iter().map(|inst| {
        let inner = inst.op.blocks().map(|block| cycles(block, shapes, lanes));
        let (scalar, vector) = inner.fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
        match &inst.op {
            Op::Loop { last, body, .. }
                if last.iter().chain(&body.yields[..1]).all(|&value| shapes.of(value) == UNIFORM) =>
            {
                (PASSES * scalar, PASSES * vector)
            }
            // A thread on its own mispredicts the way out.
            Op::Loop { .. } => (PASSES * scalar + 15.0, PASSES * (vector + 2.0) / OCCUPANCY),
            // It also takes only one arm, where a vector takes both.
            Op::If { condition, .. } if shapes.of(*condition) != UNIFORM => (0.5 * scalar + 2.0, vector + 2.0),
            Op::If { .. } => (scalar, vector),
            Op::Binary(Binary::Div | Binary::Rem, ..) | Op::Unary(Unary::Sqrt, _) => (4.0, 8.0),
            Op::LocalLoad(_, index) | Op::LocalStore(_, index, _) if shapes.of(*index) != UNIFORM => (0.5, 4.0 * lanes),
            op => match op.access().map(|access| (access.offsets.len() as f64, shapes.of(access.element))) {
                Some((fields, Shape::Varying)) => (fields / 2.0, 2.5 * lanes * (fields / 4.0).ceil() + 3.0 * fields),
                Some((fields, _)) => (fields / 2.0, 2.0 * fields),
                None => (1.0 / ISSUE_WIDTH, 0.7),
            },
        }
    });
    each.fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1))
}
