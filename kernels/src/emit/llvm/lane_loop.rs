//! Scattered writes. Lanes may meet on an element, so their operands go to scratch memory and a loop takes them in turn.

use super::Emitter;
use super::function::memory;
use super::load::Field;
use super::text::{Reg, Ty};
use crate::ir::{Access, Atomic, Binary, ParamId, Value};
use crate::types::Scalar;

#[derive(Clone, Copy)]
pub(super) enum Update {
    Store,
    Add(Scalar),
    Atomic(Atomic, Scalar),
}

/// One access, with its operands in scratch memory.
pub(super) struct LaneTask {
    array: ParamId,
    update: Update,
    offsets: Offsets,
    shifts: Option<usize>,
    /// What a compare-exchange expects.
    expected: Option<usize>,
    runs: Vec<Run>,
}

/// Each lane's distance from the start of an array, in scratch memory.
#[derive(Clone)]
pub(super) struct Offsets {
    slot: usize,
    ty: Ty,
    /// The bytes that they count in.
    unit: usize,
}

/// Neighbouring fields that one instruction writes.
struct Run {
    offset: usize,
    ty: Ty,
    slot: usize,
}

impl LaneTask {
    pub fn first_slot(&self) -> usize {
        self.runs[0].slot
    }
}

impl Emitter<'_> {
    fn spill(&mut self, vector: &Reg) -> usize {
        let slot = self.out.scratch(vector.ty.lanes * vector.ty.bytes());
        let address = self.out.in_scratch(slot);
        self.out.store(vector, &address, None);
        slot
    }

    /// An address can scale an index by up to 8 for free. Other sizes are multiplied in, for all the lanes at once.
    pub(super) fn spill_offsets(&mut self, array: ParamId, positions: &Reg) -> Offsets {
        let key = (positions.name.clone(), self.kernel.params[array.index()].element.size());
        if let Some((_, known)) = self.spilled.iter().find(|(known, _)| *known == key) {
            return known.clone();
        }
        let offsets = if [1, 2, 4, 8].contains(&key.1) {
            Offsets { slot: self.spill(positions), ty: Ty::I32, unit: key.1 }
        } else {
            let wide = self.out.convert("zext", positions, Ty::I64);
            let bytes = self.out.binary_with("mul", &wide, key.1 as i64);
            Offsets { slot: self.spill(&bytes), ty: Ty::I64, unit: 1 }
        };
        self.spilled.push((key, offsets.clone()));
        offsets
    }

    /// Going through memory is faster than extracting the lanes, and `volatile` keeps LLVM from undoing that.
    pub(super) fn spilled_address(&mut self, array: ParamId, offsets: &Offsets, lane: &Reg) -> Reg {
        let entry = self.slot_address(offsets.slot, offsets.ty, lane);
        let offset = self.out.assign(offsets.ty, format_args!("load volatile {}, {entry}", offsets.ty));
        let offset = self.out.convert("zext", &offset, Ty::I64);
        self.out.step(&memory(array), &offset, offsets.unit)
    }

    fn spill_value(&mut self, value: Value) -> usize {
        let vector = self.vector(value);
        let vector = self.out.for_memory(&vector);
        self.spill(&vector)
    }

    /// The fields all have one size.
    pub(super) fn lane_task(&mut self, access: &Access, mut fields: &[Field], update: Update) -> LaneTask {
        let word = Ty::in_memory(self.kernel.ty(fields[0].value));
        let most = if matches!(update, Update::Atomic(..)) { 1 } else { (16 / word.bytes()).min(4) };
        let mut runs = Vec::new();
        while let Some(first) = fields.first() {
            let adjacent =
                (0..).zip(fields).take_while(|(index, field)| field.offset == first.offset + index * word.bytes());
            let (run, rest) = fields.split_at(1 << adjacent.count().min(most).ilog2());
            let pieces = self.interleave(word, run, first.offset, run.len());
            let all = self.out.concatenate(pieces);
            let ty = if run.len() == 1 { word } else { word.with_lanes(run.len()) };
            runs.push(Run { offset: first.offset, ty, slot: self.spill(&all) });
            fields = rest;
        }
        let positions = self.positions(access);
        let expected = match update {
            Update::Atomic(Atomic::CompareExchange(expected), _) => Some(self.spill_value(expected)),
            _ => None,
        };
        let shifts = access.shift.map(|shift| self.spill_value(shift));
        LaneTask {
            array: access.array,
            update,
            offsets: self.spill_offsets(access.array, &positions),
            shifts,
            expected,
            runs,
        }
    }

    /// Does every task for the first running lane, then for the next, and so on.
    pub(super) fn for_each_lane(&mut self, tasks: &[LaneTask]) {
        if tasks.is_empty() {
            return;
        }
        let bits = self.mask.clone().map(|mask| self.out.mask_bits(&mask));
        let (state, [top]) = (self.out.variable(bits.as_ref().unwrap_or(&Reg::zero(Ty::I64))), self.out.labels());
        self.out.enter(top);
        // The state is the lanes that are left, or simply a count if all of them run.
        let current = self.out.get(&state);
        let lane = if bits.is_some() {
            self.out.intrinsic("cttz", &[&current, &Reg::zero(Ty::BOOL)])
        } else {
            current.clone()
        };
        tasks.iter().for_each(|task| self.one_lane(task, &lane));
        let (next, end) = if bits.is_some() {
            let below = self.out.binary_with("sub", &current, 1);
            (self.out.binary("and", &current, &below), 0)
        } else {
            (self.out.binary_with("add", &current, 1), self.lanes as i64)
        };
        self.out.set(&state, &next);
        let has_more = self.out.compare_with("ne", &next, end);
        self.out.jump_if(&has_more, top);
    }

    fn slot_address(&mut self, slot: usize, ty: Ty, lane: &Reg) -> Reg {
        let start = self.out.in_scratch(slot);
        self.out.step(&start, lane, ty.bytes() * ty.lanes.max(1))
    }

    fn unspill(&mut self, slot: usize, ty: Ty, lane: &Reg) -> Reg {
        let address = self.slot_address(slot, ty, lane);
        self.out.load(ty, &address, None)
    }

    fn one_lane(&mut self, task: &LaneTask, lane: &Reg) {
        let mut element = self.spilled_address(task.array, &task.offsets, lane);
        if let Some(shifts) = task.shifts {
            let shift = self.unspill(shifts, Ty::I32, lane);
            element = self.out.step(&element, &shift, 1);
        }
        for run in &task.runs {
            let (address, operand) = (self.out.offset(&element, run.offset), self.unspill(run.slot, run.ty, lane));
            match task.update {
                Update::Store => self.out.store(&operand, &address, None),
                Update::Add(ty) => self.add_in_place(&address, &operand, ty, None),
                Update::Atomic(Atomic::Bitwise(op), ty) => self.update_bits(op, ty, &address, &operand),
                Update::Atomic(op, ty) => {
                    let expected = task.expected.map(|slot| self.unspill(slot, run.ty, lane));
                    let earlier = self.indivisibly(op, ty, &address, &operand, expected);
                    let result = self.slot_address(run.slot, run.ty, lane);
                    self.out.store(&earlier, &result, None);
                }
            }
        }
    }

    /// Flags are often set already, and reading one does not take its cache line from the other cores.
    fn update_bits(&mut self, op: Binary, ty: Scalar, address: &Reg, operand: &Reg) {
        let align = ty.size();
        let seen =
            self.out.assign(operand.ty, format_args!("load atomic {}, {address} monotonic, align {align}", operand.ty));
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

    /// Returns the earlier bits.
    fn indivisibly(&mut self, op: Atomic, ty: Scalar, address: &Reg, operand: &Reg, expected: Option<Reg>) -> Reg {
        let (word, align) = (Ty::integer(operand.ty.bits()), ty.size());
        let bits = self.out.convert("bitcast", operand, word);
        let (binary, instruction) = match (op, expected) {
            (_, Some(expected)) => {
                let expected = self.out.convert("bitcast", &expected, word);
                return self.compare_exchange(address, &expected, &bits);
            }
            (Atomic::Add, _) => (Binary::Add, "add"),
            (Atomic::Min, _) => (Binary::Min, if ty.is_signed() { "min" } else { "umin" }),
            (Atomic::Max, _) => (Binary::Max, if ty.is_signed() { "max" } else { "umax" }),
            _ => (Binary::Or, "xchg"),
        };
        if !ty.is_float() || op == Atomic::Exchange {
            return self
                .out
                .assign(word, format_args!("atomicrmw {instruction} {address}, {bits} monotonic, align {align}"));
        }
        let first = self.out.assign(word, format_args!("load atomic {word}, {address} monotonic, align {align}"));
        let (seen, [retry]) = (self.out.variable(&first), self.out.labels());
        self.out.enter(retry);
        let expected = self.out.get(&seen);
        let earlier = self.out.convert("bitcast", &expected, operand.ty);
        let new = self.out.arithmetic(binary, ty, &earlier, operand);
        let new = self.out.convert("bitcast", &new, word);
        let found = self.compare_exchange(address, &expected, &new);
        self.out.set(&seen, &found);
        let has_changed = self.out.compare("ne", &found, &expected);
        self.out.jump_if(&has_changed, retry);
        found
    }

    fn compare_exchange(&mut self, address: &Reg, expected: &Reg, new: &Reg) -> Reg {
        let (word, align) = (new.ty, new.ty.bytes());
        let pair = self
            .out
            .assign(word, format_args!("cmpxchg {address}, {expected}, {new} monotonic monotonic, align {align}"));
        self.out.assign(word, format_args!("extractvalue {{ {word}, i1 }} {}, 0", pair.name))
    }
}
