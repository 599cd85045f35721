//! Where variables live: in SSA values if every index into them is constant or has few possible values, or else in
//! memory.

use std::sync::Arc;

use super::large::is_large;
use super::storage::{Place, Root, Slots, Variable};
use super::{Leaf, Lowerer, leaves};
use crate::check::tree::{self, Expr};
use crate::diagnostic::Result;
use crate::ir::Compare;
use crate::types::Type;

/// An index with up to this many choices becomes selects.
const MOST_CHOICES: usize = 8;
/// A variable of more scalars than this, if it is ever read whole, is better built by loops than scalar by scalar.
const MOST_READ_WHOLE: usize = 256;

impl Lowerer<'_> {
    pub(super) fn body_address(&self) -> usize {
        Arc::as_ptr(&self.frame().body).addr()
    }

    pub(super) fn in_slots(&mut self, variable: Option<Variable>, value: &[Leaf], ty: Type) -> Place {
        let first = self.allocate(value.iter().copied());
        let has_views = value.iter().any(Leaf::is_stored);
        Place::new(Root::Slots(Slots { range: first..self.slots.len(), variable, has_views }), ty)
    }

    pub(super) fn temporary(&mut self, expr: &Expr, value: &[Leaf]) -> Result<Place> {
        let variable = Variable::Temporary(std::ptr::from_ref(expr).addr());
        if self.hints.in_memory.contains(&variable) {
            return self.in_memory(variable, value, self.ty(expr));
        }
        Ok(self.in_slots(Some(variable), value, self.ty(expr)))
    }

    pub(super) fn declare(&mut self, id: tree::LocalId, value: &[Leaf], ty: Type) -> Result<()> {
        let variable = Variable::Local(self.body_address(), id);
        let value = self.loaded_unless_large(value.to_vec(), &ty);
        let changes_a_view = self.frame().body.mutable[id] && value.iter().any(Leaf::is_stored);
        let place = if changes_a_view || self.hints.in_memory.contains(&variable) {
            self.in_memory(variable, &value, ty)?
        } else {
            self.in_slots(Some(variable), &value, ty)
        };
        self.frame_mut().locals[id] = Some(place);
        Ok(())
    }

    fn in_memory(&mut self, variable: Variable, value: &[Leaf], ty: Type) -> Result<Place> {
        let value = self.completed(value.to_vec(), &ty);
        let place = if is_large(&ty) { self.reserve_large(ty)? } else { self.reserve_small(variable, ty)? };
        self.write(&place, &value)?;
        Ok(place)
    }

    /// Lowering will restart, so nothing that follows is kept.
    fn move_to_memory(&mut self, slots: &Slots) {
        self.hints.in_memory.extend(slots.variable);
    }

    /// Each offset that the place's run-time indices can add, if there are few.
    fn choices(&self, place: &Place) -> Option<Vec<usize>> {
        place.dynamic_indices.iter().try_fold(vec![0], |so_far, step| {
            let further =
                so_far.iter().flat_map(|start| (0..step.count).map(move |index| start + index * step.stride.leaf));
            (so_far.len() * step.count <= MOST_CHOICES).then(|| further.collect())
        })
    }

    fn slot_values(&mut self, first: usize, len: usize) -> Vec<Leaf> {
        self.loaded(self.slots[first..][..len].to_vec())
    }

    pub(super) fn read_slots(&mut self, place: &Place, slots: &Slots) -> Result<Vec<Leaf>> {
        let first = slots.range.start + place.offset.leaf;
        let len = place.ty.leaf_count();
        if place.dynamic_indices.is_empty() || len == 0 {
            let value = self.completed(self.slots[first..][..len].to_vec(), &place.ty);
            let is_computed = |leaf: &Leaf| matches!(leaf, Leaf::Scalar(value) if self.builder.bits(*value).is_none());
            if len > MOST_READ_WHOLE && is_large(&place.ty) && value.iter().any(is_computed) {
                self.move_to_memory(slots);
            }
            return Ok(self.loaded_unless_large(value, &place.ty));
        }
        if let Some(source) = self.behind_view(place, slots) {
            return self.read(&source);
        }
        if let Some(choices) = self.choices(place).filter(|_| !is_large(&place.ty)) {
            let distance = self.distance(place, |stride| stride.leaf);
            let result = self.slot_values(first, len);
            let mut result = self.scalars(&result)?;
            for &choice in &choices[1..] {
                let is_chosen = self.builder.compare_with(Compare::Eq, distance, choice as i128);
                let rival = self.slot_values(first + choice, len);
                for (result, value) in result.iter_mut().zip(self.scalars(&rival)?) {
                    *result = self.builder.select(is_chosen, value, *result);
                }
            }
            return Ok(leaves(result));
        }
        *self.steps += slots.range.len() / 8;
        let whole = self.slots[slots.range.clone()].to_vec();
        if !slots.has_views {
            self.scalars(&whole)?;
        }
        let Some(table) = self.table(&whole) else {
            self.move_to_memory(slots);
            return Ok(self.loaded_unless_large(self.slots[first..][..len].to_vec(), &place.ty));
        };
        self.read(&Place { root: table, ..place.clone() })
    }

    /// The same place in the memory that the slots are a view of, if everything that its indices can reach lies in one
    /// view.
    fn behind_view(&mut self, place: &Place, slots: &Slots) -> Option<Place> {
        let outermost = place.dynamic_indices.first().filter(|_| slots.has_views)?;
        let (container, start) = &outermost.container;
        let value = self.slots[slots.range.start + start.leaf..][..container.leaf_count()].to_vec();
        let mut source = self.viewed(&value, container)?;
        source.offset.leaf += place.offset.leaf - start.leaf;
        source.offset.byte += place.offset.byte - start.byte;
        source.dynamic_indices.extend(place.dynamic_indices.iter().cloned());
        Some(Place { ty: place.ty.clone(), ..source })
    }

    pub(super) fn write_slots(&mut self, place: &Place, slots: &Slots, value: &[Leaf]) -> Result<()> {
        let first = slots.range.start + place.offset.leaf;
        // Only scalars can be carried round a loop or merged after a branch.
        let has_views = slots.has_views || value.iter().any(Leaf::is_stored);
        if has_views {
            self.move_to_memory(slots);
        }
        if place.dynamic_indices.is_empty() {
            (first..).zip(value).for_each(|(slot, leaf)| self.set_slot(slot, *leaf));
            return Ok(());
        }
        if has_views {
            return Ok(());
        }
        let value = self.scalars(value)?;
        let Some(choices) = self.choices(place).filter(|_| !is_large(&place.ty)) else {
            self.scalars(&self.slots[slots.range.clone()])?;
            self.move_to_memory(slots);
            return Ok(());
        };
        let distance = self.distance(place, |stride| stride.leaf);
        for choice in choices {
            let is_chosen = self.builder.compare_with(Compare::Eq, distance, choice as i128);
            let earlier = self.scalars(&self.slots[first + choice..][..value.len()])?;
            for (slot, (&new, old)) in (first + choice..).zip(value.iter().zip(earlier)) {
                let chosen = self.builder.select(is_chosen, new, old);
                self.set_slot(slot, Leaf::Scalar(chosen));
            }
        }
        Ok(())
    }
}
