//! Divergence analysis for a batch: finds the slots that may come to differ between copies. An instruction that uses
//! none of them runs once for all copies.

use crate::program::{Condition, Instruction, Kind, Program, Slot, SlotInfo};

pub(super) struct Divergence {
    /// For each slot, whether each copy needs its own.
    pub is_per_copy: Vec<bool>,
    /// Whether some copies may be left out of a whole run.
    pub is_masked: bool,
    has_grown: bool,
}

impl Divergence {
    pub fn find(program: &Program, is_per_copy: Vec<bool>, is_masked: bool) -> Divergence {
        let mut divergence = Divergence { is_per_copy, is_masked, has_grown: true };
        while std::mem::take(&mut divergence.has_grown) {
            // All the copies that are still running agree on the step.
            for instruction in program.body.iter().filter(|it| !matches!(it.kind, Kind::Count(_))) {
                divergence.spread(instruction, &program.slots, divergence.is_masked);
            }
        }
        divergence
    }

    fn spread(&mut self, instruction: &Instruction, slots: &[SlotInfo], is_masked: bool) {
        match &instruction.kind {
            Kind::Stop(condition) if self.is_per_copy[*condition] => {
                self.has_grown |= !std::mem::replace(&mut self.is_masked, true);
            }
            Kind::If(_) | Kind::Loop(_) => {
                let is_masked = is_masked || self.diverges(instruction);
                instruction.blocks().flatten().for_each(|inner| self.spread(inner, slots, is_masked));
            }
            _ => {
                let differs = self.touches(instruction);
                // A slot that only some copies write differs afterwards, unless only those copies go on to read it.
                instruction.each_slot(&mut |slot, writes| {
                    if writes && (differs || is_masked && slots[slot].is_reassigned) {
                        self.has_grown |= !std::mem::replace(&mut self.is_per_copy[slot], true);
                    }
                });
            }
        }
    }

    /// Whether the instruction, or a nested one, uses a per-copy slot.
    pub fn touches(&self, instruction: &Instruction) -> bool {
        instruction.any(&|inner| {
            let mut touches = false;
            inner.each_slot(&mut |slot, _| touches |= self.is_per_copy[slot]);
            touches
        })
    }

    /// Whether copies may take different branches of an `if`, or different numbers of a loop's iterations.
    pub fn diverges(&self, instruction: &Instruction) -> bool {
        match &instruction.kind {
            Kind::If(branch) => match branch.condition {
                Condition::True(slot) | Condition::False(slot) | Condition::Every { counter: slot, .. } => {
                    self.is_per_copy[slot]
                }
                Condition::Changed(_) => false,
            },
            Kind::Loop(it) => self.is_per_copy[it.limit] || it.tests().any(|test| self.is_per_copy[test.result]),
            _ => false,
        }
    }

    pub fn of(&self, slots: &[Slot]) -> Vec<bool> {
        slots.iter().map(|&slot| self.is_per_copy[slot]).collect()
    }
}
