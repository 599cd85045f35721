//! The functions that make a sparse matrix, or take arrays from one.

use weft_kernels::{Location, Namespace, Scalar, Type};

use super::parts::Input;
use crate::array::axes;
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::convert::refuse;
use crate::expr::sparse_term::{SparseTerm, is_block};
use crate::expr::term::{Node, Term};
use crate::ops::sparse::Structure;
use crate::program::I64;

impl Builder<'_> {
    /// `sparse(rows, columns, values, size)`. One value may serve for all the triplets.
    pub(in crate::expr) fn sparse_from_triplets(
        &mut self,
        [rows, columns, values, size]: [Term; 4],
        location: &Location,
    ) -> Result<SparseTerm> {
        let (([height, width], rows, columns), code) = self.capture_code(|builder| {
            Ok((builder.height_and_width(size)?, builder.triplet_indices(rows)?, builder.triplet_indices(columns)?))
        })?;
        self.push_cached(code);
        let values = self.triplet_values(values, &rows)?;
        let [row_count, column_count, value_count] =
            [&rows, &columns, &values].map(|it| self.length(it, None, location));
        let row_count = row_count?;
        let unlike_columns = |rows, columns| format!("`sparse` is given {rows} rows and {columns} columns");
        let unlike_values = |rows, values| format!("`sparse` is given {rows} rows and {values} values");
        self.require_same_count([&row_count, &column_count?], unlike_columns, location)?;
        self.require_same_count([&row_count, &value_count?], unlike_values, location)?;

        let inputs =
            [&height, &width, &rows, &columns].map(|input| self.store(input)).into_iter().collect::<Result<_>>();
        let [starts, columns, order, runs] = self.structure(Structure::OfTriplets, inputs?, location)?;
        let positions = self.positions_in(&columns)?;
        let inputs = [&values, &order, &runs].map(Input::Array);
        let sums = self.sparse_formula("sum_of_repeats", &inputs, positions, &values.ty, location)?;
        Ok(SparseTerm { starts, columns, values: self.stored(sums)?.weak_if(values.is_weak), height, width })
    }

    fn triplet_indices(&mut self, indices: Term) -> Result<Term> {
        let indices = self.spread_list(indices)?;
        if indices.shape.rank() != 1 || !indices.ty.as_scalar().is_some_and(Scalar::is_integer) {
            let message = format!("expected an array of integers with one axis, found {}", indices.summary());
            return Err(refuse(&indices, message));
        }
        let indices = self.convert(indices, &Type::I32)?;
        self.stored_whole(indices)
    }

    fn triplet_values(&mut self, values: Term, rows: &Term) -> Result<Term> {
        let mut values = self.spread_list(values)?;
        if values.is_weak && values.ty == I64 {
            values = self.convert(values, &Type::Scalar(Scalar::F64))?.weak_if(true);
        }
        if values.shape.rank() > 1 || !is_block(&values.ty) {
            let message = format!("expected an array of floats or of square matrices, found {}", values.summary());
            return Err(refuse(&values, message));
        }
        if values.is_single() {
            let location = values.location.clone();
            let positions = self.positions_in(rows)?;
            values = self.spread(values, positions, &location)?;
        }
        self.stored_whole(values)
    }

    /// An array that a matrix's formula can index anywhere.
    pub(super) fn stored_whole(&mut self, array: Term) -> Result<Term> {
        let slot = self.store(&array)?;
        self.refuse_sharded(slot, "an operation on a `Sparse`", &array.location)?;
        Ok(self.term_of(slot, &array.location).weak_if(array.is_weak))
    }

    /// Each block is transposed too.
    pub(in crate::expr) fn sparse_transpose(&mut self, matrix: SparseTerm, location: &Location) -> Result<SparseTerm> {
        let [starts, columns, _, width] = matrix.pattern();
        let [starts, columns, sources] =
            self.structure(Structure::Transpose, vec![starts, columns, width], location)?;
        let mut values = self.moved_values(&matrix, &sources, &columns, location)?;
        if matches!(values.ty, Type::Matrix(..)) {
            values = values.wrapped("", ".transpose()", values.ty.clone());
        }
        let values = self.stored(values)?.weak_if(matrix.values.is_weak);
        Ok(SparseTerm { starts, columns, values, height: matrix.width, width: matrix.height })
    }

    /// A matrix's values at the entries of another pattern, which has these columns.
    pub(super) fn moved_values(
        &mut self,
        matrix: &SparseTerm,
        sources: &Term,
        columns: &Term,
        location: &Location,
    ) -> Result<Term> {
        let positions = self.positions_in(columns)?;
        self.sparse_formula(
            "moved",
            &[&matrix.values, sources].map(Input::Array),
            positions,
            &matrix.values.ty,
            location,
        )
    }

    pub(in crate::expr) fn sparse_diagonal(&mut self, matrix: &SparseTerm, location: &Location) -> Result<Term> {
        let length = match [&matrix.height, &matrix.width].map(|dim| self.known_count(dim)) {
            [Some(height), Some(width)] => self.weak_integer(height.min(width), location)?,
            _ => {
                self.apply(Node::between(&["", ".min(", ")"], [matrix.height.clone(), matrix.width.clone()]), location)?
            }
        };
        let positions = self.arange(length, location)?;
        let blocks =
            self.sparse_formula("diagonal_block", &[Input::Matrix(matrix)], positions, &matrix.values.ty, location);
        Ok(blocks?.weak_if(matrix.values.is_weak))
    }

    /// `k.dim(axis)`, which is weakly typed as an array's is.
    pub(in crate::expr) fn sparse_dim(&mut self, matrix: SparseTerm, axis: Term, location: &Location) -> Result<Term> {
        let dim = match self.constant_count(axis, "an axis")? {
            0 => matrix.height,
            1 => matrix.width,
            axis => {
                let error = invalid(format!("there is no axis {axis} in a sparse matrix"), location);
                return Err(with_help(error, "axis 0 counts its rows, and axis 1 its columns"));
            }
        };
        Ok(Term { location: location.clone(), ..self.convert(dim, &I64)?.weak_if(true) })
    }

    /// The row of each stored entry.
    pub(in crate::expr) fn sparse_rows(&mut self, matrix: &SparseTerm, location: &Location) -> Result<Term> {
        self.structure(Structure::Rows, matrix.indices().to_vec(), location).map(|[rows]| rows)
    }

    /// `k[[i, j]]`, element by element if an index is an array.
    pub(in crate::expr) fn sparse_entry(
        &mut self,
        matrix: &SparseTerm,
        index: Term,
        location: &Location,
    ) -> Result<Term> {
        let mut node = Node::default();
        matrix.spell(&mut node);
        node.text("[");
        node.spell_out(self.narrowed_index(index)?);
        node.text("]");
        Ok(self.apply(node, location)?.weak_if(matrix.values.is_weak))
    }

    /// The position of `k[[i, j]]` among the values. It is a fault if the entry is outside the pattern.
    pub(in crate::expr) fn written_position(
        &mut self,
        matrix: &SparseTerm,
        index: Term,
        location: &Location,
    ) -> Result<Term> {
        let [open, close] = Namespace::BUILTIN.brackets();
        let mut node = Node::between(&[&format!("{open}sparse_algebra::written_position(")], []);
        matrix.spell(&mut node);
        node.text(", ");
        node.spell_out(self.narrowed_index(index)?);
        node.text(&format!("){close}"));
        let position = self.apply(node, location)?;
        self.stored(position)
    }

    /// A row and a column as `i32`s, since weakly typed ones would be 64 bits wide, which many GPUs lack.
    fn narrowed_index(&mut self, mut index: Term) -> Result<Term> {
        if !index.has_scalar(Scalar::is_integer) || axes(&index.ty).ne([2]) {
            let error =
                invalid(format!("a sparse matrix takes two indices, and this is {}", index.summary()), &index.location);
            return Err(with_help(error, "write `k[[i, j]]`"));
        } else if index.items.is_empty() {
            return self.convert(index, &Type::Vector(Scalar::I32, 2));
        }
        for item in &mut index.items {
            *item = self.convert(item.clone(), &Type::I32)?;
        }
        Ok(index)
    }
}
