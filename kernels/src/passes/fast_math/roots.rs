//! Turns divisions by square roots into the processor's fast reciprocal square root estimate.

use crate::ir::{Binary, Builder, Kernel, Op, Unary, Value};
use crate::passes::rebuild::rebuild;
use crate::types::Scalar;

pub(super) fn use_reciprocal_roots(kernel: &mut Kernel) {
    rebuild(kernel, &|builder, op, old| match *op {
        Op::Binary(Binary::Div, dividend, divisor) if old.types == [Scalar::F32] => {
            let reciprocal = reciprocal(builder, divisor, 2)?;
            let product = times_cubed_root(builder, reciprocal, dividend);
            Some(vec![product.unwrap_or_else(|| builder.binary(Binary::Mul, reciprocal, dividend))])
        }
        Op::Binary(Binary::Mul, cube, factor) => Some(vec![times_cubed_root(builder, cube, factor)?]),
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

/// `cube * factor` as one operation, if `cube` is that of a reciprocal root. Every inverse-square force has this.
fn times_cubed_root(builder: &mut Builder, cube: Value, factor: Value) -> Option<Value> {
    let &Op::Binary(Binary::Mul, square, root) = builder.definition(cube)? else { return None };
    let &Op::Unary(Unary::RecipSqrt, radicand) = builder.definition(root)? else { return None };
    let is_cube = *builder.definition(square)? == Op::Binary(Binary::Mul, root, root);
    (is_cube && builder.bits(factor) != Some(Scalar::F32.round(1.0)))
        .then(|| builder.binary(Binary::OverCubedRoot, factor, radicand))
}
