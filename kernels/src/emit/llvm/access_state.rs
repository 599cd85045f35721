//! The emitter's state for pending loads and stores.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::text::{Reg, Ty};
use crate::ir::{Atomic, Op, Value};
use crate::types::Scalar;

/// One scalar of an access.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub offset: usize,
    pub value: Value,
}

/// A field's offset in bytes, and its values in all the lanes, in their in-memory type.
pub(super) type Column = (usize, Reg);

/// A write to evenly spaced elements. Its lanes are in the order of their addresses.
#[derive(Clone)]
pub(super) struct LinearWrite {
    pub address: Reg,
    pub columns: Vec<Column>,
    pub mask: Option<Reg>,
    /// The words from one lane's element to the next.
    pub period: usize,
    /// Whether the words that it skips may be read and written back: they exist, and no other thread writes them.
    pub may_blend: bool,
    /// The vectors in their memory layout, if they are already available.
    pub interleaved: Option<Vec<Reg>>,
}

/// An integer for each lane, in memory.
#[derive(Clone)]
pub(super) struct IndexList {
    pub first: Reg,
    pub ty: Ty,
    /// The bytes from one to the next.
    pub stride: i64,
}

/// Each lane's distance from an origin.
#[derive(Clone)]
pub(super) struct LaneOffsets {
    pub list: IndexList,
    /// The maximum to clamp them to, if some may be out of bounds.
    pub most: Option<Reg>,
    /// Their unit, in bytes.
    pub unit: usize,
}

/// Offsets in scratch memory, keyed by the registers of the positions and of the mask that they were made from, and by
/// the element's size.
pub(super) type Spill = ((Rc<str>, Option<Rc<str>>, usize), LaneOffsets);

impl LaneOffsets {
    pub fn are_same(&self, other: &LaneOffsets) -> bool {
        self.list.first.name == other.list.first.name && self.most.is_none() && other.most.is_none()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Update {
    Store,
    Add(Scalar),
    Atomic(Atomic, Scalar),
}

/// One access, with its operands in scratch memory.
pub(super) struct LaneTask {
    pub origin: Reg,
    pub update: Update,
    pub offsets: LaneOffsets,
    pub shifts: Option<usize>,
    /// What a compare-exchange expects.
    pub expected: Option<usize>,
    pub runs: Vec<Run>,
}

/// Neighbouring fields that one instruction writes.
pub(super) struct Run {
    pub offset: usize,
    pub ty: Ty,
    pub slot: usize,
}

impl LaneTask {
    pub fn first_slot(&self) -> usize {
        self.runs[0].slot
    }
}

/// Interleaved data: as many vectors as an element has components.
pub(super) type Pieces = Rc<[Reg]>;

/// An operation without its operands, and for each of those the register of its first piece, unless it is uniform.
pub(super) type Pattern = (Op, Vec<Option<Rc<str>>>);

/// The operands and the result of an operation on one component.
pub(super) type Applied = (Vec<Value>, Value);

#[derive(Default)]
pub(super) struct Interleaved {
    /// For each value, the pieces that it is a component of, and the component's index.
    pub components: FxHashMap<Value, (Pieces, usize)>,
    /// Operations that have been applied to some of the components so far.
    pub unfinished: FxHashMap<Pattern, Vec<Option<Applied>>>,
}

impl Interleaved {
    /// All the components of an operation must be within one block.
    pub fn forget_unfinished(&mut self) {
        self.unfinished.clear();
    }

    /// For a value that is defined again, in another copy of a loop's body.
    pub fn forget(&mut self, value: Value) {
        self.components.remove(&value);
    }

    /// The pieces whose components are exactly these fields.
    pub fn pieces_of(&self, fields: &[Field], period: usize) -> Option<Vec<Reg>> {
        let (pieces, _) = self.components.get(&fields[0].value)?;
        let is_at = |(position, field): (usize, &Field)| {
            self.components.get(&field.value).is_some_and(|it| Rc::ptr_eq(&it.0, pieces) && it.1 == position)
        };
        (pieces.len() == period && fields.len() == period && fields.iter().enumerate().all(is_at))
            .then(|| pieces.to_vec())
    }
}
