//! Sums that every thread makes to one element, as the adjoint of a parameter does. The interior keeps each in a register,
//! and adds up its lanes once after the run, and not for every vector.

use super::Emitter;
use super::load::Field;
use super::shapes::UNIFORM;
use super::text::{Reg, Ty, Variable};
use crate::ir::{Access, Binary, Op};
use crate::types::Scalar;

/// More would take the registers that the kernel needs.
const MOST_TOTALS: usize = 4;

/// One scalar of such a sum.
pub(super) struct Total {
    access: *const Access,
    offset: usize,
    scalar: Scalar,
    address: Reg,
    lanes: usize,
    sums: Variable,
}

impl Emitter<'_> {
    /// Chooses the sums to keep in registers, from those outside every branch and loop.
    pub(super) fn start_totals(&mut self) {
        for inst in &self.kernel.body.insts {
            let Op::Accumulate(access, values) = &inst.op else { continue };
            let is_fit = self.usage[access.array.index()].is_sum_only()
                && self.shapes.is_hoisted(access.element)
                && access.shift.is_none()
                && self.access_shape(access) == UNIFORM
                && values.iter().all(|&value| self.kernel.ty(value).size() >= 4);
            if !is_fit || self.totals.len() + values.len() > MOST_TOTALS {
                continue;
            }
            let element = self.first_address(access);
            for (&offset, &value) in access.offsets.iter().zip(values) {
                let scalar = self.kernel.ty(value);
                let lanes = self.lanes.min(self.target.lanes * 4 / scalar.size());
                let sums = self.out.variable(&Reg::nothing(Ty::of(scalar).with_lanes(lanes)));
                let address = self.out.offset(&element, offset as usize);
                self.totals.push(Total { access, offset: offset as usize, scalar, address, lanes, sums });
            }
        }
    }

    /// Takes a vector's amounts, if the sum is one of those chosen.
    pub(super) fn add_to_totals(&mut self, access: &Access, fields: &[Field]) -> bool {
        for field in fields {
            let is_its = |total: &Total| std::ptr::eq(total.access, access) && total.offset == field.offset;
            let Some(position) = self.totals.iter().position(is_its) else { return false };
            let Total { scalar, lanes, .. } = self.totals[position];
            let amounts = self.vector(field.value);
            let amounts = self.fold_lanes(amounts, scalar, lanes);
            let earlier = self.out.get(&self.totals[position].sums);
            let sums = self.out.arithmetic(Binary::Add, scalar, &earlier, &amounts);
            self.out.set(&self.totals[position].sums, &sums);
        }
        true
    }

    pub(super) fn finish_totals(&mut self) {
        for Total { scalar, address, sums, .. } in std::mem::take(&mut self.totals) {
            let sums = self.out.get(&sums);
            let total = self.fold_lanes(sums, scalar, 1);
            self.add_in_place(&address, &total, scalar, None);
        }
    }

    /// Adds a vector's halves until that many lanes are left.
    pub(super) fn fold_lanes(&mut self, mut sums: Reg, scalar: Scalar, lanes: usize) -> Reg {
        while sums.ty.lanes > lanes {
            let half = sums.ty.lanes / 2;
            let halves = [0, half].map(|first| self.out.shuffle(&sums, half, |lane| first + lane));
            sums = self.out.arithmetic(Binary::Add, scalar, &halves[0], &halves[1]);
        }
        sums
    }
}
