//! Decides whether the host or the GPU runs a launch, and when the host waits for the GPU.

use std::sync::Arc;
use std::time::Duration;

use weft_kernels::emit::wgsl::{ExactSums, Target};
use weft_kernels::ir::Op;
use weft_kernels::passes::{AccessPattern, usage};

use super::dispatch::Dispatch;
use super::exact_sums::{ExactLaunch, Pool};
use super::resident::Resident;
use super::state::State;
use super::{Context, Readback, Stream, adapter, discovery, fusion, orders, stream};
use crate::array::{Buffer, Newest};
use crate::device::{HostCode, Launch, Mark, Operand, Order, Placement, Role, Route, Traffic, cpu, thread_count};
use crate::error::{Error, Result};

/// A stream of commands, and how a device uses it.
#[derive(Clone)]
pub(crate) struct Gpu {
    stream: Arc<Stream>,
    accumulators: Arc<Pool>,
    pub placement: Placement,
}

impl Gpu {
    fn new(context: Arc<Context>, placement: Placement) -> Gpu {
        Gpu { stream: Stream::new(context), accumulators: Arc::default(), placement }
    }

    pub fn open(choice: Option<&str>) -> Result<Gpu> {
        stream::chosen_budget()?;
        Ok(Gpu::new(Arc::new(discovery::open(choice)?), Placement::Gpu))
    }

    pub fn share(device: wgpu::Device, queue: wgpu::Queue) -> Result<Gpu> {
        stream::chosen_budget()?;
        Ok(Gpu::new(Arc::new(Context::share(device, queue, false)?), Placement::Gpu))
    }

    pub fn with_baseline_limits(&self) -> Result<Gpu> {
        Ok(Gpu::new(Arc::new(self.stream.context.with_baseline_limits()?), self.placement))
    }

    /// The same adapter, with commands and faults of its own.
    pub fn with_new_stream(&self) -> Gpu {
        Gpu::new(self.stream.context.clone(), self.placement)
    }

    pub fn description(&self) -> String {
        self.stream.context.description()
    }

    pub fn target(&self) -> Target {
        self.stream.context.target
    }

    /// In bytes.
    pub fn max_array_size(&self) -> usize {
        adapter::max_array_size(&self.stream.context.limits) as usize
    }

    pub fn supports(&self, launch: &Launch) -> bool {
        self.stream.context.shader(launch, launch.role.fold().into()).is_ok()
    }

    /// Why `next` cannot join the earlier launches in one shader.
    pub fn fusion_obstacle(&self, earlier: &[Launch], next: &Launch) -> Option<&'static str> {
        fusion::obstacle(&self.stream.context, earlier, next)
    }

    pub fn wait(&self) -> Result<()> {
        self.stream.wait()
    }

    pub fn synchronise(&self) -> Result<()> {
        // After a fault, the launches that would have cleared the accumulators were skipped.
        self.stream.synchronise().inspect_err(|_| self.accumulators.discard())
    }

    pub fn leave_in_flight(&self) -> Result<()> {
        self.stream.leave_in_flight()
    }

    pub fn poll(&self) -> Result<bool> {
        self.stream.poll()
    }

    pub fn late_fault(&self) -> Option<Error> {
        self.stream.late_fault()
    }

    pub fn start_readback(&self, array: &Buffer) -> Result<Option<Readback>> {
        Readback::start(&self.stream, array)
    }

    /// An array's buffer, after submitting every command that writes it.
    pub fn buffer(&self, array: &Buffer, name: &str) -> Result<wgpu::Buffer> {
        let resident = Resident::of(&self.stream, array, || format!("the array `{name}`"))?;
        self.stream.with(|state| if state.commands.is_empty() { Ok(()) } else { state.submit(|_| ()).map(drop) })?;
        Ok(resident.buffer.clone())
    }

    pub fn shares_queue(&self, other: &Gpu) -> bool {
        self.stream.context.shares_queue(&other.stream.context)
    }

    pub fn pause_submissions<R>(&self, work: impl FnOnce() -> R) -> R {
        self.stream.context.pause_submissions(work)
    }

    pub fn order(&self, order: Order<'_>) -> Result<()> {
        orders::record(&self.stream, order)
    }

    pub fn wait_for_mark(&self) -> Result<Option<Mark>> {
        self.stream.with(State::wait_for_mark)
    }

    pub fn traffic(&self) -> Traffic {
        self.stream.traffic()
    }

    pub fn late_compile_time(&self) -> Duration {
        self.stream.late_compile_time()
    }

    #[cfg(test)]
    pub(super) fn context(&self) -> &Context {
        &self.stream.context
    }

    /// Compiles a fused group as one shader. Returns `None` if it now needs more than the adapter has, as it may in a
    /// batch.
    pub fn prepare_fused(&self, launches: &[Launch]) -> Result<Option<Compiled>> {
        let merged = fusion::merge(&self.stream.context, launches).filter(|_| self.placement != Placement::Host);
        let Some((launch, options)) = merged else { return Ok(None) };
        let mut recorded = Dispatch::with(&self.stream, &launch, options, launches)?;
        recorded.compile()?;
        Ok(Some(Compiled { recorded: Some(recorded), ..Compiled::without_code(self, &launch) }))
    }

    /// A kernel runs where it was placed, or is refused. An expression can fall back to the host. A single-thread
    /// expression chooses its side at each run, so its shader is compiled only when first needed.
    ///
    /// With `deterministic`, the host also runs any kernel whose float sums the GPU cannot make exact.
    pub fn prepare(
        &self,
        launch: &Launch,
        shape: &[usize],
        deterministic: bool,
        on_host: impl FnOnce() -> Result<HostCode>,
    ) -> Result<Compiled> {
        let is_expression = launch.role == Role::Expression;
        let mut recorded = match self.placement {
            Placement::Host => None,
            _ if is_expression => Dispatch::new(&self.stream, launch).ok(),
            _ => Some(Dispatch::new(&self.stream, launch)?),
        };
        let mut exact = None;
        match if deterministic && recorded.is_some() { ExactSums::of(&launch.kernel) } else { ExactSums::Needless } {
            ExactSums::Needless => {}
            ExactSums::Observed => recorded = None,
            ExactSums::Deferred(kernel, accumulators) => {
                recorded = None;
                exact = ExactLaunch::new(&self.stream, &self.accumulators, launch, kernel, accumulators).ok();
                exact.iter_mut().try_for_each(ExactLaunch::compile)?;
            }
        }
        let needs_host = recorded.is_none() || (is_expression && thread_count(shape) <= 1);
        if let Some(recorded) = recorded.as_mut().filter(|_| !needs_host) {
            recorded.compile()?;
        }
        let host = needs_host.then(on_host).transpose()?;
        Ok(Compiled { recorded, exact, host, ..Compiled::without_code(self, launch) })
    }
}

/// A launch compiled for the GPU, the host or both.
pub(crate) struct Compiled {
    gpu: Gpu,
    recorded: Option<Dispatch>,
    /// Used instead of `recorded`. If the arrays are too large for it, the host runs the launch.
    exact: Option<ExactLaunch>,
    host: Option<HostCode>,
    operands: Vec<usize>,
    /// Whether it writes every element of its first operand, and reads none. A stacked kernel may skip some copies.
    overwrites_first: bool,
    /// The rank of an operand that is a single value.
    single_rank: usize,
    prints: bool,
    /// Whether it is an expression without loops, which finishes quickly for any inputs.
    is_formula: bool,
}

impl Compiled {
    fn without_code(gpu: &Gpu, launch: &Launch) -> Compiled {
        let kernel = &launch.kernel;
        let is_expression = launch.role == Role::Expression;
        Compiled {
            gpu: gpu.clone(),
            recorded: None,
            exact: None,
            host: None,
            operands: launch.arguments.clone(),
            overwrites_first: is_expression && !kernel.is_stacked && usage(kernel)[0].loads == AccessPattern::Nothing,
            single_rank: kernel.is_stacked.into(),
            prints: kernel.body.any(&|op| matches!(op, Op::Print(..))),
            is_formula: is_expression && !kernel.body.any(&|op| matches!(op, Op::Loop { .. })),
        }
    }

    fn inputs(&self) -> &[usize] {
        &self.operands[usize::from(self.overwrites_first)..]
    }

    fn has_remote_input(&self, operands: &[Operand<'_>]) -> bool {
        self.inputs().iter().any(|&input| operands[input].buffer().newest() == Newest::Remote)
    }

    fn belongs_on_gpu(&self, operands: &[Operand<'_>]) -> bool {
        let has_resident_output = || {
            let output = operands[self.operands[0]].buffer();
            output.shape().len() > self.single_rank && output.remote().is_some()
        };
        self.recorded.is_some() && (self.host.is_none() || self.has_remote_input(operands) || has_resident_output())
    }

    /// What `run` would do with these operands.
    pub fn route(&self, operands: &[Operand<'_>]) -> Route {
        match &self.recorded {
            _ if self.prints => Route::Other,
            _ if let Some(exact) = &self.exact => {
                if exact.fits(operands) && !exact.needs_timing() {
                    Route::Recorded
                } else {
                    Route::Other
                }
            }
            // A launch that may be skipped cannot be timed.
            Some(recorded) if self.belongs_on_gpu(operands) => {
                if recorded.needs_timing() {
                    Route::Other
                } else {
                    Route::Recorded
                }
            }
            _ if self.is_formula && !self.has_remote_input(operands) => Route::Computed,
            _ => Route::Other,
        }
    }

    /// `notes` are for a fault that is detected after this has returned.
    pub fn run(
        &mut self,
        shape: &[usize],
        operands: &mut [Operand<'_>],
        notes: &[Option<String>],
        printed: &mut String,
    ) -> Result<()> {
        let belongs_on_gpu = self.belongs_on_gpu(operands);
        let outcome = match (&mut self.recorded, &mut self.exact) {
            (Some(recorded), _) if belongs_on_gpu => Some(recorded.run(shape, operands, notes, printed)),
            (_, Some(exact)) if exact.fits(operands) => Some(exact.run(shape, operands, notes, printed)),
            _ => None,
        };
        if let Some(outcome) = outcome {
            outcome?;
            return if self.gpu.placement == Placement::GpuAmidHost { self.gpu.wait() } else { Ok(()) };
        }
        if self.prints {
            self.gpu.wait()?;
        }
        self.inputs().iter().try_for_each(|&input| operands[input].buffer().fetch())?;
        if self.overwrites_first
            && let Operand::Write(output) = &mut operands[self.operands[0]]
        {
            output.mark_overwritten();
        }
        let Some(host) = &mut self.host else { return Ok(()) };
        host.run(shape, 1, operands, printed).map_err(|fault| fault.error)
    }

    /// The host's code, if there is no GPU code.
    pub fn on_host(&self) -> Option<&cpu::Compiled> {
        self.host.as_ref().filter(|_| self.recorded.is_none() && self.exact.is_none())?.parallel_code()
    }
}
