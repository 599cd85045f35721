//! A whole run as one program, compiled forwards and backwards.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use weft_kernels::{Scalar, Type};

use super::activity::find_activity;
use super::buffers::Handle;
use super::forward::Forward;
use super::launch::CompileContext;
use super::reverse::Reverse;
use super::store::Store;
use crate::array::Buffer;
use crate::device::{Device, Devices, compile_together, merge};
use crate::error::Result;
use crate::program::{
    Block, Effect, Instruction, Kind, Launches, Program, Shape, Slot, Storage, VariableId, access, walk, walk_mut,
};
use crate::spatial::Structure;
use crate::{ops, passes};

/// A buffer for each slot.
pub(super) type Snapshot = Vec<Handle>;

pub(crate) struct DifferentiableRun {
    pub(super) code: TwoWayCode,
    pub(super) start: Snapshot,
    /// Whether any instruction writes each slot.
    pub(super) changes: Vec<bool>,
    pub(super) results: Vec<Slot>,
    pub result_types: Vec<(Type, Shape)>,
    /// Either a value for each input, which overrides the one that the run gives it, or empty.
    pub(super) replacements: Vec<Handle>,
    pub(super) inputs: Vec<String>,
    /// The machine epsilon of the least precise floats in the run.
    pub(super) epsilon: f64,
    pub(super) structures: Vec<Arc<Mutex<Structure>>>,
    pub(super) devices: Devices,
    pub compile_time: Duration,
}

pub(super) struct TwoWayCode {
    /// A `Stop` ends only the outermost loop around it, which is that of the steps.
    pub body: Block,
    /// These two are indexed by instruction number.
    pub forwards: Vec<Forward>,
    pub reverses: Vec<Option<Reverse>>,
    pub store: Store,
}

impl DifferentiableRun {
    /// The results are the program's result or its outputs, and `ops::Input` marks each of `inputs`. `take` gives a
    /// variable's buffer.
    pub(super) fn new(
        mut program: Program,
        inputs: Vec<String>,
        mut take: impl FnMut(VariableId) -> Result<Buffer>,
        devices: Devices,
        kernels: &weft_kernels::Program,
    ) -> Result<DifferentiableRun> {
        let clock = Instant::now();
        let device = &devices.main;
        let results = results_of(&program);
        let result_types = result_types(&program);
        silence(&mut program.body);
        passes::simplify::run(&mut program, device)?;
        passes::shard::run(&mut program, device)?;
        debug_assert_eq!(program.validate(), Ok(()));

        let touched = access(&program.body);
        let start = program.slots.iter().enumerate().map(|(slot, info)| match (&info.storage, &info.value) {
            // Its halo may be filled.
            (Storage::Initial(buffer), _) if info.slab.is_some() => buffer.try_clone().map(Arc::new),
            (Storage::Initial(buffer), _) | (_, Some(buffer)) => Ok(buffer.clone()),
            _ if let Some(id) = info.variable() => take(id).map(Arc::new),
            _ if touched.contains_key(&slot) || results.contains(&slot) => info.allocate().map(Arc::new),
            _ => Buffer::of_value(false).map(Arc::new),
        });
        let start: Vec<Arc<Buffer>> = start.collect::<Result<_>>()?;
        let changes: Vec<bool> = (0..start.len()).map(|slot| touched.get(&slot) == Some(&true)).collect();
        let structures = structures_in(&program.body);

        // Dataflow through a fused kernel is known less precisely, so report an error only if the unfused program has
        // it too.
        let compile = |program| compile_together(|| TwoWayCode::new(program, &start, device, kernels));
        let mut code = match fused(&program, device)?.map(compile) {
            Some(Ok(code)) => code,
            _ => compile(program)?,
        };
        let mut changing = start.iter().zip(&changes).filter(|(_, changes)| **changes);
        changing.try_for_each(|(buffer, _)| code.store.expect_copies(buffer, kernels))?;
        let is_single = |buffer: &Arc<Buffer>| buffer.ty().leaves().iter().any(|leaf| leaf.scalar == Scalar::F32);
        let has_singles = device.largest_among_shards(start.iter().any(is_single).into())? > 0;
        Ok(DifferentiableRun {
            epsilon: if has_singles { f32::EPSILON.into() } else { f64::EPSILON },
            start: start.into_iter().map(|buffer| code.store.add(buffer)).collect(),
            compile_time: clock.elapsed(),
            code,
            changes,
            results,
            result_types,
            replacements: Vec::new(),
            inputs,
            structures,
            devices,
        })
    }

    /// Makes a slot start with these contents, which have its type.
    pub fn start_with(&mut self, slot: Slot, contents: Buffer) {
        self.start[slot] = self.code.store.add(contents);
    }

    /// Includes code that was compiled lazily, when a launch first needed it.
    pub fn total_compile_time(&self) -> Duration {
        self.compile_time + self.devices.late_compile_time()
    }

    /// The inputs that the result does not depend on.
    pub(super) fn unused_inputs(&self) -> impl Iterator<Item = &String> {
        let is_used = |number: usize| {
            self.code
                .reverses
                .iter()
                .any(|reverse| matches!(reverse, Some(Reverse::Input(_, input)) if *input == number))
        };
        self.inputs.iter().enumerate().filter(move |(number, _)| !is_used(*number)).map(|(_, name)| name)
    }
}

impl TwoWayCode {
    fn new(
        program: Program,
        start: &[Arc<Buffer>],
        device: &Device,
        kernels: &weft_kernels::Program,
    ) -> Result<TwoWayCode> {
        let results = results_of(&program);
        let Program { slots, mut body, .. } = program;
        let mut count = 0;
        walk_mut(&mut body, &mut |instruction| {
            instruction.number = count;
            count += 1;
        });
        let mut store = Store::new(device);
        let mut context = CompileContext { slots: &slots, start, device, store: &mut store };
        let mut links = find_activity(&body, start, &results, kernels, device.communicator())?;
        let mut reverses: Vec<Option<Reverse>> = (0..count).map(|_| None).collect();
        for links in links.chunk_by_mut(|one, next| one.instruction.number == next.instruction.number) {
            let number = links[0].instruction.number;
            reverses[number] = Reverse::new(links, kernels, &mut context)?;
        }
        let mut forwards = Vec::new();
        walk(&body, &mut |instruction| forwards.push(Forward::new(instruction, &mut context)));
        Ok(TwoWayCode { forwards: forwards.into_iter().collect::<Result<_>>()?, body, reverses, store })
    }
}

fn results_of(program: &Program) -> Vec<Slot> {
    let outputs = (0..program.slots.len()).filter(|&slot| matches!(program.slots[slot].storage, Storage::Output));
    program.result.into_iter().chain(outputs).collect()
}

pub(crate) fn result_types(program: &Program) -> Vec<(Type, Shape)> {
    let results = results_of(program).into_iter().map(|slot| &program.slots[slot]);
    results.map(|info| (info.ty.clone(), info.shape.clone())).collect()
}

/// The grids and meshes that a block rebuilds.
pub(super) fn structures_in(block: &Block) -> Vec<Arc<Mutex<Structure>>> {
    let mut structures = Vec::new();
    walk(block, &mut |instruction| {
        if let Kind::Call(call) = &instruction.kind {
            let rebuild = (&*call.operation as &dyn Any).downcast_ref::<ops::Rebuild>();
            structures.extend(rebuild.map(|rebuild| rebuild.structure.clone()));
        }
    });
    structures
}

/// Drops the calls that print or warn.
pub(super) fn silence(block: &mut Block) {
    block.retain_mut(|instruction| {
        instruction.blocks_mut().for_each(silence);
        let Kind::Call(call) = &instruction.kind else { return true };
        !matches!(call.operation.rules().effect, Effect::Prints | Effect::Warns)
    });
}

/// The program after fusion, or `None` if nothing is fused. Only groups that merge into one kernel stay fused, since no
/// others have an adjoint.
fn fused(program: &Program, device: &Device) -> Result<Option<Program>> {
    if device.communicator().is_some() {
        return Ok(None);
    }
    let mut program = program.clone();
    passes::fuse::run(&mut program, device)?;
    split_unmerged(&mut program.body);
    let is_fused = |instruction: &Instruction| matches!(&instruction.kind, Kind::Launch(it) if it.launches.len() > 1);
    Ok(program.body.iter().any(|instruction| instruction.any(&is_fused)).then_some(program))
}

fn split_unmerged(block: &mut Block) {
    for mut instruction in std::mem::take(block) {
        instruction.blocks_mut().for_each(split_unmerged);
        match &instruction.kind {
            Kind::Launch(group) if group.launches.len() > 1 && merge(&group.launches).is_none() => {
                block.extend(group.launches.iter().zip(&group.notes).map(|(launch, note)| {
                    let alone = Launches::new(launch.clone(), group.extent.clone(), note.clone());
                    Instruction::new(Kind::Launch(alone), instruction.origin.clone())
                }));
            }
            _ => block.push(instruction),
        }
    }
}
