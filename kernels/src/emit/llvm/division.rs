//! Integer division, which is slow for scalars and does not exist for vectors.

use super::Emitter;
use super::arithmetic::by_kind;
use super::text::{Reg, Ty, Writer};
use super::uniformity::UNIFORM;
use crate::ir::{Binary, Value};
use crate::types::Scalar;

impl Emitter<'_> {
    /// A quotient or a remainder. `b` is the divisor, as a scalar or a vector like `a`.
    pub(super) fn divide(&mut self, op: Binary, a: &Reg, b: &Reg, divisor: Value) -> Reg {
        let ty = self.kernel.ty(divisor);
        let is_constant = self.kernel.constant(divisor).is_some();
        if op == Binary::Div || is_constant || ty.size() < 4 || self.uniformity(divisor) != UNIFORM {
            return self.out.integer_division(op, ty, a, b, is_constant);
        }
        // An index that wraps is seldom more than one period outside, and then one subtraction is enough.
        let is_past = self.out.compare(by_kind(ty, ["", "sge", "uge"]), a, b);
        let excess = self.out.select(&is_past, b, &Reg::zero(b.ty));
        let remainder = self.out.binary("sub", a, &excess);
        let is_wrong = if ty.is_signed() {
            // The remainder is correct if it is strictly between `-b` and `b`.
            let period = self.out.intrinsic("smax", &[b, &Reg::zero(b.ty)]);
            let most = self.out.intrinsic("usub.sat", &[&period, &Reg::integer(b.ty, 1)]);
            let shifted = self.out.binary("add", &remainder, &most);
            let span = self.out.binary("add", &period, &most);
            self.out.compare("uge", &shifted, &span)
        } else {
            self.out.compare("uge", &remainder, b)
        };
        let is_right = self.in_none(&is_wrong);
        let divide = |this: &mut Self| vec![this.out.integer_division(op, ty, a, b, false)];
        self.either_way(&is_right, |_| vec![remainder], divide).remove(0)
    }
}

impl Writer {
    /// Dividing by 1 instead of by 0, and dividing `MIN` by 1 instead of by -1, produces exactly the results that the
    /// IR defines.
    fn integer_division(&mut self, op: Binary, ty: Scalar, a: &Reg, b: &Reg, is_constant: bool) -> Reg {
        let mut would_trap = self.compare_with("eq", b, 0);
        if ty.is_signed() {
            let is_least = self.compare_with("eq", a, *ty.range().start() as i64);
            let is_minus_one = self.compare_with("eq", b, -1);
            let overflows = self.binary("and", &is_least, &is_minus_one);
            would_trap = self.binary("or", &would_trap, &overflows);
        }
        let divisor = self.select(&would_trap, &Reg::integer(b.ty, 1), b);
        if is_constant {
            let names = if op == Binary::Div { ["", "sdiv", "udiv"] } else { ["", "srem", "urem"] };
            return self.binary(by_kind(ty, names), a, &divisor);
        }
        let quotient = self.quotient(a, &divisor, ty.is_signed());
        if op == Binary::Div {
            return quotient;
        }
        let whole = self.binary("mul", &quotient, &divisor);
        self.binary("sub", a, &whole)
    }

    /// A quotient that cannot trap. No vector unit divides integers, but `f64` is exact for up to 32 bits.
    fn quotient(&mut self, a: &Reg, b: &Reg, is_signed: bool) -> Reg {
        let [divide, to_float, to_integer] =
            if is_signed { ["sdiv", "sitofp", "fptosi"] } else { ["udiv", "uitofp", "fptoui"] };
        if a.ty.lanes == 0 || a.ty.bits() == 64 {
            return self.binary(divide, a, b);
        }
        let [x, y] = [a, b].map(|operand| self.convert(to_float, operand, Ty::of(Scalar::F64)));
        let quotient = self.binary("fdiv", &x, &y);
        self.convert(to_integer, &quotient, a.ty)
    }

    /// The indices of a row-major position, given the lengths of all the axes but the first.
    pub(super) fn unravel(&mut self, position: &Reg, lengths: &[Reg]) -> Vec<Reg> {
        let mut indices = vec![position.clone()];
        for length in lengths.iter().rev() {
            let quotient = self.quotient(&indices[0], length, false);
            let whole = self.binary("mul", &quotient, length);
            indices[0] = self.binary("sub", &indices[0], &whole);
            indices.insert(0, quotient);
        }
        indices
    }
}
