//! Loads and stores. An operation on a whole large value becomes a loop.

use std::sync::Arc;

use super::large::is_large;
use super::storage::{Memory, Place, Root};
use super::{Leaf, Lowerer, leaves};
use crate::diagnostic::Result;
use crate::ir::{Access, Binary, LocalId, Op, Value};
use crate::syntax::ast::BinaryOp;
use crate::types::{self, Scalar, Type};

/// A run of this many equal items is stored in a local by a loop.
const LONG_FILL: usize = 16;
/// The scalars that one iteration handles, which a processor can move at once for a single thread.
const GROUP: usize = 4;

fn list(item: Type, len: usize) -> Type {
    Type::Fixed(Arc::new(item), len as u32)
}

impl Lowerer<'_> {
    pub(super) fn read(&mut self, place: &Place) -> Result<Vec<Leaf>> {
        match &place.root {
            Root::Slots(slots) => self.read_slots(place, slots),
            _ if is_large(&place.ty) => self.view(place),
            _ => Ok(self.load(place, 0, &place.ty.leaves())),
        }
    }

    pub(super) fn write(&mut self, place: &Place, value: &[Leaf]) -> Result<()> {
        if let Root::Slots(slots) = &place.root {
            return self.write_slots(place, slots, value);
        }
        self.views.note_write(&place.root);
        self.store(place, value)
    }

    fn shift(&mut self, place: &Place) -> Option<Value> {
        (!place.dynamic_indices.is_empty()).then(|| self.distance(place, |stride| stride.byte))
    }

    /// The access to some scalars of a place, if it lies in an array.
    pub(super) fn access(&mut self, place: &Place, scalars: &[types::Leaf]) -> Option<Access> {
        let Root::Element(array, element) = place.root else { return None };
        let offsets = scalars.iter().map(|leaf| place.offset.byte as u32 + leaf.offset).collect();
        Some(Access { array, element, shift: self.shift(place), offsets })
    }

    /// The local and the index of each of a place's scalars, from the `first`th on.
    fn cells(
        &mut self,
        place: &Place,
        memory: &Memory,
        first: usize,
        scalars: &[types::Leaf],
    ) -> Vec<(LocalId, Value)> {
        let distance = self.distance(place, |stride| stride.leaf);
        let cells = (place.offset.leaf + first..).zip(scalars).filter_map(|(position, leaf)| {
            let (_, local) = *memory.iter().find(|(ty, _)| *ty == leaf.scalar)?;
            Some((local, self.builder.binary_with(Binary::Add, distance, position as i128)))
        });
        cells.collect()
    }

    /// Loads some scalars of a place in memory, the first of which is its `first`th.
    pub(super) fn load(&mut self, place: &Place, first: usize, scalars: &[types::Leaf]) -> Vec<Leaf> {
        let types: Vec<_> = scalars.iter().map(|leaf| leaf.scalar).collect();
        match &place.root {
            Root::Memory(memory) => {
                let cells = self.cells(place, memory, first, scalars).into_iter().zip(types);
                leaves(cells.flat_map(|((local, index), ty)| self.builder.emit(Op::LocalLoad(local, index), &[ty])))
            }
            &Root::Argument(param) => {
                let shift = self.shift(place);
                leaves(scalars.iter().map(|leaf| {
                    let op = Op::Argument(param, place.offset.byte as u32 + leaf.offset, shift);
                    if op.is_pure() {
                        self.builder.pure(op, leaf.scalar)
                    } else {
                        self.builder.emit_once(op, &[leaf.scalar])[0]
                    }
                }))
            }
            _ => {
                let access = self.access(place, scalars).filter(|_| !scalars.is_empty());
                access.map_or(Vec::new(), |access| leaves(self.builder.emit(Op::Load(access), &types)))
            }
        }
    }

    fn store(&mut self, place: &Place, value: &[Leaf]) -> Result<()> {
        let is_large_value = is_large(&place.ty);
        if is_large_value && let Some(source) = self.viewed(value, &place.ty) {
            return self.copy(place, &source);
        }
        // A fill repeats its item, such as the three scalars of a vector.
        let period = place.ty.repeated_part().map_or(0, |(item, _)| item.leaf_count());
        let is_long = |count: usize| is_large_value || matches!(place.root, Root::Memory(_)) && count >= LONG_FILL;
        if let Some(count) = value.len().checked_div(period).filter(|&count| is_long(count))
            && value.chunks(period).all(|item| item == &value[..period])
        {
            return self.for_each(count, |this, index| this.store(&place.clone().item(index), &value[..period]));
        }
        let parts = || (0..place.ty.part_count()).map(|position| place.clone().part(position));
        if is_large_value
            && period > 0
            && let Some(table) = self.table(value)
        {
            return self.copy(place, &Place::new(table, place.ty.clone()));
        }
        if is_large_value && parts().any(|part| is_large(&part.ty)) {
            return parts().try_for_each(|part| {
                self.store(&part, &value[part.offset.leaf - place.offset.leaf..][..part.ty.leaf_count()])
            });
        }
        self.store_scalars(place, value.to_vec())
    }

    fn store_scalars(&mut self, place: &Place, value: Vec<Leaf>) -> Result<()> {
        let value = self.loaded(value);
        let values = self.scalars(&value)?;
        let scalars = place.ty.leaves();
        if let Root::Memory(memory) = &place.root {
            for ((local, index), value) in self.cells(place, memory, 0, &scalars).into_iter().zip(values) {
                self.builder.emit(Op::LocalStore(local, index, value), &[]);
            }
        } else if let Some(access) = self.access(place, &scalars).filter(|_| !values.is_empty()) {
            self.builder.emit(Op::Store(access, values), &[]);
        }
        Ok(())
    }

    /// Both places are in memory, and have one type.
    pub(super) fn copy(&mut self, target: &Place, source: &Place) -> Result<()> {
        if !is_large(&target.ty) {
            let value = self.read(source)?;
            return self.store_scalars(target, value);
        }
        match (target.ty.scalar(), target.ty.repeated_part()) {
            (Some(_), _) => self.for_each_group([target, source], |this, [target, source]| this.copy(target, source)),
            (_, Some((_, count))) => self.for_each(count as usize, |this, index| {
                this.copy(&target.clone().item(index), &source.clone().item(index))
            }),
            _ => (0..target.ty.part_count())
                .try_for_each(|position| self.copy(&target.clone().part(position), &source.clone().part(position))),
        }
    }

    /// A place in memory that holds a large value.
    pub(super) fn spill(&mut self, value: &[Leaf], ty: &Type) -> Result<Place> {
        if let Some(place) = self.viewed(value, ty) {
            return Ok(place);
        }
        let place = self.reserve_large(ty.clone())?;
        self.write(&place, value)?;
        Ok(place)
    }

    /// `as`, on a large vector or matrix.
    pub(super) fn cast_large(&mut self, value: &[Leaf], from: &Type, to: Scalar) -> Result<Vec<Leaf>> {
        let source = self.spill(value, from)?;
        let target = self.reserve_large(from.with_scalar(to))?;
        self.for_each_group([&target, &source], |this, [target, source]| {
            let values = this.read_scalars(source)?;
            let converted = leaves(values.into_iter().map(|value| this.cast(value, to)));
            this.write(target, &converted)
        })?;
        self.view(&target)
    }

    /// `==` or `!=`, on two large values that are made of one type of scalar.
    pub(super) fn compare_large(&mut self, op: BinaryOp, operands: [&[Leaf]; 2], ty: &Type) -> Result<Value> {
        let left = self.spill(operands[0], ty)?;
        let right = self.spill(operands[1], ty)?;
        let are_equal = self.reserve_large(Type::BOOL)?;
        let initially = self.builder.boolean(true);
        self.write(&are_equal, &leaves([initially]))?;
        self.for_each_group([&left, &right], |this, [left, right]| {
            let (left, right) = (this.read_scalars(left)?, this.read_scalars(right)?);
            let here = this.operator(BinaryOp::Eq, &left, &right);
            let so_far = this.read_scalars(&are_equal)?[0];
            let both = this.builder.binary(Binary::And, so_far, here);
            this.write(&are_equal, &leaves([both]))
        })?;
        let result = self.read_scalars(&are_equal)?[0];
        Ok(if op == BinaryOp::Eq { result } else { self.builder.not(result) })
    }

    pub(super) fn read_scalars(&mut self, place: &Place) -> Result<Vec<Value>> {
        let value = self.read(place)?;
        self.scalars(&value)
    }

    /// Loops over places of the same length together, a few scalars at a time. Each is made of one type of scalar.
    pub(super) fn for_each_group<const N: usize>(
        &mut self,
        places: [&Place; N],
        mut each: impl FnMut(&mut Self, [&Place; N]) -> Result<()>,
    ) -> Result<()> {
        let len = places[0].ty.leaf_count();
        let scalar = |place: &Place| Type::Scalar(place.ty.scalar().expect("it is made of one type of scalar"));
        self.for_each(len / GROUP, |this, index| {
            let groups = |place: &Place| Place { ty: list(list(scalar(place), GROUP), len / GROUP), ..place.clone() };
            each(this, places.map(|place| groups(place).item(index)).each_ref())
        })?;
        let rest = |place: &Place| {
            let halves = [len - len % GROUP, len % GROUP].map(|count| list(scalar(place), count));
            Place { ty: Type::Tuple(halves.into()), ..place.clone() }.part(1)
        };
        each(self, places.map(rest).each_ref())
    }

    /// A loop over the `i32`s below a count, which is not 0.
    fn for_each(&mut self, count: usize, body: impl FnOnce(&mut Self, Value) -> Result<()>) -> Result<()> {
        let last = self.builder.integer(Scalar::U32, count as i128 - 1);
        self.builder.open(None);
        let counter = self.builder.value(Scalar::U32);
        let index = self.cast(counter, Scalar::I32);
        body(self, index)?;
        let region = self.builder.close();
        let again = self.builder.boolean(true);
        self.builder.finish_loop(region, Some((last, counter)), again, &[]);
        Ok(())
    }
}
