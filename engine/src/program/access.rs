//! Which slots instructions read and write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_kernels::ir::Op;
use weft_kernels::passes::{AccessPattern, usage};

use super::instruction::{Condition, Extent, ExtentSource, Instruction, Kind, walk};
use super::slot::{Slot, SlotInfo};
use crate::device::{Launch, Role};

/// The slots that some instructions access, each mapped to whether they write it.
pub(crate) type Access = BTreeMap<Slot, bool>;

pub(crate) fn access<'a>(instructions: impl IntoIterator<Item = &'a Instruction>) -> Access {
    let mut access = Access::new();
    for instruction in instructions {
        walk(std::slice::from_ref(instruction), &mut |inner| {
            inner.each_slot(&mut |slot, writes| *access.entry(slot).or_default() |= writes);
        });
    }
    access
}

/// Whether two lists of instructions have a data dependence, so that their order matters.
pub(crate) fn conflict(first: &Access, second: &Access) -> bool {
    first.iter().any(|(slot, &writes)| second.get(slot).is_some_and(|&also| writes || also))
}

impl Instruction {
    /// Visits the instruction's own operands, but not those of nested blocks, and says whether each is written. A slot
    /// may be visited twice.
    pub fn each_slot(&self, visit: &mut dyn FnMut(Slot, bool)) {
        match &self.kind {
            Kind::Launch(group) => {
                for Launch { kernel, arguments, .. } in &group.launches {
                    kernel.params.iter().zip(arguments).for_each(|(param, &slot)| visit(slot, param.mutable));
                }
                group.extent.source().into_iter().for_each(|slot| visit(slot, false));
                // Filling a halo counts as a write.
                for sharded in group.sharded.iter() {
                    sharded.halos_read.iter().chain([&sharded.first]).for_each(|&slot| visit(slot, true));
                }
            }
            Kind::Call(call) => {
                call.inputs.iter().for_each(|&slot| visit(slot, false));
                call.outputs.iter().for_each(|&slot| visit(slot, true));
            }
            Kind::Swap(first, second) => [first, second].into_iter().for_each(|&slot| visit(slot, true)),
            Kind::Count(slot) => visit(*slot, true),
            Kind::Stop(slot) => visit(*slot, false),
            Kind::If(branch) => match &branch.condition {
                Condition::True(slot) | Condition::False(slot) | Condition::Every { counter: slot, .. } => {
                    visit(*slot, false);
                }
                Condition::Changed(inputs) => inputs.iter().for_each(|&slot| visit(slot, false)),
            },
            Kind::Loop(it) => {
                visit(it.limit, false);
                visit(it.counter, true);
                it.tests().for_each(|test| visit(test.result, false));
            }
        }
    }

    /// Replaces every slot in the instruction and its nested blocks.
    pub fn rename(&mut self, new: &dyn Fn(Slot) -> Slot) {
        let rename = |slot: &mut Slot| *slot = new(*slot);
        match &mut self.kind {
            Kind::Launch(group) => {
                group.launches.iter_mut().flat_map(|launch| &mut launch.arguments).for_each(rename);
                if let Extent::Varying { source, .. } = &mut group.extent {
                    let (ExtentSource::ShapeOf(slot) | ExtentSource::LengthOf(slot) | ExtentSource::Counts(slot)) =
                        source;
                    rename(slot);
                }
                if let Some(sharded) = group.sharded.as_mut().map(Arc::make_mut) {
                    let written = sharded.written.iter_mut().map(|(slot, _)| slot);
                    written.chain(&mut sharded.halos_read).chain([&mut sharded.first]).for_each(rename);
                }
            }
            Kind::Call(call) => call.inputs.iter_mut().chain(&mut call.outputs).for_each(rename),
            Kind::Swap(first, second) => [first, second].into_iter().for_each(rename),
            Kind::Count(slot) | Kind::Stop(slot) => rename(slot),
            Kind::If(branch) => match &mut branch.condition {
                Condition::True(slot) | Condition::False(slot) | Condition::Every { counter: slot, .. } => rename(slot),
                Condition::Changed(inputs) => inputs.iter_mut().for_each(rename),
            },
            Kind::Loop(it) => {
                let results = it.while_true.iter_mut().chain(&mut it.until).map(|test| &mut test.result);
                results.chain([&mut it.limit, &mut it.counter]).for_each(rename);
            }
        }
        self.blocks_mut().flatten().for_each(|inner| inner.rename(new));
    }
}

/// Whether a launch is sure to write all of a parameter's array without reading its old contents.
pub(crate) fn overwrites(launch: &Launch, extent: &Extent, position: usize, info: &SlotInfo) -> bool {
    let kernel = &launch.kernel;
    let Some(shape) = info.shape.known().filter(|_| kernel.params[position].mutable && !kernel.is_stacked) else {
        return false;
    };
    let used = usage(kernel)[position];
    if [used.loads, used.sums, used.bit_updates, used.atomics] != [AccessPattern::Nothing; 4] {
        return false;
    }
    if launch.role != Role::Kernel {
        return true;
    }
    let in_order = std::array::from_fn(|axis| (axis < shape.len()).then_some(axis as u8));
    if *extent != Extent::Fixed(shape.to_vec()) || used.stores != AccessPattern::Own(in_order) {
        return false;
    }
    // Only the stores outside every branch and loop are sure to happen.
    let stores = kernel.body.insts.iter().filter_map(|inst| match &inst.op {
        Op::Store(access, _) if access.array.index() == position && access.shift.is_none() => Some(&access.offsets),
        _ => None,
    });
    let stored: BTreeSet<u32> = stores.flatten().copied().collect();
    info.ty.leaves().iter().all(|leaf| stored.contains(&leaf.offset))
}
