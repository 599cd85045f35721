//! Finds launches that can run block by block with the reduction that follows them, so that it reads from the cache.

use super::state::State;
use crate::device::{Chain, Compiled, Device, HostCode, thread_count};
use crate::program::{Extent, Instruction, Kind, Launches, SlotInfo, access};

/// Links each such pair into a chain. A chain is one row of a profile, so both launches must belong to the same row.
/// Loops with temporal blocking are skipped, since they have their own order.
pub(super) fn link(block: &[Instruction], states: &mut [State], slots: &[SlotInfo], device: &Device) {
    for instruction in block {
        if !matches!(&instruction.kind, Kind::Loop(it) if it.blocking.is_some()) {
            instruction.blocks().for_each(|inner| link(inner, states, slots, device));
        }
    }
    for [first, second] in block.array_windows() {
        let Some((producer, shapes, size)) = as_chain(first, second, slots, device) else { continue };
        let Ok([one, other]) = states.get_disjoint_mut([first.number, second.number]) else { continue };
        (*one, *other) = match (std::mem::replace(one, State::None), std::mem::replace(other, State::None)) {
            (
                State::Launch(Compiled::Host(HostCode::Cpu(leading))),
                State::Launch(Compiled::Host(HostCode::Cpu(reducing))),
            ) => {
                let chain = Chain::new((leading, shapes[0]), (reducing, shapes[1]), size);
                (State::Deferred, State::Chained(Box::new(chain), producer.notes.clone()))
            }
            unchanged => unchanged,
        };
    }
}

/// If the pair can be chained, returns the producer, the two shapes, and the number of elements in a block.
fn as_chain<'a>(
    first: &'a Instruction,
    second: &'a Instruction,
    slots: &[SlotInfo],
    device: &Device,
) -> Option<(&'a Launches, [&'a [usize]; 2], usize)> {
    let (Kind::Launch(producer), Kind::Launch(reduction)) = (&first.kind, &second.kind) else { return None };
    let (Extent::Fixed(shape), Extent::Fixed(levels)) = (&producer.extent, &reduction.extent) else { return None };
    let (Some(block), [fold], [1, blocks, _]) = (reduction.reduced_block, &reduction.launches[..], &levels[..]) else {
        return None;
    };
    let label = |instruction: &Instruction| instruction.origin.label.as_ref().map(std::sync::Arc::as_ptr);
    let touched = access([first]);
    let is_produced = |slot| touched.get(slot) == Some(&true);
    let is_possible = (label(first), first.origin.entry) == (label(second), second.origin.entry)
        && [producer, reduction].iter().all(|group| group.device.is_none() && !group.prints())
        && !fold.kernel.is_stacked
        && !touched.contains_key(&fold.arguments[0])
        && fold.arguments.iter().any(is_produced)
        && thread_count(shape).div_ceil(block) == *blocks
        && Chain::can_lead(&producer.launches, shape, |slot| slots[slot].shape.known(), block, device.threads());
    is_possible.then_some((producer, [shape, levels], block))
}
