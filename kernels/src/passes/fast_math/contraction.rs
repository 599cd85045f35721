//! Contraction: turns products and sums into fused multiply-adds.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Block, Builder, Fusion, Kernel, Op, Unary, Value};
use crate::passes::rebuild::rebuild;
use crate::types::Scalar;

/// Drops the `0.0` that a sum starts from, and moves a parameter to the front of a sum of products.
pub(super) fn reorder_sums(kernel: &mut Kernel) {
    rebuild(kernel, &|builder, op, old| {
        let (&Op::Binary(Binary::Add, sum, term), [Scalar::F32 | Scalar::F64]) = (op, old.types) else { return None };
        if builder.bits(term) == Some(0) {
            return Some(vec![sum]);
        }
        let has_two_terms = matches!(builder.definition(sum), Some(Op::Binary(Binary::Add, ..)));
        let is_worth_moving = has_two_terms && is_from_arguments(builder, term, 2);
        is_worth_moving.then(|| add_first(builder, sum, term, 8))?.map(|sum| vec![sum])
    });
}

fn is_from_arguments(builder: &Builder, value: Value, depth: usize) -> bool {
    match builder.definition(value) {
        Some(Op::Argument(..)) => true,
        Some(&Op::Binary(_, a, b)) if depth > 0 => {
            is_from_arguments(builder, a, depth - 1)
                && (builder.bits(b).is_some() || is_from_arguments(builder, b, depth - 1))
        }
        _ => false,
    }
}

/// Adds a term to the first product of a sum of products, where it costs nothing: every product is then fused.
fn add_first(builder: &mut Builder, sum: Value, term: Value, depth: usize) -> Option<Value> {
    match *builder.definition(sum)? {
        Op::Binary(Binary::Mul, ..) => Some(builder.binary(Binary::Add, sum, term)),
        Op::Binary(Binary::Add, rest, last)
            if depth > 0 && matches!(builder.definition(last), Some(Op::Binary(Binary::Mul, ..))) =>
        {
            add_first(builder, rest, term, depth - 1).map(|rest| builder.binary(Binary::Add, rest, last))
        }
        _ => None,
    }
}

/// Fuses each sum or difference with a product that nothing else uses.
pub(super) fn fuse(kernel: &mut Kernel) {
    if !host_has_fma() {
        return;
    }
    let mut search = Search {
        kernel,
        uses: kernel.use_counts(),
        launch_wide: kernel.launch_wide_values(),
        fused_operands: FxHashMap::default(),
    };
    search.block(&kernel.body);
    let fused_operands = search.fused_operands;
    rebuild(kernel, &|builder, op, old| {
        let &Op::Binary(op @ (Binary::Add | Binary::Sub), left, right) = op else { return None };
        let (product, addend, subtracts_product) = match fused_operands.get(&old.results[0])? {
            Operand::Left if op == Binary::Sub => (left, builder.unary(Unary::Neg, right), false),
            Operand::Left => (left, right, false),
            Operand::Right => (right, left, op == Binary::Sub),
        };
        let (product, is_negated) = match *builder.definition(product)? {
            Op::Unary(Unary::Neg, inner) => (inner, !subtracts_product),
            _ => (product, subtracts_product),
        };
        let &Op::Binary(Binary::Mul, a, b) = builder.definition(product)? else { return None };
        let b = if is_negated { builder.unary(Unary::Neg, b) } else { b };
        Some(vec![builder.pure(Op::MulAdd(a, b, addend, Fusion::Optional), old.types[0])])
    });
}

/// Without the instruction, each fused multiply-add would be a slow call.
fn host_has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

enum Operand {
    Left,
    Right,
}

struct Search<'a> {
    kernel: &'a Kernel,
    uses: Vec<u32>,
    launch_wide: Vec<bool>,
    /// For each sum that is to be fused, which operand is the product.
    fused_operands: FxHashMap<Value, Operand>,
}

impl Search<'_> {
    /// A product from an outer block, or one that is the same in every thread, is cheaper to compute once.
    fn block(&mut self, block: &Block) {
        let mut products = FxHashSet::default();
        for inst in &block.insts {
            inst.op.blocks().for_each(|inner| self.block(inner));
            let &[result] = &inst.results[..] else { continue };
            let is_product = match inst.op {
                Op::Binary(Binary::Mul, ..) => self.kernel.ty(result).is_float() && !self.launch_wide[result.index()],
                Op::Unary(Unary::Neg, negated) => products.contains(&negated),
                Op::Binary(Binary::Add | Binary::Sub, left, right) => {
                    let operands = [(left, Operand::Left), (right, Operand::Right)];
                    let fused = operands.into_iter().find(|(value, _)| products.contains(value));
                    self.fused_operands.extend(fused.map(|(_, operand)| (result, operand)));
                    false
                }
                _ => false,
            };
            if is_product && self.uses[result.index()] == 1 {
                products.insert(result);
            }
        }
    }
}
