//! Lets large temporaries of one entry share a buffer, if they are never live at the same time.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::liveness::{Slots, live_at_end, read_by_loop};
use crate::device::Device;
use crate::error::Result;
use crate::program::{Instruction, Kind, Program, Slot, SlotInfo, access};

/// A temporary of fewer bytes than this is not worth sharing.
const SMALLEST_SHARED: usize = 32 << 10;

pub(crate) fn run(program: &mut Program, _: &Device) -> Result<()> {
    let slots = &program.slots;
    let is_large =
        |&slot: &Slot| slots[slot].is_temporary() && slots[slot].len() * slots[slot].ty.size() >= SMALLEST_SHARED;
    // A slab's size depends on the shard, and shards must agree on which halos are stale.
    let mut candidates: Slots = (0..slots.len()).filter(is_large).filter(|&slot| slots[slot].slab.is_none()).collect();
    if candidates.count_ones(..) < 2 {
        return Ok(());
    }
    candidates.difference_with(&live_at_end(program));
    let mut ranges = Ranges { slots, candidates, position: 0, found: BTreeMap::new() };
    program.body.iter().for_each(|instruction| ranges.visit(instruction, instruction.origin.entry));

    let mut ranges: Vec<(Slot, LiveRange)> = ranges.found.into_iter().collect();
    ranges.sort_by_key(|(_, range)| range.positions.start);
    let mut buffers: Vec<(Slot, LiveRange)> = Vec::new();
    let mut shared = HashMap::new();
    for (slot, range) in ranges {
        let is_free = |(other, used): &&mut (Slot, LiveRange)| {
            used.entry == range.entry
                && used.positions.end <= range.positions.start
                && slots[*other].is_interchangeable_with(&slots[slot])
        };
        match buffers.iter_mut().find(is_free) {
            Some((other, used)) => {
                *used = range;
                shared.insert(slot, *other);
            }
            None => buffers.push((slot, range)),
        }
    }
    program.body.iter_mut().for_each(|instruction| instruction.rename(&|slot| *shared.get(&slot).unwrap_or(&slot)));
    Ok(())
}

struct LiveRange {
    /// Positions of instructions, in program order.
    positions: Range<usize>,
    entry: usize,
}

struct Ranges<'a> {
    slots: &'a [SlotInfo],
    candidates: Slots,
    position: usize,
    found: BTreeMap<Slot, LiveRange>,
}

impl Ranges<'_> {
    fn visit(&mut self, instruction: &Instruction, entry: usize) {
        let start = self.position;
        self.position += 1;
        instruction.each_slot(&mut |slot, _| self.cover(slot, start..start + 1, entry));
        instruction.blocks().flatten().for_each(|inner| self.visit(inner, entry));
        if matches!(instruction.kind, Kind::Loop(_)) {
            // A loop-carried value is live throughout the loop.
            let touched = access([instruction]);
            for slot in read_by_loop(instruction, self.slots).ones().filter(|slot| touched.contains_key(slot)) {
                self.cover(slot, start..self.position, entry);
            }
        }
    }

    fn cover(&mut self, slot: Slot, positions: Range<usize>, entry: usize) {
        if self.candidates.contains(slot) {
            let range =
                &mut self.found.entry(slot).or_insert(LiveRange { positions: positions.clone(), entry }).positions;
            *range = range.start.min(positions.start)..range.end.max(positions.end);
        }
    }
}
