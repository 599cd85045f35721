//! Patterns in `let`, parameters and `match` arms: binds names to the parts of an object.

use weft_kernels::syntax::ast::{self, Expr, Pattern, PatternKind};
use weft_kernels::{Location, Type};

use crate::array::axes;
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::hints::{Declaration, default_scalar};
use crate::expr::evaluation::object::{Flow, Hold, Object, Place, Projection, Surroundings};
use crate::expr::evaluation::state::Role;
use crate::expr::term::{Form, Term};

impl Builder<'_> {
    pub(super) fn let_statement(
        &mut self,
        pattern: &Pattern,
        ty: Option<&ast::Type>,
        value: Option<&Expr>,
    ) -> Flow<()> {
        let ty = ty.map(|ty| self.annotation(self.evaluation.here(), ty)).transpose()?.flatten();
        let location = self.evaluation.locate(value.map_or(pattern.span, |value| value.span));
        let Some(value) = value else { return Ok(self.bind_unassigned(pattern, ty)?) };
        let mut object = self.value(value)?;
        if let Some(ty) = ty {
            object = self.coerce(object, &ty, &location)?;
        }
        self.require_irrefutable(pattern)?;
        // A `mut` variable is a copy anyway.
        if !matches!(pattern.kind, PatternKind::Name { mutable: true, .. }) {
            object = self.snapshot(object)?;
            let is_from_macro = matches!(&pattern.kind, PatternKind::Name { ident, .. } if ident.name.starts_with('#'));
            if !self.evaluation.sees_scene() && !is_from_macro {
                object = self.with_defaults(object, &mut self.evaluation.declaration(pattern.span))?;
            }
        }
        Ok(self.bind(pattern, object)?)
    }

    /// Converts each weakly typed number in the object to `i32` or `f32`, if earlier attempts found nothing that
    /// constrains it.
    fn with_defaults(&mut self, object: Object, declaration: &mut Declaration) -> Result<Object> {
        match object {
            Object::Value(mut term) if term.is_weak && term.is_single() && !term.is_list() => {
                declaration.part += 1;
                let hints = &mut self.evaluation.kept.hints;
                let local = hints.position(*declaration);
                if let Some(scalar) =
                    term.ty.scalar().filter(|_| hints.applies_defaults && !hints.all[local].is_constrained)
                {
                    let ty = term.ty.with_scalar(default_scalar(scalar));
                    return self.convert(term, &ty).map(Object::Value);
                }
                hints.weak_constants.push(local);
                term.weak_locals.push(local);
                Ok(Object::Value(term))
            }
            Object::Tuple(parts) => {
                let parts = parts.into_iter().map(|part| self.with_defaults(part, declaration));
                Ok(Object::Tuple(parts.collect::<Result<_>>()?))
            }
            other => Ok(other),
        }
    }

    pub(super) fn annotation(&self, here: &Surroundings, ty: &ast::Type) -> Result<Option<Type>> {
        self.scope.compiler.program.annotation(here.namespace, ty, &here.text).map_err(Error::invalid)
    }

    fn bind_unassigned(&mut self, pattern: &Pattern, ty: Option<Type>) -> Result<()> {
        let location = self.evaluation.locate(pattern.span);
        match (&pattern.kind, ty) {
            (PatternKind::Name { ident, inner: None, .. }, ty) => {
                let place = self.add_variable(self.evaluation.declaration(pattern.span), Role::Local, &location);
                self.evaluation.variables[place.variable].declared_type = ty;
                self.evaluation.facts.unassigned.insert(place.variable);
                self.evaluation.here_mut().bindings.push((ident.name.clone(), Object::Place(place)));
                Ok(())
            }
            (PatternKind::Tuple(None, parts), None) => {
                parts.iter().try_for_each(|part| self.bind_unassigned(part, None))
            }
            _ => Err(with_help(invalid("this pattern needs a value", &location), "declare each name by itself")),
        }
    }

    /// Whether a pattern matches every value of its type, as far as its form shows.
    pub(super) fn is_irrefutable(&self, pattern: &Pattern) -> bool {
        match &pattern.kind {
            PatternKind::Wildcard | PatternKind::Rest => true,
            PatternKind::Name { ident, inner, .. } => {
                !self.names_constant(ident) && inner.iter().all(|inner| self.is_irrefutable(inner))
            }
            PatternKind::Tuple(_, parts) | PatternKind::Array(parts) => {
                parts.iter().all(|part| self.is_irrefutable(part))
            }
            PatternKind::Struct { fields, .. } => fields.iter().all(|(_, field)| self.is_irrefutable(field)),
            PatternKind::Value(_) | PatternKind::Range { .. } | PatternKind::Or(_) => false,
        }
    }

    pub(super) fn require_irrefutable(&self, pattern: &Pattern) -> Result<()> {
        let refusal = || invalid("some values do not match this pattern", &self.evaluation.locate(pattern.span));
        if self.is_irrefutable(pattern) { Ok(()) } else { Err(with_help(refusal(), "use a `match`")) }
    }

    fn names_constant(&self, ident: &ast::Ident) -> bool {
        self.scope.compiler.program.is_constant_pattern(self.namespace(), &ident.name)
    }

    /// Binds a pattern to an object that can no longer change. It does not test whether the pattern matches.
    pub(super) fn bind(&mut self, pattern: &Pattern, object: Object) -> Result<()> {
        let location = self.evaluation.locate(pattern.span);
        match &pattern.kind {
            PatternKind::Name { ident, mutable: false, .. } if self.names_constant(ident) => Ok(()),
            PatternKind::Name { ident, mutable, inner } => {
                inner.iter().try_for_each(|inner| self.bind(inner, object.clone()))?;
                let object = match mutable {
                    true => self.declare(object, &mut self.evaluation.declaration(pattern.span), Role::Local)?,
                    false => named(object),
                };
                let array = match &object {
                    Object::Place(place) => self.evaluation.variables[place.variable].storage.as_ref(),
                    Object::Value(term) => Some(term),
                    _ => None,
                };
                if let Some(&Term { form: Form::Stored(slot), .. }) = array {
                    self.evaluation.array_names.insert(slot, ident.name.clone());
                }
                self.evaluation.here_mut().bindings.push((ident.name.clone(), object));
                Ok(())
            }
            PatternKind::Tuple(_, patterns) => {
                let parts = self.tuple_parts(object, None, &location)?;
                self.bind_each(patterns, parts, &location)
            }
            PatternKind::Array(patterns) => {
                let term = self.term(object, &location)?;
                let len = term.shape.known().and_then(|dims| dims.first().copied().or(axes(&term.ty).next()));
                let len = len.filter(|&len| len <= patterns.len().max(64));
                let len = len
                    .ok_or_else(|| invalid(format!("this pattern cannot take {} apart", term.summary()), &location))?;
                let mut parts = Vec::new();
                for position in 0..len {
                    let index = Projection::Index(self.weak_integer(position, &location)?);
                    parts.push(self.stored_part(&term, &index, &location)?);
                }
                self.bind_each(patterns, parts, &location)
            }
            PatternKind::Struct { fields, .. } => {
                let term = self.term(object, &location)?;
                fields.iter().try_for_each(|(name, field)| {
                    let part = self.stored_part(&term, &Projection::Field(name.name.clone()), &location)?;
                    self.bind(field, part)
                })
            }
            PatternKind::Wildcard
            | PatternKind::Rest
            | PatternKind::Value(_)
            | PatternKind::Range { .. }
            | PatternKind::Or(_) => Ok(()),
        }
    }

    fn bind_each(&mut self, patterns: &[Pattern], mut parts: Vec<Object>, location: &Location) -> Result<()> {
        let count = parts.len();
        if let Some(rest) = patterns.iter().position(|pattern| matches!(pattern.kind, PatternKind::Rest))
            && let Some(skipped) = (count + 1).checked_sub(patterns.len())
        {
            parts.splice(rest..rest + skipped, [Object::UNIT]);
        }
        if parts.len() != patterns.len() {
            return Err(invalid(
                format!("this pattern has {} parts, and the value has {count}", patterns.len()),
                location,
            ));
        }
        patterns.iter().zip(parts).try_for_each(|(pattern, part)| self.bind(pattern, part))
    }

    fn stored_part(&mut self, term: &Term, projection: &Projection, location: &Location) -> Result<Object> {
        let part = self.project(term.clone(), projection, location)?;
        self.stored(part).map(Object::Value)
    }

    /// The parts of a tuple or a tuple struct, of which there must be `count` if that is given.
    pub(super) fn tuple_parts(
        &mut self,
        object: Object,
        count: Option<usize>,
        location: &Location,
    ) -> Result<Vec<Object>> {
        let found = object.summary();
        let parts = match object {
            Object::Tuple(parts) => Some(parts),
            Object::Value(term) if matches!(term.ty, Type::Tuple(_) | Type::Struct(_)) => {
                let fields =
                    (0..term.ty.field_types().count()).map(|position| Projection::Field(position.to_string().into()));
                Some(fields.map(|field| self.stored_part(&term, &field, location)).collect::<Result<Vec<_>>>()?)
            }
            _ => None,
        };
        let wanted = match count {
            Some(0) => "no value".to_owned(),
            Some(count) => format!("a tuple of {count}"),
            None => "a tuple".to_owned(),
        };
        let parts = parts.filter(|parts| count.is_none_or(|count| count == parts.len()));
        parts.ok_or_else(|| invalid(format!("expected {wanted}, found {found}"), location))
    }
}

/// The object as it is once bound to a name: its places become `Hold::Lent`.
pub(super) fn named(object: Object) -> Object {
    match object {
        Object::Place(place) => Object::Place(Place { hold: Hold::Lent, ..place }),
        Object::Tuple(parts) => Object::Tuple(parts.into_iter().map(named).collect()),
        Object::Sparse(parts) => Object::Sparse(parts.into_iter().map(named).collect()),
        other => other,
    }
}
