//! Blocks, branches and loops. A uniform condition is a real branch; any other narrows the mask.

use super::Emitter;
use super::shapes::{Shape, UNIFORM};
use super::text::{Reg, Ty, Variable};
use crate::ir::{Block, Inst, Op, Value};

impl Emitter<'_> {
    pub(super) fn block(&mut self, block: &Block) {
        let (outer, spilled) = (std::mem::take(&mut self.deferred), self.spilled.len());
        block.insts.iter().for_each(|inst| self.inst(inst));
        let sums = std::mem::replace(&mut self.deferred, outer);
        self.for_each_lane(&sums);
        self.spilled.truncate(spilled);
    }

    fn inst(&mut self, inst: &Inst) {
        let results = &inst.results;
        match &inst.op {
            _ if results.first().is_some_and(|&result| self.shapes.is_hoisted(result)) => self.advance(results[0]),
            Op::Element { array, indices, message } => self.element(*array, indices, *message, results[0]),
            Op::Load(access) => self.load(access, results),
            Op::Store(access, values) => self.store(access, values),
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
            let mut value = self.shaped(source, self.shape(target));
            if let Some(lanes) = lanes {
                let earlier = self.out.get(variable);
                value = self.out.select(lanes, &value, &earlier);
            }
            self.out.set(variable, &value);
        }
    }

    fn branch(&mut self, condition: Value, arms: [&Block; 2], results: &[Value]) {
        let (variables, outer) = (self.variables(results), self.mask.clone());
        let holds = self.held(condition);
        if self.shape(condition) == UNIFORM {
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
        // An empty arm only gives values, so it goes first, and the other blends its own into them.
        let mut order = [(arms[0], holds), (arms[1], fails)];
        order.sort_by_key(|(arm, _)| !arm.insts.is_empty());
        for (position, (arm, taken)) in order.into_iter().enumerate() {
            let [done] = self.out.labels();
            if !arm.insts.is_empty() {
                let lanes = self.among_running(&taken);
                let is_taken = self.out.any(&lanes);
                self.out.jump_unless(&is_taken, done);
                self.mask = Some(lanes);
                self.block(arm);
                self.mask = outer.clone();
            }
            self.write_variables(results, &variables, &arm.yields, Some(&taken).filter(|_| position > 0));
            self.out.enter(done);
        }
        self.read_variables(results, &variables);
    }

    fn repeat(&mut self, init: &[Value], last: Option<Value>, body: &Block, results: &[Value]) {
        let (args, (again, nexts)) = (&body.args[..init.len()], (body.yields[0], &body.yields[1..]));
        let is_divergent = last.iter().chain([&again]).any(|&value| self.shape(value) != UNIFORM);
        let (carried, finals, outer) = (self.variables(&body.args), self.variables(results), self.mask.clone());
        self.write_variables(args, &carried, init, None);
        let running = is_divergent.then(|| self.out.variable(&self.running()));

        let [top] = self.out.labels();
        self.out.enter(top);
        if let Some(running) = &running {
            self.mask = Some(self.out.get(running));
        }
        self.read_variables(&body.args, &carried);
        self.block(body);
        // Lanes that have left keep their results, but carry on with values that nobody reads. That keeps the blend
        // out of the chain from one pass to the next.
        self.write_variables(results, &finals, nexts, self.mask.clone().as_ref().filter(|_| is_divergent));
        self.write_variables(args, &carried, nexts, None);

        let shape = if is_divergent { Shape::Varying } else { UNIFORM };
        let mut goes_on = self.shaped(again, shape);
        if let (Some(last), Some(&counter)) = (last, body.args.last()) {
            let (count, last) = (self.shaped(counter, shape), self.shaped(last, shape));
            let is_early = self.out.compare("ult", &count, &last);
            goes_on = self.out.binary("and", &goes_on, &is_early);
            let next = self.out.binary_with("add", &self.held(counter), 1);
            self.out.set(&carried[init.len()], &next);
        }
        if let Some(running) = &running {
            let lanes = self.among_running(&goes_on);
            self.out.set(running, &lanes);
            goes_on = self.out.any(&lanes);
        }
        debug_assert_eq!(goes_on.ty, Ty::BOOL);
        self.out.jump_if(&goes_on, top);
        self.mask = outer;
        self.read_variables(results, &finals);
    }
}
