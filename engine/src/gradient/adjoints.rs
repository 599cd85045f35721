//! The adjoints during the backward pass: the derivative of the result with respect to each slot.
//!
//! In a sharded run, the adjoint of a sharded array is valid in the rows that each shard owns, and not in the halos.
//! The adjoint of any other slot is the sum over all shards.

use weft_kernels::Diagnostic;
use weft_kernels::adjoint::Sums;

use super::buffers::{Handle, Layout};
use super::store::Store;
use crate::array::{Buffer, add_alike, add_floats, float_leaves, floats};
use crate::error::{Error, ErrorKind, Result};
use crate::program::Slot;

/// After more additions than this, an `f32` sum starts to lose them to rounding.
const MOST_ADDITIONS: usize = 1 << 12;

/// What a tape entry saves of a buffer's state before an instruction.
pub(super) struct Kept {
    pub layout: Layout,
    /// Saved only if the backward pass reads them.
    pub contents: Option<Handle>,
}

impl Kept {
    pub fn contents(&self) -> &Handle {
        self.contents.as_ref().expect("a reverse names what it reads")
    }
}

/// Partial sums that launches have accumulated in a separate buffer, still to be added to an adjoint of layout
/// `target`.
pub(super) struct Pending {
    pub buffer: Handle,
    target: Layout,
    sums: Sums,
    additions: usize,
}

pub(super) struct Adjoints<'a> {
    pub store: &'a mut Store,
    /// `None` stands for zeros.
    settled: Vec<Option<Handle>>,
    pending: Vec<Vec<Pending>>,
}

impl<'a> Adjoints<'a> {
    pub fn new(store: &'a mut Store, slots: usize) -> Adjoints<'a> {
        Adjoints { store, settled: vec![None; slots], pending: (0..slots).map(|_| Vec::new()).collect() }
    }

    pub fn is_zero(&self, slot: Slot) -> bool {
        self.settled[slot].is_none() && self.pending[slot].is_empty()
    }

    /// Takes the whole adjoint out, and leaves zeros.
    pub fn take(&mut self, slot: Slot) -> Result<Option<Handle>> {
        std::mem::take(&mut self.pending[slot]).into_iter().try_for_each(|pending| self.settle(slot, pending))?;
        Ok(self.settled[slot].take())
    }

    /// Like `take`, but always returns a writable buffer.
    pub fn take_like(&mut self, slot: Slot, like: &Layout) -> Result<Handle> {
        let adjoint = self.take(slot)?;
        self.writable(adjoint, like)
    }

    pub fn clear(&mut self, slot: Slot) {
        self.settled[slot] = None;
        self.pending[slot].clear();
    }

    pub fn put(&mut self, slot: Slot, adjoint: Handle) {
        self.settled[slot] = Some(adjoint);
    }

    pub fn swap(&mut self, first: Slot, second: Slot) {
        self.settled.swap(first, second);
        self.pending.swap(first, second);
    }

    pub fn add(&mut self, slot: Slot, like: &Layout, amounts: &[f64]) -> Result<()> {
        let adjoint = self.settled[slot].take();
        let adjoint = self.writable(adjoint, like)?;
        self.store.update(self.settled[slot].insert(adjoint), |adjoint| {
            add_floats(adjoint, amounts);
            Ok(())
        })
    }

    /// Like `add`, but `fill` writes the amounts into an array of layout `like`, which holds one float type.
    pub fn add_array(&mut self, slot: Slot, like: &Layout, fill: impl FnOnce(&mut Buffer) -> Result<()>) -> Result<()> {
        let amounts = self.store.blank(like)?;
        self.store.update(&amounts, fill)?;
        if let Some(earlier) = self.settled[slot].take() {
            let earlier = self.writable(Some(earlier), like)?;
            let earlier = self.store.read(&earlier)?.clone();
            self.store.update(&amounts, |amounts| {
                add_alike(amounts, &earlier);
                Ok(())
            })?;
        }
        self.put(slot, amounts);
        Ok(())
    }

    /// A buffer of partial sums for a launch to add to. That of an earlier launch is reused if it has this layout.
    pub fn take_sums(&mut self, slot: Slot, target: &Layout, sums: Sums, layout: &Layout) -> Result<Pending> {
        let fits = |pending: &Pending| {
            let buffer = self.store.peek(&pending.buffer);
            *buffer.ty() == layout.ty && *buffer.shape() == layout.shape[..]
        };
        Ok(match self.pending[slot].iter().position(fits) {
            Some(position) => self.pending[slot].swap_remove(position),
            None => Pending { buffer: self.store.add(layout.zeros()?), target: target.clone(), sums, additions: 0 },
        })
    }

    pub fn put_sums(&mut self, slot: Slot, mut pending: Pending, threads: usize) -> Result<()> {
        pending.additions += threads.div_ceil(self.store.peek(&pending.buffer).len().max(1));
        if pending.sums.scalar.size() == 4 && pending.additions > MOST_ADDITIONS {
            return self.settle(slot, pending);
        }
        self.pending[slot].push(pending);
        Ok(())
    }

    fn settle(&mut self, slot: Slot, Pending { buffer, target, sums, .. }: Pending) -> Result<()> {
        let buffer = self.store.read(&buffer)?;
        let leaves = float_leaves(&target.ty);
        let mut totals = vec![0.0; target.len() * leaves.len()];
        for (position, element) in floats(buffer).chunks(buffer.ty().leaf_count()).enumerate() {
            let totals = totals[position % target.len() * leaves.len()..].iter_mut();
            totals.zip(&leaves).for_each(|(total, leaf)| *total += element[leaf.offset as usize / sums.unit]);
        }
        self.add(slot, &target, &totals)
    }

    fn writable(&mut self, adjoint: Option<Handle>, like: &Layout) -> Result<Handle> {
        match adjoint {
            None => Ok(self.store.add(like.zeros()?)),
            Some(mut adjoint) if *self.store.peek(&adjoint).shape() == like.shape[..] => {
                self.store.unshare(&mut adjoint, true).map(|()| adjoint)
            }
            Some(_) => {
                let error =
                    Diagnostic::error("an array had another length when its step was run again for the gradient");
                Err(Error::new(ErrorKind::Fault, error.help("make the run repeat exactly, with `--deterministic`")))
            }
        }
    }
}
