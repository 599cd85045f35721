//! Atomic operations. Each is slow and takes its cache line from the other cores. So those that would change nothing
//! are skipped, and a vector's updates of one element are combined into one.

use super::Emitter;
use super::access_state::{Field, Update};
use super::arithmetic::identity;
use super::text::{Reg, Ty};
use super::uniformity::UNIFORM;
use crate::ir::{Access, Atomic, Binary, Value};
use crate::types::Scalar;

impl Emitter<'_> {
    pub(super) fn atomic(&mut self, op: Atomic, access: &Access, value: Value, result: Value) {
        let ty = self.kernel.ty(value);
        let field = Field { offset: access.offsets[0] as usize, value };
        let is_shared_by_lanes = self.lanes > 1 && self.access_uniformity(access) == UNIFORM && ty.size() >= 4;
        let earlier = match op {
            Atomic::Min | Atomic::Max if is_shared_by_lanes => {
                if self.add_to_totals(op, access, &[field]) {
                    return;
                }
                self.extreme_of_lanes(op, access, field, self.facts.uses(result) > 0)
            }
            Atomic::Add if is_shared_by_lanes && ty.is_integer() => self.count_lanes(access, field),
            _ => self.lane_by_lane(op, access, field),
        };
        let earlier =
            if self.held_type(result).lanes == 0 { self.out.lane(&earlier, &Reg::zero(Ty::I32)) } else { earlier };
        self.define(result, earlier);
    }

    fn field_address(&mut self, access: &Access, field: Field) -> Reg {
        let element = self.first_address(access);
        self.out.offset(&element, field.offset)
    }

    /// Performs the operation one lane at a time, and returns the previous values.
    fn lane_by_lane(&mut self, op: Atomic, access: &Access, field: Field) -> Reg {
        let ty = self.kernel.ty(field.value);
        let task = self.lane_task(access, &[field], Update::Atomic(op, ty));
        // The previous values overwrite the operands in scratch memory.
        let slot = task.first_slot();
        self.for_each_lane(&[task]);
        let earlier = self.out.in_scratch(slot);
        let earlier = self.out.load(Ty::in_memory(ty).with_lanes(self.lanes), &earlier, None);
        self.out.for_register(&earlier, ty)
    }

    /// An atomic minimum or maximum of all the lanes into one element. It tests first, since most vectors hold no new
    /// extreme.
    fn extreme_of_lanes(&mut self, op: Atomic, access: &Access, field: Field, is_used: bool) -> Reg {
        let ty = self.kernel.ty(field.value);
        let combination = if op == Atomic::Min { Binary::Min } else { Binary::Max };
        let address = self.field_address(access, field);
        let operands = self.vector(field.value);
        let seen = self.load_atomic(Ty::of(ty), &address);
        let seen = self.out.splat(&seen, self.lanes);
        let wanted = self.out.arithmetic(combination, ty, &seen, &operands);
        let [before, after] = [&seen, &wanted].map(|all| self.out.convert("bitcast", all, Ty::integer(all.ty.bits())));
        let changes = self.out.compare("ne", &before, &after);
        let stays = self.in_none(&changes);
        let update = |this: &mut Self| {
            if is_used {
                return vec![this.lane_by_lane(op, access, field)];
            }
            let operands = this.out.select(&this.running(), &operands, &identity(combination, ty, this.lanes));
            let extreme = this.out.fold(combination, ty, operands);
            this.scalar_atomic(op, ty, &address, &extreme, None);
            vec![seen.clone()]
        };
        self.either_way(&stays, |_| vec![seen.clone()], update).remove(0)
    }

    /// Adds the integers of all the lanes with one atomic. Each lane gets the value that it would have seen if they had
    /// run in order.
    fn count_lanes(&mut self, access: &Access, field: Field) -> Reg {
        let lanes = self.lanes;
        let address = self.field_address(access, field);
        let operands = self.vector(field.value);
        let none = Reg::zero(operands.ty);
        let amounts = self.out.select(&self.running(), &operands, &none);
        let mut so_far = amounts.clone();
        for distance in (0..lanes.ilog2()).map(|step| 1 << step) {
            let before = self.out.shuffle_two(&none, &so_far, |lane| lanes + lane - distance);
            so_far = self.out.binary("add", &so_far, &before);
        }
        let total = self.out.lane(&so_far, &Reg::integer(Ty::I32, lanes as i64 - 1));
        let start = self.scalar_atomic(Atomic::Add, self.kernel.ty(field.value), &address, &total, None);
        let starts = self.out.splat(&start, lanes);
        let ahead = self.out.binary("sub", &so_far, &amounts);
        self.out.binary("add", &starts, &ahead)
    }

    fn load_atomic(&mut self, ty: Ty, address: &Reg) -> Reg {
        self.out.assign(ty, format_args!("load atomic {ty}, {address} monotonic, align {}", ty.bytes()))
    }

    /// An atomic bitwise update. It tests first, since flags are often set already.
    pub(super) fn update_bits(&mut self, op: Binary, ty: Scalar, address: &Reg, operand: &Reg) {
        let align = ty.size();
        let seen = self.load_atomic(operand.ty, address);
        let wanted = self.out.arithmetic(op, ty, &seen, operand);
        let stays = self.out.compare("eq", &wanted, &seen);
        let [done] = self.out.labels();
        self.out.jump_if(&stays, done);
        let instruction = match op {
            Binary::And => "and",
            Binary::Or => "or",
            _ => "xor",
        };
        self.out
            .assign(operand.ty, format_args!("atomicrmw {instruction} {address}, {operand} monotonic, align {align}"));
        self.out.enter(done);
    }

    /// Emits one atomic operation on a scalar, and returns the previous bits.
    pub(super) fn scalar_atomic(
        &mut self,
        op: Atomic,
        ty: Scalar,
        address: &Reg,
        operand: &Reg,
        expected: Option<Reg>,
    ) -> Reg {
        let word = Ty::integer(operand.ty.bits());
        let align = ty.size();
        let bits = self.out.convert("bitcast", operand, word);
        if let Some(expected) = expected {
            let expected = self.out.convert("bitcast", &expected, word);
            return self.compare_exchange(address, &expected, &bits);
        }
        let combination = op.combination().filter(|_| op != Atomic::Add || ty.is_float());
        let Some(combination) = combination else {
            let instruction = if op == Atomic::Add { "add" } else { "xchg" };
            return self
                .out
                .assign(word, format_args!("atomicrmw {instruction} {address}, {bits} monotonic, align {align}"));
        };
        let first = self.load_atomic(word, address);
        let (seen, [retry, done]) = (self.out.variable(&first), self.out.labels());
        self.out.enter(retry);
        let expected = self.out.get(&seen);
        let earlier = self.out.convert("bitcast", &expected, operand.ty);
        let new = self.out.arithmetic(combination, ty, &earlier, operand);
        let new = self.out.convert("bitcast", &new, word);
        let stays = self.out.compare("eq", &new, &expected);
        self.out.jump_if(&stays, done);
        let found = self.compare_exchange(address, &expected, &new);
        self.out.set(&seen, &found);
        let has_changed = self.out.compare("ne", &found, &expected);
        self.out.jump_if(&has_changed, retry);
        self.out.enter(done);
        expected
    }

    fn compare_exchange(&mut self, address: &Reg, expected: &Reg, new: &Reg) -> Reg {
        let word = new.ty;
        let align = new.ty.bytes();
        let pair = self
            .out
            .assign(word, format_args!("cmpxchg {address}, {expected}, {new} monotonic monotonic, align {align}"));
        self.out.assign(word, format_args!("extractvalue {{ {word}, i1 }} {}, 0", pair.name))
    }
}
