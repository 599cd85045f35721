//! Blocks, branches and loops. A uniform condition becomes a real branch, and any other narrows the mask.

use super::Emitter;
use super::text::{Reg, Variable};
use super::uniformity::{UNIFORM, Uniformity};
use crate::ir::{Block, Inst, Op, Value};

/// A longer arm is always guarded by a test for active lanes, since skipping it now and then pays for the test.
const LONGEST_UNGUARDED: usize = 120;

/// A loop, with the variables of its arguments and of its results.
struct Loop<'a> {
    last: Option<Value>,
    body: &'a Block,
    results: &'a [Value],
    carried: &'a [Variable],
    finals: &'a [Variable],
    /// The lanes that are still in the loop, if they may leave at different times.
    running: Option<Variable>,
}

impl Emitter<'_> {
    pub(super) fn block(&mut self, block: &Block) {
        let outer = std::mem::take(&mut self.deferred);
        let spilled = self.spilled.len();
        let checked = self.checked.len();
        self.interleaved.forget_unfinished();
        block.insts.iter().for_each(|inst| self.inst(inst));
        let sums = std::mem::replace(&mut self.deferred, outer);
        self.for_each_lane(&sums);
        self.spilled.truncate(spilled);
        self.checked.truncate(checked);
        self.interleaved.forget_unfinished();
    }

    pub(super) fn inst(&mut self, inst: &Inst) {
        let results = &inst.results;
        results.iter().for_each(|&result| self.interleaved.forget(result));
        match &inst.op {
            _ if results.first().is_some_and(|result| self.ready.contains(result)) => {}
            _ if results.first().is_some_and(|&result| self.uniformities.is_hoisted(result)) => {
                self.advance(results[0])
            }
            Op::Assert { condition, .. }
                if self.uniformities.assumes(self.facts, *condition) && self.progress.is_some() => {}
            Op::Element { array, indices, message } => self.element(*array, indices, *message, results[0]),
            Op::Load(access) => self.load(access, results),
            Op::Store(access, values) => self.store_once(|this| this.store(access, values)),
            Op::Accumulate(access, values) => self.accumulate(access, values),
            Op::Atomic(op, access, value) => self.atomic(*op, access, *value, results[0]),
            Op::LocalLoad(local, index) => self.local_load(*local, *index, results[0]),
            Op::LocalStore(local, index, value) => self.local_store(*local, *index, *value),
            Op::Assert { condition, message, values } => self.assert(*condition, *message, values),
            Op::Print(message, values) => self.print(*message, values),
            Op::If { condition, then, otherwise } => self.branch(*condition, [then, otherwise], results),
            Op::Loop { init, last, body } => self.repeat(init, *last, body, results),
            op => {
                let value = self.compute(op, results[0]);
                self.define(results[0], value);
                self.compute_interleaved(op, results[0]);
            }
        }
    }

    fn variables(&mut self, values: &[Value]) -> Vec<Variable> {
        values.iter().map(|&value| self.out.variable(&Reg::zero(self.held_type(value)))).collect()
    }

    fn read_variables(&mut self, values: &[Value], variables: &[Variable]) {
        for (&value, variable) in values.iter().zip(variables) {
            let reg = self.out.get(variable);
            self.define(value, reg);
        }
    }

    /// Sets the variable of each target from its source, in the given lanes or in all.
    fn write_variables(&mut self, targets: &[Value], variables: &[Variable], sources: &[Value], lanes: Option<&Reg>) {
        for ((&target, variable), &source) in targets.iter().zip(variables).zip(sources) {
            let mut value = self.with_uniformity(source, self.uniformity(target));
            if let Some(lanes) = lanes {
                let earlier = self.out.get(variable);
                value = self.out.select(lanes, &value, &earlier);
            }
            self.out.set(variable, &value);
        }
    }

    fn branch(&mut self, condition: Value, arms: [&Block; 2], results: &[Value]) {
        let variables = self.variables(results);
        let outer = self.mask.clone();
        let holds = self.held(condition);
        if self.uniformity(condition) == UNIFORM {
            let [otherwise, done] = self.out.labels();
            self.out.jump_unless(&holds, otherwise);
            for (arm, next) in arms.into_iter().zip([otherwise, done]) {
                self.block(arm);
                self.write_variables(results, &variables, &arm.yields, None);
                self.out.jump(done);
                self.out.start(next);
            }
            return self.read_variables(results, &variables);
        }
        let fails = self.out.not(&holds);
        // An empty arm only yields values, so it goes first, and the other arm blends its own into them.
        let mut order = [(arms[0], holds), (arms[1], fails)];
        order.sort_by_key(|(arm, _)| !arm.insts.is_empty());
        for (position, (arm, taken)) in order.into_iter().enumerate() {
            let [done] = self.out.labels();
            if !arm.insts.is_empty() {
                let lanes = self.among_running(&taken);
                if !self.may_run_unguarded(condition, arm) {
                    let is_taken = self.out.any(&lanes);
                    self.out.jump_unless(&is_taken, done);
                }
                self.mask = Some(lanes);
                self.block(arm);
                self.mask = outer.clone();
            }
            self.write_variables(results, &variables, &arm.yields, Some(&taken).filter(|_| position > 0));
            self.out.enter(done);
        }
        self.read_variables(results, &variables);
    }

    /// Whether an arm can run without a test for active lanes. It must be safe with none active, so it may access only
    /// whole vectors that are known to exist. And it must seldom have none, so it must be behind a test of the thread's
    /// indices that the interior could not assume away, such as their parity.
    fn may_run_unguarded(&self, condition: Value, arm: &Block) -> bool {
        let is_safe = |inst: &Inst| match &inst.op {
            Op::Element { .. } => self.starts.contains_key(&inst.results[0]),
            Op::Load(access) | Op::Store(access, _) => {
                self.starts.contains_key(&access.element)
                    && self.access_uniformity(access) == Uniformity::Linear(1)
                    && self.span(access) <= self.widest_interleave()
            }
            op => op.is_pure(),
        };
        self.facts.is_of_axes(condition, 0..4) && arm.insts.len() <= LONGEST_UNGUARDED && arm.insts.iter().all(is_safe)
    }

    fn repeat(&mut self, init: &[Value], last: Option<Value>, body: &Block, results: &[Value]) {
        let carried = self.variables(&body.args);
        let finals = self.variables(results);
        let outer = self.mask.clone();
        self.write_variables(&body.args, &carried, init, None);
        let [top, done] = self.out.labels();
        if let Some(is_finished) = last.and_then(|last| self.run_wide(body, last, &carried)) {
            for (from, to) in carried.iter().zip(&finals) {
                let value = self.out.get(from);
                self.out.set(to, &value);
            }
            self.out.jump_if(&is_finished, done);
        }
        let interleaved = std::mem::take(&mut self.interleaved);
        let running = self.uniformities.is_divergent(last, body).then(|| self.out.variable(&self.running()));
        let the_loop = Loop { last, body, results, carried: &carried, finals: &finals, running };

        self.out.enter(top);
        if let Some(running) = &the_loop.running {
            self.mask = Some(self.out.get(running));
        }
        self.read_variables(&body.args, &carried);
        let goes_on = match self.better_uniformities(body) {
            None => self.iteration(&the_loop),
            Some(better) => {
                let usual = std::mem::replace(&mut self.uniformities, better.clone());
                let holds = self.test_iteration(body, &usual);
                let hoisted = self.values.clone();
                self.uniformities = usual.clone();
                let fast = |this: &mut Self| {
                    this.out.line(format_args!("; regular iteration"));
                    this.uniformities = better;
                    this.values = hoisted;
                    vec![this.iteration(&the_loop)]
                };
                let goes_on = self.either_way(&holds, fast, |this| vec![this.iteration(&the_loop)]).remove(0);
                self.uniformities = usual;
                goes_on
            }
        };
        self.out.jump_if(&goes_on, top);
        self.out.enter(done);
        self.mask = outer;
        self.interleaved = interleaved;
        self.read_variables(results, &finals);
    }

    /// Emits one iteration of a loop, and returns whether there is another.
    fn iteration(&mut self, &Loop { last, body, results, carried, finals, ref running }: &Loop<'_>) -> Reg {
        let again = body.yields[0];
        let nexts = &body.yields[1..];
        self.block(body);
        // Lanes that have left keep their results, but continue with values that nothing reads. That keeps the blend
        // out of the dependency chain between iterations.
        self.write_variables(results, finals, nexts, self.mask.clone().as_ref().filter(|_| running.is_some()));
        self.write_variables(&body.args, carried, nexts, None);

        let uniformity = if running.is_some() { Uniformity::Varying } else { UNIFORM };
        let mut goes_on = self.with_uniformity(again, uniformity);
        if let (Some(last), Some(&counter)) = (last, body.args.last()) {
            let count = self.with_uniformity(counter, uniformity);
            let last = self.with_uniformity(last, uniformity);
            let is_early = self.out.compare("ult", &count, &last);
            goes_on = self.out.binary("and", &goes_on, &is_early);
            let next = self.out.binary_with("add", &self.held(counter), 1);
            self.out.set(&carried[nexts.len()], &next);
        }
        let Some(running) = running else { return goes_on };
        let lanes = self.among_running(&goes_on);
        self.out.set(running, &lanes);
        self.out.any(&lanes)
    }
}
