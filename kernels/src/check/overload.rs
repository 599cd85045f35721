//! Overload resolution: chooses among functions of one name, and infers the generic arguments of the one chosen.

use std::collections::BTreeSet;

use super::Checker;
use super::deferred::{Call, Style};
use super::env::Env;
use super::errors::cannot_infer;
use super::table::{Allowed, Node, Ty};
use super::tree::Callee;
use crate::diagnostic::{Error, Result, nearest};
use crate::resolve::{Function, FunctionId};
use crate::source::Span;
use crate::syntax::ast::{self, PatternKind};
use crate::types::comma_separated;

/// A candidate whose parameters have been unified with the arguments.
struct Applied {
    generics: Vec<Ty>,
    output: Ty,
    borrows_receiver: bool,
}

/// How well a candidate fits.
#[derive(Clone)]
pub(super) struct Fit {
    pub builtin: bool,
    /// For each parameter, how much of its type is spelled out.
    pub specificity: Vec<usize>,
    /// How many unconstrained numbers it would give a type other than their default.
    pub conversions: usize,
    pub generics: usize,
}

impl Fit {
    fn beats(&self, other: &Fit) -> bool {
        let pairs = || self.specificity.iter().zip(&other.specificity);
        match (pairs().any(|(a, b)| a > b), pairs().any(|(a, b)| a < b)) {
            _ if self.builtin != other.builtin => other.builtin,
            (more, less) if more != less => more,
            _ if self.conversions != other.conversions => self.conversions < other.conversions,
            // Among the built-ins, `Matrix<T, N, N>` is more specific than `Matrix<T, R, C>`.
            _ => self.builtin && self.generics < other.generics,
        }
    }

    /// The candidates that no other beats.
    pub fn best<T: Copy>(fits: &[(T, Fit)]) -> Vec<T> {
        let unbeaten = fits.iter().filter(|(_, fit)| !fits.iter().any(|(_, other)| other.beats(fit)));
        let unbeaten: Vec<T> = unbeaten.map(|(candidate, _)| *candidate).collect();
        if unbeaten.is_empty() { fits.iter().map(|(candidate, _)| *candidate).collect() } else { unbeaten }
    }
}

/// The advice for a method of Rust or glam that kernels lack, because it needs an enum with fields or returns a
/// reference.
fn substitute(method: &str) -> Option<&'static str> {
    Some(match method {
        "try_normalize" => "kernels have no `Option`: use `normalize_or` or `normalize_or_zero`",
        "try_inverse" => "kernels have no `Option`: use `inverse_or_zero`, or test `determinant()`",
        "partial_cmp" | "total_cmp" | "cmp" => "kernels have no `Ordering`: compare with `<` and `==`",
        "col_mut" => "assign to `m.x_axis` and its kin, or to `m[[row, col]]`",
        _ if method.starts_with("checked_") => {
            "kernels have no `Option`: use an `overflowing_` or `saturating_` method"
        }
        _ => return None,
    })
}

impl Checker<'_> {
    /// A function's environment, with an unknown for each generic parameter.
    pub(super) fn function_env(&mut self, function: &Function) -> Result<Env> {
        let mut env = self.open_env(function.scope, function.generics());
        if let Some(owner) = &function.owner {
            env.self_type = Some(self.with_env(env.clone(), |this| this.ty(&owner.self_type))?);
        }
        Ok(env)
    }

    /// Resolves each parameter's type and hands it to `visit`, so that later ones can depend on earlier ones.
    /// Returns the return type.
    pub(super) fn signature(
        &mut self,
        function: &Function,
        env: Env,
        mut visit: impl FnMut(&mut Self, usize, Ty) -> Result<()>,
    ) -> Result<Ty> {
        let locals = std::mem::take(&mut self.visible);
        let output = self.with_env(env, |this| {
            for (position, (pattern, ty)) in function.syntax.params.iter().enumerate() {
                let ty = this.ty(ty)?;
                visit(this, position, ty)?;
                if let PatternKind::Name { ident, .. } = &pattern.kind {
                    std::rc::Rc::make_mut(&mut this.env).params.push((ident.name.clone(), ty));
                }
            }
            match &function.syntax.output {
                Some(output) => this.ty(output),
                None => Ok(this.table.unit()),
            }
        });
        self.visible = locals;
        output
    }

    pub(super) fn give_generics(&mut self, function: &Function, env: &Env, explicit: &[Ty], span: Span) -> Result<()> {
        let own = &env.generics[env.generics.len() - function.syntax.generics.len()..];
        if explicit.len() > own.len() {
            let name = &function.syntax.ident.name;
            let given = explicit.len();
            return Err(Error::new(span, format!("`{name}` takes {} generic arguments, not {given}", own.len())));
        }
        own.iter().zip(explicit).try_for_each(|((_, generic), &given)| self.unify(*generic, given, span))
    }

    /// Unifies a candidate with a call. A trial's error is never shown, so it gets no message.
    fn apply(&mut self, function: &Function, call: &Call, is_trial: bool) -> Result<Applied> {
        let unify = |this: &mut Self, expected, found, span| match is_trial {
            true => this.table.unify(expected, found).then_some(()).ok_or_else(|| Error::new(span, "")),
            false => this.unify(expected, found, span),
        };
        let first_pending = self.pending.len();
        let env = self.function_env(function)?;
        if let (Style::Associated(base), Some(owner)) = (&call.style, env.self_type) {
            unify(self, owner, *base, call.span)?;
        }
        self.give_generics(function, &env, &call.explicit, call.span)?;
        if function.syntax.params.len() != call.arguments.len() {
            let receiver = usize::from(matches!(call.style, Style::Method(_)));
            let (wanted, given) = (function.syntax.params.len() - receiver, call.arguments.len() - receiver);
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(Error::new(call.span, format!("`{}` takes {wanted} argument{plural}, not {given}", call.name)));
        }
        let generics = env.generics.iter().map(|(_, ty)| *ty).collect();
        let mut borrows_receiver = false;
        let output = self.signature(function, env, |this, position, param| {
            let (argument, span) = call.arguments[position];
            match (this.table.target(param), this.table.target(argument)) {
                (Some(target), None) if position == 0 && matches!(call.style, Style::Method(_)) => {
                    borrows_receiver = true;
                    unify(this, target, argument, span)
                }
                (None, Some(target)) => unify(this, param, target, span),
                _ => unify(this, param, argument, span),
            }
        })?;
        self.solve(first_pending)?;
        Ok(Applied { generics, output, borrows_receiver })
    }

    /// Whether the call could be decided.
    pub(super) fn try_call(&mut self, call: &Call, force: bool) -> Result<bool> {
        let chosen = match call.candidates[..] {
            [only] if !matches!(call.style, Style::Operator(_)) => only,
            _ => match self.choose(call, force)? {
                Some(chosen) => chosen,
                None => return Ok(false),
            },
        };
        let function = self.items.function(chosen);
        let snapshot = self.snapshot();
        let applied = match self.apply(&function, call, false) {
            Ok(applied) => applied,
            Err(error) => {
                self.restore(&snapshot);
                return Err(self.no_match(call).unwrap_or(error).label(call.span, ""));
            }
        };
        if let (true, Style::Method(Some(error))) = (applied.borrows_receiver, &call.style) {
            return Err(error.clone());
        }
        self.unify(call.result, applied.output, call.span)?;
        self.callees[call.callee].0 = Some(Callee::Function(chosen, applied.generics));
        Ok(true)
    }

    fn choose(&mut self, call: &Call, force: bool) -> Result<Option<FunctionId>> {
        let owner = if let Style::Associated(base) = call.style { Some(base) } else { None };
        let given = call.arguments.iter().map(|(ty, _)| *ty).chain(owner);
        let unknowns: Vec<Ty> = given.flat_map(|ty| self.table.unknowns(ty).unwrap_or_default()).collect();
        let defaults: Vec<_> = unknowns.iter().map(|&ty| self.default_scalar(self.table.allowed(ty))).collect();
        let mut viable = Vec::new();
        for &candidate in &call.candidates {
            let snapshot = self.snapshot();
            if let Ok(applied) = self.apply(&self.items.function(candidate), call, true) {
                let moved = unknowns.iter().zip(&defaults).filter(|(ty, default)| {
                    default.is_some_and(|scalar| !self.table.allowed(**ty).overlaps(Allowed::only(scalar)))
                });
                viable.push((candidate, moved.count(), self.table.unify(call.result, applied.output)));
            }
            self.restore(&snapshot);
        }
        // With every argument known, the result's type only breaks ties.
        let keep_fitting = |viable: &mut Vec<(FunctionId, usize, bool)>| {
            if viable.iter().any(|(.., fits_result)| *fits_result) {
                viable.retain(|(.., fits_result)| *fits_result);
            }
        };
        if !unknowns.is_empty() {
            keep_fitting(&mut viable);
        }
        match viable[..] {
            [] => return self.closest(call).map(Some),
            [(only, ..)] => return Ok(Some(only)),
            _ if !force && !unknowns.is_empty() => return Ok(None),
            _ => {}
        }
        let fits = viable.iter().map(|&(id, conversions, _)| Ok((id, self.fit(id, conversions)?)));
        let best = Fit::best(&fits.collect::<Result<Vec<_>>>()?);
        viable.retain(|(id, ..)| best.contains(id));
        keep_fitting(&mut viable);
        match viable[..] {
            [(only, ..)] => Ok(Some(only)),
            _ if !force => Ok(None),
            _ if self.items.function(viable[0].0).builtin => Err(cannot_infer(call.span)),
            _ => {
                let error = Error::new(call.span, format!("this call fits several `{}` equally well", call.name));
                let tied: Vec<_> = viable.iter().map(|(id, ..)| *id).collect();
                Err(self.with_candidates(error, &tied).help("add an overload for exactly these types, or give them"))
            }
        }
    }

    pub(super) fn fit(&mut self, id: FunctionId, conversions: usize) -> Result<Fit> {
        let function = self.items.function(id);
        let snapshot = self.snapshot();
        let env = self.function_env(&function)?;
        let mut specificity: Vec<_> = env.self_type.iter().map(|&ty| self.specificity(ty)).collect();
        self.signature(&function, env, |this, _, ty| {
            specificity.push(this.specificity(ty));
            Ok(())
        })?;
        self.restore(&snapshot);
        Ok(Fit { builtin: function.builtin, specificity, conversions, generics: function.generics().count() })
    }

    fn specificity(&self, ty: Ty) -> usize {
        let ty = self.table.target(ty).unwrap_or(ty);
        if self.table.is_settled(ty) { usize::MAX } else { self.spelled_parts(ty) }
    }

    fn spelled_parts(&self, ty: Ty) -> usize {
        match self.table.node(ty) {
            Node::Unknown(allowed) => allowed.excluded(),
            Node::Apply(_, arguments) => 16 + arguments.iter().map(|&ty| self.spelled_parts(ty)).sum::<usize>(),
            _ => 16,
        }
    }

    /// When nothing fits: the one candidate whose own mismatch is worth reporting, or an error.
    fn closest(&mut self, call: &Call) -> Result<FunctionId> {
        let mut candidates = self.of_receiver(call);
        if let Some(error) = self.no_match(call) {
            return Err(error);
        }
        let all = candidates.clone();
        candidates.retain(|&id| all.len() == 1 || self.items.function(id).syntax.params.len() == call.arguments.len());
        if let [only] = candidates[..] {
            return Ok(only);
        }
        let receiver = usize::from(matches!(call.style, Style::Method(_)));
        let given = comma_separated(call.arguments[receiver..].iter().map(|(ty, _)| self.show(*ty)));
        Err(self.with_candidates(Error::new(call.span, format!("no `{}` takes `({given})`", call.name)), &all))
    }

    pub(super) fn with_candidates(&self, error: Error, candidates: &[FunctionId]) -> Error {
        candidates.iter().take(12).fold(error, |error, &id| {
            let location = self.items.sources.locate(self.items.function(id).syntax.signature);
            error.note(format!(
                "candidate: `{}` ({location})",
                location.text().split_whitespace().collect::<Vec<_>>().join(" ")
            ))
        })
    }

    /// The error for an operator that nothing defines, or for a type that has no such method at all.
    fn no_match(&mut self, call: &Call) -> Option<Error> {
        let (owner, what) = match call.style {
            Style::Free => return None,
            Style::Operator(symbol) => return Some(self.no_operator(symbol, &call.arguments, call.span)),
            Style::Associated(base) => (base, "function or constant"),
            Style::Method(_) => (call.arguments[0].0, "method"),
        };
        if !self.of_receiver(call).is_empty() {
            return None;
        }
        let builtin = self.in_builtin();
        let mut others = self.items.all_associated();
        others.retain(|&id| self.items.function(id).is_visible(builtin));
        let others = self.of_receiver(&Call { candidates: others, ..call.clone() });
        let names: BTreeSet<_> = others.iter().map(|&id| self.items.function(id).syntax.ident.name.clone()).collect();
        let owner = self.describe(self.table.target(owner).unwrap_or(owner));
        let error = Error::new(call.span, format!("{owner} has no {what} `{}`", call.name));
        Some(match (substitute(&call.name), nearest(&call.name, names.iter().map(|name| &**name)), names.len()) {
            (Some(help), ..) => error.help(help),
            (_, Some(near), _) => error.help(format!("did you mean `{near}`?")),
            (.., 0) => error,
            (.., 1..=12) => error.help(format!("it has {}", comma_separated(names.iter().map(|it| format!("`{it}`"))))),
            _ => error.help("the manual's page of built-ins lists them all"),
        })
    }

    /// The candidates that belong to the call's receiver or named type.
    pub(super) fn of_receiver(&mut self, call: &Call) -> Vec<FunctionId> {
        let receiver = match call.style {
            Style::Free => return call.candidates.clone(),
            Style::Associated(base) => base,
            _ => self.table.target(call.arguments[0].0).unwrap_or(call.arguments[0].0),
        };
        let mut candidates = call.candidates.clone();
        candidates.retain(|&id| self.belongs_to(id, receiver));
        candidates
    }

    pub(super) fn belongs_to(&mut self, id: FunctionId, ty: Ty) -> bool {
        let snapshot = self.snapshot();
        let owner = self.function_env(&self.items.function(id)).ok().and_then(|env| env.self_type);
        let belongs = owner.is_some_and(|owner| self.table.unify(owner, ty));
        self.restore(&snapshot);
        belongs
    }

    /// The associated items of that name that this code may use, and that pass the test.
    pub(super) fn candidates(&self, name: &str, test: impl Fn(&ast::Function, bool) -> bool) -> Vec<FunctionId> {
        let usable = self.items.associated(name).iter().copied().filter(|&id| {
            let function = self.items.function(id);
            // Users' items never change what a built-in does, except that `into` exists to call `from`. A procedure
            // sees the methods of the user's element types wherever it is defined.
            (function.builtin || !self.in_builtin() || name == "from" || self.items.in_procedure(self.env.scope))
                && function.is_visible(self.in_builtin())
                && test(&function.syntax, function.is_constant)
        });
        usable.collect()
    }
}
