//! Liveness analysis: which slots hold contents that may still be read.

use fixedbitset::FixedBitSet;

use crate::program::{Instruction, Kind, Program, SlotInfo, Writes, overwrites};

/// A bit for each of a program's slots. The set is copied at every branch, and may hold thousands of constants.
pub(super) type Slots = FixedBitSet;

/// What is live when a program ends. It may run again, so that includes what it reads before writing.
pub(super) fn live_at_end(program: &Program) -> Slots {
    let lent = (0..program.slots.len()).filter(|&slot| !program.slots[slot].is_temporary());
    let mut live = read_before_written(&program.body, &program.slots);
    live.extend(lent.chain(program.result));
    live
}

/// The slots whose earlier contents a block may read.
pub(super) fn read_before_written(block: &[Instruction], slots: &[SlotInfo]) -> Slots {
    let mut live = Slots::with_capacity(slots.len());
    block.iter().rev().for_each(|instruction| step_back(instruction, slots, &mut live));
    live
}

/// Turns what is live after an instruction into what is live before it.
pub(super) fn step_back(instruction: &Instruction, slots: &[SlotInfo], live: &mut Slots) {
    match &instruction.kind {
        Kind::Launch(group) => {
            for launch in group.launches.iter().rev() {
                for (position, &slot) in launch.arguments.iter().enumerate() {
                    live.set(slot, !overwrites(launch, &group.extent, position, &slots[slot]));
                }
            }
            live.extend(group.extent.source());
        }
        Kind::Call(call) => {
            let writes = call.operation.rules().writes;
            for &slot in &call.outputs {
                // A shape that varies is part of the contents.
                let is_overwritten =
                    writes == Writes::Replaces || writes == Writes::Fills && slots[slot].shape.known().is_some();
                live.set(slot, !is_overwritten);
            }
            live.extend(call.inputs.iter().copied());
        }
        Kind::If(branch) => {
            let mut otherwise = live.clone();
            branch.otherwise.iter().rev().for_each(|inner| step_back(inner, slots, &mut otherwise));
            branch.then.iter().rev().for_each(|inner| step_back(inner, slots, live));
            live.union_with(&otherwise);
            instruction.each_slot(&mut |slot, _| live.insert(slot));
        }
        Kind::Loop(_) => live.union_with(&read_by_loop(instruction, slots)),
        Kind::Swap(..) | Kind::Count(_) | Kind::Stop(_) => instruction.each_slot(&mut |slot, _| live.insert(slot)),
    }
}

/// The slots that an iteration may read before it writes them, plus the loop's own operands.
pub(super) fn read_by_loop(instruction: &Instruction, slots: &[SlotInfo]) -> Slots {
    let mut live = Slots::with_capacity(slots.len());
    instruction.each_slot(&mut |slot, _| live.insert(slot));
    let own = live.clone();
    instruction.blocks().flatten().rev().for_each(|inner| step_back(inner, slots, &mut live));
    live.union_with(&own);
    live
}
