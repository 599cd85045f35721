//! New arrays: `zeros`, `zeros_like`, `full` and `arange`. They are formulas, and take no memory until they are stored.

use weft_kernels::syntax::ast::{Expr, Path};
use weft_kernels::{Location, Snippet, Type};

use super::builder::{Builder, at, invalid, with_help};
use super::term::{Form, Node, Part, Piece, Term};
use crate::array::{Buffer, element_count};
use crate::error::{Error, Result};
use crate::ops;
use crate::program::{Kind, Shape};

impl Builder<'_> {
    pub(super) fn is_zeros(&self, path: &Path) -> bool {
        let program = &self.scope.compiler.program;
        let [only] = &path.segments[..] else { return false };
        &*only.ident.name == "zeros"
            && !program.user_defines(self.namespace(), "zeros")
            // With no type, it is a method that is written as a function.
            && !(only.arguments.is_empty() && program.has_method("zeros"))
    }

    /// `zeros::<T>([n, m])`.
    pub(super) fn zeros(
        &mut self,
        path: &Path,
        arguments: &[Expr],
        text: &Snippet,
        location: &Location,
    ) -> Result<Term> {
        let ([ty], [shape]) = (&path.segments[0].arguments[..], arguments) else {
            return Err(with_help(
                invalid("`zeros` takes a type and a shape", location),
                "write `zeros::<f32>([n, m])`",
            ));
        };
        let name = Snippet::new(&text.text[ty.span.range()], text.locate(ty.span.range()));
        let ty = self.scope.compiler.program.resolve_type_in(self.namespace(), &name).map_err(Error::invalid)?;
        let shape = self.expr(shape, text)?;
        let zero = self.constant(Buffer::zeros(ty, &[]).map_err(|error| at(error, location))?, location);
        self.full(shape, zero, location)
    }

    pub(super) fn zeros_like(&mut self, array: Term, location: &Location) -> Result<Term> {
        let zero = self.constant(Buffer::zeros(array.ty.clone(), &[])?, location).weak_if(array.is_weak);
        if array.is_single() {
            return Ok(zero);
        }
        let positions = self.positions_in(&array)?;
        self.spread(zero, positions, location)
    }

    pub(super) fn full(&mut self, shape: Term, value: Term, location: &Location) -> Result<Term> {
        let value = self.single(value)?;
        let positions = self.positions(shape, location)?;
        self.spread(value, positions, location)
    }

    pub(super) fn arange(&mut self, length: Term, location: &Location) -> Result<Term> {
        if length.ty.as_scalar().is_none() || !length.shape.has_one_element() {
            return Err(invalid(
                format!("`arange` takes one integer, and this is {}", length.summary()),
                &length.location,
            ));
        }
        let length = self.single(length)?;
        let positions = self.positions(length, location)?;
        // A one-element array is read as a single value, which has no position, so store it.
        if positions.shape.has_one_element() { self.stored(positions) } else { Ok(positions) }
    }

    /// Each element's row-major position, in an array that has the shape and the slab of this one.
    pub(super) fn positions_in(&mut self, array: &Term) -> Result<Term> {
        let needs_source = array.shape.known().is_none() || self.slab_of(array).is_some();
        let like = needs_source.then(|| self.shape_source(array)).transpose()?.map(Piece::Like);
        let pieces = like.into_iter().chain([Piece::Position]).collect();
        Ok(Term::new(Type::I32, array.shape.clone(), Form::Formula(pieces, 1), &array.location))
    }

    /// Like `positions_in`, for a shape that is given as an integer or a list of integers.
    fn positions(&mut self, shape: Term, location: &Location) -> Result<Term> {
        let (counts, rank) = self.store_counts(shape)?;
        let Some(dims) = self.constant_counts(counts, location)? else {
            let model = self.temporary(&Type::BOOL, &Shape::Varying(rank), location)?;
            self.emit(Kind::call(ops::Resize::To, vec![counts], vec![model]), location);
            return self.positions_in(&self.term_of(model, location));
        };
        element_count(&dims).map_err(|error| at(error, location))?;
        Ok(Term::new(Type::I32, Shape::Known(dims), Form::Formula(vec![Piece::Position], 1), location))
    }

    /// Broadcasts a single value to the shape of `positions`. A weakly typed value stays weakly typed.
    pub(super) fn spread(&mut self, value: Term, positions: Term, location: &Location) -> Result<Term> {
        if value.ty == Type::String {
            let model = self.store(&positions)?;
            let strings = self.temporary_in(&Type::String, &positions.shape, self.slab_of(&positions), location)?;
            if positions.shape.known().is_none() {
                self.emit(Kind::call(ops::Resize::Like, vec![model], vec![strings]), location);
            }
            let write = self.write(&value, strings, &positions.shape)?;
            self.emit(write, location);
            return Ok(self.term_of(strings, location));
        }
        let mut node = Node::between(&["{ let _unused = "], []);
        node.parts.push(Part::Condition(positions));
        node.text("; ");
        node.parts.push(Part::Operand(value));
        node.text(" }");
        self.apply(node, location)
    }
}
