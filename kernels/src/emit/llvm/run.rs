//! The loop over the vectors of a run.

use super::Emitter;
use super::assumptions::Horizon;
use super::hoist::Hoisting;
use super::tables::Tables;
use super::text::{Label, Reg, Ty};

impl Emitter<'_> {
    /// Runs as many whole vectors of threads as the limits allow, or jumps to `if_none` if that is none. The last limit
    /// is the number of threads that are left. Returns the position after the run, and whether a limit is known to fall
    /// inside the next vector.
    pub(super) fn run(
        &mut self,
        hoisting: &Hoisting<'_>,
        limits: &[Reg],
        if_none: Label,
        tables: Option<&Tables>,
    ) -> (Reg, Reg) {
        let body = &self.kernel.body;
        let first = self.first_thread.clone();
        let mut length = self.all_of(Horizon::Run, limits);
        self.start_run(hoisting);
        if tables.is_none() {
            self.combine_sums(&mut length);
            self.postpone_sums(&mut length);
        }
        let (length, rest) = self.whole_vectors(&length, if_none);
        self.run_start = Some(self.out.mark());
        self.find_streams(body);
        let vector = |this: &mut Self, progress: &Reg| {
            this.out.line(format_args!("; {} body", if tables.is_some() { "packed" } else { "interior" }));
            let narrow = this.out.convert("trunc", progress, Ty::I32);
            this.first_thread = this.out.binary("add", &first, &narrow);
            this.end_thread = this.out.binary_with("add", &this.first_thread, this.lanes as i64);
            tables.iter().for_each(|tables| this.enter_cells(tables, &narrow));
            this.prefetch_streams(progress);
            this.block(body);
        };
        let left = &limits[limits.len() - 1];
        let length = if tables.is_none() && self.may_run_twice() {
            self.for_each_vector_and_rest([&length, &rest, left], vector)
        } else {
            self.for_each_vector(&Reg::zero(Ty::I64), &length, vector);
            length
        };
        self.finish_delayed();
        self.finish_totals();
        self.finish_combined(&length);
        self.add_postponed(&length);
        let has_rest = self.out.compare_with("ne", &rest, 0);
        let has_more = self.out.compare("ne", &length, left);
        let is_at_edge = self.out.binary("and", &has_rest, &has_more);
        let length = self.out.convert("trunc", &length, Ty::I32);
        (self.out.binary("add", &first, &length), is_at_edge)
    }

    /// Rounds an `i64` number of lanes down to whole vectors, and returns the remainder too. Jumps to `if_none` if
    /// there is no whole vector.
    pub(super) fn whole_vectors(&mut self, length: &Reg, if_none: Label) -> (Reg, Reg) {
        let is_short = self.out.compare_with("slt", length, self.lanes as i64);
        self.out.jump_if(&is_short, if_none);
        let rest = self.out.binary_with("and", length, self.lanes as i64 - 1);
        (self.out.binary("sub", length, &rest), rest)
    }

    /// Emits the loop of a run. `vector` is given the number of lanes that have run before.
    pub(super) fn for_each_vector<T>(
        &mut self,
        start: &Reg,
        end: &Reg,
        vector: impl FnOnce(&mut Self, &Reg) -> T,
    ) -> T {
        let counter = self.out.variable(start);
        let [again] = self.out.labels();
        self.out.enter(again);
        let progress = self.out.get(&counter);
        self.progress = Some(progress.clone());
        let outcome = vector(self, &progress);
        self.progress = None;
        let progress = self.out.binary_with("add", &progress, self.lanes as i64);
        self.out.set(&counter, &progress);
        let has_more = self.out.compare("ult", &progress, end);
        self.out.jump_if(&has_more, again);
        outcome
    }

    /// Masks off the lanes from the `left`th on.
    pub(super) fn keep_to(&mut self, left: &Reg) {
        let count = self.out.intrinsic("umin", &[left, &Reg::integer(left.ty, self.lanes as i64)]);
        self.lanes_in_use = self.out.convert("trunc", &count, Ty::I32);
        let counts = self.out.splat(&self.lanes_in_use, self.lanes);
        self.mask = Some(self.out.compare("slt", &Reg::ramp(counts.ty, 1), &counts));
    }
}
