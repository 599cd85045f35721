//! The adjoint's forward pass, and recomputing a block from what that saved.

use super::without_model;
use super::writer::AdjointWriter;
use crate::ir::{Block, Inst, Op, Value};
use crate::passes::AccessPattern;

impl AdjointWriter<'_> {
    /// Emits a block, and returns what it yields. With `again` it is a recomputation, which writes nothing and uses the
    /// saved values.
    pub(super) fn forward(&mut self, block: &Block, again: bool) -> Vec<Value> {
        for inst in &block.insts {
            self.builder.span = inst.span;
            let is_saved = self.cannot_recompute(&inst.op);
            let results = match &inst.op {
                _ if is_saved && again => inst.results.iter().map(|result| self.saved[result]).collect(),
                Op::If { condition, then, otherwise } => self.branch(*condition, [then, otherwise], again),
                Op::Loop { init, last, body } => self.repeat(inst, init, *last, body),
                _ if self.analysis.function.is_some() => self.simple_inst_in_function(inst, again),
                _ => self.simple_inst(inst, again),
            };
            for (&old, new) in inst.results.iter().zip(results) {
                self.new[old.index()] = Some(new);
                if is_saved && !again {
                    self.save(old, new);
                }
            }
        }
        self.values(&block.yields)
    }

    fn cannot_recompute(&self, op: &Op) -> bool {
        match op {
            Op::Loop { .. } => true,
            Op::Load(access) => self.analysis.replayed[access.array.index()],
            Op::LocalLoad(local, _) => match &self.analysis.function {
                Some(function) => function.overwritten[local.index()],
                None => self.locals[local.index()].table.is_none(),
            },
            _ => false,
        }
    }

    fn save(&mut self, old: Value, new: Value) {
        self.saved.insert(old, new);
        self.made.push(old);
    }

    fn simple_inst(&mut self, inst: &Inst, again: bool) -> Vec<Value> {
        let analysis = self.analysis;
        let types: Vec<_> = inst.results.iter().map(|&result| analysis.kernel.ty(result)).collect();
        if let Some(access) = inst.op.access() {
            let is_replayed = analysis.replayed[access.array.index()];
            return match &inst.op {
                _ if analysis.usages[access.array.index()].atomics != AccessPattern::Nothing => {
                    let results: Vec<_> = types.iter().map(|&ty| self.builder.value(ty)).collect();
                    self.unrepeatable.extend(results.iter().map(|&result| (result, inst.span)));
                    results
                }
                Op::Load(_) => {
                    let load = Op::Load(self.access(access, access.array));
                    if is_replayed { self.builder.emit(load, &types) } else { self.builder.emit_once(load, &types) }
                }
                Op::Store(_, values) | Op::Accumulate(_, values) if is_replayed && !again => {
                    let write = if matches!(inst.op, Op::Store(..)) { Op::Store } else { Op::Accumulate };
                    let write = write(self.access(access, access.array), self.values(values));
                    self.builder.emit(write, &[])
                }
                Op::Atomic(op, _, bits) if is_replayed && !again => {
                    let update = Op::Atomic(*op, self.access(access, access.array), self.value(*bits));
                    self.builder.emit(update, &types)
                }
                _ => Vec::new(),
            };
        }
        let mut op = match &inst.op {
            // Each access makes its own `Element`, on the array that it needs.
            Op::Element { .. } | Op::Print(..) => return Vec::new(),
            Op::Assert { .. } if !analysis.needs_assertions => return Vec::new(),
            Op::LocalStore(..) if again => return Vec::new(),
            Op::ThreadIndex(axis) => return vec![self.thread_index(*axis)],
            Op::Dim(array, axis) => return vec![self.dim(*array, *axis)],
            op => op.clone(),
        };
        op.operands_mut(|value| *value = self.value(*value));
        if let Some(value) = without_model(&mut self.builder, &op, &inst.op, analysis.kernel) {
            return vec![value];
        }
        if op.is_pure() { vec![self.builder.pure(op, types[0])] } else { self.builder.emit(op, &types) }
    }

    /// The values that the arms save become extra results of the branch.
    fn branch(&mut self, condition: Value, arms: [&Block; 2], again: bool) -> Vec<Value> {
        let condition = self.value(condition);
        let top = self.top;
        let first = self.made.len();
        let [(then, then_yields, middle), (otherwise, other_yields, _)] = [0, 1].map(|arm| {
            self.builder.open(Some((condition, arm == 0)));
            let mut yields = self.forward(arms[arm], again);
            yields.push(std::mem::replace(&mut self.top, top));
            (self.builder.close(), yields, self.made.len())
        });
        let mut pairs: Vec<_> = then_yields.iter().zip(other_yields).map(|(&a, b)| [Some(a), Some(b)]).collect();
        for (position, old) in self.made.iter().enumerate().skip(first) {
            pairs.push([position < middle, position >= middle].map(|is_here| is_here.then(|| self.saved[old])));
        }
        self.must_repeat |= self.made.len() > first && self.builder.depth() > 1;
        let mut results = self.builder.finish_if(condition, [then, otherwise], &pairs);
        self.saved.extend(self.made[first..].iter().copied().zip(results.split_off(then_yields.len())));
        self.top = results.pop().unwrap_or(top);
        results
    }

    /// Each iteration pushes its frame last, so that the backward pass pops it before those of the inner loops.
    fn repeat(&mut self, inst: &Inst, init: &[Value], last: Option<Value>, body: &Block) -> Vec<Value> {
        let mut init = self.values(init);
        let last = last.map(|last| self.value(last));
        let first = self.made.len();
        let must_repeat = self.must_repeat;
        self.builder.open(None);
        let mut args: Vec<_> = body.args.iter().map(|&arg| self.builder.value(self.analysis.kernel.ty(arg))).collect();
        body.args.iter().zip(&args).for_each(|(old, &new)| self.new[old.index()] = Some(new));
        let counter = last.and_then(|_| args.pop());
        body.args.iter().zip(&args).for_each(|(&old, &new)| self.save(old, new));
        init.push(self.top);
        self.top = self.builder.value(self.builder.ty(self.top));
        args.push(self.top);

        let mut yields = self.forward(body, false);
        let frame = self.made.split_off(first);
        self.push(&frame);
        self.frames.insert(body, frame);
        // Whatever the backward pass needs from this loop is on the tape, so the loop need not be recomputed exactly.
        self.must_repeat = must_repeat;
        yields.push(self.top);
        let carried: Vec<_> = (0..init.len()).map(|k| [init[k], args[k], yields[k + 1]]).collect();
        let region = self.builder.close();
        self.builder.span = inst.span;
        let mut results = self.builder.finish_loop(region, last.zip(counter), yields[0], &carried);
        self.top = results.pop().unwrap_or(self.top);
        results
    }
}
