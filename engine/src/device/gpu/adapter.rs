//! Finding adapters, and what each can do.

use std::sync::LazyLock;

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl::Target;
use wgpu::{Adapter, AdapterInfo, Backends, DeviceType, Features, Limits};

use super::{Context, device_error};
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
    adapters.sort_by_key(|adapter| kind(&adapter.get_info()).0);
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

/// One line for each adapter, in the order of their numbers.
pub(crate) fn describe_adapters() -> Vec<String> {
    ADAPTERS.iter().map(|adapter| describe(&adapter.get_info(), adapter.features(), &adapter.limits())).collect()
}

/// Opens the adapter with that number, or the first whose name, driver or API holds that text, or else the best.
pub(crate) fn open(choice: Option<&str>) -> Result<Context> {
    let Some(best) = ADAPTERS.first() else {
        let help =
            "install a Vulkan, Metal or Direct3D 12 driver (Mesa's lavapipe needs no GPU), or use the device `cpu`";
        return Err(device_error(Diagnostic::error("there is no GPU adapter").help(help)));
    };
    let Some(choice) = choice else { return Context::open(best.clone(), false) };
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
    .and_then(|adapter| Context::open(adapter.clone(), false))
}

fn title(info: &AdapterInfo) -> String {
    format!("{}, {:?}, {}", info.name, info.backend, format!("{} {}", info.driver, info.driver_info).trim())
}

pub(super) fn target(info: &AdapterInfo, features: Features, limits: &Limits) -> Target {
    let (i64, is_llvmpipe) = (features.contains(Features::SHADER_INT64), info.name.contains("llvmpipe"));
    Target {
        i64,
        f64: i64 && features.contains(Features::SHADER_F64),
        f32_atomics: features.contains(Features::SHADER_FLOAT32_ATOMIC),
        i64_atomics: i64 && features.contains(Features::SHADER_INT64_ATOMIC_ALL_OPS),
        subgroups: features.contains(Features::SUBGROUP),
        cuts_loops: is_llvmpipe,
        splits_fma: info.device_type == DeviceType::Cpu || info.backend == wgpu::Backend::Dx12,
        arrays: max_arrays(limits),
    }
}

/// The arrays that one kernel may have: the status buffer takes a binding too.
fn max_arrays(limits: &Limits) -> usize {
    let storage = limits.max_storage_buffers_per_shader_stage;
    storage.min(limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1)).saturating_sub(1)
        as usize
}

/// Shaders count an array's bytes in 32 bits.
pub(super) fn max_array_size(limits: &Limits) -> u64 {
    limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u64::from(u32::MAX)) / 16 * 16
}

pub(super) fn describe(info: &AdapterInfo, features: Features, limits: &Limits) -> String {
    let target = target(info, features, limits);
    let optional = [
        (target.f64, "f64"),
        (target.i64, "i64"),
        (target.f32_atomics, "f32 atomics"),
        (target.i64_atomics, "64-bit atomics"),
        (target.subgroups, "subgroups"),
    ];
    let optional = optional.map(|(offered, name)| format!("{}{name}", if offered { "" } else { "no " })).join(", ");
    let (arrays, mebibytes) = (max_arrays(limits), max_array_size(limits).div_ceil(1 << 20));
    format!("{} ({}): {optional}; {arrays} arrays a kernel, of up to {mebibytes} MiB", title(info), kind(info).1)
}
