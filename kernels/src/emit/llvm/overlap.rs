//! Handles the threads that are left after a row's last whole vector. The general body, with its masks and checks,
//! would otherwise take them. Instead the interior runs one more vector, which ends where the run does and so overlaps
//! the one before.

use super::run_state::Overlap;
use super::text::{Reg, Ty};
use super::uniformity::Uniformity;
use super::{Emitter, Layout, width};
use crate::ir::{Access, Inst, Op};
use crate::passes::{AccessPattern, Usage};

impl Emitter<'_> {
    /// Whether a thread may run twice, perhaps on what it stored itself. That must not be able to fault or loop
    /// forever, and must affect only the thread's own stores.
    pub(super) fn may_run_twice(&self) -> bool {
        let mut may_run_twice = self.target.layout == Layout::Rows && self.kernel.rank > Some(1);
        self.kernel.body.walk(&mut |inst| may_run_twice = may_run_twice && self.may_repeat(inst));
        may_run_twice
    }

    fn may_repeat(&self, inst: &Inst) -> bool {
        match &inst.op {
            Op::Accumulate(..) | Op::Atomic(..) | Op::Print(..) => false,
            Op::Assert { condition, .. } => self.uniformities.assumes(self.facts, *condition),
            Op::Element { .. } => self.uniformities.is_proven(inst.results[0]),
            Op::Loop { last, body, .. } => !self.uniformities.is_divergent(*last, body),
            Op::Load(access) => self.access_uniformity(access) != Uniformity::Varying,
            Op::Store(access, values) => {
                let groups = self.field_groups(access, values);
                self.access_uniformity(access) == Uniformity::Linear(1)
                    && groups.iter().all(|(word, _)| self.period(access, *word, 1).is_some())
                    && self.facts.has_own_writes[access.array.index()]
                    && !self.kernel.body.any(&|other| self.loads_another_element(other, access))
            }
            _ => true,
        }
    }

    fn loads_another_element(&self, op: &Op, store: &Access) -> bool {
        let Op::Load(load) = op else { return false };
        load.array == store.array && self.facts.indices(load.element) != self.facts.indices(store.element)
    }

    /// Emits the loop of a run of `length` threads in whole vectors, which may take the `rest` too. Returns how many
    /// threads have run.
    pub(super) fn for_each_vector_and_rest(
        &mut self,
        [length, rest, left_in_row]: [&Reg; 3],
        vector: impl FnOnce(&mut Self, &Reg),
    ) -> Reg {
        let total = self.out.binary("add", length, rest);
        // Before an edge the general body runs anyway, and takes a few more threads at no cost.
        let ends_row = self.out.compare("eq", &total, left_in_row);
        let general_lanes = Reg::integer(Ty::I64, width::general(self.kernel, self.target) as i64);
        let fewest = self.out.select(&ends_row, &Reg::integer(Ty::I64, 1), &general_lanes);
        let pays = self.out.compare("uge", rest, &fewest);
        let last_start = self.out.binary_with("sub", &total, self.lanes as i64);
        let repeated = self.out.binary("sub", length, &last_start);
        let repeated = self.out.convert("trunc", &repeated, Ty::I32);
        let repeated = self.out.splat(&repeated, self.lanes);
        let fresh = self.out.compare("sge", &Reg::ramp(repeated.ty, 1), &repeated);

        let start = self.out.variable(&Reg::zero(Ty::I64));
        let end = self.out.variable(length);
        let [again] = self.out.labels();
        self.out.enter(again);
        self.out.line(format_args!("; the last vector may overlap"));
        let from = self.out.get(&start);
        let to = self.out.get(&end);
        let is_whole = self.out.compare("eq", &to, length);
        self.overlap = Some(Overlap { is_whole: is_whole.clone(), fresh });
        self.for_each_vector(&from, &to, vector);
        self.overlap = None;
        self.out.set(&start, &last_start);
        self.out.set(&end, &total);
        let goes_on = self.out.binary("and", &is_whole, &pays);
        self.out.jump_if(&goes_on, again);
        to
    }

    /// Emits a store. If the kernel loads what it stores, a thread that runs twice would compute a different result, so
    /// it stores only the first time.
    pub(super) fn store_once(&mut self, store: impl Fn(&mut Self)) {
        let is_reloaded =
            |usage: &Usage| usage.loads != AccessPattern::Nothing && usage.stores != AccessPattern::Nothing;
        let Some(overlap) = self.overlap.clone().filter(|_| self.facts.usage.iter().any(is_reloaded)) else {
            return store(self);
        };
        let in_all_lanes = |this: &mut Self| {
            store(this);
            Vec::new()
        };
        self.either_way(&overlap.is_whole, in_all_lanes, |this| {
            let fresh = this.among_running(&overlap.fresh);
            let outer = this.mask.replace(fresh);
            store(this);
            this.mask = outer;
            Vec::new()
        });
    }
}
