//! Caches values that depend only on the column. They are the same in every row, so the first row saves them in scratch
//! memory for the others. Clamps and wraps along the row, and the length of the interior, are then computed once.

use super::Emitter;
use super::assumptions::Horizon;
use super::facts::Facts;
use super::hoist::Hoisting;
use super::text::{Label, Reg, Ty, Variable, Writer};
use super::uniformity::Uniformity;
use crate::ir::Value;

/// The number of cache entries, one for each of a row's runs and vectors. Later ones evict earlier ones.
const PLACES: usize = 8;

pub(super) struct Columns {
    axis: u8,
    /// For the interior and for the general body: the column that each cache entry holds.
    tags: [usize; 2],
    place: Variable,
}

impl Columns {
    pub fn new(axis: u8, out: &mut Writer) -> Columns {
        let tags = [0, 1].map(|_| {
            let slot = out.scratch(4 * PLACES);
            let address = out.in_scratch(slot);
            out.store(&Reg::integer(Ty::I32.with_lanes(PLACES), -1), &address, None);
            slot
        });
        Columns { axis, tags, place: out.variable(&Reg::zero(Ty::I32)) }
    }

    pub fn start_row(&self, out: &mut Writer) {
        out.set(&self.place, &Reg::zero(Ty::I32));
    }

    /// Advances to the row's next run or vector.
    pub fn step(&self, out: &mut Writer) {
        let place = out.get(&self.place);
        let following = out.binary_with("add", &place, 1);
        let following = out.binary_with("and", &following, PLACES as i64 - 1);
        out.set(&self.place, &following);
    }

    fn has(&self, facts: &Facts<'_>, value: Value) -> bool {
        facts.is_of_axes(value, self.axis..self.axis + 1)
    }

    /// Hoists values for a run of the interior, and jumps to `if_futile` at once if the column rules out a run.
    pub fn hoist(&self, body: &mut Emitter<'_>, hoisting: &mut Hoisting<'_>, column: &Reg, if_futile: Label) {
        let facts = body.facts;
        let results = hoisting.hoisted.iter().map(|inst| inst.results[0]);
        let values: Vec<_> = results.filter(|value| self.has(facts, *value) && !body.ready.contains(value)).collect();
        let mut recalled = self.remember(body, 0, column, |body| {
            body.hoist(hoisting, &|value| self.has(facts, value));
            let limits: Vec<_> =
                hoisting.regions.iter().map(|region| body.all_of(Horizon::Run, &region.limits)).collect();
            values.iter().map(|&value| body.held(value)).chain(limits).collect()
        });
        values.iter().zip(&mut recalled).for_each(|(&value, reg)| body.define(value, reg));
        hoisting.regions.iter_mut().zip(recalled).for_each(|(region, limit)| region.limits = vec![limit]);
        let is_short = body.out.compare_with("slt", &hoisting.regions[0].limits[0], body.lanes as i64);
        body.out.jump_if(&is_short, if_futile);
        body.hoist(hoisting, &|value| !self.has(facts, value));
    }

    /// Defines the column's varying integers for a vector of the general body, along with flags for those that turn out
    /// to be linear.
    pub fn recall(&self, body: &mut Emitter<'_>, column: &Reg) {
        let insts = body.facts.integers_of_axes(self.axis..self.axis + 1);
        let varying: Vec<_> =
            insts.iter().copied().filter(|inst| body.uniformity(inst.results[0]) == Uniformity::Varying).collect();
        let values = body.facts.used_elsewhere(&varying);
        if values.is_empty() {
            return;
        }
        let likely_linear: Vec<_> = values.iter().copied().filter(|&value| body.likely.stride(value) != 0).collect();
        let mut recalled = self.remember(body, 1, column, |body| {
            insts.iter().for_each(|inst| body.inst(inst));
            let mut regs: Vec<_> = values.iter().map(|&value| body.held(value)).collect();
            regs.extend(
                likely_linear.iter().map(|&value| body.is_linear(&body.held(value), body.likely.stride(value))),
            );
            regs
        });
        values.iter().zip(&mut recalled).for_each(|(&value, reg)| body.define(value, reg));
        for (&value, is_linear) in likely_linear.iter().zip(recalled) {
            body.linear_indices.insert(body.held(value).name, is_linear);
        }
        body.ready.extend(varying.iter().map(|inst| inst.results[0]));
    }

    /// The result of `compute` for this column. It runs only if the current cache entry holds another column.
    fn remember(
        &self,
        body: &mut Emitter<'_>,
        user: usize,
        column: &Reg,
        compute: impl FnOnce(&mut Emitter<'_>) -> Vec<Reg>,
    ) -> std::vec::IntoIter<Reg> {
        let (place, [is_known]) = (body.out.get(&self.place), body.out.labels());
        let tag_address = body.slot_address(self.tags[user], Ty::I32, &place);
        let tag = body.out.load(Ty::I32, &tag_address, None);
        let is_same = body.out.compare("eq", &tag, column);
        body.out.jump_likely(&is_same, is_known);
        body.out.store(column, &tag_address, None);
        let mut entries = Vec::new();
        for reg in compute(body) {
            let kept = body.out.for_table(&reg);
            let slot = body.out.scratch(PLACES * kept.ty.bytes() * kept.ty.lanes.max(1));
            let address = body.slot_address(slot, kept.ty, &place);
            body.out.store(&kept, &address, None);
            entries.push((slot, kept.ty, reg.ty));
        }
        body.out.enter(is_known);
        let recalled = entries.into_iter().map(|(slot, kept, ty)| {
            let address = body.slot_address(slot, kept, &place);
            let reg = body.out.load(kept, &address, None);
            body.out.for_use(reg, ty)
        });
        recalled.collect::<Vec<_>>().into_iter()
    }
}
