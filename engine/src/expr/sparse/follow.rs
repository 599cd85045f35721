//! A simulation's sparse matrices: rebuilding a pattern when its array of elements changes, and assigning to a matrix.

use weft_kernels::{Location, Type};

use crate::array::Buffer;
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::component::{Following, SparseComponent};
use crate::expr::sparse_term::{Computed, SparseTerm};
use crate::expr::term::Term;
use crate::expr::value::Value;
use crate::ops::Resize;
use crate::ops::sparse::{CarryValues, Digest, PatternsDiffer, Structure, indices_per_element};
use crate::program::{Block, Condition, Kind, Shape, Slot, VariableId};

impl Builder<'_> {
    /// Adds the instructions that bring a component's pattern up to date, and returns it as a matrix.
    pub fn sparse_component(&mut self, component: &SparseComponent, location: &Location) -> Result<SparseTerm> {
        let [height, width] = self.declared_size(&component.size)?;
        let matrix = SparseTerm {
            starts: self.state_of(component.starts, location)?,
            columns: self.state_of(component.columns, location)?,
            values: self.state_of(component.values, location)?,
            height,
            width,
        };
        if let Some(following) = &component.following {
            self.follow(&matrix, following, &component.location)?;
        }
        Ok(matrix)
    }

    /// The height and the width that a component's `size` has at this point.
    pub fn declared_size(&mut self, size: &Value) -> Result<[Term; 2]> {
        let (dims, code) =
            self.capture_code(|builder| builder.lower(size).and_then(|size| builder.height_and_width(size)))?;
        self.push_cached(code);
        Ok(dims)
    }

    /// A matrix's array, marked as mutable state. Unlike a grid's fields, it cannot be rebuilt from other arrays.
    fn state_of(&mut self, id: VariableId, location: &Location) -> Result<Term> {
        let slot = self.slot_of(id)?;
        self.slots[slot].is_reassigned = true;
        Ok(self.term_of(slot, location))
    }

    fn follow(&mut self, matrix: &SparseTerm, following: &Following, location: &Location) -> Result<()> {
        let [starts, columns, values, height, width] = matrix.fields();
        let mut sources = vec![height, width];
        sources.extend(following.elements.map(|id| self.elements_of_pattern(id, location)).transpose()?);
        let digest = self.state_of(following.digest, location)?;
        let digest = self.store(&digest)?;

        let mut spare = |slot: Slot| self.temporary(&self.slots[slot].ty.clone(), &Shape::Varying(1), location);
        let new = [spare(starts)?, spare(columns)?, spare(values)?, spare(digest)?];
        let [new_starts, new_columns, new_values, new_digest] = new;
        let mut rebuild = vec![
            Kind::call(Structure::OfElements, sources.clone(), vec![new_starts, new_columns]),
            Kind::call(CarryValues, vec![values, starts, columns, new_starts, new_columns], vec![new_values]),
        ];
        rebuild.extend([starts, columns, values, digest].into_iter().zip(new).map(|(old, new)| Kind::Swap(old, new)));

        // The digest counts as an input that may change, since each copy of a batch has its own.
        let inputs = [vec![digest], sources].concat();
        let is_stale = self.temporary(&Type::BOOL, &Shape::SINGLE, location)?;
        let test = vec![
            Kind::call(Digest, inputs.clone(), vec![is_stale, new_digest]),
            Kind::when(Condition::True(is_stale), self.instructions(rebuild, location)),
        ];
        let changing = inputs.into_iter().filter(|&slot| !self.is_constant(slot)).collect();
        self.emit(Kind::when(Condition::Changed(changing), self.instructions(test, location)), location);
        Ok(())
    }

    fn instructions(&self, kinds: Vec<Kind>, location: &Location) -> Block {
        kinds.into_iter().map(|kind| self.instruction(kind, location)).collect()
    }

    /// The slot of the array that a matrix's pattern is made from.
    pub fn elements_of_pattern(&mut self, id: VariableId, location: &Location) -> Result<Slot> {
        let slot = self.slot_of(id)?;
        let ty = &self.slots[slot].ty;
        if indices_per_element(ty).is_none() {
            let name = self.scope.names.full_name(id);
            let error = invalid(format!("the pattern of a `Sparse` cannot be made from `{name}`, of `{ty}`"), location);
            return Err(with_help(error, "name an array of integer vectors, such as `IVec4` or `[i32; 10]`"));
        }
        self.refuse_sharded(slot, "a `Sparse`", location).map(|()| slot)
    }

    /// Assigns to a matrix either another matrix, or new values in the same pattern: one for all, or one for each
    /// stored entry.
    pub fn assign_sparse(&mut self, target: &SparseTerm, value: Computed, location: &Location) -> Result<()> {
        let values = match value {
            Computed::Sparse(matrix) => {
                self.require_same_size(target, &matrix, location)?;
                return self.assign_entries(target, *matrix, location);
            }
            Computed::Term(number) if self.is_zero(&number) => {
                self.constant(Buffer::zeros(target.values.ty.clone(), &[])?, location)
            }
            Computed::Term(values) => values,
        };
        self.assign(&target.values, values)
    }

    /// Exchanges the patterns and the values of two components.
    pub fn swap_sparse(&mut self, components: [&SparseComponent; 2], location: &Location) -> Result<()> {
        let first = self.sparse_component(components[0], location)?;
        let second = self.sparse_component(components[1], location)?;
        if first.values.ty != second.values.ty {
            return Err(invalid(format!("cannot swap {} with {}", first.summary(), second.summary()), location));
        }
        self.require_same_size(&first, &second, location)?;
        let arrays = first.fields().into_iter().zip(second.fields()).take(3);
        arrays.for_each(|(one, other)| self.emit(Kind::Swap(one, other), location));
        Ok(())
    }

    fn require_same_size(&mut self, target: &SparseTerm, matrix: &SparseTerm, location: &Location) -> Result<()> {
        let rows = |own, given| format!("a matrix keeps its size, and this has {own} rows but is given {given}");
        let columns = |own, given| format!("a matrix keeps its size, and this has {own} columns but is given {given}");
        self.require_same_count([&target.height, &matrix.height], rows, location)?;
        self.require_same_count([&target.width, &matrix.width], columns, location)
    }

    fn is_zero(&self, number: &Term) -> bool {
        let value = number.slot().and_then(|slot| self.value_of(slot)).filter(|_| number.is_single());
        let is_number = number.ty.as_scalar().is_some_and(|scalar| scalar.is_float() || scalar.is_integer());
        is_number && value.is_some_and(|value| value.bytes().iter().all(|&byte| byte == 0))
    }

    /// Copies another matrix's pattern and values. An identical pattern is not written, so that what was computed from
    /// it stays valid.
    pub(in crate::expr) fn assign_entries(
        &mut self,
        target: &SparseTerm,
        matrix: SparseTerm,
        location: &Location,
    ) -> Result<()> {
        let matrix = self.convert_sparse(matrix, &target.values.ty)?;
        if target.indices() != matrix.indices() {
            let differ = self.temporary(&Type::BOOL, &Shape::SINGLE, location)?;
            let comparison = Kind::call(PatternsDiffer, [target.indices(), matrix.indices()].concat(), vec![differ]);
            self.push_cached(vec![self.instruction(comparison, location)]);
            let ((), copy) = self.capture_code(|builder| {
                builder.assign_resizing(&target.starts, matrix.starts.clone())?;
                builder.assign_resizing(&target.columns, matrix.columns.clone())?;
                let [_, columns, values, ..] = target.fields();
                builder.emit(Kind::call(Resize::Like, vec![columns], vec![values]), location);
                Ok(())
            })?;
            self.emit(Kind::when(Condition::True(differ), copy), location);
        }
        self.assign(&target.values, matrix.values)
    }
}
