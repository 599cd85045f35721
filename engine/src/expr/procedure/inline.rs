//! Inlines the body of a procedure or a closure.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use weft_kernels::syntax::ast::{self, Expr, Pattern};
use weft_kernels::{Location, ProcedureInstance, Type};

use crate::error::{Error, Result};
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Function, Object, Stop, Surroundings};
use crate::expr::evaluation::state::{CALL_DEPTH, CALLS, Call, Frame, TargetKind};
use crate::expr::sparse_term::block_of;
use crate::expr::term::{Piece, Term};
use crate::program::{Shape, Slot};

/// A message lists no more calls than this.
const MOST_LISTED: usize = 12;

struct Body<'b> {
    surroundings: Surroundings,
    patterns: Vec<&'b Pattern>,
    expr: &'b Expr,
    output: Option<Type>,
    /// What it may write besides its arguments.
    captured_writes: &'b [usize],
}

impl Builder<'_> {
    pub(super) fn inline_procedure(
        &mut self,
        instance: &ProcedureInstance,
        arguments: Vec<Object>,
        location: &Location,
    ) -> Flow<Object> {
        let body = Body {
            surroundings: Surroundings {
                text: instance.text.clone(),
                namespace: instance.namespace,
                is_scene: false,
                bindings: Vec::new(),
            },
            patterns: instance.syntax.params.iter().map(|(pattern, _)| pattern).collect(),
            expr: &instance.syntax.body,
            output: instance.output.clone(),
            captured_writes: &[],
        };
        match (self.inline(Some(instance.name.clone()), body, arguments, location), &instance.output) {
            // A scene's expression needs a type and a shape, even if the call always faults.
            (Err(Stop::Diverges), Some(ty)) if self.evaluation.sees_scene() => Ok(self.never_computed(ty, location)?),
            (outcome, _) => outcome,
        }
    }

    fn never_computed(&mut self, ty: &Type, location: &Location) -> Result<Object> {
        let slot = match ty {
            Type::Tuple(parts) => {
                return Ok(Object::Tuple(
                    parts.iter().map(|part| self.never_computed(part, location)).collect::<Result<_>>()?,
                ));
            }
            _ if let Some(block) = block_of(ty) => return self.never_computed_sparse(block, location),
            Type::Array(element, rank) => self.temporary(element, &Shape::Varying(usize::from(*rank)), location)?,
            _ => self.temporary(ty, &Shape::SINGLE, location)?,
        };
        Ok(Object::Value(self.term_of(slot, location)))
    }

    pub(super) fn inline_closure(
        &mut self,
        function: &Function,
        closure: &ast::Closure,
        arguments: Vec<Object>,
        output: Option<Type>,
        location: &Location,
    ) -> Flow<Object> {
        let body = Body {
            surroundings: function.surroundings.clone(),
            patterns: closure.params.iter().map(|(pattern, _)| pattern).collect(),
            expr: &closure.body,
            output,
            captured_writes: &function.writes,
        };
        self.inline(None, body, arguments, location)
    }

    fn inline(
        &mut self,
        name: Option<String>,
        body: Body,
        arguments: Vec<Object>,
        location: &Location,
    ) -> Flow<Object> {
        let variables = arguments.iter().flat_map(Object::writable).chain(body.captured_writes.iter().copied());
        let written: Vec<Slot> = variables.filter_map(|variable| self.evaluation.slot_of_variable(variable)).collect();
        let arguments = arguments.into_iter().map(|argument| match &argument {
            Object::Value(term) if term.slot().is_none() => self
                .cached_if_single(argument, |builder, value| builder.hold(value, &|_, slot| written.contains(&slot))),
            _ => self.hold(argument, &|_, slot| written.contains(&slot)),
        });
        let arguments = arguments.collect::<Result<Vec<_>>>()?;

        let mut hasher = DefaultHasher::new();
        (body.expr.span, body.surroundings.namespace).hash(&mut hasher);
        let captures = body.surroundings.bindings.iter().map(|(_, object)| object);
        arguments.iter().chain(captures).for_each(|object| self.hash_known(object, &mut hasher, 0));
        let call = Call { name, location: location.clone(), fingerprint: hasher.finish() };
        self.refuse_endless(&call)?;

        // A variable that the call cannot write needs no copy when the callee binds it to a name.
        let unchanging: Vec<Slot> = self.evaluation.variable_slots.extract_if(|slot| !written.contains(slot)).collect();
        let callee = call.name.as_ref().map_or("a closure".to_owned(), |name| format!("`{name}`"));
        let note = format!("in {callee}, called at {location}");
        let callers = self.note.iter().flat_map(|outer| outer.lines());
        let calls: Arc<str> = abridged([note.as_str()].into_iter().chain(callers).collect()).into();
        let outer_note = self.note.replace(calls.clone());
        let outer_guarded = std::mem::take(&mut self.guarded);
        let first_target = self.evaluation.targets.len();
        self.evaluation.frames.push(Frame { surroundings: body.surroundings.clone(), first_target, call: Some(call) });

        let outcome = self.lower_body(&body, arguments, location);

        self.evaluation.frames.pop();
        self.evaluation.variable_slots.extend(unchanging);
        self.guarded = outer_guarded;
        self.note = outer_note;
        outcome.map_err(|stop| match stop {
            Stop::Failed(error) => Stop::Failed(with_calls(error, &calls)),
            Stop::Diverges => Stop::Diverges,
        })
    }

    /// Computes a single value only when its inputs have changed, as is done for a kernel's argument. A loop-invariant
    /// one then does not prevent temporal blocking.
    pub(super) fn cached_if_single(
        &mut self,
        object: Object,
        compute: impl FnOnce(&mut Self, Object) -> Result<Object>,
    ) -> Result<Object> {
        if !matches!(&object, Object::Value(term) if term.is_single()) {
            return compute(self, object);
        }
        let (object, code) = self.capture_code(|builder| compute(builder, object))?;
        self.push_cached(code);
        Ok(object)
    }

    fn lower_body(&mut self, body: &Body, arguments: Vec<Object>, call: &Location) -> Flow<Object> {
        let first_variable = self.evaluation.variables.len();
        let target = self.open_target(TargetKind::Call, None, body.expr.span);
        self.evaluation.targets[target].declared_type.clone_from(&body.output);
        let end = match &body.expr.kind {
            ast::ExprKind::Block(_, block) => block.tail.as_deref().unwrap_or(body.expr),
            _ => body.expr,
        };
        let result = self.within_target(&self.evaluation.locate(end.span), |builder| {
            for (pattern, argument) in body.patterns.iter().zip(arguments) {
                builder.require_irrefutable(pattern)?;
                builder.bind(pattern, argument)?;
            }
            builder.value(body.expr)
        })?;
        if !result.leaves().iter().all(|leaf| matches!(leaf, Object::Value(_))) {
            return Err(with_help(
                invalid("a call can only give values and arrays", call),
                "pass a closure, a `&mut`, a grid or a mesh in as an argument instead",
            )
            .into());
        }
        self.release_variables(first_variable);
        Ok(self.computed_if_fallible(result)?)
    }

    /// A fault must point at the callee's line, so a result is stored here unless it is simple float arithmetic, which
    /// can be fused into the caller's formula.
    fn computed_if_fallible(&mut self, object: Object) -> Result<Object> {
        match object {
            Object::Value(term) => {
                let is_harmless = |piece: &Piece| match piece {
                    Piece::Text(text) => text.chars().all(|letter| "+-*/() \n".contains(letter)),
                    Piece::Whole(..) => false,
                    Piece::Element(_) | Piece::Single(_) | Piece::Like(_) | Piece::Position => true,
                };
                let cannot_fault = term.has_scalar(|scalar| scalar.is_float()) && term.pieces().iter().all(is_harmless);
                Ok(Object::Value(if cannot_fault { term } else { self.stored(term)? }))
            }
            Object::Tuple(parts) => {
                let parts = parts.into_iter().map(|part| self.computed_if_fallible(part));
                Ok(Object::Tuple(parts.collect::<Result<_>>()?))
            }
            other => Ok(other),
        }
    }

    /// Hashes all that is known of an object before the run.
    fn hash_known(&self, object: &Object, hasher: &mut DefaultHasher, depth: usize) {
        let of_term = |term: &Term, slot: Option<Slot>, hasher: &mut DefaultHasher| {
            (&term.ty, &term.shape).hash(hasher);
            let value = slot.and_then(|slot| self.value_of(slot)).filter(|value| *value.ty() != Type::String);
            value.map(|value| value.bytes()).hash(hasher);
        };
        match object {
            Object::Value(term) => of_term(term, term.slot(), hasher),
            Object::Place(place) => {
                let constant = self.evaluation.facts.constants.get(&place.variable).copied();
                self.evaluation.variables[place.variable]
                    .storage
                    .iter()
                    .for_each(|storage| of_term(storage, constant, hasher));
            }
            Object::Tuple(parts) | Object::Sparse(parts) => {
                parts.iter().for_each(|part| self.hash_known(part, hasher, depth))
            }
            // Closures can capture each other so that a full walk takes exponential time.
            Object::Function(function) if depth == 1 => function.identity.hash(hasher),
            Object::Function(function) => {
                function.syntax.span.hash(hasher);
                function
                    .surroundings
                    .bindings
                    .iter()
                    .for_each(|(_, capture)| self.hash_known(capture, hasher, depth + 1));
            }
            Object::Spatial(component) => Arc::as_ptr(component).hash(hasher),
        }
    }

    fn refuse_endless(&mut self, call: &Call) -> Result<()> {
        const HELP: &str = "recursion must end on what is known before the run: shapes, constants, and parameters \
                            that nothing sets. For anything else, write a loop";
        self.evaluation.calls += 1;
        if self.evaluation.calls > CALLS {
            return Err(self.past_limit(&format!("{CALLS} calls"), &call.location));
        }
        let callee = call.name.as_ref().map_or("this closure".to_owned(), |name| format!("`{name}`"));
        let callers = || self.evaluation.frames.iter().filter_map(|frame| frame.call.as_ref());
        if callers().any(|caller| caller.fingerprint == call.fingerprint) {
            let message = format!(
                "{callee} recurses with the same shapes and constants, so nothing known before the run ends it"
            );
            return Err(with_help(invalid(message, &call.location), HELP));
        } else if callers().count() < CALL_DEPTH {
            return Ok(());
        }
        let is_recursive = callers().any(|caller| caller.name == call.name);
        let error = self.past_limit(&format!("{CALL_DEPTH} calls within each other"), &call.location);
        let message = format!("{callee} recurses more than {CALL_DEPTH} calls deep, which is the limit");
        Err(if is_recursive { with_help(invalid(message, &call.location), HELP) } else { error })
    }

    /// Runs `work` in another lexical environment.
    pub(super) fn within<T>(&mut self, surroundings: Surroundings, work: impl FnOnce(&mut Self) -> T) -> T {
        let first_target = self.evaluation.targets.len();
        self.evaluation.frames.push(Frame { surroundings, first_target, call: None });
        let outcome = work(self);
        self.evaluation.frames.pop();
        outcome
    }
}

/// A backtrace, with one call on each line and the innermost first. The middle of a long one is left out.
fn abridged(mut calls: Vec<&str>) -> String {
    if calls.len() > MOST_LISTED {
        calls.splice(MOST_LISTED / 2..calls.len() + 1 - MOST_LISTED / 2, ["and so on"]);
    }
    calls.join("\n")
}

/// Adds the backtrace to an error, unless an inner call already has.
fn with_calls(error: Error, calls: &str) -> Error {
    error.map(|error| match error.notes.iter().any(|note| note.starts_with("in ") && note.contains(", called at ")) {
        true => error,
        false => error.note(calls),
    })
}
