//! Constant folding, and algebraic identities that hold bit for bit.

use super::{Binary, Builder, Compare, Op, Unary, Value, evaluate};
use crate::types::Scalar;

impl Builder {
    pub(super) fn fold(&mut self, op: &Op, ty: Scalar) -> Option<Value> {
        let bits = match *op {
            _ if op.is_estimate() => return None,
            Op::Unary(op, a) => evaluate::unary(op, ty, self.bits(a)?),
            Op::Binary(op, a, b) => evaluate::binary(op, ty, self.bits(a)?, self.bits(b)?),
            Op::Compare(op, a, b) => evaluate::compare(op, self.ty(a), self.bits(a)?, self.bits(b)?).into(),
            Op::MulAdd(a, b, c, _) => evaluate::mul_add(ty, [self.bits(a)?, self.bits(b)?, self.bits(c)?]),
            Op::Cast(a) => evaluate::cast(self.ty(a), ty, self.bits(a)?),
            Op::Bitcast(a) => self.bits(a)?,
            _ => return None,
        };
        Some(self.constant(ty, bits))
    }

    pub(super) fn simplify(&mut self, op: &Op, ty: Scalar) -> Option<Value> {
        match *op {
            Op::Unary(op @ (Unary::Not | Unary::Neg), a) => match self.definition(a)? {
                Op::Unary(inner, original) if *inner == op => Some(*original),
                _ => None,
            },
            Op::Binary(op, a, b) if ty.is_float() => self.float_identity(op, a, b),
            Op::Binary(op, a, b) => self.integer_identity(op, a, b),
            Op::Compare(op, a, b) if a == b && !self.ty(a).is_float() => {
                Some(self.boolean(matches!(op, Compare::Eq | Compare::Le)))
            }
            Op::Select(condition, a, b) => self.select_identity(condition, a, b),
            Op::Cast(a) | Op::Bitcast(a) if self.ty(a) == ty => Some(a),
            Op::Bitcast(a) if ty.is_integer() && self.ty(a).is_integer() => Some(self.pure(Op::Cast(a), ty)),
            // A wider integer in between changes nothing.
            Op::Cast(a) if ty.is_integer() && self.ty(a).is_integer() && self.ty(a).size() >= ty.size() => {
                match *self.definition(a)? {
                    Op::Cast(original) if self.ty(original).is_integer() => Some(self.pure(Op::Cast(original), ty)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn float_identity(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if matches!(op, Binary::Add | Binary::Mul) && self.bits(a).is_some() {
            return Some(self.binary(op, b, a));
        }
        let number = ty.to_f64(self.bits(b)?);
        let is_power_of_two = number.to_bits() << 12 == 0 && (1e-30..1e30).contains(&number.abs());
        match op {
            Binary::Mul if number == 1.0 => Some(a),
            Binary::Mul if number == -1.0 => Some(self.unary(Unary::Neg, a)),
            Binary::Add | Binary::Sub if number == 0.0 && number.is_sign_negative() == (op == Binary::Add) => Some(a),
            Binary::Div if is_power_of_two => {
                let reciprocal = self.constant(ty, ty.round(number.recip()));
                Some(self.binary(Binary::Mul, a, reciprocal))
            }
            _ => None,
        }
    }

    fn integer_identity(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        let ty = self.ty(a);
        if matches!(op, Add | Mul | And | Or | Xor | Min | Max) && self.bits(a).is_some() {
            return Some(self.binary(op, b, a));
        }
        let Some(bits) = self.bits(b) else {
            let are_opposite = ty == Scalar::Bool && a != b && self.without_not(a).0 == self.without_not(b).0;
            return match op {
                And | Or | Min | Max if a == b => Some(a),
                Sub | Xor if a == b => Some(self.constant(ty, 0)),
                And | Or if are_opposite && self.without_not(a).1 != self.without_not(b).1 => {
                    Some(self.boolean(op == Or))
                }
                // The length of `start..start + n`.
                Sub => match *self.definition(a)? {
                    Op::Binary(Add, x, y) if x == b => Some(y),
                    _ => None,
                },
                _ => None,
            };
        };
        match (op, bits) {
            (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div, 1) => Some(a),
            (Mul | And, 0) => Some(b),
            (And, _) if bits == ty.mask() => Some(a),
            (Or, _) if bits == ty.mask() => Some(b),
            (Sub, _) => Some(self.binary_with(Add, a, -ty.to_integer(bits))),
            (Add | Mul, _) => match *self.definition(a)? {
                Op::Binary(inner, x, earlier) if inner == op && self.bits(earlier).is_some() => {
                    let combined = self.binary(op, earlier, b);
                    Some(self.binary(op, x, combined))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn select_identity(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(truth) = self.truth(condition).or((a == b).then_some(true)) {
            return Some(if truth { a } else { b });
        }
        if let (positive, false) = self.without_not(condition) {
            return Some(self.select(positive, b, a));
        }
        match (self.definition(a).cloned(), self.definition(b).cloned()) {
            (Some(Op::Select(inner, a, _)), _) if inner == condition => return Some(self.select(condition, a, b)),
            (_, Some(Op::Select(inner, _, b))) if inner == condition => return Some(self.select(condition, a, b)),
            _ => {}
        }
        if self.ty(a) != Scalar::Bool {
            return None;
        }
        let given = |value: Value, truth: bool| {
            if value == condition { Some(truth) } else { self.bits(value).map(|bits| bits != 0) }
        };
        let (op, negate, other) = match (given(a, true), given(b, false)) {
            (Some(true), _) => (Binary::Or, false, b),
            (Some(false), _) => (Binary::And, true, b),
            (_, Some(true)) => (Binary::Or, true, a),
            (_, Some(false)) => (Binary::And, false, a),
            _ => return None,
        };
        let condition = if negate { self.not(condition) } else { condition };
        Some(self.binary(op, condition, other))
    }
}
