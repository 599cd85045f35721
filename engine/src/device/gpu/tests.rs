//! Tests of GPU failures that need internal access to provoke.

use std::io::Write;

use crate::{Array, Device, ErrorKind, Kernels, Op, Simulation, Stage};

fn skip(reason: impl std::fmt::Display) {
    assert!(std::env::var_os("WEFT_REQUIRE_ALL").is_none_or(|value| value != "1"), "{reason}");
    std::io::stderr().write_all(format!("skipped: a test of GPU failures, because: {reason}\n").as_bytes()).unwrap();
}

/// A separate device, since a test may destroy it.
pub(super) fn doomed_gpu() -> Option<Device> {
    Device::gpu().map_err(skip).ok()
}

#[test]
fn a_lost_device_is_an_error_and_gives_no_stale_array() {
    let Some(device) = doomed_gpu() else { return };
    let kernels = Kernels::parse("count.rs", "#[kernel] fn count(n: &mut Array<i32>) { n[tid()] += 1; }").unwrap();
    let mut simulation = Simulation::new(&device, &kernels);
    simulation.insert("data", "n", Array::<i32>::zeros([5]).unwrap()).unwrap();
    simulation.add(Stage::Step, Op::kernel("count"));
    simulation.step(2).unwrap();
    device.gpu.as_ref().unwrap().context().device.destroy();
    for _ in 0..2 {
        assert_eq!(simulation.read::<i32>("n").unwrap_err().kind(), ErrorKind::Device);
    }
    let error = simulation.step(1).unwrap_err();
    assert!(error.kind() == ErrorKind::Device && error.to_string().contains("the GPU was lost"), "{error}");
}

#[test]
fn work_that_a_driver_drops_in_silence_is_an_error_and_gives_no_stale_array() {
    let Some(device) = doomed_gpu() else { return };
    let kernels = Kernels::parse("count.rs", "#[kernel] fn count(n: &mut Array<i32>) { n[tid()] += 1; }").unwrap();
    // The 600 launches take two submissions, and reading the array back takes a third. There is no submission 0.
    for dropped in [0, 1, 2, 3] {
        super::state::DROPPED_SUBMISSION.set(dropped);
        let mut simulation = Simulation::new(&device, &kernels);
        simulation.insert("data", "n", Array::<i32>::zeros([5]).unwrap()).unwrap();
        simulation.add(Stage::Step, Op::kernel("count"));
        let stepped = simulation.step(600);
        let read = simulation.read::<i32>("n").map(|n| n[0]);
        if dropped == 0 {
            assert_eq!(read.unwrap(), 600);
            continue;
        }
        assert_eq!(stepped.is_ok(), dropped == 3);
        let error = read.unwrap_err();
        assert!(error.kind() == ErrorKind::Device && error.to_string().contains("dropped work"), "{error}");
    }
}

/// Lavapipe crashes when its own allocation fails, so this makes wgpu refuse instead, by setting the smallest budget
/// that lets the device open.
#[test]
fn running_out_of_memory_is_an_error() {
    let Some(_) = doomed_gpu() else { return };
    let with_budget = |percent| {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.memory_budget_thresholds.for_resource_creation = Some(percent);
        let adapter = pollster::block_on(wgpu::Instance::new(descriptor).request_adapter(&Default::default()));
        super::Context::open(adapter.unwrap(), false).ok()
    };
    let context = (1..=100).find_map(with_budget).unwrap();
    let mut held = Vec::new();
    // Lavapipe counts the whole machine's memory, but only pages that have been written, which a new buffer's have not.
    let mut ballast = Vec::new();
    let error = (0..256).find_map(|count| {
        ballast.extend((count < 40).then(|| std::hint::black_box(vec![1_u8; 100_000_000])));
        context.buffer("the array `u`", 100_000_000, wgpu::BufferUsages::STORAGE).map(|buffer| held.push(buffer)).err()
    });
    let Some(error) = error else { return skip("the adapter reports no memory budget") };
    let message = error.to_string();
    assert!(
        error.kind() == ErrorKind::Device && message.contains("not enough memory to hold the array `u`"),
        "{error}"
    );
}

#[test]
fn direct3d_without_shader_model_6_is_known_to_use_fxc() {
    use wgpu::{Backend, Features};
    assert!(super::adapter::uses_fxc(Backend::Dx12, Features::TIMESTAMP_QUERY));
    assert!(!super::adapter::uses_fxc(Backend::Dx12, Features::SUBGROUP));
    assert!(!super::adapter::uses_fxc(Backend::Vulkan, Features::empty()));
}
