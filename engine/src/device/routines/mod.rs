//! Routines: GPU implementations of operations, so that their arrays need not be downloaded to the host.
//!
//! A routine records launches of functions in `kernels/std`. The host knows the lengths at that point, and chooses the
//! number of launches then, so one routine handles both fixed and varying shapes.

mod compact;
mod launches;
mod moves;
mod scan;
mod sort;
mod workspace;

use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use weft_kernels::{Scalar, Type};

pub(crate) use self::compact::NewLength;
pub(crate) use self::launches::{Argument, Blame};
pub(super) use self::workspace::Workspace;
use super::{Compiled, Device, Launch};
use crate::array::{Buffer, MAX_ELEMENTS, Newest};
use crate::error::Result;

pub(crate) struct Routines<'a> {
    device: &'a Device,
    workspace: MutexGuard<'a, Workspace>,
}

impl Device {
    /// `None` unless the device is a GPU. The routines stay locked until they are dropped.
    pub(crate) fn routines(&self) -> Option<Routines<'_>> {
        self.is_gpu().then(|| Routines { device: self, workspace: self.lock_workspace() })
    }

    /// Like `routines`, but only if the GPU should be the one to fill `output` with at most `len` elements from these
    /// inputs. It should if one of them is only on the GPU, or if it has used the output before and so is likely to
    /// again.
    pub(crate) fn routines_for(&self, inputs: &[&Buffer], output: &Buffer, len: usize) -> Option<Routines<'_>> {
        let is_wanted = self.is_gpu()
            && (inputs.iter().any(|input| input.newest() == Newest::Remote)
                || !output.shape().is_empty() && output.remote().is_some());
        is_wanted.then(|| self.routines())?.filter(|routines| routines.can_fill(inputs, output, len))
    }

    pub(super) fn routines_compile_time(&self) -> Duration {
        self.lock_workspace().library.compile_time
    }

    fn lock_workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Routines<'_> {
    /// Whether the adapter can compute with that type, and bind that many elements of it.
    pub fn can_hold(&self, ty: &Type, len: usize) -> bool {
        let Some(gpu) = &self.device.gpu else { return false };
        let has = |scalar: Scalar| match scalar {
            Scalar::F64 => gpu.target().f64,
            Scalar::I64 | Scalar::U64 => gpu.target().i64,
            _ => true,
        };
        let has_scalars = || ty.scalar().map_or_else(|| ty.leaves().iter().all(|leaf| has(leaf.scalar)), has);
        let size = len.saturating_mul(ty.size());
        *ty != Type::String && ty.size() > 0 && size <= gpu.max_array_size().min(MAX_ELEMENTS) && has_scalars()
    }

    /// Whether it can take these inputs, and `len` elements of the output. A shard's slab and a caller's slice are left
    /// to the host.
    pub fn can_fill(&self, inputs: &[&Buffer], output: &Buffer, len: usize) -> bool {
        let can_take = |buffer: &Buffer, len: usize| {
            buffer.slab().is_none() && !buffer.is_borrowed() && self.can_hold(buffer.ty(), len)
        };
        can_take(output, len) && inputs.iter().all(|input| can_take(input, input.len()))
    }

    /// Compiles launches in the middle of a run, if the GPU can run them all.
    pub fn prepare(&mut self, launches: &[Launch]) -> Option<Compiled> {
        let start = Instant::now();
        let is_supported = launches.iter().all(|launch| self.device.runs_on_gpu(launch));
        let compiled = is_supported.then(|| self.device.prepare(launches, &[usize::MAX]).ok()).flatten();
        self.workspace.library.compile_time += start.elapsed();
        compiled
    }

    /// Lends `work` buffers of at least that many words each, with unspecified contents.
    fn with_scratch<const N: usize, R>(
        &mut self,
        words: [usize; N],
        work: impl FnOnce(&mut Self, &mut [Buffer; N]) -> Result<R>,
    ) -> Result<R> {
        let mut lent = Vec::with_capacity(N);
        for words in words {
            let mut buffer = self.workspace.spare.pop().map_or_else(|| Buffer::zeros(U32, &[0]), Ok)?;
            if buffer.len() < words {
                buffer.reset(&[words])?;
            }
            lent.push(buffer);
        }
        let mut lent: [Buffer; N] = lent.try_into().expect("there is a buffer for each length");
        let result = work(self, &mut lent);
        // Return them in reverse, so that the routine's next run gets each buffer in the same role and can reuse its
        // bind groups.
        self.workspace.spare.extend(lent.into_iter().rev());
        result
    }
}

const U32: Type = Type::Scalar(Scalar::U32);
