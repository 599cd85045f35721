//! The list of operations: binding, hazards and fusion.

mod entries;
mod fuse;
mod group;
mod launch;
mod lengths;
mod op;

use std::sync::{Arc, Mutex};

pub(crate) use entries::find_varying;
pub(crate) use group::{Group, Plan};
pub(crate) use launch::{check_rank, launch_extent};
pub use op::{Op, Stage};
use weft_kernels::Type;
use weft_kernels::emit::llvm::slow_lines;

use crate::error::Result;
use crate::expr::{Builder, STEP, Value};
use crate::routine::{Step, Totals};

/// The steps of one operation on one entity, or of several that have been fused.
struct Task {
    /// Such as `kick + drift`, and the entity that it is for.
    name: String,
    entity: Option<String>,
    steps: Vec<Step>,
    /// Why it is not in the pass before it.
    notes: Vec<String>,
}

/// The timer around one task.
#[derive(Clone)]
pub(crate) struct Meter {
    pub name: String,
    pub notes: Vec<String>,
    pub totals: Arc<Mutex<Totals>>,
}

/// Turns operations into steps.
pub(crate) struct Planner<'a, 'b> {
    builder: &'b mut Builder<'a>,
    /// One for each task, if they are being timed.
    pub meters: Option<Vec<Meter>>,
}

impl<'a, 'b> Planner<'a, 'b> {
    pub fn new(builder: &'b mut Builder<'a>, profiling: bool) -> Planner<'a, 'b> {
        Planner { builder, meters: profiling.then(Vec::new) }
    }

    /// The steps of each task, in program order.
    pub fn tasks(&mut self, ops: &[Op]) -> Result<Vec<Vec<Step>>> {
        let mut tasks = Vec::new();
        // A repeat's body takes its meters while it is being planned, so each task's place among them is kept.
        let mut positions = Vec::new();
        for op in ops {
            for task in self.entry(op)? {
                fuse::push(&mut tasks, task, self.builder);
            }
            positions.resize(tasks.len(), self.meters.as_ref().map_or(0, Vec::len));
        }
        let timed = tasks.into_iter().zip(positions).rev().map(|(task, position)| self.timed(task, position));
        let mut tasks: Vec<_> = timed.collect();
        tasks.reverse();
        Ok(tasks)
    }

    /// One step of a simulation: the test that may end the run, the operations, and the count.
    pub fn step(&mut self, ops: &[Op], stop_when: Option<&Value>) -> Result<Vec<Vec<Step>>> {
        let mut tasks = Vec::new();
        if let Some(condition) = stop_when {
            let mut condition = self.condition(condition)?;
            condition.steps.push(Step::Stop(condition.result));
            tasks.push(condition.steps);
        }
        tasks.extend(self.tasks(ops)?);
        tasks.push(vec![Step::Count(self.builder.slot_of(STEP))]);
        Ok(tasks)
    }

    fn timed(&mut self, task: Task, position: usize) -> Vec<Step> {
        fn has_repeat(step: &Step) -> bool {
            matches!(step, Step::Repeat(_)) || step.nested().any(has_repeat)
        }
        let Task { name, entity, mut steps, mut notes } = task;
        let Some(meters) = self.meters.as_mut().filter(|_| !steps.iter().any(has_repeat)) else { return steps };
        let name = entity.map_or(name.clone(), |entity| format!("{name} on {entity}"));
        steps.iter().for_each(|step| note_slow_lines(step, &mut notes));
        let meter = Meter { name, notes, totals: Arc::default() };
        let timed = match &mut steps[..] {
            [Step::Every { steps, .. }] => steps,
            _ => &mut steps,
        };
        *timed = vec![Step::Timed { meter: meter.totals.clone(), steps: std::mem::take(timed) }];
        meters.insert(position, meter);
        steps
    }

    /// The steps that leave one value of type `ty` in a slot, and that slot.
    fn cached(&mut self, value: &Value, ty: &Type) -> Result<(usize, Vec<Step>)> {
        self.builder.apart(|builder| {
            let (slot, steps) = builder.apart(|builder| {
                let term = builder.lower(value)?;
                builder.store_as(term, ty)
            })?;
            builder.push_cached(steps);
            Ok(slot)
        })
    }
}

/// Names the lines that gather, scatter or contend.
fn note_slow_lines(step: &Step, notes: &mut Vec<String>) {
    // Only the launches of users' own kernels have a note about their bindings.
    if let Step::Launch(pass) = step {
        let written = pass.launches.iter().zip(&pass.notes).filter(|(_, note)| note.is_some());
        let lines = written.flat_map(|(launch, _)| slow_lines(&launch.kernel));
        notes.extend(lines.map(|(place, note)| format!("{place} {note}")));
    }
    step.nested().for_each(|step| note_slow_lines(step, notes));
}
