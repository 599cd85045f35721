//! Merges a thread's sums into the same element into one.

use crate::ir::{Appender, Binary, Block, Inst, Kernel, Op, ValueInfo};
use crate::passes::usage;
use crate::types::Scalar;

/// How many earlier sums of a block each is compared with.
const MOST_OPEN: usize = 32;

pub(super) fn join_sums(kernel: &mut Kernel) {
    let is_sum_only: Vec<_> = usage(kernel).iter().map(|usage| usage.is_sum_only()).collect();
    join_in(&mut kernel.body, &mut kernel.values, &is_sum_only);
}

fn join_in(block: &mut Block, values: &mut Vec<ValueInfo>, is_sum_only: &[bool]) {
    // Nothing reads such an array, so a sum can be deferred.
    let mut open: Vec<Inst> = Vec::new();
    let mut joined = Vec::new();
    let mut has_joined = false;
    for inst in &mut block.insts {
        inst.op.blocks_mut().for_each(|inner| join_in(inner, values, is_sum_only));
    }
    if block.insts.iter().filter(|inst| matches!(inst.op, Op::Accumulate(..))).count() < 2 {
        return;
    }
    for mut inst in block.insts.iter().cloned() {
        let Op::Accumulate(access, amounts) = &mut inst.op else {
            joined.push(inst);
            continue;
        };
        let can_wait =
            is_sum_only[access.array.index()] && amounts.iter().all(|amount| values[amount.index()].ty != Scalar::F16);
        let same = open.iter().position(|earlier| can_wait && earlier.op.access() == Some(access));
        if let Some(Op::Accumulate(_, earlier)) = same.map(|position| open.remove(position).op) {
            let mut out = Appender { values, insts: &mut joined, span: inst.span };
            for (amount, earlier) in amounts.iter_mut().zip(earlier) {
                *amount = out.pure(Op::Binary(Binary::Add, earlier, *amount), out.values[earlier.index()].ty);
            }
            has_joined = true;
        }
        if can_wait && open.len() < MOST_OPEN { open.push(inst) } else { joined.push(inst) }
    }
    if has_joined {
        block.insts = [joined, open].concat();
    }
}
