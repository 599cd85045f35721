//! Dependence analysis: whether a loop's iterations can run in parallel. They may interact only through reductions, and
//! not through array elements.

use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::uniformity::{Mode, Uniformities};
use crate::ir::{Access, Binary, Block, Op, Value};
use crate::passes::faults_repeat;
use crate::types::Scalar;

/// The reduction operation of each carried value, or `None` if the iterations are not independent.
pub(super) fn reductions(facts: &Facts<'_>, last: Value, body: &Block) -> Option<Vec<Binary>> {
    let kernel = facts.kernel;
    let runs_to_the_end = kernel.constant(body.yields[0]) == Some(1) && kernel.ty(last) == Scalar::U32;
    if !runs_to_the_end || !keeps_apart(facts, body) {
        return None;
    }
    let carried = body.args.iter().zip(&body.yields[1..]);
    let mut chains = Chains {
        links: carried.clone().enumerate().map(|(at, (&arg, _))| (arg, at)).collect(),
        ops: FxHashMap::default(),
    };
    chains.block(body)?;
    let each = carried.enumerate().map(|(position, (_, next))| {
        chains.ops.get(&position).filter(|_| chains.links.get(next) == Some(&position)).copied()
    });
    each.collect()
}

/// Whether no element that one iteration writes is accessed by another.
fn keeps_apart(facts: &Facts<'_>, body: &Block) -> bool {
    let kernel = facts.kernel;
    let is_ordered = |op: &Op| match op {
        Op::Atomic(..) | Op::Print(..) | Op::LocalStore(..) => true,
        Op::LocalLoad(local, _) => kernel.locals[local.index()].table.is_none(),
        Op::Accumulate(access, _) => !facts.usage_of(access).is_sum_only(),
        _ => false,
    };
    if body.any(&is_ordered) {
        return false;
    }
    if !body.any(&|op| matches!(op, Op::Store(..) | Op::Accumulate(..))) {
        return true;
    }
    let uniformities = Uniformities::along_loop(facts, body, Mode::General);
    let inner_loops_move = |index: Value| {
        body.any(&|op| matches!(op, Op::Loop { body: inner, .. } if inner.defined_values().contains(&index)))
    };
    let is_apart = |store: &Access| {
        let mut indices = facts.indices(store.element).iter().enumerate();
        indices.any(|(axis, &index)| {
            let differs = |op: &Op| {
                op.access().is_some_and(|it| it.array == store.array && facts.indices(it.element)[axis] != index)
            };
            uniformities.stride(index) != 0 && !inner_loops_move(index) && !body.any(&differs)
        })
    };
    // After a fault, the iterations of its run are repeated one by one, and must hit the same fault again.
    !body.any(&|op| matches!(op, Op::Store(access, _) if !is_apart(access))) && faults_repeat(kernel)
}

/// Recognises reductions, by following each carried value through the operations that add to it. Any other use of it
/// ends the search.
struct Chains {
    /// For each intermediate value of a reduction, the carried value that it belongs to.
    links: FxHashMap<Value, usize>,
    ops: FxHashMap<usize, Binary>,
}

impl Chains {
    fn of(&self, value: Value) -> Option<usize> {
        self.links.get(&value).copied()
    }

    /// Puts the target in the same chain as the sources, which must both belong to the same carried value, or both to
    /// none.
    fn join(&mut self, target: Value, [a, b]: [Value; 2]) -> Option<()> {
        self.links.extend(self.of(a).map(|chain| (target, chain)));
        (self.of(a) == self.of(b)).then_some(())
    }

    fn block(&mut self, block: &Block) -> Option<()> {
        for inst in &block.insts {
            let mut stages = Vec::new();
            inst.op.operands(|value| stages.extend(self.of(value).map(|chain| (value, chain))));
            match (&inst.op, &stages[..]) {
                (Op::If { then, otherwise, .. }, []) => {
                    self.block(then).and(self.block(otherwise))?;
                    let mut merged = inst.results.iter().zip(then.yields.iter().zip(&otherwise.yields));
                    merged.try_for_each(|(&result, (&a, &b))| self.join(result, [a, b]))?;
                }
                (Op::Loop { init, last, body }, _) => {
                    init.iter().zip(&body.args).try_for_each(|(&first, &arg)| self.join(arg, [first; 2]))?;
                    self.block(body)?;
                    last.iter().chain(&body.yields[..1]).all(|&value| self.of(value).is_none()).then_some(())?;
                    let mut carried = inst.results.iter().zip(body.args.iter().zip(&body.yields[1..]));
                    carried.try_for_each(|(&result, (&arg, &next))| self.join(result, [arg, next]))?;
                }
                (_, []) => {}
                (&Op::Select(condition, a, b), _) if self.of(condition).is_none() => {
                    self.join(inst.results[0], [a, b])?
                }
                (op, &[(stage, chain)]) => {
                    let op = combination(op, stage)?;
                    (*self.ops.entry(chain).or_insert(op) == op).then_some(())?;
                    self.links.insert(inst.results[0], chain);
                }
                _ => return None,
            }
        }
        Some(())
    }
}

/// The operation by which an instruction combines `stage`, an intermediate value of a reduction, with something else.
fn combination(op: &Op, stage: Value) -> Option<Binary> {
    use Binary::{Add, And, Max, Min, Mul, Or, Sub, Xor};
    match *op {
        Op::Binary(op @ (Add | Mul | Min | Max | And | Or | Xor), ..) => Some(op),
        Op::Binary(Sub, total, _) | Op::MulAdd(_, _, total, _) if total == stage => Some(Add),
        _ => None,
    }
}
