//! Devices: they compile kernels and run launches.

mod cancel;
mod canceller;
mod compiled;
mod cpu;
mod devices;
mod fork;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
mod gpu;
mod host_code;
mod host_compiler;
mod launch;
mod listing;
mod llvm;
mod orders;
mod portable;
mod reordered;
mod routines;
mod scalar;
mod shards;
mod traffic;
mod warnings;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, Once};

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl;
use weft_kernels::ir::{Kernel, Op};

pub(crate) use cancel::Chunks;
pub use canceller::Canceller;
pub(crate) use compiled::Compiled;
pub(crate) use cpu::{Chain, Layout, Queue, RawArray, Skew, StencilAnalysis, Tables, TaskGraph, merge};
pub(crate) use devices::{Devices, FailureWatch};
pub use fork::Process;
pub(crate) use gpu::Readback;
pub(crate) use host_code::HostCode;
pub(crate) use launch::{GroupFault, Launch, Operand, Role, thread_count};
pub use listing::Listing;
pub(crate) use llvm::compile_together;
pub(crate) use orders::{MOST_STORED, MOST_SWAPPED, Mark, Order, Placement, Route};
pub(crate) use reordered::as_it_runs;
pub(crate) use routines::{Argument, Blame, NewLength, Routines};
pub use shards::{Shard, Shards};
pub use traffic::Traffic;

use self::cpu::Workers;
use self::gpu::Gpu;
use self::host_compiler::{Backend, HostCompiler};
use self::llvm::{Cache, Llvm, Policy, Search};
use self::routines::Workspace;
use crate::error::{Error, Result};
use crate::ranks::Communicator;

/// More threads than any machine has cores.
const MAX_THREADS: usize = 4096;

/// Where kernels run. Clones share threads and compiled code.
///
/// | device | runs kernels |
/// | --- | --- |
/// | [`Device::cpu`] | on every core and SIMD lane, compiled by LLVM |
/// | [`Device::portable`] | on every core, through an interpreter that needs nothing installed |
/// | [`Device::gpu`] | on a GPU through wgpu, with the feature `gpu` |
/// | [`Device::sanitizer`] | slowly, and stops at the first data race, NaN or infinity |
///
/// ```
/// use weft::{Array, Device};
///
/// let device = Device::cpu().with_threads(2)?.with_deterministic(true);
/// assert_eq!(Array::filled([100], 0.5_f32)?.sum(&device)?, 50.0);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    name: &'static str,
    backend: Backend,
    workers: Workers,
    deterministic: bool,
    /// Every device has one, since an operation on any device may name `cpu`.
    policy: Policy,
    /// The GPU of the simulation. `backend` then runs what is placed on the host.
    gpu: Option<Gpu>,
    /// Belongs to that GPU's command stream.
    workspace: Arc<Mutex<Workspace>>,
    /// How many failures that stream has reported.
    failures: Arc<AtomicU64>,
    communicator: Option<Communicator>,
    canceller: Option<Canceller>,
    /// The total for the simulation that uses this device.
    solver_iterations: Arc<AtomicU64>,
}

impl Device {
    fn new(name: &'static str, backend: Backend) -> Device {
        let policy = Policy { cache: Cache::from_environment().map(Arc::new), late: None };
        Device {
            name,
            backend,
            workers: Workers::all_cores(),
            deterministic: false,
            policy,
            gpu: None,
            workspace: Arc::default(),
            failures: Arc::default(),
            communicator: None,
            canceller: None,
            solver_iterations: Arc::default(),
        }
    }

    /// The CPU, with every core and SIMD lane, through LLVM. Without LLVM this is [`Device::portable`], and warns once.
    pub fn cpu() -> Device {
        let backend = Llvm::new().map(Backend::Llvm).unwrap_or_else(|| {
            static SAID: Once = Once::new();
            SAID.call_once(|| warnings::warn(&Search::outcome().warning()));
            Backend::Portable
        });
        let device = Device::new("cpu", backend);
        let lanes = std::env::var("WEFT_LANES").ok().and_then(|lanes| lanes.parse().ok());
        lanes.and_then(|lanes| device.clone().with_lanes(lanes).ok()).unwrap_or(device)
    }

    /// Adds a library to the search for LLVM, for a program that ships with one. It may be a libLLVM, the library of
    /// the Python package llvmlite, or a folder that holds either.
    ///
    /// Offered libraries are tried first, in order, unless `WEFT_LLVM` is set, and the search continues if none works.
    /// A process searches once, when it first needs [`Device::cpu`], so a later offer has no effect.
    pub fn offer_llvm(library: impl Into<PathBuf>) {
        llvm::offer(library.into());
    }

    /// Sends the warnings about this process's devices, such as that there is no LLVM, to `sink` instead of standard
    /// error. It may be called on any thread.
    pub fn redirect_warnings(sink: impl Fn(&str) + Send + Sync + 'static) {
        warnings::redirect(Arc::new(sink));
    }

    /// Lines that say where LLVM was looked for, why any library was refused, and how to get one if none works.
    pub fn llvm_search_report() -> Vec<String> {
        Search::outcome().report()
    }

    /// The CPU, with every core, through an interpreter that needs nothing installed.
    pub fn portable() -> Device {
        Device::new("portable", Backend::Portable)
    }

    /// The portable device, run slowly on one thread so that a data race, or a NaN or an infinity that a kernel or an
    /// expression produces, is a fault that names its line.
    pub fn sanitizer() -> Device {
        Device { workers: Workers::new(1), ..Device::new("portable", Backend::Sanitizer) }
    }

    /// The best GPU, through wgpu: a discrete one before an integrated one, and a software one last.
    pub fn gpu() -> Result<Device> {
        Gpu::open(None).map(Device::around)
    }

    /// The GPU with this number in [`Device::gpu_adapters`], or else the first with this text in its name, API or
    /// driver.
    pub fn gpu_adapter(choice: &str) -> Result<Device> {
        Gpu::open(Some(choice)).map(Device::around)
    }

    /// An application's own wgpu device, with the queue that came with it. Kernels use the features and limits that it
    /// was requested with.
    ///
    /// Its handlers for errors and for its loss stay as they are, and weft's own failures do not reach the first: they
    /// are [`Error`]s, as on any GPU.
    #[cfg(feature = "gpu")]
    pub fn from_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Device> {
        Gpu::share(device.clone(), queue.clone()).map(Device::around)
    }

    /// Whether both come from the same opened GPU, as clones do, so that the wgpu device of one can use the other's
    /// buffers.
    #[cfg(feature = "gpu")]
    pub fn shares_gpu_with(&self, other: &Device) -> bool {
        self.gpu.as_ref().zip(other.gpu.as_ref()).is_some_and(|(own, other)| own.shares_queue(other))
    }

    /// Runs `work` while other threads submit nothing to the GPU through this device or its clones. wgpu requires that
    /// for `Surface::configure`. `work` must not use the device itself.
    #[cfg(feature = "gpu")]
    pub fn pause_submissions<R>(&self, work: impl FnOnce() -> R) -> R {
        match &self.gpu {
            Some(gpu) => gpu.pause_submissions(work),
            None => work(),
        }
    }

    /// The array's buffer on the GPU. The array is uploaded if necessary.
    #[cfg(feature = "gpu")]
    pub(crate) fn wgpu_buffer(&self, array: &crate::array::Buffer, name: &str) -> Result<wgpu::Buffer> {
        match &self.gpu {
            _ if *array.ty() == weft_kernels::Type::String => {
                Err(crate::array::string_use("a `String` array stays on the host, and has no wgpu buffer"))
            }
            Some(gpu) => gpu.buffer(array, name),
            None => {
                let error = Diagnostic::error(format!("an array on the device `{}` has no wgpu buffer", self.name));
                Err(Error::invalid(
                    error.help("use a device from `Device::from_wgpu`, or upload the array's `as_bytes`"),
                ))
            }
        }
    }

    /// One line for each GPU adapter, with what it supports. They are numbered from 0.
    pub fn gpu_adapters() -> Vec<String> {
        gpu::describe_adapters()
    }

    /// A device for this GPU. The host's share of the work is small, so the interpreter does it.
    fn around(gpu: Gpu) -> Device {
        Device { gpu: Some(gpu), ..Device::new("gpu", Backend::Portable) }
    }

    /// The same GPU with only what WebGPU guarantees for every adapter: its default limits, and no optional features. A
    /// scene that runs there runs on any GPU. Other devices are returned unchanged.
    pub fn with_baseline_limits(self) -> Result<Device> {
        let gpu = self.gpu.as_ref().map(Gpu::with_baseline_limits).transpose()?;
        Ok(Device { gpu, workspace: Arc::default(), ..self })
    }

    /// The same device with at most this many threads.
    pub fn with_threads(self, threads: usize) -> Result<Device> {
        if !(1..=MAX_THREADS).contains(&threads) {
            let message = format!("a device cannot have {threads} threads");
            return Err(Error::invalid(Diagnostic::error(message).help(format!("use 1 to {MAX_THREADS}"))));
        }
        Ok(if threads == self.threads() { self } else { Device { workers: Workers::new(threads), ..self } })
    }

    /// The same device with vectors of 4, 8 or 16 lanes, whatever the host's own width is. It affects only `cpu`. The
    /// environment variable `WEFT_LANES` does the same for every [`Device::cpu`].
    pub fn with_lanes(self, lanes: usize) -> Result<Device> {
        if ![4, 8, 16].contains(&lanes) {
            return Err(Error::invalid(
                Diagnostic::error(format!("a vector cannot have {lanes} lanes")).help("use 4, 8 or 16"),
            ));
        }
        Ok(match &self.backend {
            Backend::Llvm(llvm) => Device { backend: Backend::Llvm(llvm.with_lanes(lanes)), ..self },
            _ => self,
        })
    }

    /// Sets whether results must be bitwise identical with any number of threads. A launch that cannot guarantee that
    /// in parallel then runs on one thread. On a GPU, float sums that threads share are then exact, and rounded once.
    pub fn with_deterministic(self, deterministic: bool) -> Device {
        Device { deterministic, ..self }
    }

    /// The same device, keeping compiled code between runs in this folder, and at most about that many bytes of it.
    ///
    /// By default the folder is `WEFT_CACHE`, or else `weft/code` in the platform's cache folder. It is created when
    /// there is something to keep. If it cannot be written, or another user owns it or can write to it, that is not an
    /// error: kernels are then compiled as without a cache.
    pub fn with_cache(mut self, folder: impl Into<PathBuf>, max_bytes: u64) -> Device {
        self.policy.cache = Some(Arc::new(Cache::new(folder.into(), max_bytes)));
        self
    }

    /// The same device, neither reading nor writing compiled code on disk. `WEFT_NO_CACHE=1` makes that the default.
    pub fn without_cache(mut self) -> Device {
        self.policy.cache = None;
        self
    }

    pub(crate) fn with_cache_of(self, other: &Device) -> Device {
        Device { policy: other.policy.clone(), ..self }
    }

    /// `cpu`, `portable` or `gpu`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The backend that runs the kernels: `llvm`, `portable` or `wgpu`.
    pub fn backend(&self) -> &'static str {
        match self.backend {
            _ if self.is_gpu() => "wgpu",
            Backend::Llvm(_) => "llvm",
            Backend::Portable | Backend::Sanitizer => "portable",
        }
    }

    /// The most threads that it uses.
    pub fn threads(&self) -> usize {
        self.workers.count()
    }

    /// The device's thread pool, for the numerical methods on the host.
    pub(crate) fn pool(&self) -> &dyn weft_numerics::Threads {
        &self.workers
    }

    /// One line on the hardware and what it supports.
    pub fn description(&self) -> String {
        match &self.backend {
            _ if let Some(gpu) = &self.gpu => gpu.description(),
            Backend::Llvm(llvm) => format!("{}, {} threads, every type", llvm.description(), self.threads()),
            Backend::Portable => format!("block interpreter, {} threads, every type", self.threads()),
            Backend::Sanitizer => "interpreter that looks for races, NaN and infinities, every type".to_string(),
        }
    }

    pub(crate) fn is_sanitizer(&self) -> bool {
        matches!(self.backend, Backend::Sanitizer)
    }

    pub(crate) fn is_deterministic(&self) -> bool {
        self.deterministic
    }

    pub(crate) fn is_gpu(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| gpu.placement != Placement::Host)
    }

    /// The device that runs launches on the host beside this one's GPU.
    pub(crate) fn on_host(mut self) -> Device {
        self.gpu.iter_mut().for_each(|gpu| gpu.placement = Placement::Host);
        self
    }

    /// Whether this is a GPU that supports everything the launch needs.
    pub(crate) fn runs_on_gpu(&self, launch: &Launch) -> bool {
        self.is_gpu() && self.gpu.as_ref().is_some_and(|gpu| gpu.supports(launch))
    }

    /// Waits for the launches that a GPU has only recorded, and fails if one of them did.
    pub(crate) fn wait(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), Gpu::wait)
    }

    /// Like `wait`, but takes the failure, which the caller must then report.
    pub(crate) fn synchronise(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), Gpu::synchronise).inspect_err(|_| self.count_failure())
    }

    /// Whether the host may record launches speculatively. A shard may not, since shards exchange messages between
    /// launches.
    pub(crate) fn takes_orders(&self) -> bool {
        self.communicator.is_none() && self.gpu.as_ref().is_some_and(|gpu| gpu.placement == Placement::Gpu)
    }

    pub(crate) fn order(&self, order: Order<'_>) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.order(order))
    }

    /// Waits for all recorded work, and returns the skip mark that it leaves set, if any.
    pub(crate) fn wait_for_mark(&self) -> Result<Option<Mark>> {
        self.gpu.as_ref().map_or(Ok(None), |gpu| gpu.wait_for_mark())
    }

    /// Runs the tasks on the calling thread and the thread pool, and returns their results in order.
    pub(crate) fn map<T: Send, R: Send>(&self, tasks: impl Iterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
        self.workers.map(tasks, work)
    }

    /// A graph of `count` tasks for the thread pool. Each waits for the earlier tasks that it conflicts with.
    pub(crate) fn task_graph(&self, count: usize, conflict: impl Fn(usize, usize) -> bool) -> TaskGraph {
        TaskGraph::new(&self.workers, count, conflict)
    }

    /// Whether `next` may join `earlier` in one fused group on the host. All of them must have the same launch shape.
    pub(crate) fn can_fuse(&self, earlier: &[Launch], next: &Launch) -> bool {
        self.gpu.is_none() && !self.is_sanitizer() && cpu::can_fuse(earlier, next)
    }

    /// Why `next` may not join `earlier` in one fused group. Unlike `can_fuse`, it works for a GPU too.
    pub(crate) fn fusion_obstacle(&self, earlier: &[Launch], next: &Launch) -> Option<&'static str> {
        match &self.gpu {
            Some(gpu) if self.is_gpu() => gpu.fusion_obstacle(earlier, next),
            _ if self.can_fuse(earlier, next) => None,
            _ => Some(cpu::THREADS_MEET),
        }
    }

    /// Whether the launch's threads may run in any order, even if they share elements.
    pub(crate) fn may_reorder(&self, Launch { kernel, .. }: &Launch) -> bool {
        let is_free = kernel.rank.is_some() && !kernel.body.any(&|op| matches!(op, Op::Print(..)));
        self.gpu.is_none() && !self.is_sanitizer() && !self.deterministic && is_free
    }

    /// Compiles launches that run one after another over one shape. `shape` is the one expected, and only guides the
    /// choice of code: a single thread of straight-line code is interpreted, for example. Within
    /// [`compile_together`], it only starts the work.
    pub(crate) fn prepare(&self, launches: &[Launch], shape: &[usize]) -> Result<Compiled> {
        let on_host = || HostCode::new(self.host_compiler(), launches, shape);
        let Some(gpu) = &self.gpu else { return on_host().map(Compiled::Host) };
        let compiled = match launches {
            [launch] => gpu.prepare(launch, shape, self.deterministic, on_host)?,
            _ if let Some(fused) = gpu.prepare_fused(launches)? => fused,
            _ => {
                let each = launches.chunks(1).map(|launch| self.prepare(launch, shape));
                return each.collect::<Result<_>>().map(Compiled::Sequential);
            }
        };
        Ok(Compiled::Gpu(Box::new(compiled)))
    }

    /// The warnings about running the kernel on this device.
    pub(crate) fn warnings_for(&self, kernel: &Kernel) -> Vec<Diagnostic> {
        if self.is_gpu() { wgsl::warnings(kernel) } else { Vec::new() }
    }

    fn host_compiler(&self) -> HostCompiler {
        HostCompiler {
            backend: self.backend.clone(),
            workers: self.workers.clone(),
            deterministic: self.deterministic,
            policy: self.policy.clone(),
        }
    }
}
