//! Arrays as flat words in the host's layout, and atomics.

use super::arithmetic::pin;
use super::control::name;
use super::scalars::{self, from_bits, literal, to_bits};
use super::{Emitter, Target};
use crate::ir::{Access, Atomic, Binary, Kernel, Op, Param, Value};
use crate::passes::{Usage, usage};
use crate::types::Scalar::{self, F16, F32, U32, U64};

/// How an array is bound.
#[derive(Clone, Copy)]
pub(super) struct Storage {
    /// `u32`, `u64`, or `f32` for the sake of native atomics.
    pub word: Scalar,
    pub atomic: bool,
    pub written: bool,
    /// Whether threads may meet in one scalar.
    shared: bool,
}

impl Storage {
    pub fn declaration(self, index: usize) -> String {
        let access = if self.written { "read_write" } else { "read" };
        let word = if self.atomic { format!("atomic<{}>", self.word) } else { self.word.to_string() };
        format!("var<storage, {access}> array{index}: array<{word}>;")
    }
}

/// What a kernel does to one array.
#[derive(Clone, Default)]
struct Needs {
    sizes: Vec<usize>,
    written: Vec<usize>,
    updated: Vec<Scalar>,
    /// Bits can be updated in words of any size, so these are not among `updated`.
    updates_bits: bool,
    compares: bool,
}

pub(super) fn plan(kernel: &Kernel, target: Target) -> Vec<Option<Storage>> {
    let mut needs = vec![Needs::default(); kernel.params.len()];
    kernel.body.walk(&mut |inst| {
        let Some(access) = inst.op.access() else { return };
        let needs = &mut needs[access.array.index()];
        let values =
            if let Op::Store(_, values) | Op::Accumulate(_, values) = &inst.op { values } else { &inst.results };
        for ty in values.iter().map(|&value| kernel.ty(value)) {
            needs.sizes.push(ty.size());
            needs.written.extend((!matches!(inst.op, Op::Load(_))).then_some(ty.size()));
            match inst.op {
                Op::Atomic(Atomic::Bitwise(_), ..) => needs.updates_bits = true,
                Op::Accumulate(..) | Op::Atomic(..) => needs.updated.push(ty),
                _ => {}
            }
        }
        needs.compares |= matches!(inst.op, Op::Atomic(op, ..) if op != Atomic::Add);
    });
    let storage = |((needs, usage), param): ((Needs, Usage), &Param)| {
        let shared = usage.is_shared();
        let contended = if shared { &needs.updated[..] } else { &[] };
        let shares_bits = shared && needs.updates_bits;
        let is_wide =
            (needs.sizes.iter().all(|&size| size == 8) && !shares_bits) || contended.iter().any(|ty| ty.size() == 8);
        let adds_floats = !contended.is_empty() && !needs.compares && param.element.scalar() == Some(F32);
        let word = match (is_wide, adds_floats && target.f32_atomics) {
            (true, _) => U64,
            (_, true) => F32,
            _ => U32,
        };
        let shares_words = shared || !param.element.size().is_multiple_of(word.size());
        let atomic = !contended.is_empty()
            || shares_bits
            || (shares_words && needs.written.iter().any(|&size| size < word.size()));
        (!needs.sizes.is_empty()).then_some(Storage { word, atomic, written: !needs.written.is_empty(), shared })
    };
    needs.into_iter().zip(usage(kernel)).zip(&kernel.params).map(storage).collect()
}

/// One scalar of an array.
struct Place {
    storage: Storage,
    ty: Scalar,
    /// The word that holds it, and the next.
    words: [String; 2],
    /// Its first bit, if it is only part of the word.
    shift: Option<String>,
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
            // Only bits that must change are cleared, so threads that store one value to one scalar all leave that.
            Some(others) if self.storage.atomic => {
                format!("atomicAnd(&{word}, {others} | {0}); atomicOr(&{word}, {0});", self.encode(value))
            }
            _ => self.write_word(0, &self.replace_in(word, value)),
        }
    }
}

impl Emitter<'_> {
    fn places(&mut self, access: &Access, values: &[Value]) -> Vec<Place> {
        let array = access.array.index();
        let Some(storage) = self.storage[array] else { return Vec::new() };
        let (size, unit) = (self.kernel.params[array].element.size(), storage.word.size());
        let element = format!("u32({})", name(access.element));
        let in_words = access.shift.is_none() && size.is_multiple_of(unit);
        let start = match access.shift {
            Some(shift) => format!("{element} * {size}u + u32({})", name(shift)),
            None => format!("{element} * {}u", if in_words { size / unit } else { size }),
        };
        let start = self.bind("let", start);
        let place = |(&offset, &value): (&u32, &Value)| {
            let (offset, ty) = (offset as usize, self.kernel.ty(value));
            let (index, shift) = match in_words {
                true => (format!("{start} + {}u", offset / unit), format!("{}u", offset % unit * 8)),
                false => {
                    (format!("({start} + {offset}u) / {unit}u"), format!("(({start} + {offset}u) % {unit}u * 8u)"))
                }
            };
            let words = [format!("array{array}[{index}]"), format!("array{array}[{index} + 1u]")];
            Place { storage, ty, words, shift: (ty.size() < unit).then_some(shift) }
        };
        access.offsets.iter().zip(values).map(place).collect()
    }

    pub(super) fn load(&mut self, access: &Access, results: &[Value]) {
        for (place, &result) in self.places(access, results).iter().zip(results) {
            self.define(result, place.read());
        }
    }

    pub(super) fn store(&mut self, access: &Access, values: &[Value]) {
        let (texts, guard): (Vec<_>, _) = match self.fold {
            Some(fold) => {
                (values.iter().map(|&value| self.fold_value(fold, value)).collect(), "alive & (member == 0u)".into())
            }
            None => (values.iter().copied().map(name).collect(), self.guard.clone()),
        };
        self.braces(format!("if {guard}"), |this| {
            for (place, value) in this.places(access, values).iter().zip(texts) {
                this.line(place.write(&value));
            }
        });
    }

    pub(super) fn accumulate(&mut self, access: &Access, values: &[Value]) {
        self.braces(format!("if {}", self.guard), |this| {
            for (place, &value) in this.places(access, values).iter().zip(values) {
                this.update(Atomic::Add, place, &name(value));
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

    /// Changes a scalar, indivisibly if that is needed, and gives its earlier value.
    fn update(&mut self, op: Atomic, place: &Place, operand: &str) -> String {
        let (ty, word) = (place.ty, &place.words[0]);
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
