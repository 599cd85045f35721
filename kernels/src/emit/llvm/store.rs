//! Stores and sums into arrays.

use super::access_state::{Column, Field, LinearWrite, Update};
use super::text::{Reg, Ty};
use super::uniformity::{UNIFORM, Uniformity};
use super::{Emitter, Isa};
use crate::ir::{Access, Atomic, Binary, Value};
use crate::types::Scalar;

impl Emitter<'_> {
    pub(super) fn store(&mut self, access: &Access, values: &[Value]) {
        self.prefetch(access);
        for (word, fields) in self.field_groups(access, values) {
            match self.access_uniformity(access) {
                UNIFORM => self.store_last_lane(access, &fields),
                Uniformity::Linear(stride) if self.period(access, word, stride).is_some() => {
                    let write = self.linear_write(access, word, &fields, stride);
                    if !self.delay(access, &write) {
                        self.store_linear(&write);
                    }
                }
                _ => {
                    let task = self.lane_task(access, &fields, Update::Store);
                    self.for_each_lane(&[task]);
                }
            }
        }
    }

    /// All lanes store to one element, so only the last active lane's value is written, as if the threads had run in
    /// order.
    fn store_last_lane(&mut self, access: &Access, fields: &[Field]) {
        let element = self.first_address(access);
        let running = self.out.mask_bits(&self.running());
        let unused = self.out.intrinsic("ctlz", &[&running, &Reg::zero(Ty::BOOL)]);
        let lane = self.out.binary("sub", &Reg::integer(Ty::I64, 63), &unused);
        for field in fields {
            let value = if self.uniformity(field.value) == UNIFORM {
                self.held(field.value)
            } else {
                let all = self.vector(field.value);
                self.out.lane(&all, &lane)
            };
            let value = self.out.for_memory(&value);
            let address = self.out.offset(&element, field.offset);
            self.out.store(&value, &address, None);
        }
    }

    pub(super) fn columns(&mut self, word: Ty, fields: &[Field]) -> Vec<Column> {
        let columns = fields.iter().map(|field| {
            let value = self.vector(field.value);
            let value = self.out.for_memory(&value);
            (field.offset, self.out.convert("bitcast", &value, word))
        });
        columns.collect()
    }

    /// Interleaves the columns into `period` vectors in their memory layout, starting at the byte `start`, with
    /// `period` words for each lane.
    pub(super) fn interleave(&mut self, columns: &[Column], start: usize, period: usize) -> Vec<Reg> {
        let lanes = self.lanes;
        let size = columns[0].1.ty.bytes();
        let vectors: Vec<_> = columns.iter().map(|(_, vector)| vector.clone()).collect();
        let column = |index: usize| columns.iter().position(|(offset, _)| *offset == start + index * size);
        let pick = |index: usize| column(index % period).unwrap_or(0) * lanes + index / period;
        (0..period).map(|piece| self.out.gather_lanes(&vectors, lanes, |lane| pick(piece * lanes + lane))).collect()
    }

    pub(super) fn linear_write(&mut self, access: &Access, word: Ty, fields: &[Field], stride: i64) -> LinearWrite {
        let period = self.element_size(access) / word.bytes() * stride.unsigned_abs() as usize;
        let is_own = self.facts.has_own_writes[access.array.index()];
        let mut write = LinearWrite {
            address: self.lowest_address(access, stride),
            columns: self.columns(word, fields),
            mask: self.mask.clone(),
            period,
            may_blend: is_own && stride.abs() == 1 && self.load_mask(access).is_none(),
            interleaved: self.interleaved.pieces_of(fields, period).filter(|_| stride > 0),
        };
        if stride < 0 {
            for vector in write.columns.iter_mut().map(|(_, vector)| vector).chain(&mut write.mask) {
                *vector = self.out.reverse(vector);
            }
        }
        write
    }

    /// The vectors of a write, each with its address and the mask of the words that it writes.
    pub(super) fn pieces(&mut self, write: &LinearWrite) -> Vec<(Reg, Reg, Option<Reg>)> {
        let LinearWrite { address, columns, mask, period, .. } = write;
        let size = columns[0].1.ty.bytes();
        let is_written = |index: usize| columns.iter().any(|(offset, _)| *offset == index % period * size);
        let pieces = write.interleaved.clone().unwrap_or_else(|| self.interleave(columns, 0, *period));
        let pieces = pieces.into_iter().enumerate().map(|(index, piece)| {
            let address = self.out.offset(address, index * self.lanes * size);
            (address, piece, self.word_mask(mask.as_ref(), *period, index, is_written))
        });
        pieces.collect()
    }

    /// Without AVX-512 a masked store is slow, so it is avoided in three ways: by blending, by storing each lane, or by
    /// testing for a full mask.
    pub(super) fn store_linear(&mut self, write: &LinearWrite) {
        let has_gaps = write.columns.len() < write.period;
        match &write.mask {
            _ if self.target.isa == Isa::Avx512 => self.store_pieces(write, false),
            _ if write.may_blend => self.store_pieces(write, true),
            None if has_gaps => self.store_each_lane(write),
            None => self.store_pieces(write, false),
            Some(mask) => {
                let bits = self.out.mask_bits(mask);
                let unmasked = LinearWrite { mask: None, ..write.clone() };
                let is_full = self.out.compare_with("eq", &bits, (u64::MAX >> (64 - self.lanes)) as i64);
                let whole = |this: &mut Self| {
                    this.store_linear(&unmasked);
                    Vec::new()
                };
                self.either_way(&is_full, whole, |this| {
                    this.store_pieces(write, false);
                    Vec::new()
                });
            }
        }
    }

    fn store_pieces(&mut self, write: &LinearWrite, blends: bool) {
        for (address, mut piece, mut mask) in self.pieces(write) {
            if let Some(mask) = mask.take_if(|_| blends) {
                let earlier = self.out.load(piece.ty, &address, None);
                // Without the freeze, LLVM would turn this back into a masked store.
                let earlier = self.out.assign(earlier.ty, format_args!("freeze {earlier}"));
                piece = self.out.select(&mask, &piece, &earlier);
            }
            self.out.store(&piece, &address, mask.as_ref());
        }
    }

    fn store_each_lane(&mut self, write: &LinearWrite) {
        for lane in 0..self.lanes {
            for (offset, column) in &write.columns {
                let address = self.out.offset(&write.address, lane * write.period * column.ty.bytes() + offset);
                let value = self.out.lane(column, &Reg::integer(Ty::I32, lane as i64));
                self.out.store(&value, &address, None);
            }
        }
    }

    pub(super) fn accumulate(&mut self, access: &Access, values: &[Value]) {
        let is_private = self.facts.usage_of(access).is_sum_only();
        let fields: Vec<_> = access
            .offsets
            .iter()
            .zip(values)
            .map(|(&offset, &value)| Field { offset: offset as usize, value })
            .collect();
        if self.combine(access, values[0])
            || self.add_to_totals(Atomic::Add, access, &fields)
            || self.postpone(access, &fields)
        {
            return;
        }
        for fields in fields.chunk_by(|a, b| self.kernel.ty(a.value) == self.kernel.ty(b.value)) {
            let ty = self.kernel.ty(fields[0].value);
            match self.access_uniformity(access) {
                UNIFORM if is_private && ty != Scalar::F16 => self.add_total(access, fields, ty),
                Uniformity::Linear(stride) if is_private && self.period(access, Ty::of(ty), stride).is_some() => {
                    let write = self.linear_write(access, Ty::of(ty), fields, stride);
                    for (address, amounts, mask) in self.pieces(&write) {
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
            let amounts = self.out.select(&self.running(), &all, &Reg::additive_identity(all.ty));
            let total = self.out.fold(Binary::Add, ty, amounts);
            let address = self.out.offset(&element, field.offset);
            self.add_in_place(&address, &total, ty, None);
        }
    }

    pub(super) fn add_in_place(&mut self, address: &Reg, amounts: &Reg, ty: Scalar, mask: Option<&Reg>) {
        let earlier = self.out.load(amounts.ty, address, mask);
        let sums = self.out.arithmetic(Binary::Add, ty, &earlier, amounts);
        self.out.store(&sums, address, mask);
    }
}
