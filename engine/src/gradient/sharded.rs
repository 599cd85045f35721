//! The backward pass of one shard's part of a launch: the adjoint of its localised kernel, with the messages reversed.
//!
//! Where threads read a halo, what they add to its adjoint is sent to the owner. Where they wrote outside their own
//! rows, they first get the owner's adjoint, and then send back their changes to it. A replicated array is treated as
//! owned by the first shard, and as a halo on the others.

use std::ops::Range;

use weft_kernels::passes::shard::Merge;

use super::adjoints::{Adjoints, Kept};
use super::buffers::Handle;
use super::launch::{CompileContext, Primal, ReverseLaunch};
use crate::array::{Buffer, Dims, add_floats, floats};
use crate::error::{Error, Result};
use crate::exec::{Halo, merge_copies, refresh_halo};
use crate::program::{Launches, Sharded, Slot};
use crate::ranks::{Communicator, Message};

pub(super) struct ReverseSharded {
    /// The launch's arguments and then its first thread's index, each with whether its contents must be kept.
    pub arguments: Vec<(Slot, bool)>,
    /// `None` if no derivative flows through this shard's threads.
    local: Option<ReverseLaunch>,
    exchanged: Vec<Exchanged>,
    /// Whether the shards run one after another. That is needed if several may store to one element, since only one may
    /// take its adjoint.
    takes_turns: bool,
    axis: usize,
    threads: Range<usize>,
    first_thread: Handle,
    communicator: Communicator,
}

/// An argument whose adjoint passes between shards.
struct Exchanged {
    position: usize,
    /// Whether threads wrote it outside their own rows, and did not only read it there.
    was_written: bool,
    halo: Option<Halo>,
}

/// What an adjoint held outside this shard's own rows before its threads ran.
enum Before {
    Halo(Vec<Message>),
    Whole(Vec<f64>),
}

impl ReverseSharded {
    /// All shards agree on the primal's activity, and so on whether this returns `None`.
    pub fn new(
        group: &Launches,
        plan: &Sharded,
        primal: Primal,
        context: &mut CompileContext,
    ) -> Result<Option<ReverseSharded>> {
        let Primal { kernel, mut arguments, mut varied, mut useful } = primal;
        let is_active = |position: usize| varied[position] && useful[position];
        if !kernel.kernel().params.iter().enumerate().any(|(position, param)| param.mutable && is_active(position)) {
            return Ok(None);
        }
        let mut exchanged = Vec::new();
        let mut takes_turns = false;
        for (position, slot) in arguments.iter().enumerate() {
            let merge = plan.written.iter().find(|(written, _)| written == slot).and_then(|(_, merge)| *merge);
            let is_new = !exchanged.iter().any(|other: &Exchanged| arguments[other.position] == *slot);
            if is_active(position) && is_new && (merge.is_some() || plan.halos_read.contains(slot)) {
                takes_turns |= matches!(merge, Some(Merge::Store | Merge::Bits));
                let halo = context.slots[*slot].slab.as_ref().map(Halo::new);
                exchanged.push(Exchanged { position, was_written: merge.is_some(), halo });
            }
        }

        let kernel = kernel.localised(&plan.kernels[0].windows, plan.division).map_err(Error::invalid)?;
        arguments.push(plan.first);
        varied.push(false);
        useful.push(false);
        let communicator = context.device.communicator().expect("only a shard has a sharded launch").clone();
        let mut shape = group.extent.expected();
        plan.axis.inspect(|&axis| shape[axis] = shape[axis].div_ceil(communicator.count()));
        let primal = Primal { kernel, arguments, varied, useful };
        let local = ReverseLaunch::new(group, &primal, shape, context)?;
        let unread = || primal.arguments.iter().map(|&slot| (slot, false)).collect();
        Ok(Some(ReverseSharded {
            arguments: local.as_ref().map_or_else(unread, |local| local.arguments.clone()),
            local,
            exchanged,
            takes_turns,
            axis: plan.axis.unwrap_or(0),
            threads: plan.threads.clone(),
            first_thread: context.store.add(Buffer::of_value(plan.threads.start as i32)?),
            communicator,
        }))
    }

    /// `shape` is that of the whole launch. The saved arrays' halos are up to date.
    pub fn run(&self, kept: &mut [Kept], mut shape: Dims, adjoints: &mut Adjoints, budget: usize) -> Result<()> {
        self.communicator.tick();
        let whole = shape[self.axis];
        shape[self.axis] = (self.threads.start.min(whole)..self.threads.end.min(whole)).len();
        kept.last_mut().into_iter().for_each(|first| first.contents = Some(self.first_thread.clone()));
        for turn in 0..if self.takes_turns { self.communicator.count() } else { 1 } {
            let mut before = Vec::new();
            for array in &self.exchanged {
                before.push(
                    self.with_adjoint(array, kept, adjoints, |adjoint| array.spread(&self.communicator, adjoint))?,
                );
            }
            if let Some(local) = self.local.as_ref().filter(|_| !self.takes_turns || turn == self.communicator.index())
            {
                local.run(kept, &shape, adjoints, budget)?;
            }
            for (array, before) in self.exchanged.iter().zip(before) {
                self.with_adjoint(array, kept, adjoints, |adjoint| {
                    array.return_changes(&self.communicator, adjoint, before)
                })?;
            }
        }
        Ok(())
    }

    fn with_adjoint<R>(
        &self,
        array: &Exchanged,
        kept: &[Kept],
        adjoints: &mut Adjoints,
        work: impl FnOnce(&mut Buffer) -> Result<R>,
    ) -> Result<R> {
        let slot = self.arguments[array.position].0;
        let adjoint = adjoints.take_like(slot, &kept[array.position].layout)?;
        let outcome = adjoints.store.update(&adjoint, work);
        adjoints.put(slot, adjoint);
        outcome
    }
}

impl Exchanged {
    fn merge(&self) -> Merge {
        if self.was_written { Merge::Sum } else { Merge::OnlySum }
    }

    /// Gives the elements that this shard does not own their owners' adjoint, or zeros if they were only read.
    fn spread(&self, communicator: &Communicator, adjoint: &mut Buffer) -> Result<Before> {
        let Some(halo) = &self.halo else {
            merge_copies(communicator, adjoint, Merge::OnlySum, None)?;
            return Ok(Before::Whole(if communicator.is_first() { Vec::new() } else { floats(adjoint) }));
        };
        if self.was_written {
            adjoint.set_stale(true);
            refresh_halo(adjoint)?;
        }
        halo.before_writes(adjoint, self.merge()).map(Before::Halo)
    }

    fn return_changes(&self, communicator: &Communicator, adjoint: &mut Buffer, before: Before) -> Result<()> {
        match (before, &self.halo) {
            (Before::Halo(before), Some(halo)) => halo.return_writes(communicator, adjoint, self.merge(), before),
            // What remains is this shard's part of the sum.
            (Before::Whole(before), _) => {
                adjoint.fetch().map(|()| add_floats(adjoint, &before.iter().map(|float| -float).collect::<Vec<_>>()))
            }
            (Before::Halo(_), None) => unreachable!("only a slab has a halo"),
        }
    }
}
