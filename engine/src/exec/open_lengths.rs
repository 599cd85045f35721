//! Runs a program on a GPU without waiting for the length of each filter's result.
//!
//! A filter's output keeps the length of its input, along with a `Shortfall` that the GPU computes. Such a length is
//! *open*. A launch over such arrays runs a second shader, which subtracts the shortfall from their lengths, and some
//! operations handle open lengths themselves. Before any other instruction that touches such an array, the host waits
//! and *closes* its length.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;
use weft_kernels::ir::{Block, Op};
use weft_kernels::passes::shorten;

use super::interpreter::Halt;
use super::machine::Machine;
use crate::array::Shortfall;
use crate::device::{Compiled, Device, Launch, Operand, Role};
use crate::error::Result;
use crate::program::{Call, Extent, ExtentSource, Instruction, Kind, Launches, Slot, Writes};

/// The first this many filters of each run wait immediately. A short run must wait at its end anyway, and this way it
/// compiles no second shaders.
const FIRST_FILTERS: u32 = 8;

type Slots = SmallVec<[Slot; 8]>;

/// The second shaders, keyed by an instruction's number and those of its slots whose lengths are open. `None` if the
/// launch cannot have one.
#[derive(Default)]
pub(super) struct Shortened(HashMap<(usize, Slots), Option<Compiled>>);

pub(super) struct OpenLengths<'s> {
    shortened: &'s mut Shortened,
    filters: u32,
    /// If false, no length is open.
    is_active: bool,
}

impl OpenLengths<'_> {
    pub fn new(shortened: &mut Shortened) -> OpenLengths<'_> {
        OpenLengths { shortened, filters: 0, is_active: false }
    }

    /// Runs a launch, a call, a swap or a count.
    pub fn run(&mut self, machine: &mut Machine, instruction: &Instruction) -> Result<(), Halt> {
        let is_done = match &instruction.kind {
            Kind::Launch(group) if self.is_active => self.launch(machine, instruction, group)?,
            Kind::Call(call) => self.call(machine, instruction, call)?,
            _ => false,
        };
        if is_done { Ok(()) } else { machine.run(instruction) }
    }

    /// Leaves no length open, even after a failure.
    pub fn close_all(&mut self, machine: &mut Machine) -> Result<()> {
        if std::mem::take(&mut self.is_active) { close_where(machine, |_| true) } else { Ok(()) }
    }

    /// Returns whether it has run the call. If not, no length that the call touches is still open.
    fn call(&mut self, machine: &mut Machine, instruction: &Instruction, call: &Call) -> Result<bool, Halt> {
        if self.is_active {
            if call.operation.rules().writes == Writes::Replaces {
                for &slot in &call.outputs {
                    if let Operand::Write(output) = &mut machine.table[slot] {
                        output.shortfall = None;
                    }
                }
            }
            let open = open_slots(machine, instruction);
            if !open.is_empty() && machine.call_open(instruction, call)? {
                return Ok(true);
            }
            close(machine, &open)?;
        }
        // How exact sums are scaled may depend on the number of threads.
        if !call.operation.opens_length() || machine.device.is_deterministic() {
            return Ok(false);
        }
        self.filters = self.filters.saturating_add(1);
        if self.filters <= FIRST_FILTERS {
            return Ok(false);
        }
        self.is_active = true;
        machine.call_open(instruction, call)
    }

    /// Like `call`, for a launch.
    fn launch(&mut self, machine: &mut Machine, instruction: &Instruction, group: &Launches) -> Result<bool, Halt> {
        let open = open_slots(machine, instruction);
        let Some(first) = open.first().map(|&slot| machine.table[slot].buffer()) else { return Ok(false) };
        if open.iter().all(|&slot| machine.table[slot].buffer().shares_shortfall(first))
            && let Some(shortfall) = first.shortfall.clone()
        {
            let key = (instruction.number, open.clone());
            if !self.shortened.0.contains_key(&key) {
                let compiled = compile(machine.device, group, &open, machine.table.len());
                self.shortened.0.insert(key.clone(), compiled);
            }
            if let Some(Some(compiled)) = self.shortened.0.get_mut(&key) {
                return machine.launch_shortened(instruction, group, compiled, &shortfall.count).map(|()| true);
            }
        }
        close(machine, &open)?;
        Ok(false)
    }
}

fn open_slots(machine: &Machine, instruction: &Instruction) -> Slots {
    let mut open = Slots::new();
    instruction.each_slot(&mut |slot, _| {
        if machine.table[slot].buffer().shortfall.is_some() && !open.contains(&slot) {
            open.push(slot);
        }
    });
    open
}

/// Closes these lengths, and all others that the same waits make known.
fn close(machine: &mut Machine, slots: &[Slot]) -> Result<()> {
    for &slot in slots {
        if let Some(wanted) = machine.table[slot].buffer().shortfall.clone() {
            close_where(machine, |shortfall| Arc::ptr_eq(shortfall, &wanted))?;
        }
    }
    Ok(())
}

fn close_where(machine: &mut Machine, is_wanted: impl Fn(&Arc<Shortfall>) -> bool) -> Result<()> {
    let mut outcome = Ok(());
    for operand in machine.table.iter_mut() {
        if let Operand::Write(buffer) = operand
            && buffer.shortfall.as_ref().is_some_and(&is_wanted)
        {
            outcome = outcome.and(buffer.close_length());
        }
    }
    outcome
}

/// Compiles the group's second shader. The shortfall and the number of threads are the operands from `first_extra` on.
fn compile(device: &Device, group: &Launches, open: &[Slot], first_extra: usize) -> Option<Compiled> {
    let has_short_extent = match group.extent {
        Extent::Varying { source: ExtentSource::Counts(slot), .. } if open.contains(&slot) => return None,
        _ => group.extent.source().is_some_and(|slot| open.contains(&slot)),
    };
    if group.device.as_ref().is_some_and(|named| !named.is_gpu()) || group.prints() {
        return None;
    }
    let shortened = |launch: &Launch| {
        let kernel = &launch.kernel;
        let is_short: Vec<bool> = launch.arguments.iter().map(|slot| open.contains(slot)).collect();
        let is_fold = launch.role.fold().is_some();
        let is_possible = !kernel.is_stacked
            && kernel.params.iter().zip(&is_short).all(|(param, is_short)| !is_short || param.rank == 1)
            && !(has_short_extent && (is_fold || kernel.rank > Some(1)));
        // The checks would slow such a loop by more than a wait costs.
        let is_worthwhile = is_fold || !indexes_in_a_loop(&kernel.body, &is_short);
        (is_possible && is_worthwhile).then(|| Launch {
            kernel: Arc::new(shorten(kernel, &is_short, has_short_extent)),
            arguments: launch.arguments.iter().copied().chain([first_extra, first_extra + 1]).collect(),
            // The host must not run this in the GPU's place, as it may for an expression.
            role: if is_fold { launch.role } else { Role::Kernel },
        })
    };
    let launches: Vec<Launch> = group.launches.iter().map(shortened).collect::<Option<_>>()?;
    device.routines()?.prepare(&launches)
}

fn indexes_in_a_loop(body: &Block, is_short: &[bool]) -> bool {
    let indexes = |op: &Op| matches!(op, Op::Element { array, .. } if is_short[array.index()]);
    body.any(&|op| matches!(op, Op::Loop { body, .. } if body.any(&indexes)))
}
