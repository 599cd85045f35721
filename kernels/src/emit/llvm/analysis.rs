//! Finds each value's `Uniformity`, and the assumptions that would make it more uniform.

use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::uniformity::{
    Along, Assumption, Mode, Repeated, SHORTEST_PERIOD, UNIFORM, Uniformities, Uniformity, short_divisor,
};
use crate::ir::{Binary, Block, Inst, Op, ParamId, Unary, Value};
use crate::types::Scalar;

const LARGEST_STRIDE: i64 = 1 << 20;

impl Uniformities {
    /// The analysis for one thread per lane.
    pub fn new(facts: &Facts<'_>, along: Along, mode: Mode) -> Uniformities {
        let values = &facts.kernel.values;
        let hoisted = values.iter().map(|value| value.constant.is_some()).collect();
        let uniformities = Uniformities {
            uniformities: vec![UNIFORM; values.len()],
            hoisted,
            assumptions: FxHashMap::default(),
            along,
        };
        uniformities.analysed(facts, &facts.kernel.body, mode)
    }

    /// The analysis for one iteration of a counted loop per lane.
    pub fn along_loop(facts: &Facts<'_>, body: &Block, mode: Mode) -> Uniformities {
        let count = facts.kernel.values.len();
        let mut uniformities = vec![UNIFORM; count];
        body.args.iter().for_each(|arg| uniformities[arg.index()] = Uniformity::Varying);
        body.args.last().iter().for_each(|counter| uniformities[counter.index()] = Uniformity::Linear(1));
        Uniformities { uniformities, hoisted: Vec::new(), assumptions: FxHashMap::default(), along: Along::Loop }
            .within(facts, body, mode)
    }

    /// Refines the analysis with the further assumptions that can be tested at the top of a loop's body.
    pub fn within(&self, facts: &Facts<'_>, body: &Block, mode: Mode) -> Uniformities {
        let hoisted = self.uniformities.iter().map(|&uniformity| uniformity != Uniformity::Varying).collect();
        Uniformities { hoisted, ..self.clone() }.analysed(facts, body, mode)
    }

    fn analysed(self, facts: &Facts<'_>, block: &Block, mode: Mode) -> Uniformities {
        let mut analysis =
            Analysis { facts, mode, seen: vec![false; self.uniformities.len()], uniformities: self, again: true };
        while std::mem::take(&mut analysis.again) {
            analysis.block(block);
        }
        analysis.uniformities
    }
}

struct Analysis<'a> {
    facts: &'a Facts<'a>,
    mode: Mode,
    uniformities: Uniformities,
    /// The loop arguments that have been given a uniformity so far.
    seen: Vec<bool>,
    /// Whether a loop's argument was widened after its uses were visited, so that the analysis must run again.
    again: bool,
}

fn join(a: Uniformity, b: Uniformity) -> Uniformity {
    if a == b { a } else { Uniformity::Varying }
}

fn linear(stride: i64) -> Uniformity {
    if stride.abs() <= LARGEST_STRIDE { Uniformity::Linear(stride) } else { Uniformity::Varying }
}

impl Analysis<'_> {
    fn of(&self, value: Value) -> Uniformity {
        self.uniformities.of(value)
    }

    fn block(&mut self, block: &Block) {
        for inst in &block.insts {
            let mut is_hoisted = false;
            let results: Vec<Uniformity> = match &inst.op {
                Op::If { condition, then, otherwise } => {
                    self.block(then);
                    self.block(otherwise);
                    let merged = then.yields.iter().zip(&otherwise.yields).map(|(&a, &b)| join(self.of(a), self.of(b)));
                    merged
                        .map(|uniformity| if self.of(*condition) == UNIFORM { uniformity } else { Uniformity::Varying })
                        .collect()
                }
                Op::Loop { init, last, body } => {
                    body.args.iter().for_each(|arg| self.uniformities.hoisted[arg.index()] = false);
                    self.carry(&body.args, init);
                    self.block(body);
                    self.again |= self.carry(&body.args, &body.yields[1..]);
                    // Lanes that are still running agree on a counter, but they leave with different values of it.
                    let is_divergent = self.uniformities.is_divergent(*last, body);
                    body.args.iter().map(|&arg| if is_divergent { Uniformity::Varying } else { self.of(arg) }).collect()
                }
                _ if inst.results.is_empty() => continue,
                _ => {
                    let uniformity;
                    (uniformity, is_hoisted) = self.simple_inst(inst);
                    vec![uniformity; inst.results.len()]
                }
            };
            for (result, uniformity) in inst.results.iter().zip(results) {
                self.uniformities.uniformities[result.index()] = uniformity;
                self.uniformities.hoisted[result.index()] = is_hoisted;
            }
        }
    }

    /// Joins each argument's uniformity with its source's, and returns whether any changed.
    fn carry(&mut self, args: &[Value], sources: &[Value]) -> bool {
        let mut changed = false;
        for (&arg, &source) in args.iter().zip(sources) {
            let is_first = !std::mem::replace(&mut self.seen[arg.index()], true);
            let uniformity = if is_first { self.of(source) } else { join(self.of(arg), self.of(source)) };
            changed |= std::mem::replace(&mut self.uniformities.uniformities[arg.index()], uniformity) != uniformity;
        }
        changed
    }

    /// The uniformity of the results, and whether they are hoisted.
    fn simple_inst(&mut self, inst: &Inst) -> (Uniformity, bool) {
        let op = &inst.op;
        let result = inst.results[0];
        let mut uniformity = self.exact(op, self.facts.kernel.ty(result));
        let mut is_known = true;
        op.operands(|value| is_known &= self.is_known(value));
        let assumed = match op {
            Op::Element { array, indices, .. } => self.assumed_of_element(result, *array, indices, uniformity),
            _ if is_known && op.is_pure() && uniformity == Uniformity::Varying => self.assumed(op),
            _ => None,
        };
        if let Some((better, assumption)) = assumed {
            uniformity = better;
            self.uniformities.assumptions.insert(result, assumption);
        } else {
            self.uniformities.assumptions.remove(&result);
        }
        let can_hoist = assumed.is_some() || is_known && (op.is_pure() || self.reads_offsets(inst));
        (uniformity, can_hoist && self.mode == Mode::Interior && uniformity != Uniformity::Varying)
    }

    /// Whether an assumption may depend on the value.
    fn is_known(&self, value: Value) -> bool {
        match self.mode {
            Mode::General => false,
            Mode::Interior => self.uniformities.is_hoisted(value),
            Mode::Likely => self.of(value) != Uniformity::Varying,
        }
    }

    /// Whether it loads integers that nothing changes, such as the offsets of a stencil.
    fn reads_offsets(&self, inst: &Inst) -> bool {
        let kernel = self.facts.kernel;
        let is_constant = match &inst.op {
            Op::Load(access) => !kernel.params[access.array.index()].mutable && access.shift.is_none(),
            Op::LocalLoad(local, _) => kernel.locals[local.index()].table.is_some(),
            _ => false,
        };
        is_constant && inst.results.iter().all(|&result| kernel.ty(result).is_integer())
    }

    fn thread_index(&self, axis: u8) -> Uniformity {
        match self.uniformities.along {
            Along::LastAxis if self.facts.kernel.rank == Some(axis + 1) => Uniformity::Linear(1),
            Along::Packed(packing) if axis == packing.long_axis => Uniformity::Linear(1),
            Along::Packed(packing) if axis > packing.long_axis => Uniformity::Varying,
            _ => UNIFORM,
        }
    }

    /// The stride of the last of some indices, if the others are uniform.
    fn last_stride(&self, indices: &[Value]) -> Option<i64> {
        let (&last, rest) = indices.split_last()?;
        let Uniformity::Linear(stride) = self.of(last) else { return None };
        rest.iter().all(|&index| self.of(index) == UNIFORM).then_some(stride)
    }

    /// The uniformity that holds without any assumption, wherever the vector is.
    fn exact(&self, op: &Op, ty: Scalar) -> Uniformity {
        use Uniformity::{Linear, Varying};
        let kernel = self.facts.kernel;
        let mut all_uniform = true;
        op.operands(|value| all_uniform &= self.of(value) == UNIFORM);
        let factor = |value: Value| kernel.constant(value).map(|bits| i64::from(bits as i32));
        match *op {
            _ if self.uniformities.along == Along::Nothing => UNIFORM,
            Op::ThreadIndex(axis) => self.thread_index(axis),
            Op::Atomic(..) => Varying,
            Op::LocalLoad(local, _) if kernel.locals[local.index()].table.is_none() => Varying,
            _ if all_uniform => UNIFORM,
            Op::Element { .. } if matches!(self.uniformities.along, Along::Packed(_)) => Varying,
            Op::Element { ref indices, .. } => self.last_stride(indices).map_or(Varying, Linear),
            _ if !matches!(ty, Scalar::I32 | Scalar::U32) => Varying,
            Op::Cast(a) => self.of(a),
            Op::Select(condition, a, b) if self.of(condition) == UNIFORM => join(self.of(a), self.of(b)),
            Op::Unary(Unary::Neg | Unary::Not, a) => match self.of(a) {
                Linear(stride) => Linear(-stride),
                Varying => Varying,
            },
            Op::Binary(op, a, b) => match (op, self.of(a), self.of(b), factor(b)) {
                (Binary::Add, Linear(a), Linear(b), _) => linear(a + b),
                (Binary::Sub, Linear(a), Linear(b), _) => linear(a - b),
                (Binary::Mul, Linear(a), _, Some(factor)) => linear(a * factor),
                (Binary::Shl, Linear(a), _, Some(amount)) => linear(a << (amount & 31)),
                _ => Varying,
            },
            _ => Varying,
        }
    }

    fn assumed_of_element(
        &self,
        element: Value,
        array: ParamId,
        indices: &[Value],
        uniformity: Uniformity,
    ) -> Option<(Uniformity, Assumption)> {
        let are_known = |indices: &[Value]| indices.iter().all(|&index| self.is_known(index));
        let (&last, outer) = indices.split_last()?;
        if let Along::Packed(packing) = self.uniformities.along {
            if let Some(neighbour) = packing.neighbour(self.facts, element, indices)
                && let outer = &indices[..indices.len() - packing.lengths().len()]
                && are_known(outer)
                && self.last_stride(outer) == Some(1)
            {
                return Some((Uniformity::Linear(1), Assumption::InCells(neighbour)));
            }
        } else if let Some(length) = self.facts.likely_row_length(array)
            && let Some(stride @ 1..) = self.last_stride(outer)
            && are_known(indices)
        {
            return Some((linear(stride * length), Assumption::InRowsOf(length)));
        } else if let Some(repeated) = self.repeated(last)
            && are_known(outer)
            && outer.iter().all(|&index| self.of(index) == UNIFORM)
        {
            return Some((uniformity, Assumption::Repeated(repeated)));
        }
        are_known(indices).then_some((uniformity, Assumption::InBounds))
    }

    fn repeated(&self, index: Value) -> Option<Repeated> {
        let (quotient, step) = self.facts.split_constant(index);
        let &Op::Binary(op, dividend, operand) = self.facts.definition(quotient?)? else { return None };
        let divisor = short_divisor(self.facts, op, operand)? as i64;
        (self.is_known(dividend) && self.of(dividend) == Uniformity::Linear(1)).then_some(Repeated {
            dividend,
            divisor,
            step,
        })
    }

    /// Which of two values a minimum, a maximum or a select is assumed to return.
    fn likelier(&self, a: Value, b: Value) -> Value {
        let negates = |one: Value, other: Value| self.facts.definition(one) == Some(&Op::Unary(Unary::Neg, other));
        let rank = |one: Value, other: Value| {
            let stride = self.uniformities.stride(one);
            (stride.abs(), !negates(one, other), stride)
        };
        if rank(a, b) >= rank(b, a) { a } else { b }
    }

    /// A better uniformity for an operation on known values, and the assumption that it needs.
    fn assumed(&self, op: &Op) -> Option<(Uniformity, Assumption)> {
        let kernel = self.facts.kernel;
        let stride = |value: Value| self.uniformities.stride(value);
        match *op {
            Op::Compare(..) => Some((UNIFORM, Assumption::SameResult)),
            Op::Binary(Binary::Min | Binary::Max, a, b) | Op::Select(_, a, b) => {
                let chosen = self.likelier(a, b);
                Some((self.of(chosen), Assumption::Picks(chosen)))
            }
            Op::Binary(op, a, b) if stride(b) == 0 => {
                let constant = kernel.constant(b).map(|bits| kernel.ty(b).to_integer(bits));
                let (uniformity, period) = match (op, constant) {
                    (Binary::Div, _) => (UNIFORM, constant),
                    (Binary::Rem, _) => (self.of(a), constant),
                    (Binary::Shr, Some(amount)) => (UNIFORM, Some(1 << (amount & 31))),
                    (Binary::And, Some(mask)) if mask & (mask + 1) != 0 => return None,
                    (Binary::And, _) => (self.of(a), constant.map(|mask| mask + 1)),
                    _ => return None,
                };
                let is_long = period.is_none_or(|period| period >= SHORTEST_PERIOD * i128::from(stride(a).abs()));
                is_long.then_some((uniformity, Assumption::SameQuotient))
            }
            _ => None,
        }
    }
}
