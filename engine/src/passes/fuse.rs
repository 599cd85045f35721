//! Kernel fusion: joins neighbouring launches of the same shape into a fused group, which a device runs chunk by chunk,
//! or as one shader.

use std::any::Any;
use std::sync::Arc;

use weft_kernels::ir::Op;

use crate::device::{Device, Launch, Role};
use crate::error::Result;
use crate::ops;
use crate::program::{
    Block, Condition, Extent, Instruction, Kind, Launches, Program, Slot, SlotInfo, access, conflict,
};

/// The most instructions that may lie between two launches that are fused.
const FARTHEST: usize = 24;

/// The most launches in a fused group. Each is checked against all the others, which takes quadratic time.
const LONGEST_GROUP: usize = 128;

pub(crate) fn run(program: &mut Program, device: &Device) -> Result<()> {
    Fuser { slots: &program.slots, device }.block(&mut program.body);
    Ok(())
}

struct Fuser<'a> {
    slots: &'a [SlotInfo],
    device: &'a Device,
}

impl Fuser<'_> {
    fn block(&self, block: &mut Block) {
        for mut instruction in join_periodic(std::mem::take(block)) {
            instruction.blocks_mut().for_each(|inner| self.block(inner));
            self.push(block, instruction);
        }
    }

    /// Appends an instruction, or merges it into an earlier one.
    fn push(&self, block: &mut Block, mut instruction: Instruction) {
        let Kind::Launch(next) = &instruction.kind else { return block.push(instruction) };
        let has_its_extent = |other: &Instruction| matches!(&other.kind, Kind::Launch(it) if it.extent == next.extent);
        let Some(distance) = block.iter().rev().take(FARTHEST).position(has_its_extent) else {
            return block.push(instruction);
        };
        let position = block.len() - 1 - distance;
        let earlier = &block[position];
        let between = &block[position + 1..];
        if self.can_share_a_read(earlier, between, &instruction) {
            return absorb(&mut block[position], instruction);
        }
        if !between.iter().all(|other| self.is_harmless(other) || has_same_label(other, &instruction)) {
            return block.push(instruction);
        }
        let Some(obstacle) = self.obstacle(earlier, between, &instruction) else {
            let mut group = block.remove(position);
            absorb(&mut group, instruction);
            return block.push(group);
        };
        // Nothing would be gained for single values.
        let is_worth_a_note = next.extent != Extent::Fixed(vec![1]) && !has_same_label(earlier, &instruction);
        let name = name_of(earlier).filter(|_| is_worth_a_note);
        if let Kind::Launch(next) = &mut instruction.kind {
            next.obstacle = name.map(|name| format!("not fused with `{name}`: {obstacle}"));
        }
        block.push(instruction);
    }

    /// Why a launch cannot be fused with an earlier one, if the instructions between them were moved before both.
    fn obstacle(&self, earlier: &Instruction, between: &[Instruction], next: &Instruction) -> Option<&'static str> {
        let (Kind::Launch(first), Kind::Launch(second)) = (&earlier.kind, &next.kind) else { unreachable!() };
        let takes_written_value = |group: &Launches, writer: &Instruction| {
            let touched = access([writer]);
            group.launches.iter().flat_map(values).any(|slot| touched.get(&slot) == Some(&true))
        };
        let on_slab = |launch: &Launch| launch.arguments.iter().any(|&slot| self.slots[slot].slab.is_some());
        let launches = || first.launches.iter().chain(&second.launches);
        let is_single = second.extent.expected().iter().all(|&length| length == 1);
        if first.launches.len() >= LONGEST_GROUP {
            Some("that group is full")
        } else if conflict(&access(between), &access([earlier]))
            || !between.iter().all(|instruction| self.is_harmless(instruction))
            || takes_written_value(second, earlier)
            || takes_written_value(first, next)
        {
            Some("its arguments are computed in between")
        } else if first.device.is_some() || second.device.is_some() {
            Some("one of them names its device")
        } else if self.device.is_gpu() && launches().any(on_slab) {
            Some("a GPU does not fuse launches over sharded arrays")
        } else if self.device.is_gpu() && is_single && launches().any(|launch| launch.role == Role::Expression) {
            Some("a single value is computed where its inputs are")
        } else if launches().any(on_slab) && !launches().all(|launch| launch.role == Role::Kernel && on_slab(launch)) {
            Some("under shards, only kernels over sharded arrays are fused")
        } else if first.prints() || second.prints() {
            Some("one of them prints")
        } else {
            self.device.fusion_obstacle(&first.launches, &second.launches[0])
        }
    }

    /// Whether these are the first levels of two reductions of the same array. Fusing them reads the array only once.
    /// Their other levels run afterwards.
    fn can_share_a_read(&self, earlier: &Instruction, between: &[Instruction], next: &Instruction) -> bool {
        let (Kind::Launch(first), Kind::Launch(second)) = (&earlier.kind, &next.kind) else { return false };
        let Extent::Fixed(shape) = &second.extent else { return false };
        let is_level = |group: &Launches| !group.prints() && group.launches.iter().all(|it| it.role != Role::Kernel);
        let may_follow = |other: &Instruction| match &other.kind {
            Kind::Launch(group) => is_level(group),
            _ => self.is_harmless(other),
        };
        let is_large = |&slot: &Slot| self.slots[slot].len() > shape.iter().product();
        let is_read = |slot: &&Slot| first.launches.iter().any(|launch| launch.arguments.contains(slot));
        !between.is_empty()
            && is_level(first)
            && is_level(second)
            && second.launches[0].arguments.iter().filter(is_read).any(is_large)
            && between.iter().all(may_follow)
            && !conflict(&access(between), &access([next]))
            && self.obstacle(earlier, &[], next).is_none()
    }

    /// Whether an instruction may be moved earlier: it is arithmetic on single values that neither prints nor asserts,
    /// or a float conversion, which fails only past 10³⁸.
    fn is_harmless(&self, instruction: &Instruction) -> bool {
        match &instruction.kind {
            Kind::If(branch) if matches!(branch.condition, Condition::Changed(_)) => {
                branch.then.iter().all(|inner| self.is_harmless(inner))
            }
            Kind::Call(call) => {
                let operation: &dyn Any = &*call.operation;
                let output = call.outputs.first().map(|&slot| &self.slots[slot]);
                let is_wide_float =
                    |info: &SlotInfo| info.ty.scalar().is_some_and(|it| it.is_float() && it.size() >= 4);
                operation.is::<ops::Convert>() && output.is_some_and(is_wide_float)
                    || operation.is::<ops::Copy>() && output.is_some_and(|info| info.shape.has_one_element())
            }
            Kind::Launch(group) => group.launches.iter().all(|launch| {
                let speaks = |op: &Op| matches!(op, Op::Print(..) | Op::Assert { .. });
                launch.role == Role::Expression
                    && self.slots[launch.arguments[0]].shape.has_one_element()
                    && launch.kernel.params[1..].iter().all(|param| param.rank == 0)
                    && !launch.kernel.body.any(&speaks)
            }),
            _ => false,
        }
    }
}

/// Merges adjacent `every` blocks that have the same period.
fn join_periodic(block: Block) -> Block {
    let mut joined: Block = Vec::with_capacity(block.len());
    for mut instruction in block {
        match (joined.last_mut().map(|last| &mut last.kind), instruction.is_periodic(), &mut instruction.kind) {
            (Some(Kind::If(last)), true, Kind::If(next)) if last.condition == next.condition => {
                last.then.append(&mut next.then);
            }
            _ => joined.push(instruction),
        }
    }
    joined
}

fn absorb(earlier: &mut Instruction, next: Instruction) {
    let (Kind::Launch(group), Kind::Launch(launch)) = (&mut earlier.kind, next.kind) else { unreachable!() };
    group.launches.extend(launch.launches);
    group.notes.extend(launch.notes);
    group.is_copy = false;
    match &earlier.origin.label {
        Some(_) => group.fused_labels.extend(next.origin.label),
        None => earlier.origin.label = next.origin.label,
    }
}

fn has_same_label(one: &Instruction, other: &Instruction) -> bool {
    one.origin.label.as_ref().zip(other.origin.label.as_ref()).is_some_and(|(one, other)| Arc::ptr_eq(one, other))
}

/// Such as `kick + drift`.
fn name_of(instruction: &Instruction) -> Option<String> {
    let Kind::Launch(group) = &instruction.kind else { return None };
    let mut names = vec![instruction.origin.label.as_ref()?.name.as_str()];
    names.extend(group.fused_labels.iter().map(|label| label.name.as_str()));
    names.dedup();
    Some(names.join(" + "))
}

fn values(launch: &Launch) -> impl Iterator<Item = Slot> {
    launch.kernel.params.iter().zip(&launch.arguments).filter(|(param, _)| param.rank == 0).map(|(_, &slot)| slot)
}
