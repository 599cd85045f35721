//! The packed interior body, which runs across the ends of short rows.
//!
//! Values that depend on the short indices repeat with every cell (see `Packing`), so they are read from tables. A
//! neighbour along the row is loaded as if rows had no ends, and the lanes at an end blend in what they need from other
//! loads.

use super::Emitter;
use super::packing::Neighbour;
use super::run_state::Cells;
use super::tables::{Distances, Tables};
use super::text::{Reg, Ty};
use super::uniformity::Assumption;
use crate::ir::{Access, ParamId, Value};

impl Emitter<'_> {
    pub(super) fn neighbour(&self, element: Value) -> Option<Neighbour> {
        if let Some(&Assumption::InCells(neighbour)) = self.uniformities.assumptions.get(&element) {
            Some(neighbour)
        } else {
            None
        }
    }

    /// Advances to the vector that starts that many threads into the run.
    pub(super) fn enter_cells(&mut self, tables: &Tables, threads: &Reg) {
        let cell = tables.packing.cell() as i64;
        let progress = self.out.binary_with("udiv", threads, cell);
        let phase = self.out.binary_with("urem", threads, cell);
        self.ready.extend(&tables.replaced);
        for &(value, table) in &tables.values {
            let entries = self.look_up(table, &phase);
            self.define(value, entries);
        }
        let exceptions = tables.distances.iter().map(|Distances { index, table, exceptions }| {
            let distances = self.look_up(*table, &phase);
            let each = exceptions.iter().map(|distance| {
                let all = self.out.splat(distance, self.lanes);
                (distance.clone(), self.out.compare("eq", &distances, &all))
            });
            (*index, each.collect())
        });
        let exceptions = exceptions.collect();
        let progress = self.out.convert("zext", &progress, Ty::I64);
        let ramp = self.look_up(tables.ramp, &phase);
        self.cells = Some(Cells { progress, ramp, exceptions });
    }

    /// The position of an element at the start of a run, which is also the start of a cell.
    pub(super) fn own_position(&mut self, array: ParamId, indices: &[Value]) -> Reg {
        let Some(packing) = self.target.packing else { return self.first_position(array, indices) };
        let cell = self.first_position(array, &indices[..indices.len() - packing.lengths().len()]);
        self.out.binary_with("mul", &cell, packing.cell() as i64)
    }

    /// Whether an access is to a neighbour along a packed row.
    pub(super) fn is_beside(&self, access: &Access) -> bool {
        self.neighbour(access.element).is_some_and(|neighbour| neighbour.step != 0)
    }

    /// Loads one of the vectors that hold the lanes' elements. For a neighbour, `address` is that of the threads' own
    /// elements.
    pub(super) fn load_piece(
        &mut self,
        access: &Access,
        address: &Reg,
        word: Ty,
        (piece, period): (usize, usize),
        mask: Option<&Reg>,
    ) -> Reg {
        let ty = word.with_lanes(self.lanes);
        let size = self.element_size(access);
        let Some(neighbour) = self.neighbour(access.element).filter(|neighbour| neighbour.step != 0) else {
            return self.out.load(ty, address, mask);
        };
        let usual = self.out.step(address, &Reg::integer(Ty::I64, neighbour.step), size);
        let mut loaded = self.out.load(ty, &usual, None);
        let index = self.facts.indices(access.element).last();
        let exceptions = self.cells.as_ref().zip(index).and_then(|(cells, index)| cells.exceptions.get(index));
        for (distance, lanes) in exceptions.cloned().unwrap_or_default() {
            let unusual = self.out.step(address, &distance, size);
            let other = self.out.load(ty, &unusual, None);
            let words = self.mask_of_words(&lanes, period, piece);
            loaded = self.out.select(&words, &other, &loaded);
        }
        loaded
    }
}
