//! A whole run, as a list of operations that can each be run again, and the control that decides which run.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weft_kernels::Scalar;

use super::activity::{Reverse, find_reverses};
use super::table::{Pool, Snapshot};
use crate::array::Buffer;
use crate::device::Devices;
use crate::error::Result;
use crate::expr::SpatialComponent;
use crate::routine::{Launches, Repeat, RepeatRule, Slot, Step, access};

pub(crate) struct Program {
    pub(super) nodes: Vec<Node>,
    pub(super) operations: Vec<Operation>,
    pub(super) start: Snapshot,
    /// Whether any operation writes each slot.
    pub(super) changes: Vec<bool>,
    pub(super) result: Slot,
    pub(super) inputs: Vec<String>,
    /// The inputs that the result does not depend on.
    pub(super) unused: Vec<String>,
    /// The rounding of the coarsest floats in the run.
    pub(super) epsilon: f64,
    pub(super) structures: Vec<Arc<SpatialComponent>>,
    pub(super) pool: Pool,
    pub(super) devices: Devices,
    pub compile_time: Duration,
}

pub(super) struct Operation {
    pub action: Action,
    /// Each slot that it touches, and whether it writes it.
    pub slots: Vec<(Slot, bool)>,
    pub reverse: Option<Reverse>,
}

pub(super) enum Action {
    /// One launch, or a step without steps inside it.
    Step(Step),
    /// Sets an `i64` to 0.
    Reset(Slot),
    /// The moment at which a slot is the input of that number.
    Input(Slot, usize),
}

pub(super) enum Node {
    Run(usize),
    Stop(Slot),
    Cached { inputs: Vec<Slot>, body: Vec<Node> },
    Every { counter: Slot, period: u64, body: Vec<Node> },
    Repeat(Box<Loop>),
    Steps(u64, Vec<Node>),
}

pub(super) struct Loop {
    pub rule: RepeatRule,
    pub count: Slot,
    /// The operations that reset and advance the counter.
    pub counting: [usize; 2],
    /// Each condition comes with the slot of its result.
    pub while_true: Option<(Vec<Node>, Slot)>,
    pub body: Vec<Node>,
    pub until: Option<(Vec<Node>, Slot)>,
}

/// Collects the stages of a run in order.
#[derive(Default)]
pub(crate) struct ProgramBuilder {
    nodes: Vec<Node>,
    operations: Vec<Operation>,
    /// Consecutive operations, and whether they may run more than once.
    stretches: Vec<(Range<usize>, bool)>,
}

impl ProgramBuilder {
    pub fn input(&mut self, slot: Slot, number: usize) {
        let index = self.operation(Action::Input(slot, number));
        self.nodes.push(Node::Run(index));
        self.stretches.push((index..index + 1, false));
    }

    pub fn once(&mut self, steps: impl IntoIterator<Item = Step>) {
        fn has_repeat(step: &Step) -> bool {
            matches!(step, Step::Repeat(_)) || step.nested().any(has_repeat)
        }
        for step in steps {
            let (first, repeats) = (self.operations.len(), has_repeat(&step));
            let nodes = self.nodes_of([step]);
            self.nodes.extend(nodes);
            self.stretches.push((first..self.operations.len(), repeats));
        }
    }

    pub fn stepping(&mut self, count: u64, steps: impl IntoIterator<Item = Step>) {
        let (first, body) = (self.operations.len(), self.nodes_of(steps));
        self.nodes.push(Node::Steps(count, body));
        self.stretches.push((first..self.operations.len(), true));
    }

    /// Compiles it all, forwards and backwards.
    pub fn finish(
        mut self,
        start: Vec<Arc<Buffer>>,
        result: Slot,
        inputs: Vec<String>,
        structures: Vec<Arc<SpatialComponent>>,
        (devices, kernels): (Devices, &weft_kernels::Program),
    ) -> Result<Program> {
        let clock = Instant::now();
        find_reverses(&mut self.operations, &self.stretches, &start, result, &devices.main, kernels)?;
        let (mut changes, mut pool, mut unused) = (vec![false; start.len()], Pool::new(&devices.main), Vec::new());
        for Operation { action, slots, reverse } in &mut self.operations {
            slots.iter().for_each(|&(slot, writes)| changes[slot] |= writes);
            match action {
                Action::Step(step) => step.prepare(&devices.main)?,
                Action::Input(_, number) if reverse.is_none() => unused.push(inputs[*number].clone()),
                _ => {}
            }
        }
        let mut changing = start.iter().zip(&changes).filter(|(_, changes)| **changes);
        changing.try_for_each(|(buffer, _)| pool.expect(buffer, kernels))?;
        let is_single = |buffer: &Arc<Buffer>| buffer.ty().leaves().iter().any(|leaf| leaf.scalar == Scalar::F32);
        Ok(Program {
            epsilon: if start.iter().any(is_single) { f32::EPSILON.into() } else { f64::EPSILON },
            compile_time: clock.elapsed(),
            nodes: self.nodes,
            operations: self.operations,
            start,
            changes,
            result,
            inputs,
            unused,
            structures,
            pool,
            devices,
        })
    }

    fn operation(&mut self, action: Action) -> usize {
        let slots = match &action {
            Action::Step(step) => access(std::slice::from_ref(step)).into_iter().collect(),
            Action::Reset(slot) | Action::Input(slot, _) => vec![(*slot, true)],
        };
        self.operations.push(Operation { action, slots, reverse: None });
        self.operations.len() - 1
    }

    fn nodes_of(&mut self, steps: impl IntoIterator<Item = Step>) -> Vec<Node> {
        let mut nodes = Vec::new();
        for step in steps {
            match step {
                Step::Print(_) | Step::Warn { .. } => {}
                Step::Stop(condition) => nodes.push(Node::Stop(condition)),
                Step::Timed { steps, .. } => nodes.extend(self.nodes_of(steps)),
                Step::Cached { inputs, steps, .. } => nodes.push(Node::Cached { inputs, body: self.nodes_of(steps) }),
                Step::Every { counter, period, steps } => {
                    nodes.push(Node::Every { counter, period, body: self.nodes_of(steps) });
                }
                Step::Repeat(repeat) => nodes.push(Node::Repeat(Box::new(self.loop_of(*repeat)))),
                // The way back needs the arrays as they were before each launch, so none stay fused.
                Step::Launch(pass) => {
                    let Launches { launches, notes, extent, device, .. } = *pass;
                    for (launch, note) in launches.into_iter().zip(notes) {
                        let mut step = Step::launch(launch, extent.clone(), note);
                        if let Step::Launch(pass) = &mut step {
                            pass.device = device.clone();
                        }
                        nodes.push(Node::Run(self.operation(Action::Step(step))));
                    }
                }
                step => nodes.push(Node::Run(self.operation(Action::Step(step)))),
            }
        }
        nodes
    }

    fn loop_of(&mut self, repeat: Repeat) -> Loop {
        Loop {
            rule: repeat.rule(),
            count: repeat.count,
            counting: [Action::Reset(repeat.pass), Action::Step(Step::Count(repeat.pass))].map(|it| self.operation(it)),
            while_true: repeat.while_true.map(|test| (self.nodes_of(test.steps), test.result)),
            body: self.nodes_of(repeat.body),
            until: repeat.until.map(|test| (self.nodes_of(test.steps), test.result)),
        }
    }
}
