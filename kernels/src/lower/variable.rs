//! Where variables live: in SSA values if every index into them is constant or has few choices, else in memory.

use std::sync::Arc;

use super::place::{Memory, Place, Root};
use super::{Leaf, Lowerer, leaves};
use crate::check::tree;
use crate::diagnostic::Result;
use crate::ir::{Binary, Compare, Local, LocalId, Op, Value};
use crate::limits::LOCAL_BYTES;
use crate::types::{Scalar, Type};

/// An index with up to this many choices becomes selects.
const MOST_CHOICES: usize = 8;
/// A run of this many equal scalars is stored by a loop.
const LONG_FILL: usize = 16;

impl Lowerer<'_> {
    pub(super) fn temporary(&mut self, leaves: Vec<Leaf>, ty: Type) -> Place {
        let first = self.allocate(leaves);
        Place::new(Root::Slots { slots: first..self.slots.len(), variable: None }, ty)
    }

    pub(super) fn declare(&mut self, id: tree::LocalId, value: &[Leaf], ty: Type) -> Result<()> {
        let variable = (Arc::as_ptr(&self.frame().body).addr(), id);
        let place = if self.in_memory.contains(&variable) {
            // There is no recursion, so every inlined copy of a function can use the same memory.
            let memory = match self.storage.get(&variable) {
                Some(memory) => memory.clone(),
                None => self.reserve(&ty.leaves().iter().map(|leaf| leaf.scalar).collect::<Vec<_>>(), None)?,
            };
            self.storage.insert(variable, memory.clone());
            let value = self.completed(value.to_vec(), &ty);
            let place = Place::new(Root::Memory(memory), ty);
            self.write_variable(&place, &value)?;
            place
        } else {
            let first = self.allocate(value.iter().copied());
            Place::new(Root::Slots { slots: first..self.slots.len(), variable: Some(variable) }, ty)
        };
        self.frame_mut().locals[id] = Some(place);
        Ok(())
    }

    fn reserve(&mut self, scalars: &[Scalar], contents: Option<Vec<u64>>) -> Result<Memory> {
        let mut memory = Memory::new();
        for ty in Scalar::ALL.into_iter().filter(|ty| scalars.contains(ty)) {
            let own = |bits: &Vec<u64>| {
                bits.iter().zip(scalars).map(|(bits, of)| if *of == ty { *bits } else { 0 }).collect()
            };
            let local = Local { ty, len: scalars.len() as u32, table: contents.as_ref().map(own) };
            let same_table = self.locals.iter().position(|earlier| local.table.is_some() && *earlier == local);
            memory.push((ty, LocalId(same_table.unwrap_or(self.locals.len()) as u32)));
            self.locals.extend(same_table.is_none().then_some(local));
        }
        let private = self.locals.iter().filter(|local| local.table.is_none());
        if private.map(|local| local.len as usize * local.ty.size()).sum::<usize>() > LOCAL_BYTES {
            return Err(self
                .error(format!("one thread's local arrays take more than the limit of {LOCAL_BYTES} bytes"))
                .help("keep them in an `Array2`, with a row for each thread"));
        }
        Ok(memory)
    }

    /// Each value that the distance of the place's moves can have, if there are few.
    fn choices(&self, place: &Place) -> Option<Vec<usize>> {
        place.moves.iter().try_fold(vec![0], |so_far, step| {
            let further =
                so_far.iter().flat_map(|start| (0..step.count).map(move |index| start + index * step.stride.leaf));
            (so_far.len() * step.count <= MOST_CHOICES).then(|| further.collect())
        })
    }

    /// The local and the index of each scalar of a place in memory.
    fn cells(&mut self, place: &Place, memory: &Memory) -> Vec<(LocalId, Value, Scalar)> {
        let distance = self.distance(place, |stride| stride.leaf);
        let cells = (place.offset.leaf..).zip(place.ty.leaves()).filter_map(|(position, leaf)| {
            let (ty, local) = *memory.iter().find(|(ty, _)| *ty == leaf.scalar)?;
            Some((local, self.builder.binary_with(Binary::Add, distance, position as i128), ty))
        });
        cells.collect()
    }

    pub(super) fn read_variable(&mut self, place: &Place) -> Result<Vec<Leaf>> {
        let len = place.ty.leaf_count();
        let (slots, variable) = match &place.root {
            Root::Slots { slots, variable } => (slots.clone(), *variable),
            Root::Memory(memory) => {
                let cells = self.cells(place, memory).into_iter();
                return Ok(leaves(
                    cells.flat_map(|(local, index, ty)| self.builder.emit(Op::LocalLoad(local, index), &[ty])),
                ));
            }
            Root::Element(..) => return self.read(place),
        };
        let first = slots.start + place.offset.leaf;
        if place.moves.is_empty() || len == 0 {
            return Ok(self.completed(self.slots[first..][..len].to_vec(), &place.ty));
        }
        if let Some(choices) = self.choices(place) {
            let distance = self.distance(place, |stride| stride.leaf);
            let mut result = self.scalars(&self.slots[first..][..len])?;
            for &choice in &choices[1..] {
                let is_chosen = self.builder.compare_with(Compare::Eq, distance, choice as i128);
                for (result, value) in result.iter_mut().zip(self.scalars(&self.slots[first + choice..][..len])?) {
                    *result = self.builder.select(is_chosen, value, *result);
                }
            }
            return Ok(leaves(result));
        }
        *self.steps += slots.len();
        let whole = self.scalars(&self.slots[slots])?;
        let contents: Option<Vec<u64>> = whole.iter().map(|&value| self.builder.bits(value)).collect();
        if let (None, Some(variable)) = (&contents, variable) {
            // Lowering starts again, so this value is never used.
            self.in_memory.insert(variable);
            return Ok(self.slots[first..][..len].to_vec());
        }
        let (types, is_table): (Vec<_>, _) =
            (whole.iter().map(|&value| self.builder.ty(value)).collect(), contents.is_some());
        let memory = self.reserve(&types, contents)?;
        if !is_table {
            let ty = Type::Tuple(types.into_iter().map(Type::Scalar).collect());
            self.write_variable(&Place::new(Root::Memory(memory.clone()), ty), &leaves(whole))?;
        }
        self.read_variable(&Place { root: Root::Memory(memory), ..place.clone() })
    }

    pub(super) fn write_variable(&mut self, place: &Place, value: &[Leaf]) -> Result<()> {
        let (slots, variable) = match &place.root {
            Root::Slots { slots, variable } => (slots.clone(), *variable),
            Root::Memory(memory) => return self.store(place, memory, &self.scalars(value)?),
            Root::Element(..) => return self.write(place, value),
        };
        let first = slots.start + place.offset.leaf;
        if place.moves.is_empty() {
            (first..).zip(value).for_each(|(slot, leaf)| self.set_slot(slot, *leaf));
            return Ok(());
        }
        let value = self.scalars(value)?;
        let Some(choices) = self.choices(place) else {
            self.scalars(&self.slots[slots])?;
            let refusal = || {
                self.error("a temporary this large cannot be changed at a run-time index")
                    .help("name it with `let mut`")
            };
            let variable = variable.ok_or_else(refusal)?;
            self.in_memory.insert(variable);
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

    fn store(&mut self, place: &Place, memory: &Memory, values: &[Value]) -> Result<()> {
        // A fill repeats its item, such as the three scalars of a vector.
        let period = place.ty.repeated_part().map_or(0, |(part, _)| part.leaf_count());
        if period == 0
            || values.len() / period < LONG_FILL
            || values.chunks(period).any(|item| item != &values[..period])
        {
            for ((local, index, _), &value) in self.cells(place, memory).into_iter().zip(values) {
                self.builder.emit(Op::LocalStore(local, index, value), &[]);
            }
            return Ok(());
        }
        let last = self.builder.integer(Scalar::U32, (values.len() / period - 1) as i128);
        self.builder.open(None);
        let counter = self.builder.value(Scalar::U32);
        let item = self.index(place.clone(), counter);
        self.store(&item, memory, &values[..period])?;
        let (body, again) = (self.builder.close(), self.builder.boolean(true));
        self.builder.finish_loop(body, Some((last, counter)), again, &[]);
        Ok(())
    }
}
