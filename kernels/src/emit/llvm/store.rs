//! Stores and sums into arrays.

use super::lane_loop::Update;
use super::load::Field;
use super::shapes::{Shape, UNIFORM};
use super::text::{Reg, Ty};
use super::{Emitter, Isa};
use crate::ir::{Access, Atomic, Binary, Value};
use crate::passes::Reach;
use crate::types::Scalar;

impl Emitter<'_> {
    pub(super) fn store(&mut self, access: &Access, values: &[Value]) {
        self.prefetch(access);
        for (word, fields) in self.field_groups(access, values) {
            let words = self.element_size(access) / word.bytes();
            match self.access_shape(access) {
                UNIFORM => self.store_last_lane(access, &fields),
                Shape::Linear(stride) if words * stride as usize <= self.widest_interleave() => {
                    for (address, piece, mask) in self.pieces(access, word, &fields, words * stride as usize) {
                        self.store_piece(access, &address, &piece, mask.as_ref(), stride == 1);
                    }
                }
                _ => {
                    let task = self.lane_task(access, &fields, Update::Store);
                    self.for_each_lane(&[task]);
                }
            }
        }
    }

    /// As if the threads had stored in order.
    fn store_last_lane(&mut self, access: &Access, fields: &[Field]) {
        let (element, running) = (self.first_address(access), self.out.mask_bits(&self.running()));
        let unused = self.out.intrinsic("ctlz", &[&running, &Reg::zero(Ty::BOOL)]);
        let lane = self.out.binary("sub", &Reg::integer(Ty::I64, 63), &unused);
        for field in fields {
            let all = self.vector(field.value);
            let (value, address) = (self.out.lane(&all, &lane), self.out.offset(&element, field.offset));
            let value = self.out.for_memory(&value);
            self.out.store(&value, &address, None);
        }
    }

    /// The fields as memory holds them from the byte `start` on, with `period` words for each lane: as `period` vectors.
    pub(super) fn interleave(&mut self, word: Ty, fields: &[Field], start: usize, period: usize) -> Vec<Reg> {
        let columns = fields.iter().map(|field| {
            let value = self.vector(field.value);
            let value = self.out.for_memory(&value);
            self.out.convert("bitcast", &value, word)
        });
        let (columns, lanes): (Vec<_>, _) = (columns.collect(), self.lanes);
        let column = |index: usize| fields.iter().position(|field| field.offset == start + index * word.bytes());
        let pick = |index: usize| column(index % period).unwrap_or(0) * lanes + index / period;
        (0..period).map(|piece| self.out.gather_lanes(&columns, lanes, |lane| pick(piece * lanes + lane))).collect()
    }

    /// The vectors of a linear write, each with its address and the mask of the words that it writes.
    pub(super) fn pieces(
        &mut self,
        access: &Access,
        word: Ty,
        fields: &[Field],
        period: usize,
    ) -> Vec<(Reg, Reg, Option<Reg>)> {
        let (first, running) = (self.first_address(access), self.mask.clone());
        let is_written = |index: usize| fields.iter().any(|field| field.offset == index % period * word.bytes());
        let pieces = self.interleave(word, fields, 0, period).into_iter().enumerate().map(|(index, piece)| {
            let address = self.out.offset(&first, index * self.lanes * word.bytes());
            (address, piece, self.word_mask(running.as_ref(), period, index, is_written))
        });
        pieces.collect()
    }

    fn store_piece(&mut self, access: &Access, address: &Reg, piece: &Reg, mask: Option<&Reg>, is_dense: bool) {
        // Without AVX-512 a masked store is slow. Elements that no other thread reaches can be blended instead.
        if let Some(mask) = mask
            && is_dense
            && self.load_mask(access).is_none()
            && self.target.isa != Isa::Avx512
            && matches!(self.usage[access.array.index()].reach(), Reach::Own(_))
        {
            let earlier = self.out.load(piece.ty, address, None);
            let blended = self.out.select(mask, piece, &earlier);
            return self.out.store(&blended, address, None);
        }
        self.out.store(piece, address, mask);
    }

    pub(super) fn accumulate(&mut self, access: &Access, values: &[Value]) {
        let is_private = self.usage[access.array.index()].is_sum_only();
        let fields: Vec<_> = access
            .offsets
            .iter()
            .zip(values)
            .map(|(&offset, &value)| Field { offset: offset as usize, value })
            .collect();
        if self.combine(access, values[0]) || self.add_to_totals(access, &fields) || self.postpone(access, &fields) {
            return;
        }
        for fields in fields.chunk_by(|a, b| self.kernel.ty(a.value) == self.kernel.ty(b.value)) {
            let ty = self.kernel.ty(fields[0].value);
            let period = |stride: i64| self.element_size(access) / ty.size() * stride as usize;
            match self.access_shape(access) {
                UNIFORM if is_private && ty != Scalar::F16 => self.add_total(access, fields, ty),
                Shape::Linear(stride @ 1..) if is_private && period(stride) <= self.widest_interleave() => {
                    for (address, amounts, mask) in self.pieces(access, Ty::of(ty), fields, period(stride)) {
                        self.add_in_place(&address, &amounts, ty, mask.as_ref());
                    }
                }
                // Nothing reads such an array, so all of a block's sums can share one loop at its end.
                _ if is_private => {
                    let task = self.lane_task(access, fields, Update::Add(ty));
                    self.deferred.push(task);
                }
                _ => {
                    let task = self.lane_task(access, fields, Update::Atomic(Atomic::Add, ty));
                    self.for_each_lane(&[task]);
                }
            }
        }
    }

    /// Every lane adds to one element.
    fn add_total(&mut self, access: &Access, fields: &[Field], ty: Scalar) {
        let element = self.first_address(access);
        for field in fields {
            let all = self.vector(field.value);
            let sums = self.out.select(&self.running(), &all, &Reg::nothing(all.ty));
            let sums = self.fold_lanes(sums, ty, 1);
            let address = self.out.offset(&element, field.offset);
            self.add_in_place(&address, &sums, ty, None);
        }
    }

    pub(super) fn add_in_place(&mut self, address: &Reg, amounts: &Reg, ty: Scalar, mask: Option<&Reg>) {
        let earlier = self.out.load(amounts.ty, address, mask);
        let sums = self.out.arithmetic(Binary::Add, ty, &earlier, amounts);
        self.out.store(&sums, address, mask);
    }

    pub(super) fn atomic(&mut self, op: Atomic, access: &Access, value: Value, result: Value) {
        let ty = self.kernel.ty(value);
        let task =
            self.lane_task(access, &[Field { offset: access.offsets[0] as usize, value }], Update::Atomic(op, ty));
        // The earlier values replace the operands.
        let slot = task.first_slot();
        self.for_each_lane(&[task]);
        let earlier = self.out.in_scratch(slot);
        let earlier = self.out.load(Ty::in_memory(ty).with_lanes(self.held_type(result).lanes), &earlier, None);
        let earlier = self.out.for_register(&earlier, ty);
        self.define(result, earlier);
    }
}
