//! The forward pass of each instruction. Each is compiled separately, with a slot table of only its own operands.

use std::sync::Arc;

use weft_kernels::ir::Op;
use weft_kernels::passes::out_of_place;

use super::buffers::is_large;
use super::launch::CompileContext;
use super::store::{Group, LauncherId, Order};
use crate::device::{Launch, Role};
use crate::error::Result;
use crate::exec::Code;
use crate::program::{
    Derivative, Extent, Instruction, Kind, Launches, Program, Slot, SlotInfo, Writes, access, overwrites,
};

pub(super) struct Forward {
    /// The operands, in the order of their slots.
    pub uses: Vec<(Slot, Use)>,
    pub action: Action,
}

pub(super) enum Action {
    /// Control flow, which the interpreter handles.
    Control,
    Swap(Slot, Slot),
    /// The slot becomes the gradient's input with this index.
    Input(Slot, usize),
    Launch {
        launcher: LauncherId,
        shape: Vec<usize>,
        out_of_place: Option<OutOfPlace>,
    },
    /// A single instruction, run by `Machine`.
    Execute(Box<Code>),
}

/// A variant of the launches for when the old contents of the arrays that they update must be preserved. It reads those
/// as extra operands, and writes new buffers.
pub(super) struct OutOfPlace {
    pub launcher: LauncherId,
    pub slots: Vec<Slot>,
}

/// What an instruction does with a slot.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Reads,
    /// It reads, and may fill the halo, which does not change the array's value.
    ReadsHalo,
    Updates {
        reads_halo: bool,
    },
    /// It writes every element, and reads none.
    Overwrites,
}

impl Use {
    pub fn changes(self) -> bool {
        matches!(self, Use::Updates { .. } | Use::Overwrites)
    }

    pub fn reads_halo(self) -> bool {
        matches!(self, Use::ReadsHalo | Use::Updates { reads_halo: true })
    }
}

impl Forward {
    pub fn new(instruction: &Instruction, context: &mut CompileContext) -> Result<Forward> {
        let action = match &instruction.kind {
            Kind::Stop(_) | Kind::If(_) | Kind::Loop(_) => Action::Control,
            Kind::Swap(first, second) => Action::Swap(*first, *second),
            Kind::Call(call) if let Derivative::Input(number) = call.operation.rules().derivative => {
                Action::Input(call.outputs[0], number)
            }
            Kind::Launch(_) | Kind::Call(_) | Kind::Count(_) => return compile(instruction, context),
        };
        Ok(Forward { uses: Vec::new(), action })
    }
}

fn compile(instruction: &Instruction, context: &mut CompileContext) -> Result<Forward> {
    let classify =
        |(slot, writes)| (slot, if writes { written(instruction, slot, &context.slots[slot]) } else { Use::Reads });
    let uses: Vec<(Slot, Use)> = access([instruction]).into_iter().map(classify).collect();
    let slots: Vec<SlotInfo> = uses.iter().map(|&(slot, _)| context.slots[slot].clone()).collect();
    let mut own = instruction.clone();
    own.rename(&|slot| uses.partition_point(|(other, _)| *other < slot));
    let action = match &own.kind {
        Kind::Launch(group @ Launches { extent: Extent::Fixed(shape), .. })
            if slots.iter().all(|it| it.slab.is_none()) =>
        {
            let device = group.device.as_ref().unwrap_or(context.device);
            let mut compile = |launches: &[Launch], more_operands: usize| {
                let is_constant = slots.iter().map(|info| info.value.is_some());
                context.store.compile(Group {
                    launches,
                    notes: group.notes.clone(),
                    device,
                    expected_shape: group.tuned_for.as_ref().unwrap_or(shape),
                    is_constant: is_constant.chain(std::iter::repeat_n(false, more_operands)).collect(),
                    order: Order::SameResult,
                })
            };
            let is_costly_to_copy = |&operand: &usize| {
                let (slot, used) = uses[operand];
                matches!(used, Use::Updates { .. }) && is_large(&context.start[slot]) && device.backend() == "llvm"
            };
            let (launches, moved) = read_from_elsewhere(group, (0..uses.len()).filter(is_costly_to_copy), &slots);
            let out_of_place = (!moved.is_empty()).then(|| compile(&launches, moved.len())).transpose()?;
            let slots = moved.into_iter().map(|operand| uses[operand].0).collect();
            Action::Launch {
                launcher: compile(&group.launches, 0)?,
                shape: shape.clone(),
                out_of_place: out_of_place.map(|launcher| OutOfPlace { launcher, slots }),
            }
        }
        _ => {
            let mut program = Program { slots, body: vec![own], blocking: None, result: None };
            Action::Execute(Box::new(Code::new(&mut program, context.device)?))
        }
    };
    Ok(Forward { uses, action })
}

/// Rewrites the group's launches to run out of place for as many of the `updated` operands as possible. Returns the new
/// launches, and the operands that they read from extra arguments.
fn read_from_elsewhere(
    group: &Launches,
    updated: impl Iterator<Item = usize>,
    slots: &[SlotInfo],
) -> (Vec<Launch>, Vec<usize>) {
    let mut launches = group.launches.clone();
    let mut moved = Vec::new();
    for operand in updated {
        let position_in = |launch: &Launch| launch.arguments.iter().position(|&argument| argument == operand);
        let first = launches.iter_mut().find_map(|launch| Some((position_in(launch)?, launch)));
        let Some((position, first)) = first else { continue };
        let Some(kernel) = out_of_place(&first.kernel, position) else { continue };
        let arguments = first.arguments.iter().copied().chain([slots.len() + moved.len()]).collect();
        let changed = Launch { kernel: Arc::new(kernel), arguments, role: first.role };
        if overwrites(&changed, &group.extent, position, &slots[operand]) {
            *first = changed;
            moved.push(operand);
        }
    }
    (launches, moved)
}

fn written(instruction: &Instruction, slot: Slot, info: &SlotInfo) -> Use {
    let group = match &instruction.kind {
        Kind::Launch(group) => group,
        Kind::Call(call) if call.operation.rules().writes == Writes::Replaces => return Use::Overwrites,
        _ => return Use::Updates { reads_halo: false },
    };
    let reads_halo = group.sharded.as_ref().is_some_and(|plan| plan.halos_read.contains(&slot));
    let mut bound = group.launches.iter().filter_map(|it| Some((it, it.arguments.iter().position(|&at| at == slot)?)));
    let Some((first, position)) = bound.next() else { return Use::Updates { reads_halo } };
    let is_mutable = first.kernel.params[position].mutable;
    let reads_it = |op: &Op| matches!(op, Op::Load(access) if access.array.index() == position);
    if reads_halo && !is_mutable {
        Use::ReadsHalo
    } else if is_mutable && first.role == Role::Expression && !first.kernel.body.any(&reads_it)
        || overwrites(first, &group.extent, position, info)
    {
        Use::Overwrites
    } else {
        Use::Updates { reads_halo }
    }
}
