//! Emits the code that fills the tables of a packed interior, and that tests meanwhile whether the launch suits it.

use std::collections::BTreeMap;

use super::Emitter;
use super::assumptions::Horizon;
use super::packing::{Neighbour, Packing};
use super::parameters::{dim, launch_dim};
use super::text::{Reg, Ty, Variable};
use crate::ir::{Binary, Block, Op, Unary, Value};

/// How many parts of a condition are looked at.
const MOST_CLAUSES: usize = 64;

/// Scratch memory with an entry for each thread of a cell, plus one more vector.
#[derive(Clone, Copy)]
pub(super) struct Table {
    slot: usize,
    kept: Ty,
    ty: Ty,
}

pub(super) struct Tables {
    pub packing: Packing,
    /// The values of the instructions that the tables replace.
    pub replaced: Vec<Value>,
    pub values: Vec<(Value, Table)>,
    /// How many whole cells lie before each entry.
    pub ramp: Table,
    pub distances: Vec<Distances>,
    /// Whether the launch and the arrays are as expected.
    pub are_usable: Reg,
}

/// How far a last index that is clamped or wrapped lies from the thread's own.
pub(super) struct Distances {
    pub index: Value,
    pub table: Table,
    /// The exceptional distances, at the end of the row.
    pub exceptions: Vec<Reg>,
}

impl Emitter<'_> {
    /// Emits a loop over the entries of a table, a vector at a time. `entries` is given the first entry, and the short
    /// indices.
    fn for_each_entry<T>(&mut self, packing: Packing, entries: impl FnOnce(&mut Self, &Reg, Vec<Reg>) -> T) -> T {
        let length = Reg::integer(Ty::I64, (packing.cell() + self.lanes) as i64);
        self.for_each_vector(&Reg::zero(Ty::I64), &length, |this, first| {
            let narrow = this.out.convert("trunc", first, Ty::I32);
            let mut indices = vec![this.out.ramp_from(&narrow, this.lanes, 1)];
            for length in packing.lengths().into_iter().rev() {
                let parts = ["udiv", "urem"].map(|op| this.out.binary_with(op, &indices[0], length as i64));
                indices.splice(..1, parts);
            }
            entries(this, first, indices)
        })
    }

    fn new_table(&mut self, packing: Packing, first: &Reg, entries: &Reg) -> Table {
        let kept = self.out.for_table(entries);
        let slot = self.out.scratch((packing.cell() + 2 * self.lanes) * kept.ty.bytes());
        let address = self.slot_address(slot, kept.ty.element(), first);
        self.out.store(&kept, &address, None);
        Table { slot, kept: kept.ty, ty: entries.ty }
    }

    pub(super) fn look_up(&mut self, table: Table, first: &Reg) -> Reg {
        let address = self.slot_address(table.slot, table.kept.element(), first);
        let loaded = self.out.load(table.kept, &address, None);
        self.out.for_use(loaded, table.ty)
    }

    pub(super) fn fill_tables(&mut self, packing: Packing) -> Tables {
        let facts = self.facts;
        let mut conditions = self.test_lengths(packing);
        let corrected = self.corrected_indices();
        let mut periodic = Vec::new();
        self.kernel.body.walk(&mut |inst| {
            if inst.results.first().is_some_and(|&result| facts.is_of_axes(result, packing.short_axes())) {
                periodic.push(inst);
            }
        });
        let mut replaced = facts.integers_of_axes(packing.short_axes());
        replaced.retain(|inst| !facts.is_launch_wide(inst.results[0]));
        let stay_inside = self.out.variable(&Reg::integer(Ty::BOOL, 1));
        let (ramp, values, tables) = self.for_each_entry(packing, |this, first, indices| {
            this.thread = [&vec![Reg::zero(Ty::I32); packing.long_axis.into()], &indices[..]].concat();
            for inst in periodic {
                let value = this.compute(&inst.op, inst.results[0]);
                this.define(inst.results[0], value);
            }
            this.test_neighbours(packing, &facts.kernel.body, &this.running(), &stay_inside);
            let ramp = this.new_table(packing, first, &indices[0]);
            let used = facts.used_elsewhere(&replaced).into_iter();
            let values = used.map(|value| (value, this.new_table(packing, first, &this.held(value)))).collect();
            let distances = corrected.iter().map(|&(index, _)| {
                let distance = this.out.binary("sub", &this.held(index), &indices[indices.len() - 1]);
                this.new_table(packing, first, &distance)
            });
            (ramp, values, distances.collect::<Vec<_>>())
        });
        conditions.push(self.out.get(&stay_inside));
        let mut distances = Vec::new();
        for ((index, neighbour), table) in corrected.into_iter().zip(tables) {
            let (exceptions, are_all) = self.find_exceptions(packing, table, neighbour);
            conditions.push(are_all);
            distances.push(Distances { index, table, exceptions });
        }
        let are_usable = self.all_of(Horizon::Vector, &conditions);
        let replaced = replaced.iter().map(|inst| inst.results[0]).collect();
        Tables { packing, replaced, values, ramp, distances, are_usable }
    }

    /// For each short axis of the launch and of the packed arrays, whether it is as long as expected.
    fn test_lengths(&mut self, packing: Packing) -> Vec<Reg> {
        let lengths = packing.lengths();
        let mut dims: Vec<Reg> = packing.short_axes().map(|axis| launch_dim(axis.into())).collect();
        self.kernel.body.walk(&mut |inst| match &inst.op {
            Op::Element { array, indices, .. } if self.neighbour(inst.results[0]).is_some() => {
                dims.extend((indices.len() - lengths.len()..indices.len()).map(|axis| dim(*array, axis)));
            }
            _ => {}
        });
        dims.iter()
            .zip(lengths.iter().cycle())
            .map(|(dim, &length)| self.out.compare_with("eq", dim, length as i64))
            .collect()
    }

    /// The neighbours' last indices that are clamped or wrapped, once each.
    fn corrected_indices(&self) -> Vec<(Value, Neighbour)> {
        let mut corrected = BTreeMap::new();
        self.kernel.body.walk(&mut |inst| {
            if let Op::Element { indices, .. } = &inst.op {
                let neighbour = self.neighbour(inst.results[0]).filter(|neighbour| neighbour.exceptions.is_some());
                corrected.extend(indices.last().copied().zip(neighbour));
            }
        });
        corrected.into_iter().collect()
    }

    /// Clears a flag if a neighbour falls outside its row in any entry that may access it. A neighbour that is clamped
    /// or wrapped is loaded in every entry.
    fn test_neighbours(&mut self, packing: Packing, block: &Block, reached: &Reg, stay_inside: &Variable) {
        let row = packing.lengths().pop().unwrap_or(1) as i64;
        for inst in &block.insts {
            match &inst.op {
                Op::If { condition, then, otherwise } => {
                    for (arm, truth) in [(then, true), (otherwise, false)] {
                        let reached = self.narrowed(packing, reached, *condition, truth);
                        self.test_neighbours(packing, arm, &reached, stay_inside);
                    }
                }
                Op::Element { indices, .. } if let Some(neighbour) = self.neighbour(inst.results[0]) => {
                    let mut is_outside = self.out.compare_with("uge", &self.held(indices[indices.len() - 1]), row);
                    if neighbour.exceptions.is_none() {
                        is_outside = self.out.binary("and", &is_outside, reached);
                    }
                    self.clear_if_any(stay_inside, &is_outside);
                }
                op => op.blocks().for_each(|inner| self.test_neighbours(packing, inner, reached, stay_inside)),
            }
        }
    }

    fn clear_if_any(&mut self, flag: &Variable, flaws: &Reg) {
        let is_flawless = self.in_none(flaws);
        let so_far = self.out.get(flag);
        let so_far = self.out.binary("and", &so_far, &is_flawless);
        self.out.set(flag, &so_far);
    }

    /// Narrows `entries` to those in which a condition may have that value, for some values of the other indices.
    fn narrowed(&mut self, packing: Packing, entries: &Reg, condition: Value, truth: bool) -> Reg {
        let mut entries = entries.clone();
        let mut open = vec![(condition, truth)];
        for _ in 0..MOST_CLAUSES {
            let Some((condition, truth)) = open.pop() else { break };
            match (self.facts.definition(condition), truth) {
                _ if self.facts.is_of_axes(condition, packing.short_axes()) => {
                    let all = self.vector(condition);
                    let has_value = self.out.compare_with("eq", &all, truth.into());
                    entries = self.out.binary("and", &entries, &has_value);
                }
                (Some(&Op::Unary(Unary::Not, inner)), _) => open.push((inner, !truth)),
                (Some(&Op::Binary(Binary::And, a, b)), true) | (Some(&Op::Binary(Binary::Or, a, b)), false) => {
                    open.extend([(a, truth), (b, truth)]);
                }
                _ => {}
            }
        }
        entries
    }

    /// The exceptional distances at the end of the row that a neighbour crosses, and a flag for whether it has no
    /// others.
    fn find_exceptions(&mut self, packing: Packing, table: Table, neighbour: Neighbour) -> (Vec<Reg>, Reg) {
        let row = packing.lengths().pop().unwrap_or(1) as i64;
        let exceptions = (0..neighbour.exceptions.unwrap_or(0) as i64).map(|from_end| {
            let column = if neighbour.step < 0 { from_end } else { row - 1 - from_end };
            let address = self.slot_address(table.slot, Ty::I32, &Reg::integer(Ty::I64, column));
            self.out.load(Ty::I32, &address, None)
        });
        let exceptions: Vec<_> = exceptions.collect();
        let are_all = self.out.variable(&Reg::integer(Ty::BOOL, 1));
        self.for_each_entry(packing, |this, first, _| {
            let distances = this.look_up(table, first);
            let mut is_odd = this.out.compare_with("ne", &distances, neighbour.step);
            for exception in &exceptions {
                let exception = this.out.splat(exception, this.lanes);
                let differs = this.out.compare("ne", &distances, &exception);
                is_odd = this.out.binary("and", &is_odd, &differs);
            }
            this.clear_if_any(&are_all, &is_odd);
        });
        (exceptions, self.out.get(&are_all))
    }
}
