//! Loads from scattered elements: a short load for each lane and a transpose, or the processor's gather.

use super::lane_loop::Offsets;
use super::load::Field;
use super::parameters::memory;
use super::shapes::{Shape, UNIFORM};
use super::text::{Reg, Ty, Writer};
use super::{Emitter, Isa};
use crate::ir::Access;

/// Where each lane's element is.
enum Places {
    /// The first lane's address, and the stride in bytes.
    Spaced(Reg, i64),
    /// An origin, and the offsets from there.
    Spilled(Reg, Offsets),
}

impl Emitter<'_> {
    /// The address that `positions` count from, with a shift that all the lanes have.
    pub(super) fn origin(&mut self, access: &Access) -> Reg {
        let mut origin = memory(access.array);
        if self.shape(access.element) == Shape::Varying {
            origin = self.out.step(&origin, &self.origins[&access.element], self.element_size(access));
        }
        let shift = access.shift.filter(|&shift| self.shape(shift) == UNIFORM);
        shift.map_or(origin.clone(), |shift| self.out.step(&origin, &self.held(shift), 1))
    }

    /// Each lane's element, as an `i32`.
    pub(super) fn positions(&mut self, access: &Access) -> Reg {
        let Shape::Linear(stride) = self.shape(access.element) else { return self.held(access.element) };
        let first = self.out.convert("trunc", &self.held(access.element), Ty::I32);
        self.out.ramp_from(&first, self.lanes, stride)
    }

    pub(super) fn gather(&mut self, access: &Access, word: Ty, fields: &[Field]) -> Vec<Reg> {
        let shift = access.shift.filter(|&shift| self.shape(shift) != UNIFORM);
        if shift.is_none() && !(self.target.has_fast_gather && self.lanes > 1 && fields.len() == 1 && word.bytes() >= 4)
        {
            return self.load_each_lane(access, word, fields);
        }
        let (origin, positions) = (self.origin(access), self.positions(access));
        let columns = fields.iter().map(|field| {
            let start = self.out.offset(&origin, field.offset);
            let mut addresses = self.out.step(&start, &positions, self.element_size(access));
            if let Some(shift) = shift {
                let shifts = self.vector(shift);
                addresses = self.out.step(&addresses, &shifts, 1);
            }
            self.out.load(word.with_lanes(self.lanes), &addresses, Some(&self.running()))
        });
        columns.collect()
    }

    /// This beats a gather on most processors, and on all when one load brings several fields.
    fn load_each_lane(&mut self, access: &Access, word: Ty, fields: &[Field]) -> Vec<Reg> {
        let (most, mut runs, mut rest) = ((16 / word.bytes()).min(4), Vec::new(), fields);
        while let Some(first) = rest.first() {
            let (run, later) = rest
                .split_at(rest.iter().take_while(|field| field.offset - first.offset < most * word.bytes()).count());
            runs.push(run);
            rest = later;
        }
        let (places, mut loaded) = (self.lane_places(access), Vec::new());
        for run in runs {
            let index = |field: &Field| (field.offset - run[0].offset) / word.bytes();
            let width = (index(&run[run.len() - 1]) + 1).next_power_of_two();
            let available = match access.shift {
                Some(_) => index(&run[run.len() - 1]) + 1,
                None => (self.span(access) - run[0].offset) / word.bytes(),
            };
            let mut rows = vec![Reg::zero(word); self.lanes];
            // In the order of the transpose, so that few rows wait in registers.
            for lane in (0..width).flat_map(|first| (first..self.lanes).step_by(width)).collect::<Vec<_>>() {
                let element = self.lane_address(&places, lane);
                let address = self.out.offset(&element, run[0].offset);
                rows[lane] = self.load_row(&address, word.with_lanes(width), available);
            }
            let columns = self.transpose(rows);
            loaded.extend(run.iter().map(|field| columns[index(field)].clone()));
        }
        loaded.iter().for_each(|column| self.pin(column));
        loaded
    }

    /// Has a vector computed here. LLVM would sink a transpose past the next bounds check, and spill its many rows.
    fn pin(&mut self, vector: &Reg) {
        if self.target.isa == Isa::Avx512 && vector.ty.bits() >= 32 && vector.ty.lanes * vector.ty.bytes() == 64 {
            self.out.line(format_args!(r#"call void asm sideeffect "", "v"({vector})"#));
        }
    }

    /// Three words are held as four, but the fourth may lie past the end of the array.
    fn load_row(&mut self, address: &Reg, row: Ty, available: usize) -> Reg {
        if available >= row.lanes {
            return self.out.load(row, address, None);
        }
        if self.target.isa != Isa::Other && row.bytes() == 4 {
            let mask = Reg::integers(Ty::BOOL.with_lanes(row.lanes), |word| (word < available).into());
            return self.out.load(row, address, Some(&mask));
        }
        let words = self.out.load(row.with_lanes(available), address, None);
        self.out.shuffle(&words, row.lanes, |word| word.min(available - 1))
    }

    /// A lane that is not running gets the element at the origin. That comes no later than a running lane's, so it exists.
    fn lane_places(&mut self, access: &Access) -> Places {
        let mask = self.load_mask(access);
        if let (Shape::Linear(stride), None) = (self.shape(access.element), &mask) {
            return Places::Spaced(self.first_address(access), stride * self.element_size(access) as i64);
        }
        if self.lanes == 1 && mask.is_none() {
            let (origin, position) =
                (self.origin(access), self.out.lane(&self.held(access.element), &Reg::zero(Ty::I32)));
            let position = self.out.convert("zext", &position, Ty::I64);
            return Places::Spaced(self.out.step(&origin, &position, self.element_size(access)), 0);
        }
        Places::Spilled(self.origin(access), self.spill_offsets(access, mask))
    }

    fn lane_address(&mut self, places: &Places, lane: usize) -> Reg {
        match places {
            Places::Spaced(first, stride) => self.out.step(first, &Reg::integer(Ty::I64, lane as i64 * stride), 1),
            Places::Spilled(origin, offsets) => {
                let offset = self.spilled_offset(offsets, &Reg::integer(Ty::I64, lane as i64));
                self.out.step(origin, &offset, offsets.unit)
            }
        }
    }

    /// From a short vector for each lane to a vector of all the lanes for each of its words.
    fn transpose(&mut self, rows: Vec<Reg>) -> Vec<Reg> {
        let (width, lanes) = (rows[0].ty.lanes, self.lanes);
        // Each vector takes every `width`th row. A column then needs only shuffles within each row's place.
        let vectors: Vec<_> = (0..width)
            .map(|first| self.out.concatenate(rows.iter().skip(first).step_by(width).cloned().collect()))
            .collect();
        let pairs = |out: &mut Writer, a: &Reg, b: &Reg, unit: usize| {
            [0, width / 2].map(|half| {
                out.shuffle_two(a, b, |lane| {
                    let (place, step) = (lane - lane % width, lane % width / unit);
                    place + half + step / 2 * unit + lane % unit + step % 2 * lanes
                })
            })
        };
        match &vectors[..] {
            [a, b] => pairs(self.out, a, b, 1).into(),
            [a, b, c, d] => {
                let (front, back) = (pairs(self.out, a, b, 1), pairs(self.out, c, d, 1));
                [0, 1].into_iter().flat_map(|half| pairs(self.out, &front[half], &back[half], 2)).collect()
            }
            _ => vectors,
        }
    }
}
