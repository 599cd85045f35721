//! Lowers `break`, `continue` and `return`.
//!
//! A block of instructions has one exit, so a jump under a run-time condition sets a flag. When its target has been
//! lowered, the code after each setting of the flag is put under an `if`. A loop's flag is also its `until`.

use weft_kernels::syntax::ast::Ident;
use weft_kernels::{Location, Span, Type};

use crate::array::Buffer;
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::hints::Declaration;
use crate::expr::evaluation::object::{Flow, Object, Stop, reached};
use crate::expr::evaluation::state::{CONTROL_DEPTH, Role, Target, TargetKind};
use crate::program::{Block, Condition, Instruction, Kind, Shape, Slot, access};

impl Builder<'_> {
    /// Runs `lower`, and returns its result, or `None` if it diverges, and its instructions, which are not added to the
    /// current block.
    pub(super) fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Flow<T>) -> Result<(Option<T>, Block)> {
        self.capture_code(|builder| reached(lower(builder)))
    }

    /// Like `nested`, for instructions that run under a condition or in a loop.
    pub(super) fn conditionally<T>(
        &mut self,
        location: &Location,
        lower: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Result<(Option<T>, Block)> {
        if self.evaluation.depth == CONTROL_DEPTH {
            return Err(self.past_limit(&format!("{CONTROL_DEPTH} branches and loops within each other"), location));
        }
        self.evaluation.depth += 1;
        let lowered = self.nested(lower);
        self.evaluation.depth -= 1;
        lowered
    }

    pub(super) fn open_target(&mut self, kind: TargetKind, label: Option<&Ident>, span: Span) -> usize {
        let state = &mut self.evaluation;
        state.targets.push(Target {
            kind,
            label: label.map(|label| label.name.clone()),
            depth: state.depth,
            declaration: state.declaration(span),
            declared_type: None,
            flag: None,
            result: None,
            facts: None,
        });
        state.targets.len() - 1
    }

    /// Lowers the body of the innermost target, which is not a run-time loop, and closes it.
    pub(super) fn within_target(
        &mut self,
        location: &Location,
        body: impl FnOnce(&mut Self) -> Flow<Object>,
    ) -> Flow<Object> {
        let position = self.evaluation.targets.len() - 1;
        let lowered = self.nested(|builder| {
            let object = body(builder)?;
            builder.leave(position, object, location)
        });
        let target = self.evaluation.targets.remove(position);
        let (_, mut code) = lowered?;
        if let Some(flag) = target.flag {
            self.set_flag(flag, false, location)?;
            code = self.guard(code, flag, location);
        }
        self.code.extend(code);
        self.after_target(target)
    }

    /// The value of a target that has been closed.
    pub(super) fn after_target(&mut self, target: Target) -> Flow<Object> {
        self.evaluation.facts = target.facts.ok_or(Stop::Diverges)?;
        Ok(self.read(target.result.unwrap_or(Object::UNIT))?)
    }

    /// The innermost target in the current call that satisfies `test`.
    pub(super) fn find_target(&self, test: impl Fn(&Target) -> bool, location: &Location) -> Result<usize> {
        let state = &self.evaluation;
        let first = state.frames.last().map_or(0, |frame| frame.first_target);
        let found = state.targets.iter().rposition(test).filter(|&position| position >= first);
        found.ok_or_else(|| invalid(format!("there is nothing for this `{}` to leave", location.text()), location))
    }

    /// Leaves a target with a value. It always diverges.
    pub(super) fn leave(&mut self, position: usize, object: Object, location: &Location) -> Flow<Object> {
        let mut object = self.read(object)?;
        if let Some(ty) = self.evaluation.targets[position].declared_type.clone() {
            object = self.coerce(object, &ty, location)?;
        }
        let state = &mut self.evaluation;
        let is_last_in_target = state.depth == state.targets[position].depth
            && state.targets[position + 1..].iter().all(|inner| inner.flag.is_none());
        let target = &mut state.targets[position];
        let mut result = target.result.take();
        if is_last_in_target && target.flag.is_none() {
            result = Some(object);
        } else {
            let declaration = target.declaration;
            self.join(&mut result, object, declaration, location)?;
        }
        let state = &mut self.evaluation;
        let target = &mut state.targets[position];
        target.result = result;
        target.facts.get_or_insert_with(|| state.facts.clone()).meet(&state.facts);

        // Set the outermost flag first, since the code after the setting of an inner one is skipped.
        for left in (position..state.targets.len()).filter(|_| !is_last_in_target) {
            if left == position || self.evaluation.targets[left].kind == TargetKind::Loop {
                let flag = self.flag_of(left, location)?;
                self.set_flag(flag, true, location)?;
            }
        }
        Err(Stop::Diverges)
    }

    /// Assigns the value of one exit of a construct that has several. The first exit declares the result's variables.
    pub(super) fn join(
        &mut self,
        result: &mut Option<Object>,
        object: Object,
        mut declaration: Declaration,
        location: &Location,
    ) -> Result<()> {
        if let Some(other) = object.leaves().into_iter().find(|leaf| !matches!(leaf, Object::Value(_))) {
            let error = invalid(format!("{} cannot be chosen at run time", other.summary()), location);
            return Err(with_help(error, "move the condition to where it is used"));
        }
        match result {
            Some(places) => self.write_object(places, object, location),
            None => self.declare(object, &mut declaration, Role::Result).map(|places| *result = Some(places)),
        }
    }

    fn flag_of(&mut self, position: usize, location: &Location) -> Result<Slot> {
        if let Some(flag) = self.evaluation.targets[position].flag {
            return Ok(flag);
        }
        let flag = self.temporary(&Type::BOOL, &Shape::SINGLE, location)?;
        self.slots[flag].is_reassigned = true;
        self.evaluation.targets[position].flag = Some(flag);
        Ok(flag)
    }

    pub(super) fn set_flag(&mut self, flag: Slot, value: bool, location: &Location) -> Result<()> {
        let value = self.constant(Buffer::of_value(value)?, location);
        let value = self.store(&value)?;
        // The flag is set on the host, which is where it is tested.
        self.fill(flag, value, location);
        Ok(())
    }

    /// Puts the code after each setting of the flag under an `if`. These `if`s are siblings, so the nesting does not
    /// grow.
    pub(super) fn guard(&self, code: Block, flag: Slot, location: &Location) -> Block {
        let mut segments = vec![Block::new()];
        for mut instruction in code {
            let sets_flag = access([&instruction]).get(&flag) == Some(&true);
            if let Kind::If(branch) = &mut instruction.kind
                && sets_flag
            {
                branch.then = self.guard(std::mem::take(&mut branch.then), flag, location);
                branch.otherwise = self.guard(std::mem::take(&mut branch.otherwise), flag, location);
            }
            segments.last_mut().expect("there is always a segment").push(instruction);
            segments.extend(sets_flag.then(Block::new));
        }
        let unless_set =
            |segment: Block| -> Instruction { self.instruction(Kind::when(Condition::False(flag), segment), location) };
        let mut guarded = segments.remove(0);
        guarded.extend(segments.into_iter().filter(|segment| !segment.is_empty()).map(unless_set));
        guarded
    }
}
