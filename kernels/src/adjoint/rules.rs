//! The derivatives of the IR's arithmetic. Those of the built-ins are beside them, in `kernels/std`.

use super::Sweeps;
use crate::ir::{Binary, Compare, Op, Unary, Value};
use crate::types::Scalar;

pub(super) fn adjoint_type(ty: Scalar) -> Scalar {
    if ty == Scalar::F16 { Scalar::F32 } else { ty }
}

impl Sweeps<'_> {
    /// Hands `seed`, the adjoint of `result`, on to the operands.
    pub(super) fn apply_rule(&mut self, op: &Op, result: Value, seed: Value) {
        let ty = self.builder.ty(seed);
        let (result, zero) = (self.value(result), self.builder.constant(ty, 0));
        match *op {
            Op::Unary(Unary::Neg, a) => self.contribute(a, |this| this.builder.unary(Unary::Neg, seed)),
            Op::Unary(Unary::Abs, a) => self.contribute(a, |this| {
                let a = this.value(a);
                let [is_negative, is_zero] = [Compare::Lt, Compare::Eq].map(|op| this.builder.compare(op, a, zero));
                let (flipped, kept) = (this.builder.unary(Unary::Neg, seed), this.builder.select(is_zero, zero, seed));
                this.builder.select(is_negative, flipped, kept)
            }),
            Op::Unary(Unary::Sqrt, a) => self.contribute(a, |this| {
                let (inverse, half) = (this.inverse(result), this.builder.constant(ty, ty.round(0.5)));
                let slope = this.builder.binary(Binary::Mul, inverse, half);
                this.scaled(seed, slope)
            }),
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                self.contribute(a, |_| seed);
                self.contribute(b, |this| if op == Binary::Add { seed } else { this.builder.unary(Unary::Neg, seed) });
            }
            Op::Binary(Binary::Mul, a, b) => self.product_rule(a, b, seed),
            Op::MulAdd(a, b, c) => {
                self.product_rule(a, b, seed);
                self.contribute(c, |_| seed);
            }
            Op::Binary(Binary::Div, a, b) => {
                let divisor = self.value(b);
                let inverse = self.inverse(divisor);
                self.contribute(a, |this| this.scaled(seed, inverse));
                self.contribute(b, |this| {
                    let negated = this.builder.unary(Unary::Neg, inverse);
                    let slope = this.builder.binary(Binary::Mul, result, negated);
                    this.scaled(seed, slope)
                });
            }
            Op::Binary(Binary::Min | Binary::Max, a, b) => {
                let [first, second] = [a, b].map(|old| self.value(old));
                let is_tie = self.builder.compare(Compare::Eq, first, second);
                let half = self.builder.constant(ty, ty.round(0.5));
                let halved = self.builder.binary(Binary::Mul, seed, half);
                let share = self.builder.select(is_tie, halved, seed);
                for (old, operand) in [(a, first), (b, second)] {
                    self.contribute(old, |this| {
                        let is_chosen = this.builder.compare(Compare::Eq, result, operand);
                        this.builder.select(is_chosen, share, zero)
                    });
                }
            }
            Op::Select(condition, a, b) => {
                let condition = self.value(condition);
                self.contribute(a, |this| this.builder.select(condition, seed, zero));
                self.contribute(b, |this| this.builder.select(condition, zero, seed));
            }
            Op::Binary(Binary::Modelled, _, model) => self.contribute(model, |_| seed),
            Op::Cast(a) => {
                self.contribute(a, |this| this.builder.pure(Op::Cast(seed), adjoint_type(this.study.kernel.ty(a))))
            }
            _ => unreachable!("no derivative flows through `{}`", op.name()),
        }
    }

    fn product_rule(&mut self, a: Value, b: Value, seed: Value) {
        for (factor, other) in [(a, b), (b, a)] {
            let other = self.value(other);
            // The higher terms of a built-in's series have such a factor, and so cost a first derivative nothing.
            if self.builder.bits(other) != Some(0) {
                self.contribute(factor, |this| this.scaled(seed, other));
            }
        }
    }

    fn inverse(&mut self, value: Value) -> Value {
        let ty = self.builder.ty(value);
        let one = self.builder.constant(ty, ty.round(1.0));
        self.builder.binary(Binary::Div, one, value)
    }

    /// `seed * slope`, but 0 for a seed of 0 whatever the slope: a value that was discarded adds nothing, even a NaN.
    fn scaled(&mut self, seed: Value, slope: Value) -> Value {
        let (ty, product) = (self.builder.ty(seed), self.builder.binary(Binary::Mul, seed, slope));
        if self.builder.bits(slope).is_some_and(|bits| ty.to_f64(bits).is_finite()) {
            return product;
        }
        let zero = self.builder.constant(ty, 0);
        let is_discarded = self.builder.compare(Compare::Eq, seed, zero);
        self.builder.select(is_discarded, zero, product)
    }
}
