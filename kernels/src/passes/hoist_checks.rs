//! Hoists bounds checks out of innermost counted loops, for a device that does not do so itself.
//!
//! An index with a fixed stride is in bounds throughout if it is at both ends. That is tested before the loop, and
//! chooses between a copy without those checks and the original loop, whose faults are therefore unchanged.

use rustc_hash::{FxHashMap, FxHashSet};

use super::dead_code::remove_dead_code;
use super::repeatable::faults_repeat;
use crate::ir::{Appender, Binary, Block, Compare, Inst, Kernel, Op, ParamId, Unary, Value, ValueInfo};
use crate::types::Scalar::{self, Bool, I32, U32};

/// In a longer body the checks matter less than the time to compile a second copy.
const LARGEST_COPIED: usize = 300;

/// Returns the results of the `Op::Element`s that are proved not to fail.
pub(crate) fn hoist_checks(kernel: &mut Kernel) -> FxHashSet<Value> {
    let checks_ignore_stores = faults_repeat(kernel);
    let mut hoister = Hoister { values: &mut kernel.values, proved: FxHashSet::default(), checks_ignore_stores };
    hoister.block(&mut kernel.body);
    let proved = hoister.proved;
    remove_dead_code(kernel);
    debug_assert_eq!(crate::ir::validate(kernel), Ok(()));
    proved
}

struct Hoister<'a> {
    values: &'a mut Vec<ValueInfo>,
    proved: FxHashSet<Value>,
    checks_ignore_stores: bool,
}

/// An induction variable: a 32-bit integer that changes by the same step in each iteration, with wrapping.
#[derive(Clone, Copy)]
struct Progression {
    /// Its values in the first, the second and the last iteration.
    samples: [Value; 3],
    /// The step, if it is a constant.
    step: Option<i32>,
}

impl Hoister<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut inst in std::mem::take(&mut block.insts) {
            inst.op.blocks_mut().for_each(|inner| self.block(inner));
            if let Op::Loop { last: Some(last), body, .. } = &inst.op
                && self.values[last.index()].ty == U32
                && body.size() <= LARGEST_COPIED
                && !body.any(&|op| matches!(op, Op::Loop { .. }))
            {
                inst = self.split(inst, &mut block.insts);
            }
            block.insts.push(inst);
        }
    }

    /// Adds the range test to `before`, and returns the instruction that replaces the loop.
    fn split(&mut self, mut checked: Inst, before: &mut Vec<Inst>) -> Inst {
        let span = checked.span;
        let Op::Loop { init, last: Some(last), body } = &mut checked.op else { return checked };
        let mut varying = body.defined_values();
        self.lift_invariants(body, true, &mut varying, before);
        let ahead = Appender { values: self.values, insts: before, span };
        let mut test = RangeTest::new(ahead, varying, body.args[init.len()], *last);
        body.walk(&mut |inst| test.visit(inst));
        let Some((condition, covered)) = test.finish() else { return checked };

        // If the loop is sure to reach each of them in every iteration, the checked copy only has a fault to find.
        let is_covered = |inst: &&Inst| inst.results.first().is_some_and(|result| covered.contains(result));
        let must_fault = body.insts.iter().filter(is_covered).count() == covered.len()
            && self.values[body.yields[0].index()].constant == Some(1);
        let only_faults = must_fault && self.checks_ignore_stores && !body.any(&|op| matches!(op, Op::Print(..)));
        let unchanged = init.clone();

        let mut copies = FxHashMap::default();
        let mut unchecked = checked.clone();
        self.rename(&mut unchecked, &mut copies);
        self.proved.extend(covered.iter().map(|element| copies[element]));
        let results = checked.results.clone();
        self.rename(&mut checked, &mut FxHashMap::default());
        if only_faults {
            checked.op.blocks_mut().for_each(remove_writes);
        }
        let then = Block { args: Vec::new(), yields: unchecked.results.clone(), insts: vec![unchecked] };
        let yields = if only_faults { unchanged } else { checked.results.clone() };
        let otherwise = Block { args: Vec::new(), yields, insts: vec![checked] };
        Inst { op: Op::If { condition, then, otherwise }, results, span }
    }

    /// Loop-invariant code motion. Out of a branch, only integer arithmetic is moved.
    fn lift_invariants(
        &self,
        block: &mut Block,
        always_runs: bool,
        varying: &mut FxHashSet<Value>,
        to: &mut Vec<Inst>,
    ) {
        for mut inst in std::mem::take(&mut block.insts) {
            inst.op.blocks_mut().for_each(|arm| self.lift_invariants(arm, false, varying, to));
            let is_invariant = inst.op.is_pure() && inst.op.operand_list().iter().all(|it| !varying.contains(it));
            if is_invariant && (always_runs || self.values[inst.results[0].index()].ty.is_integer()) {
                varying.remove(&inst.results[0]);
                to.push(inst);
            } else {
                block.insts.push(inst);
            }
        }
    }

    /// Gives a new number to each value that the instruction defines.
    fn rename(&mut self, inst: &mut Inst, copies: &mut FxHashMap<Value, Value>) {
        inst.op.operands_mut(|value| *value = *copies.get(value).unwrap_or(value));
        for block in inst.op.blocks_mut() {
            self.redefine(&mut block.args, copies);
            block.insts.iter_mut().for_each(|inner| self.rename(inner, copies));
            block.yields.iter_mut().for_each(|value| *value = *copies.get(value).unwrap_or(value));
        }
        self.redefine(&mut inst.results, copies);
    }

    fn redefine(&mut self, values: &mut [Value], copies: &mut FxHashMap<Value, Value>) {
        for value in values {
            let copy = Value(self.values.len() as u32);
            self.values.push(self.values[value.index()]);
            copies.insert(std::mem::replace(value, copy), copy);
        }
    }
}

fn remove_writes(block: &mut Block) {
    block.insts.retain(|inst| !matches!(inst.op, Op::Store(..) | Op::Accumulate(..)));
    block.insts.iter_mut().flat_map(|inst| inst.op.blocks_mut()).for_each(remove_writes);
}

/// Builds a condition that holds exactly if the checks that it covers would pass in every iteration.
struct RangeTest<'a> {
    ahead: Appender<'a>,
    varying: FxHashSet<Value>,
    last: Value,
    progressions: FxHashMap<Value, Progression>,
    tested: FxHashSet<(ParamId, usize, Value)>,
    conditions: Vec<Value>,
    covered: FxHashSet<Value>,
    covers_a_moving_index: bool,
}

impl<'a> RangeTest<'a> {
    fn new(mut ahead: Appender<'a>, varying: FxHashSet<Value>, counter: Value, last: Value) -> RangeTest<'a> {
        let samples = [ahead.constant(U32, 0), ahead.constant(U32, 1), last];
        RangeTest {
            ahead,
            varying,
            last,
            progressions: FxHashMap::from_iter([(counter, Progression { samples, step: Some(1) })]),
            tested: FxHashSet::default(),
            conditions: Vec::new(),
            covered: FxHashSet::default(),
            covers_a_moving_index: false,
        }
    }

    /// The condition and the checks that it covers, if that is worth a second copy of the loop.
    fn finish(mut self) -> Option<(Value, FxHashSet<Value>)> {
        let both = |a, b| self.ahead.pure(Op::Binary(Binary::And, a, b), Bool);
        let condition = self.conditions.into_iter().reduce(both).filter(|_| self.covers_a_moving_index)?;
        Some((condition, self.covered))
    }

    fn progression(&self, value: Value) -> Option<Progression> {
        match self.varying.contains(&value) {
            true => self.progressions.get(&value).copied(),
            false => Some(Progression { samples: [value; 3], step: Some(0) }),
        }
    }

    fn ty(&self, value: Value) -> Scalar {
        self.ahead.values[value.index()].ty
    }

    fn visit(&mut self, inst: &Inst) {
        let operands = inst.op.operand_list();
        let is_word = |&value: &Value| matches!(self.ty(value), I32 | U32);
        if !operands.iter().chain(&inst.results).all(is_word) {
            return;
        }
        let Some(inputs) = operands.iter().map(|&value| self.progression(value)).collect::<Option<Vec<_>>>() else {
            return;
        };
        let constant = |value: Value| self.ahead.values[value.index()].constant.map(|bits| bits as i32);
        let step = match (&inst.op, &inputs[..]) {
            (Op::Element { array, .. }, _) => return self.cover(inst.results[0], *array, &operands, &inputs),
            (Op::Cast(_), [a]) => a.step,
            (Op::Unary(Unary::Neg, _), [a]) => a.step.map(i32::wrapping_neg),
            (Op::Binary(Binary::Add, ..), [a, b]) => a.step.zip(b.step).map(|(a, b)| a.wrapping_add(b)),
            (Op::Binary(Binary::Sub, ..), [a, b]) => a.step.zip(b.step).map(|(a, b)| a.wrapping_sub(b)),
            (Op::Binary(Binary::Mul, ..), [moving, factor] | [factor, moving]) if factor.step == Some(0) => {
                moving.step.zip(constant(factor.samples[0])).map(|(step, factor)| step.wrapping_mul(factor))
            }
            _ => return,
        };
        let ty = self.ty(inst.results[0]);
        let samples = [0, 1, 2].map(|sample| {
            let mut op = inst.op.clone();
            op.operands_mut(|value| *value = self.progression(*value).map_or(*value, |it| it.samples[sample]));
            self.ahead.pure(op, ty)
        });
        self.progressions.insert(inst.results[0], Progression { samples, step });
    }

    fn cover(&mut self, element: Value, array: ParamId, indices: &[Value], progressions: &[Progression]) {
        self.covered.insert(element);
        for (axis, (&index, progression)) in indices.iter().zip(progressions).enumerate() {
            if !self.tested.insert((array, axis, index)) {
                continue;
            }
            let length = self.ahead.pure(Op::Dim(array, axis as u8), I32);
            let [first, _, last] = progression.samples;
            self.require_below(first, length);
            if progression.step != Some(0) {
                self.covers_a_moving_index = true;
                self.require_below(last, length);
                self.require_short_travel(progression);
            }
        }
    }

    /// An index that moves by 2³¹ or more in total must leave any array, even if it wraps around into it again.
    fn require_short_travel(&mut self, progression: &Progression) {
        const LONGEST: u32 = i32::MAX as u32;
        if let Some(step) = progression.step {
            let iterations = self.ahead.constant(U32, u64::from(LONGEST / step.unsigned_abs()) + 1);
            return self.require_below(self.last, iterations);
        }
        let [first, second, _] = progression.samples;
        let forwards = self.ahead.pure(Op::Binary(Binary::Sub, second, first), I32);
        let backwards = self.ahead.pure(Op::Binary(Binary::Sub, first, second), I32);
        let stride = self.ahead.pure(Op::Binary(Binary::Max, forwards, backwards), I32);
        let stride = self.ahead.pure(Op::Cast(stride), U32);
        for (half, bound) in [(Binary::MulHigh, 1), (Binary::Mul, LONGEST + 1)] {
            let travel = self.ahead.pure(Op::Binary(half, self.last, stride), U32);
            let bound = self.ahead.constant(U32, bound.into());
            self.require_below(travel, bound);
        }
    }

    /// As unsigned numbers, so that a negative index fails too.
    fn require_below(&mut self, value: Value, bound: Value) {
        let [value, bound] = [value, bound].map(|it| self.ahead.pure(Op::Cast(it), U32));
        self.conditions.push(self.ahead.pure(Op::Compare(Compare::Lt, value, bound), Bool));
    }
}
