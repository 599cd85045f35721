//! Works out how many threads, from the first lane on, the assumptions of the interior body hold for.
//!
//! Each assumption comes down to conditions `margin + slope * k >= 0` on the `k`th thread, taken in 64 bits.

use super::Emitter;
use super::shapes::Assumption;
use super::text::{Reg, Ty};
use crate::ir::{Binary, Block, Compare, Inst, Op, Value};

/// More threads than any row has.
const UNBOUNDED: i64 = 1 << 40;

impl Emitter<'_> {
    /// Emits every hoisted value for the first lane, and shortens `length` to the run of threads that is interior.
    /// `reached` says whether the block runs, as far as hoisted conditions tell.
    pub(super) fn hoist(&mut self, block: &Block, reached: &Reg, length: &mut Reg) {
        for inst in &block.insts {
            if let Op::If { condition, then, otherwise } = &inst.op
                && self.shapes.is_hoisted(*condition)
            {
                let holds = self.held(*condition);
                let fails = self.out.not(&holds);
                for (arm, taken) in [(then, holds), (otherwise, fails)] {
                    let reached = self.out.binary("and", reached, &taken);
                    self.hoist(arm, &reached, length);
                }
                continue;
            }
            inst.op.blocks().for_each(|block| self.hoist(block, reached, length));
            let Some(&result) = inst.results.first() else { continue };
            if self.shapes.is_hoisted(result) {
                let value = match &inst.op {
                    Op::Element { array, indices, .. } => self.first_position(*array, indices),
                    op => self.compute(op, result),
                };
                self.define(result, value);
            }
            for run in self.runs(inst) {
                let run = self.out.select(reached, &run, &Reg::integer(Ty::I64, UNBOUNDED));
                *length = self.out.intrinsic("smin", &[length, &run]);
            }
        }
    }

    /// The lengths for which the conditions of an instruction's assumption hold.
    fn runs(&mut self, inst: &Inst) -> Vec<Reg> {
        let Some(&assumption) = self.shapes.assumptions.get(&inst.results[0]) else { return Vec::new() };
        let mut runs = Vec::new();
        match (assumption, &inst.op) {
            (Assumption::InBounds, Op::Element { array, indices, .. }) => {
                for (axis, &index) in indices.iter().enumerate() {
                    let (first, stride) = (self.wide(index), self.shapes.stride(index));
                    let dim = self.out.convert("zext", &super::function::dim(*array, axis), Ty::I64);
                    runs.extend([self.run(&first, stride), self.run_below(&first, stride, &dim)]);
                }
                return runs;
            }
            (Assumption::Gives(chosen), Op::Select(condition, a, _)) => {
                let (if_true, if_false) = if chosen == *a { (UNBOUNDED, 0) } else { (0, UNBOUNDED) };
                let lengths = [if_true, if_false].map(|length| Reg::integer(Ty::I64, length));
                return vec![self.out.select(&self.held(*condition), &lengths[0], &lengths[1])];
            }
            (Assumption::Gives(chosen), Op::Binary(op, a, b)) => {
                let other = if chosen == *a { *b } else { *a };
                let (low, high) = if *op == Binary::Min { (chosen, other) } else { (other, chosen) };
                let (gap, slope) = self.difference(high, low);
                runs.push(self.run(&gap, slope));
            }
            (Assumption::SameResult, Op::Compare(op, a, b)) => {
                // The gap stays on its side: from 1 up for `<`, from 0 up for `<=`, and on either side of 0 for `==`.
                let (gap, slope) = self.difference(*b, *a);
                let above = self.out.binary_with("sub", &gap, (*op != Compare::Le).into());
                let above = self.run(&above, slope);
                let below = self.run_below(&gap, slope, &Reg::integer(Ty::I64, (*op == Compare::Lt).into()));
                runs.push(self.out.intrinsic("smax", &[&above, &below]));
            }
            (_, Op::Binary(op, a, b)) => runs.extend(self.same_quotient(*op, *a, *b)),
            _ => {}
        }
        inst.op.operands(|operand| runs.extend(self.without_overflow(operand)));
        runs
    }

    fn same_quotient(&mut self, op: Binary, dividend: Value, operand: Value) -> [Reg; 3] {
        let (first, operand, stride) = (self.wide(dividend), self.wide(operand), self.shapes.stride(dividend));
        let (period, flaw) = match op {
            Binary::Shr => {
                let amount = self.out.binary_with("and", &operand, 31);
                (self.out.binary("shl", &Reg::integer(Ty::I64, 1), &amount), Reg::zero(Ty::I64))
            }
            // Only a mask of low bits is a remainder.
            Binary::And => {
                let period = self.out.binary_with("add", &operand, 1);
                (period.clone(), self.out.binary("and", &period, &operand))
            }
            _ => (operand, Reg::zero(Ty::I64)),
        };
        let divisor = self.out.intrinsic("smax", &[&period, &Reg::integer(Ty::I64, 1)]);
        let remainder = self.out.binary("urem", &first, &divisor);
        let is_sound = self.out.compare_with("eq", &flaw, 0);
        let if_sound = self.out.select(&is_sound, &Reg::integer(Ty::I64, UNBOUNDED), &Reg::zero(Ty::I64));
        [self.run(&first, stride), self.run_below(&remainder, stride, &period), if_sound]
    }

    fn without_overflow(&mut self, value: Value) -> Option<Reg> {
        let stride = self.shapes.stride(value);
        let first = (stride != 0).then(|| self.wide(value))?;
        let range = self.kernel.ty(value).range();
        Some(if stride > 0 {
            self.run_below(&first, stride, &Reg::integer(Ty::I64, *range.end() as i64 + 1))
        } else {
            let margin = self.out.binary_with("sub", &first, *range.start() as i64);
            self.run(&margin, stride)
        })
    }

    /// The first lane of a 32-bit integer, in 64 bits.
    pub(super) fn wide(&mut self, value: Value) -> Reg {
        self.out.convert(if self.kernel.ty(value).is_signed() { "sext" } else { "zext" }, &self.held(value), Ty::I64)
    }

    fn difference(&mut self, a: Value, b: Value) -> (Reg, i64) {
        let (first, second) = (self.wide(a), self.wide(b));
        (self.out.binary("sub", &first, &second), self.shapes.stride(a) - self.shapes.stride(b))
    }

    /// For how many threads `margin + slope * k >= 0`.
    fn run(&mut self, margin: &Reg, slope: i64) -> Reg {
        let holds = self.out.compare_with("sge", margin, 0);
        let length = if slope >= 0 {
            Reg::integer(Ty::I64, UNBOUNDED)
        } else {
            let last = self.out.binary_with("udiv", margin, -slope);
            self.out.binary_with("add", &last, 1)
        };
        self.out.select(&holds, &length, &Reg::zero(Ty::I64))
    }

    /// For how many threads `first + slope * k < end`.
    fn run_below(&mut self, first: &Reg, slope: i64, end: &Reg) -> Reg {
        let gap = self.out.binary("sub", end, first);
        let margin = self.out.binary_with("sub", &gap, 1);
        self.run(&margin, -slope)
    }

    /// Moves a hoisted value on from the start of the run to the current vector.
    pub(super) fn advance(&mut self, value: Value) {
        let (stride, start) = (self.shapes.stride(value), self.held(value));
        if let Some(progress) = self.progress.clone().filter(|_| stride != 0) {
            let progress = self.out.convert("trunc", &progress, start.ty);
            let distance = self.out.binary_with("mul", &progress, stride);
            let moved = self.out.binary("add", &start, &distance);
            self.define(value, moved);
        }
    }
}
