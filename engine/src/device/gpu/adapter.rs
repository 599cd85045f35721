//! The features and limits of a GPU adapter.

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl::{Target, WORKGROUP_SIZE};
use wgpu::{AdapterInfo, Backend, DeviceType, Features, Limits};

use super::device_error;
use super::verdicts::{Check, SelfTest};
use crate::error::Result;

/// The optional features that shaders use where they are offered.
pub(super) const USEFUL: Features = Features::SHADER_F64
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_FLOAT32_ATOMIC)
    .union(Features::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Features::SHADER_INT64_ATOMIC_MIN_MAX)
    .union(Features::SUBGROUP);

pub(super) fn kind(info: &AdapterInfo) -> (u8, &'static str) {
    match info.device_type {
        DeviceType::DiscreteGpu => (0, "discrete"),
        DeviceType::IntegratedGpu => (1, "integrated"),
        DeviceType::VirtualGpu => (2, "virtual"),
        DeviceType::Other => (3, "unknown kind"),
        DeviceType::Cpu => (4, "software, on the CPU"),
    }
}

/// Without `dxcompiler.dll`, wgpu silently compiles for Direct3D with the old FXC. FXC stops at Shader Model 5.1, so it
/// can be detected by every feature of Shader Model 6 being missing.
pub(super) fn uses_fxc(backend: Backend, features: Features) -> bool {
    backend == Backend::Dx12 && !features.intersects(Features::SUBGROUP | Features::SHADER_INT64 | Features::SHADER_F16)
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

pub(super) fn title(info: &AdapterInfo) -> String {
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

/// The most arrays that one kernel may have. The status buffer takes a binding too.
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

pub(super) fn max_record_size(limits: &Limits) -> usize {
    (limits.max_uniform_buffer_binding_size as usize).min(1 << 16)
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
    let arrays = max_arrays(limits);
    let mebibytes = max_array_size(limits).div_ceil(1 << 20);
    format!(
        "{} ({}{compiler}): {optional}; {arrays} arrays a kernel, of up to {mebibytes} MiB",
        title(info),
        kind(info).1
    )
}
