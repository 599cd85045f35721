//! Devices: they compile kernels and run launches.

mod cpu;
mod launch;
mod portable;

pub(crate) use launch::{Launch, Operand};

use crate::error::{Error, Result};

/// Where kernels run. Clones share threads and compiled code.
#[derive(Clone)]
pub struct Device;

impl Device {
    /// Every core and SIMD lane, through LLVM. Without LLVM this is [`Device::portable`], and says so once.
    pub fn cpu() -> Device {
        todo!()
    }

    /// Every core, through an interpreter that needs nothing installed.
    pub fn portable() -> Device {
        todo!()
    }

    /// A GPU, through wgpu.
    pub fn gpu() -> Result<Device> {
        let error = weft_kernels::Diagnostic::error("this build has no GPU device").help("use the device `cpu`");
        Err(Error::new(crate::ErrorKind::Device, error))
    }

    /// The same device with at most this many threads.
    pub fn with_threads(self, _threads: usize) -> Result<Device> {
        todo!()
    }

    /// Whether results must be the same bytes with any number of threads. A launch that cannot promise that in
    /// parallel then runs on one thread.
    pub fn with_deterministic(self, _deterministic: bool) -> Device {
        todo!()
    }

    /// `cpu`, `portable` or `gpu`.
    pub fn name(&self) -> &'static str {
        todo!()
    }

    /// What really runs the kernels: `llvm`, `portable` or `wgpu`.
    pub fn backend(&self) -> &'static str {
        todo!()
    }

    /// The most threads that it uses.
    pub fn threads(&self) -> usize {
        todo!()
    }

    /// One line on the hardware and what it supports.
    pub fn description(&self) -> String {
        todo!()
    }

    /// Runs `work` on one of the device's threads. Launches from there hand work over faster, so wrap whole runs of
    /// steps in it.
    pub(crate) fn install<R: Send>(&self, _work: impl FnOnce() -> R + Send) -> R {
        todo!()
    }

    /// Whether `next` may join `earlier` in one pass. All of them must have the same launch shape.
    pub(crate) fn can_fuse(&self, _earlier: &[Launch], _next: &Launch) -> bool {
        todo!()
    }

    /// Compiles launches that run one after another over one shape. `shape` is the one expected, and only guides the
    /// choice of code: a single thread of straight-line code is interpreted, for example.
    pub(crate) fn prepare(&self, _launches: &[Launch], _shape: &[usize]) -> Result<Pass> {
        todo!()
    }
}

/// Compiled launches, ready to run again and again without allocating.
pub(crate) struct Pass;

/// A fault, and which launch of the pass it happened in.
pub(crate) struct PassFault {
    pub launch: usize,
    pub error: Error,
}

impl Pass {
    /// Runs the launches, and appends what they print. `shape` has the kernels' rank, if they have one. A parameter of
    /// rank 0 takes an operand of one element, and one of rank 1 sees an operand of any rank as a flat list.
    pub fn run(
        &mut self,
        _shape: &[usize],
        _operands: &mut [Operand<'_>],
        _printed: &mut String,
    ) -> Result<(), PassFault> {
        todo!()
    }

    /// A rough guess at the nanoseconds that a run takes on one thread.
    pub fn work(&self, _shape: &[usize]) -> u64 {
        todo!()
    }

    /// Whether a run spreads itself over the device's threads.
    pub fn is_parallel(&self, _shape: &[usize]) -> bool {
        todo!()
    }
}
