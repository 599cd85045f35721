//! The validator: the invariants that every pass may assume, and must preserve.

use weft_kernels::Type;

use super::instruction::{Condition, Instruction, Kind, Launches, Program, walk};
use super::slot::{I64, Slot, Storage};

type Verdict = Result<(), String>;

impl Program {
    /// The error names the first rule that is broken, and the instruction's location.
    pub fn validate(&self) -> Verdict {
        let mut verdict = Ok(());
        walk(&self.body, &mut |instruction| {
            if verdict.is_ok() {
                verdict = self.check(instruction).map_err(|rule| format!("{}: {rule}", instruction.origin.location));
            }
        });
        verdict
    }

    fn check(&self, instruction: &Instruction) -> Verdict {
        let mut verdict = Ok(());
        instruction.each_slot(&mut |slot, writes| match self.slots.get(slot) {
            None => verdict = Err(format!("there is no slot {slot}")),
            Some(info) if writes && (info.value.is_some() || matches!(info.storage, Storage::Initial(_))) => {
                verdict = Err(format!("the constant in slot {slot} is written"));
            }
            Some(_) => {}
        });
        verdict?;
        match &instruction.kind {
            Kind::Launch(group) => self.check_launches(group),
            Kind::Call(call) => {
                let is_repeated =
                    |(at, slot): (usize, &Slot)| call.inputs.contains(slot) || call.outputs[..at].contains(slot);
                require(!call.outputs.iter().enumerate().any(is_repeated), "an output is also another operand")
            }
            Kind::Swap(first, second) => {
                let [one, other] = [first, second].map(|&slot| &self.slots[slot]);
                let is_alike = one.ty == other.ty && one.shape.rank() == other.shape.rank();
                require(first != second && is_alike, "a swap takes two slots of one type and rank")
            }
            Kind::Count(slot) => self.check_single(*slot, &I64),
            Kind::Stop(slot) => self.check_single(*slot, &Type::BOOL),
            Kind::If(branch) => match &branch.condition {
                Condition::True(slot) | Condition::False(slot) => self.check_single(*slot, &Type::BOOL),
                Condition::Every { counter, period } => {
                    require(*period > 0 && branch.otherwise.is_empty(), "`every` has a period, and no `else`")?;
                    self.check_single(*counter, &I64)
                }
                Condition::Changed(_) => require(branch.otherwise.is_empty(), "`changed` has no `else`"),
            },
            Kind::Loop(it) => {
                [it.limit, it.counter].into_iter().try_for_each(|slot| self.check_single(slot, &I64))?;
                it.tests().try_for_each(|test| self.check_single(test.result, &Type::BOOL))
            }
        }
    }

    fn check_launches(&self, group: &Launches) -> Verdict {
        require(!group.launches.is_empty() && group.launches.len() == group.notes.len(), "each launch has a note")?;
        for launch in &group.launches {
            require(launch.kernel.params.len() == launch.arguments.len(), "each parameter has an argument")?;
            for (param, slot) in launch.kernel.params.iter().zip(&launch.arguments) {
                let info = &self.slots[*slot];
                let is_aliased = launch.arguments.iter().filter(|other| *other == slot).count() > 1;
                require(!(param.mutable && is_aliased), "an array that is written is bound once")?;
                if !matches!(info.storage, Storage::Field { .. }) && info.ty.size() != param.element.size() {
                    return Err(format!("`{}` takes `{}`, and is given `{}`", param.name, param.element, info.ty));
                }
            }
        }
        Ok(())
    }

    fn check_single(&self, slot: Slot, ty: &Type) -> Verdict {
        let info = &self.slots[slot];
        require(info.ty == *ty && info.shape.has_one_element(), &format!("slot {slot} holds one `{ty}`"))
    }
}

fn require(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(format!("this should hold: {rule}")) }
}
