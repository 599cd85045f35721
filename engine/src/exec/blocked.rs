//! The machine as the interpreter's handler, which can run a loop blocked in time: several iterations in one trip through
//! memory. `passes::block_in_time` says which bodies may come here.

use std::time::Instant;

use smallvec::SmallVec;

use super::code::State;
use super::interpreter::{Halt, Handler, interpret};
use super::machine::{Failure, Machine};
use super::sharded::writable;
use crate::array::Buffer;
use crate::device::{Compiled, GroupFault, Skew};
use crate::program::{Blocking, Condition, If, Instruction, Kind, Launches, Slot};

/// The most iterations that a chunk of threads goes through at once, where threads never meet.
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

    fn run_blocked(&mut self, blocking: &Blocking, body: &[Instruction], mut iterations: u64) -> Result<(), Halt> {
        let most = if let Blocking::Skewed(skew) = blocking { skew.iterations } else { MOST_POINTWISE };
        while iterations > 0 {
            let free = self.iterations_before_periodic(body).min(iterations);
            if free < 2 {
                interpret(self, body)?;
                iterations -= 1;
                continue;
            }
            // Blocks of equal length leave no short one at the end.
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
        for instruction in body {
            if let Kind::If(If { condition: Condition::Changed(_), .. }) = instruction.kind {
                interpret(self, std::slice::from_ref(instruction))?;
            }
        }
        let mut start = self.is_timed().then(Instant::now);
        let outcome = match blocking {
            Blocking::Pointwise => {
                launches(body).try_for_each(|(instruction, group)| self.launch(instruction, group, count))
            }
            Blocking::Skewed(skew) => self.run_skewed(skew, body, count),
        };
        let done = outcome.as_ref().map_or_else(|(iteration, _)| *iteration, |()| count);
        for instruction in body {
            match instruction.kind {
                Kind::Count(counter) => self.add(counter, done as i64),
                // They share one row of the profile.
                Kind::Launch(_) | Kind::Swap(..) => self.record(instruction, done, start.take()),
                _ => {}
            }
        }
        outcome.map_err(|(_, halt)| halt)
    }

    fn run_skewed(&mut self, skew: &Skew, body: &[Instruction], count: usize) -> Result<(), Failure> {
        // The swaps happen at once, and each launch only notes the memory that it will run on.
        for iteration in 0..count {
            for instruction in body {
                match &instruction.kind {
                    Kind::Swap(first, second) => self.swap(*first, *second),
                    Kind::Launch(group) => self.bind(instruction, group, iteration).map_err(|halt| (0, halt))?,
                    _ => {}
                }
            }
        }
        let groups = launches(body).map(|(instruction, _)| match &self.states[instruction.number] {
            State::Sharded(launch) => launch.local(),
            State::Launch(compiled) => compiled,
            _ => unreachable!("no other launch is skewed"),
        });
        let groups: SmallVec<[_; 16]> = groups.filter_map(Compiled::as_cpu).collect();
        let fault = skew.run(&groups, count).err();
        drop(groups);
        if launches(body).any(|(_, group)| group.sharded.is_some()) {
            return self.finish_edges(skew, body, count, fault);
        }
        let Some(GroupFault { launch, error }) = fault else { return Ok(()) };
        let notes: Vec<_> = launches(body).flat_map(|(_, group)| &group.notes).collect();
        let error = notes[launch % notes.len()].iter().fold(error, |error, note| error.map(|error| error.note(note)));
        Err((launch / notes.len(), Halt::Failed(error)))
    }

    fn bind(&mut self, instruction: &Instruction, group: &Launches, iteration: usize) -> Result<(), Halt> {
        self.note_writes(group);
        let compiled = match &mut self.states[instruction.number] {
            State::Sharded(launch) => launch.start_local(self.table),
            State::Launch(compiled) => compiled,
            _ => unreachable!("no other launch is skewed"),
        };
        let Compiled::Cpu(compiled) = compiled else { unreachable!("only a CPU's launches are skewed") };
        Ok(compiled.bind_iteration(iteration, self.table)?)
    }

    /// Takes a slab through the iterations again, for the rows that need halos. Its messages are those of a shard that does
    /// not skew, so shards need not agree on whether to.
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
                        let ahead = launch.ahead(skew.rows_at_depth(groups_done), own);
                        groups_done += 1;
                        launches_done += group.launches.len();
                        self.launch_sharded(instruction, group, Some(ahead)).map_err(|halt| (iteration, halt))?;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

fn launches(body: &[Instruction]) -> impl Iterator<Item = (&Instruction, &Launches)> {
    body.iter().filter_map(|instruction| match &instruction.kind {
        Kind::Launch(group) => Some((instruction, group)),
        _ => None,
    })
}
