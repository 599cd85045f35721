//! A program's instructions, with the compiled code for each.

use super::chains;
use super::predictor;
use super::profile::{self, Meter, Probe};
use super::shapes::fix_shapes;
use super::sharded::ShardedLaunch;
use super::state::State;
use crate::device::{Device, Role, compile_together};
use crate::error::Result;
use crate::program::{Block, Blocking, Condition, Instruction, Kind, Launches, Program, SlotInfo, walk, walk_mut};

/// The number of iterations that is assumed for a loop whose limit is not known.
const GUESSED_ITERATIONS: u64 = 10;

pub(crate) struct Code {
    pub body: Block,
    pub blocking: Option<Blocking>,
    /// Indexed by instruction number.
    pub states: Vec<State>,
    /// Also indexed by instruction number. Empty unless it is being profiled.
    pub(super) probes: Vec<Option<Probe>>,
}

/// An estimate of the nanoseconds that instructions take, split into serial and parallel launches.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub serial: u64,
    pub parallel: u64,
}

impl Code {
    /// Numbers and compiles the program's instructions, and takes them out of it.
    pub fn new(program: &mut Program, device: &Device) -> Result<Code> {
        compile_together(|| Code::prepare(program, device))
    }

    fn prepare(program: &mut Program, device: &Device) -> Result<Code> {
        let mut body = std::mem::take(&mut program.body);
        let mut states = Vec::new();
        walk_mut(&mut body, &mut |instruction| {
            instruction.number = states.len();
            if let Kind::Launch(group) = &mut instruction.kind
                && group.device.as_ref().unwrap_or(device).backend() == "llvm"
            {
                fix_shapes(group, &program.slots);
            }
            states.push(match &instruction.kind {
                Kind::Launch(group) => compile(group, &program.slots, device),
                Kind::If(branch) if matches!(branch.condition, Condition::Changed(_)) => Ok(State::Changed(None)),
                _ => Ok(State::None),
            });
        });
        let mut states = states.into_iter().collect::<Result<Vec<_>>>()?;
        if device.backend() == "llvm" && program.blocking.is_none() {
            chains::link(&body, &mut states, &program.slots, device);
        }
        if device.takes_orders() {
            for (number, predictor) in predictor::predictors(&body, &program.slots) {
                states[number] = State::Predictor(predictor);
            }
        }
        Ok(Code { body, blocking: program.blocking.take(), states, probes: Vec::new() })
    }

    /// Turns on timing, and returns the rows of the profile.
    pub fn profile(&mut self) -> Vec<Meter> {
        let (meters, probes) = profile::attach(&self.body, self.blocking.as_ref(), &self.states);
        self.probes = probes;
        meters
    }

    /// Splits off the instructions from that position on.
    pub fn split_off(&mut self, position: usize) -> Code {
        let mut body = self.body.split_off(position);
        let first = body.first().map_or(self.states.len(), |instruction| instruction.number);
        walk_mut(&mut body, &mut |instruction| instruction.number -= first);
        let probes = self.probes.split_off(first.min(self.probes.len()));
        Code { body, blocking: None, states: self.states.split_off(first), probes }
    }

    pub fn cost(&self, block: &[Instruction], slots: &[SlotInfo]) -> Cost {
        let mut cost = Cost::default();
        self.add_cost(block, 1, slots, &mut cost);
        cost
    }

    fn add_cost(&self, block: &[Instruction], times: u64, slots: &[SlotInfo], cost: &mut Cost) {
        for instruction in block {
            let mut times = times;
            match (&instruction.kind, &self.states[instruction.number]) {
                (Kind::Launch(group), State::Launch(compiled)) => {
                    let shape = group.extent.expected();
                    let is_parallel = compiled.is_parallel(&shape);
                    let total = if is_parallel { &mut cost.parallel } else { &mut cost.serial };
                    *total = total.saturating_add(compiled.work(&shape).saturating_mul(times));
                }
                (Kind::Call(call), _) => {
                    let elements = call.outputs.first().map_or(0, |&slot| slots[slot].len() as u64);
                    cost.serial = cost.serial.saturating_add(times.saturating_mul(elements));
                }
                (Kind::Loop(it), _) => {
                    let limit = slots[it.limit].value.as_ref().and_then(|limit| limit.as_slice::<i64>().ok());
                    times = times.saturating_mul(limit.map_or(GUESSED_ITERATIONS, |limit| limit[0].max(0) as u64));
                }
                _ => {}
            }
            instruction.blocks().for_each(|block| self.add_cost(block, times, slots, cost));
        }
    }

    pub fn each_launch(&self, visit: &mut dyn FnMut(&Launches)) {
        walk(&self.body, &mut |instruction| {
            if let Kind::Launch(group) = &instruction.kind {
                visit(group);
            }
        });
    }
}

fn compile(group: &Launches, slots: &[SlotInfo], device: &Device) -> Result<State> {
    let device = group.device.as_ref().unwrap_or(device);
    if let Some(sharded) = &group.sharded {
        return Ok(State::Sharded(Box::new(ShardedLaunch::new(group, sharded, slots, device)?)));
    }
    let shape = group.tuned_for.clone().unwrap_or_else(|| group.extent.expected());
    let compiled = device.prepare(&group.launches, &shape)?;
    let first = &group.launches[0];
    let output = first.arguments.first().filter(|_| first.role != Role::Kernel);
    Ok(match output.and_then(|&slot| slots[slot].slab.as_ref()) {
        Some(slab) => State::OwnedRows(compiled, slab.communicator.clone()),
        None => State::Launch(compiled),
    })
}
