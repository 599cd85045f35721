//! Inner-loop vectorisation: one thread's loop with one iteration per lane, as along a row of a matrix.
//!
//! Each lane accumulates a partial result of every carried value. The scalar loop that follows runs whatever this code
//! leaves: all of a very short loop, and everything from a run that would fault onwards, so that the first fault is the
//! one reported.

use std::rc::Rc;

use super::arithmetic::identity;
use super::assumptions::Horizon;
use super::hoist::Hoisting;
use super::text::{Label, Reg, Ty, Variable};
use super::uniformity::{Mode, Uniformities, Uniformity};
use super::{Emitter, Iterations, width};
use crate::ir::{Binary, Block, Value};

/// Fewer iterations are faster one by one.
const FEWEST_ITERATIONS: i64 = 4;

struct WideLoop<'a> {
    body: &'a Block,
    counter: Value,
    reductions: &'a [Binary],
    /// The total number of iterations, and the number that are done, as `i64`.
    count: Reg,
    done: Variable,
    /// For each carried value, the lanes' partial results.
    parts: Vec<Variable>,
    /// Where the partial results are combined.
    end: Label,
}

impl Emitter<'_> {
    /// If this loop was chosen for vectorising, runs iterations and advances the carried values and the counter.
    /// Returns whether all have run.
    pub(super) fn run_wide(&mut self, body: &Block, last: Value, carried: &[Variable]) -> Option<Reg> {
        let counter = *body.args.last()?;
        let iterations = self.wide_loops.get(&counter).filter(|_| self.lanes == 1 && self.on_fault.is_none())?;
        let lanes = width::general(self.kernel, self.target);
        let last = self.out.convert("zext", &self.held(last), Ty::I64);
        let count = self.out.binary_with("add", &last, 1);
        let Iterations::SideBySide(reductions) = iterations else {
            return Some(self.run_unchecked(body, &count, carried));
        };
        let (done, [top, end, scalar]) = (self.out.variable(&Reg::zero(Ty::I64)), self.out.labels());
        let is_short = self.out.compare_with("ult", &count, FEWEST_ITERATIONS);
        self.out.jump_if(&is_short, scalar);
        let likely = Uniformities::along_loop(self.facts, body, Mode::Likely);
        let parts = self.start_parts(body, reductions, lanes);
        let wide = WideLoop { body, counter, reductions, count, done, parts, end };

        self.out.enter(top);
        let gathers =
            body.any(&|op| op.access().is_some_and(|access| likely.of(access.element) == Uniformity::Varying));
        let interior_lanes = width::in_wide_loop(self.facts, self.target, body, gathers);
        self.across(body, Mode::Interior, interior_lanes, end).run_interior(&wide, top, gathers);
        self.across(body, Mode::General, lanes, end).run_general(&wide, top);

        self.out.enter(end);
        for (((part, &op), &arg), variable) in wide.parts.iter().zip(reductions).zip(&body.args).zip(carried) {
            let ty = self.kernel.ty(arg);
            let part = self.out.get(part);
            let earlier = self.out.get(variable);
            let gathered = self.out.fold(op, ty, part);
            let total = self.out.arithmetic(op, ty, &earlier, &gathered);
            self.out.set(variable, &total);
        }
        self.out.enter(scalar);
        let done = self.out.get(&wide.done);
        let next = self.out.convert("trunc", &done, Ty::I32);
        self.out.set(&carried[reductions.len()], &next);
        Some(self.out.compare("eq", &done, &wide.count))
    }

    /// Runs all the iterations in order with one lane, if the interior's assumptions hold for them all. Returns whether
    /// it did.
    fn run_unchecked(&mut self, body: &Block, count: &Reg, carried: &[Variable]) -> Reg {
        let (has_run, [end]) = (self.out.variable(&Reg::zero(Ty::BOOL)), self.out.labels());
        let counter = body.args[carried.len() - 1];
        let carried = &carried[..carried.len() - 1];
        let mut inner = self.across(body, Mode::Interior, 1, end);
        inner.define(counter, Reg::zero(Ty::I32));
        let limit = inner.hoist_iterations(body, counter);
        let is_short = inner.out.compare("slt", &limit, count);
        inner.out.jump_if(&is_short, end);
        inner.prefetch_ahead_of_loop(body);
        let parts = carried.iter().map(|variable| {
            let first = inner.out.get(variable);
            let first = inner.out.splat(&first, 1);
            inner.out.variable(&first)
        });
        let parts: Vec<_> = parts.collect();
        inner.for_each_vector(&Reg::zero(Ty::I64), count, |this, _| {
            this.out.line(format_args!("; iterations one by one"));
            this.advance(counter);
            this.accumulate_parts(body, &parts);
        });
        for (part, variable) in parts.iter().zip(carried) {
            let part = self.out.get(part);
            let last = self.out.lane(&part, &Reg::zero(Ty::I32));
            self.out.set(variable, &last);
        }
        self.out.set(&has_run, &Reg::integer(Ty::BOOL, 1));
        self.out.enter(end);
        self.out.get(&has_run)
    }

    /// Starts a run at the current iteration, and returns for how many iterations the interior's assumptions hold.
    fn hoist_iterations(&mut self, body: &Block, counter: Value) -> Reg {
        let mut hoisting = Hoisting::new(self.facts, body, &self.uniformities, Horizon::Run);
        self.hoist(&mut hoisting, &|_| true);
        self.start_run(&hoisting);
        self.starts.insert(counter, self.held(counter));
        self.overall_limit(&hoisting)
    }

    fn start_parts(&mut self, body: &Block, reductions: &[Binary], lanes: usize) -> Vec<Variable> {
        let each = reductions.iter().zip(&body.args);
        each.map(|(&op, &arg)| self.out.variable(&identity(op, self.kernel.ty(arg), lanes))).collect()
    }

    /// An emitter for the loop's body, which has access to the thread's values.
    fn across(&mut self, body: &Block, mode: Mode, lanes: usize, on_fault: Label) -> Emitter<'_> {
        let uniformities = [mode, Mode::Likely].map(|mode| Rc::new(Uniformities::along_loop(self.facts, body, mode)));
        Emitter {
            values: self.values.clone(),
            ready: self.ready.clone(),
            checked: self.checked.clone(),
            on_fault: Some(on_fault),
            ..Emitter::new(self.facts, self.target, self.wide_loops, self.out, uniformities, lanes)
        }
    }

    /// Defines the counter for the next iteration. Returns the numbers of iterations that are done and that are left.
    fn resume(&mut self, wide: &WideLoop<'_>) -> (Reg, Reg) {
        let done = self.out.get(&wide.done);
        let counter = self.out.convert("trunc", &done, Ty::I32);
        self.define(wide.counter, counter);
        let left = self.out.binary("sub", &wide.count, &done);
        (done, left)
    }

    /// Records the iterations that are done, and jumps to the top again or to the end.
    fn go_on(&mut self, wide: &WideLoop<'_>, done: &Reg, top: Label) {
        self.out.set(&wide.done, done);
        let has_more = self.out.compare("ult", done, &wide.count);
        self.out.jump_if(&has_more, top);
        self.out.jump(wide.end);
        let [unreached] = self.out.labels();
        self.out.start(unreached);
    }

    fn accumulate_parts(&mut self, body: &Block, parts: &[Variable]) {
        for (&arg, part) in body.args.iter().zip(parts) {
            let so_far = self.out.get(part);
            self.define(arg, so_far);
        }
        self.block(body);
        for ((&arg, &next), part) in body.args.iter().zip(&body.yields[1..]).zip(parts) {
            let next = self.vector(next);
            let next = self.out.select(&self.running(), &next, &self.held(arg));
            self.out.set(part, &next);
        }
    }

    /// Runs the loop's interior. A body that gathers pays little for a mask. With one it can take the last iterations
    /// too, if the arrays extend that far, which avoids the mispredicted exit of a second loop.
    fn run_interior(&mut self, wide: &WideLoop<'_>, top: Label, is_masked: bool) {
        let [general] = self.out.labels();
        let (done, left) = self.resume(wide);
        let wanted = if is_masked { self.out.binary_with("add", &left, self.lanes as i64 - 1) } else { left.clone() };
        self.whole_vectors(&wanted, general);
        let limits = [self.hoist_iterations(wide.body, wide.counter), wanted];
        let length = self.all_of(Horizon::Run, &limits);
        let (length, _) = self.whole_vectors(&length, general);
        let parts = self.start_parts(wide.body, wide.reductions, self.lanes);
        self.for_each_vector(&Reg::zero(Ty::I64), &length, |this, progress| {
            this.out.line(format_args!("; iterations side by side"));
            this.advance(wide.counter);
            if is_masked {
                let rest = this.out.binary("sub", &left, progress);
                this.keep_to(&rest);
            }
            this.accumulate_parts(wide.body, &parts);
        });
        for (((part, all), &op), &arg) in parts.iter().zip(&wide.parts).zip(wide.reductions).zip(&wide.body.args) {
            let ty = self.kernel.ty(arg);
            let part = self.out.get(part);
            let earlier = self.out.get(all);
            let narrow = self.out.fold_lanes(op, ty, part, earlier.ty.lanes);
            let gathered = self.out.arithmetic(op, ty, &earlier, &narrow);
            self.out.set(all, &gathered);
        }
        let iterations = self.out.intrinsic("umin", &[&length, &left]);
        let done = self.out.binary("add", &done, &iterations);
        self.go_on(wide, &done, top);
        self.out.enter(general);
    }

    fn run_general(&mut self, wide: &WideLoop<'_>, top: Label) {
        self.out.line(format_args!("; iterations side by side, masked"));
        let (done, left) = self.resume(wide);
        self.keep_to(&left);
        self.accumulate_parts(wide.body, &wide.parts);
        let iterations = self.out.convert("zext", &self.lanes_in_use, Ty::I64);
        let done = self.out.binary("add", &done, &iterations);
        self.go_on(wide, &done, top);
    }
}
