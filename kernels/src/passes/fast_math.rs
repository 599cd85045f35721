//! Under `fast_math`, turns division by a square root into multiplication by its refined reciprocal.

use super::rebuild::rebuild;
use crate::ir::{Binary, Builder, Kernel, Op, Unary, Value};
use crate::types::Scalar;

pub fn reciprocal_roots(kernel: &mut Kernel) {
    rebuild(kernel, &|builder, op, types| match (op, types) {
        (Op::Binary(Binary::Div, dividend, divisor), [Scalar::F32]) => {
            let reciprocal = reciprocal(builder, *divisor, 2)?;
            Some(vec![builder.binary(Binary::Mul, reciprocal, *dividend)])
        }
        _ => None,
    });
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
