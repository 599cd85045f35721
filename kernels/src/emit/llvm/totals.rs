//! Sums, minima and maxima that all threads make into one element. The interior keeps each in a register, and combines
//! its lanes once after the run, instead of for every vector.

use super::Emitter;
use super::access_state::Field;
use super::arithmetic::identity;
use super::run_state::Total;
use super::text::{Reg, Ty};
use super::uniformity::UNIFORM;
use crate::ir::{Access, Atomic, Op};

/// More would take the registers that the kernel needs.
const MOST_TOTALS: usize = 4;

impl Emitter<'_> {
    /// Accumulates a vector's operands in a register, if the update can be deferred and there is room. Returns whether
    /// it did.
    pub(super) fn add_to_totals(&mut self, op: Atomic, access: &Access, fields: &[Field]) -> bool {
        let Some((run_start, combination)) = self.run_start.zip(op.combination()) else { return false };
        let is_its = |total: &Total| std::ptr::eq(total.access, access);
        if !self.totals.iter().any(is_its) {
            if !self.can_wait(op, access, fields) || self.totals.len() + fields.len() > MOST_TOTALS {
                return false;
            }
            for &Field { offset, value } in fields {
                let scalar = self.kernel.ty(value);
                let lanes = self.lanes.min(self.target.lanes * 4 / scalar.size());
                let so_far = self.out.variable_from(run_start, &identity(combination, scalar, lanes));
                let address = self.out.variable_from(run_start, &Reg::null());
                self.totals.push(Total { access, offset, op, scalar, address, lanes, so_far });
            }
        }
        let element = self.first_address(access);
        for field in fields {
            let all = self.vector(field.value);
            let running = self.running();
            for total in self.totals.iter().filter(|total| is_its(total) && total.offset == field.offset) {
                let operands = self.out.select(&running, &all, &identity(combination, total.scalar, self.lanes));
                let operands = self.out.fold_lanes(combination, total.scalar, operands, total.lanes);
                let earlier = self.out.get(&total.so_far);
                let so_far = self.out.arithmetic(combination, total.scalar, &earlier, &operands);
                self.out.set(&total.so_far, &so_far);
                let address = self.out.offset(&element, field.offset);
                self.out.set(&total.address, &address);
            }
        }
        true
    }

    /// Whether the element is the same for the whole run, and no thread can observe when it is updated.
    fn can_wait(&self, op: Atomic, access: &Access, fields: &[Field]) -> bool {
        let mut is_observed = false;
        self.kernel.body.walk(&mut |inst| {
            is_observed |= match &inst.op {
                other if other.access().is_none_or(|other| other.array != access.array) => false,
                Op::Accumulate(..) => op != Atomic::Add,
                Op::Atomic(other, ..) => op == Atomic::Add || *other != op || self.facts.uses(inst.results[0]) > 0,
                _ => true,
            }
        });
        !is_observed
            && self.starts.contains_key(&access.element)
            && access.shift.is_none()
            && self.access_uniformity(access) == UNIFORM
            && fields.iter().all(|field| self.kernel.ty(field.value).size() >= 4)
    }

    pub(super) fn finish_totals(&mut self) {
        for Total { op, scalar, address, so_far, .. } in std::mem::take(&mut self.totals) {
            let (address, [done]) = (self.out.get(&address), self.out.labels());
            let is_unused = self.out.compare("eq", &address, &Reg::null());
            self.out.jump_if(&is_unused, done);
            let so_far = self.out.get(&so_far);
            let total = op.combination().map_or(Reg::zero(Ty::of(scalar)), |op| self.out.fold(op, scalar, so_far));
            if op == Atomic::Add {
                self.add_in_place(&address, &total, scalar, None);
            } else {
                self.scalar_atomic(op, scalar, &address, &total, None);
            }
            self.out.enter(done);
        }
    }
}
