//! Finding adapters, and what each can do.

use std::sync::{LazyLock, Once};

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl::{Target, WORKGROUP_SIZE};
use wgpu::{Adapter, AdapterInfo, Backend, Backends, DeviceType, Features, Limits};

use super::self_test::{Check, SelfTest};
use super::{Context, device_error};
use crate::device::fork::Process;
use crate::device::warnings::warn;
use crate::error::Result;

/// The optional features that shaders use where they are offered.
pub(super) const USEFUL: Features = Features::SHADER_F64
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_FLOAT32_ATOMIC)
    .union(Features::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Features::SHADER_INT64_ATOMIC_MIN_MAX)
    .union(Features::SUBGROUP);

/// The fastest kind first.
static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let plain = wgpu::InstanceDescriptor::new_without_display_handle();
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..plain }.with_env());
    let mut adapters = pollster::block_on(instance.enumerate_adapters(Backends::PRIMARY));
    adapters.sort_by_key(|adapter| {
        let info = adapter.get_info();
        (kind(&info).0, uses_fxc(info.backend, adapter.features()))
    });
    adapters
});

fn kind(info: &AdapterInfo) -> (u8, &'static str) {
    match info.device_type {
        DeviceType::DiscreteGpu => (0, "discrete"),
        DeviceType::IntegratedGpu => (1, "integrated"),
        DeviceType::VirtualGpu => (2, "virtual"),
        DeviceType::Other => (3, "unknown kind"),
        DeviceType::Cpu => (4, "software, on the CPU"),
    }
}

/// Without `dxcompiler.dll`, wgpu compiles for Direct3D with the old FXC. It does not say so, but FXC stops at Shader
/// Model 5.1, so every feature of Shader Model 6 is then missing.
pub(super) fn uses_fxc(backend: Backend, features: Features) -> bool {
    backend == Backend::Dx12 && !features.intersects(Features::SUBGROUP | Features::SHADER_INT64 | Features::SHADER_F16)
}

fn warn_of_fxc() {
    static SAID: Once = Once::new();
    let warning = Diagnostic::warning("Direct3D has no DXC here, so kernels will be compiled with FXC")
        .note("FXC is slow, rejects some kernels, and has no 64-bit integers or subgroups")
        .help("put `dxcompiler.dll` (DirectXShaderCompiler 1.8.2502 or later) on the PATH, or use `--adapter vulkan`");
    SAID.call_once(|| warn(&warning));
}

/// One line for each adapter, in the order of their numbers. Each is opened, for its self-test.
pub(crate) fn describe_adapters() -> Vec<String> {
    if refuse_after_fork().is_err() {
        return Vec::new();
    }
    let describe = |adapter: &Adapter| match Context::open(adapter.clone(), false) {
        Ok(context) => context.description(),
        Err(error) => format!("{}: {}", title(&adapter.get_info()), error.headline()),
    };
    ADAPTERS.iter().map(describe).collect()
}

/// Opens the adapter with that number, or the first whose name, driver or API holds that text, or else the best.
pub(crate) fn open(choice: Option<&str>) -> Result<Context> {
    refuse_after_fork()?;
    let adapter = choose(choice)?;
    if uses_fxc(adapter.get_info().backend, adapter.features()) {
        warn_of_fxc();
    }
    Context::open(adapter.clone(), false)
}

/// A driver starts threads when it is loaded, and would wait for them in a child.
fn refuse_after_fork() -> Result<()> {
    static FIRST_USER: LazyLock<Process> = LazyLock::new(Process::current);
    if FIRST_USER.is_current() {
        return Ok(());
    }
    let error = Diagnostic::error("a GPU cannot be used in a process that was forked after one was opened");
    Err(device_error(error.help("fork first, start the process afresh, or use the device `cpu`")))
}

fn choose(choice: Option<&str>) -> Result<&'static Adapter> {
    let Some(best) = ADAPTERS.first() else {
        let help =
            "install a Vulkan, Metal or Direct3D 12 driver (Mesa's lavapipe needs no GPU), or use the device `cpu`";
        return Err(device_error(Diagnostic::error("there is no GPU adapter").help(help)));
    };
    let Some(choice) = choice else { return Ok(best) };
    let has_text = |adapter: &&Adapter| title(&adapter.get_info()).to_lowercase().contains(&choice.to_lowercase());
    match choice.parse::<usize>().ok().filter(|&number| number < 100) {
        Some(number) => ADAPTERS.get(number),
        None => ADAPTERS.iter().find(has_text),
    }
    .ok_or_else(|| {
        let error = Diagnostic::error(format!("there is no GPU adapter `{choice}`"));
        let listed = ADAPTERS.iter().enumerate().fold(error, |error, (number, adapter)| {
            error.note(format!("adapter {number} is {}", title(&adapter.get_info())))
        });
        device_error(listed.help("give an adapter's number, or part of its name"))
    })
}

/// Refuses an application's device that could not run even the engine's own shaders.
pub(super) fn check_shared(info: &AdapterInfo, limits: &Limits) -> Result<()> {
    let workgroup = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
    let lack = if !matches!(info.backend, Backend::Vulkan | Backend::Metal | Backend::Dx12) {
        "it is not on Vulkan, Metal or Direct3D 12".to_owned()
    } else if workgroup < WORKGROUP_SIZE || limits.max_compute_workgroups_per_dimension == 0 {
        format!("its limits allow no workgroup of {WORKGROUP_SIZE} threads")
    } else if max_arrays(limits) < 2 {
        "its limits allow fewer than 3 storage buffers in a shader".to_owned()
    } else {
        return Ok(());
    };
    let error = Diagnostic::error(format!("cannot use the GPU `{}`: {lack}", info.name));
    Err(device_error(error.help("request it from `wgpu::Backends::PRIMARY`, with `wgpu::Limits::default()` or more")))
}

fn title(info: &AdapterInfo) -> String {
    format!("{}, {:?}, {}", info.name, info.backend, format!("{} {}", info.driver, info.driver_info).trim())
}

pub(super) fn target(features: Features, limits: &Limits, self_test: &SelfTest) -> Target {
    let i64 = features.contains(Features::SHADER_INT64);
    Target {
        i64,
        f64: i64 && features.contains(Features::SHADER_F64),
        f32_atomics: features.contains(Features::SHADER_FLOAT32_ATOMIC),
        i64_atomics: i64 && features.contains(Features::SHADER_INT64_ATOMIC_ALL_OPS),
        subgroups: self_test.passes(Check::Subgroups),
        cuts_loops: !self_test.passes(Check::LongLoops),
        splits_f32_fma: !self_test.passes(Check::F32Fma),
        splits_f64_fma: !self_test.passes(Check::F64Fma),
        estimates_f64_division: !self_test.passes(Check::F64Division),
        assumes_no_nan: !self_test.passes(Check::NanComparisons),
        arrays: max_arrays(limits),
    }
}

/// The arrays that one kernel may have: the status buffer takes a binding too.
fn max_arrays(limits: &Limits) -> usize {
    let storage = limits.max_storage_buffers_per_shader_stage;
    storage.min(limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1)).saturating_sub(1)
        as usize
}

/// wgpu binds less than 2 GiB on Vulkan and Direct3D, whose compilers count bytes in an `i32`. Metal gets the same
/// limit, so that a scene's arrays fit on all three.
pub(super) fn max_array_size(limits: &Limits) -> u64 {
    limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(i32::MAX as u64) / 16 * 16
}

/// `offered` are the adapter's own features, if those are known.
pub(super) fn describe(info: &AdapterInfo, offered: Option<Features>, target: Target, limits: &Limits) -> String {
    let has_fxc = offered.is_some_and(|offered| uses_fxc(info.backend, offered));
    let compiler = if has_fxc { ", with FXC for want of DXC" } else { "" };
    let optional = [
        (target.f64, "f64"),
        (target.i64, "i64"),
        (target.f32_atomics, "f32 atomics"),
        (target.i64_atomics, "64-bit atomics"),
        (target.subgroups, "subgroups"),
    ];
    let optional = optional.map(|(offered, name)| format!("{}{name}", if offered { "" } else { "no " })).join(", ");
    let (arrays, mebibytes) = (max_arrays(limits), max_array_size(limits).div_ceil(1 << 20));
    format!(
        "{} ({}{compiler}): {optional}; {arrays} arrays a kernel, of up to {mebibytes} MiB",
        title(info),
        kind(info).1
    )
}
