//! `SparseTerm`: a sparse matrix during lowering.

use weft_kernels::{Diagnostic, Location, Namespace, Scalar, Type};

use super::term::{Node, Part, Term};
use crate::error::{Error, Result};
use crate::program::Slot;

/// The fields of the kernels' `Sparse`, all stored. The lengths of its three arrays vary.
#[derive(Clone)]
pub(crate) struct SparseTerm {
    pub starts: Term,
    pub columns: Term,
    /// They are weakly typed if they were written as a list of numbers.
    pub values: Term,
    /// Each is one `i32`.
    pub height: Term,
    pub width: Term,
}

/// The result of an expression or a procedure.
#[derive(Clone)]
pub(crate) enum Computed {
    Term(Term),
    Sparse(Box<SparseTerm>),
}

impl SparseTerm {
    pub fn from_parts([starts, columns, values, height, width]: [Term; 5]) -> SparseTerm {
        SparseTerm { starts, columns, values, height, width }
    }

    pub fn into_parts(self) -> [Term; 5] {
        [self.starts, self.columns, self.values, self.height, self.width]
    }

    /// The slots of the starts, the columns, the values, the height and the width.
    pub fn fields(&self) -> [Slot; 5] {
        [&self.starts, &self.columns, &self.values, &self.height, &self.width]
            .map(|part| part.slot().expect("the parts of a matrix are stored"))
    }

    /// The slots of everything but the values.
    pub fn pattern(&self) -> [Slot; 4] {
        let [starts, columns, _, height, width] = self.fields();
        [starts, columns, height, width]
    }

    /// The slots of the starts and the columns.
    pub(super) fn indices(&self) -> [Slot; 2] {
        let [starts, columns, ..] = self.fields();
        [starts, columns]
    }

    /// Adds it to a formula, as a value of the kernels' struct.
    pub(in crate::expr) fn spell(&self, node: &mut Node) {
        let [open, close] = Namespace::BUILTIN.brackets();
        node.text(&format!("{open}sparse_algebra::matrix("));
        for part in self.clone().into_parts() {
            node.parts.push(if part.is_single() { Part::Operand(part) } else { Part::Whole(part, 1) });
            node.text(", ");
        }
        node.text(&format!("){close}"));
    }

    /// For a message.
    pub fn summary(&self) -> String {
        format!("a `Sparse<{}>`", self.values.ty)
    }

    /// The error for a matrix where an array is expected.
    pub fn not_an_array(&self, location: &Location) -> Error {
        let error = Diagnostic::error(format!("expected a value or an array, found {}", self.summary()));
        let help = "take an array from it, as `k * x`, `diagonal(k)` and `k.values()` do";
        Error::invalid(error.at(location.clone()).help(help))
    }
}

impl From<SparseTerm> for Computed {
    fn from(matrix: SparseTerm) -> Computed {
        Computed::Sparse(Box::new(matrix))
    }
}

impl Computed {
    pub fn into_term(self, location: &Location) -> Result<Term> {
        match self {
            Computed::Term(term) => Ok(term),
            Computed::Sparse(matrix) => Err(matrix.not_an_array(location)),
        }
    }
}

/// Whether a sparse matrix can hold this type.
pub(crate) fn is_block(ty: &Type) -> bool {
    match *ty {
        Type::Scalar(scalar) => matches!(scalar, Scalar::F32 | Scalar::F64),
        Type::Matrix(scalar, rows, columns) => rows == columns && is_block(&Type::Scalar(scalar)),
        _ => false,
    }
}

/// The `T` of a `Sparse<T>`.
pub(crate) fn block_of(ty: &Type) -> Option<&Type> {
    let Type::Struct(record) = ty else { return None };
    record.arguments.first().filter(|_| record.name == "std::Sparse")
}
