//! An open adapter, which any number of simulations share, and how its failures become errors.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl::Target;
use wgpu::{BufferUsages, ErrorFilter, Features, Limits};

use super::verdicts::SelfTest;
use super::{adapter, device_error};
use crate::error::{Error, Result};

pub(crate) struct Context {
    /// `None` if the device is an application's.
    adapter: Option<wgpu::Adapter>,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    /// The features that shaders use. The device may offer more.
    pub(super) features: Features,
    pub(super) limits: Limits,
    pub target: Target,
    self_test: SelfTest,
    /// Keyed by the shader's text.
    pub(super) pipelines: Mutex<HashMap<String, Arc<Pipeline>>>,
    /// Why the device can no longer be used.
    lost: Arc<OnceLock<String>>,
    /// Read-locked for each submission, and write-locked while an application needs the queue to itself.
    submitting: Arc<RwLock<()>>,
}

impl Context {
    /// With `baseline`, it has only what WebGPU guarantees for every adapter.
    pub(super) fn open(adapter: wgpu::Adapter, baseline: bool) -> Result<Context> {
        let (required_features, required_limits) = usable(adapter.features(), adapter.limits(), baseline);
        let descriptor = wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
        let info = adapter.get_info();
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).map_err(|cause| {
            device_error(Diagnostic::error(format!("cannot open the GPU `{}`: {cause}", info.name)))
        })?;
        let lost = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (lost.clone(), lost.clone());
        device.set_device_lost_callback(move |reason, message| _ = on_loss.set(format!("{reason:?} {message}")));
        device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(error.to_string())));
        Context::tested(Some(adapter), device, queue, baseline, lost)
    }

    /// Wraps an application's device, and leaves its handlers in place. Every wgpu call is made within `attempt`, so no
    /// error reaches them, and a lost device is detected when a wait fails.
    pub(super) fn share(device: wgpu::Device, queue: wgpu::Queue, baseline: bool) -> Result<Context> {
        adapter::check_shared(&device.adapter_info(), &device.limits())?;
        let shared = Context::tested(None, device, queue, baseline, Arc::default());
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        super::child_exit::skip_earlier_handlers();
        shared
    }

    fn tested(
        adapter: Option<wgpu::Adapter>,
        device: wgpu::Device,
        queue: wgpu::Queue,
        baseline: bool,
        lost: Arc<OnceLock<String>>,
    ) -> Result<Context> {
        let (features, limits) = usable(device.features(), device.limits(), baseline);
        let mut context = Context {
            adapter,
            device,
            queue,
            features,
            limits,
            target: Target::default(),
            self_test: SelfTest::default(),
            pipelines: Mutex::default(),
            lost,
            submitting: Arc::default(),
        };
        context.self_test = SelfTest::of(&context, &context.device.adapter_info())?;
        context.target = adapter::target(features, &context.limits, &context.self_test);
        context.check()?;
        Ok(context)
    }

    pub fn with_baseline_limits(&self) -> Result<Context> {
        match &self.adapter {
            Some(adapter) => Context::open(adapter.clone(), true),
            None => {
                let context = Context::share(self.device.clone(), self.queue.clone(), true)?;
                Ok(Context { submitting: self.submitting.clone(), ..context })
            }
        }
    }

    pub fn description(&self) -> String {
        let offered = self.adapter.as_ref().map(wgpu::Adapter::features);
        let offer = adapter::describe(&self.device.adapter_info(), offered, self.target, &self.limits);
        format!("{offer}; {}", self.self_test.description())
    }

    /// Calls wgpu and turns its failures into errors. It reports most of them through error scopes, but panics if the
    /// device is lost during a wait.
    pub(super) fn attempt<R>(&self, what: impl Fn() -> String, work: impl FnOnce() -> R) -> Result<R> {
        self.check()?;
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = catch_unwind(AssertUnwindSafe(work));
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        if let Some(wgpu::Error::OutOfMemory { .. }) = errors.first() {
            let error = Diagnostic::error(format!("the GPU has not enough memory to {}", what()));
            return Err(device_error(error.help("make the arrays smaller, or use the device `cpu`")));
        }
        self.check()?;
        match (errors.first(), result) {
            (None, Ok(result)) => Ok(result),
            (Some(cause), _) => {
                Err(device_error(Diagnostic::error(format!("the GPU cannot {}", what())).note(cause.to_string())))
            }
            (None, Err(_)) => Err(lost(self.lost.get_or_init(|| format!("it failed to {}", what())))),
        }
    }

    pub(super) fn submit(&self, commands: wgpu::CommandBuffer) -> wgpu::SubmissionIndex {
        let _guard = self.submitting.read().unwrap_or_else(PoisonError::into_inner);
        self.queue.submit([commands])
    }

    pub(super) fn pause_submissions<R>(&self, work: impl FnOnce() -> R) -> R {
        let _guard = self.submitting.write().unwrap_or_else(PoisonError::into_inner);
        work()
    }

    pub(super) fn shares_queue(&self, other: &Context) -> bool {
        Arc::ptr_eq(&self.submitting, &other.submitting)
    }

    fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |cause| Err(lost(cause)))
    }

    /// A buffer of zeros.
    pub(super) fn buffer(&self, name: &str, size: usize, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor { label: None, size: size as u64, usage, mapped_at_creation: false };
        self.attempt(|| format!("hold {name} ({:.1} MB)", size as f64 / 1e6), || self.device.create_buffer(&descriptor))
    }
}

pub(super) struct Pipeline {
    pub compute: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

/// Chooses which of the offered features and limits to use.
fn usable(features: Features, limits: Limits, baseline: bool) -> (Features, Limits) {
    match baseline {
        true => (Features::empty(), Limits::defaults().or_worse_values_from(&limits)),
        false => (features & adapter::USEFUL, limits),
    }
}

pub(super) fn lost(cause: &str) -> Error {
    let help = "a driver resets a GPU whose kernel runs for seconds: make launches shorter, or use the device `cpu`";
    device_error(Diagnostic::error("the GPU was lost").note(cause.trim()).help(help))
}
