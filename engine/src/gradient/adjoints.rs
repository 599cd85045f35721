//! The derivative of the result by each slot, as it stands at one moment of the way back, and what that needs kept.

use std::sync::Arc;

use weft_kernels::adjoint::Sums;
use weft_kernels::{Diagnostic, Type};

use super::numbers::{add_floats, float_leaves, floats};
use crate::array::Buffer;
use crate::error::{Error, ErrorKind, Result};
use crate::routine::Slot;

/// An `f32` that has taken more additions than this starts to lose them.
const MOST_ADDITIONS: usize = 1 << 12;

/// What is kept of a buffer from before an operation.
pub(super) enum Kept {
    Contents(Arc<Buffer>),
    Shape(Type, Vec<usize>),
}

impl Kept {
    pub fn ty(&self) -> &Type {
        match self {
            Kept::Contents(buffer) => buffer.ty(),
            Kept::Shape(ty, _) => ty,
        }
    }

    pub fn shape(&self) -> &[usize] {
        match self {
            Kept::Contents(buffer) => buffer.shape(),
            Kept::Shape(_, shape) => shape,
        }
    }

    pub fn len(&self) -> usize {
        self.shape().iter().fold(1, |len, &dim| len.saturating_mul(dim))
    }

    pub fn contents(&self) -> &Arc<Buffer> {
        let Kept::Contents(buffer) = self else { unreachable!("a reverse names what it reads") };
        buffer
    }
}

/// Amounts that launches have summed apart, and that are still to be added to an adjoint of that type and shape.
pub(super) struct Pending {
    pub buffer: Buffer,
    target: Kept,
    layout: Sums,
    additions: usize,
}

pub(super) struct Adjoints {
    /// `None` stands for zeros.
    settled: Vec<Option<Buffer>>,
    pending: Vec<Vec<Pending>>,
}

impl Adjoints {
    pub fn new(slots: usize) -> Adjoints {
        Adjoints { settled: (0..slots).map(|_| None).collect(), pending: (0..slots).map(|_| Vec::new()).collect() }
    }

    pub fn is_zero(&self, slot: Slot) -> bool {
        self.settled[slot].is_none() && self.pending[slot].is_empty()
    }

    /// Takes the whole adjoint out, and leaves zeros.
    pub fn take(&mut self, slot: Slot) -> Result<Option<Buffer>> {
        std::mem::take(&mut self.pending[slot]).into_iter().try_for_each(|pending| self.settle(slot, pending))?;
        Ok(self.settled[slot].take())
    }

    /// The same, as a buffer in any case.
    pub fn take_like(&mut self, slot: Slot, like: &Kept) -> Result<Buffer> {
        or_zeros(self.take(slot)?, like)
    }

    pub fn put(&mut self, slot: Slot, adjoint: Buffer) {
        self.settled[slot] = Some(adjoint);
    }

    pub fn swap(&mut self, first: Slot, second: Slot) {
        self.settled.swap(first, second);
        self.pending.swap(first, second);
    }

    pub fn add(&mut self, slot: Slot, like: &Kept, amounts: &[f64]) -> Result<()> {
        let adjoint = or_zeros(self.settled[slot].take(), like)?;
        add_floats(self.settled[slot].insert(adjoint), amounts);
        Ok(())
    }

    /// Sums of that element type and shape for a launch to add to: those of an earlier launch, if there are any.
    pub fn take_sums(&mut self, slot: Slot, like: &Kept, layout: Sums, ty: &Type, shape: &[usize]) -> Result<Pending> {
        let fits = |pending: &Pending| pending.buffer.ty() == ty && pending.buffer.shape() == shape;
        Ok(match self.pending[slot].iter().position(fits) {
            Some(position) => self.pending[slot].swap_remove(position),
            None => {
                let target = Kept::Shape(like.ty().clone(), like.shape().to_vec());
                Pending { buffer: Buffer::zeros(ty.clone(), shape)?, target, layout, additions: 0 }
            }
        })
    }

    pub fn put_sums(&mut self, slot: Slot, mut pending: Pending, threads: usize) -> Result<()> {
        pending.additions += threads.div_ceil(pending.buffer.len().max(1));
        if pending.layout.scalar.size() == 4 && pending.additions > MOST_ADDITIONS {
            return self.settle(slot, pending);
        }
        self.pending[slot].push(pending);
        Ok(())
    }

    fn settle(&mut self, slot: Slot, Pending { buffer, target, layout, .. }: Pending) -> Result<()> {
        buffer.fetch()?;
        let (leaves, width) = (float_leaves(target.ty()), buffer.ty().leaf_count());
        let mut totals = vec![0.0; target.len() * leaves.len()];
        for (position, element) in floats(&buffer).chunks(width).enumerate() {
            let totals = &mut totals[position % target.len() * leaves.len()..];
            totals
                .iter_mut()
                .zip(&leaves)
                .for_each(|(total, leaf)| *total += element[leaf.offset as usize / layout.unit]);
        }
        self.add(slot, &target, &totals)
    }
}

fn or_zeros(adjoint: Option<Buffer>, like: &Kept) -> Result<Buffer> {
    match adjoint {
        None => Buffer::zeros(like.ty().clone(), like.shape()),
        Some(adjoint) if adjoint.shape() == like.shape() => Ok(adjoint),
        Some(_) => {
            let error = Diagnostic::error("an array had another length when its step was run again for the gradient");
            Err(Error::new(ErrorKind::Fault, error.help("make the run repeat exactly, with `--deterministic`")))
        }
    }
}
