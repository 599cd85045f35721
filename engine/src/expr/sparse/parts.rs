//! Building blocks for lowering sparse matrices: sizes, patterns that the host builds, and formulas for values.

use weft_kernels::{Location, Namespace, Type};

use crate::array::Buffer;
use crate::error::Result;
use crate::expr::builder::{Builder, at, invalid, with_help};
use crate::expr::sparse_term::SparseTerm;
use crate::expr::term::{Form, Node, Part, Piece, Term};
use crate::ops::sparse::{ReadSize, SameCount, Structure, read_size};
use crate::program::{Kind, Shape, Slot};

/// An argument of a function of `sparse_algebra`.
pub(super) enum Input<'a> {
    Matrix(&'a SparseTerm),
    Array(&'a Term),
}

impl Builder<'_> {
    /// The height and the width, from one integer or a list of two.
    pub(super) fn height_and_width(&mut self, size: Term) -> Result<[Term; 2]> {
        let location = size.location.clone();
        let (counts, 1 | 2) = self.store_counts(size)? else {
            let error = invalid("the size of a sparse matrix is one integer or two", &location);
            return Err(with_help(error, "write `n` for a square one, or `[rows, columns]`"));
        };
        if let Some(counts) = self.value_of(counts) {
            let [height, width] = read_size(counts).map_err(|error| at(error, &location))?.map(Buffer::of_value);
            return Ok([self.constant(height?, &location), self.constant(width?, &location)]);
        }
        let mut dim = || self.temporary(&Type::I32, &Shape::SINGLE, &location);
        let dims = [dim()?, dim()?];
        self.emit(Kind::call(ReadSize, vec![counts], dims.to_vec()), &location);
        Ok(dims.map(|slot| self.term_of(slot, &location)))
    }

    /// A stored integer, if it is known before the run.
    pub(in crate::expr) fn known_count(&self, count: &Term) -> Option<usize> {
        Some(count.ty.scalar()?.read(self.value_of(count.slot()?)?.bytes()) as usize)
    }

    /// Checks that two integers are equal: now if both are known, or else at run time.
    pub(in crate::expr) fn require_same_count(
        &mut self,
        counts: [&Term; 2],
        message: fn(usize, usize) -> String,
        location: &Location,
    ) -> Result<()> {
        let slots = vec![self.store(counts[0])?, self.store(counts[1])?];
        match counts.map(|count| self.known_count(count)) {
            [Some(first), Some(second)] if first != second => return Err(invalid(message(first, second), location)),
            [Some(_), Some(_)] => {}
            _ => self.emit(Kind::call(SameCount(message), slots, Vec::new()), location),
        }
        Ok(())
    }

    /// The arrays of `i32` that an operation gives.
    pub(super) fn structure<const N: usize>(
        &mut self,
        operation: Structure,
        inputs: Vec<Slot>,
        location: &Location,
    ) -> Result<[Term; N]> {
        let mut outputs = [0; N];
        for output in &mut outputs {
            *output = self.temporary(&Type::I32, &Shape::Varying(1), location)?;
        }
        self.push_cached(vec![self.instruction(Kind::call(operation, inputs, outputs.to_vec()), location)]);
        Ok(outputs.map(|slot| self.term_of(slot, location)))
    }

    /// A call of a function of `sparse_algebra` at each of the positions.
    pub(super) fn sparse_formula(
        &mut self,
        function: &str,
        inputs: &[Input],
        positions: Term,
        ty: &Type,
        location: &Location,
    ) -> Result<Term> {
        let [open, close] = Namespace::BUILTIN.brackets();
        let mut node = Node::between(&[&format!("{open}sparse_algebra::{function}(")], []);
        for input in inputs {
            match input {
                Input::Matrix(matrix) => matrix.spell(&mut node),
                Input::Array(array) => node.parts.push(Part::Whole(Term::clone(array), 1)),
            }
            node.text(", ");
        }
        // Build the formula by hand: `apply` would store positions whose length varies, to compare it with the other
        // operands'.
        let mut pieces = Vec::new();
        for part in node.parts {
            pieces.push(match part {
                Part::Text(text) => Piece::Text(text),
                Part::Whole(array, rank) => Piece::Whole(self.store(&array)?, rank),
                Part::Operand(count) | Part::Condition(count) => Piece::Single(self.store(&count)?),
            });
        }
        pieces.extend(positions.pieces());
        pieces.push(Piece::Text(format!("){close}")));
        Ok(Term::new(ty.clone(), positions.shape.clone(), Form::Formula(pieces, positions.depth() + 5), location))
    }
}
