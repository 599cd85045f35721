//! A device around an application's own wgpu device.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use weft::wgpu::{self, Features, Limits};
use weft::{Array, Device, ErrorKind, Kernels, Op, Result, Simulation, Stage};

/// A wgpu device as an application would request it, unless there is no GPU.
fn request(required_features: Features, required_limits: Limits) -> Option<(wgpu::Device, wgpu::Queue)> {
    static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
        let plain = wgpu::InstanceDescriptor::new_without_display_handle();
        wgpu::Instance::new(wgpu::InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..plain })
    });
    crate::support::gpu()?;
    let adapter = pollster::block_on(INSTANCE.request_adapter(&Default::default())).unwrap();
    let required_features = required_features & adapter.features();
    let descriptor = wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
    Some(pollster::block_on(adapter.request_device(&descriptor)).unwrap())
}

fn kernels() -> Kernels {
    Kernels::parse("shift.rs", "#[kernel] fn shift<T>(x: &mut Array<T>, by: i32) { x[tid() + by] += x[tid()]; }")
        .unwrap()
}

#[test]
fn kernels_run_on_it_and_its_handlers_stay_the_applications() -> Result<()> {
    let Some((device, queue)) = request(Features::empty(), Limits::defaults()) else { return Ok(()) };
    let errors = Arc::new(AtomicUsize::new(0));
    let losses = Arc::new(AtomicUsize::new(0));
    let counter = errors.clone();
    device.on_uncaptured_error(Arc::new(move |_| _ = counter.fetch_add(1, Relaxed)));
    let counter = losses.clone();
    device.set_device_lost_callback(move |_, _| _ = counter.fetch_add(1, Relaxed));

    let gpu = Device::from_wgpu(&device, &queue)?;
    assert!(gpu.description().contains("self-test passes"), "{}", gpu.description());
    let mut shift = kernels().kernel("shift", &gpu)?;
    let mut x = vec![1.0_f32, 2.0];
    shift.launch((&mut x, 0))?;
    assert_eq!(x, [2.0, 4.0]);
    assert_eq!(shift.launch((&mut x, 5)).unwrap_err().kind(), ErrorKind::Fault);
    assert_eq!(shift.launch((&mut vec![1.0_f64], 0)).unwrap_err().kind(), ErrorKind::Device);
    assert_eq!(errors.load(Relaxed), 0);

    // The application's own mistake reaches its handler, and does not end weft's use of the device.
    let usage = wgpu::BufferUsages::empty();
    drop(device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: false }));
    assert_eq!(errors.load(Relaxed), 1);
    let mut x = vec![3.0_f32];
    shift.launch((&mut x, 0))?;
    assert_eq!(x, [6.0]);

    device.destroy();
    assert_eq!(shift.launch((&mut x, 0)).unwrap_err().kind(), ErrorKind::Device);
    _ = device.poll(wgpu::PollType::Poll);
    assert_eq!([errors.load(Relaxed), losses.load(Relaxed)], [1, 1]);
    Ok(())
}

#[test]
fn it_has_the_features_that_were_requested_and_can_do_without_them() -> Result<()> {
    let Some((device, queue)) = request(Features::SHADER_INT64, Limits::defaults()) else { return Ok(()) };
    let gpu = Device::from_wgpu(&device, &queue)?;
    assert_eq!(gpu.description().contains("no f64, i64"), device.features().contains(Features::SHADER_INT64));
    assert!(gpu.with_baseline_limits()?.description().contains("no f64, no i64"));
    Ok(())
}

#[test]
fn one_without_compute_shaders_is_refused() {
    let Some((device, queue)) = request(Features::empty(), Limits::downlevel_webgl2_defaults()) else { return };
    let error = Device::from_wgpu(&device, &queue).err().unwrap();
    assert!(error.kind() == ErrorKind::Device && error.to_string().contains("no workgroup of 128 threads"), "{error}");
}

/// The first `count` numbers of a buffer, as an application would fetch them.
fn copy_back(device: &wgpu::Device, queue: &wgpu::Queue, buffer: &wgpu::Buffer, count: u64) -> Vec<f32> {
    let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
    let size = 4 * count;
    let staging = device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, size);
    queue.submit([encoder.finish()]);
    staging.map_async(wgpu::MapMode::Read, .., |mapped| mapped.unwrap());
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..).unwrap())
}

#[test]
fn the_application_finds_an_array_in_its_buffer_after_swaps_writes_and_resizes() -> Result<()> {
    let Some((device, queue)) = request(Features::empty(), Limits::defaults()) else { return Ok(()) };
    let gpu = Device::from_wgpu(&device, &queue)?;
    let mut simulation = Simulation::new(&gpu, &kernels());
    assert!(simulation.device().shares_gpu_with(&gpu));
    assert!(!gpu.shares_gpu_with(&crate::support::gpu().unwrap()) && !gpu.shares_gpu_with(&Device::portable()));
    simulation.insert("data", "x", Array::from_slice(&[1.0_f32, 2.0])?)?;
    simulation.insert("data", "next", Array::<f32>::zeros([2])?)?;
    simulation.add(Stage::Step, Op::set("next", "x * 2.0"));
    simulation.add(Stage::Step, Op::swap("x", "next"));
    let x = |simulation: &Simulation, count| copy_back(&device, &queue, &simulation.wgpu_buffer("x").unwrap(), count);
    assert_eq!(x(&simulation, 2), [1.0, 2.0]);
    assert!(simulation.wgpu_buffer("x")?.usage().contains(wgpu::BufferUsages::VERTEX));

    simulation.setup()?;
    let before = simulation.traffic();
    for expected in [[2.0, 4.0], [4.0, 8.0], [8.0, 16.0]] {
        simulation.submit_steps(1)?;
        assert_eq!(x(&simulation, 2), expected);
    }
    let traffic = simulation.traffic() - before;
    // Only `next` moves, once.
    assert_eq!((traffic.waits, traffic.bytes_to_host, traffic.bytes_to_device), (0, 0, 8));

    simulation.write::<f32>("x")?[0] = -1.0;
    assert_eq!(x(&simulation, 2), [-1.0, 16.0]);
    simulation.insert("data", "x", Array::filled([9], 3.0_f32)?)?;
    assert_eq!(x(&simulation, 9), [3.0; 9]);

    simulation.insert("text", "words", Array::<String>::from_literal(["a"])?)?;
    assert_eq!(simulation.wgpu_buffer("words").unwrap_err().kind(), ErrorKind::StringUse);
    let mut on_host = Simulation::new(&Device::portable(), &kernels());
    on_host.insert("data", "x", Array::<f32>::zeros([2])?)?;
    assert!(on_host.wgpu_buffer("x").unwrap_err().to_string().contains("`portable` has no wgpu buffer"));
    Ok(())
}

#[test]
fn no_thread_submits_during_a_pause() -> Result<()> {
    let Some((device, queue)) = request(Features::empty(), Limits::defaults()) else { return Ok(()) };
    let gpu = Device::from_wgpu(&device, &queue)?;
    let mut shift = kernels().kernel("shift", &gpu)?;
    let mut launch = move || shift.launch((&mut vec![1.0_f32], 0));
    launch()?;
    let launcher = gpu.pause_submissions(|| {
        let launcher = std::thread::spawn(launch);
        std::thread::sleep(std::time::Duration::from_millis(100));
        assert!(!launcher.is_finished());
        launcher
    });
    launcher.join().unwrap()
}
