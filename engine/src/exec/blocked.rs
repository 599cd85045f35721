//! Temporal blocking at run time: running several iterations of a loop in one traversal of memory.
//! `passes::block_in_time` decides which loops qualify. This file also implements the interpreter's `Handler` for
//! `Machine`.

use std::time::Instant;

use smallvec::SmallVec;

use super::interpreter::{Halt, Handler, cancelled_at, interpret};
use super::machine::{Failure, Machine};
use super::sharded::writable;
use super::state::State;
use crate::array::Buffer;
use crate::device::{Compiled, GroupFault, HostCode, Skew};
use crate::program::{Blocking, Condition, Extent, If, Instruction, Kind, Launches, Slot};

/// The maximum number of iterations in a block, for a loop whose threads use only their own elements.
const MOST_POINTWISE: usize = 1024;

impl Handler for Machine<'_, '_> {
    #[inline]
    fn execute(&mut self, instruction: &Instruction) -> Result<(), Halt> {
        self.run(instruction)
    }

    #[inline]
    fn buffer(&self, slot: Slot) -> &Buffer {
        self.table[slot].buffer()
    }

    fn version(&self, slot: Slot) -> u64 {
        self.versions[slot]
    }

    fn stamp(&mut self, instruction: &Instruction) -> &mut Option<u64> {
        let State::Changed(stamp) = &mut self.states[instruction.number] else { unreachable!("it has a stamp") };
        stamp
    }

    fn set_counter(&mut self, slot: Slot, value: i64) -> Result<(), Halt> {
        writable(self.table, slot).bytes_mut().copy_from_slice(&value.to_le_bytes());
        self.versions[slot] += 1;
        Ok(())
    }

    #[inline]
    fn is_cancelled(&self) -> bool {
        self.device.is_cancelled_now()
    }

    fn run_blocked(&mut self, blocking: &Blocking, body: &[Instruction], mut iterations: u64) -> Result<(), Halt> {
        let most = if let Blocking::Skewed(skew) = blocking { skew.iterations() } else { MOST_POINTWISE };
        while iterations > 0 {
            if let Some(first) = body.first().filter(|_| self.is_cancelled()) {
                return Err(cancelled_at(first));
            }
            let free = self.iterations_before_periodic(body).min(iterations);
            if free < 2 {
                interpret(self, body)?;
                iterations -= 1;
                continue;
            }
            // Make the blocks equal in length, so that there is no short one at the end.
            let count = free.div_ceil(free.div_ceil(most as u64));
            self.run_block(blocking, body, count as usize)?;
            iterations -= count;
        }
        Ok(())
    }
}

impl Machine<'_, '_> {
    /// How many iterations can run before an `every` is due.
    fn iterations_before_periodic(&self, body: &[Instruction]) -> u64 {
        let waits = body.iter().filter_map(|instruction| match instruction.kind {
            Kind::If(If { condition: Condition::Every { counter, period }, .. }) => {
                Some((period - self.integer(counter) as u64 % period) % period)
            }
            _ => None,
        });
        waits.min().unwrap_or(u64::MAX)
    }

    fn run_block(&mut self, blocking: &Blocking, body: &[Instruction], count: usize) -> Result<(), Halt> {
        let counter = body.iter().find_map(|it| if let Kind::Count(slot) = it.kind { Some(slot) } else { None });
        let counter = counter.map(|slot| (slot, self.integer(slot)));
        let is_repeated = matches!(blocking, Blocking::Pointwise { values_vary: false });
        let mut start = self.is_timed().then(Instant::now);
        let outcome = if is_repeated { self.repeat(body, count) } else { self.bind_and_run(blocking, body, count) };
        let done = outcome.as_ref().map_or_else(|(iteration, _)| *iteration, |()| count);
        if let Some((slot, before)) = counter {
            self.add(slot, before + done as i64 - self.integer(slot));
        }
        // The blocked instructions share one row of the profile.
        let is_blocked = |it: &&Instruction| match it.kind {
            Kind::Launch(_) => is_repeated || it.is_wide_launch(),
            _ => matches!(it.kind, Kind::Swap(..)),
        };
        body.iter().filter(is_blocked).for_each(|instruction| self.record(instruction, done, start.take()));
        outcome.map_err(|(_, halt)| halt)
    }

    /// Runs one group many times on the same arguments.
    fn repeat(&mut self, body: &[Instruction], count: usize) -> Result<(), Failure> {
        for instruction in body {
            if let Kind::If(If { condition: Condition::Changed(_), .. }) = instruction.kind {
                interpret(self, std::slice::from_ref(instruction)).map_err(|halt| (0, halt))?;
            }
        }
        body.iter().try_for_each(|instruction| match &instruction.kind {
            Kind::Launch(group) => self.launch(instruction, group, count),
            _ => Ok(()),
        })
    }

    /// First runs the swaps and the single-value instructions of all the iterations, while each fused group only
    /// records the memory and the values that it will use. Then runs the groups. If a value faults, the groups before
    /// it still run, since they may fault sooner.
    fn bind_and_run(&mut self, blocking: &Blocking, body: &[Instruction], count: usize) -> Result<(), Failure> {
        let mut levels = 0;
        let bound = (0..count).try_for_each(|iteration| {
            let each = body.iter().try_for_each(|instruction| match &instruction.kind {
                Kind::Launch(group) if instruction.is_wide_launch() => {
                    self.bind(instruction, group, iteration).map(|()| levels += 1)
                }
                Kind::Swap(first, second) => {
                    self.swap(*first, *second);
                    Ok(())
                }
                _ if instruction.is_periodic() => Ok(()),
                _ => interpret(self, std::slice::from_ref(instruction)),
            });
            each.map_err(|halt| (iteration, halt))
        });
        let is_sharded = launches(body).any(|(_, group)| group.sharded.is_some());
        if levels == 0 || is_sharded && bound.is_err() {
            return bound;
        }
        let fault = match blocking {
            Blocking::Skewed(skew) if is_sharded => {
                let fault = self.run_skewed(skew, body, levels);
                return self.finish_edges(skew, body, count, fault);
            }
            Blocking::Skewed(skew) => {
                self.run_skewed(skew, body, levels).map(|fault| self.in_written_order(body, fault))
            }
            Blocking::Pointwise { .. } => launches(body).find_map(|(instruction, group)| {
                let State::Launch(Compiled::Host(HostCode::Cpu(compiled))) = &mut self.states[instruction.number]
                else {
                    unreachable!("only a CPU's launches are blocked");
                };
                let Extent::Fixed(shape) = &group.extent else { unreachable!("a wide launch has a fixed shape") };
                compiled.run_bound(shape, levels, self.table).err()
            }),
        };
        let Some(GroupFault { launch, error }) = fault else { return bound };
        let notes: Vec<_> = launches(body).flat_map(|(_, group)| &group.notes).collect();
        let error = notes[launch % notes.len()].iter().fold(error, |error, note| error.map(|error| error.note(note)));
        Err((launch / notes.len(), Halt::Failed(error)))
    }

    /// If the group that faulted runs with its axes permuted, finds its first fault in the original order.
    fn in_written_order(&mut self, body: &[Instruction], fault: GroupFault) -> GroupFault {
        let each = launches(body)
            .flat_map(|(instruction, group)| (0..group.launches.len()).map(move |at| (instruction, group, at)));
        let each: Vec<_> = each.collect();
        let (instruction, group, position) = each[fault.launch % each.len()];
        let State::Launch(Compiled::Host(HostCode::Reordered(reordered))) = &self.states[instruction.number] else {
            return fault;
        };
        let first = reordered.first_fault(&group.extent.expected(), self.table);
        first.map(|first| GroupFault { launch: fault.launch - position + first.launch, ..first }).unwrap_or(fault)
    }

    fn run_skewed(&self, skew: &Skew, body: &[Instruction], levels: usize) -> Option<GroupFault> {
        let groups = launches(body).map(|(instruction, _)| match &self.states[instruction.number] {
            State::Sharded(launch) => launch.local(),
            State::Launch(compiled) => compiled,
            _ => unreachable!("no other launch is skewed"),
        });
        let groups: SmallVec<[_; 16]> = groups.filter_map(Compiled::on_host).collect();
        skew.run(&groups, levels).err()
    }

    fn bind(&mut self, instruction: &Instruction, group: &Launches, iteration: usize) -> Result<(), Halt> {
        self.note_writes(group);
        let compiled = match &mut self.states[instruction.number] {
            State::Sharded(launch) => launch.start_local(self.table),
            State::Launch(compiled) => compiled,
            _ => unreachable!("no other launch is skewed"),
        };
        let Some(compiled) = compiled.as_blocked() else { unreachable!("only a CPU's launches are skewed") };
        Ok(compiled.bind_iteration(iteration, self.table)?)
    }

    /// Runs the iterations again on a slab, for the rows that need halos. It sends the same messages as a shard that
    /// does not use time skewing, so shards need not agree on whether to use it.
    fn finish_edges(
        &mut self,
        skew: &Skew,
        body: &[Instruction],
        count: usize,
        mut fault: Option<GroupFault>,
    ) -> Result<(), Failure> {
        for instruction in (0..count).flat_map(|_| body.iter().rev()) {
            if let Kind::Swap(first, second) = instruction.kind {
                self.swap(first, second);
            }
        }
        let mut groups_done = 0;
        let mut launches_done = 0;
        for iteration in 0..count {
            for instruction in body {
                match (&instruction.kind, &self.states[instruction.number]) {
                    (Kind::Swap(first, second), _) => self.swap(*first, *second),
                    (Kind::Launch(group), State::Sharded(launch)) => {
                        let own = fault.take_if(|fault| fault.launch < launches_done + group.launches.len());
                        let own = own.map(|fault| GroupFault { launch: fault.launch - launches_done, ..fault });
                        let early = launch.early(skew.rows_at_level(groups_done), own);
                        groups_done += 1;
                        launches_done += group.launches.len();
                        self.launch_sharded(instruction, group, Some(early)).map_err(|halt| (iteration, halt))?;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// The launches that are blocked, as opposed to the single-value ones that run beforehand.
fn launches(body: &[Instruction]) -> impl Iterator<Item = (&Instruction, &Launches)> {
    body.iter().filter_map(|instruction| match &instruction.kind {
        Kind::Launch(group) if instruction.is_wide_launch() => Some((instruction, group)),
        _ => None,
    })
}
