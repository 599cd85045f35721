//! Lowers a stage's entries in order, and tags each instruction with the entry that it came from.

use std::sync::Arc;

use weft_kernels::{Location, Source, Type};

use super::op::Op;
use crate::error::Result;
use crate::expr::{Builder, STEP, Value};
use crate::program::{Block, Kind, Label, Slot, Test, walk_mut};

/// The instructions of one entry on one entity.
pub(super) type Task = Block;

pub(crate) struct Planner<'a, 'b> {
    pub(super) builder: &'b mut Builder<'a>,
}

impl<'a, 'b> Planner<'a, 'b> {
    pub fn new(builder: &'b mut Builder<'a>) -> Planner<'a, 'b> {
        Planner { builder }
    }

    /// The operations, in order.
    pub fn stage(&mut self, ops: &[Op]) -> Result<Block> {
        let mut block = Block::new();
        for op in ops {
            for task in self.entry(op)? {
                block.extend(self.numbered(task));
            }
        }
        Ok(block)
    }

    /// Lowers one time step: the stop condition, the operations, and the increment of the step counter.
    pub fn step(&mut self, ops: &[Op], stop_when: Option<&Value>) -> Result<Block> {
        let mut block = Block::new();
        if let Some(condition) = stop_when {
            let Test { mut code, result, location } = self.test("until", condition)?;
            code.push(self.builder.instruction(Kind::Stop(result), &location));
            block = self.numbered(code);
        }
        block.extend(self.stage(ops)?);
        let counter = self.builder.slot_of(STEP)?;
        let count = self.builder.instruction(Kind::Count(counter), &Location::new(&Source::new("<step>", ""), 0..0));
        block.extend(self.numbered(vec![count]));
        Ok(block)
    }

    fn numbered(&mut self, mut task: Task) -> Task {
        self.builder.entry += 1;
        walk_mut(&mut task, &mut |instruction| instruction.origin.entry = self.builder.entry);
        task
    }

    /// Lowers a condition. `name` is its row in a profile.
    pub(super) fn test(&mut self, name: &str, condition: &Value) -> Result<Test> {
        let (result, code) = self.cached(condition, &Type::BOOL)?;
        Ok(Test { code: labelled(code, name.to_owned(), None), result, location: condition.location() })
    }

    /// Lowers a single value of type `ty`. Returns its slot, and the instructions that compute it when its inputs
    /// change.
    pub(super) fn cached(&mut self, value: &Value, ty: &Type) -> Result<(Slot, Block)> {
        self.builder.capture_code(|builder| {
            let (slot, code) = builder.capture_code(|builder| {
                let term = builder.lower(value)?;
                builder.store_as(term, ty)
            })?;
            builder.push_cached(code);
            Ok(slot)
        })
    }
}

/// Puts all the instructions that have no label yet in one row of the profile.
pub(super) fn labelled(mut task: Task, name: String, entity: Option<String>) -> Task {
    let label = Arc::new(Label { name, entity });
    walk_mut(&mut task, &mut |instruction| _ = instruction.origin.label.get_or_insert_with(|| label.clone()));
    task
}
