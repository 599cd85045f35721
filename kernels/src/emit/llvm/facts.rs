//! Facts about a kernel that do not depend on how it is vectorised.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Access, Binary, Inst, Kernel, Op, ParamId, Value};
use crate::passes::{AccessPattern, Usage, usage, writes_apart};

/// The longest last axis that is guessed from its constant indices.
const LONGEST_GUESSED_ROW: u64 = 32;

/// The bit for memory, or anything else that is not a pure function of its operands.
const MEMORY: u8 = 1 << 7;

pub(super) struct Facts<'a> {
    pub kernel: &'a Kernel,
    pub usage: Vec<Usage>,
    /// For each array, whether each element is written by only one thread.
    pub has_own_writes: Vec<bool>,
    /// The number of instructions.
    pub size: usize,
    /// The operation that defines each value.
    definitions: FxHashMap<Value, &'a Op>,
    uses: Vec<u32>,
    /// What each value depends on: a bit for each axis of the launch, and `MEMORY`.
    sources: Vec<u8>,
    /// The elements that are written, or read at an offset that is known only at run time.
    irregular_elements: FxHashSet<Value>,
    /// For each array, a bit for each constant that is used as its last index. `None` if any last index is not such a
    /// constant.
    constant_columns: Vec<Option<u64>>,
}

impl<'a> Facts<'a> {
    pub fn new(kernel: &'a Kernel) -> Facts<'a> {
        let usage = usage(kernel);
        let is_own = |(usage, is_apart): (&Usage, bool)| is_apart || matches!(usage.writes(), AccessPattern::Own(_));
        let has_own_writes = usage.iter().zip(writes_apart(kernel)).map(is_own).collect();
        let mut facts = Facts {
            kernel,
            usage,
            has_own_writes,
            size: 0,
            definitions: FxHashMap::default(),
            uses: kernel.use_counts(),
            sources: kernel.values.iter().map(|value| if value.constant.is_some() { 0 } else { MEMORY }).collect(),
            irregular_elements: FxHashSet::default(),
            constant_columns: vec![Some(0); kernel.params.len()],
        };
        kernel.body.walk(&mut |inst| {
            facts.size += 1;
            facts.definitions.extend(inst.results.iter().map(|&result| (result, &inst.op)));
            if inst.op.is_pure() {
                let mut sources = if let Op::ThreadIndex(axis) = inst.op { 1 << axis } else { 0 };
                inst.op.operands(|value| sources |= facts.sources[value.index()]);
                facts.sources[inst.results[0].index()] = sources;
            } else if !matches!(inst.op, Op::Load(Access { shift: None, .. })) {
                facts.irregular_elements.extend(inst.op.access().map(|access| access.element));
            }
            if let Op::Element { array, indices, .. } = &inst.op {
                let column = indices.last().and_then(|&last| kernel.constant(last));
                let column = column.filter(|&column| column < LONGEST_GUESSED_ROW);
                let seen = &mut facts.constant_columns[array.index()];
                *seen = seen.zip(column).map(|(seen, column)| seen | 1 << column);
            }
        });
        facts
    }

    pub fn definition(&self, value: Value) -> Option<&'a Op> {
        self.definitions.get(&value).copied()
    }

    pub fn uses(&self, value: Value) -> u32 {
        self.uses[value.index()]
    }

    /// Whether a value depends only on the launch and on the thread's indices along these axes.
    pub fn is_of_axes(&self, value: Value, axes: Range<u8>) -> bool {
        self.sources[value.index()] & !((1 << axes.end) - (1 << axes.start)) == 0
    }

    pub fn is_launch_wide(&self, value: Value) -> bool {
        self.is_of_axes(value, 0..0)
    }

    /// The instructions that compute integers depending only on those axes, from only other such integers and
    /// constants.
    pub fn integers_of_axes(&self, axes: Range<u8>) -> Vec<&'a Inst> {
        let mut is_found: Vec<bool> = self.kernel.values.iter().map(|value| value.constant.is_some()).collect();
        let mut found = Vec::new();
        self.kernel.body.walk(&mut |inst| {
            let &[result] = &inst.results[..] else { return };
            let mut is_fit = self.is_of_axes(result, axes.clone()) && !self.kernel.ty(result).is_float();
            inst.op.operands(|value| is_fit &= is_found[value.index()]);
            is_found[result.index()] = is_fit;
            found.extend(is_fit.then_some(inst));
        });
        found
    }

    /// The results of those instructions that are also used by other instructions.
    pub fn used_elsewhere(&self, insts: &[&Inst]) -> Vec<Value> {
        let mut inner_uses: FxHashMap<Value, u32> = FxHashMap::default();
        insts.iter().for_each(|inst| inst.op.operands(|value| *inner_uses.entry(value).or_default() += 1));
        let results = insts.iter().map(|inst| inst.results[0]);
        results.filter(|result| self.uses(*result) > inner_uses.get(result).copied().unwrap_or(0)).collect()
    }

    /// Whether an element is only ever loaded, at fixed offsets.
    pub fn is_only_loaded(&self, element: Value) -> bool {
        !self.irregular_elements.contains(&element)
    }

    pub fn usage_of(&self, access: &Access) -> Usage {
        self.usage[access.array.index()]
    }

    pub fn element_size(&self, element: Value) -> usize {
        let Some(Op::Element { array, .. }) = self.definition(element) else { unreachable!("it is an element") };
        self.kernel.params[array.index()].element.size()
    }

    pub fn indices(&self, element: Value) -> &'a [Value] {
        let Some(Op::Element { indices, .. }) = self.definition(element) else { unreachable!("it is an element") };
        indices
    }

    /// An `i32` as a value plus a constant.
    pub fn split_constant(&self, index: Value) -> (Option<Value>, i64) {
        let constant = |value: Value| self.kernel.constant(value).map(|bits| i64::from(bits as i32));
        match self.definition(index) {
            _ if let Some(number) = constant(index) => (None, number),
            Some(&Op::Binary(Binary::Add, base, step)) if let Some(number) = constant(step) => (Some(base), number),
            _ => (Some(index), 0),
        }
    }

    /// The likely length of an array's last axis, if the kernel names each index along it, as in
    /// `x[[i, 0]] + x[[i, 1]]`.
    pub fn likely_row_length(&self, array: ParamId) -> Option<i64> {
        let length = self.constant_columns[array.index()]? + 1;
        (length.is_power_of_two() && length > 2).then(|| length.ilog2().into())
    }
}
