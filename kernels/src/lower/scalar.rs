//! Operators and casts on scalars. Arithmetic on `f16` is done in `f32`, which rounds to the same result.

use super::Lowerer;
use crate::ir::{Binary, Compare, Format, Op, Piece, Unary, Value};
use crate::syntax::ast::BinaryOp;
use crate::types::{Scalar, Type};

impl Lowerer<'_> {
    /// A placeholder for a scalar in a message.
    pub(super) fn hole(&self, value: Value) -> Piece {
        Piece::Value(Type::Scalar(self.builder.ty(value)), Format::default())
    }

    /// Faults unless the condition holds.
    pub(super) fn check(&mut self, condition: Value, pieces: Vec<Piece>, values: Vec<Value>) {
        if self.builder.truth(condition) != Some(true) {
            let message = self.message(pieces);
            self.builder.assert(condition, message, values);
        }
    }

    pub(super) fn cast(&mut self, value: Value, to: Scalar) -> Value {
        let single = match (self.builder.ty(value), to) {
            (from, to) if from == to => return value,
            (Scalar::F64, Scalar::F16) if self.order == 0 => self.narrow_to_odd(value),
            (Scalar::F16, _) | (_, Scalar::F16) => self.builder.pure(Op::Cast(value), Scalar::F32),
            _ => value,
        };
        self.builder.pure(Op::Cast(single), to)
    }

    /// Narrows an `f64` to `f32` by rounding to odd, so that rounding again to `f16` gives the right result.
    fn narrow_to_odd(&mut self, value: Value) -> Value {
        let near = self.cast(value, Scalar::F32);
        let back = self.cast(near, Scalar::F64);
        let [size, rounded_size] = [value, back].map(|value| self.builder.unary(Unary::Abs, value));
        let grew = self.builder.compare(Compare::Lt, size, rounded_size);
        let shrank = self.builder.compare(Compare::Lt, rounded_size, size);
        let is_inexact = self.builder.binary(Binary::Or, grew, shrank);
        let [grew, is_inexact] = [grew, is_inexact].map(|truth| self.cast(truth, Scalar::U32));
        let bits = self.builder.pure(Op::Bitcast(near), Scalar::U32);
        let truncated = self.builder.binary(Binary::Sub, bits, grew);
        let odd = self.builder.binary(Binary::Or, truncated, is_inexact);
        self.builder.pure(Op::Bitcast(odd), Scalar::F32)
    }

    pub(super) fn widen(&mut self, value: Value) -> Value {
        if self.builder.ty(value) == Scalar::F16 { self.cast(value, Scalar::F32) } else { value }
    }

    pub(super) fn unary(&mut self, op: Unary, a: Value) -> Value {
        let wide = self.widen(a);
        let result = self.builder.unary(op, wide);
        self.cast(result, self.builder.ty(a))
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let (x, y) = (self.widen(a), self.widen(b));
        let result = self.builder.binary(op, x, y);
        self.cast(result, self.builder.ty(a))
    }

    pub(super) fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        let (a, b) = (self.widen(a), self.widen(b));
        self.builder.compare(op, a, b)
    }

    /// Only `==` and `!=` take operands of more than one scalar.
    pub(super) fn operator(&mut self, op: BinaryOp, left: &[Value], right: &[Value]) -> Value {
        if matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
            let (test, join) = if op == BinaryOp::Eq { (Compare::Eq, Binary::And) } else { (Compare::Ne, Binary::Or) };
            return left.iter().zip(right).fold(self.builder.boolean(op == BinaryOp::Eq), |so_far, (&a, &b)| {
                let result = self.compare(test, a, b);
                self.builder.binary(join, so_far, result)
            });
        }
        let (a, b) = (left[0], right[0]);
        let ty = self.builder.ty(a);
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) && ty.is_integer() {
            let is_not_zero = self.builder.compare_with(Compare::Ne, b, 0);
            let pieces = vec![
                Piece::Text("division by zero: ".into()),
                self.hole(a),
                Piece::Text(format!(" {} 0", op.symbol())),
            ];
            self.check(is_not_zero, pieces, vec![a]);
        }
        let op = match op {
            BinaryOp::Lt => return self.compare(Compare::Lt, a, b),
            BinaryOp::Le => return self.compare(Compare::Le, a, b),
            BinaryOp::Gt => return self.compare(Compare::Lt, b, a),
            BinaryOp::Ge => return self.compare(Compare::Le, b, a),
            BinaryOp::Add => Binary::Add,
            BinaryOp::Sub => Binary::Sub,
            BinaryOp::Mul => Binary::Mul,
            BinaryOp::Div => Binary::Div,
            BinaryOp::Rem => Binary::Rem,
            BinaryOp::BitAnd | BinaryOp::And => Binary::And,
            BinaryOp::BitOr | BinaryOp::Or => Binary::Or,
            BinaryOp::Shl => Binary::Shl,
            BinaryOp::Shr => Binary::Shr,
            _ => Binary::Xor,
        };
        let b = self.cast(b, ty);
        self.binary(op, a, b)
    }
}
