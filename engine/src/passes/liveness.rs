//! Liveness analysis: which slots hold contents that may still be read.

use std::collections::BTreeSet;

use crate::program::{Instruction, Kind, Program, Slot, SlotInfo, Writes, overwrites};

pub(super) type Slots = BTreeSet<Slot>;

/// What is live when a program ends. It may run again, so that includes what it reads before writing.
pub(super) fn live_at_end(program: &Program) -> Slots {
    let lent = (0..program.slots.len()).filter(|&slot| !program.slots[slot].is_temporary());
    lent.chain(program.result).chain(read_before_written(&program.body, &program.slots)).collect()
}

/// The slots whose earlier contents a block may read.
pub(super) fn read_before_written(block: &[Instruction], slots: &[SlotInfo]) -> Slots {
    let mut live = Slots::new();
    block.iter().rev().for_each(|instruction| step_back(instruction, slots, &mut live));
    live
}

/// Turns what is live after an instruction into what is live before it.
pub(super) fn step_back(instruction: &Instruction, slots: &[SlotInfo], live: &mut Slots) {
    match &instruction.kind {
        Kind::Launch(group) => {
            for launch in group.launches.iter().rev() {
                for (position, &slot) in launch.arguments.iter().enumerate() {
                    match overwrites(launch, &group.extent, position, &slots[slot]) {
                        true => live.remove(&slot),
                        false => live.insert(slot),
                    };
                }
            }
            live.extend(group.extent.source());
        }
        Kind::Call(call) => {
            let writes = call.operation.rules().writes;
            for &slot in &call.outputs {
                // A shape that varies is part of the contents.
                match writes == Writes::Replaces || writes == Writes::Fills && slots[slot].shape.known().is_some() {
                    true => live.remove(&slot),
                    false => live.insert(slot),
                };
            }
            live.extend(&call.inputs);
        }
        Kind::If(branch) => {
            let mut otherwise = live.clone();
            branch.otherwise.iter().rev().for_each(|inner| step_back(inner, slots, &mut otherwise));
            branch.then.iter().rev().for_each(|inner| step_back(inner, slots, live));
            live.append(&mut otherwise);
            instruction.each_slot(&mut |slot, _| _ = live.insert(slot));
        }
        Kind::Loop(_) => live.append(&mut read_by_loop(instruction, slots)),
        Kind::Swap(..) | Kind::Count(_) | Kind::Stop(_) => instruction.each_slot(&mut |slot, _| _ = live.insert(slot)),
    }
}

/// The slots that an iteration may read before it writes them, plus the loop's own operands.
pub(super) fn read_by_loop(instruction: &Instruction, slots: &[SlotInfo]) -> Slots {
    let mut live = Slots::new();
    instruction.each_slot(&mut |slot, _| _ = live.insert(slot));
    let own = live.clone();
    instruction.blocks().flatten().rev().for_each(|inner| step_back(inner, slots, &mut live));
    live.extend(own);
    live
}
