//! The derivatives of the IR's arithmetic, for both modes. Those of the built-ins are beside them, in `kernels/std`.
//!
//! A scalar operation's partial derivative, or slope, multiplies a tangent in forward mode just as it does an adjoint
//! in reverse mode. So one rule serves both, and calls either a *seed*.

use crate::ir::{Binary, Builder, Compare, Kernel, Op, Unary, Value};
use crate::types::Scalar;

pub(crate) fn adjoint_type(ty: Scalar) -> Scalar {
    if ty == Scalar::F16 { Scalar::F32 } else { ty }
}

pub(crate) struct Rules<'a> {
    pub builder: &'a mut Builder,
    /// Whether the code that they write will be differentiated again.
    pub keeps_models: bool,
    /// Whether the seed may be 0 because the result was discarded. Its slope may then be anything, even NaN.
    pub may_be_discarded: bool,
}

impl Rules<'_> {
    /// The seed times the partial derivative of `result` with respect to the operand at `position`, as a `ty`. `None`
    /// if that is always 0.
    pub fn term(&mut self, op: &Op, result: Value, position: usize, seed: Value, ty: Scalar) -> Option<Value> {
        let zero = self.builder.constant(ty, 0);
        let term = match (op, position) {
            (Op::Binary(Binary::Modelled, ..), 0) | (Op::Select(..), 0) => return None,
            (Op::Binary(Binary::Add | Binary::Modelled, ..), _) | (Op::Binary(Binary::Sub, ..), 0) => seed,
            (Op::MulAdd(..), 2) => seed,
            (Op::Unary(Unary::Neg, _) | Op::Binary(Binary::Sub, ..), _) => self.builder.unary(Unary::Neg, seed),
            (&Op::Unary(Unary::Abs, a), _) => {
                let [is_negative, is_zero] = [Compare::Lt, Compare::Eq].map(|op| self.builder.compare(op, a, zero));
                let flipped = self.builder.unary(Unary::Neg, seed);
                let kept = self.builder.select(is_zero, zero, seed);
                self.builder.select(is_negative, flipped, kept)
            }
            (Op::Unary(Unary::Sqrt, _), _) => {
                let inverse = self.inverse(result);
                let half = self.builder.float(ty, 0.5);
                let slope = self.builder.binary(Binary::Mul, inverse, half);
                self.product(seed, slope, true)
            }
            (&(Op::Binary(Binary::Mul, a, b) | Op::MulAdd(a, b, ..)), _) => {
                self.product(seed, if position == 0 { b } else { a }, self.may_be_discarded)
            }
            (&Op::Binary(Binary::Scaled, _, slope), 0) => self.product(seed, slope, true),
            (&Op::Binary(Binary::Scaled, slope, _), _) if self.may_be_discarded => self.product(seed, slope, true),
            (&Op::Binary(Binary::Scaled, earlier_seed, _), _) => self.product(earlier_seed, seed, true),
            (&Op::Binary(Binary::Div, _, divisor), _) => {
                let mut slope = self.inverse(divisor);
                if position == 1 {
                    let negated = self.builder.unary(Unary::Neg, slope);
                    slope = self.builder.binary(Binary::Mul, result, negated);
                }
                self.product(seed, slope, self.may_be_discarded)
            }
            (&Op::Binary(Binary::Min | Binary::Max, a, b), _) => {
                let is_tie = self.builder.compare(Compare::Eq, a, b);
                let half = self.builder.float(ty, 0.5);
                let halved = self.builder.binary(Binary::Mul, seed, half);
                let share = self.builder.select(is_tie, halved, seed);
                let is_chosen = self.builder.compare(Compare::Eq, result, [a, b][position]);
                self.builder.select(is_chosen, share, zero)
            }
            (&Op::Select(condition, ..), 1) => self.builder.select(condition, seed, zero),
            (&Op::Select(condition, ..), _) => self.builder.select(condition, zero, seed),
            (Op::Cast(_), _) => self.builder.pure(Op::Cast(seed), ty),
            _ => unreachable!("no derivative flows through `{}`", op.name()),
        };
        (!self.builder.is_zero(term)).then_some(term)
    }

    fn inverse(&mut self, value: Value) -> Value {
        let one = self.builder.float(self.builder.ty(value), 1.0);
        self.builder.binary(Binary::Div, one, value)
    }

    /// `seed * slope`. If it `is_guarded`, a seed of 0 gives 0 whatever the slope.
    fn product(&mut self, seed: Value, slope: Value, is_guarded: bool) -> Value {
        let ty = self.builder.ty(seed);
        // The higher terms of a built-in's series have a factor of 0, and so cost a lower derivative nothing.
        if self.builder.is_zero(seed) || self.builder.is_zero(slope) {
            return self.builder.constant(ty, 0);
        }
        let is_finite = self.builder.bits(slope).is_some_and(|bits| ty.to_f64(bits).is_finite());
        if !is_guarded || is_finite || self.builder.bits(seed).is_some() {
            return self.builder.binary(Binary::Mul, seed, slope);
        }
        // As a select it would have no derivative where the seed is 0, as a stress is in a body at rest.
        if self.keeps_models {
            return self.builder.binary(Binary::Scaled, seed, slope);
        }
        let product = self.builder.binary(Binary::Mul, seed, slope);
        let zero = self.builder.constant(ty, 0);
        let is_discarded = self.builder.compare(Compare::Eq, seed, zero);
        self.builder.select(is_discarded, zero, product)
    }
}

/// What replaces `op` in code that is not differentiated again, if anything does. `old` is the same operation in
/// `source`.
pub(crate) fn without_model(builder: &mut Builder, op: &Op, old: &Op, source: &Kernel) -> Option<Value> {
    let (&Op::Binary(op, a, b), &Op::Binary(_, old_a, old_b)) = (op, old) else { return None };
    // An operand that has folded to 0 existed only for its derivative. So, unlike a 0 that the user wrote, it may
    // absorb a NaN.
    let has_vanished =
        [(a, old_a), (b, old_b)].map(|(new, old)| builder.is_zero(new) && source.constant(old).is_none());
    match (op, has_vanished) {
        (Binary::Modelled, _) => Some(a),
        (Binary::Scaled, _) => Some(Rules { builder, keeps_models: false, may_be_discarded: true }.product(a, b, true)),
        (Binary::Mul, [true, _]) | (Binary::Add | Binary::Sub, [_, true]) => Some(a),
        (Binary::Mul, [_, true]) | (Binary::Add, [true, _]) => Some(b),
        _ => None,
    }
}
