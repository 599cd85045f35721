//! Loads from arrays: one scalar, whole vectors with shuffles, an element for each lane with a transpose, or gathers.

use super::Emitter;
use super::function::memory;
use super::shapes::{Shape, UNIFORM};
use super::text::{Reg, Ty};
use crate::ir::{Access, Value};

/// Past this many words from one lane's element to the next, whole vectors need too many shuffles.
pub(super) const WIDEST_INTERLEAVE: usize = 16;

/// One scalar of an access.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub offset: usize,
    pub value: Value,
}

impl Emitter<'_> {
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

    /// A mask over `period` words for each lane: the words that pass the test, in the given lanes.
    pub(super) fn word_mask(&mut self, lanes: Option<Reg>, period: usize, test: impl Fn(usize) -> bool) -> Option<Reg> {
        let count = period * self.lanes;
        let words =
            (!(0..count).all(&test)).then(|| Reg::integers(Ty::BOOL.with_lanes(count), |word| test(word).into()));
        match (lanes.map(|lanes| self.out.shuffle(&lanes, count, |word| word / period)), words) {
            (Some(lanes), Some(words)) => Some(self.out.binary("and", &lanes, &words)),
            (lanes, words) => lanes.or(words),
        }
    }

    pub(super) fn load(&mut self, access: &Access, results: &[Value]) {
        for (word, fields) in self.field_groups(access, results) {
            let words = self.element_size(access) / word.bytes();
            let loaded: Vec<Reg> = match self.access_shape(access) {
                UNIFORM => {
                    let element = self.first_address(access);
                    let addresses: Vec<_> =
                        fields.iter().map(|field| self.out.offset(&element, field.offset)).collect();
                    addresses.iter().map(|address| self.out.load(word, address, None)).collect()
                }
                Shape::Linear(stride) if words * stride as usize <= WIDEST_INTERLEAVE.min(6 + fields.len()) => {
                    self.load_interleaved(access, word, &fields, words, stride as usize)
                }
                _ if self.is_hot && access.shift.is_none() => self.load_each_lane(access, word, &fields),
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
        let (period, lanes) = (words * stride, self.lanes);
        // With a stride, what follows the last lane's element may lie outside the array.
        let mask = self.word_mask(self.load_mask(access), period, |index| index < period * (lanes - 1) + words);
        let address = self.first_address(access);
        let all = self.out.load(word.with_lanes(period * lanes), &address, mask.as_ref());
        fields
            .iter()
            .map(|field| self.out.shuffle(&all, lanes, |lane| lane * period + field.offset / word.bytes()))
            .collect()
    }

    /// Plain loads beat the hardware's gather, and by far when one load brings several fields.
    fn load_each_lane(&mut self, access: &Access, word: Ty, fields: &[Field]) -> Vec<Reg> {
        let elements = self.lane_addresses(access);
        let (most, mut loaded, mut rest) = ((16 / word.bytes()).min(4), Vec::new(), fields);
        while let Some(first) = rest.first() {
            let index = |field: &Field| (field.offset - first.offset) / word.bytes();
            let (run, later) = rest.split_at(rest.iter().take_while(|field| index(field) < most).count());
            // Three words are read as four, which may pass the end of the array by one.
            let width = (index(&run[run.len() - 1]) + 1).next_power_of_two();
            let rows = elements.iter().map(|element| {
                let address = self.out.offset(element, first.offset);
                self.out.load(word.with_lanes(width), &address, None)
            });
            let rows = rows.collect();
            let columns = self.transpose(rows);
            loaded.extend(run.iter().map(|field| columns[index(field)].clone()));
            rest = later;
        }
        loaded
    }

    /// The address of each lane's element. A lane that is not running gets the array's first, which exists.
    fn lane_addresses(&mut self, access: &Access) -> Vec<Reg> {
        let (size, mask) = (self.element_size(access), self.load_mask(access));
        if let (Shape::Linear(stride), None) = (self.shape(access.element), &mask) {
            let first = self.first_address(access);
            return (0..self.lanes).map(|lane| self.out.offset(&first, lane * stride as usize * size)).collect();
        }
        let mut positions = self.positions(access);
        if let Some(mask) = mask {
            positions = self.out.select(&mask, &positions, &Reg::zero(positions.ty));
        }
        // Going through memory is faster than extracting the lanes, and `volatile` keeps LLVM from undoing that.
        let slot = self.out.scratch(4 * self.lanes);
        let spilled = self.out.in_scratch(slot);
        self.out.store(&positions, &spilled, None);
        let addresses = (0..self.lanes).map(|lane| {
            let entry = self.out.offset(&spilled, 4 * lane);
            let position = self.out.assign(Ty::I32, format_args!("load volatile i32, {entry}"));
            let position = self.out.convert("zext", &position, Ty::I64);
            self.out.step(&memory(access.array), &position, size)
        });
        addresses.collect()
    }

    /// From a short vector for each lane to a vector of all the lanes for each of its words.
    fn transpose(&mut self, rows: Vec<Reg>) -> Vec<Reg> {
        let (width, lanes) = (rows[0].ty.lanes, self.lanes);
        let all = self.out.concatenate(rows);
        (0..width).map(|column| self.out.shuffle(&all, lanes, |lane| lane * width + column)).collect()
    }
}
