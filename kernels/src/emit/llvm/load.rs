//! Loads from arrays: one scalar, whole vectors with shuffles, an element for each lane with a transpose, or gathers.

use super::function::memory;
use super::lane_loop::Offsets;
use super::shapes::{Shape, UNIFORM};
use super::text::{Reg, Ty, Writer};
use super::{Emitter, Isa};
use crate::ir::{Access, Value};

/// One scalar of an access.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub offset: usize,
    pub value: Value,
}

/// Where each lane's element is.
enum Places {
    /// The first lane's address, and the stride in elements.
    Spaced(Reg, usize),
    Spilled(Offsets),
}

impl Emitter<'_> {
    /// Past this many words from one lane's element to the next, whole vectors need too many shuffles.
    pub(super) fn widest_interleave(&self) -> usize {
        if self.is_hot { 16 } else { 4 }
    }

    /// The fields of an access by their type in memory.
    pub(super) fn field_groups(&self, access: &Access, values: &[Value]) -> Vec<(Ty, Vec<Field>)> {
        let mut groups: Vec<(Ty, Vec<Field>)> = Vec::new();
        for (&offset, &value) in access.offsets.iter().zip(values) {
            let (ty, field) = (Ty::in_memory(self.kernel.ty(value)), Field { offset: offset as usize, value });
            match groups.iter_mut().find(|(word, _)| word.bytes() == ty.bytes()) {
                Some((_, fields)) => fields.push(field),
                None => groups.push((ty, vec![field])),
            }
        }
        groups
    }

    pub(super) fn element_size(&self, access: &Access) -> usize {
        self.kernel.params[access.array.index()].element.size()
    }

    /// How the address of an access varies, in elements.
    pub(super) fn access_shape(&self, access: &Access) -> Shape {
        match (self.shape(access.element), access.shift.map(|shift| self.shape(shift))) {
            (shape, None) | (shape @ UNIFORM, Some(UNIFORM)) => shape,
            _ => Shape::Varying,
        }
    }

    /// The address in the first lane, of an access that does not vary freely.
    pub(super) fn first_address(&mut self, access: &Access) -> Reg {
        let element = self.out.step(&memory(access.array), &self.held(access.element), self.element_size(access));
        access.shift.map_or(element.clone(), |shift| self.out.step(&element, &self.held(shift), 1))
    }

    /// Each lane's element, as an `i32`.
    pub(super) fn positions(&mut self, access: &Access) -> Reg {
        let position = self.out.convert("trunc", &self.held(access.element), Ty::I32);
        self.spread(position, self.shape(access.element))
    }

    pub(super) fn addresses(&mut self, access: &Access, offset: usize) -> Reg {
        let (start, positions) = (self.out.offset(&memory(access.array), offset), self.positions(access));
        let elements = self.out.step(&start, &positions, self.element_size(access));
        let Some(shift) = access.shift else { return elements };
        let shifts = self.vector(shift);
        self.out.step(&elements, &shifts, 1)
    }

    /// The lanes that a load must keep to: none if it is safe in all of them.
    pub(super) fn load_mask(&self, access: &Access) -> Option<Reg> {
        self.mask.clone().filter(|_| !self.shapes.is_proven(access.element) || access.shift.is_some())
    }

    /// The mask for one of the `period` vectors that hold a run of elements: the words that pass the test, in the given
    /// lanes. LLVM takes one long mask apart bit by bit.
    pub(super) fn word_mask(
        &mut self,
        lanes: Option<&Reg>,
        period: usize,
        piece: usize,
        test: impl Fn(usize) -> bool,
    ) -> Option<Reg> {
        let (count, first) = (self.lanes, piece * self.lanes);
        let words = Reg::integers(Ty::BOOL.with_lanes(count), |word| test(first + word).into());
        let words = Some(words).filter(|_| !(first..first + count).all(&test));
        match (lanes.map(|lanes| self.out.shuffle(lanes, count, |word| (first + word) / period)), words) {
            (Some(lanes), Some(words)) => Some(self.out.binary("and", &lanes, &words)),
            (lanes, words) => lanes.or(words),
        }
    }

    /// Loads `period` words for each lane, but none from the `end`th on, and picks the fields out.
    fn load_columns(
        &mut self,
        first: &Reg,
        lanes: Option<&Reg>,
        word: Ty,
        fields: &[Field],
        period: usize,
        end: usize,
    ) -> Vec<Reg> {
        let pieces = (0..period).map(|piece| {
            let mask = self.word_mask(lanes, period, piece, |index| index < end);
            let address = self.out.offset(first, piece * self.lanes * word.bytes());
            self.out.load(word.with_lanes(self.lanes), &address, mask.as_ref())
        });
        let pieces: Vec<_> = pieces.collect();
        fields
            .iter()
            .map(|field| self.out.gather_lanes(&pieces, self.lanes, |lane| lane * period + field.offset / word.bytes()))
            .collect()
    }

    pub(super) fn load(&mut self, access: &Access, results: &[Value]) {
        self.prefetch(access);
        for (word, fields) in self.field_groups(access, results) {
            let words = self.element_size(access) / word.bytes();
            let loaded: Vec<Reg> = match self.access_shape(access) {
                UNIFORM => {
                    let element = self.first_address(access);
                    let addresses: Vec<_> =
                        fields.iter().map(|field| self.out.offset(&element, field.offset)).collect();
                    addresses.iter().map(|address| self.out.load(word, address, None)).collect()
                }
                Shape::Linear(stride) if words * stride as usize <= self.widest_interleave().min(6 + fields.len()) => {
                    self.load_interleaved(access, word, &fields, words, stride as usize)
                }
                _ if self.likely.of(access.element) == Shape::Linear(1) && access.shift.is_none() && words <= 4 => {
                    self.load_with_outliers(access, word, &fields, words)
                }
                _ if self.is_hot && access.shift.is_none_or(|shift| self.shape(shift) == UNIFORM) => {
                    self.load_each_lane(access, word, &fields)
                }
                _ => fields.iter().map(|field| self.gather(access, word, field)).collect(),
            };
            for (field, mut value) in fields.iter().zip(loaded) {
                // What another thread may be writing must be read as one value, or a check on it would mean nothing.
                if self.usage[access.array.index()].is_shared() {
                    value = self.out.assign(value.ty, format_args!("freeze {value}"));
                }
                let value = self.out.for_register(&value, self.kernel.ty(field.value));
                self.define(field.value, value);
            }
        }
    }

    fn gather(&mut self, access: &Access, word: Ty, field: &Field) -> Reg {
        let addresses = self.addresses(access, field.offset);
        self.out.load(word.with_lanes(self.lanes), &addresses, Some(&self.running()))
    }

    fn load_interleaved(
        &mut self,
        access: &Access,
        word: Ty,
        fields: &[Field],
        words: usize,
        stride: usize,
    ) -> Vec<Reg> {
        let (period, address, mask) = (words * stride, self.first_address(access), self.load_mask(access));
        // With a stride, what follows the last lane's element may lie outside the array.
        self.load_columns(&address, mask.as_ref(), word, fields, period, period * (self.lanes - 1) + words)
    }

    /// At the edge of a row a clamped or wrapped index is still linear in most lanes. Those that line up with the
    /// middle one are loaded together, and the others one by one.
    fn load_with_outliers(&mut self, access: &Access, word: Ty, fields: &[Field], words: usize) -> Vec<Reg> {
        let (lanes, size, positions) = (self.lanes, self.element_size(access), self.positions(access));
        let middle = self.out.lane(&positions, &Reg::integer(Ty::I32, lanes as i64 / 2));
        // With no sign and room above it, no lane's position can wrap.
        let middle = self.out.intrinsic("umin", &[&middle, &Reg::integer(Ty::I32, i64::from(i32::MAX) - 64)]);
        let first = self.out.binary_with("sub", &middle, lanes as i64 / 2);
        let lined_up = self.spread(first.clone(), Shape::Linear(1));
        let lines_up = self.out.compare("eq", &positions, &lined_up);
        let (together, apart) = (self.among_running(&lines_up), self.out.not(&lines_up));
        let address = self.out.step(&memory(access.array), &first, size);
        let columns = self.load_columns(&address, Some(&together), word, fields, words, words * lanes);
        let columns: Vec<_> = columns.iter().map(|column| self.out.variable(column)).collect();

        let apart = self.among_running(&apart);
        let (apart, [next, done]) = (self.out.mask_bits(&apart), self.out.labels());
        let left = self.out.variable(&apart);
        self.out.enter(next);
        let bits = self.out.get(&left);
        let is_done = self.out.compare_with("eq", &bits, 0);
        self.out.jump_if(&is_done, done);
        let (lane, below) =
            (self.out.intrinsic("cttz", &[&bits, &Reg::zero(Ty::BOOL)]), self.out.binary_with("sub", &bits, 1));
        let (position, rest) = (self.out.lane(&positions, &lane), self.out.binary("and", &bits, &below));
        self.out.set(&left, &rest);
        let element = self.out.step(&memory(access.array), &position, size);
        for (field, column) in fields.iter().zip(&columns) {
            let (address, earlier) = (self.out.offset(&element, field.offset), self.out.get(column));
            let value = self.out.load(word, &address, None);
            let patched = self.out.assign(earlier.ty, format_args!("insertelement {earlier}, {value}, {lane}"));
            self.out.set(column, &patched);
        }
        self.out.jump(next);
        self.out.start(done);
        columns.iter().map(|column| self.out.get(column)).collect()
    }

    /// Plain loads beat the hardware's gather, and by far when one load brings several fields.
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
                None => (self.element_size(access) - run[0].offset) / word.bytes(),
            };
            let mut rows = vec![Reg::zero(word); self.lanes];
            // In the order of the transpose, so that few rows wait in registers.
            for lane in (0..width).flat_map(|first| (first..self.lanes).step_by(width)).collect::<Vec<_>>() {
                let element = self.lane_address(access, &places, lane);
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

    /// A lane that is not running gets the array's first element, which exists.
    fn lane_places(&mut self, access: &Access) -> Places {
        let mask = self.load_mask(access);
        if let (Shape::Linear(stride), None) = (self.shape(access.element), &mask) {
            return Places::Spaced(self.first_address(access), stride as usize);
        }
        let mut positions = self.positions(access);
        if let Some(mask) = mask {
            positions = self.out.select(&mask, &positions, &Reg::zero(positions.ty));
        }
        Places::Spilled(self.spill_offsets(access.array, &positions))
    }

    fn lane_address(&mut self, access: &Access, places: &Places, lane: usize) -> Reg {
        match places {
            Places::Spaced(first, stride) => self.out.offset(first, lane * stride * self.element_size(access)),
            Places::Spilled(offsets) => {
                let element = self.spilled_address(access.array, offsets, &Reg::integer(Ty::I64, lane as i64));
                access.shift.map_or(element.clone(), |shift| self.out.step(&element, &self.held(shift), 1))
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
