//! Emits code that computes for how many lanes, from the first on, an assumption holds.
//!
//! Each assumption reduces to conditions of the form `margin + slope * k >= 0` on lane `k`, evaluated in 64 bits.

use super::Emitter;
use super::parameters::dim;
use super::repeated::overreach;
use super::text::{Reg, Ty};
use super::uniformity::{Along, Assumption, Repeated};
use crate::ir::{Binary, Compare, Inst, Op, ParamId, Value};

/// More lanes than any row or loop has.
const UNBOUNDED: i64 = 1 << 40;

/// How far ahead to look. A *limit* is either an `i64` number of lanes, or an `i1` that says whether the assumption
/// holds that far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Horizon {
    /// To the end of the row.
    Run,
    /// To the end of one vector, so that every limit is an `i1`.
    Vector,
}

impl Emitter<'_> {
    /// The limit for all of several conditions together. For a run it is an `i64`.
    pub(super) fn all_of(&mut self, horizon: Horizon, limits: &[Reg]) -> Reg {
        let (flags, lengths): (Vec<_>, Vec<_>) = limits.iter().cloned().partition(|limit| limit.ty == Ty::BOOL);
        let holds =
            flags.into_iter().reduce(|a, b| self.out.binary("and", &a, &b)).unwrap_or(Reg::integer(Ty::BOOL, 1));
        if horizon == Horizon::Vector {
            return holds;
        }
        let length = lengths.into_iter().reduce(|a, b| self.out.intrinsic("smin", &[&a, &b]));
        self.out.select(&holds, &length.unwrap_or(Reg::integer(Ty::I64, UNBOUNDED)), &Reg::zero(Ty::I64))
    }

    /// The limit of either of two conditions.
    pub(super) fn either(&mut self, horizon: Horizon, limits: [Reg; 2]) -> Reg {
        let [a, b] = limits.map(|limit| self.all_of(horizon, &[limit]));
        if horizon == Horizon::Vector { self.out.binary("or", &a, &b) } else { self.out.intrinsic("smax", &[&a, &b]) }
    }

    /// How far an index stays in the bounds of an axis.
    pub(super) fn bounds_limits(&mut self, horizon: Horizon, array: ParamId, axis: usize, index: Value) -> Vec<Reg> {
        let (first, end) = (self.held(index), dim(array, axis));
        match self.uniformities.stride(index) {
            0 => vec![self.out.compare("ult", &first, &end)],
            // As an unsigned number, a negative index is a large one.
            1 => {
                let room = self.out.intrinsic("usub.sat", &[&end, &first]);
                let room = self.out.convert("zext", &room, Ty::I64);
                vec![if horizon == Horizon::Run {
                    room
                } else {
                    self.out.compare_with("uge", &room, self.lanes as i64)
                }]
            }
            stride => {
                let (first, end) = (self.wide(index), self.out.convert("zext", &end, Ty::I64));
                vec![self.limit(horizon, &first, stride), self.limit_below(horizon, &first, stride, &end)]
            }
        }
    }

    /// The limits of an assumption about an element, other than the bounds of its hoisted indices.
    fn element_limits(
        &mut self,
        horizon: Horizon,
        array: ParamId,
        indices: &[Value],
        assumption: Assumption,
    ) -> Vec<Reg> {
        let last_axis = indices.len() - 1;
        match (assumption, self.uniformities.along) {
            (Assumption::InRowsOf(length), _) => vec![self.out.compare_with("eq", &dim(array, last_axis), length)],
            (Assumption::Repeated(Repeated { dividend, divisor, step }), _) => {
                let (first, end) = (self.wide(dividend), self.out.convert("zext", &dim(array, last_axis), Ty::I64));
                let margin = self.out.binary_with("sub", &first, (-step).max(0) * divisor);
                let end = self.out.binary_with("sub", &end, step + overreach(self.lanes, divisor as usize) as i64);
                let end = self.out.binary_with("mul", &end, divisor);
                let mut limits = vec![self.limit(horizon, &margin, 1), self.limit_below(horizon, &first, 1, &end)];
                limits.extend(self.without_overflow(horizon, dividend));
                limits
            }
            // A neighbour's vectors extend into the cells before and after its own.
            (Assumption::InCells(neighbour), Along::Packed(packing)) if neighbour.step != 0 => {
                let outer = &indices[..indices.len() - packing.lengths().len()];
                let cell = self.first_position(array, outer);
                let cells = (0..outer.len()).fold(Reg::integer(Ty::I64, 1), |count, axis| {
                    let length = self.out.convert("zext", &dim(array, axis), Ty::I64);
                    self.out.binary("mul", &count, &length)
                });
                let last = self.out.binary_with("sub", &cells, 1);
                vec![self.out.compare_with("sgt", &cell, 0), self.limit_below(horizon, &cell, 1, &last)]
            }
            _ => Vec::new(),
        }
    }

    /// The limits of an instruction's assumption, other than the bounds of its indices.
    pub(super) fn limits(&mut self, horizon: Horizon, inst: &Inst, assumption: Assumption) -> Vec<Reg> {
        let mut limits = Vec::new();
        match (assumption, &inst.op) {
            _ if self.tests_sign_of_remainder(&inst.op) => return limits,
            (_, Op::Element { array, indices, .. }) => {
                return self.element_limits(horizon, *array, indices, assumption);
            }
            (Assumption::Picks(chosen), Op::Select(condition, a, _)) => {
                return vec![self.out.compare_with("eq", &self.held(*condition), (chosen == *a).into())];
            }
            (Assumption::Picks(chosen), Op::Binary(op, a, b)) => {
                let other = if chosen == *a { *b } else { *a };
                let (low, high) = if *op == Binary::Min { (chosen, other) } else { (other, chosen) };
                let (gap, slope) = self.difference(high, low);
                limits.push(self.limit(horizon, &gap, slope));
            }
            (Assumption::SameResult, Op::Compare(op, a, b)) => {
                // The difference must not change sides. The boundary is between 0 and 1 for `<`, between -1 and 0 for
                // `<=`, and on both sides of 0 for `==`.
                let (gap, slope) = self.difference(*b, *a);
                let above = self.out.binary_with("sub", &gap, (*op != Compare::Le).into());
                let above = self.limit(horizon, &above, slope);
                let below = self.limit_below(horizon, &gap, slope, &Reg::integer(Ty::I64, (*op == Compare::Lt).into()));
                limits.extend((slope != 0).then(|| self.either(horizon, [above, below])));
            }
            (_, &Op::Binary(op, a, b)) => limits.extend(self.same_quotient(horizon, op, [a, b], inst.results[0])),
            _ => {}
        }
        inst.op.operands(|operand| limits.extend(self.without_overflow(horizon, operand)));
        limits
    }

    fn is_remainder(&self, value: Value) -> bool {
        matches!(self.uniformities.assumptions.get(&value), Some(Assumption::SameQuotient))
            && matches!(self.facts.definition(value), Some(Op::Binary(Binary::Rem | Binary::And, ..)))
    }

    /// Whether it is the test in `rem_euclid`, which the assumption about the remainder makes false.
    pub(super) fn tests_sign_of_remainder(&self, op: &Op) -> bool {
        matches!(*op, Op::Compare(Compare::Lt, a, b) if self.is_remainder(a) && self.kernel.constant(b) == Some(0))
    }

    /// The limits within which the dividend is not negative, and the remainder stays within one period.
    fn same_quotient(&mut self, horizon: Horizon, op: Binary, operands: [Value; 2], result: Value) -> Vec<Reg> {
        let stride = self.uniformities.stride(operands[0]);
        let [first, operand, result] = [operands[0], operands[1], result].map(|value| self.wide(value));
        let mut limits = vec![self.limit(horizon, &first, stride)];
        let period = match op {
            Binary::Shr => {
                let amount = self.out.binary_with("and", &operand, 31);
                self.out.binary("shl", &Reg::integer(Ty::I64, 1), &amount)
            }
            // Only a mask of low bits is a remainder.
            Binary::And => {
                let period = self.out.binary_with("add", &operand, 1);
                let flaw = self.out.binary("and", &period, &operand);
                limits.push(self.out.compare_with("eq", &flaw, 0));
                period
            }
            _ => operand,
        };
        let remainder = if matches!(op, Binary::Div | Binary::Shr) {
            let whole = self.out.binary("mul", &result, &period);
            self.out.binary("sub", &first, &whole)
        } else {
            result
        };
        limits.push(self.limit(horizon, &remainder, stride));
        limits.push(self.limit_below(horizon, &remainder, stride, &period));
        limits
    }

    fn without_overflow(&mut self, horizon: Horizon, value: Value) -> Option<Reg> {
        let stride = self.uniformities.stride(value);
        let first = (stride != 0 && !self.is_remainder(value)).then(|| self.wide(value))?;
        let range = self.kernel.ty(value).range();
        Some(if stride > 0 {
            self.limit_below(horizon, &first, stride, &Reg::integer(Ty::I64, *range.end() as i64 + 1))
        } else {
            let margin = self.out.binary_with("sub", &first, *range.start() as i64);
            self.limit(horizon, &margin, stride)
        })
    }

    /// The first lane of a 32-bit integer, in 64 bits.
    pub(super) fn wide(&mut self, value: Value) -> Reg {
        self.out.convert(if self.kernel.ty(value).is_signed() { "sext" } else { "zext" }, &self.held(value), Ty::I64)
    }

    fn difference(&mut self, a: Value, b: Value) -> (Reg, i64) {
        let (first, second) = (self.wide(a), self.wide(b));
        (self.out.binary("sub", &first, &second), self.uniformities.stride(a) - self.uniformities.stride(b))
    }

    /// For how many lanes `margin + slope * k >= 0` holds.
    fn limit(&mut self, horizon: Horizon, margin: &Reg, slope: i64) -> Reg {
        if horizon == Horizon::Vector || slope >= 0 {
            return self.out.compare_with("sge", margin, (-slope).max(0) * (self.lanes as i64 - 1));
        }
        let room = self.out.binary_with("add", margin, -slope);
        let room = self.out.intrinsic("smax", &[&room, &Reg::zero(Ty::I64)]);
        self.out.binary_with("udiv", &room, -slope)
    }

    /// For how many lanes `first + slope * k < end` holds.
    fn limit_below(&mut self, horizon: Horizon, first: &Reg, slope: i64, end: &Reg) -> Reg {
        let last = self.out.binary_with("sub", end, 1);
        let margin = self.out.binary("sub", &last, first);
        self.limit(horizon, &margin, -slope)
    }
}
