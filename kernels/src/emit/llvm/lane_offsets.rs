//! The offset of each lane's element, for code that takes the lanes one by one.
//!
//! Reading an offset from memory is faster than extracting it from a vector. Indices that came from an array are read
//! from that array again, so that the processor can start on the elements without waiting for any vector instruction.

use super::Emitter;
use super::access_state::{Field, IndexList, LaneOffsets};
use super::parameters::dim;
use super::text::{Reg, Ty};
use super::uniformity::Uniformity;
use crate::ir::Access;

impl Emitter<'_> {
    /// Records a loaded field that can be read again from its array, in all the lanes, with the same values that were
    /// checked.
    pub(super) fn note_index_list(&mut self, access: &Access, field: &Field, loaded: &Reg) {
        let Uniformity::Linear(stride) = self.access_uniformity(access) else { return };
        // Not even an unwritten `&mut` counts: Python lends those in place, where its other threads can reach them.
        let is_constant = !self.kernel.params[access.array.index()].mutable;
        let is_whole = loaded.ty.lanes > 1 && self.cells.is_none() && self.load_mask(access).is_none();
        if is_constant && is_whole && loaded.ty.element() == Ty::I32 {
            let element = self.first_address(access);
            let first = self.out.offset(&element, field.offset);
            let stride = stride * self.element_size(access) as i64;
            self.index_lists.insert(loaded.name.clone(), IndexList { first, ty: Ty::I32, stride });
        }
    }

    pub(super) fn spill(&mut self, vector: &Reg) -> usize {
        let slot = self.out.scratch(vector.ty.lanes * vector.ty.bytes());
        let address = self.out.in_scratch(slot);
        self.out.store(vector, &address, None);
        slot
    }

    /// An inactive lane gets an element that exists: one between the origin and the end of an active lane's row.
    pub(super) fn lane_offsets(&mut self, access: &Access, mask: Option<Reg>) -> LaneOffsets {
        let positions = self.positions(access);
        let size = self.element_size(access);
        let is_one_element = access.shift.is_none() && self.span(access) == size;
        if let Some(list) = self.index_lists.get(&positions.name).filter(|_| mask.is_none() || is_one_element).cloned()
        {
            let last_axis = self.facts.indices(access.element).len() - 1;
            let most = mask.map(|_| self.out.binary_with("sub", &dim(access.array, last_axis), 1));
            return LaneOffsets { list, most, unit: size };
        }
        let key = (positions.name.clone(), mask.as_ref().map(|mask| mask.name.clone()), size);
        if let Some((_, known)) = self.spilled.iter().find(|(known, _)| *known == key) {
            return known.clone();
        }
        let offsets = self.spill_offsets(positions, mask, size);
        self.spilled.push((key, offsets.clone()));
        offsets
    }

    /// These offsets, for when the active lanes' positions are known to be below a bound. The inactive lanes' are then
    /// below it too.
    pub(super) fn offsets_below(&mut self, offsets: &LaneOffsets, bound: &Reg) -> LaneOffsets {
        let most = offsets.most.as_ref().map(|most| {
            let highest = self.out.binary_with("sub", bound, 1);
            self.out.intrinsic("umin", &[most, &highest])
        });
        LaneOffsets { most, ..offsets.clone() }
    }

    /// An address can scale an index by up to 8 for free. Other sizes are multiplied in, for all the lanes at once.
    fn spill_offsets(&mut self, mut offsets: Reg, mask: Option<Reg>, size: usize) -> LaneOffsets {
        if let Some(mask) = mask {
            offsets = self.out.select(&mask, &offsets, &Reg::zero(offsets.ty));
        }
        let unit = if [1, 2, 4, 8].contains(&size) { size } else { 1 };
        if unit != size {
            let wide = self.out.convert("zext", &offsets, Ty::I64);
            offsets = self.out.binary_with("mul", &wide, size as i64);
        }
        let slot = self.spill(&offsets);
        let ty = offsets.ty.element();
        LaneOffsets {
            list: IndexList { first: self.out.in_scratch(slot), ty, stride: ty.bytes() as i64 },
            most: None,
            unit,
        }
    }

    /// `volatile` keeps LLVM from turning the load back into an extraction from the vector.
    pub(super) fn lane_offset(&mut self, offsets: &LaneOffsets, lane: &Reg) -> Reg {
        let IndexList { first, ty, stride } = &offsets.list;
        let distance = self.out.binary_with("mul", lane, *stride);
        let entry = self.out.step(first, &distance, 1);
        let mut offset = self.out.assign(*ty, format_args!("load volatile {ty}, {entry}, align 1"));
        if let Some(most) = &offsets.most {
            offset = self.out.intrinsic("umin", &[&offset, most]);
        }
        self.out.convert("zext", &offset, Ty::I64)
    }
}
