//! Access analysis: how a kernel reads and writes each of its arrays. Threading, fusion and determinism are decided
//! from this.

use rustc_hash::FxHashMap;

use crate::ir::{Atomic, Binary, Kernel, Op, Value};

/// For each axis of the launch, the axis of the array that is indexed by the thread's index along it.
pub type OwnAxes = [Option<u8>; 4];

/// Which elements some accesses touch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AccessPattern {
    #[default]
    Nothing,
    /// Each thread touches only its own elements, which no other thread does through these accesses.
    Own(OwnAxes),
    Any,
}

impl AccessPattern {
    pub fn union(self, other: AccessPattern) -> AccessPattern {
        match (self, other) {
            (AccessPattern::Nothing, pattern) | (pattern, AccessPattern::Nothing) => pattern,
            (a, b) if a == b => a,
            _ => AccessPattern::Any,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub loads: AccessPattern,
    pub stores: AccessPattern,
    pub sums: AccessPattern,
    /// `&=`, `|=` and `^=`, which `atomics` leaves out.
    pub bit_updates: AccessPattern,
    pub atomics: AccessPattern,
    /// Whether it sums floats, so that the order of the additions affects the result.
    pub sums_floats: bool,
}

impl Usage {
    pub fn writes(&self) -> AccessPattern {
        self.stores.union(self.sums).union(self.bit_updates).union(self.atomics)
    }

    pub fn pattern(&self) -> AccessPattern {
        self.loads.union(self.writes())
    }

    /// Whether one thread may write an element that another accesses.
    pub fn is_shared(&self) -> bool {
        self.writes() != AccessPattern::Nothing && self.pattern() == AccessPattern::Any
    }

    /// Whether the kernel does nothing to the array but add to it. Threads can then add to private copies.
    pub fn is_sum_only(&self) -> bool {
        let others = [self.loads, self.stores, self.bit_updates, self.atomics];
        self.sums != AccessPattern::Nothing && others == [AccessPattern::Nothing; 4]
    }
}

/// The usage of each parameter.
pub fn usage(kernel: &Kernel) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); kernel.params.len()];
    let mut launch_axis: FxHashMap<Value, u8> = FxHashMap::default();
    let mut pattern_of: FxHashMap<Value, AccessPattern> = FxHashMap::default();
    kernel.body.walk(&mut |inst| match &inst.op {
        Op::ThreadIndex(axis) => drop(launch_axis.insert(inst.results[0], *axis)),
        Op::Element { indices, .. } => {
            let mut axes: OwnAxes = [None; 4];
            for (position, index) in indices.iter().enumerate() {
                if let Some(&axis) = launch_axis.get(index) {
                    axes[usize::from(axis)].get_or_insert(position as u8);
                }
            }
            let own = kernel.rank.is_some_and(|rank| axes[..usize::from(rank)].iter().all(Option::is_some));
            pattern_of.insert(inst.results[0], if own { AccessPattern::Own(axes) } else { AccessPattern::Any });
        }
        op => {
            let Some(access) = op.access() else { return };
            let usage = &mut usages[access.array.index()];
            let pattern = match op {
                Op::Load(_) => &mut usage.loads,
                Op::Store(..) => &mut usage.stores,
                Op::Accumulate(_, values) => {
                    usage.sums_floats |= values.iter().any(|&value| kernel.ty(value).is_float());
                    &mut usage.sums
                }
                Op::Atomic(Atomic::Bitwise(_), ..) => &mut usage.bit_updates,
                _ => &mut usage.atomics,
            };
            *pattern = pattern.union(pattern_of[&access.element]);
        }
    });
    usages
}

/// For each parameter, whether no two threads write the same element. That is proved if every write has the same
/// indices, and those include each of the thread's indices plus a launch-wide offset. This covers a launch over an
/// array's interior.
pub fn writes_apart(kernel: &Kernel) -> Vec<bool> {
    let launch_wide = kernel.launch_wide_values();
    let mut launch_axis: FxHashMap<Value, u8> = FxHashMap::default();
    let mut indices_of: FxHashMap<Value, &[Value]> = FxHashMap::default();
    let mut first_written: Vec<Option<&[Value]>> = vec![None; kernel.params.len()];
    let mut are_apart = vec![kernel.rank.is_some(); kernel.params.len()];
    kernel.body.walk(&mut |inst| match &inst.op {
        Op::ThreadIndex(axis) => drop(launch_axis.insert(inst.results[0], *axis)),
        &Op::Binary(Binary::Add | Binary::Sub, a, b) => {
            let moved = [(a, b), (b, a)].into_iter().find(|(_, shift)| launch_wide[shift.index()]);
            let axis = moved.and_then(|(index, _)| launch_axis.get(&index).copied());
            launch_axis.extend(axis.map(|axis| (inst.results[0], axis)));
        }
        Op::Element { indices, .. } => drop(indices_of.insert(inst.results[0], indices)),
        Op::Store(access, _) | Op::Accumulate(access, _) | Op::Atomic(_, access, _) => {
            let array = access.array.index();
            let indices = indices_of[&access.element];
            let has_axis = |axis: u8| indices.iter().any(|index| launch_axis.get(index) == Some(&axis));
            are_apart[array] &=
                *first_written[array].get_or_insert(indices) == indices && (0..kernel.rank.unwrap_or(0)).all(has_axis);
        }
        _ => {}
    });
    are_apart
}
