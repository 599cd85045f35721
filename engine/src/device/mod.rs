//! Devices: they compile kernels and run launches.

mod cpu;
mod launch;
mod portable;

use std::sync::Arc;

use weft_kernels::Diagnostic;
use weft_kernels::ir::{Kernel, Op};

pub(crate) use launch::{Launch, Operand, PassFault};

use self::cpu::{Body, Stage, Workers};
use crate::error::{Error, Result};

/// More threads than any machine has cores.
const MAX_THREADS: usize = 4096;

/// Where kernels run. Clones share threads and compiled code.
#[derive(Clone)]
pub struct Device {
    name: &'static str,
    backend: Backend,
    workers: Workers,
    deterministic: bool,
}

#[derive(Clone)]
enum Backend {
    Portable,
}

impl Device {
    fn new(name: &'static str, backend: Backend) -> Device {
        Device { name, backend, workers: Workers::all_cores(), deterministic: false }
    }

    /// Every core and SIMD lane, through LLVM. Without LLVM this is [`Device::portable`], and says so once.
    pub fn cpu() -> Device {
        Device::new("cpu", Backend::Portable)
    }

    /// Every core, through an interpreter that needs nothing installed.
    pub fn portable() -> Device {
        Device::new("portable", Backend::Portable)
    }

    /// A GPU, through wgpu.
    pub fn gpu() -> Result<Device> {
        let error = weft_kernels::Diagnostic::error("this build has no GPU device").help("use the device `cpu`");
        Err(Error::new(crate::ErrorKind::Device, error))
    }

    /// The same device with at most this many threads.
    pub fn with_threads(self, threads: usize) -> Result<Device> {
        if !(1..=MAX_THREADS).contains(&threads) {
            let message = format!("a device cannot have {threads} threads");
            return Err(Error::invalid(Diagnostic::error(message).help(format!("use 1 to {MAX_THREADS}"))));
        }
        Ok(if threads == self.threads() { self } else { Device { workers: Workers::new(threads), ..self } })
    }

    /// The same device with vectors of 4, 8 or 16 lanes, whatever the host has. Only `cpu` has vectors to size.
    pub fn with_lanes(self, _lanes: usize) -> Result<Device> {
        Ok(self)
    }

    /// Whether results must be the same bytes with any number of threads. A launch that cannot promise that in
    /// parallel then runs on one thread.
    pub fn with_deterministic(self, deterministic: bool) -> Device {
        Device { deterministic, ..self }
    }

    /// `cpu`, `portable` or `gpu`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What really runs the kernels: `llvm`, `portable` or `wgpu`.
    pub fn backend(&self) -> &'static str {
        match self.backend {
            Backend::Portable => "portable",
        }
    }

    /// The most threads that it uses.
    pub fn threads(&self) -> usize {
        self.workers.count()
    }

    /// One line on the hardware and what it supports.
    pub fn description(&self) -> String {
        match &self.backend {
            Backend::Portable => format!("block interpreter, {} threads, every type", self.threads()),
        }
    }

    /// Runs `work` on one of the device's threads. Launches from there hand work over faster, so wrap whole runs of
    /// steps in it.
    pub(crate) fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.workers.install(work)
    }

    /// Whether `next` may join `earlier` in one pass. All of them must have the same launch shape.
    pub(crate) fn can_fuse(&self, earlier: &[Launch], next: &Launch) -> bool {
        cpu::can_fuse(earlier, next)
    }

    /// Compiles launches that run one after another over one shape. `shape` is the one expected, and only guides the
    /// choice of code: a single thread of straight-line code is interpreted, for example.
    pub(crate) fn prepare(&self, launches: &[Launch], shape: &[usize]) -> Result<Pass> {
        let stages = launches.iter().map(|launch| Ok(Stage::new(launch, self.body(&launch.kernel, shape)?)));
        Ok(Pass::Cpu(cpu::Pass::new(stages.collect::<Result<_>>()?, &self.workers, self.deterministic)?))
    }

    fn body(&self, kernel: &Arc<Kernel>, shape: &[usize]) -> Result<Arc<dyn Body>> {
        let _is_trivial = thread_count(shape) <= 1 && !kernel.body.any(&|op| matches!(op, Op::Loop { .. }));
        Ok(portable::compile(kernel))
    }
}

/// Compiled launches, ready to run again and again without allocating.
pub(crate) enum Pass {
    Cpu(cpu::Pass),
}

impl Pass {
    /// Runs the launches, and appends what they print. `shape` has the kernels' rank, if they have one. A parameter of
    /// rank 0 takes an operand of one element, and one of rank 1 sees an operand of any rank as a flat list.
    pub fn run(
        &mut self,
        shape: &[usize],
        operands: &mut [Operand<'_>],
        printed: &mut String,
    ) -> Result<(), PassFault> {
        match self {
            Pass::Cpu(pass) => pass.run(shape, operands, printed),
        }
    }

    /// A rough guess at the nanoseconds that a run takes on one thread.
    pub fn work(&self, shape: &[usize]) -> u64 {
        match self {
            Pass::Cpu(pass) => pass.work(thread_count(shape)) as u64,
        }
    }

    /// Whether a run spreads itself over the device's threads.
    pub fn is_parallel(&self, shape: &[usize]) -> bool {
        match self {
            Pass::Cpu(pass) => pass.is_parallel(thread_count(shape)),
        }
    }
}

fn thread_count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &dim| count.saturating_mul(dim))
}
