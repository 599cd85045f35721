//! Interval analysis of a kernel's integers, to prove that some threads need no halo.

use std::ops::Range;

use super::Window;
use crate::ir::{Binary, Block, Compare, Kernel, Op, Unary, Value};
use crate::types::Scalar;

type Interval = [i128; 2];

/// Whether the threads with these indices access only owned rows of the parameters that are `watched`.
pub fn keeps_to_owned_rows(
    kernel: &Kernel,
    windows: &[Option<Window>],
    watched: &[bool],
    threads: &[Range<usize>],
) -> bool {
    let start = |info: &crate::ir::ValueInfo| match info.constant {
        Some(bits) if !info.ty.is_float() => [info.ty.to_integer(bits); 2],
        _ => any(info.ty),
    };
    Intervals { kernel, windows, watched, threads, of: kernel.values.iter().map(start).collect() }.block(&kernel.body)
}

fn any(ty: Scalar) -> Interval {
    if ty.is_integer() { [*ty.range().start(), *ty.range().end()] } else { [0, 1] }
}

fn hull(values: impl IntoIterator<Item = i128>) -> Interval {
    values.into_iter().fold([i128::MAX, i128::MIN], |[least, most], value| [least.min(value), most.max(value)])
}

struct Intervals<'a> {
    kernel: &'a Kernel,
    windows: &'a [Option<Window>],
    watched: &'a [bool],
    threads: &'a [Range<usize>],
    of: Vec<Interval>,
}

impl Intervals<'_> {
    fn get(&self, value: Value) -> Interval {
        self.of[value.index()]
    }

    fn block(&mut self, block: &Block) -> bool {
        block.insts.iter().all(|inst| match &inst.op {
            Op::Element { array, indices, .. } => {
                let window = self.windows[array.index()].as_ref().filter(|_| self.watched[array.index()]);
                window.is_none_or(|window| {
                    let owned = i128::from(window.owned.start)..i128::from(window.owned.end);
                    self.get(indices[window.axis]).iter().all(|row| owned.contains(row))
                })
            }
            Op::If { condition, then, otherwise } => {
                let [least, most] = self.get(*condition);
                let arms = &[otherwise, then][least as usize..=most as usize];
                let holds = arms.iter().all(|arm| self.block(arm));
                for (position, result) in inst.results.iter().enumerate() {
                    self.of[result.index()] = hull(arms.iter().flat_map(|arm| self.get(arm.yields[position])));
                }
                holds
            }
            Op::Loop { last, body, .. } => {
                if let Some((last, counter)) = last.zip(body.args.last()) {
                    self.of[counter.index()] = [0, self.get(last)[1]];
                }
                self.block(body)
            }
            op => {
                if let [result] = inst.results[..] {
                    let (ty, [lowest, highest]) = (self.kernel.ty(result), self.get(result));
                    // A result that may wrap can have any value.
                    let fits = |found: &Interval| !ty.is_float() && lowest <= found[0] && found[1] <= highest;
                    self.of[result.index()] = self.simple_op(op, ty).filter(fits).unwrap_or([lowest, highest]);
                }
                true
            }
        })
    }

    fn simple_op(&self, op: &Op, ty: Scalar) -> Option<Interval> {
        let is_float = |value: Value| self.kernel.ty(value).is_float();
        Some(match *op {
            Op::ThreadIndex(axis) => {
                let threads = &self.threads[usize::from(axis)];
                hull([threads.start as i128, threads.end as i128 - 1])
            }
            Op::Dim(array, axis) => [self.windows[array.index()].as_ref()?.shape[usize::from(axis)] as i128; 2],
            Op::LocalLoad(local, _) if ty.is_integer() => {
                hull(self.kernel.locals[local.index()].table.as_ref()?.iter().map(|&bits| ty.to_integer(bits)))
            }
            Op::Cast(a) if !is_float(a) => self.get(a),
            Op::Unary(Unary::Neg, a) => hull(self.get(a).map(|end| -end)),
            Op::Unary(Unary::Not, a) if ty == Scalar::Bool => hull(self.get(a).map(|end| 1 - end)),
            Op::Select(condition, a, b) => {
                hull(self.get(condition).iter().flat_map(|&truth| self.get([b, a][truth as usize])))
            }
            Op::Compare(op, a, b) if !is_float(a) => {
                let ([a0, a1], [b0, b1]) = (self.get(a), self.get(b));
                let are_same = a0 == b1 && a1 == b0;
                let may_meet = a0 <= b1 && b0 <= a1;
                match op {
                    Compare::Lt => [a1 < b0, a0 < b1],
                    Compare::Le => [a1 <= b0, a0 <= b1],
                    Compare::Eq => [are_same, may_meet],
                    Compare::Ne => [!may_meet, !are_same],
                }
                .map(i128::from)
            }
            Op::Binary(op, a, b) => {
                let ([a0, a1], [b0, b1]) = (self.get(a), self.get(b));
                let corners = |f: fn(i128, i128) -> i128| hull([f(a0, b0), f(a0, b1), f(a1, b0), f(a1, b1)]);
                match op {
                    Binary::Add => corners(|a, b| a + b),
                    Binary::Sub => corners(|a, b| a - b),
                    Binary::Mul => corners(i128::saturating_mul),
                    Binary::Min => corners(i128::min),
                    Binary::Max => corners(i128::max),
                    Binary::And if ty == Scalar::Bool => corners(i128::min),
                    Binary::Or if ty == Scalar::Bool => corners(i128::max),
                    Binary::Div if b0 > 0 => corners(|a, b| a / b),
                    Binary::Rem if b0 == b1 && b0 > 0 && a0 >= 0 && a0 / b0 == a1 / b0 => [a0 % b0, a1 % b0],
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}
