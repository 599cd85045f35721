//! Matches a call of a procedure with its signature, and infers its generic arguments.

use super::Checker;
use super::entry::Argument;
use super::env::Env;
use super::overload::Fit;
use super::path::Named;
use super::table::{Allowed, Node, Ty};
use crate::diagnostic::{Error, Result};
use crate::resolve::{Constructor, FunctionId, ScopeId};
use crate::source::Span;
use crate::syntax::ast::{self, TypeKind};
use crate::types::Type;

/// A procedure that fits some arguments. A type is missing where it depends on a closure.
pub(crate) struct Matched {
    pub function: FunctionId,
    pub generics: Vec<Option<Type>>,
    pub params: Vec<Option<Type>>,
    pub output: Option<Type>,
    /// How many single values are not yet of their parameter's type.
    mismatches: usize,
    fit: Fit,
}

/// What a function's parameter takes, as far as its signature says.
pub(crate) struct Takes {
    pub is_array: bool,
    pub is_spatial: bool,
    pub is_sparse: bool,
    /// Whether its type is a bare generic parameter.
    pub is_open: bool,
    pub mutable: bool,
}

impl Checker<'_> {
    /// The functions that a path names in a scope. It may name none, or something else.
    pub fn functions_named(&mut self, path: &ast::Path, scope: ScopeId) -> Vec<FunctionId> {
        match self.with_env(Env::new(scope), |this| this.named(path, false)) {
            Ok(Named::Functions(functions)) => functions,
            _ => Vec::new(),
        }
    }

    pub fn takes(&mut self, id: FunctionId) -> Result<Vec<Takes>> {
        let function = self.items.function(id);
        let env = self.function_env(&function)?;
        let mut all = Vec::new();
        self.signature(&function, env, |this, _, ty| {
            let target = this.table.target(ty);
            let allowed = this.table.allowed(target.unwrap_or(ty));
            all.push(Takes {
                is_array: allowed == Allowed::ARRAY,
                is_spatial: this.is_spatial(target.unwrap_or(ty)),
                is_sparse: this.is_sparse(target.unwrap_or(ty)),
                is_open: allowed == Allowed::ANY,
                mutable: target.is_some(),
            });
            Ok(())
        })?;
        Ok(all)
    }

    /// Each parameter's element type, unless that is generic, and its rank if it is an array of one rank.
    pub fn declared_elements(&mut self, id: FunctionId, explicit: &[Type]) -> Result<Vec<(Option<Type>, Option<u8>)>> {
        let function = self.items.function(id);
        let env = self.function_env(&function)?;
        let name = function.syntax.ident.span;
        let explicit = explicit.iter().map(|ty| self.enter_foreign(ty, name)).collect::<Result<Vec<_>>>()?;
        self.give_generics(&function, &env, &explicit, name)?;
        let mut types = Vec::new();
        self.signature(&function, env, |this, _, ty| {
            types.push(this.table.target(ty).unwrap_or(ty));
            Ok(())
        })?;
        self.solve(0)?;
        let mut declared = Vec::new();
        for ty in types {
            let (element, rank) = match self.table.node(ty) {
                Node::Apply(Constructor::Array(rank), arguments) => (arguments[0], Some(rank)),
                _ => (ty, None),
            };
            let is_settled = self.table.is_settled(element);
            let element = is_settled.then(|| self.concrete(element, function.syntax.signature)).transpose()?;
            declared.push((element.filter(Type::is_data), rank));
        }
        Ok(declared)
    }

    /// A type that is written in a procedure's body, unless it has a `_` in it.
    pub fn annotation(&mut self, ty: &ast::Type, scope: ScopeId) -> Result<Option<Type>> {
        let resolved = self.with_env(Env::new(scope), |this| this.ty(ty))?;
        self.solve(0)?;
        self.settled(resolved, ty.span)
    }

    fn settled(&mut self, ty: Ty, span: Span) -> Result<Option<Type>> {
        self.apply_defaults(ty);
        if self.table.is_settled(ty) { self.concrete(ty, span).map(Some) } else { Ok(None) }
    }

    /// The overload that fits best, and its position. Errors point at `call`.
    pub fn match_procedure(
        &mut self,
        overloads: &[(FunctionId, &[Type], &[Argument])],
        call: Span,
    ) -> Result<(usize, Matched)> {
        let mut fitting = Vec::new();
        let mut refusals = Vec::new();
        for (position, &(id, explicit, arguments)) in overloads.iter().enumerate() {
            let snapshot = self.snapshot();
            match self.match_signature(id, explicit, arguments, call) {
                Ok(matched) => fitting.push((position, matched)),
                Err(error) => refusals.push(error),
            }
            self.restore(&snapshot);
        }
        let fewest = fitting.iter().map(|(_, matched)| matched.mismatches).min();
        fitting.retain(|(_, matched)| Some(matched.mismatches) == fewest);
        let fits: Vec<_> = fitting.iter().map(|(_, matched)| matched.fit.clone()).enumerate().collect();
        let name = &self.items.function(overloads[0].0).syntax.ident.name;
        match Fit::best(&fits)[..] {
            [best] => Ok(fitting.swap_remove(best)),
            [] if refusals.len() == 1 => Err(refusals.remove(0)),
            [] => {
                let given = self.argument(&Argument::Tuple(overloads[0].2.to_vec()), call)?;
                let error = Error::new(call, format!("no `{name}` takes `{}`", self.show(given)));
                Err(self.with_candidates(error, &overloads.iter().map(|overload| overload.0).collect::<Vec<_>>()))
            }
            ref tied => {
                let tied: Vec<_> = tied.iter().map(|&position| fitting[position].1.function).collect();
                let error = Error::new(call, format!("this call fits several `{name}` equally well"));
                Err(self.with_candidates(error, &tied).help("add an overload for exactly these types, or give them"))
            }
        }
    }

    /// Infers from arrays, then from typed values, then from weakly typed ones, as a launch does.
    fn match_signature(
        &mut self,
        id: FunctionId,
        explicit: &[Type],
        arguments: &[Argument],
        call: Span,
    ) -> Result<Matched> {
        let function = self.items.function(id);
        let syntax = &function.syntax;
        let name = &syntax.ident.name;
        if syntax.params.len() != arguments.len() {
            let wanted = syntax.params.len();
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(Error::new(call, format!("`{name}` takes {wanted} argument{plural}, not {}", arguments.len()))
                .label(syntax.signature, "it is defined here"));
        }
        let env = self.function_env(&function)?;
        let explicit = explicit.iter().map(|ty| self.enter_foreign(ty, call)).collect::<Result<Vec<_>>>()?;
        self.give_generics(&function, &env, &explicit, call)?;
        let mut declared = Vec::new();
        let output = self.signature(&function, env.clone(), |_, _, ty| {
            declared.push(ty);
            Ok(())
        })?;

        let mut order: Vec<usize> = (0..arguments.len()).collect();
        order.sort_by_key(|&position| match &arguments[position] {
            Argument::Array(..) | Argument::Spatial(_) | Argument::Sparse(_) => 0,
            Argument::Value(_) | Argument::Tuple(_) => 1,
            _ => 2,
        });
        let mut mismatches = 0;
        let mut conversions = 0;
        for position in order {
            self.solve(0)?;
            let wanted = self.table.target(declared[position]).unwrap_or(declared[position]);
            let given = self.argument(&arguments[position], call)?;
            let numbers = self.table.unknowns(given).unwrap_or_default().into_iter();
            let defaults: Vec<_> =
                numbers.filter_map(|ty| Some((ty, self.default_scalar(self.table.allowed(ty))?))).collect();
            if !self.table.unify(wanted, given) {
                let is_single =
                    matches!(arguments[position], Argument::Value(_) | Argument::Weak(_) | Argument::Tuple(_));
                let is_component = self.is_spatial(wanted) || self.is_sparse(wanted);
                if !is_single || self.table.allowed(wanted) == Allowed::ARRAY || is_component {
                    let message =
                        format!("`{name}` takes {} here, but is given {}", self.describe(wanted), self.describe(given));
                    let (pattern, written) = &syntax.params[position];
                    return Err(Error::new(pattern.span.to(written.span), message).label(call, "in this call"));
                }
                mismatches += 1;
            }
            conversions += defaults
                .iter()
                .filter(|(ty, scalar)| !self.table.allowed(*ty).overlaps(Allowed::only(*scalar)))
                .count();
        }
        self.solve(0)?;

        let takes_closure = arguments.contains(&Argument::Unknown);
        let mut generics = Vec::new();
        for (generic, ty) in &env.generics {
            let ty = self.settled(*ty, generic.ident.span)?;
            if ty.is_none() && !takes_closure {
                let message = format!("the arguments do not say what `{}` is", generic.ident.name);
                return Err(Error::new(generic.ident.span, message)
                    .label(call, "in this call")
                    .help(format!("name the instance, as in `{name}::<f32>`")));
            }
            generics.push(ty);
        }
        self.solve(0)?;
        let params = declared.iter().zip(&syntax.params).map(|(&ty, (_, written))| self.settled(ty, written.span));
        let params = params.collect::<Result<_>>()?;
        let is_inferred = syntax.output.as_ref().is_some_and(|ty| matches!(ty.kind, TypeKind::Infer));
        let output = if is_inferred { None } else { self.settled(output, syntax.signature)? };
        Ok(Matched { function: id, generics, params, output, mismatches, fit: self.fit(id, conversions)? })
    }
}
