//! Finds the slots that may come to differ between copies. Steps that touch none of them run once for all.

use crate::routine::{Repeat, Slot, Step, access};

pub(super) struct Ownership {
    /// For each slot, whether each copy needs its own.
    pub is_own: Vec<bool>,
    /// Whether some copies may be left out of a whole round.
    pub is_masked: bool,
    /// For each slot, whether it outlasts the steps, and so differs once only some copies have written it. A temporary
    /// does not: whichever copies go on to read it have just computed it.
    is_state: Vec<bool>,
    has_grown: bool,
}

impl Ownership {
    pub fn find(steps: &[Step], is_own: Vec<bool>, is_state: Vec<bool>, is_masked: bool) -> Ownership {
        let mut ownership = Ownership { is_own, is_masked, is_state, has_grown: true };
        while std::mem::take(&mut ownership.has_grown) {
            steps.iter().for_each(|step| ownership.spread(step, ownership.is_masked));
        }
        ownership
    }

    fn spread(&mut self, step: &Step, is_masked: bool) {
        match step {
            Step::Stop(condition) if self.is_own[*condition] => {
                self.has_grown |= !std::mem::replace(&mut self.is_masked, true);
            }
            // All the copies that are still running agree on the step, and on a repeat's pass.
            Step::Count(_) => {}
            Step::Repeat(repeat) => {
                let is_masked = is_masked || self.diverges(repeat);
                step.nested().for_each(|step| self.spread(step, is_masked));
            }
            _ if step.nested().next().is_some() => step.nested().for_each(|step| self.spread(step, is_masked)),
            _ => {
                let differs = self.touches(step);
                for (slot, writes) in access(std::slice::from_ref(step)) {
                    if writes && (differs || is_masked && self.is_state[slot]) {
                        self.has_grown |= !std::mem::replace(&mut self.is_own[slot], true);
                    }
                }
            }
        }
    }

    pub fn touches(&self, step: &Step) -> bool {
        access(std::slice::from_ref(step)).keys().any(|&slot| self.is_own[slot])
    }

    /// Whether copies may take different numbers of passes.
    pub fn diverges(&self, repeat: &Repeat) -> bool {
        let mut tests = repeat.while_true.iter().chain(&repeat.until);
        self.is_own[repeat.count] || tests.any(|test| self.is_own[test.result])
    }

    pub fn of(&self, slots: &[Slot]) -> Vec<bool> {
        slots.iter().map(|&slot| self.is_own[slot]).collect()
    }
}
