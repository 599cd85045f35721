//! Scattered writes. Several lanes may write the same element, so their operands go to scratch memory, and a loop
//! writes them one lane at a time.

use super::Emitter;
use super::access_state::{Field, LaneTask, Run, Update};
use super::text::{Reg, Ty};
use super::uniformity::UNIFORM;
use crate::ir::{Access, Atomic, Value};

impl Emitter<'_> {
    fn spill_value(&mut self, value: Value) -> usize {
        let vector = self.vector(value);
        let vector = self.out.for_memory(&vector);
        self.spill(&vector)
    }

    /// The fields must all have the same size.
    pub(super) fn lane_task(&mut self, access: &Access, mut fields: &[Field], update: Update) -> LaneTask {
        let word = Ty::in_memory(self.kernel.ty(fields[0].value));
        let most = if matches!(update, Update::Atomic(..)) { 1 } else { (16 / word.bytes()).min(4) };
        let mut runs = Vec::new();
        while let Some(first) = fields.first() {
            let adjacent =
                (0..).zip(fields).take_while(|(index, field)| field.offset == first.offset + index * word.bytes());
            let (run, rest) = fields.split_at(1 << adjacent.count().min(most).ilog2());
            let columns = self.columns(word, run);
            let pieces = self.interleave(&columns, first.offset, run.len());
            let all = self.out.concatenate(pieces);
            let ty = if run.len() == 1 { word } else { word.with_lanes(run.len()) };
            runs.push(Run { offset: first.offset, ty, slot: self.spill(&all) });
            fields = rest;
        }
        let expected = match update {
            Update::Atomic(Atomic::CompareExchange(expected), _) => Some(self.spill_value(expected)),
            _ => None,
        };
        let shift = access.shift.filter(|&shift| self.uniformity(shift) != UNIFORM);
        let shifts = shift.map(|shift| self.spill_value(shift));
        let offsets = self.lane_offsets(access, self.load_mask(access));
        LaneTask { origin: self.origin(access), update, offsets, shifts, expected, runs }
    }

    /// Does every task for the first active lane, then for the next, and so on.
    pub(super) fn for_each_lane(&mut self, tasks: &[LaneTask]) {
        if tasks.is_empty() {
            return;
        }
        let bits = self.mask.clone().map(|mask| self.out.mask_bits(&mask));
        let (state, [top]) = (self.out.variable(bits.as_ref().unwrap_or(&Reg::zero(Ty::I64))), self.out.labels());
        self.out.enter(top);
        // The state is a mask of the lanes that are left, or simply a count if all are active.
        let current = self.out.get(&state);
        let lane = if bits.is_some() {
            self.out.intrinsic("cttz", &[&current, &Reg::zero(Ty::BOOL)])
        } else {
            current.clone()
        };
        for sharing in tasks.chunk_by(|a, b| a.offsets.are_same(&b.offsets)) {
            let offset = self.lane_offset(&sharing[0].offsets, &lane);
            sharing.iter().for_each(|task| self.one_lane(task, &lane, &offset));
        }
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

    pub(super) fn slot_address(&mut self, slot: usize, ty: Ty, lane: &Reg) -> Reg {
        let start = self.out.in_scratch(slot);
        self.out.step(&start, lane, ty.bytes() * ty.lanes.max(1))
    }

    fn unspill(&mut self, slot: usize, ty: Ty, lane: &Reg) -> Reg {
        let address = self.slot_address(slot, ty, lane);
        self.out.load(ty, &address, None)
    }

    fn one_lane(&mut self, task: &LaneTask, lane: &Reg, offset: &Reg) {
        let mut element = self.out.step(&task.origin, offset, task.offsets.unit);
        if let Some(shifts) = task.shifts {
            let shift = self.unspill(shifts, Ty::I32, lane);
            element = self.out.step(&element, &shift, 1);
        }
        for run in &task.runs {
            let address = self.out.offset(&element, run.offset);
            let operand = self.unspill(run.slot, run.ty, lane);
            match task.update {
                Update::Store => self.out.store(&operand, &address, None),
                Update::Add(ty) => self.add_in_place(&address, &operand, ty, None),
                Update::Atomic(Atomic::Bitwise(op), ty) => self.update_bits(op, ty, &address, &operand),
                Update::Atomic(op, ty) => {
                    let expected = task.expected.map(|slot| self.unspill(slot, run.ty, lane));
                    let earlier = self.scalar_atomic(op, ty, &address, &operand, expected);
                    let result = self.slot_address(run.slot, run.ty, lane);
                    self.out.store(&earlier, &result, None);
                }
            }
        }
    }
}
