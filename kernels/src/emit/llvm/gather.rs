//! Loads from scattered elements: either a short load for each lane followed by a transpose, or the processor's gather.

use super::access_state::{Field, LaneOffsets};
use super::parameters::{dim, memory};
use super::text::{Reg, Ty, Writer};
use super::uniformity::{UNIFORM, Uniformity};
use super::{Emitter, Isa};
use crate::ir::Access;

/// Where each lane's element is.
enum Places {
    /// The first lane's address, and the stride in bytes.
    Spaced(Reg, i64),
    /// An origin, and the offsets from there.
    Listed(Reg, LaneOffsets),
}

/// Adjacent fields that one short load covers.
struct Run<'a> {
    fields: &'a [Field],
    /// The width of the load in words, and how many words of the element remain from its start.
    width: usize,
    available: usize,
}

impl Emitter<'_> {
    /// The address that `positions` are relative to, including any uniform shift.
    pub(super) fn origin(&mut self, access: &Access) -> Reg {
        let mut origin = memory(access.array);
        if self.uniformity(access.element) == Uniformity::Varying {
            origin = self.out.step(&origin, &self.origins[&access.element], self.element_size(access));
        }
        let shift = access.shift.filter(|&shift| self.uniformity(shift) == UNIFORM);
        shift.map_or(origin.clone(), |shift| self.out.step(&origin, &self.held(shift), 1))
    }

    /// Each lane's element index, as an `i32`.
    pub(super) fn positions(&mut self, access: &Access) -> Reg {
        let Uniformity::Linear(stride) = self.uniformity(access.element) else { return self.held(access.element) };
        let first = self.out.convert("trunc", &self.held(access.element), Ty::I32);
        self.out.ramp_from(&first, self.lanes, stride)
    }

    pub(super) fn gather(&mut self, access: &Access, word: Ty, fields: &[Field]) -> Vec<Reg> {
        let shift = access.shift.filter(|&shift| self.uniformity(shift) != UNIFORM);
        if shift.is_none() && !(self.target.has_fast_gather && self.lanes > 1 && fields.len() == 1 && word.bytes() >= 4)
        {
            return self.load_each_lane(access, word, fields);
        }
        let origin = self.origin(access);
        let positions = self.positions(access);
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
        let places = self.lane_places(access);
        let is_short = |run: &Run| run.available < run.width;
        let runs = self.runs(access, word, fields);
        // On AVX2 a masked load costs as much as several plain ones. Only the array's last element needs one.
        let may_read_on = self.target.isa == Isa::Avx2 && access.shift.is_none() && runs.iter().any(is_short);
        let loaded = match &places {
            Places::Spaced(_, stride) if may_read_on => {
                let highest = if *stride < 0 { 0 } else { self.lanes - 1 };
                self.load_runs(&places, word, &runs, &|lane| *stride != 0 && lane != highest)
            }
            Places::Listed(origin, offsets) if may_read_on && self.is_hot && self.lanes > 1 => {
                let room = self.positions_before_last(access);
                let is_safe = self.are_all_below(access, &room);
                let inner = Places::Listed(origin.clone(), self.offsets_below(offsets, &room));
                let with_next_word = |this: &mut Self| this.load_runs(&inner, word, &runs, &|_| true);
                self.either_way(&is_safe, with_next_word, |this| this.load_word_by_word(&places, word, fields))
            }
            _ => self.load_runs(&places, word, &runs, &|_| false),
        };
        loaded.iter().for_each(|column| self.pin(column));
        loaded
    }

    fn runs<'f>(&self, access: &Access, word: Ty, mut fields: &'f [Field]) -> Vec<Run<'f>> {
        let most_bytes = (4 * word.bytes()).min(16);
        let mut runs = Vec::new();
        while let Some(first) = fields.first() {
            let count = fields.iter().take_while(|field| field.offset - first.offset < most_bytes).count();
            let (run, later) = fields.split_at(count);
            let words = (run[count - 1].offset - first.offset) / word.bytes() + 1;
            let available =
                if access.shift.is_some() { words } else { (self.span(access) - first.offset) / word.bytes() };
            runs.push(Run { fields: run, width: words.next_power_of_two(), available });
            fields = later;
        }
        runs
    }

    /// `has_successor` says in which lanes another element is known to follow.
    fn load_runs(
        &mut self,
        places: &Places,
        word: Ty,
        runs: &[Run],
        has_successor: &dyn Fn(usize) -> bool,
    ) -> Vec<Reg> {
        let mut loaded = Vec::new();
        for &Run { fields, width, available } in runs {
            let mut rows = vec![Reg::zero(word); self.lanes];
            // In the order of the transpose, so that few rows wait in registers.
            for lane in (0..width).flat_map(|first| (first..self.lanes).step_by(width)).collect::<Vec<_>>() {
                let element = self.lane_address(places, &Reg::integer(Ty::I64, lane as i64));
                let address = self.out.offset(&element, fields[0].offset);
                let available = if has_successor(lane) { width } else { available };
                rows[lane] = self.load_row(&address, word.with_lanes(width), available);
            }
            let columns = self.transpose(rows);
            loaded.extend(fields.iter().map(|field| columns[(field.offset - fields[0].offset) / word.bytes()].clone()));
        }
        loaded
    }

    /// The number of positions, from the origin, at which another element still follows the access in the array.
    fn positions_before_last(&mut self, access: &Access) -> Reg {
        let axes = 1..self.facts.indices(access.element).len();
        let mut length =
            axes.fold(dim(access.array, 0), |length, axis| self.out.binary("mul", &length, &dim(access.array, axis)));
        if self.uniformity(access.element) == Uniformity::Varying {
            let origin = self.out.convert("trunc", &self.origins[&access.element], Ty::I32);
            length = self.out.binary("sub", &length, &origin);
        }
        self.out.binary_with("sub", &length, (self.span(access) / self.element_size(access)) as i64)
    }

    /// Whether the position of every lane that loads is below `bound`.
    fn are_all_below(&mut self, access: &Access, bound: &Reg) -> Reg {
        let positions = self.positions(access);
        let bounds = self.out.splat(bound, self.lanes);
        let mut is_past = self.out.compare("sge", &positions, &bounds);
        if let Some(mask) = self.load_mask(access) {
            is_past = self.out.binary("and", &is_past, &mask);
        }
        let any_is_past = self.out.any(&is_past);
        self.out.not(&any_is_past)
    }

    /// A loop over the lanes: slow, but little code.
    fn load_word_by_word(&mut self, places: &Places, word: Ty, fields: &[Field]) -> Vec<Reg> {
        self.out.line(format_args!("; a lane has the last element"));
        let slots: Vec<_> = fields.iter().map(|_| self.out.scratch(self.lanes * word.bytes())).collect();
        let counter = self.out.variable(&Reg::zero(Ty::I64));
        let [top] = self.out.labels();
        self.out.enter(top);
        let lane = self.out.get(&counter);
        let element = self.lane_address(places, &lane);
        for (field, &slot) in fields.iter().zip(&slots) {
            let address = self.out.offset(&element, field.offset);
            let value = self.out.load(word, &address, None);
            let entry = self.slot_address(slot, word, &lane);
            self.out.store(&value, &entry, None);
        }
        let next = self.out.binary_with("add", &lane, 1);
        self.out.set(&counter, &next);
        let has_more = self.out.compare_with("ne", &next, self.lanes as i64);
        self.out.jump_if(&has_more, top);
        let columns = slots.into_iter().map(|slot| {
            let address = self.out.in_scratch(slot);
            self.out.load(word.with_lanes(self.lanes), &address, None)
        });
        columns.collect()
    }

    /// Forces a vector to be computed here. LLVM would sink a transpose past the next bounds check, and spill its many
    /// rows.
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
        if self.target.isa.has_avx2() && row.bytes() == 4 {
            let mask = Reg::integers(Ty::BOOL.with_lanes(row.lanes), |word| (word < available).into());
            return self.out.load(row, address, Some(&mask));
        }
        let words = self.out.load(row.with_lanes(available), address, None);
        self.out.shuffle(&words, row.lanes, |word| word.min(available - 1))
    }

    fn lane_places(&mut self, access: &Access) -> Places {
        let mask = self.load_mask(access);
        if let (Uniformity::Linear(stride), None) = (self.uniformity(access.element), &mask) {
            return Places::Spaced(self.first_address(access), stride * self.element_size(access) as i64);
        }
        if self.lanes == 1 && mask.is_none() {
            let origin = self.origin(access);
            let position = self.out.lane(&self.held(access.element), &Reg::zero(Ty::I32));
            let position = self.out.convert("zext", &position, Ty::I64);
            return Places::Spaced(self.out.step(&origin, &position, self.element_size(access)), 0);
        }
        Places::Listed(self.origin(access), self.lane_offsets(access, mask))
    }

    fn lane_address(&mut self, places: &Places, lane: &Reg) -> Reg {
        match places {
            Places::Spaced(first, stride) => {
                let distance = self.out.binary_with("mul", lane, *stride);
                self.out.step(first, &distance, 1)
            }
            Places::Listed(origin, offsets) => {
                let offset = self.lane_offset(offsets, lane);
                self.out.step(origin, &offset, offsets.unit)
            }
        }
    }

    /// Transposes one short vector for each lane into one vector of all the lanes for each word.
    fn transpose(&mut self, rows: Vec<Reg>) -> Vec<Reg> {
        let width = rows[0].ty.lanes;
        let lanes = self.lanes;
        // Each vector takes every `width`th row. A column then needs only shuffles within groups of `width` lanes.
        let vectors: Vec<_> = (0..width)
            .map(|first| self.out.concatenate(rows.iter().skip(first).step_by(width).cloned().collect()))
            .collect();
        let pairs = |out: &mut Writer, a: &Reg, b: &Reg, unit: usize| {
            [0, width / 2].map(|half| {
                out.shuffle_two(a, b, |lane| {
                    let place = lane - lane % width;
                    let step = lane % width / unit;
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
