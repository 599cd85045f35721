//! Derivative rules for procedures: `intrinsic::derive` and `intrinsic::pull_back`.
//!
//! In a gradient, the closures that they take become nested programs, each inside one call of `ops::Nested`.

use std::sync::OnceLock;

use weft_kernels::{Location, Namespace};

use crate::error::Result;
use crate::expr::builder::{Builder, invalid};
use crate::expr::evaluation::object::{Flow, Object, Surroundings};
use crate::expr::term::{Node, Term};
use crate::ops::{Nested, Purpose};
use crate::program::{Block, Kind, Program, Slot, SlotInfo, Storage, access};

impl Builder<'_> {
    /// `derive(compute, model, back)` returns `compute()`, which is not differentiated. Instead, `back(value, seed)`
    /// maps the adjoint of the value to that of `model(value)`, which is differentiated as usual. If the model is a
    /// tuple, so is its adjoint. A run without a gradient calls only `compute`.
    pub(super) fn derive(
        &mut self,
        compute: &Object,
        model: &Object,
        back: &Object,
        location: &Location,
    ) -> Flow<Term> {
        let compute = |builder: &mut Self| builder.call_on_terms(compute, [], location);
        if !self.differentiates {
            return compute(self);
        }
        let (opaque, arguments, result) =
            self.nest(Purpose::Opaque, None, None, location, |builder, _| compute(builder))?;
        let value = self.call_nested(opaque, arguments, &result, location)?;
        let model = self.call_with(model, [value.clone()], location)?;
        let mut ruled = Vec::new();
        for (position, part) in model.leaves().into_iter().enumerate() {
            let part = self.term(part.clone(), location).and_then(|term| self.stored(term))?;
            let (rule, arguments, _) =
                self.nest(Purpose::Rule, Some(&value), Some(&part), location, |builder, seed| {
                    let seed = seed.expect("a rule has a parameter");
                    let adjoints = builder.call_with(back, [value.clone(), seed], location)?;
                    Ok(builder.term(adjoints.leaves()[position].clone(), location)?)
                })?;
            let inputs = [self.store(&part)?, self.store(&value)?].into_iter().chain(arguments).collect();
            ruled.push(self.call_nested(rule, inputs, &value, location)?);
        }
        if ruled.len() == 1 {
            return Ok(ruled.remove(0));
        }
        let mut texts = vec![" + "; ruled.len() + 2];
        texts[..2].copy_from_slice(&["intrinsic::derive(", ", "]);
        texts[ruled.len() + 1] = ")";
        let node = Node::between(&texts, [value].into_iter().chain(ruled));
        let builtins = Surroundings { namespace: Namespace::BUILTIN, ..self.evaluation.here().with(Vec::new()) };
        Ok(self.within(builtins, |builder| builder.apply(node, location).and_then(|term| builder.stored(term)))?)
    }

    /// `pull_back(f, at, seed)` is the transpose of the derivative of `f` at that point, applied to the seed. Only the
    /// last closure of a `derive` may call it.
    pub(super) fn pull_back(&mut self, function: &Object, at: Term, seed: Term, location: &Location) -> Flow<Term> {
        let at = self.stored(at)?;
        let seed = self.stored(seed)?;
        let (nested, arguments, _) =
            self.nest(Purpose::PullBack, Some(&at), Some(&seed), location, |builder, at| {
                builder.call_on_terms(function, [at.expect("a pull-back has a parameter")], location)
            })?;
        let inputs = [self.store(&seed)?, self.store(&at)?].into_iter().chain(arguments).collect();
        Ok(self.call_nested(nested, inputs, &at, location)?)
    }

    /// Runs `work` with `Evaluation::is_in_rule` set to this value.
    pub(super) fn in_rule<T>(&mut self, is_in_rule: bool, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.evaluation.is_in_rule, is_in_rule);
        let outcome = work(self);
        self.evaluation.is_in_rule = outer;
        outcome
    }

    /// Lowers a nested program. Its parameter, if any, has the type and shape of `parameter`, and its result is stored
    /// as `like` is. Also returns the slots that it captures, and a term that describes its result.
    fn nest(
        &mut self,
        purpose: Purpose,
        parameter: Option<&Term>,
        like: Option<&Term>,
        location: &Location,
        lower: impl FnOnce(&mut Self, Option<Term>) -> Flow<Term>,
    ) -> Result<(Nested, Vec<Slot>, Term)> {
        let parameter = parameter.map(|like| self.temporary_like(like, location)).transpose()?;
        let first_own = self.slots.len();
        let facts = self.evaluation.facts.clone();
        let differentiates = std::mem::replace(&mut self.differentiates, purpose == Purpose::PullBack);
        let lowered = self.nested(|builder| {
            let term = builder.in_rule(purpose == Purpose::Rule, |builder| lower(builder, parameter.clone()))?;
            let result = builder.temporary_like(like.unwrap_or(&term), location)?;
            builder.assign_in_its_shape(&result, term)?;
            if let Some(like) = like.filter(|like| like.shape.known().is_none()) {
                let arrays = vec![builder.store(like)?, builder.store(&result)?];
                builder.require_same_shape(arrays, location);
            }
            Ok(result)
        });
        self.differentiates = differentiates;
        self.evaluation.facts = facts;
        let (result, body) = lowered?;
        let result = result.ok_or_else(|| invalid("this never gives a value", location))?;

        let parameter = parameter.and_then(|term| term.slot());
        let is_captured = |&slot: &Slot| {
            let info = &self.slots[slot];
            let is_outer = slot < first_own || info.variable().is_some() || self.stand_ins.contains(&slot);
            is_outer && info.value.is_none() && Some(slot) != parameter
        };
        let captured: Vec<Slot> = access(&body).into_keys().filter(is_captured).collect();
        let arguments: Vec<Slot> = parameter.into_iter().chain(captured.iter().copied()).collect();
        let result_slot = self.store(&result)?;
        let program = extract(&self.slots, body, &arguments, result_slot);
        let is_on_shards = self.scope.devices.main.communicator().is_some();
        Ok((Nested { purpose, program, is_on_shards, compiled: OnceLock::new() }, captured, result))
    }

    fn call_nested(&mut self, nested: Nested, inputs: Vec<Slot>, like: &Term, location: &Location) -> Result<Term> {
        let output = self.temporary_like(like, location)?;
        let outputs = vec![self.store(&output)?];
        self.emit(Kind::call(nested, inputs, outputs), location);
        Ok(output)
    }

    pub(super) fn temporary_like(&mut self, like: &Term, location: &Location) -> Result<Term> {
        let slot = self.temporary_in(&like.ty, &like.shape, self.slab_of(like), location)?;
        Ok(self.term_of(slot, location))
    }
}

/// Makes a program from a block, with only the slots that it uses. The arguments come first, and are its variables.
fn extract(slots: &[SlotInfo], mut body: Block, arguments: &[Slot], result: Slot) -> Program {
    let own = access(&body).into_keys().filter(|slot| !arguments.contains(slot));
    let order: Vec<Slot> = arguments.iter().copied().chain(own).collect();
    let mut positions = vec![0; slots.len()];
    order.iter().enumerate().for_each(|(position, &slot)| positions[slot] = position);
    body.iter_mut().for_each(|instruction| instruction.rename(&|slot| positions[slot]));

    let mut slots: Vec<SlotInfo> = order.iter().map(|&slot| slots[slot].clone()).collect();
    for (id, info) in slots[..arguments.len()].iter_mut().enumerate() {
        info.storage = match &info.storage {
            Storage::Field { name, .. } => Storage::Field { id, name: name.clone() },
            Storage::Variable { name, .. } => Storage::Variable { id, name: name.clone() },
            _ => Storage::Variable { id, name: format!("argument {id}").into() },
        };
    }
    // Any other variable is a parameter whose value is known, and nothing will supply a buffer for it.
    for info in slots[arguments.len()..].iter_mut().filter(|info| info.variable().is_some()) {
        info.storage = Storage::Constant;
    }
    Program { slots, body, blocking: None, result: Some(positions[result]) }
}
