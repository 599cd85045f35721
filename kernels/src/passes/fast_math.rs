//! The rewrites that `fast_math` allows, and that a device's own compiler would not find.

use super::rebuild::rebuild;
use crate::ir::{Binary, Builder, Kernel, Op, Unary, Value};
use crate::types::Scalar;

pub fn relax(kernel: &mut Kernel) {
    rebuild(kernel, &|builder, op, types| match (op, types) {
        (Op::Binary(Binary::Div, dividend, divisor), [Scalar::F32]) => {
            let reciprocal = reciprocal(builder, *divisor, 2)?;
            Some(vec![builder.binary(Binary::Mul, reciprocal, *dividend)])
        }
        (Op::Binary(Binary::Add, sum, term), [Scalar::F32 | Scalar::F64]) if is_from_arguments(builder, *term, 2) => {
            let has_two_terms = matches!(builder.definition(*sum), Some(Op::Binary(Binary::Add, ..)));
            has_two_terms.then(|| add_first(builder, *sum, *term, 8))?.map(|sum| vec![sum])
        }
        _ => None,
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

/// `1 / value` without a division, if the value is a square root, or a product of roots and their radicands.
fn reciprocal(builder: &mut Builder, value: Value, depth: usize) -> Option<Value> {
    let (a, b) = match *builder.definition(value)? {
        Op::Unary(Unary::Sqrt, radicand) => return Some(builder.unary(Unary::RecipSqrt, radicand)),
        Op::Binary(Binary::Mul, a, b) if depth > 0 => (a, b),
        _ => return None,
    };
    let is_root_of = |root, radicand| builder.definition(root) == Some(&Op::Unary(Unary::Sqrt, radicand));
    let factors = if is_root_of(a, b) || is_root_of(b, a) {
        let root = builder.unary(Unary::RecipSqrt, if is_root_of(a, b) { b } else { a });
        (builder.binary(Binary::Mul, root, root), root)
    } else {
        (reciprocal(builder, a, depth - 1)?, reciprocal(builder, b, depth - 1)?)
    };
    Some(builder.binary(Binary::Mul, factors.0, factors.1))
}
