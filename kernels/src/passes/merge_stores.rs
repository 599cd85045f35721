//! Merges a thread's stores to its own element into one. A short branch that only corrects what was just stored, as a
//! boundary condition does, is turned into selects.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::usage::{AccessPattern, usage};
use crate::ir::{Access, Block, Inst, Kernel, Op, ParamId, Value, ValueInfo};
use crate::source::Span;

/// The most instructions in a branch that is worth running in every thread.
const LARGEST_BRANCH: usize = 24;

/// A store that has been deferred, in case another can be merged with it.
struct Held {
    element: Value,
    values: BTreeMap<u32, Value>,
    span: Span,
}

struct Merger<'a> {
    values: &'a mut Vec<ValueInfo>,
    is_own: &'a [bool],
    held: FxHashMap<ParamId, Held>,
    insts: Vec<Inst>,
}

pub fn merge_stores(kernel: &mut Kernel) {
    let is_own: Vec<_> = usage(kernel).iter().map(|usage| matches!(usage.pattern(), AccessPattern::Own(_))).collect();
    merge(&mut kernel.body, &mut kernel.values, &is_own);
}

fn merge(block: &mut Block, values: &mut Vec<ValueInfo>, is_own: &[bool]) {
    let mut merger = Merger { values, is_own, held: FxHashMap::default(), insts: Vec::new() };
    std::mem::take(&mut block.insts).into_iter().for_each(|inst| merger.add(inst));
    (0..is_own.len() as u32).for_each(|array| merger.release(ParamId(array)));
    block.insts = merger.insts;
}

impl Merger<'_> {
    fn add(&mut self, mut inst: Inst) {
        match inst.op {
            Op::Store(access, values) if self.is_own[access.array.index()] && access.shift.is_none() => {
                if self.held.get(&access.array).is_some_and(|held| held.element != access.element) {
                    self.release(access.array);
                }
                let first = Held { element: access.element, values: BTreeMap::new(), span: inst.span };
                self.held.entry(access.array).or_insert(first).values.extend(access.offsets.into_iter().zip(values));
            }
            Op::If { condition, then, otherwise }
                if inst.results.is_empty() && self.only_corrects(&then) && self.only_corrects(&otherwise) =>
            {
                for (arm, is_then) in [(then, true), (otherwise, false)] {
                    arm.insts.into_iter().for_each(|inner| self.predicate(inner, condition, is_then));
                }
            }
            _ => {
                let mut reached = Vec::from_iter(inst.op.access().map(|access| access.array));
                for block in inst.op.blocks_mut() {
                    block.walk(&mut |inner| reached.extend(inner.op.access().map(|access| access.array)));
                    merge(block, self.values, self.is_own);
                }
                reached.into_iter().for_each(|array| self.release(array));
                self.insts.push(inst);
            }
        }
    }

    fn only_corrects(&self, arm: &Block) -> bool {
        let is_held = |access: &Access| {
            self.held.get(&access.array).is_some_and(|held| {
                held.element == access.element
                    && access.shift.is_none()
                    && access.offsets.iter().all(|offset| held.values.contains_key(offset))
            })
        };
        arm.insts.len() <= LARGEST_BRANCH
            && arm
                .insts
                .iter()
                .all(|inst| inst.op.is_pure() || matches!(&inst.op, Op::Store(access, _) if is_held(access)))
    }

    fn predicate(&mut self, inst: Inst, condition: Value, is_then: bool) {
        let Op::Store(access, values) = &inst.op else { return self.insts.push(inst) };
        let Some(held) = self.held.get_mut(&access.array) else { return };
        for (&offset, &new) in access.offsets.iter().zip(values) {
            let old = held.values[&offset];
            let chosen = Value(self.values.len() as u32);
            self.values.push(ValueInfo { ty: self.values[new.index()].ty, constant: None });
            let op = if is_then { Op::Select(condition, new, old) } else { Op::Select(condition, old, new) };
            self.insts.push(Inst { op, results: vec![chosen], span: inst.span });
            held.values.insert(offset, chosen);
        }
    }

    fn release(&mut self, array: ParamId) {
        if let Some(Held { element, values, span }) = self.held.remove(&array) {
            let (offsets, values) = values.into_iter().unzip();
            let op = Op::Store(Access { array, element, shift: None, offsets }, values);
            self.insts.push(Inst { op, results: Vec::new(), span });
        }
    }
}
