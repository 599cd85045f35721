//! Turns each launch of kernels over sharded arrays into this shard's part of it.
//!
//! Every shard runs this pass on its own copy of the program, and all must arrive at the same launches and messages. So
//! no decision here depends on the shard's index.

use std::ops::Range;
use std::sync::Arc;

use weft_kernels::Type;
use weft_kernels::ir::{Kernel, Op};
use weft_kernels::passes::shard::{Division, Sharing, Window, keeps_to_owned_rows, localise, share};
use weft_kernels::passes::{AccessPattern, usage};

use crate::array::Slab;
use crate::device::{Device, Role};
use crate::error::{Error, Result};
use crate::ops::shard::Barrier;
use crate::program::{
    Block, Effect, Extent, Instruction, Kind, Launches, Program, Shape, Sharded, ShardedKernel, Slot, SlotInfo,
};
use crate::ranks::Communicator;

pub(crate) fn run(program: &mut Program, device: &Device) -> Result<()> {
    let Some(communicator) = device.communicator() else { return Ok(()) };
    Sharder { slots: &mut program.slots, device, communicator }.block(&mut program.body)
}

struct Sharder<'a> {
    slots: &'a mut Vec<SlotInfo>,
    device: &'a Device,
    communicator: &'a Communicator,
}

impl Sharder<'_> {
    fn block(&mut self, block: &mut Block) -> Result<()> {
        for mut instruction in std::mem::take(block) {
            instruction.blocks_mut().try_for_each(|inner| self.block(inner))?;
            match &mut instruction.kind {
                // The barrier ensures that nothing is printed after any shard has faulted.
                Kind::Call(call) if call.operation.rules().effect == Effect::Prints => {
                    let barrier = Kind::call(Barrier(self.communicator.clone()), Vec::new(), Vec::new());
                    block.push(Instruction::new(barrier, instruction.origin.clone()));
                }
                Kind::Launch(group) if group.launches[0].role == Role::Kernel => {
                    if group.launches[0].arguments.iter().any(|&slot| self.slots[slot].slab.is_some()) {
                        block.extend(self.group(instruction)?);
                        continue;
                    }
                    // Every shard runs it, and all must get the same bytes.
                    if usage(&group.launches[0].kernel).iter().any(|used| used.is_shared()) {
                        group.device =
                            Some(group.device.as_ref().unwrap_or(self.device).clone().with_deterministic(true));
                    }
                }
                _ => {}
            }
            block.push(instruction);
        }
        Ok(())
    }

    /// Shards a fused group. Its launches stay fused as long as they are divided in the same way and need no messages
    /// between them.
    fn group(&mut self, instruction: Instruction) -> Result<Block> {
        let Instruction { kind: Kind::Launch(mut whole), origin, .. } = instruction else { unreachable!() };
        self.slots.push(SlotInfo::temporary(Type::I32, Shape::SINGLE, &origin.location));
        let first = self.slots.len() - 1;
        let mut parts: Vec<(Launches, Sharded)> = Vec::new();
        for (launch, note) in std::mem::take(&mut whole.launches).into_iter().zip(std::mem::take(&mut whole.notes)) {
            let next = Launches { launches: vec![launch], notes: vec![note], ..whole.clone() };
            let plan = self.plan(&next, first)?;
            match parts.last_mut() {
                Some((group, earlier)) if self.can_join((group, earlier), (&next, &plan)) => {
                    group.launches.extend(next.launches);
                    group.notes.extend(next.notes);
                    join(earlier, plan);
                }
                _ => parts.push((next, plan)),
            }
        }
        let sharded = |(group, plan)| Kind::Launch(Launches { sharded: Some(Arc::new(plan)), ..group });
        Ok(parts.into_iter().map(|part| Instruction::new(sharded(part), origin.clone())).collect())
    }

    /// How to shard a single launch.
    fn plan(&self, group: &Launches, first: Slot) -> Result<Sharded> {
        let kernel = &*group.launches[0].kernel;
        let arguments = &group.launches[0].arguments;
        let slabs: Vec<Option<&Slab>> = arguments.iter().map(|&slot| self.slots[slot].slab.as_ref()).collect();
        let windows: Vec<_> = slabs.iter().map(|slab| slab.map(Slab::window)).collect();
        let sharing = share(kernel, &windows).map_err(Error::invalid)?;
        let (axis, threads) = match sharing.division {
            Division::Rows { axis, shift, leader } => {
                let cut = |shard: usize| match slabs[leader] {
                    Some(slab) if shard > 0 => slab.cut(shard).saturating_add_signed(-shift as isize),
                    _ => 0,
                };
                (Some(usize::from(axis)), cut(self.communicator.index())..cut(self.communicator.index() + 1))
            }
            _ => (None, 0..usize::MAX),
        };
        let widest = slabs.iter().flatten().map(|slab| slab.halo).max().unwrap_or(0);
        let interior = match (&group.extent, axis) {
            (Extent::Fixed(shape), Some(axis)) if !group.prints() => {
                interior(kernel, &windows, &sharing, shape, (axis, &threads), widest)
            }
            _ => None,
        };
        let params = || 0..arguments.len();
        let reading = params().filter(|&param| sharing.reads_halo[param] && slabs[param].is_some());
        let mut halos_read: Vec<Slot> = reading.map(|param| arguments[param]).collect();
        halos_read.sort_unstable();
        halos_read.dedup();
        let usages = usage(kernel);
        let writing = params().filter(|&param| usages[param].writes() != AccessPattern::Nothing);
        let written = writing.map(|param| (arguments[param], sharing.merges[param])).collect();
        let localised = Arc::new(localise(kernel, &windows, sharing.division));
        let kernels = vec![ShardedKernel { localised, windows }];
        Ok(Sharded { kernels, division: sharing.division, axis, threads, interior, first, halos_read, written })
    }

    fn can_join(&self, earlier: (&Launches, &Sharded), next: (&Launches, &Sharded)) -> bool {
        let cutting = |(group, plan): (&Launches, &Sharded)| {
            let Division::Rows { axis, shift, leader } = plan.division else { return None };
            // With shifted indices, a sum looks as if several threads added to one element, and would be privatised.
            let sums =
                group.launches.iter().any(|launch| launch.kernel.body.any(&|op| matches!(op, Op::Accumulate(..))));
            let stays_inside = plan.written.iter().all(|(_, merge)| merge.is_none());
            let cuts = self.slots[group.launches[0].arguments[leader]].slab.as_ref()?.cuts;
            (stays_inside && !sums).then_some((axis, shift, cuts))
        };
        let needs_messages = |reader: &Sharded, writer: &Sharded| {
            writer.written.iter().any(|(slot, _)| reader.halos_read.contains(slot))
        };
        cutting(earlier).is_some_and(|cutting_before| Some(cutting_before) == cutting(next))
            && !needs_messages(next.1, earlier.1)
            && !needs_messages(earlier.1, next.1)
    }
}

fn join(earlier: &mut Sharded, next: Sharded) {
    earlier.kernels.extend(next.kernels);
    let common = |(one, other): (Range<usize>, Range<usize>)| one.start.max(other.start)..one.end.min(other.end);
    earlier.interior = earlier.interior.take().zip(next.interior).map(common).filter(|rows| !rows.is_empty());
    earlier.halos_read.extend(next.halos_read);
    earlier.halos_read.sort_unstable();
    earlier.halos_read.dedup();
    earlier.written.extend(next.written);
}

/// The threads that are proved to read no halo, and so can run while the halos are being exchanged.
fn interior(
    kernel: &Kernel,
    windows: &[Option<Window>],
    sharing: &Sharing,
    shape: &[usize],
    (axis, own): (usize, &Range<usize>),
    halo: usize,
) -> Option<Range<usize>> {
    let mut threads: Vec<_> = shape.iter().map(|&dim| 0..dim).collect();
    // Also try a margin of one more, for arrays whose lengths differ by one.
    let margins = [halo, halo + 1].into_iter().filter(|_| sharing.merges.iter().all(Option::is_none));
    margins.map(|margin| own.start + margin..own.end.min(shape[axis]).saturating_sub(margin)).find(|interior| {
        threads[axis] = interior.clone();
        !interior.is_empty() && keeps_to_owned_rows(kernel, windows, &sharing.reads_halo, &threads)
    })
}
