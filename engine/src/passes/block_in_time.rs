//! Temporal blocking: marks the loops, and the time step itself, that can run several iterations on part of the data
//! while that part is in the cache.
//!
//! If an iteration is one fused group whose threads are independent, each chunk of threads can run all the iterations.
//! Stencils and swaps need time skewing instead. A block of iterations ends when an `every` is due. Scalars that
//! change, such as the time, are computed in advance for each iteration of a block.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_kernels::passes::shard::Division;

use crate::device::{Device, Launch, Layout, Skew, as_it_runs};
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
            && !access(&it.body).contains_key(&it.counter)
        {
            it.blocking = find(&it.body, it.counter, slots, device);
        }
    });
    if let [body @ .., Instruction { kind: Kind::Count(counter), .. }] = &program.body[..] {
        program.blocking = find(body, *counter, slots, device);
    }
    Ok(())
}

/// How a body can be blocked, if at all. It may hold launches, swaps, loop-invariant arguments, arithmetic on single
/// values, and `every`s.
fn find(body: &[Instruction], counter: Slot, slots: &[SlotInfo], device: &Device) -> Option<Blocking> {
    let each_time = || body.iter().filter(|instruction| !instruction.is_periodic());
    let touched = access(each_time());
    let has_wide_launch = each_time().any(Instruction::is_wide_launch);
    let mut groups = Vec::new();
    let mut swaps = Vec::new();
    let mut on_arrays = Vec::new();
    let mut on_values = Vec::new();
    // One argument may be computed from another.
    let mut arguments = BTreeSet::new();
    for instruction in each_time() {
        let is_invariant = |slot: &Slot| *slot != counter && (!touched[slot] || arguments.contains(slot));
        match &instruction.kind {
            Kind::If(branch) if matches!(&branch.condition, Condition::Changed(it) if it.iter().all(is_invariant)) => {
                // A message must keep its place among the launches, since other shards may not skew.
                if instruction.any(&|inner| sends_messages(inner, slots)) {
                    return None;
                }
                arguments.extend(access(&branch.then).into_iter().filter(|&(_, writes)| writes).map(|(slot, _)| slot));
            }
            Kind::Swap(first, second) => {
                swaps.push([*first, *second]);
                on_arrays.push(instruction);
            }
            Kind::Launch(group @ Launches { extent: Extent::Fixed(shape), device: None, .. })
                if instruction.is_wide_launch() || !has_wide_launch =>
            {
                is_fit(group, slots).then(|| groups.push((&group.launches[..], &shape[..])))?;
                on_arrays.push(instruction);
            }
            _ => on_values.push(instruction),
        }
    }
    let launches = || groups.iter().flat_map(|(launches, _)| *launches);
    let values_vary = !on_values.is_empty() || touched.contains_key(&counter);
    if values_vary {
        let ahead = access(on_values.iter().copied());
        let behind = access(on_arrays);
        let varies = |slot: &Slot| *slot == counter || ahead.get(slot) == Some(&true);
        let mut bound = launches().flat_map(|launch| launch.kernel.params.iter().zip(&launch.arguments));
        let can_run_ahead = on_values.iter().all(|instruction| !instruction.any(&|it| !is_on_values(it, slots)))
            && ahead.keys().all(|slot| behind.get(slot) != Some(&true))
            && bound.all(|(param, slot)| param.rank == 0 || !varies(slot));
        if !(can_run_ahead && has_wide_launch && device.communicator().is_none()) {
            return None;
        }
    }
    // Threads that may access the same elements, as in a red-black sweep, can be reordered unless the run must be
    // deterministic.
    let may_reorder =
        |launch: &Launch| device.can_fuse(&[], launch) || device.may_reorder(launch) && !is_on_slab(launch, slots);
    if !launches().all(may_reorder) {
        return None;
    }
    // A shard runs the rows at its slab's ends separately, so its launches must not have their axes permuted.
    let permuted = || {
        groups
            .iter()
            .map(|(launches, shape)| as_it_runs(launches, shape, values_vary || device.communicator().is_some()))
    };
    if let ([(launches, _)], []) = (&groups[..], &swaps[..])
        && launches.iter().all(|launch| !is_on_slab(launch, slots) && device.can_fuse(launches, launch))
    {
        return (!values_vary || permuted().all(|group| group.is_some()))
            .then_some(Blocking::Pointwise { values_vary });
    }
    if !has_wide_launch {
        return None;
    }
    let permuted = permuted().collect::<Option<Vec<_>>>()?;
    let groups: Vec<_> = permuted.iter().map(|(launches, shape)| (&launches[..], &shape[..])).collect();
    let layout = |slot: Slot| {
        let info = &slots[slot];
        let bytes = info.len() * info.ty.size();
        Layout { shape: info.shape.known(), slab: info.slab.as_ref(), bytes, value: info.value.as_deref() }
    };
    Skew::new(&groups, &swaps, &layout, device.threads()).map(|skew| Blocking::Skewed(Arc::new(skew)))
}

/// Whether an instruction, ignoring nested ones, can only write single values or fault.
fn is_on_values(instruction: &Instruction, slots: &[SlotInfo]) -> bool {
    let is_quiet = match &instruction.kind {
        Kind::Launch(group) => group.device.is_none() && !group.prints(),
        Kind::Call(call) => matches!(call.operation.rules().effect, Effect::None | Effect::MayFault),
        Kind::If(branch) => matches!(branch.condition, Condition::Changed(_)),
        _ => false,
    };
    is_quiet && access([instruction]).iter().all(|(&slot, &writes)| !writes || slots[slot].shape.has_one_element())
}

/// Whether some of a group's rows may run ahead of the others. When sharded, its threads must write only their shard's
/// rows.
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
