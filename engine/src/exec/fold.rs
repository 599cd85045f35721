//! Constant folding: running a single instruction during lowering.

use super::executable::Executable;
use super::interpreter::Halt;
use crate::array::Buffer;
use crate::console::Console;
use crate::device::Device;
use crate::error::Result;
use crate::program::{Instruction, Program, Slot, SlotInfo, Storage, access};

/// Runs an instruction that reads only constants, and returns each slot that it writes with its contents.
pub(crate) fn fold(
    mut instruction: Instruction,
    slots: &[SlotInfo],
    device: &Device,
    console: Option<&Console>,
) -> Result<Vec<(Slot, Buffer)>> {
    // Renumber its slots into a small table, so that the cost does not grow with the program.
    let touched: Vec<(Slot, bool)> = access([&instruction]).into_iter().collect();
    instruction.rename(&|slot| touched.partition_point(|(other, _)| *other < slot));
    let own = touched.iter().map(|&(slot, writes)| match writes {
        true => slots[slot].clone(),
        false => SlotInfo { storage: Storage::Constant, ..slots[slot].clone() },
    });
    let program = Program { slots: own.collect(), body: vec![instruction], blocking: None, result: None };
    let mut executable = Executable::compile(program, device)?;
    executable.output.console = console.cloned();
    if let Err(Halt::Failed(error)) = executable.run(1, |_| ()) {
        return Err(error);
    }
    let mut results = Vec::new();
    for (position, &(slot, _)) in touched.iter().enumerate() {
        if let Some(buffer) = executable.temporary_mut(position) {
            results.push((slot, std::mem::replace(buffer, Buffer::of_value(false)?)));
        }
    }
    Ok(results)
}
