//! The buffers of a differentiated run. Slots, snapshots and the tape hold reference-counted handles, and copy on
//! write.

use std::sync::{Arc, Mutex, PoisonError};

use smallvec::SmallVec;
use weft_kernels::Type;

use crate::array::{Buffer, Dims, Slab};
use crate::device::Operand;
use crate::error::Result;

/// For a smaller buffer, allocating it and copying it on one thread costs less than pooling it.
const LARGE_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub(super) struct Handle(Arc<Lease>);

struct Lease {
    number: usize,
    returned: Arc<Mutex<Vec<usize>>>,
}

/// A buffer's type, shape and slab, without its contents.
#[derive(Clone)]
pub(super) struct Layout {
    pub ty: Type,
    /// The shape of this shard's part.
    pub shape: Dims,
    pub slab: Option<Box<Slab>>,
}

#[derive(Default)]
pub(super) struct Buffers {
    /// Indexed by number. An entry is `None` while it is lent for writing, or if its number is in `vacant`.
    all: Vec<Option<Arc<Buffer>>>,
    vacant: Vec<usize>,
    /// Large buffers with no handle, kept for reuse: faulting in new pages costs more than a copy.
    spare: Vec<usize>,
    /// The buffers whose last handle was dropped since `reclaim` last ran.
    returned: Arc<Mutex<Vec<usize>>>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.returned.lock().unwrap_or_else(PoisonError::into_inner).push(self.number);
    }
}

impl Handle {
    pub fn number(&self) -> usize {
        self.0.number
    }
}

impl Layout {
    pub fn new(ty: &Type, shape: &[usize]) -> Layout {
        Layout { ty: ty.clone(), shape: Dims::from_slice(shape), slab: None }
    }

    pub fn of(buffer: &Buffer) -> Layout {
        Layout { slab: buffer.slab().cloned().map(Box::new), ..Layout::new(buffer.ty(), buffer.shape()) }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().fold(1, |len, &dim| len.saturating_mul(dim))
    }

    pub fn zeros(&self) -> Result<Buffer> {
        Ok(Buffer::zeros(self.ty.clone(), &self.shape)?.in_slab(self.slab.as_deref().cloned()))
    }

    fn fits(&self, buffer: &Buffer) -> bool {
        let is_split_alike = match (&self.slab, buffer.slab()) {
            (Some(own), Some(other)) => own.is_split_like(other),
            (own, other) => own.is_none() && other.is_none(),
        };
        self.shape[..] == *buffer.shape() && self.ty == *buffer.ty() && is_split_alike
    }
}

pub(super) fn bytes_of(buffer: &Buffer) -> usize {
    buffer.len() * buffer.element_size().max(size_of::<String>() * usize::from(*buffer.ty() == Type::String))
}

/// A buffer that has a copy on a GPU counts as large, whatever its size.
pub(super) fn is_large(buffer: &Buffer) -> bool {
    bytes_of(buffer) >= LARGE_BYTES || buffer.remote().is_some()
}

impl Buffers {
    pub fn add(&mut self, buffer: Arc<Buffer>) -> Handle {
        let number = self.vacant.pop().unwrap_or_else(|| {
            self.all.push(None);
            self.all.len() - 1
        });
        self.all[number] = Some(buffer);
        self.lease(number)
    }

    fn lease(&self, number: usize) -> Handle {
        Handle(Arc::new(Lease { number, returned: self.returned.clone() }))
    }

    pub fn get(&self, number: usize) -> &Arc<Buffer> {
        self.all[number].as_ref().expect("a buffer lasts as long as its number is in use")
    }

    pub fn is_shared(&self, handle: &Handle) -> bool {
        Arc::strong_count(&handle.0) > 1 || Arc::strong_count(self.get(handle.number())) > 1
    }

    /// Takes the buffer out, or clones it if it is shared.
    pub fn remove(&mut self, handle: Handle) -> Result<Buffer> {
        if self.is_shared(&handle) {
            return self.get(handle.number()).try_clone();
        }
        let buffer = self.all[handle.number()].replace(Arc::new(Buffer::of_value(false)?));
        Ok(buffer.and_then(Arc::into_inner).expect("it is not shared"))
    }

    /// Frees the buffers that have no handle, or keeps them as spares. One that `is_queued` must stay for now.
    pub fn reclaim(&mut self, is_queued: &dyn Fn(usize) -> bool) {
        self.returned.lock().unwrap_or_else(PoisonError::into_inner).retain(|&number| {
            if self.all[number].as_ref().is_some_and(|buffer| Arc::strong_count(buffer) == 1 && is_large(buffer)) {
                self.spare.push(number);
            } else if is_queued(number) {
                return true;
            } else {
                self.all[number] = None;
                self.vacant.push(number);
            }
            false
        });
    }

    /// A buffer whose contents are unspecified.
    pub fn blank(&mut self, layout: &Layout, is_queued: &dyn Fn(usize) -> bool) -> Result<Handle> {
        self.reclaim(is_queued);
        if let Some(position) = self.spare.iter().rposition(|&number| layout.fits(self.get(number))) {
            let number = self.spare.remove(position);
            return Ok(self.lease(number));
        }
        // Free old spares, so that buffers of shapes that no longer occur do not pile up.
        let buffer = layout.zeros()?;
        let mut freed = 0;
        while is_large(&buffer)
            && freed < bytes_of(&buffer)
            && let Some(oldest) = self.spare.iter().position(|&number| !is_queued(number))
        {
            let number = self.spare.remove(oldest);
            freed += self.all[number].take().map_or(0, |buffer| bytes_of(&buffer));
            self.vacant.push(number);
        }
        Ok(self.add(Arc::new(buffer)))
    }

    /// Lends buffers to `work`. Each operand is a buffer's number and whether it is written. A written buffer must
    /// appear only once.
    pub fn lend<R>(&mut self, operands: &[(usize, bool)], work: impl FnOnce(&mut [Operand<'_>]) -> R) -> R {
        let written = || operands.iter().filter(|(_, writes)| *writes).map(|&(number, _)| number);
        let mut taken: SmallVec<[Arc<Buffer>; 8]> = written().filter_map(|number| self.all[number].take()).collect();
        let mut writable = taken.iter_mut().map(Arc::get_mut);
        let table = operands.iter().map(|&(number, writes)| match writes {
            true => Operand::Write(writable.next().flatten().expect("only the run has a buffer that it writes")),
            false => Operand::Read(self.get(number)),
        });
        let outcome = work(&mut table.collect::<SmallVec<[_; 16]>>());
        written().zip(taken).for_each(|(number, buffer)| self.all[number] = Some(buffer));
        outcome
    }
}
