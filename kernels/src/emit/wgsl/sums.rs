//! `+=`. If the threads of a subgroup all add to one element, they sum among themselves, and one of them updates it.

use rustc_hash::FxHashSet;

use super::Emitter;
use super::control::name;
use crate::ir::{Access, Atomic, Kernel, Op, Value};
use crate::passes::{usage, writes_apart};
use crate::types::Scalar::{F32, F64, I32, U32};

/// The elements for which it pays to test whether a whole subgroup adds to the same one.
///
/// Those are the elements that all threads share, and the element of an array's only sum, as in a histogram. A kernel
/// that adds to several, such as the corners of a cell, seldom gains enough to justify the longer code.
pub(super) fn contended_elements(kernel: &Kernel) -> FxHashSet<Value> {
    let launch_wide = kernel.launch_wide_values();
    let mut is_common = vec![false; kernel.values.len()];
    let mut summed: Vec<FxHashSet<Value>> = vec![FxHashSet::default(); kernel.params.len()];
    kernel.body.walk(&mut |inst| match &inst.op {
        Op::Element { indices, .. } => {
            is_common[inst.results[0].index()] = indices.iter().all(|index| launch_wide[index.index()]);
        }
        Op::Accumulate(access, _) => _ = summed[access.array.index()].insert(access.element),
        _ => {}
    });
    let mut contended = FxHashSet::default();
    for ((elements, usage), is_apart) in summed.iter().zip(usage(kernel)).zip(writes_apart(kernel)) {
        // A thread that loaded from the array would have to see its own update.
        if usage.is_shared() && usage.is_sum_only() && !is_apart {
            contended.extend(elements.iter().filter(|element| elements.len() == 1 || is_common[element.index()]));
        }
    }
    contended
}

impl Emitter<'_> {
    pub(super) fn accumulate(&mut self, access: &Access, values: &[Value]) {
        self.braces(format!("if {}", self.guard), |this| {
            let mut atomic = Access { offsets: Vec::new(), ..access.clone() };
            let mut amounts = Vec::new();
            for (&offset, &value) in access.offsets.iter().zip(values) {
                if let Some(accumulators) = this.options.accumulators_of(access.array, this.kernel.ty(value)) {
                    let byte = format!("{} + {offset}u", this.first_byte(access, values));
                    this.add_exactly(accumulators, &byte, value);
                } else {
                    atomic.offsets.push(offset);
                    amounts.push(value);
                }
            }
            let can_combine = |&amount: &Value| matches!(this.kernel.ty(amount), F32 | F64 | I32 | U32);
            let combines = this.contended.contains(&access.element) && amounts.iter().all(can_combine);
            match &amounts[..] {
                [] => {}
                _ if combines => this.add_as_subgroup(&atomic, &amounts),
                _ => this.add(&atomic, &amounts, amounts.iter().copied().map(name).collect()),
            }
        });
    }

    fn add(&mut self, access: &Access, values: &[Value], amounts: Vec<String>) {
        for (place, amount) in self.places(access, values).iter().zip(amounts) {
            self.update(Atomic::Add, place, &amount);
        }
    }

    /// Subgroup operations involve only the active threads, so this is correct in any branch or loop.
    fn add_as_subgroup(&mut self, access: &Access, values: &[Value]) {
        let target = self.bind("let", self.first_byte(access, values));
        let amounts: Vec<_> = values.iter().map(|&value| self.bind("var", name(value))).collect();
        let adds = self.bind("var", "true");
        self.braces(format!("if subgroupAll({target} == subgroupBroadcastFirst({target}))"), |this| {
            amounts.iter().for_each(|amount| this.line(format!("{amount} = subgroupAdd({amount});")));
            this.line(format!("{adds} = member == subgroupBroadcastFirst(member);"));
        });
        self.braces(format!("if {adds}"), |this| this.add(access, values, amounts));
    }
}
