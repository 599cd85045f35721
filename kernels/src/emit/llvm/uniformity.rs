//! Uniformity: how each value varies across the lanes of a vector.
//!
//! More is known in the interior of a row than at its edges: a clamp picks its linear operand, a wrapped index does not
//! wrap, and a test of the index has the same result in every lane. Each such assumption is recorded, and the code from
//! `assumptions` computes at run time how many lanes it holds for.

use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::packing::{Neighbour, Packing};
use crate::ir::{Binary, Block, Op, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Uniformity {
    /// Each lane's value is the previous lane's plus a stride, with wrapping. Only 32-bit integers can have a stride
    /// other than 0. Where axes are packed, a value advances by its stride with each cell, but an element still
    /// advances with each lane.
    Linear(i64),
    Varying,
}

pub(super) const UNIFORM: Uniformity = Uniformity::Linear(0);

/// A constant period below this many strides leaves runs too short to be worth finding.
pub(super) const SHORTEST_PERIOD: i128 = 32;

/// What differs from one lane to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Along {
    /// There is one lane.
    Nothing,
    LastAxis,
    Packed(Packing),
    /// The counter of a loop, in one thread.
    Loop,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// No assumptions: only what holds wherever the vector is.
    General,
    Interior,
    /// The interior's assumptions, extended to values that cannot be hoisted. This is used only for heuristics.
    Likely,
}

#[derive(Clone, Copy)]
pub(super) enum Assumption {
    /// A comparison keeps the result that it has in the first lane.
    SameResult,
    /// A minimum, a maximum or a select returns this operand.
    Picks(Value),
    /// A division, a remainder, a right shift or a low-bit mask keeps its quotient.
    SameQuotient,
    /// An element's indices are in bounds.
    InBounds,
    /// Like `InBounds`, and the array's last axis has this length.
    InRowsOf(i64),
    /// An element's outer indices are in bounds, and the array's last axes are as long as the packed ones.
    InCells(Neighbour),
    /// Like `InBounds`, for a last index that advances only every few lanes.
    Repeated(Repeated),
}

/// The index `dividend / divisor + step`, where the dividend is not negative and goes up by one from lane to lane.
#[derive(Clone, Copy)]
pub(super) struct Repeated {
    pub dividend: Value,
    pub divisor: i64,
    pub step: i64,
}

#[derive(Clone)]
pub(super) struct Uniformities {
    pub uniformities: Vec<Uniformity>,
    /// Whether a value can be computed ahead of the body, and is linear for as long as the assumptions hold.
    pub hoisted: Vec<bool>,
    pub assumptions: FxHashMap<Value, Assumption>,
    pub along: Along,
}

impl Uniformities {
    pub fn of(&self, value: Value) -> Uniformity {
        self.uniformities[value.index()]
    }

    pub fn is_hoisted(&self, value: Value) -> bool {
        self.hoisted[value.index()]
    }

    /// The stride of a linear value, or 0 for any other.
    pub fn stride(&self, value: Value) -> i64 {
        if let Uniformity::Linear(stride) = self.of(value) { stride } else { 0 }
    }

    /// Whether an element is known to be in bounds in every lane, active or not.
    pub fn is_proven(&self, element: Value) -> bool {
        self.assumptions.contains_key(&element)
    }

    /// Whether an assertion is one of the assumptions. A panic is not, since it is seldom reached.
    pub fn assumes(&self, facts: &Facts<'_>, condition: Value) -> bool {
        self.is_hoisted(condition) && facts.kernel.constant(condition).is_none()
    }

    /// Whether the lanes leave a loop at different times.
    pub fn is_divergent(&self, last: Option<Value>, body: &Block) -> bool {
        last.iter().chain(&body.yields[..1]).any(|&value| self.of(value) != UNIFORM)
    }

    /// How many neighbouring lanes share an index such as `j / 2`, according to this analysis.
    pub fn repeats(&self, facts: &Facts<'_>, mut index: Value) -> Option<usize> {
        loop {
            if let (Along::Packed(packing), Uniformity::Linear(1)) = (self.along, self.of(index)) {
                return Some(packing.cell());
            }
            let varying = |a: Value, b: Value| match (self.of(a), self.of(b)) {
                (_, UNIFORM) => Some(a),
                (UNIFORM, _) => Some(b),
                _ => None,
            };
            index = match *facts.definition(index)? {
                Op::Binary(op @ (Binary::Div | Binary::Shr), a, b) => {
                    return short_divisor(facts, op, b).filter(|_| self.of(a) == Uniformity::Linear(1));
                }
                Op::Binary(Binary::Add | Binary::Min | Binary::Max, a, b) => varying(a, b)?,
                Op::Binary(Binary::Sub | Binary::Rem, a, b) if self.of(b) == UNIFORM => a,
                Op::Select(_, a, b) => varying(a, b).unwrap_or(b),
                Op::Cast(a) => a,
                _ => return None,
            };
        }
    }
}

/// What a division or a right shift divides by, if that is a constant too small for the interior to assume one
/// quotient.
pub(super) fn short_divisor(facts: &Facts<'_>, op: Binary, operand: Value) -> Option<usize> {
    let divisor = match (op, facts.kernel.constant(operand)?) {
        (Binary::Div, bits) => bits as usize,
        (Binary::Shr, bits) => 1 << (bits & 31),
        _ => return None,
    };
    (2..SHORTEST_PERIOD as usize).contains(&divisor).then_some(divisor)
}
