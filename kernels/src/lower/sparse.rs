//! The entries of sparse matrices. The leaves here are the fields of the structs in `std/sparse_matrix.rs`.

use super::storage::{Place, Root};
use super::{Flow, Leaf, Lowerer};
use crate::check::tree::Expr;
use crate::diagnostic::Result;
use crate::ir::{Compare, ParamId, Piece, Value};
use crate::types::{Scalar, Type};

struct Entry {
    values: ParamId,
    position: Value,
    is_stored: Value,
    index: [Value; 2],
}

pub(super) struct Row {
    columns: ParamId,
    values: ParamId,
    pub start: Value,
    pub end: Value,
}

impl Lowerer<'_> {
    /// A kernel's `&mut Sparse`, from the leaves of its fields.
    pub(super) fn lend_sparse(&mut self, fields: &[Leaf], ty: &Type) -> Leaf {
        let place = self.in_slots(None, fields, ty.clone());
        let index = self.references.len();
        self.references.push(place);
        // Its size never changes, so no loop need carry that.
        self.read_only.insert(index);
        Leaf::Reference(index)
    }

    fn entry(&mut self, located: &Expr) -> Flow<Entry> {
        let [Leaf::Array(values), Leaf::Scalar(position), Leaf::Scalar(row), Leaf::Scalar(column)] =
            self.expr(located)?[..]
        else {
            return Err(self.chosen_at_run_time().into());
        };
        self.at(located.span);
        let zero = self.builder.constant(Scalar::I32, 0);
        let is_stored = self.builder.compare(Compare::Le, zero, position);
        Ok(Entry { values, position, is_stored, index: [row, column] })
    }

    fn stored_at(&mut self, array: ParamId, position: Value) -> Place {
        let element = self.element(array, &[position]);
        Place::new(Root::Element(array, element), self.params[array.index()].element.clone())
    }

    /// Reads an entry, which is zero if it is outside the pattern.
    pub(super) fn read_entry(&mut self, located: &Expr, ty: &Type) -> Flow<Vec<Leaf>> {
        let entry = self.entry(located)?;
        let value = self.branch(entry.is_stored, |this, is_stored| {
            if !is_stored {
                return Ok(this.zeros(ty));
            }
            let place = this.stored_at(entry.values, entry.position);
            let value = this.read(&place)?;
            Ok(this.loaded(value))
        })?;
        self.resume_with(value)
    }

    /// The place of an entry. It is a fault if that is outside the pattern.
    pub(super) fn written_entry(&mut self, located: &Expr) -> Flow<Place> {
        let Entry { values, position, is_stored, index: [row, column] } = self.entry(located)?;
        let name = self.params[values.index()].name.trim_end_matches(".values");
        let after = Piece::Text(format!("] is outside the pattern of `{name}`"));
        let text = vec![Piece::Text("[".into()), self.hole(row), Piece::Text(", ".into()), self.hole(column), after];
        self.check(is_stored, text, vec![row, column]);
        Ok(self.stored_at(values, position))
    }

    pub(super) fn row(&mut self, row: &Expr) -> Flow<Row> {
        match self.expr(row)?[..] {
            [Leaf::Array(columns), Leaf::Array(values), Leaf::Scalar(start), Leaf::Scalar(end)] => {
                Ok(Row { columns, values, start, end })
            }
            _ => Err(self.chosen_at_run_time().into()),
        }
    }

    /// The column and the value that are stored at a position.
    pub(super) fn row_item(&mut self, row: &Row, position: Value) -> Result<Vec<Leaf>> {
        let mut item = Vec::new();
        for array in [row.columns, row.values] {
            let place = self.stored_at(array, position);
            item.extend(self.read(&place)?);
        }
        Ok(item)
    }
}
