//! Temporal blocking: marks the loops, and the step itself, whose iterations can share one trip through memory.
//!
//! If an iteration is one fused group whose threads never meet, each chunk of threads can go through all the iterations
//! while it is in the cache. Stencils and swaps can do the same by time skewing. An `every` ends a block when it is due.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_kernels::passes::shard::Division;

use crate::device::{Device, Launch, Layout, Skew};
use crate::error::Result;
use crate::program::{
    Blocking, Condition, Effect, Extent, Instruction, Kind, Launches, Program, Slot, SlotInfo, access, walk_mut,
};

pub(crate) fn run(program: &mut Program, device: &Device) -> Result<()> {
    let slots = &program.slots;
    walk_mut(&mut program.body, &mut |instruction| {
        if let Kind::Loop(it) = &mut instruction.kind
            && it.tests().next().is_none()
            && !it.body.iter().any(Instruction::is_periodic)
        {
            it.blocking = find(&it.body, it.counter, slots, device);
        }
    });
    if let [body @ .., Instruction { kind: Kind::Count(counter), .. }] = &program.body[..] {
        program.blocking = find(body, *counter, slots, device);
    }
    Ok(())
}

/// A body may hold launches, swaps, arguments that no iteration changes, and `every`s. Only those may read the counter.
fn find(body: &[Instruction], counter: Slot, slots: &[SlotInfo], device: &Device) -> Option<Blocking> {
    let each_time = || body.iter().filter(|instruction| !instruction.is_periodic());
    let touched = access(each_time());
    let mut groups = Vec::new();
    let mut swaps = Vec::new();
    // One argument may be computed from another.
    let mut arguments = BTreeSet::new();
    for instruction in each_time() {
        match &instruction.kind {
            Kind::If(branch) if let Condition::Changed(inputs) = &branch.condition => {
                let is_invariant = inputs.iter().all(|slot| !touched[slot] || arguments.contains(slot));
                // A message must keep its place among the launches, since other shards may not skew.
                if !is_invariant || instruction.any(&|inner| sends_messages(inner, slots)) {
                    return None;
                }
                arguments.extend(access(&branch.then).into_iter().filter(|&(_, writes)| writes).map(|(slot, _)| slot));
            }
            Kind::Swap(first, second) => swaps.push([*first, *second]),
            Kind::Launch(group @ Launches { extent: Extent::Fixed(shape), device: None, .. }) => {
                is_fit(group, slots).then(|| groups.push((&group.launches[..], &shape[..])))?;
            }
            _ => return None,
        }
    }
    let mut launches = groups.iter().flat_map(|(launches, _)| *launches);
    if touched.contains_key(&counter) || !launches.all(|launch| device.can_fuse(&[], launch)) {
        return None;
    }
    if let ([(launches, _)], []) = (&groups[..], &swaps[..])
        && !launches.iter().any(|launch| is_on_slab(launch, slots))
    {
        return launches.iter().all(|launch| device.can_fuse(launches, launch)).then_some(Blocking::Pointwise);
    }
    let layout = |slot: Slot| {
        let info = &slots[slot];
        let bytes = info.len() * info.ty.size();
        Layout { shape: info.shape.known(), slab: info.slab.as_ref(), bytes, value: info.value.as_deref() }
    };
    Skew::new(&groups, &swaps, &layout, device.threads()).map(|skew| Blocking::Skewed(Arc::new(skew)))
}

/// Whether some of a group's rows may run ahead of the others. Under shards, its threads must keep to their own rows.
fn is_fit(group: &Launches, slots: &[SlotInfo]) -> bool {
    match &group.sharded {
        Some(sharded) => {
            matches!(sharded.division, Division::Rows { axis: 0, shift: 0, .. })
                && sharded.written.iter().all(|(_, merge)| merge.is_none())
        }
        None => !group.launches.iter().any(|launch| is_on_slab(launch, slots)),
    }
}

fn is_on_slab(launch: &Launch, slots: &[SlotInfo]) -> bool {
    launch.arguments.iter().any(|&slot| slots[slot].slab.is_some())
}

fn sends_messages(instruction: &Instruction, slots: &[SlotInfo]) -> bool {
    match &instruction.kind {
        Kind::Call(call) => call.operation.rules().effect == Effect::Communicates,
        Kind::Launch(group) => group.launches.iter().any(|launch| is_on_slab(launch, slots)),
        _ => false,
    }
}
