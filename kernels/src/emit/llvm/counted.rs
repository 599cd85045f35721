//! Turns `while k < end { ..; k += 1; }` into a counted loop, whose iterations are known before they run.

use rustc_hash::FxHashSet;

use crate::ir::{Appender, Binary, Block, Compare, Inst, Kernel, Op, Value, ValueInfo};
use crate::passes::remove_dead_code;
use crate::types::Scalar;

pub(super) fn count_loops(kernel: &mut Kernel) {
    if kernel.body.any(&|op| matches!(op, Op::Loop { last: None, .. })) {
        count_in(&mut kernel.body, &mut kernel.values);
        remove_dead_code(kernel);
    }
}

fn count_in(block: &mut Block, values: &mut Vec<ValueInfo>) {
    for mut inst in std::mem::take(&mut block.insts) {
        inst.op.blocks_mut().for_each(|inner| count_in(inner, values));
        if let Op::Loop { init, last: last @ None, body } = &mut inst.op
            && let Some((position, end)) = find_counter(body, values)
        {
            let start = init[position];
            let ty = values[end.index()].ty;
            // The first iteration runs regardless of the condition.
            let mut before = Appender { values, insts: &mut block.insts, span: inst.span };
            let (zero, one) = (before.constant(Scalar::U32, 0), before.constant(ty, 1));
            let second = before.pure(Op::Binary(Binary::Add, start, one), ty);
            let has_second = before.pure(Op::Compare(Compare::Lt, second, end), Scalar::Bool);
            let distance = before.pure(Op::Binary(Binary::Sub, end, second), ty);
            let distance = before.pure(Op::Cast(distance), Scalar::U32);
            *last = Some(before.pure(Op::Select(has_second, distance, zero), Scalar::U32));

            let mut top = Vec::new();
            let mut inside = Appender { values, insts: &mut top, span: inst.span };
            let counter = inside.value(Scalar::U32);
            let steps = inside.pure(Op::Cast(counter), ty);
            let index = std::mem::replace(&mut body.args[position], inside.value(ty));
            body.yields[0] = inside.constant(Scalar::Bool, 1);
            body.args.push(counter);
            top.push(Inst { op: Op::Binary(Binary::Add, start, steps), results: vec![index], span: inst.span });
            body.insts.splice(..0, top);
        }
        block.insts.push(inst);
    }
}

/// Finds the induction variable: the carried value that increases by one until it reaches a loop-invariant bound.
/// Returns its position and the bound.
fn find_counter(body: &Block, values: &[ValueInfo]) -> Option<(usize, Value)> {
    let definition = |value: Value| body.insts.iter().find(|inst| inst.results == [value]).map(|inst| &inst.op);
    let &Op::Compare(Compare::Lt, next, end) = definition(body.yields[0])? else { return None };
    let &Op::Binary(Binary::Add, arg, step) = definition(next)? else { return None };
    let position = body.args.iter().position(|&other| other == arg)?;
    let inner: FxHashSet<Value> = body.defined_values();
    let is_counter = body.yields[position + 1] == next
        && values[step.index()].constant == Some(1)
        && matches!(values[end.index()].ty, Scalar::I32 | Scalar::U32);
    (is_counter && !inner.contains(&end)).then_some((position, end))
}
