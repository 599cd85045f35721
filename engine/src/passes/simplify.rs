//! Copy elision and dead store elimination: removes the copies that value semantics introduce, and stores that nothing
//! reads.

use std::any::Any;
use std::collections::HashMap;

use weft_kernels::ir::{Op, Param};
use weft_kernels::passes::{AccessPattern, Usage, usage};

use super::liveness::{Slots, live_at_end, read_before_written, read_by_loop, step_back};
use crate::device::{Device, Role};
use crate::error::Result;
use crate::ops;
use crate::program::{Block, Effect, Instruction, Kind, Program, Slot, SlotInfo, Storage, access, walk};

/// How many instructions to search for the definition of a copy's source, or for the last use of the copy.
const FARTHEST: usize = 256;

/// The search is unlimited for a sharded array: all shards must decide alike, and their reductions have different
/// numbers of instructions.
fn farthest(copied: &SlotInfo) -> usize {
    if copied.slab.is_some() { usize::MAX } else { FARTHEST }
}

pub(crate) fn run(program: &mut Program, _: &Device) -> Result<()> {
    let mut mentions = count_mentions(&program.body);
    mentions.extend(program.result.map(|slot| (slot, usize::MAX)));
    read_sources_directly(&mut program.body, &program.slots, &mentions);
    let live = live_at_end(program);
    elide(&mut program.body, &program.slots, live);
    Ok(())
}

fn count_mentions(block: &[Instruction]) -> HashMap<Slot, usize> {
    let mut mentions = HashMap::new();
    walk(block, &mut |instruction| instruction.each_slot(&mut |slot, _| *mentions.entry(slot).or_default() += 1));
    mentions
}

/// The target and the source, if the instruction copies one slot to another that could take its place.
fn as_copy(instruction: &Instruction, slots: &[SlotInfo]) -> Option<(Slot, Slot)> {
    let (target, source) = match &instruction.kind {
        Kind::Launch(group) if group.is_copy => (group.launches[0].arguments[0], *group.launches[0].arguments.get(1)?),
        Kind::Call(call) if (&*call.operation as &dyn Any).is::<ops::Copy>() => (call.outputs[0], call.inputs[0]),
        _ => return None,
    };
    let is_fixed = slots[target].shape.known().is_some();
    (is_fixed && slots[target].is_interchangeable_with(&slots[source])).then_some((target, source))
}

/// Copy propagation: readers of a copy read its source instead, if neither changes in between.
fn read_sources_directly(block: &mut Block, slots: &[SlotInfo], mentions: &HashMap<Slot, usize>) {
    let mut position = 0;
    while position < block.len() {
        let (copy, rest) = block[position..].split_first_mut().expect("the position is inside the block");
        copy.blocks_mut().for_each(|inner| read_sources_directly(inner, slots, mentions));
        // Filling a halo is a write, which is allowed only to arrays that the executable or the simulation owns.
        let may_be_read =
            |source: Slot| slots[source].slab.is_none() || !matches!(slots[source].storage, Storage::Initial(_));
        if let Some((target, source)) = as_copy(copy, slots)
            && slots[target].is_temporary()
            && may_be_read(source)
            && let near = &rest[..rest.len().min(farthest(&slots[target]))]
            && let Some(readers) = readers_of_copy(near, target, source, mentions[&target] - 1)
        {
            rest[..readers]
                .iter_mut()
                .for_each(|reader| reader.rename(&|slot| if slot == target { source } else { slot }));
            block.remove(position);
        } else {
            position += 1;
        }
    }
}

/// The length of the prefix of `rest` that holds all `mentions` of the target, or `None` if it writes either slot.
fn readers_of_copy(rest: &[Instruction], target: Slot, source: Slot, mut mentions: usize) -> Option<usize> {
    for (position, instruction) in rest.iter().enumerate() {
        if mentions == 0 {
            return Some(position);
        }
        let mut is_written = false;
        walk(std::slice::from_ref(instruction), &mut |inner| {
            inner.each_slot(&mut |slot, writes| {
                is_written |= writes && (slot == target || slot == source);
                mentions = mentions.saturating_sub(usize::from(slot == target));
            });
        });
        if is_written {
            return None;
        }
    }
    (mentions == 0).then_some(rest.len())
}

/// Removes copies and dead instructions, walking the block backwards. `live` is what is live after it.
fn elide(block: &mut Block, slots: &[SlotInfo], mut live: Slots) {
    let mut kept = Vec::with_capacity(block.len());
    while let Some(mut instruction) = block.pop() {
        if instruction.blocks().next().is_some() {
            let mut after = live.clone();
            if matches!(instruction.kind, Kind::Loop(_)) {
                // One of its blocks may be followed by any other.
                after.union_with(&read_by_loop(&instruction, slots));
                instruction.blocks().for_each(|inner| after.union_with(&read_before_written(inner, slots)));
            }
            instruction.blocks_mut().for_each(|inner| elide(inner, slots, after.clone()));
        }
        if is_dead(&instruction, slots, &live) {
            continue;
        }
        let last_use = as_copy(&instruction, slots).filter(|(_, source)| !live.contains(*source));
        if let Some((target, source)) = last_use {
            if compute_in_place(block, slots, target, source) {
                continue;
            }
            // The swap leaves the target's old contents in the source, where nothing reads them.
            step_back(&instruction, slots, &mut live);
            let is_borrowed = |slot: Slot| matches!(slots[slot].storage, Storage::Borrowed { .. });
            if slots[target].shape.rank() > 0 && !is_borrowed(target) && !is_borrowed(source) {
                instruction.kind = Kind::Swap(target, source);
            }
        } else {
            step_back(&instruction, slots, &mut live);
        }
        kept.push(instruction);
    }
    block.extend(kept.into_iter().rev());
}

/// Makes the last instructions of a block compute into the target instead of the source, unless they already use the
/// target.
fn compute_in_place(block: &mut [Instruction], slots: &[SlotInfo], target: Slot, source: Slot) -> bool {
    let is_borrowed = matches!(slots[target].storage, Storage::Borrowed { .. });
    let mut live = Slots::with_capacity(slots.len());
    live.insert(source);
    for position in (0..block.len()).rev().take(farthest(&slots[target])) {
        let touched = access([&block[position]]);
        let may_move_memory = touched.contains_key(&source) && !matches!(block[position].kind, Kind::Launch(_));
        // A batch's divergence analysis would miss that a conditional write makes the target differ between copies.
        let is_conditional = touched.get(&source) == Some(&true) && block[position].blocks().next().is_some();
        if touched.contains_key(&target)
            || is_borrowed && may_move_memory
            || is_conditional && !slots[target].is_reassigned
        {
            return false;
        }
        step_back(&block[position], slots, &mut live);
        if !live.contains(source) {
            block[position..].iter_mut().for_each(|it| it.rename(&|slot| if slot == source { target } else { slot }));
            return true;
        }
    }
    false
}

/// Whether it cannot fault, and writes only dead temporaries. Entries that the user wrote are never removed.
fn is_dead(instruction: &Instruction, slots: &[SlotInfo], live: &Slots) -> bool {
    let mut is_read = false;
    instruction
        .each_slot(&mut |slot, writes| is_read |= writes && (live.contains(slot) || !slots[slot].is_temporary()));
    match &instruction.kind {
        _ if is_read => false,
        Kind::Launch(group) => group.launches.iter().all(|launch| {
            let speaks = |op: &Op| matches!(op, Op::Print(..) | Op::Assert { .. });
            let mut inputs = launch.kernel.params.iter().zip(usage(&launch.kernel)).skip(1);
            // An index into a slab depends on the shard, and all shards must come to the same answer.
            let is_on_slab = launch.arguments.iter().any(|&slot| slots[slot].slab.is_some());
            let is_in_bounds =
                |(param, used): (&Param, Usage)| param.rank == 0 || !is_on_slab && used.pattern() != AccessPattern::Any;
            launch.role == Role::Expression
                && !launch.kernel.body.any(&speaks)
                && (group.is_copy || inputs.all(is_in_bounds))
        }),
        Kind::Call(call) => call.operation.rules().effect == Effect::None,
        Kind::If(branch) => branch.then.is_empty() && branch.otherwise.is_empty(),
        Kind::Swap(..) => true,
        Kind::Count(_) | Kind::Stop(_) | Kind::Loop(_) => false,
    }
}
