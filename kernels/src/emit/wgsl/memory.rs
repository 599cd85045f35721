//! Arrays as flat words in the host's layout, and atomics.

use super::Emitter;
use super::control::name;
use super::scalars::{self, from_bits, literal, pin, to_bits};
use super::storage::Storage;
use crate::ir::{Access, Atomic, Binary, Value};
use crate::types::Scalar::{self, F16, F32};
use crate::types::comma_separated;

/// One scalar of an array.
pub(super) struct Place {
    storage: Storage,
    ty: Scalar,
    /// The word that holds it, and the next.
    words: [String; 2],
    /// Its first bit, if it is only part of the word.
    shift: Option<String>,
    /// The entry of the binding that it lies in, and its lane there.
    entry: String,
    lane: usize,
}

fn words_of_vector(vector: &str, lane: usize) -> [String; 2] {
    [lane, lane + 1].map(|lane| format!("{vector}[{lane}]"))
}

impl Place {
    fn read_word(&self, which: usize) -> String {
        if self.storage.atomic { format!("atomicLoad(&{})", self.words[which]) } else { self.words[which].clone() }
    }

    fn write_word(&self, which: usize, value: &str) -> String {
        let word = &self.words[which];
        if self.storage.atomic { format!("atomicStore(&{word}, {value});") } else { format!("{word} = {value};") }
    }

    fn decode(&self, word: &str) -> String {
        match &self.shift {
            _ if self.storage.word == F32 => word.to_owned(),
            Some(shift) => from_bits(&format!("u32({word} >> {shift})"), self.ty),
            None => from_bits(word, self.ty),
        }
    }

    /// A word with the value in its place, and zeros elsewhere.
    fn encode(&self, value: &str) -> String {
        match &self.shift {
            _ if self.storage.word == F32 => value.to_owned(),
            Some(shift) => format!("({}({}) << {shift})", self.storage.word, to_bits(value, self.ty)),
            None => to_bits(value, self.ty),
        }
    }

    /// The bits of the word that belong to other scalars.
    fn others(&self) -> Option<String> {
        let mask = literal(self.storage.word, u64::MAX >> (64 - 8 * self.ty.size()));
        self.shift.as_ref().map(|shift| format!("~({mask} << {shift})"))
    }

    fn replace_in(&self, word: &str, value: &str) -> String {
        self.others().map_or(self.encode(value), |others| format!("(({word} & {others}) | {})", self.encode(value)))
    }

    fn spans_two_words(&self) -> bool {
        self.ty.size() > self.storage.word.size()
    }

    fn read(&self) -> String {
        match self.spans_two_words() {
            true => from_bits(&scalars::join_halves(&self.read_word(0), &self.read_word(1)), self.ty),
            false => self.decode(&self.read_word(0)),
        }
    }

    /// Atomic operations that apply `op` to the scalar's own bits, a word at a time.
    fn update_bits(&self, op: Binary, value: &str) -> String {
        let function = match op {
            Binary::And => "atomicAnd",
            Binary::Or => "atomicOr",
            _ => "atomicXor",
        };
        let [first, second] = &self.words;
        match self.others() {
            _ if self.spans_two_words() => {
                let bits = to_bits(value, self.ty);
                format!("{function}(&{first}, u32({bits})); {function}(&{second}, u32({bits} >> 32u));")
            }
            Some(others) if op == Binary::And => format!("{function}(&{first}, {others} | {});", self.encode(value)),
            _ => format!("{function}(&{first}, {});", self.encode(value)),
        }
    }

    fn write(&self, value: &str) -> String {
        let word = &self.words[0];
        match self.others() {
            _ if self.spans_two_words() => {
                let bits = to_bits(value, self.ty);
                let [low, high] = [format!("u32({bits})"), format!("u32({bits} >> 32u)")];
                format!("{} {}", self.write_word(0, &low), self.write_word(1, &high))
            }
            // Only the bits that must change are cleared, so if several threads store the same value, that is the
            // result.
            Some(others) if self.storage.atomic => {
                format!("atomicAnd(&{word}, {others} | {0}); atomicOr(&{word}, {0});", self.encode(value))
            }
            _ => self.write_word(0, &self.replace_in(word, value)),
        }
    }
}

impl Emitter<'_> {
    /// Where an access's offsets count from. A thread that has faulted may hold any shift.
    pub(super) fn first_byte(&self, access: &Access, values: &[Value]) -> String {
        let size = self.kernel.params[access.array.index()].element.size();
        let start = format!("u32({}) * {size}u", name(access.element));
        let Some(shift) = access.shift else { return start };
        let end = |(&offset, &value): (&u32, &Value)| offset as usize + self.kernel.ty(value).size();
        let reach = access.offsets.iter().zip(values).map(end).max().unwrap_or(0);
        format!("{start} + min(u32({}), {}u)", name(shift), size - reach)
    }

    pub(super) fn places(&mut self, access: &Access, values: &[Value]) -> Vec<Place> {
        let array = access.array.index();
        let Some(storage) = self.storage[array] else { return Vec::new() };
        let size = self.kernel.params[array].element.size();
        let unit = storage.word.size();
        let entry_size = unit * storage.lanes;
        let in_words = access.shift.is_none() && size.is_multiple_of(unit);
        let start = match in_words {
            true if size == entry_size => format!("u32({})", name(access.element)),
            true => format!("u32({}) * {}u", name(access.element), size / entry_size),
            false => self.first_byte(access, values),
        };
        let start = self.bind("let", start);
        let place = |(&offset, &value): (&u32, &Value)| {
            let offset = offset as usize;
            let ty = self.kernel.ty(value);
            let (index, shift) = match in_words {
                true if offset < entry_size => (start.clone(), format!("{}u", offset % unit * 8)),
                true => (format!("{start} + {}u", offset / entry_size), format!("{}u", offset % unit * 8)),
                false => {
                    (format!("({start} + {offset}u) / {unit}u"), format!("(({start} + {offset}u) % {unit}u * 8u)"))
                }
            };
            let entry = format!("array{array}[{index}]");
            let lane = offset / unit % storage.lanes;
            let words = match storage.lanes {
                1 => [entry.clone(), format!("array{array}[{index} + 1u]")],
                _ => words_of_vector(&entry, lane),
            };
            Place { storage, ty, words, shift: (ty.size() < unit).then_some(shift), entry, lane }
        };
        access.offsets.iter().zip(values).map(place).collect()
    }

    pub(super) fn load(&mut self, access: &Access, results: &[Value]) {
        let mut places = self.places(access, results);
        let are_in_one_vector = |a: &Place, b: &Place| a.storage.lanes > 1 && a.entry == b.entry;
        for neighbours in places.chunk_by_mut(are_in_one_vector).filter(|neighbours| neighbours.len() > 1) {
            let vector = self.bind("let", &neighbours[0].entry);
            neighbours.iter_mut().for_each(|place| place.words = words_of_vector(&vector, place.lane));
        }
        for (place, &result) in places.iter().zip(results) {
            self.define(result, place.read());
        }
    }

    pub(super) fn store(&mut self, access: &Access, values: &[Value]) {
        let mut texts: Vec<_> = values.iter().copied().map(name).collect();
        let mut guard = self.guard.clone();
        if let Some(fold) = self.options.fold_of(access.array) {
            texts = values.iter().map(|&value| self.fold_value(fold, value)).collect();
            guard += " & (member == 0u)";
        }
        self.braces(format!("if {guard}"), |this| {
            if this.options.settles {
                texts[0] = this.settled(&name(access.element), &texts[0]);
            }
            let stores: Vec<_> = this.places(access, values).into_iter().zip(texts).collect();
            for neighbours in stores.chunk_by(|(a, _), (b, _)| a.entry == b.entry) {
                let (Place { storage, entry, .. }, _) = &neighbours[0];
                let is_word = |(place, _): &(Place, String)| place.ty.size() == storage.word.size();
                if storage.lanes > 1 && neighbours.len() == storage.lanes && neighbours.iter().all(is_word) {
                    let words = comma_separated(neighbours.iter().map(|(place, value)| place.encode(value)));
                    this.line(format!("{entry} = {}({words});", storage.entry()));
                } else {
                    neighbours.iter().for_each(|(place, value)| this.line(place.write(value)));
                }
            }
        });
    }

    pub(super) fn atomic(&mut self, op: Atomic, access: &Access, value: Value) -> String {
        let earlier = self.bind("var", name(value));
        self.braces(format!("if {}", self.guard), |this| {
            for place in this.places(access, &[value]) {
                let old = this.update(op, &place, &name(value));
                this.line(format!("{earlier} = {old};"));
            }
        });
        earlier
    }

    /// Updates a scalar, atomically if that is needed, and returns its earlier value.
    pub(super) fn update(&mut self, op: Atomic, place: &Place, operand: &str) -> String {
        let ty = place.ty;
        let word = &place.words[0];
        if !place.storage.shared {
            let old = self.bind("let", place.read());
            let new = self.updated(op, &old, operand, ty);
            self.line(place.write(&new));
            return old;
        }
        if let Atomic::Bitwise(op) = op {
            self.line(place.update_bits(op, operand));
            return operand.to_owned();
        }
        let native = match op {
            _ if place.shift.is_some() => None,
            Atomic::Add if ty.is_integer() || place.storage.word == F32 => Some("atomicAdd"),
            Atomic::Min if ty.is_integer() => Some("atomicMin"),
            Atomic::Max if ty.is_integer() => Some("atomicMax"),
            Atomic::Exchange => Some("atomicExchange"),
            _ => None,
        };
        if let Some(function) = native.filter(|_| !ty.is_signed() || matches!(op, Atomic::Add | Atomic::Exchange)) {
            let old = self.bind("let", format!("{function}(&{word}, {})", place.encode(operand)));
            return place.decode(&old);
        }
        self.has_loops = true;
        let seen = self.bind("var", place.read_word(0));
        self.braces("loop", |this| {
            let old = this.bind("let", place.decode(&seen));
            let new = this.updated(op, &old, operand, ty);
            let wanted = this.bind("let", place.replace_in(&seen, &new));
            this.line(format!("if {wanted} == {seen} {{ break; }}"));
            let attempt = this.bind("let", format!("atomicCompareExchangeWeak(&{word}, {seen}, {wanted})"));
            this.line(format!("if {attempt}.exchanged {{ break; }}"));
            this.line(format!("{seen} = {attempt}.old_value;"));
        });
        place.decode(&seen)
    }

    fn updated(&mut self, op: Atomic, old: &str, operand: &str, ty: Scalar) -> String {
        let combine = |this: &mut Self, op| {
            if ty != F16 {
                let new = this.binary(op, old, operand, ty);
                return if ty.is_float() && !this.kernel.fast_math { pin(&new, ty) } else { new };
            }
            let [old, operand] = [old, operand].map(|half| this.cast(half, F16, F32));
            let new = this.binary(op, &old, &operand, F32);
            this.cast(&new, F32, F16)
        };
        let new = match (op, op.combination()) {
            (_, Some(combination)) => combine(self, combination),
            (Atomic::CompareExchange(expected), _) => {
                format!("select({old}, {operand}, {} == {})", to_bits(old, ty), to_bits(&name(expected), ty))
            }
            _ => operand.to_owned(),
        };
        self.bind("let", new)
    }
}
