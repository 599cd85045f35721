//! Where values are kept while a kernel is lowered: in SSA values, in local memory or in an array.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::check::tree;
use crate::ir::{Local, LocalId, ParamId, Value};
use crate::types::{Offset, Scalar, Type};

/// Something that can be moved to memory. Each number is the address of a function instance's body, or of an
/// expression.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Variable {
    Local(usize, tree::LocalId),
    /// The value of an expression that is used as a place.
    Temporary(usize),
    /// The large values that a function's branches and jumps produce.
    Results(usize),
}

/// A variable that is held as SSA values.
#[derive(Clone)]
pub(super) struct Slots {
    pub range: Range<usize>,
    /// `None` for an array parameter, or for the result of an index that is always out of bounds.
    pub variable: Option<Variable>,
    /// Whether it began with some `Leaf::Stored`.
    pub has_views: bool,
}

#[derive(Clone)]
pub(super) struct Place {
    pub root: Root,
    pub ty: Type,
    pub offset: Offset,
    /// The indices that are known only at run time.
    pub dynamic_indices: Vec<DynamicIndex>,
}

#[derive(Clone)]
pub(super) enum Root {
    Slots(Slots),
    Memory(Memory),
    Element(ParamId, Value),
    /// A value parameter.
    Argument(ParamId),
}

/// A local for each scalar type in a variable, each indexed by the position of a scalar in the whole.
pub(super) type Memory = Vec<(Scalar, LocalId)>;

#[derive(Clone)]
pub(super) struct DynamicIndex {
    pub index: Value,
    pub count: usize,
    pub stride: Offset,
    /// What is indexed, and its offset.
    pub container: (Type, Offset),
}

impl Root {
    pub fn locals(&self) -> impl Iterator<Item = LocalId> {
        let memory = if let Root::Memory(memory) = self { &memory[..] } else { &[] };
        memory.iter().map(|(_, local)| *local)
    }
}

impl Place {
    pub fn new(root: Root, ty: Type) -> Place {
        Place { root, ty, offset: Offset::default(), dynamic_indices: Vec::new() }
    }

    pub fn part(self, position: usize) -> Place {
        let (ty, offset) = self.ty.part(position);
        let offset = Offset { leaf: self.offset.leaf + offset.leaf, byte: self.offset.byte + offset.byte };
        Place { ty, offset, ..self }
    }

    /// The item at an `i32` index that is known to be in bounds.
    pub fn item(mut self, index: Value) -> Place {
        let (item, count) = self.ty.repeated_part().expect("it can be indexed");
        let stride = Offset { leaf: item.leaf_count(), byte: item.size() };
        self.dynamic_indices.push(DynamicIndex {
            index,
            count: count as usize,
            stride,
            container: (self.ty.clone(), self.offset),
        });
        self.part(0)
    }
}

#[derive(Default)]
pub(super) struct Locals {
    pub all: Vec<Local>,
    /// There is no recursion, so every inlined copy of a function uses the same memory for a small variable.
    pub small: FxHashMap<Variable, Memory>,
    /// Large values reuse each other's memory. These locals are in use, the latest last.
    pub held: Vec<LocalId>,
    pub free: Vec<LocalId>,
}

/// How much memory was in use at some point.
#[derive(Clone, Copy)]
pub(super) struct Held(pub usize);

impl Locals {
    pub fn add(&mut self, local: Local) -> LocalId {
        self.all.push(local);
        LocalId(self.all.len() as u32 - 1)
    }

    pub fn held(&self) -> Held {
        Held(self.held.len())
    }

    /// Frees what has been reserved since the mark, except for `kept`.
    pub fn release(&mut self, since: Held, kept: &[LocalId]) {
        for local in self.held.split_off(since.0) {
            if kept.contains(&local) { self.held.push(local) } else { self.free.push(local) }
        }
    }
}
