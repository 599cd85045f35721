//! Chooses how each array is bound: the type of its words, and whether they are atomic or vectors.

use super::{Options, Target};
use crate::ir::{Atomic, Inst, Kernel, Op, Param, Value};
use crate::passes::{Usage, usage};
use crate::types::Scalar::{self, F32, U32, U64};

/// How an array is bound.
#[derive(Clone, Copy)]
pub(super) struct Storage {
    /// `u32`, `u64`, or `f32` for the sake of native atomics.
    pub word: Scalar,
    pub atomic: bool,
    pub written: bool,
    /// Whether several threads may access the same scalar, with one of them writing.
    pub shared: bool,
    /// The number of words that are bound as one vector. It divides the element, so no vector extends into the next
    /// element.
    pub lanes: usize,
}

impl Storage {
    const ACCUMULATORS: Storage = Storage { word: U32, atomic: true, written: true, shared: true, lanes: 1 };

    /// The type of the binding's entries.
    pub fn entry(self) -> String {
        match self.lanes {
            _ if self.atomic => format!("atomic<{}>", self.word),
            1 => self.word.to_string(),
            // A `vec3` would be padded to four words.
            3 => format!("array<{}, 3>", self.word),
            lanes => format!("vec{lanes}<{}>", self.word),
        }
    }

    pub fn declaration(self, index: usize) -> String {
        let access = if self.written { "read_write" } else { "read" };
        format!("var<storage, {access}> array{index}: array<{}>;", self.entry())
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
    shifts: bool,
}

/// The values that an access loads, stores or adds: one for each of its offsets.
pub(super) fn accessed_values(inst: &Inst) -> &[Value] {
    if let Op::Store(_, values) | Op::Accumulate(_, values) = &inst.op { values } else { &inst.results }
}

pub(super) fn plan(kernel: &Kernel, options: &Options, target: Target) -> Vec<Option<Storage>> {
    let mut needs = vec![Needs::default(); kernel.params.len()];
    kernel.body.walk(&mut |inst| {
        let Some(access) = inst.op.access() else { return };
        let needs = &mut needs[access.array.index()];
        needs.shifts |= access.shift.is_some();
        for ty in accessed_values(inst).iter().map(|&value| kernel.ty(value)) {
            if matches!(inst.op, Op::Accumulate(..)) && options.accumulators_of(access.array, ty).is_some() {
                continue;
            }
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
        // A write to one lane may write the whole vector, which would undo what another thread does to the others.
        let takes_vectors = !atomic && !shared && !needs.shifts;
        let fits =
            |lanes: &usize| lanes * word.size() <= 16 && param.element.size().is_multiple_of(lanes * word.size());
        let lanes = [4, 2, 3].into_iter().find(fits).filter(|_| takes_vectors).unwrap_or(1);
        (!needs.sizes.is_empty()).then_some(Storage { word, atomic, written: !needs.written.is_empty(), shared, lanes })
    };
    let mut storage: Vec<_> = needs.into_iter().zip(usage(kernel)).zip(&kernel.params).map(storage).collect();
    options.accumulators.iter().for_each(|it| storage[it.param.index()] = Some(Storage::ACCUMULATORS));
    storage
}
