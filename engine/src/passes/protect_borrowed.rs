//! Protects memory that is borrowed from a caller: a swap must not move it to another slot, nor an operation replace
//! it.
//!
//! If the program would do either, it works on a temporary instead, which is copied in at the start and out at the end.

use std::collections::BTreeMap;

use crate::device::Device;
use crate::error::Result;
use crate::ops;
use crate::program::{Instruction, Kind, Origin, Program, Slot, SlotInfo, Storage, Writes, walk};

/// The slots whose memory an instruction may move or free, ignoring nested instructions.
pub(crate) fn moved_slots(instruction: &Instruction) -> Vec<Slot> {
    match &instruction.kind {
        Kind::Swap(first, second) => vec![*first, *second],
        Kind::Call(call) if call.operation.rules().writes != Writes::Fills => call.outputs.clone(),
        _ => Vec::new(),
    }
}

pub(crate) fn run(program: &mut Program, _: &Device) -> Result<()> {
    let mut at_risk = BTreeMap::new();
    walk(&program.body, &mut |instruction| {
        let moved = moved_slots(instruction);
        for &slot in moved.iter().filter(|&&slot| matches!(program.slots[slot].storage, Storage::Borrowed { .. })) {
            at_risk.entry(slot).or_insert_with(|| Origin { label: None, ..instruction.origin.clone() });
        }
    });
    for (borrowed, origin) in at_risk {
        let storage = Storage::Temporary(origin.location.clone());
        let own = program.add_slot(SlotInfo { storage, ..program.slots[borrowed].clone() });
        for instruction in &mut program.body {
            instruction.rename(&|slot| if slot == borrowed { own } else { slot });
        }
        let copy = |to, from| Instruction::new(Kind::call(ops::Copy, vec![from], vec![to]), origin.clone());
        program.body.insert(0, copy(own, borrowed));
        program.body.push(copy(borrowed, own));
    }
    Ok(())
}
