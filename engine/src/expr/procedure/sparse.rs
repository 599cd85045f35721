//! Sparse matrices in procedures. A matrix has five parts, which are bound, copied and borrowed like those of a tuple.

use weft_kernels::syntax::ast::{Expr, ExprKind};
use weft_kernels::{Location, Namespace, Type};

use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Hold, Object, Operand, Place, Projection};
use crate::expr::sparse_term::{Computed, SparseTerm};
use crate::expr::term::Term;
use crate::expr::walk::as_name;
use crate::program::Shape;

impl Builder<'_> {
    /// The object as a matrix, if it is one, with its variables read.
    pub(in crate::expr) fn sparse_of(&mut self, object: &Object, location: &Location) -> Result<Option<SparseTerm>> {
        let Object::Sparse(parts) = object else { return Ok(None) };
        let mut part = |position: usize| {
            let term = self.term(parts[position].clone(), location)?;
            self.stored(Term { location: location.clone(), ..term })
        };
        Ok(Some(SparseTerm::from_parts([part(0)?, part(1)?, part(2)?, part(3)?, part(4)?])))
    }

    /// An object as a matrix, or else as one value or one array.
    pub(super) fn computed(&mut self, object: Object, location: &Location) -> Result<Computed> {
        match self.sparse_of(&object, location)? {
            Some(matrix) => Ok(matrix.into()),
            None => self.term(object, location).map(Computed::Term),
        }
    }

    /// Whether a part of a scene's expression may name a matrix, or make one.
    pub(super) fn may_be_sparse(&self, expr: &Expr) -> bool {
        let names = self.scope.names;
        let is_matrix = |name: &str| names.arrays_named(name).iter().any(|&id| names.sparse(id).is_some());
        match &expr.kind {
            ExprKind::Field(_, field) => is_matrix(&field.name),
            ExprKind::Call(path, _) if path.as_ident().is_some_and(|ident| &*ident.name == "sparse") => {
                !self.scope.compiler.program.user_defines(Namespace::ROOT, "sparse")
            }
            _ => as_name(expr).is_some_and(is_matrix),
        }
    }

    /// Lowers `sparse(..)`, or `transpose` or `diagonal` of a matrix. Returns `None` for any other call.
    pub(super) fn sparse_function(
        &mut self,
        name: &str,
        operands: &[Operand],
        location: &Location,
    ) -> Result<Option<Object>> {
        match (name, operands) {
            ("sparse", [rows, columns, values, size]) => {
                let mut term = |operand: &Operand| self.term(operand.value.clone(), &operand.location);
                let terms = [term(rows)?, term(columns)?, term(values)?, term(size)?];
                Ok(Some(self.sparse_from_triplets(terms, location)?.into()))
            }
            ("sparse", _) => {
                let error = invalid(format!("`sparse` takes 4 arguments, not {}", operands.len()), location);
                Err(with_help(error, "write `sparse(rows, columns, values, [m, n])`"))
            }
            ("transpose" | "diagonal", _) => self.sparse_method(name, operands, location),
            _ => Ok(None),
        }
    }

    /// Lowers a method of the first operand. Returns `None` if that is not a matrix, or if the method must come from
    /// the kernel language.
    pub(super) fn sparse_method(
        &mut self,
        name: &str,
        operands: &[Operand],
        location: &Location,
    ) -> Result<Option<Object>> {
        let [receiver, arguments @ ..] = operands else { return Ok(None) };
        let Some(matrix) = self.sparse_of(&receiver.value, location)? else { return Ok(None) };
        let array = match (name, arguments) {
            ("transpose", []) => return Ok(Some(self.sparse_transpose(matrix, location)?.into())),
            ("diagonal", []) => self.sparse_diagonal(&matrix, location)?,
            ("rows", []) => self.sparse_rows(&matrix, location)?,
            ("columns", []) => matrix.columns.wrapped("", "", Type::I32),
            ("values", []) => matrix.values,
            ("dim", [axis]) => {
                let axis = self.term(axis.value.clone(), &axis.location)?;
                self.sparse_dim(matrix, axis, location)?
            }
            _ => return Ok(None),
        };
        Ok(Some(Object::Value(array)))
    }

    /// `k[[i, j]]`
    pub(super) fn sparse_part(&mut self, matrix: SparseTerm, part: Projection, location: &Location) -> Result<Object> {
        match part {
            Projection::Index(index) => self.sparse_entry(&matrix, index, location).map(Object::Value),
            Projection::Field(_) => Err(matrix.not_an_array(location)),
        }
    }

    /// Evaluates the left side of an assignment. An entry of a matrix becomes an element of its values.
    pub(super) fn assigned(&mut self, target: &Expr) -> Flow<Object> {
        let is_matrix = |base: &Expr| {
            let bound = as_name(base).and_then(|name| self.evaluation.here().binding(name));
            matches!(bound, Some(Object::Sparse(_)))
        };
        let (base, index) = match &target.kind {
            ExprKind::Index(base, index) if is_matrix(base) => (base, index),
            _ => return self.evaluate(target),
        };
        let location = self.evaluation.locate(target.span);
        let object = self.evaluate(base)?;
        let index = self.value_term(index)?;
        let (Some(values), Some(matrix)) = (object.place(), self.sparse_of(&object, &location)?) else {
            return Err(self.cannot_write(&object, &location).into());
        };
        let path = vec![Projection::Index(self.written_position(&matrix, index, &location)?)];
        Ok(Object::Place(Place { path, hold: Hold::Lent, location, ..values.clone() }))
    }

    /// Borrows a matrix as a `&mut`, whose size cannot change.
    pub(super) fn lend_sparse(&mut self, matrix: Object, location: &Location) -> Result<Object> {
        if matrix.place().is_none() {
            return Err(self.cannot_write(&matrix, location));
        }
        matrix.map_parts(|part| match part {
            Object::Place(place) if !self.storage_of(&place)?.is_single() => {
                Ok(Object::Place(Place { hold: Hold::Borrowed, ..place }))
            }
            size => self.term(size, location).and_then(|size| self.snapshot_term(size)).map(Object::Value),
        })
    }

    /// Assigns a matrix. A `mut` local takes the size of what it is given.
    pub(super) fn write_sparse(&mut self, target: &Object, value: Object, location: &Location) -> Result<()> {
        let (Object::Sparse(parts), Some(values), Some(own)) =
            (target, target.place(), self.sparse_of(target, location)?)
        else {
            return Err(self.cannot_write(target, location));
        };
        match self.computed(value, location)? {
            Computed::Sparse(matrix) if values.hold == Hold::Owned => {
                let size = Object::Tuple([&matrix.height, &matrix.width].map(|dim| Object::Value(dim.clone())).into());
                self.assign_entries(&own, *matrix, location)?;
                self.write_object(&Object::Tuple(parts[3..].to_vec()), size, location)
            }
            value => self.assign_sparse(&own, value, location),
        }
    }

    /// A placeholder matrix with blocks of that type, as the result of a call that always faults.
    pub(super) fn never_computed_sparse(&mut self, block: &Type, location: &Location) -> Result<Object> {
        let arrays = [&Type::I32, &Type::I32, block].map(|ty| (ty, Shape::Varying(1)));
        let parts = arrays.into_iter().chain([(&Type::I32, Shape::SINGLE), (&Type::I32, Shape::SINGLE)]);
        let parts = parts.map(|(ty, shape)| {
            self.temporary(ty, &shape, location).map(|slot| Object::Value(self.term_of(slot, location)))
        });
        parts.collect::<Result<_>>().map(Object::Sparse)
    }
}
