//! `Executable`: compiled code together with its temporaries.

use std::sync::Arc;

use super::code::Code;
use super::interpreter::{Halt, Handler, interpret};
use super::machine::{Machine, UNUSED};
use super::open_lengths::Shortened;
use super::speculator::Speculator;
use crate::array::Buffer;
use crate::console::PrintBuffer;
use crate::device::{Device, Operand};
use crate::error::Result;
use crate::program::{Access, Program, Slot, SlotInfo, Storage, VariableId, access};

pub(crate) struct Executable {
    pub code: Code,
    /// The arrays and parameters that it borrows, and whether it writes each.
    pub variables: Vec<(Slot, VariableId, bool)>,
    temporaries: Vec<(Slot, Buffer)>,
    constants: Vec<(Slot, Arc<Buffer>)>,
    versions: Vec<u64>,
    /// The variables' versions when they were last lent.
    lent_versions: Vec<u64>,
    /// Always empty between runs. It is kept only to reuse its allocation.
    table: Vec<Operand<'static>>,
    shortened: Shortened,
    device: Device,
    pub output: PrintBuffer,
}

impl Executable {
    /// Compiles a whole program, whose passes have run.
    pub fn compile(mut program: Program, device: &Device) -> Result<Executable> {
        let code = Code::new(&mut program, device)?;
        let mut touched = access(&code.body);
        program.result.map(|slot| touched.entry(slot).or_default());
        Executable::new(code, touched, &program.slots, device)
    }

    /// `touched` must include every slot that the code uses.
    pub fn new(code: Code, touched: Access, slots: &[SlotInfo], device: &Device) -> Result<Executable> {
        let table_len = touched.keys().next_back().map_or(0, |last| last + 1);
        let mut executable = Executable {
            code,
            variables: Vec::new(),
            temporaries: Vec::new(),
            constants: Vec::new(),
            versions: vec![0; table_len],
            lent_versions: vec![0; table_len],
            table: Vec::with_capacity(table_len),
            shortened: Shortened::default(),
            device: device.clone(),
            output: PrintBuffer::new(None, device),
        };
        for (slot, writes) in touched {
            let info = &slots[slot];
            match (info.variable(), &info.storage, &info.value) {
                (Some(id), ..) => executable.variables.push((slot, id, writes)),
                (_, Storage::Initial(value), _) | (.., Some(value)) => executable.constants.push((slot, value.clone())),
                _ => executable.temporaries.push((slot, info.allocate()?)),
            }
        }
        Ok(executable)
    }

    /// Runs the code `times` times. `lend` is given a function to call for each of `variables`, with its slot, its
    /// buffer, and whether something else has changed it since the last run.
    pub fn run<'a>(
        &'a mut self,
        times: u64,
        lend: impl FnOnce(&mut dyn FnMut(Slot, Operand<'a>, bool)),
    ) -> Result<(), Halt> {
        let Executable {
            code,
            temporaries,
            constants,
            versions,
            lent_versions,
            table: spare,
            shortened,
            device,
            output,
            ..
        } = self;
        let mut table = recycle(std::mem::take(spare));
        let unused: &Buffer = &UNUSED;
        table.resize_with(versions.len(), || Operand::Read(unused));
        temporaries.iter_mut().for_each(|(slot, buffer)| table[*slot] = Operand::Write(buffer));
        constants.iter().for_each(|(slot, buffer)| table[*slot] = Operand::Read(buffer));
        lend(&mut |slot, operand, has_changed| {
            table[slot] = operand;
            versions[slot] += u64::from(has_changed);
            lent_versions[slot] = versions[slot];
        });
        let (mut machine, body, blocking) = Machine::new(code, &mut table, versions, output, device);
        let outcome = match blocking {
            Some(blocking) => machine.run_blocked(blocking, body, times),
            // A profile waits for each instruction anyway.
            None if device.takes_orders() && !machine.is_timed() => {
                Speculator::run(&mut machine, shortened, body, times)
            }
            None => (0..times).try_for_each(|_| interpret(&mut machine, body)),
        };
        drop(machine);
        *spare = recycle(table);
        outcome
    }

    /// Whether the last run actually wrote a variable. An instruction that writes it may be under an `if`.
    pub fn has_written(&self, slot: Slot) -> bool {
        self.versions[slot] != self.lent_versions[slot]
    }

    /// The buffer of a temporary or a constant. `None` for a borrowed variable.
    pub fn buffer(&self, slot: Slot) -> Option<&Buffer> {
        let temporaries = self.temporaries.iter().map(|(slot, buffer)| (*slot, buffer));
        let constants = self.constants.iter().map(|(slot, buffer)| (*slot, &**buffer));
        temporaries.chain(constants).find(|(held, _)| *held == slot).map(|(_, buffer)| buffer)
    }

    /// The buffer of a temporary that the code uses, which then counts as changed.
    pub fn temporary_mut(&mut self, slot: Slot) -> Option<&mut Buffer> {
        let (_, buffer) = self.temporaries.iter_mut().find(|(held, _)| *held == slot)?;
        self.versions[slot] += 1;
        Some(buffer)
    }

    /// The variable that a slot stands for, if it is a borrowed one.
    pub fn variable(&self, slot: Slot) -> Option<VariableId> {
        self.variables.iter().find(|(lent, ..)| *lent == slot).map(|(_, id, _)| *id)
    }
}

/// Empties a list and reuses its allocation for borrows of another lifetime.
fn recycle<'a>(mut table: Vec<Operand<'_>>) -> Vec<Operand<'a>> {
    table.clear();
    table.into_iter().map(|_| unreachable!()).collect()
}
