//! The fast CPU back end: explicit SIMD, compiled by an LLVM that is loaded at run time.

mod cache;
mod jit;
mod job;
mod library;
mod loader;
mod native;
mod objects;
mod places;
mod processor;
mod search;
mod self_test;
#[cfg(test)]
mod tests;
mod together;

use std::sync::Arc;

use weft_kernels::emit::llvm::{Isa, Module, Target, emit};
use weft_kernels::ir::Kernel;

pub(super) use self::cache::Cache;
use self::jit::Jit;
pub(super) use self::job::LateTime;
use self::job::{Job, Unit, refused};
use self::objects::{Memo, Objects};
use self::processor::Processor;
pub(super) use self::search::{Search, offer};
pub(crate) use self::together::compile_together;
use super::cpu::Body;
use crate::error::Result;

/// The processors whose gather beats a load for each lane, by the published tables. AMD's is microcoded, and Intel's from
/// Skylake to Ice Lake is slowed by the microcode against Downfall.
const FAST_GATHERS: [&str; 11] = [
    "sapphirerapids",
    "emeraldrapids",
    "graniterapids",
    "graniterapids-d",
    "diamondrapids",
    "alderlake",
    "raptorlake",
    "meteorlake",
    "arrowlake",
    "arrowlake-s",
    "lunarlake",
];

#[derive(Clone)]
pub(super) struct Llvm {
    objects: Arc<Objects>,
    lanes: usize,
    isa: Isa,
    /// Keyed by the kernel's address, which its entry keeps alive.
    units: Arc<Memo<(usize, Target), Unit>>,
}

/// When kernels are compiled, and where their code is kept.
#[derive(Clone)]
pub(super) struct Policy {
    pub cache: Option<Arc<Cache>>,
    /// If set, a kernel is compiled only once its launches have done enough work to make that worthwhile.
    pub late: Option<LateTime>,
}

impl Llvm {
    /// For the host's widest vectors, if the search finds an LLVM.
    pub fn new() -> Option<Llvm> {
        Search::outcome().found.as_ref().map(|jit| Llvm::for_processor(jit, jit.host.clone(), None))
    }

    pub fn with_lanes(&self, lanes: usize) -> Llvm {
        let jit = self.objects.jit;
        Llvm::for_processor(jit, jit.host.clone(), Some(lanes))
    }

    fn for_processor(jit: &'static Jit, mut processor: Processor, lanes: Option<usize>) -> Llvm {
        let (widest, isa) = processor.widest_vectors();
        let lanes = lanes.unwrap_or(widest);
        // Narrower vectors get the code that a narrower processor would.
        let isa = if lanes < widest { if lanes == 8 { Isa::Avx2 } else { Isa::Other } } else { isa };
        if widest == 16 && lanes < 16 {
            processor.features.push_str(",-avx512f");
        }
        Llvm { objects: Arc::new(Objects::new(jit, processor)), lanes, isa, units: Arc::new(Memo::new()) }
    }

    pub fn description(&self) -> String {
        let Objects { jit: Jit { library, .. }, processor, .. } = &*self.objects;
        format!("{}, {} lanes, LLVM {} ({})", processor.name, self.lanes, library.version[0], library.path.display())
    }

    fn target(&self, kernel: &Kernel, shape: &[usize]) -> Target {
        let has_fast_gather = self.isa.has_avx2() && FAST_GATHERS.contains(&&*self.objects.processor.name);
        Target { has_fast_gather, ..Target::new(self.lanes, self.isa, kernel, shape) }
    }

    pub fn module(&self, kernel: &Kernel, shape: &[usize]) -> Module {
        emit(kernel, self.target(kernel, shape))
    }

    pub fn assembly(&self, kernel: &Kernel, shape: &[usize]) -> Result<String> {
        let Objects { jit, processor, .. } = &*self.objects;
        jit.assembly(&self.module(kernel, shape).text, processor).map_err(|reason| refused(kernel, &reason))
    }

    /// Compiles a kernel for launches of this shape. Within `compile_together`, it shares at most `threads` threads
    /// with the other kernels.
    pub fn compile(
        &self,
        kernel: &Arc<Kernel>,
        shape: &[usize],
        policy: &Policy,
        threads: usize,
    ) -> Result<Arc<dyn Body>> {
        let target = self.target(kernel, shape);
        let unit = self.units.get_or((Arc::as_ptr(kernel).addr(), target), || Unit::new(kernel, target, &self.objects));
        let job = Arc::new(Job::new(unit, policy.cache.clone(), policy.late.clone()));
        if policy.late.is_none() && !job.is_compiled() {
            together::submit(&job, threads)?;
        }
        Ok(job)
    }
}
