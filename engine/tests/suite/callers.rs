//! Calls from the threads of an application's own pools.

use std::cell::Cell;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use bevy_tasks::{ComputeTaskPool, TaskPoolBuilder};
use rayon::prelude::*;
use weft::bevy_ecs::prelude::*;
use weft::glam::Vec3;
use weft::{Array, Device, Kernel, Kernels, Op, Simulation, Spatial, Stage};

use crate::allocations;
use crate::support::skip;

const KERNELS: &str = "
    #[kernel]
    fn count(a: &mut Array<i32>) { a[tid()] += 1; }

    #[kernel]
    fn scatter(a: &mut Array<i32>) { let i = a.len() - 1 - tid(); a[i] = a[i] * 10 + 1; }

    #[kernel]
    fn shout(a: &Array<i32>) { println!(\"{}\", a[tid()]); }

    #[kernel]
    fn multiply_add(a: &mut Array<f32>, b: f32, c: f32) { a[tid()] = a[tid()] * b + c; }

    #[kernel]
    fn look(a: &mut Array<i32>, grid: &HashGrid) { a[tid()] += 1; }
";

/// Fails instead of hanging, if `work` never ends.
fn with_watchdog(work: impl FnOnce() + Send + 'static) {
    let (alive, ended) = channel::<()>();
    let worker = std::thread::spawn(move || {
        let _alive = alive;
        work();
    });
    assert_eq!(ended.recv_timeout(Duration::from_secs(120)), Err(RecvTimeoutError::Disconnected), "it hangs");
    worker.join().unwrap();
}

fn kernel(name: &str, device: &Device) -> Kernel {
    Kernels::parse("callers.rs", KERNELS).unwrap().kernel(name, device).unwrap()
}

fn simulation(device: Device) -> Simulation {
    Simulation::new(&device.with_threads(2).unwrap(), &Kernels::parse("callers.rs", KERNELS).unwrap())
}

/// Steps it under a lock, once from each of that many jobs of a rayon pool.
fn step_from_rayon(simulation: Simulation, jobs: i32) {
    thread_local!(static IS_STEPPING: Cell<bool> = const { Cell::new(false) });
    with_watchdog(move || {
        let simulation = Mutex::new(simulation);
        let step = |_| {
            assert!(!IS_STEPPING.replace(true), "a thread took up another job while it held the lock");
            simulation.lock().unwrap().step(1).unwrap();
            IS_STEPPING.set(false);
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        pool.install(|| (0..jobs).into_par_iter().for_each(step));
        assert!(simulation.lock().unwrap().read::<i32>("a").unwrap().iter().all(|&count| count == jobs));
    });
}

#[test]
fn jobs_of_a_rayon_pool_step_one_simulation_under_a_lock() {
    let mut counting = simulation(Device::cpu());
    counting.insert("cells", "a", Array::<i32>::zeros([1 << 18]).unwrap()).unwrap();
    counting.add(Stage::Step, Op::kernel("count"));
    step_from_rayon(counting, 64);
}

#[test]
fn jobs_of_a_rayon_pool_rebuild_a_grid_under_a_lock() {
    let mut moving = simulation(Device::portable());
    let points: Vec<Vec3> = (0..10_000).map(|index| Vec3::X * index as f32).collect();
    moving.insert("cells", "a", Array::<i32>::zeros([1]).unwrap()).unwrap();
    moving.insert("cells", "points", Array::from_slice(&points).unwrap()).unwrap();
    moving.attach("cells", "grid", Spatial::hash_grid("points", 1.0)).unwrap();
    moving.add(Stage::Step, Op::set("points", "points + 1.0"));
    moving.add(Stage::Step, Op::kernel("look").over("a"));
    step_from_rayon(moving, 8);
}

#[test]
fn a_system_steps_groups_side_by_side_while_no_compute_thread_is_free() {
    with_watchdog(|| {
        // A deterministic scatter keeps to one thread, so the two entities run side by side.
        let mut pair = simulation(Device::portable().with_deterministic(true));
        for entity in ["left", "right"] {
            pair.insert(entity, "a", Array::<i32>::zeros([1 << 20]).unwrap()).unwrap();
            pair.add(Stage::Step, Op::kernel("scatter").on(entity));
        }

        let pool = ComputeTaskPool::get_or_init(|| TaskPoolBuilder::new().num_threads(2).build());
        let everyone = Arc::new(Barrier::new(pool.thread_num() + 1));
        for everyone in std::iter::repeat_n(everyone.clone(), pool.thread_num()) {
            // It holds its thread from the first meeting to the second.
            pool.spawn(async move { (0..2).for_each(|_| _ = everyone.wait()) }).detach();
        }
        everyone.wait();
        let mut world = World::new();
        world.insert_resource(pair);
        let step = world.register_system(|mut pair: ResMut<Simulation>| pair.step(1).unwrap());
        let steps = world.run_system(step);
        everyone.wait();

        assert_eq!(steps.unwrap(), 1);
        for name in ["left.a", "right.a"] {
            assert!(world.resource::<Simulation>().read::<i32>(name).unwrap().iter().all(|&digits| digits == 1));
        }
    });
}

#[test]
fn clones_of_a_kernel_launch_from_many_threads_at_once() {
    let count = kernel("count", &Device::cpu().with_threads(2).unwrap());
    with_watchdog(move || {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        let launch = |job: i32| {
            let mut counts = vec![job; 50_000];
            count.clone().launch(&mut counts).unwrap();
            assert!(counts.iter().all(|&count| count == job + 1));
        };
        pool.install(|| (0..32).into_par_iter().for_each(launch));
    });
}

#[test]
fn a_clone_of_a_kernel_compiles_nothing_again() {
    let mut original = kernel("count", &Device::portable());
    let mut early_clone = original.clone();
    let mut counts = vec![0; 3];
    let mut allocations = |kernel: &mut Kernel| allocations::during(|| kernel.launch(&mut counts).unwrap());
    let first = allocations(&mut original);
    let steady = allocations(&mut original);
    assert!(steady < first);
    assert_eq!(allocations(&mut early_clone), steady);
    assert_eq!(allocations::during(|| drop(original.clone())), 0);
    assert_eq!(counts, [3; 3]);
}

#[test]
fn each_clone_prints_to_its_own_sink() {
    let mut first = kernel("shout", &Device::portable());
    let mut second = first.clone();
    let printed = [&mut first, &mut second].map(|kernel| {
        let (sender, receiver) = channel();
        kernel.on_print(move |text| sender.send(text.to_owned()).unwrap());
        receiver
    });
    first.launch(&vec![1, 2]).unwrap();
    second.launch(&vec![3]).unwrap();
    first.clone().launch(&vec![4]).unwrap();
    assert_eq!(printed.map(|receiver| receiver.try_iter().collect::<String>()), ["1\n2\n4\n", "3\n"]);
}

#[test]
fn a_direct_launch_takes_fast_math() {
    let device = Device::cpu();
    #[cfg(target_arch = "x86_64")]
    let can_fuse = is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    let can_fuse = true;
    if device.backend() != "llvm" || !can_fuse {
        return skip("a fused multiply-add, which needs LLVM and a processor that has one");
    }
    let mut multiply_add = kernel("multiply_add", &device);
    let x = 1.0 + f32::EPSILON;
    for (fast_math, expected) in [(false, 0.0), (true, x.mul_add(x, -(x * x))), (false, 0.0)] {
        let mut values = vec![x; 64];
        multiply_add.set_fast_math(fast_math);
        multiply_add.launch((&mut values, x, -(x * x))).unwrap();
        assert_eq!(values, [expected; 64]);
    }
}
