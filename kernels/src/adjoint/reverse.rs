//! The adjoint's backward pass, through blocks, branches, loops and memory.

use std::collections::BTreeSet;
use std::mem::{replace, take};

use super::analysis::runs_to_last;
use super::rules::{Rules, adjoint_type};
use super::writer::AdjointWriter;
use crate::ir::{Access, Atomic, Binary, Block, Inst, LocalId, Op, Value};
use crate::passes::AccessPattern;
use crate::types::Scalar;

impl AdjointWriter<'_> {
    /// The block's values must be available. Afterwards only values from outside it have adjoints.
    pub(super) fn reverse(&mut self, block: &Block) {
        let analysis = self.analysis;
        for inst in block.insts.iter().rev().filter(|inst| analysis.has_adjoint(inst)) {
            self.builder.span = inst.span;
            let seeds: Vec<_> = inst.results.iter().map(|result| self.adjoints.remove(result)).collect();
            match (&inst.op, &seeds[..]) {
                (Op::If { condition, then, otherwise }, _) => {
                    self.reverse_branch(*condition, [then, otherwise], &seeds)
                }
                (Op::Loop { init, last, body }, _) => self.reverse_loop(inst, init, *last, body, &seeds),
                (Op::Load(access), _) => self.reverse_load(access, &seeds),
                (Op::Store(access, values), _) => self.reverse_write(access, values, true),
                (Op::Accumulate(access, values), _) => self.reverse_write(access, values, false),
                (Op::LocalStore(local, index, value), _) => {
                    let adjoint = self.update_local(*local, *index, None);
                    self.contribute(*value, |_| adjoint);
                }
                (Op::LocalLoad(local, index), [Some(seed)]) => drop(self.update_local(*local, *index, Some(*seed))),
                (Op::Argument(param, offset, shift), [Some(seed)]) => self.add_to_value(*param, *offset, *shift, *seed),
                (op, [Some(seed)]) => self.apply_rule(op, inst.results[0], *seed),
                _ => {}
            }
        }
    }

    /// Propagates `seed`, the adjoint of `result`, to the operands.
    fn apply_rule(&mut self, old: &Op, result: Value, seed: Value) {
        let analysis = self.analysis;
        let mut op = old.clone();
        op.operands_mut(|value| *value = self.value(*value));
        let keeps_models = analysis.function.is_some();
        let may_be_discarded =
            analysis.function.as_ref().is_none_or(|function| !function.always_used.contains(&result));
        let result = self.value(result);
        for (position, operand) in old.operand_list().into_iter().enumerate() {
            if analysis.is_active_value(operand) {
                let mut rules = Rules { builder: &mut self.builder, keeps_models, may_be_discarded };
                let term = rules.term(&op, result, position, seed, adjoint_type(analysis.kernel.ty(operand)));
                term.inspect(|&term| self.contribute(operand, |_| term));
            }
        }
    }

    /// Adds to the adjoint of an old value, if it has one.
    pub(super) fn contribute(&mut self, old: Value, amount: impl FnOnce(&mut Self) -> Value) {
        if self.analysis.is_active_value(old) {
            let amount = amount(self);
            let sum = self.adjoints.get(&old).map_or(amount, |&sum| self.builder.binary(Binary::Add, sum, amount));
            self.adjoints.insert(old, sum);
        }
    }

    fn zero(&mut self, old: Value) -> Value {
        self.builder.constant(adjoint_type(self.analysis.kernel.ty(old)), 0)
    }

    fn reverse_branch(&mut self, condition: Value, arms: [&Block; 2], seeds: &[Option<Value>]) {
        let condition = self.value(condition);
        let top = self.top;
        let outer = take(&mut self.adjoints);
        let [then, otherwise] = [0, 1].map(|arm| {
            self.builder.open(Some((condition, arm == 0)));
            self.forward(arms[arm], true);
            for (&old, seed) in arms[arm].yields.iter().zip(seeds) {
                seed.inspect(|&seed| self.contribute(old, |_| seed));
            }
            self.reverse(arms[arm]);
            (self.builder.close(), take(&mut self.adjoints), replace(&mut self.top, top))
        });
        let reached: BTreeSet<Value> = then.1.keys().chain(otherwise.1.keys()).copied().collect();
        let mut pairs = vec![[Some(then.2), Some(otherwise.2)]];
        for old in &reached {
            let zero = self.zero(*old);
            pairs.push([&then.1, &otherwise.1].map(|adjoints| Some(*adjoints.get(old).unwrap_or(&zero))));
        }
        let merged = self.builder.finish_if(condition, [then.0, otherwise.0], &pairs);
        (self.top, self.adjoints) = (merged[0], outer);
        reached.into_iter().zip(&merged[1..]).for_each(|(old, &sum)| self.contribute(old, |_| sum));
    }

    fn reverse_loop(
        &mut self,
        inst: &Inst,
        init: &[Value],
        last: Option<Value>,
        body: &Block,
        seeds: &[Option<Value>],
    ) {
        let last = match last.filter(|_| runs_to_last(&self.analysis.kernel.values, last, body)) {
            Some(last) => self.value(last),
            None => {
                let iterations = self.value(inst.results[init.len() - 1]);
                self.builder.binary_with(Binary::Sub, iterations, 1)
            }
        };
        let outer = take(&mut self.adjoints);
        let top = self.top;
        self.builder.open(None);
        let counter = self.builder.value(self.builder.ty(last));
        let top_before = self.builder.value(Scalar::I32);
        self.top = top_before;
        self.pop(body);
        for (position, arg) in body.args.iter().enumerate() {
            let is_carried = position < init.len();
            let new = if is_carried { self.saved[arg] } else { self.builder.binary(Binary::Sub, last, counter) };
            self.new[arg.index()] = Some(new);
        }
        self.forward(body, true);

        // The reversed loop carries the adjoint of each loop-carried value, and a sum for each outer value that the
        // body reads.
        let mut targets = Vec::new();
        let mut carried = Vec::new();
        let is_active =
            |k: &usize| [body.args[*k], inst.results[*k]].iter().any(|&it| self.analysis.is_active_value(it));
        let active: Vec<usize> = (0..init.len()).filter(is_active).collect();
        for &k in &active {
            let zero = self.zero(init[k]);
            let arg = self.builder.value(self.builder.ty(zero));
            self.contribute(body.yields[k + 1], |_| arg);
            targets.push(init[k]);
            carried.push([seeds[k].unwrap_or(zero), arg, zero]);
        }
        self.reverse(body);
        for (&k, carried) in active.iter().zip(&mut carried) {
            carried[2] = self.adjoints.remove(&body.args[k]).unwrap_or(carried[2]);
        }
        for (old, amount) in replace(&mut self.adjoints, outer) {
            let arg = self.builder.value(self.builder.ty(amount));
            targets.push(old);
            carried.push([self.zero(old), arg, self.builder.binary(Binary::Add, arg, amount)]);
        }
        carried.push([top, top_before, self.top]);
        let region = self.builder.close();
        let again = self.builder.boolean(true);
        self.builder.span = inst.span;
        let results = self.builder.finish_loop(region, Some((last, counter)), again, &carried);
        self.top = results[targets.len()];
        targets.into_iter().zip(results).for_each(|(old, sum)| self.contribute(old, |_| sum));
    }

    fn reverse_load(&mut self, access: &Access, seeds: &[Option<Value>]) {
        let seeded = access.offsets.iter().zip(seeds).filter_map(|(&offset, &seed)| Some((offset, seed?)));
        let (offsets, amounts): (Vec<_>, Vec<_>) = seeded.unzip();
        if !amounts.is_empty() {
            self.add_to_element(&Access { offsets, ..access.clone() }, amounts);
        }
    }

    /// A store takes the element's adjoint and zeroes it. A sum only reads it.
    fn reverse_write(&mut self, access: &Access, values: &[Value], replaces: bool) {
        let floats = access.offsets.iter().zip(values).filter(|(_, value)| self.analysis.kernel.ty(**value).is_float());
        let (offsets, values): (Vec<u32>, Vec<Value>) = floats.unzip();
        if values.is_empty() {
            return;
        }
        let target = self.access(&Access { offsets, ..access.clone() }, self.adjoint_param(access.array));
        let zeros: Vec<_> = values.iter().map(|&value| self.zero(value)).collect();
        let types: Vec<_> = zeros.iter().map(|&zero| self.builder.ty(zero)).collect();
        let adjoints = if replaces && self.analysis.usages[access.array.index()].stores == AccessPattern::Any {
            // Several threads may store one value to one element, and only one of them must take its adjoint.
            let taken = target.offsets.iter().zip(zeros).zip(types).flat_map(|((&offset, zero), ty)| {
                let scalar = Access { offsets: vec![offset], ..target.clone() };
                self.builder.emit(Op::Atomic(Atomic::Exchange, scalar, zero), &[ty])
            });
            taken.collect()
        } else {
            let adjoints = self.builder.emit(Op::Load(target.clone()), &types);
            if replaces {
                self.builder.emit(Op::Store(target, zeros), &[]);
            }
            adjoints
        };
        values.into_iter().zip(adjoints).for_each(|(old, adjoint)| self.contribute(old, |_| adjoint));
    }

    /// Adds to the adjoint of a local's entry, or clears it if there is no amount. Returns its old value.
    fn update_local(&mut self, local: LocalId, index: Value, amount: Option<Value>) -> Value {
        let position = self.analysis.active_locals.partition_point(|&active| active < local);
        let shadow = LocalId((self.analysis.kernel.locals.len() + position) as u32);
        let index = self.value(index);
        let ty = self.locals[shadow.index()].ty;
        let earlier = self.builder.emit(Op::LocalLoad(shadow, index), &[ty])[0];
        let updated = match amount {
            Some(amount) => self.builder.binary(Binary::Add, earlier, amount),
            None => self.builder.constant(ty, 0),
        };
        self.builder.emit(Op::LocalStore(shadow, index, updated), &[]);
        earlier
    }

    pub(super) fn clear_local_adjoints(&mut self) {
        for shadow in (self.analysis.kernel.locals.len()..).take(self.analysis.active_locals.len()) {
            let ty = self.locals[shadow].ty;
            let len = self.locals[shadow].len;
            self.builder.open(None);
            let counter = self.builder.value(Scalar::U32);
            let index = self.builder.pure(Op::Cast(counter), Scalar::I32);
            let zero = self.builder.constant(ty, 0);
            self.builder.emit(Op::LocalStore(LocalId(shadow as u32), index, zero), &[]);
            let body = self.builder.close();
            let again = self.builder.boolean(true);
            let last = self.builder.integer(Scalar::U32, len - 1);
            self.builder.finish_loop(body, Some((last, counter)), again, &[]);
        }
    }
}
