//! The devices of one simulation: its own, and those that its operations name.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::gpu::Gpu;
use super::llvm::LateTime;
use super::traffic::Traffic;
use super::{Device, Placement, Readback};
use crate::array::Buffer;
use crate::error::{Error, Result};

/// Tells whether a GPU has reported a failure since this was created. Launches recorded since then may not have run.
pub(crate) struct FailureWatch {
    failures: Arc<AtomicU64>,
    before: u64,
}

impl FailureWatch {
    pub fn has_seen_any(&self) -> bool {
        self.failures.load(Ordering::Relaxed) != self.before
    }
}

impl Device {
    pub(crate) fn watch_for_failures(&self) -> FailureWatch {
        FailureWatch { failures: self.failures.clone(), before: self.failures.load(Ordering::Relaxed) }
    }

    pub(super) fn count_failure(&self) {
        self.failures.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn count_solver_iterations(&self, iterations: u64) {
        self.solver_iterations.fetch_add(iterations, Ordering::Relaxed);
    }

    /// The bytes of a batch's arrays to work on at once: what any GPU can bind, or what stays in the cores' caches.
    pub(crate) fn room_for_copies(&self) -> usize {
        match self.is_gpu() {
            true => 1 << 27,
            // Which copies share a vector can change the order of their sums, so it must not depend on the thread
            // count.
            false if self.deterministic => 4 << 20,
            false => self.threads() << 20,
        }
    }
}

pub(crate) struct Devices {
    pub main: Device,
    /// Indexed like `NAMES`. Each is opened when an operation first names it.
    named: [OnceLock<Device>; 3],
    late: LateTime,
}

impl Devices {
    pub const NAMES: [&str; 3] = ["cpu", "portable", "gpu"];

    /// Simulations share an adapter, but not their commands or faults.
    pub fn new(device: &Device) -> Devices {
        let gpu = device.gpu.as_ref().map(Gpu::with_new_stream);
        Devices::sharing(&Device {
            gpu,
            workspace: Arc::default(),
            failures: Arc::default(),
            solver_iterations: Arc::default(),
            ..device.clone()
        })
    }

    /// For nested work in the simulation whose main device is `main`.
    pub fn sharing(main: &Device) -> Devices {
        Devices { main: main.clone(), named: Default::default(), late: LateTime::default() }
    }

    /// The main device, for code that may run seldom or never, such as a check or an output. A kernel is then compiled
    /// only when interpreting it any further would cost more.
    pub fn for_occasional_code(&self) -> Device {
        let mut device = self.main.clone();
        device.policy.late = Some(self.late.clone());
        device
    }

    /// The device for an operation that names one, or `None` if the name is unknown.
    pub fn named(&self, name: &str) -> Option<Result<&Device>> {
        let slot = &self.named[Devices::NAMES.iter().position(|known| *known == name)?];
        Some(match slot.get() {
            _ if name == self.main.name || self.main.is_sanitizer() => Ok(&self.main),
            Some(device) => Ok(device),
            None => self.open(name).map(|device| slot.get_or_init(|| device)),
        })
    }

    fn open(&self, name: &str) -> Result<Device> {
        let (mut device, placement) = match name {
            "gpu" => (Device::gpu()?, Placement::GpuAmidHost),
            "cpu" => (Device::cpu(), Placement::Host),
            _ => (Device::portable(), Placement::Host),
        };
        (device.workers, device.deterministic) = (self.main.workers.clone(), self.main.deterministic);
        device.gpu = device.gpu.or_else(|| self.main.gpu.clone());
        device.gpu.iter_mut().for_each(|gpu| gpu.placement = placement);
        Ok(device.with_cache_of(&self.main))
    }

    /// The simulation's one GPU, if it uses any.
    fn gpu(&self) -> Option<&Gpu> {
        self.main.gpu.as_ref().or_else(|| self.named[2].get()?.gpu.as_ref())
    }

    pub fn has_gpu(&self) -> bool {
        self.gpu().is_some()
    }

    /// Waits until every device is idle. A GPU's fault is detected late but happened first, so it replaces any error in
    /// `outcome`.
    pub fn settle<T>(&self, outcome: Result<T>) -> Result<T> {
        self.gpu().map_or(Ok(()), Gpu::synchronise).inspect_err(|_| self.main.count_failure()).and(outcome)
    }

    /// Like `settle`, but does not wait for a GPU that runs the whole simulation.
    pub fn leave_in_flight(&self, outcome: Result<()>) -> Result<()> {
        match &self.main.gpu {
            Some(gpu) if outcome.is_ok() && self.main.takes_orders() => {
                gpu.leave_in_flight().or_else(|error| self.settle(Err(error)))
            }
            _ => self.settle(outcome),
        }
    }

    /// Whether all the work in flight has finished. It does not wait.
    pub fn poll(&self) -> Result<bool> {
        self.main.gpu.as_ref().map_or(Ok(true), Gpu::poll).or_else(|error| self.settle(Err(error)))
    }

    /// The fault of work that was left in flight, whichever call detected it.
    pub fn late_fault(&self) -> Option<Error> {
        self.main.gpu.as_ref()?.late_fault()
    }

    /// Starts to read an array back, if only the GPU has it.
    pub fn start_readback(&self, array: &Buffer) -> Result<Option<Readback>> {
        self.gpu().map_or(Ok(None), |gpu| gpu.start_readback(array))
    }

    pub fn traffic(&self) -> Traffic {
        self.gpu().map_or_else(Traffic::default, Gpu::traffic)
    }

    pub fn solver_iterations(&self) -> u64 {
        self.main.solver_iterations.load(Ordering::Relaxed)
    }

    /// The time spent on code that was compiled only when a launch first needed it.
    pub fn late_compile_time(&self) -> Duration {
        let shaders = self.gpu().map_or(Duration::ZERO, Gpu::late_compile_time);
        self.late.total() + shaders + self.main.routines_compile_time()
    }
}
