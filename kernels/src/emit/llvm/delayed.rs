//! Delays stores that the next vector loads next to, as in a red-black smoother. That load would partly overlap the
//! store, and stall until it reaches the cache. So the interior delays each such store until the next vector has
//! loaded.

use super::Emitter;
use super::access_state::LinearWrite;
use super::run_state::Delayed;
use super::text::Reg;
use crate::ir::{Access, Op};

impl LinearWrite {
    fn registers(&mut self) -> impl Iterator<Item = &mut Reg> {
        let columns = self.columns.iter_mut().map(|(_, column)| column);
        std::iter::once(&mut self.address).chain(columns).chain(&mut self.mask)
    }
}

impl Emitter<'_> {
    /// Delays the store if that pays, and emits the previous vector's store instead. Returns whether it did.
    pub(super) fn delay(&mut self, access: &Access, write: &LinearWrite) -> bool {
        let Some(run_start) = self.run_start.filter(|_| self.pays_to_delay(access)) else { return false };
        let mut write = LinearWrite { interleaved: None, ..write.clone() };
        let variables = write.registers().map(|reg| self.out.variable_from(run_start, &Reg::zero(reg.ty))).collect();
        let mut delayed = Delayed { write, variables };
        self.store_delayed(&delayed);
        delayed.write.registers().zip(&delayed.variables).for_each(|(reg, variable)| self.out.set(variable, reg));
        self.delayed.push(delayed);
        true
    }

    /// The store must be the thread's last access to the array, and no thread may wait for it.
    fn pays_to_delay(&self, access: &Access) -> bool {
        if !self.facts.usage_of(access).is_shared() {
            return false;
        }
        let mut accesses = Vec::new();
        self.kernel
            .body
            .walk(&mut |inst| accesses.extend(inst.op.access().filter(|other| other.array == access.array)));
        let indices = self.facts.indices(access.element);
        let is_beside = |other: &&Access| {
            let others = self.facts.indices(other.element);
            others != indices && others[..others.len() - 1] == indices[..indices.len() - 1]
        };
        accesses.last().is_some_and(|&last| std::ptr::eq(last, access))
            && accesses.iter().any(is_beside)
            && !self.kernel.body.any(&|op| matches!(op, Op::Loop { .. } | Op::Atomic(..)))
    }

    fn store_delayed(&mut self, delayed: &Delayed) {
        let (mut write, [done]) = (delayed.write.clone(), self.out.labels());
        write.registers().zip(&delayed.variables).for_each(|(reg, variable)| *reg = self.out.get(variable));
        let is_first = self.out.compare("eq", &write.address, &Reg::null());
        self.out.jump_if(&is_first, done);
        self.out.line(format_args!("; delayed store"));
        self.store_linear(&write);
        self.out.enter(done);
    }

    pub(super) fn finish_delayed(&mut self) {
        std::mem::take(&mut self.delayed).iter().for_each(|delayed| self.store_delayed(delayed));
    }
}
