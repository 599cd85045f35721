//! Loads from arrays: one scalar, or whole vectors with shuffles. Anything less regular is left to `gather`.

use super::access_state::Field;
use super::parameters::memory;
use super::text::{Reg, Ty};
use super::uniformity::{UNIFORM, Uniformity};
use super::{Emitter, Isa};
use crate::ir::{Access, Value};

/// The maximum stride, in words, for which it is worth testing at run time whether the lanes' elements are evenly
/// spaced.
const WIDEST_TESTED: usize = 4;

impl Emitter<'_> {
    /// The maximum stride, in words, for loading whole vectors. Beyond it they need too many shuffles.
    pub(super) fn widest_interleave(&self) -> usize {
        if self.is_hot { 16 } else { 4 }
    }

    /// The fields of an access, grouped by their size in memory.
    pub(super) fn field_groups(&self, access: &Access, values: &[Value]) -> Vec<(Ty, Vec<Field>)> {
        let mut groups: Vec<(Ty, Vec<Field>)> = Vec::new();
        for (&offset, &value) in access.offsets.iter().zip(values) {
            let ty = Ty::in_memory(self.kernel.ty(value));
            let field = Field { offset: offset as usize, value };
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

    /// The bytes of the elements that an access spans. That is one element, unless `adjacent` has joined several.
    pub(super) fn span(&self, access: &Access) -> usize {
        (access.offsets[access.offsets.len() - 1] as usize + 1).next_multiple_of(self.element_size(access))
    }

    /// The uniformity of an access's address, with strides in elements.
    pub(super) fn access_uniformity(&self, access: &Access) -> Uniformity {
        match (self.uniformity(access.element), access.shift.map(|shift| self.uniformity(shift))) {
            (uniformity, None) | (uniformity @ UNIFORM, Some(UNIFORM)) => uniformity,
            _ => Uniformity::Varying,
        }
    }

    /// The stride in words between the lanes' elements, if whole vectors can be used for an access with that stride in
    /// elements.
    pub(super) fn period(&self, access: &Access, word: Ty, stride: i64) -> Option<usize> {
        let bytes = self.element_size(access) * stride.unsigned_abs() as usize;
        Some(bytes / word.bytes()).filter(|&period| period <= self.widest_interleave() && self.span(access) <= bytes)
    }

    /// The first lane's address, for a uniform or linear access.
    pub(super) fn first_address(&mut self, access: &Access) -> Reg {
        let element = self.out.step(&memory(access.array), &self.held(access.element), self.element_size(access));
        access.shift.map_or(element.clone(), |shift| self.out.step(&element, &self.held(shift), 1))
    }

    /// The lowest of the lanes' addresses, for an access with that stride.
    pub(super) fn lowest_address(&mut self, access: &Access, stride: i64) -> Reg {
        let first = self.first_address(access);
        let back = stride.min(0) * (self.lanes as i64 - 1);
        if back == 0 { first } else { self.out.step(&first, &Reg::integer(Ty::I64, back), self.element_size(access)) }
    }

    /// The mask that a load needs, or `None` if it is safe in all the lanes.
    pub(super) fn load_mask(&self, access: &Access) -> Option<Reg> {
        let is_one_element = access.shift.is_none() && self.span(access) == self.element_size(access);
        self.mask.clone().filter(|_| !self.uniformities.is_proven(access.element) || !is_one_element)
    }

    /// Expands a mask of lanes to a mask of words, for one of the `period` vectors that hold a run of elements.
    pub(super) fn mask_of_words(&mut self, lanes: &Reg, period: usize, piece: usize) -> Reg {
        let count = self.lanes;
        let first = piece * self.lanes;
        if period == 1 || self.target.isa != Isa::Avx2 || count < 8 {
            return self.out.shuffle(lanes, count, |word| (first + word) / period);
        }
        // Hide the word-sized mask from LLVM. It would otherwise pack it for the shuffle, and unpack it afterwards.
        let words = self.out.for_table(lanes);
        let registers = (0..count).step_by(8).map(|start| {
            let register = self.out.shuffle(&words, 8, |lane| start + lane);
            self.out.assign(
                register.ty,
                format_args!(r#"call {} asm "", "=x,0"({register}) readnone willreturn"#, register.ty),
            )
        });
        let registers = registers.collect();
        let words = self.out.concatenate(registers);
        let shuffled = self.out.shuffle(&words, count, |word| (first + word) / period);
        self.out.for_use(shuffled, Ty::BOOL)
    }

    /// The mask for one of the `period` vectors that hold a run of elements: the words that pass the test, in the given
    /// lanes. Each vector gets its own, since LLVM would split one long mask bit by bit.
    pub(super) fn word_mask(
        &mut self,
        lanes: Option<&Reg>,
        period: usize,
        piece: usize,
        test: impl Fn(usize) -> bool,
    ) -> Option<Reg> {
        let count = self.lanes;
        let first = piece * self.lanes;
        let words = Reg::integers(Ty::BOOL.with_lanes(count), |word| test(first + word).into());
        let words = Some(words).filter(|_| !(first..first + count).all(&test));
        match (lanes.map(|lanes| self.mask_of_words(lanes, period, piece)), words) {
            (Some(lanes), Some(words)) => Some(self.out.binary("and", &lanes, &words)),
            (lanes, words) => lanes.or(words),
        }
    }

    pub(super) fn load(&mut self, access: &Access, results: &[Value]) {
        self.prefetch(access);
        for (word, fields) in self.field_groups(access, results) {
            let fits = |stride| {
                self.period(access, word, stride).is_some_and(|period| self.shuffles_pay(word, &fields, period))
            };
            let loaded: Vec<Reg> = match self.access_uniformity(access) {
                UNIFORM => {
                    let element = self.first_address(access);
                    let addresses: Vec<_> =
                        fields.iter().map(|field| self.out.offset(&element, field.offset)).collect();
                    addresses.iter().map(|address| self.out.load(word, address, None)).collect()
                }
                Uniformity::Linear(stride) if fits(stride) || self.is_beside(access) => {
                    let lowest = self.lowest_address(access, stride);
                    self.load_spaced(access, &lowest, stride, word, &fields)
                }
                Uniformity::Varying if access.shift.is_none() => self.load_varying(access, word, &fields),
                _ => self.gather(access, word, &fields),
            };
            for (field, mut value) in fields.iter().zip(loaded) {
                // Freeze a value that another thread may be writing. Otherwise LLVM may see it as several values, and a
                // check on it would mean nothing.
                if self.facts.usage_of(access).is_shared() {
                    value = self.out.assign(value.ty, format_args!("freeze {value}"));
                }
                let value = self.out.for_register(&value, self.kernel.ty(field.value));
                self.note_index_list(access, field, &value);
                self.define(field.value, value);
            }
        }
    }

    /// Whether whole vectors are faster than a gather. Picking a field out takes a shuffle for each word of the period.
    /// Without AVX-512's two-source shuffles, a short load for each lane and a transpose soon take fewer. Up to four
    /// floats may not need deinterleaving at all.
    fn shuffles_pay(&self, word: Ty, fields: &[Field], period: usize) -> bool {
        let is_transposed =
            self.target.isa != Isa::Avx512 && self.mask.is_none() && word.bytes() == 4 && fields.len() >= 4;
        if is_transposed { period == 4 && word.is_float() } else { period <= 6 + fields.len() }
    }

    /// Loads whole vectors from evenly spaced elements, and picks the fields out.
    fn load_spaced(&mut self, access: &Access, lowest: &Reg, stride: i64, word: Ty, fields: &[Field]) -> Vec<Reg> {
        let lanes = self.lanes;
        let period = self.element_size(access) / word.bytes() * stride.unsigned_abs() as usize;
        let place = |lane: usize| if stride < 0 { lanes - 1 - lane } else { lane };
        let mask = self.load_mask(access).map(|mask| if stride < 0 { self.out.reverse(&mask) } else { mask });
        // What follows the last element may lie outside the array.
        let end = period * (lanes - 1) + self.span(access) / word.bytes();
        let pieces = (0..period).map(|piece| {
            let mask = self.word_mask(mask.as_ref(), period, piece, |index| index < end);
            let address = self.out.offset(lowest, piece * lanes * word.bytes());
            self.load_piece(access, &address, word, (piece, period), mask.as_ref())
        });
        let pieces: Vec<_> = pieces.collect();
        if stride > 0 && self.access_uniformity(access) != Uniformity::Varying {
            self.note_interleaved(access, fields, &pieces);
        }
        let pick = |field: &Field, lane: usize| place(lane) * period + field.offset / word.bytes();
        fields.iter().map(|field| self.out.gather_lanes(&pieces, lanes, |lane| pick(field, lane))).collect()
    }

    /// Loads at varying positions. It tests at run time whether they have their likely pattern, and uses whole vectors
    /// if so.
    fn load_varying(&mut self, access: &Access, word: Ty, fields: &[Field]) -> Vec<Reg> {
        let gather = |this: &mut Self| this.gather(access, word, fields);
        let stride = self.likely.stride(access.element);
        let indices = self.facts.indices(access.element);
        let outer = &indices[..indices.len() - 1];
        let last = indices[indices.len() - 1];
        let is_along_row = self.likely.stride(last) != 0;
        if stride != 0
            && is_along_row
            && self.cells.is_none()
            && self.period(access, word, stride).is_some_and(|it| it <= WIDEST_TESTED)
        {
            let positions = self.held(access.element);
            let known = self.linear_indices.get(&positions.name).cloned();
            let is_linear = known.unwrap_or_else(|| self.is_linear(&positions, stride));
            let whole = |this: &mut Self| {
                let lowest = this.out.lane(&positions, &this.lowest_lane(stride));
                let origin = this.origin(access);
                let lowest = this.out.step(&origin, &lowest, this.element_size(access));
                this.load_spaced(access, &lowest, stride, word, fields)
            };
            return self.either_way(&is_linear, whole, gather);
        }
        let is_small =
            self.span(access) == self.element_size(access) && self.span(access) <= WIDEST_TESTED * word.bytes();
        let is_in_one_row = outer.iter().all(|&index| self.uniformity(index) == UNIFORM);
        match self.likely.repeats(self.facts, last).filter(|_| is_small && is_in_one_row) {
            Some(repeats) => self.load_repeated(access, word, fields, repeats),
            None => gather(self),
        }
    }

    fn lowest_lane(&self, stride: i64) -> Reg {
        Reg::integer(Ty::I32, if stride < 0 { self.lanes as i64 - 1 } else { 0 })
    }

    /// Whether the active lanes of a vector are that stride apart.
    pub(super) fn is_linear(&mut self, vector: &Reg, stride: i64) -> Reg {
        let lowest = self.out.lane(vector, &self.lowest_lane(stride));
        let first = self.out.binary_with("sub", &lowest, stride.min(0) * (self.lanes as i64 - 1));
        let expected = self.out.ramp_from(&first, self.lanes, stride);
        let differs = self.out.compare("ne", vector, &expected);
        self.in_none(&differs)
    }
}
