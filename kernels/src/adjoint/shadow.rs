//! Derivatives that exist only as a limit.
//!
//! Where two singular values are equal, `u` and `v` have no derivative, but `u * f(sigma) * vᵀ` does: it contains the
//! limit of `(f(a) - f(b)) / (a - b)`. A rule for `svd` alone cannot know `f`, which is whatever the kernel does next.
//!
//! So such a built-in gives each result a *shadow*: a slightly perturbed value that carries only that part of the
//! derivative. This pass repeats on the shadows whatever arithmetic the kernel does on the results, and a value that
//! leaves the thread gets the derivatives of both. Branches, indices and the values themselves never depend on a
//! shadow.
//!
//! A higher derivative mixes that part with all the others, so there the shadow carries the whole derivative. Each
//! order divides once more by the distance between the perturbed values, and so does a use of `u` or `v`. The best
//! distance therefore depends on whether those are used, which `Binary::Perturbation` detects.

use std::mem::take;

use crate::ir::{Binary, Block, Inst, Kernel, LocalId, Op, Value, ValueInfo};
use crate::source::Span;

/// How much of a value's derivative its shadow carries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Share {
    Limit,
    Whole,
}

/// Replaces each `Binary::Shadowed` and `Binary::Perturbation` with ordinary instructions. There must be no dead code.
pub(crate) fn expand_shadows(kernel: &mut Kernel, share: Share) {
    if !kernel.body.any(&|op| matches!(op, Op::Binary(Binary::Shadowed | Binary::Perturbation, ..))) {
        return;
    }
    let mut body = take(&mut kernel.body);
    let mut shadows = Shadows {
        of_values: vec![None; kernel.values.len()],
        of_locals: vec![None; kernel.locals.len()],
        span: Span::default(),
        uses_vectors: body.any(&|op| matches!(op, Op::Binary(Binary::Perturbation, a, b) if a == b)),
        share,
        kernel,
    };
    // Loops and locals carry a shadow back to earlier instructions, so iterate to a fixed point.
    loop {
        let before = shadows.kernel.values.len() + shadows.kernel.locals.len();
        body.walk(&mut |inst| shadows.spread(inst));
        if shadows.kernel.values.len() + shadows.kernel.locals.len() == before {
            break;
        }
    }
    shadows.rewrite(&mut body);
    for value in &mut body.yields {
        *value = shadows.with_both_derivatives(&mut body.insts, *value);
    }
    kernel.body = body;
}

struct Shadows<'a> {
    kernel: &'a mut Kernel,
    of_values: Vec<Option<Value>>,
    of_locals: Vec<Option<LocalId>>,
    /// Given to each instruction that is added.
    span: Span,
    share: Share,
    uses_vectors: bool,
}

impl Shadows<'_> {
    fn shadow(&self, value: Value) -> Option<Value> {
        self.of_values.get(value.index()).copied().flatten()
    }

    fn value_like(&mut self, value: Value, constant: Option<u64>) -> Value {
        self.kernel.values.push(ValueInfo { ty: self.kernel.ty(value), constant });
        Value(self.kernel.values.len() as u32 - 1)
    }

    fn give_shadow(&mut self, value: Value) {
        if self.shadow(value).is_none() {
            self.of_values[value.index()] = Some(self.value_like(value, None));
        }
    }

    fn pass_on(&mut self, from: &[Value], to: &[Value]) {
        for (&from, &to) in from.iter().zip(to) {
            if self.shadow(from).is_some() {
                self.give_shadow(to);
            }
        }
    }

    /// Gives a shadow to whatever this instruction computes from a value that has one.
    fn spread(&mut self, inst: &Inst) {
        match &inst.op {
            Op::Binary(Binary::Shadowed, value, shadow) if value == shadow => {}
            Op::Binary(Binary::Shadowed, ..) => self.give_shadow(inst.results[0]),
            Op::If { then, otherwise, .. } => {
                self.pass_on(&then.yields, &inst.results);
                self.pass_on(&otherwise.yields, &inst.results);
            }
            Op::Loop { init, body, .. } => {
                self.pass_on(init, &body.args);
                self.pass_on(&body.yields[1..], &body.args);
                self.pass_on(&body.args, &inst.results);
            }
            Op::LocalStore(local, _, value)
                if self.shadow(*value).is_some() && self.of_locals[local.index()].is_none() =>
            {
                self.of_locals[local.index()] = Some(LocalId(self.kernel.locals.len() as u32));
                self.kernel.locals.push(self.kernel.locals[local.index()].clone());
            }
            Op::LocalLoad(local, _) if self.of_locals[local.index()].is_some() => self.give_shadow(inst.results[0]),
            op if op.is_pure() => op.operands(|operand| self.pass_on(&[operand], &inst.results)),
            _ => {}
        }
    }

    fn rewrite(&mut self, block: &mut Block) {
        for mut inst in take(&mut block.insts) {
            inst.op.blocks_mut().for_each(|inner| self.rewrite(inner));
            self.span = inst.span;
            if let Op::Binary(Binary::Perturbation, narrow, wide) = inst.op {
                let chosen = if self.uses_vectors { wide } else { narrow };
                inst.op = Op::Binary(Binary::Modelled, chosen, chosen);
            }
            let insts = &mut block.insts;
            let shadow = inst.results.first().and_then(|&result| self.shadow(result));
            let shadowed: Vec<usize> =
                (0..inst.results.len()).filter(|&k| self.shadow(inst.results[k]).is_some()).collect();
            match &mut inst.op {
                Op::Binary(Binary::Shadowed, value, nearby) => {
                    if let Some(shadow) = shadow {
                        self.push(insts, Op::Binary(Binary::Modelled, *nearby, *nearby), Some(shadow));
                    }
                    inst.op = Op::Binary(Binary::Modelled, *value, self.with_both_derivatives(insts, *value));
                }
                Op::If { then, otherwise, .. } => {
                    for &k in &shadowed {
                        self.yield_shadow(then, k);
                        self.yield_shadow(otherwise, k);
                        inst.results.extend(self.shadow(inst.results[k]));
                    }
                }
                Op::Loop { init, body, .. } => {
                    for &k in &shadowed {
                        let arg = self.shadow_or_frozen(insts, body.args[k]);
                        body.args.insert(init.len(), arg);
                        init.push(self.shadow_or_frozen(insts, init[k]));
                        self.yield_shadow(body, k + 1);
                        inst.results.extend(self.shadow(inst.results[k]));
                    }
                }
                Op::LocalStore(local, index, value) => {
                    if let Some(local) = self.of_locals[local.index()] {
                        let value = self.shadow_or_frozen(insts, *value);
                        self.push(insts, Op::LocalStore(local, *index, value), None);
                    }
                }
                Op::LocalLoad(local, index) => {
                    if let Some(local) = self.of_locals[local.index()] {
                        self.push(insts, Op::LocalLoad(local, *index), shadow);
                    }
                }
                op if op.access().is_some() => {
                    op.operands_mut(|value| *value = self.with_both_derivatives(insts, *value))
                }
                op if shadow.is_some() => {
                    let mut twin = op.clone();
                    twin.operands_mut(|value| *value = self.shadow_or_frozen(insts, *value));
                    self.push(insts, twin, shadow);
                }
                _ => {}
            }
            insts.push(inst);
        }
    }

    fn yield_shadow(&mut self, block: &mut Block, position: usize) {
        let shadow = self.shadow_or_frozen(&mut block.insts, block.yields[position]);
        block.yields.push(shadow);
    }

    /// A value's shadow. A value that has none is used in its place, without its derivative if that has been counted
    /// already.
    fn shadow_or_frozen(&mut self, insts: &mut Vec<Inst>, value: Value) -> Value {
        match self.shadow(value) {
            Some(shadow) => shadow,
            None if self.share == Share::Whole => value,
            None if !self.kernel.ty(value).is_float() || self.kernel.constant(value).is_some() => value,
            None => {
                let zero = self.value_like(value, Some(0));
                self.binary(insts, Binary::Modelled, value, zero)
            }
        }
    }

    fn with_both_derivatives(&mut self, insts: &mut Vec<Inst>, value: Value) -> Value {
        let Some(shadow) = self.shadow(value).filter(|_| self.kernel.ty(value).is_float()) else { return value };
        let both = match self.share {
            Share::Limit => self.binary(insts, Binary::Add, value, shadow),
            Share::Whole => shadow,
        };
        self.binary(insts, Binary::Modelled, value, both)
    }

    fn binary(&mut self, insts: &mut Vec<Inst>, op: Binary, a: Value, b: Value) -> Value {
        let result = self.value_like(a, None);
        self.push(insts, Op::Binary(op, a, b), Some(result));
        result
    }

    fn push(&self, insts: &mut Vec<Inst>, op: Op, result: Option<Value>) {
        insts.push(Inst { op, results: Vec::from_iter(result), span: self.span });
    }
}
