//! Postpones sums into a thread's neighbours along the row. A vector load cannot forward from earlier stores that it
//! only partly overlaps, and stalls until they reach the cache. So the interior keeps these amounts in scratch memory,
//! and adds them in a separate loop after each run, unless they can be `combined`.

use super::Emitter;
use super::access_state::Field;
use super::run_state::Postponed;
use super::text::{Reg, Ty};
use super::uniformity::{Assumption, Uniformity};
use crate::ir::{Access, Block, Op, Value};

/// The amounts of one run take about this much memory, so that they stay in the L1 cache.
const SCRATCH_BYTES: usize = 16 << 10;
const MOST_WORDS: usize = 4;

impl<'a> Emitter<'a> {
    /// Chooses the sums to postpone, and shortens the run to what their scratch memory holds.
    pub(super) fn postpone_sums(&mut self, length: &mut Reg) {
        let mut sums = Vec::new();
        self.find_linear_sums(&self.kernel.body, &mut sums);
        let must_wait = |sum: &Access| {
            let is_own = matches!(self.facts.definition(self.column(sum)), Some(Op::ThreadIndex(_)));
            !is_own && !self.is_combined(sum) && sums.iter().any(|(other, _)| self.may_overlap(sum, other))
        };
        let waiting: Vec<_> = sums.iter().filter(|(sum, _)| must_wait(sum)).collect();
        let bytes: usize = waiting.iter().map(|(sum, _)| self.element_size(sum)).sum();
        let Some(threads) = SCRATCH_BYTES.checked_div(bytes) else { return };
        let threads = (threads + 1).next_multiple_of(self.lanes);
        *length = self.out.intrinsic("smin", &[length, &Reg::integer(Ty::I64, threads as i64)]);
        for &(access, values) in waiting {
            let element_size = self.element_size(access);
            let slot = self.out.scratch(threads * element_size);
            let target = self.out.variable(&Reg::null());
            let scalar = self.kernel.ty(values[0]);
            self.postponed.push(Postponed { access, scalar, element_size, slot, target, pieces: Vec::new() });
        }
    }

    /// Finds the linear sums that are made either once by every thread of a run, or by none.
    fn find_linear_sums(&self, block: &'a Block, found: &mut Vec<(&'a Access, &'a [Value])>) {
        for inst in &block.insts {
            match &inst.op {
                Op::If { condition, .. } if self.uniformities.is_hoisted(*condition) => {
                    inst.op.blocks().for_each(|arm| self.find_linear_sums(arm, found));
                }
                Op::Accumulate(access, values)
                    if self.is_linear_sum(access)
                        && self.span(access) == self.element_size(access)
                        && values.iter().all(|&value| self.kernel.ty(value) == self.kernel.ty(values[0]))
                        && self.element_size(access) <= MOST_WORDS * self.kernel.ty(values[0]).size() =>
                {
                    found.push((access, values));
                }
                _ => {}
            }
        }
    }

    /// Whether neighbouring threads add to neighbouring elements, in an array that is only added to.
    pub(super) fn is_linear_sum(&self, access: &Access) -> bool {
        self.facts.usage_of(access).is_sum_only()
            && self.uniformities.is_hoisted(access.element)
            && self.access_uniformity(access) == Uniformity::Linear(1)
    }

    /// The last index, without the clamps that the interior assumes away.
    fn column(&self, access: &Access) -> Value {
        let indices = self.facts.indices(access.element);
        let mut index = indices[indices.len() - 1];
        while let Some(Assumption::Picks(chosen)) = self.uniformities.assumptions.get(&index) {
            index = *chosen;
        }
        index
    }

    fn may_overlap(&self, a: &Access, b: &Access) -> bool {
        let differ = |(a, b): (&Value, &Value)| {
            self.kernel.constant(*a).zip(self.kernel.constant(*b)).is_some_and(|(a, b)| a != b)
        };
        a.array == b.array
            && self.column(a) != self.column(b)
            && !self.facts.indices(a.element).iter().zip(self.facts.indices(b.element)).any(differ)
    }

    /// Saves a vector's amounts if this is one of the chosen sums, and returns whether it is.
    pub(super) fn postpone(&mut self, access: &Access, fields: &[Field]) -> bool {
        let chosen = self.postponed.iter().position(|sum| std::ptr::eq(sum.access, access));
        let Some((chosen, progress)) = chosen.zip(self.progress.clone()) else { return false };
        let size = self.element_size(access);
        let word = Ty::of(self.kernel.ty(fields[0].value));
        let write = self.linear_write(access, word, fields, 1);
        let pieces = self.pieces(&write);
        let back = self.out.binary("sub", &Reg::zero(Ty::I64), &progress);
        let target = self.out.step(&pieces[0].0, &back, size);
        self.out.set(&self.postponed[chosen].target, &target);
        let start = self.out.in_scratch(self.postponed[chosen].slot);
        let start = self.out.step(&start, &progress, size);
        for (index, (_, amounts, mask)) in pieces.into_iter().enumerate() {
            let address = self.out.offset(&start, index * self.lanes * word.bytes());
            self.out.store(&amounts, &address, None);
            self.postponed[chosen].pieces.push((amounts.ty, mask));
        }
        true
    }

    /// Adds the amounts of a run of that many threads.
    pub(super) fn add_postponed(&mut self, length: &Reg) {
        for Postponed { scalar, element_size, slot, target, pieces, .. } in std::mem::take(&mut self.postponed) {
            let (target, [again, done]) = (self.out.get(&target), self.out.labels());
            let is_unused = self.out.compare("eq", &target, &Reg::null());
            self.out.jump_if(&is_unused, done);
            let counter = self.out.variable(&Reg::zero(Ty::I64));
            self.out.enter(again);
            let progress = self.out.get(&counter);
            let kept = self.out.in_scratch(slot);
            let starts = [kept, target].map(|start| self.out.step(&start, &progress, element_size));
            for (index, (ty, mask)) in pieces.iter().enumerate() {
                let [from, to] = starts.each_ref().map(|start| self.out.offset(start, index * ty.lanes * ty.bytes()));
                let amounts = self.out.load(*ty, &from, None);
                self.add_in_place(&to, &amounts, scalar, mask.as_ref());
            }
            let progress = self.out.binary_with("add", &progress, self.lanes as i64);
            self.out.set(&counter, &progress);
            let has_more = self.out.compare("ult", &progress, length);
            self.out.jump_if(&has_more, again);
            self.out.enter(done);
        }
    }
}
