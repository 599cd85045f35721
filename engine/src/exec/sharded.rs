//! One shard's part of a launch, or a fused group, over sharded arrays.

use std::ops::Range;
use std::sync::Arc;

use weft_kernels::passes::shard::{Division, LINE_MARK, Merge};
use weft_kernels::passes::usage;

use super::halo::{Halo, Refresh, before_copies_part, merge_copies};
use crate::array::{Buffer, Dims};
use crate::device::{Compiled, Device, GroupFault, Launch, Operand};
use crate::error::{Error, ErrorKind, Result};
use crate::program::{Launches, Sharded, Slot, SlotInfo};
use crate::ranks::{Communicator, Topic};

pub(crate) struct ShardedLaunch {
    plan: Arc<Sharded>,
    communicator: Communicator,
    runner: Runner,
    halos_read: Vec<(Slot, Halo)>,
    written: Vec<Written>,
    prints: bool,
}

/// The threads that have already run before the halos arrived, and their outcome.
pub(super) struct EarlyThreads {
    threads: Range<usize>,
    outcome: Result<()>,
}

struct Written {
    slot: Slot,
    merge: Option<Merge>,
    /// `None` for an array that is replicated on every shard.
    halo: Option<Halo>,
}

/// Runs a range of the threads.
struct Runner {
    plan: Arc<Sharded>,
    device: Device,
    compiled: Compiled,
    notes: Vec<Option<String>>,
    printed: String,
}

impl ShardedLaunch {
    pub(super) fn new(group: &Launches, plan: &Arc<Sharded>, slots: &[SlotInfo], device: &Device) -> Result<Self> {
        let slab = |slot: Slot| slots[slot].slab.as_ref();
        let first_slab = group.launches[0].arguments.iter().find_map(|&slot| slab(slot));
        let communicator = first_slab.expect("some parameter is sharded").communicator.clone();
        let halos_read = plan.halos_read.iter().filter_map(|&slot| Some((slot, Halo::new(slab(slot)?))));
        let written =
            plan.written.iter().map(|&(slot, merge)| Written { slot, merge, halo: slab(slot).map(Halo::new) });

        // The shifted indices would make threads appear to share elements, which would restrict them to one core.
        let threads_meet = usage(&group.launches[0].kernel).iter().any(|usage| usage.is_shared());
        let device = if threads_meet { device.clone() } else { device.clone().with_deterministic(false) };
        let mut expected = group.extent.expected();
        plan.axis.inspect(|&axis| expected[axis] = expected[axis].div_ceil(communicator.count()));
        let local = group.launches.iter().zip(&plan.kernels).map(|(launch, sharded)| Launch {
            kernel: Arc::new(sharded.localised.kernel.clone()),
            arguments: launch.arguments.iter().copied().chain([plan.first]).collect(),
            role: launch.role,
        });
        let compiled = device.prepare(&local.collect::<Vec<_>>(), &expected)?;
        Ok(ShardedLaunch {
            runner: Runner { plan: plan.clone(), device, compiled, notes: group.notes.clone(), printed: String::new() },
            plan: plan.clone(),
            communicator,
            halos_read: halos_read.collect(),
            written: written.collect(),
            prints: group.prints(),
        })
    }

    /// `shape` is that of the whole launch.
    pub(super) fn run(
        &mut self,
        shape: &[usize],
        table: &mut [Operand<'_>],
        early: Option<EarlyThreads>,
        printed: &mut String,
    ) -> Result<()> {
        let outcome = self.run_threads(shape.into(), table, early);
        outcome.and(self.print(printed))
    }

    /// The compiled launches, which take their first thread's index as an argument.
    pub(super) fn local(&self) -> &Compiled {
        &self.runner.compiled
    }

    /// Like `local`, but set to count rows from this shard's first.
    pub(super) fn start_local(&mut self, table: &mut [Operand<'_>]) -> &mut Compiled {
        self.runner.start_at(self.plan.threads.start, table);
        &mut self.runner.compiled
    }

    /// Records that these `rows` of `start_local` have already run, with this fault if any.
    pub(super) fn early(&self, rows: Range<usize>, fault: Option<GroupFault>) -> EarlyThreads {
        let first = self.plan.threads.start;
        let outcome = fault.map_or(Ok(()), |fault| Err(self.runner.explain(fault, 0, first)));
        EarlyThreads { threads: first + rows.start..first + rows.end, outcome }
    }

    fn run_threads(
        &mut self,
        mut shape: Dims,
        table: &mut [Operand<'_>],
        mut early: Option<EarlyThreads>,
    ) -> Result<()> {
        self.communicator.tick();
        let axis = self.plan.axis.unwrap_or(0);
        let threads = self.plan.threads.start.min(shape[axis])..self.plan.threads.end.min(shape[axis]);
        let ShardedLaunch { communicator, runner, .. } = self;
        let mut run = |threads: Range<usize>, table: &mut [Operand<'_>]| {
            shape[axis] = threads.len();
            runner.run(&shape, axis, threads.start, table)
        };

        let is_stale = |slot: usize| table[slot].buffer().slab().is_some_and(|slab| slab.is_stale);
        let stale: Vec<_> = self.halos_read.iter().filter(|(slot, _)| is_stale(*slot)).collect();
        if !stale.is_empty() {
            let mut refresh = Refresh::new(stale.iter().map(|(slot, halo)| (halo, table[*slot].buffer())))?;
            let received = communicator.exchange(
                Topic::Halo,
                std::mem::take(&mut refresh.messages),
                &refresh.sources,
                &mut || {
                    if let (None, Some(interior)) = (&early, &self.plan.interior) {
                        early = Some(EarlyThreads { threads: interior.clone(), outcome: run(interior.clone(), table) });
                    }
                },
            )?;
            let mut received: Vec<&[u8]> = received.iter().map(Vec::as_slice).collect();
            stale.iter().try_for_each(|(slot, halo)| refresh.unpack(halo, writable(table, *slot), &mut received))?;
        }

        let mut halos = Vec::new();
        let mut copies = Vec::new();
        for &Written { slot, merge, ref halo } in &self.written {
            let array = writable(table, slot);
            array.set_stale(true);
            match (merge, halo) {
                (Some(merge), Some(halo)) => halos.push((slot, merge, halo, halo.before_writes(array, merge)?)),
                (Some(merge), None) => copies.push((slot, merge, before_copies_part(communicator, array, merge)?)),
                (None, _) => {}
            }
        }
        match early {
            Some(early) => {
                run(threads.start..early.threads.start, table).and(early.outcome)?;
                run(early.threads.end..threads.end, table)?;
            }
            None => run(threads, table)?,
        }
        for (slot, merge, halo, before) in halos {
            halo.return_writes(communicator, writable(table, slot), merge, before)?;
        }
        for (slot, merge, before) in copies {
            merge_copies(communicator, writable(table, slot), merge, before.as_deref())?;
        }
        Ok(())
    }

    /// The first shard prints the lines of all shards, in thread order. If every shard has run every thread, it has
    /// them already.
    fn print(&mut self, printed: &mut String) -> Result<()> {
        if !self.prints {
            return Ok(());
        }
        let is_repeated = self.plan.division == Division::Everywhere;
        let own =
            Some(std::mem::take(&mut self.runner.printed)).filter(|_| !is_repeated || self.communicator.is_first());
        let all = self.communicator.gather(own.unwrap_or_default().into())?;
        let all = String::from_utf8_lossy(&all);
        let parts: Vec<&str> = all.split(LINE_MARK).skip(1).collect();
        let mut lines: Vec<&[&str; 2]> = parts.as_chunks().0.iter().collect();
        lines.sort_by_key(|[thread, _]| *thread);
        printed.extend(lines.iter().map(|[_, text]| *text));
        Ok(())
    }
}

impl Runner {
    /// `first` is the index, along `axis`, of the first thread.
    fn run(&mut self, shape: &[usize], axis: usize, first: usize, table: &mut [Operand<'_>]) -> Result<()> {
        if shape.contains(&0) {
            return Ok(());
        }
        self.start_at(first, table);
        // A GPU reports faults late, so wait first. A fault of an earlier launch must not be blamed on this kernel.
        self.device.wait()?;
        let outcome = self.compiled.run(shape, 1, table, &[None], &mut self.printed);
        let late = self.device.synchronise().map_err(|error| GroupFault { launch: 0, error });
        late.and(outcome).map_err(|fault| self.explain(fault, axis, first))
    }

    fn start_at(&self, first: usize, table: &mut [Operand<'_>]) {
        writable(table, self.plan.first).bytes_mut().copy_from_slice(&(first as i32).to_le_bytes());
    }

    /// Translates a fault's indices from this shard's slab to the whole arrays.
    fn explain(&self, GroupFault { launch, error }: GroupFault, axis: usize, first: usize) -> Error {
        let Some((message, thread, values)) = error.site() else { return error };
        let mut thread = thread.to_vec();
        thread.get_mut(axis).into_iter().for_each(|index| *index += first as i32);
        let kernel = &self.plan.kernels[launch];
        let error = kernel.localised.fault(&kernel.windows, *message, &thread, values);
        Error::new(ErrorKind::Fault, self.notes[launch].iter().fold(error, |error, note| error.note(note)))
    }
}

#[inline]
pub(super) fn writable<'a>(table: &'a mut [Operand<'_>], slot: Slot) -> &'a mut Buffer {
    let Operand::Write(buffer) = &mut table[slot] else { unreachable!("what is written is borrowed for writing") };
    buffer
}
