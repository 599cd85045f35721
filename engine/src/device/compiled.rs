//! Compiled launches, for the host or for a GPU.

use super::host_code::HostCode;
use super::launch::{GroupFault, Operand, thread_count};
use super::orders::Route;
use super::{cpu, gpu};
use crate::error::Result;

/// Compiled launches, which can run repeatedly without allocating.
pub(crate) enum Compiled {
    Host(HostCode),
    Gpu(Box<gpu::Compiled>),
    /// A fused group that a GPU must run one launch at a time.
    Sequential(Vec<Compiled>),
}

impl Compiled {
    /// Runs the launches, and appends what they print. `shape` has the kernels' rank, if they have one. A parameter of
    /// rank 0 takes an operand of one element, and one of rank 1 sees an operand of any rank as a flat list.
    ///
    /// If `iterations` is more than 1, `can_fuse` must hold for each launch against all of them.
    ///
    /// A GPU may detect a fault after this returns, and then adds that launch's note to it.
    #[inline]
    pub fn run(
        &mut self,
        shape: &[usize],
        iterations: usize,
        operands: &mut [Operand<'_>],
        notes: &[Option<String>],
        printed: &mut String,
    ) -> Result<(), GroupFault> {
        match self {
            Compiled::Host(code) => code.run(shape, iterations, operands, printed),
            Compiled::Gpu(compiled) => {
                compiled.run(shape, operands, notes, printed).map_err(|error| GroupFault { launch: 0, error })
            }
            Compiled::Sequential(each) => run_sequentially(each, shape, operands, notes, printed),
        }
    }

    /// A rough estimate of the nanoseconds that a run takes on one thread.
    pub fn work(&self, shape: &[usize]) -> u64 {
        self.on_host().map_or(0, |compiled| compiled.work(thread_count(shape)) as u64)
    }

    /// Whether a run is spread over the device's threads.
    pub fn is_parallel(&self, shape: &[usize]) -> bool {
        self.on_host().is_some_and(|compiled| compiled.is_parallel(thread_count(shape)))
    }

    pub fn route(&self, operands: &[Operand<'_>]) -> Route {
        if let Compiled::Gpu(compiled) = self { compiled.route(operands) } else { Route::Other }
    }

    pub fn as_cpu(&self) -> Option<&cpu::Compiled> {
        if let Compiled::Host(HostCode::Cpu(compiled)) = self { Some(compiled) } else { None }
    }

    pub fn as_cpu_mut(&mut self) -> Option<&mut cpu::Compiled> {
        if let Compiled::Host(HostCode::Cpu(compiled)) = self { Some(compiled) } else { None }
    }

    /// The code to use for temporal blocking. Its launches are those that `as_it_runs` describes.
    pub fn as_blocked(&mut self) -> Option<&mut cpu::Compiled> {
        if let Compiled::Host(HostCode::Reordered(reordered)) = self {
            Some(&mut reordered.compiled)
        } else {
            self.as_cpu_mut()
        }
    }

    pub fn on_host(&self) -> Option<&cpu::Compiled> {
        match self {
            Compiled::Host(code) => code.parallel_code(),
            Compiled::Gpu(compiled) => compiled.on_host(),
            Compiled::Sequential(_) => None,
        }
    }
}

#[inline(never)]
fn run_sequentially(
    each: &mut [Compiled],
    shape: &[usize],
    operands: &mut [Operand<'_>],
    notes: &[Option<String>],
    printed: &mut String,
) -> Result<(), GroupFault> {
    each.iter_mut().enumerate().try_for_each(|(launch, compiled)| {
        let outcome = compiled.run(shape, 1, operands, &notes[launch..=launch], printed);
        outcome.map_err(|fault| GroupFault { launch, ..fault })
    })
}
