//! Vectorises a program over a batch: rewrites the program of one copy into an ordinary program that runs all copies at
//! once.
//!
//! Each slot that differs between copies gains a leading axis with an index for each copy, and so does each launch over
//! such slots. Where control flow may diverge, a mask says which copies are active.

use std::sync::Arc;

use weft_kernels::passes::{Masking, can_stack, stack};
use weft_kernels::{Location, Type};

use super::divergence::Divergence;
use crate::array::{Buffer, element_count};
use crate::device::{Device, Role};
use crate::error::Result;
use crate::ops::batch::{EachCopy, Gate, GatePoint, MaskedSwap, Narrow, Retire};
use crate::program::{
    Batching, Block, Call, Condition, Effect, Extent, I64, If, Instruction, Kind, Launches, Loop, Origin, Program,
    Shape, Slot, SlotInfo, Test, access,
};

/// A larger launch fills a CPU's cores by itself, and uses the cache better if the copies run one after another.
const MOST_CPU_THREADS: usize = 1 << 15;
/// The most bytes in a stacked array, which holds all copies. Every GPU can bind this many.
const LARGEST_STACK: usize = 1 << 27;

/// What the caller needs to know to run the rewritten program.
pub(crate) struct Stacking {
    /// For each slot of the original program, whether each copy has its own value.
    pub is_per_copy: Vec<bool>,
    /// The mask of the whole program.
    pub mask: Mask,
    /// The slots of all masks, outer ones first. A mask is all false while its block is not running.
    pub masks: Vec<Slot>,
    /// For each copy that has stopped, the step at which it did.
    pub stopped_at: Slot,
}

#[derive(Clone, Copy)]
pub(crate) struct Mask {
    /// A `bool` for each copy.
    pub slot: Slot,
    /// Changes whenever copies may have become active. They lack the values that were cached while they were inactive.
    pub epoch: Slot,
    /// Whether any copy may ever be inactive.
    pub is_needed: bool,
}

/// `is_per_copy` marks the slots that differ between copies at the start. `is_masked` says that some copies may be left
/// out of a run. Returns `None` if the copies must run one after another.
pub(crate) fn run(
    program: &Program,
    copies: usize,
    is_per_copy: Vec<bool>,
    is_masked: bool,
    device: &Device,
) -> Result<Option<(Program, Stacking)>> {
    let divergence = Divergence::find(program, is_per_copy, is_masked);
    let slots = program.slots.clone();
    let mut rewriter =
        Rewriter { divergence: &divergence, copies, device, slots, masks: Vec::new(), counter: None, stopped_at: 0 };
    let own: Vec<Slot> =
        access(&program.body).into_keys().chain(program.result).filter(|&slot| divergence.is_per_copy[slot]).collect();
    if device.is_sanitizer()
        || !own.iter().all(|&slot| rewriter.fits_a_stack(slot))
        || program.body.iter().any(|instruction| instruction.any(&|inner| !rewriter.can_rewrite(inner)))
    {
        return Ok(None);
    }
    if let Some(Kind::Count(counter)) = program.body.last().map(|last| &last.kind) {
        rewriter.counter = Some(*counter);
    }
    let location = Location::new(&weft_kernels::Source::new("<batch>", ""), 0..0);
    rewriter.stopped_at = rewriter.add(I64, &[copies], &location);
    let mask = rewriter.add_mask(I64, divergence.is_masked, &location);
    let body = rewriter.block(program.body.clone(), mask)?;
    let Rewriter { mut slots, masks, stopped_at, .. } = rewriter;
    for slot in own {
        let layer = program.slots[slot].shape.known().unwrap_or_default();
        slots[slot].shape = Shape::Known([&[copies], layer].concat());
    }
    let program = Program { slots, body, blocking: None, result: program.result };
    Ok(Some((program, Stacking { is_per_copy: divergence.is_per_copy, mask, masks, stopped_at })))
}

struct Rewriter<'a> {
    divergence: &'a Divergence,
    copies: usize,
    device: &'a Device,
    /// Per-copy slots keep the shape of one copy until the rewrite is finished.
    slots: Vec<SlotInfo>,
    masks: Vec<Slot>,
    /// The slot of `step`, if the program counts it.
    counter: Option<Slot>,
    stopped_at: Slot,
}

impl Rewriter<'_> {
    fn fits_a_stack(&self, slot: Slot) -> bool {
        let info = &self.slots[slot];
        info.len() > 0 && (info.len() * info.ty.size().max(1)).saturating_mul(self.copies) <= LARGEST_STACK
    }

    /// Whether an instruction can be rewritten, ignoring nested ones.
    fn can_rewrite(&self, instruction: &Instruction) -> bool {
        match &instruction.kind {
            Kind::Launch(group) if group.prints() => false,
            Kind::If(_) => !(instruction.is_periodic() && self.divergence.diverges(instruction)),
            Kind::Loop(_) | Kind::Swap(..) | Kind::Stop(_) => true,
            _ if !self.divergence.touches(instruction) => true,
            Kind::Launch(group) => {
                let Extent::Fixed(shape) = &group.extent else { return false };
                let threads = element_count(shape).unwrap_or(usize::MAX);
                (threads <= MOST_CPU_THREADS || self.device.is_gpu())
                    && element_count(&[self.copies, threads]).is_ok()
                    && group
                        .launches
                        .iter()
                        .all(|launch| can_stack(&launch.kernel, &self.divergence.of(&launch.arguments)))
            }
            Kind::Call(call) => call.operation.rules().batching == Batching::EachCopy,
            Kind::Count(_) => false,
        }
    }

    fn add_slot(&mut self, info: SlotInfo) -> Slot {
        self.slots.push(info);
        self.slots.len() - 1
    }

    fn add(&mut self, ty: Type, shape: &[usize], location: &Location) -> Slot {
        self.add_slot(SlotInfo::temporary(ty, Shape::Known(shape.to_vec()), location))
    }

    /// `epoch` is the type of the mask's epoch slot.
    fn add_mask(&mut self, epoch: Type, is_needed: bool, location: &Location) -> Mask {
        let mask = Mask {
            slot: self.add(Type::BOOL, &[self.copies], location),
            epoch: self.add(epoch, &[], location),
            is_needed,
        };
        self.masks.push(mask.slot);
        mask
    }

    /// Rewrites a block to run for the copies that are active in `mask`.
    fn block(&mut self, block: Block, mask: Mask) -> Result<Block> {
        let mut new = Vec::new();
        for mut instruction in block {
            let differs = self.divergence.touches(&instruction);
            let diverges = self.divergence.diverges(&instruction);
            if !diverges {
                for inner in instruction.blocks_mut() {
                    *inner = self.block(std::mem::take(inner), mask)?;
                }
            }
            let origin = instruction.origin;
            let kinds = match instruction.kind {
                Kind::If(branch) if diverges => self.divergent_if(branch, mask, &origin)?,
                Kind::Loop(it) if diverges => self.divergent_loop(*it, mask, &origin)?,
                Kind::If(mut branch) => {
                    if let Condition::Changed(inputs) = &mut branch.condition {
                        inputs.extend(differs.then_some(mask.epoch));
                    }
                    vec![Kind::If(branch)]
                }
                Kind::Call(call) if differs || call.operation.rules().effect == Effect::Prints => {
                    vec![self.each_copy(call, mask, &origin.location)]
                }
                Kind::Launch(group) if differs => vec![self.launch(group, mask)?],
                Kind::Swap(first, second) if differs && mask.is_needed => {
                    vec![Kind::call(MaskedSwap, vec![mask.slot], vec![first, second])]
                }
                Kind::Stop(condition) if differs => {
                    let is_over = self.add(Type::BOOL, &[], &origin.location);
                    let inputs = vec![condition, self.counter.expect("a program that can stop counts its steps")];
                    vec![Kind::call(Retire, inputs, vec![mask.slot, is_over, self.stopped_at]), Kind::Stop(is_over)]
                }
                kind => vec![kind],
            };
            new.extend(kinds.into_iter().map(|kind| Instruction::new(kind, origin.clone())));
        }
        Ok(new)
    }

    fn launch(&self, mut group: Launches, mask: Mask) -> Result<Kind> {
        let mut shape = group.extent.expected();
        if group.launches[0].kernel.rank.is_none() {
            shape = vec![element_count(&shape)?];
        }
        for launch in &mut group.launches {
            let masking = match launch.role {
                _ if !mask.is_needed => Masking::None,
                Role::Fold(_) => Masking::AllButStores,
                _ => Masking::Whole,
            };
            launch.kernel = Arc::new(stack(&launch.kernel, &self.divergence.of(&launch.arguments), masking));
            launch.arguments.extend(mask.is_needed.then_some(mask.slot));
        }
        // Some launches are compiled as if there were one copy. Arithmetic on single values then stays on the host and
        // is not compiled, and threads that access the same elements keep their order.
        let is_like_one = match element_count(&shape)? {
            1 => group.launches.iter().all(|launch| launch.role == Role::Expression),
            _ => group.launches[0].kernel.meets_within_copies(),
        };
        let tuned_for = is_like_one.then(|| [&[1], &shape[..]].concat());
        let extent = Extent::Fixed([&[self.copies], &shape[..]].concat());
        Ok(Kind::Launch(Launches { extent, tuned_for, is_copy: false, ..group }))
    }

    fn each_copy(
        &mut self,
        Call { operation, mut inputs, mut outputs }: Call,
        mask: Mask,
        location: &Location,
    ) -> Kind {
        let is_stacked = self.divergence.of(&inputs);
        let stacked_inputs = inputs.iter().filter(|&&slot| self.divergence.is_per_copy[slot]);
        let stacks: Vec<Slot> = outputs.iter().chain(stacked_inputs).copied().collect();
        for stack in stacks {
            let layer = SlotInfo::temporary(self.slots[stack].ty.clone(), self.slots[stack].shape.clone(), location);
            outputs.push(self.add_slot(layer));
        }
        inputs.push(mask.slot);
        Kind::call(EachCopy { operation, is_stacked }, inputs, outputs)
    }

    /// Each branch gets its own mask, and runs if any copy is active in it.
    fn divergent_if(&mut self, branch: If, outer: Mask, origin: &Origin) -> Result<Vec<Kind>> {
        let (condition, wanted) = match branch.condition {
            Condition::True(slot) => (slot, true),
            Condition::False(slot) => (slot, false),
            _ => unreachable!("no other condition differs between copies in lockstep"),
        };
        let nobody = self.add_slot(SlotInfo::constant(Buffer::of_value(false)?));
        // Both masks are computed first, since a branch may change the condition.
        let mut masks = Vec::new();
        let mut branches = Vec::new();
        for (block, value) in [(branch.then, wanted), (branch.otherwise, !wanted)] {
            if !block.is_empty() {
                let mask = self.add_mask(Type::BOOL, true, &origin.location);
                masks.push(Kind::call(Narrow(value), vec![outer.slot, condition], vec![mask.slot, mask.epoch]));
                let mut block = self.block(block, mask)?;
                let is_taken = self.add(Type::BOOL, &[], &origin.location);
                let empty = Kind::call(Narrow(true), vec![outer.slot, nobody], vec![mask.slot, is_taken]);
                block.push(Instruction::new(empty, origin.clone()));
                branches.push(Kind::when(Condition::True(mask.epoch), block));
            }
        }
        masks.append(&mut branches);
        Ok(masks)
    }

    /// A loop that copies may leave at different times gets its own mask, and runs until no copy is active.
    fn divergent_loop(&mut self, it: Loop, outer: Mask, origin: &Origin) -> Result<Vec<Kind>> {
        let mask = self.add_mask(I64, true, &origin.location);
        let gate = |point: GatePoint, third: Option<Slot>, verdict: Slot| {
            let inputs = [it.limit, it.counter].into_iter().chain(third).collect();
            Kind::call(Gate::new(point, &it), inputs, vec![mask.slot, verdict])
        };
        let location = it.tests().last().map_or(&origin.location, |test| &test.location);
        let test = |rewriter: &mut Self, point: GatePoint, test: Option<&Test>| -> Result<Test> {
            let mut code = rewriter.block(test.map(|test| test.code.clone()).unwrap_or_default(), mask)?;
            let result = rewriter.add(Type::BOOL, &[], location);
            let origin = Origin { location: location.clone(), ..origin.clone() };
            code.push(Instruction::new(gate(point, test.map(|test| test.result), result), origin));
            Ok(Test { code, result, location: location.clone() })
        };
        let while_true =
            it.while_true.as_ref().map(|it| test(self, GatePoint::BeforeIteration, Some(it))).transpose()?;
        let until = Some(test(self, GatePoint::AfterIteration, it.until.as_ref())?);
        let entry = gate(GatePoint::Entry, Some(outer.slot), mask.epoch);
        let body = self.block(it.body, mask)?;
        let it = Loop { limit: mask.epoch, while_true, until, body, may_run_out: true, ..it };
        Ok(vec![entry, Kind::Loop(Box::new(it))])
    }
}
