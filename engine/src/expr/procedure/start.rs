//! The entry points for lowering a procedure: a `call` entry, a direct call on a caller's arrays, and a scene's
//! expression.

use std::collections::HashMap;
use std::sync::Arc;

use weft_kernels::syntax::ast::{Expr, ExprKind};
use weft_kernels::{Location, Namespace, Procedure, ProcedureInstance, Snippet, Type, on_large_stack};

use super::call::CallSite;
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::component::SpatialComponent;
use crate::expr::evaluation::object::{Flow, Hold, Object, Operand, Place, Surroundings};
use crate::expr::evaluation::state::{Evaluation, Frame, Kept, Role};
use crate::expr::sparse_term::{Computed, SparseTerm};
use crate::expr::term::Term;
use crate::program::Slot;

/// How many times the lowering of one call may restart with new hints.
const MOST_ATTEMPTS: usize = 64;

/// An argument from outside any procedure.
#[derive(Clone)]
pub(crate) enum Supplied {
    /// For a `&mut`, it is stored where the procedure may write it.
    Term(Term),
    Spatial(Arc<SpatialComponent>),
    Sparse(Box<SparseTerm>),
    /// The text of a closure, or the name of a function.
    Function(Snippet),
}

impl Builder<'_> {
    /// Adds the instructions of a call. Returns the parts of its result if that is a tuple, or else the one result.
    /// Returns `None` if the call never returns.
    pub fn run_procedure(
        &mut self,
        procedure: &Procedure,
        instance: &ProcedureInstance,
        arguments: &[Supplied],
        location: &Location,
    ) -> Result<Option<Vec<Computed>>> {
        let text = Snippet::new(location.text(), location.clone());
        self.evaluate_outermost(&text, |builder| {
            // An array that is bound twice becomes one variable, so that the call detects the aliasing.
            let mut variables: HashMap<Option<Slot>, Object> = HashMap::new();
            let mut converted = Vec::new();
            for (argument, ty) in arguments.iter().zip(&instance.params) {
                if let (Supplied::Term(term), Some(Type::Mut(ty))) = (argument, ty) {
                    let (place, is_copy) = builder.external(term, ty)?;
                    converted.extend(is_copy.then(|| (term, place.clone())));
                    variables.insert(term.slot(), Object::Place(place));
                } else if let (Supplied::Sparse(matrix), Some(Type::Mut(_))) = (argument, ty) {
                    variables.insert(matrix.values.slot(), builder.external_sparse(SparseTerm::clone(matrix))?);
                }
            }
            let mut operands = Vec::new();
            for argument in arguments {
                let value = match argument {
                    Supplied::Term(term) => Object::Value(term.clone()),
                    Supplied::Spatial(component) => Object::Spatial(component.clone()),
                    Supplied::Sparse(matrix) => SparseTerm::clone(matrix).into(),
                    Supplied::Function(text) => {
                        let expr = builder.scope.compiler.program.parse_expression(text).map_err(Error::invalid)?;
                        builder.within(Surroundings::scene(text), |builder| builder.value(&expr))?
                    }
                };
                let variable = match argument {
                    Supplied::Term(term) => variables.get(&term.slot()).filter(|it| !it.is_sparse()),
                    Supplied::Sparse(matrix) => variables.get(&matrix.values.slot()).filter(|it| it.is_sparse()),
                    _ => None,
                };
                let unread = variable.unwrap_or(&value).clone();
                let location =
                    if let Supplied::Term(term) = argument { term.location.clone() } else { location.clone() };
                operands.push(Operand { value, unread, location });
            }
            let site = CallSite { operands, over: None, location: location.clone() };
            let result = builder.call_procedure(procedure, instance, site)?;
            let result = builder.as_written_back(result, converted)?;
            let parts = if let Object::Tuple(parts) = result { parts } else { vec![result] };
            Ok(parts.into_iter().map(|part| builder.computed(part, location)).collect::<Result<_>>()?)
        })
    }

    /// Makes a variable for a `&mut` argument of that type. Also returns whether it is a copy, because the term has
    /// another type.
    fn external(&mut self, term: &Term, ty: &Type) -> Result<(Place, bool)> {
        let is_alike = match ty {
            Type::Array(..) => true,
            _ => term.is_single() && term.ty == *ty,
        };
        let slot = match is_alike {
            true => self.store(term)?,
            false => {
                let value = self.coerce_term(term.clone(), ty)?;
                let slot = self.temporary(ty, &value.shape, &term.location)?;
                self.slots[slot].is_reassigned = true;
                self.assign(&self.term_of(slot, &term.location), value)?;
                slot
            }
        };
        let place = self.add_variable(self.evaluation.declaration(Default::default()), Role::External, &term.location);
        self.evaluation.variables[place.variable].storage = Some(self.term_of(slot, &term.location));
        self.evaluation.variable_slots.insert(slot);
        Ok((Place { hold: Hold::Lent, ..place }, !is_alike))
    }

    /// Like `external`, for the arrays of a matrix.
    fn external_sparse(&mut self, matrix: SparseTerm) -> Result<Object> {
        Object::from(matrix).map_parts(|part| match part {
            Object::Value(array) if !array.is_single() => {
                self.external(&array, &Type::Array(array.ty.clone().into(), 1)).map(|(place, _)| Object::Place(place))
            }
            size => Ok(size),
        })
    }

    /// Writes the copies back, and returns the result as it was before that.
    fn as_written_back(&mut self, mut result: Object, copies: Vec<(&Term, Place)>) -> Result<Object> {
        if !copies.is_empty() || matches!(result, Object::Tuple(_)) {
            result = self.snapshot(result)?;
        }
        for (target, place) in copies {
            let value = self.storage_of(&place)?;
            let explain = |error: Error| match target.is_weak {
                true => {
                    with_help(error, "a parameter keeps its type: for a float, write its value with a decimal point")
                }
                false => error,
            };
            self.assign(target, value).map_err(explain)?;
        }
        Ok(result)
    }

    /// Several results as one value of a tuple type, if they can be that.
    pub fn as_tuple(&mut self, parts: &[Computed], location: &Location) -> Option<Term> {
        self.term(Object::Tuple(parts.iter().cloned().map(Object::from).collect()), location).ok()
    }

    /// Whether a scene's expression uses a procedure or a sparse matrix, and so must be lowered like a procedure's
    /// body.
    pub(in crate::expr) fn names_procedure(&self, expr: &Expr) -> bool {
        let program = &self.scope.compiler.program;
        expr.descendants().any(|part| match &part.kind {
            ExprKind::Call(path, arguments) if self.calls_users_method(path, arguments) => false,
            _ if self.may_be_sparse(part) => true,
            ExprKind::Path(path) if path.as_ident().is_some_and(|ident| self.is_variable(&ident.name)) => false,
            ExprKind::Call(path, _) | ExprKind::Path(path) => program.may_be_procedure(Namespace::ROOT, path),
            _ => false,
        })
    }

    pub(in crate::expr) fn expression_with_procedures(&mut self, expr: &Expr, text: &Snippet) -> Result<Computed> {
        let term = self.evaluate_outermost(text, |builder| {
            let object = builder.evaluate(expr)?;
            Ok(builder.computed(object, &text.locate(expr.span.range()))?)
        })?;
        term.ok_or_else(|| {
            let error = invalid("this never gives a value", &text.locate(expr.span.range()));
            with_help(
                error,
                "with these shapes and parameters, it always ends in a `panic!`, a failed `assert!` or an endless loop",
            )
        })
    }

    /// Runs `lower` repeatedly, until the types and shapes of the mutable locals reach a fixed point.
    fn evaluate_outermost<T: Send>(
        &mut self,
        text: &Snippet,
        lower: impl Fn(&mut Self) -> Flow<T> + Send,
    ) -> Result<Option<T>> {
        let attempts = move || {
            let outer = std::mem::take(&mut self.evaluation);
            let outcome = self.attempts(text, &lower);
            self.evaluation = outer;
            Ok(outcome)
        };
        // Calls are inlined, so the recursion here is as deep as all the callees' syntax trees together.
        on_large_stack(attempts).map_err(Error::invalid)?
    }

    fn attempts<T>(&mut self, text: &Snippet, lower: &dyn Fn(&mut Self) -> Flow<T>) -> Result<Option<T>> {
        let mut kept = Kept::default();
        for _ in 0..MOST_ATTEMPTS {
            let mark = self.mark();
            let frames = vec![Frame { surroundings: Surroundings::scene(text), first_target: 0, call: None }];
            self.evaluation = Evaluation { frames, kept, first_slot: self.slots.len(), ..Evaluation::default() };
            let outcome = self.nested(lower);
            kept = std::mem::take(&mut self.evaluation.kept);
            if kept.is_past_limit || !kept.hints.end_attempt() {
                let (value, code) = outcome?;
                self.code.extend(code);
                return Ok(value);
            }
            self.go_back(mark);
        }
        let error = invalid(
            format!("the types of the locals are not settled after {MOST_ATTEMPTS} attempts, which is the limit"),
            text.origin(),
        );
        Err(with_help(error, "give some of them a type, as in `let mut total: f64 = 0.0`"))
    }
}
