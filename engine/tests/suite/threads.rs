//! What the language promises about threads: the same bytes on every run, and with any number of threads on request.

use weft::{Array, Device, Kernels, Op, Simulation};

const THREADS: i32 = 200_000;

const KERNELS: &str = "
fn amount(i: i32) -> f32 { 1.0 / (1 + i % 977) as f32 }

#[kernel]
fn sums(cells: &mut Array<f32>) { cells[tid() * 31 % cells.len()] += amount(tid()); }

#[kernel]
fn races(cells: &mut Array<f32>) {
    let cell = tid() * 31 % cells.len();
    cells[cell] = cells[(cell + 1) % cells.len()] * 0.5 + amount(tid());
    cells.atomic_add(0, amount(tid()));
}

#[kernel]
fn counts(cells: &mut Array<f32>) { cells[tid() * 97 % cells.len()] += 1.0; }
";

fn run(device: &Device, kernel: &str, cells: usize) -> Vec<f32> {
    let mut simulation = Simulation::new(device, &Kernels::parse("threads.rs", KERNELS).unwrap());
    simulation.insert("grid", "cells", Array::<f32>::zeros([cells]).unwrap()).unwrap();
    simulation.run(Op::kernel(kernel).over(format!("[{THREADS}]"))).unwrap();
    simulation.read::<f32>("cells").unwrap().to_vec()
}

fn with_each_thread_count(device: &Device) -> [Device; 4] {
    [1, 2, 3, 8].map(|threads| device.clone().with_threads(threads).unwrap())
}

#[test]
fn scattered_sums_repeat_bit_for_bit() {
    let mut exact = vec![0.0; 1000];
    (0..THREADS).for_each(|i| exact[i as usize * 31 % 1000] += 1.0 / f64::from(1 + i % 977));
    for device in [Device::cpu(), Device::portable()].iter().flat_map(with_each_thread_count) {
        let first = run(&device, "sums", 1000);
        assert!(first.iter().zip(&exact).all(|(&found, exact)| (f64::from(found) / exact - 1.0).abs() < 1e-5));
        assert!((0..3).all(|_| run(&device, "sums", 1000) == first), "on {}", device.description());
    }
}

#[test]
fn a_deterministic_device_gives_the_same_bytes_with_any_thread_count() {
    for device in [Device::cpu(), Device::portable()] {
        for kernel in ["sums", "races"] {
            let results = with_each_thread_count(&device.clone().with_deterministic(true))
                .map(|device| run(&device, kernel, 1000));
            assert!(results.iter().all(|result| *result == results[0]), "`{kernel}` on {}", device.name());
        }
    }
}

#[test]
fn sixty_four_threads_lose_nothing_in_a_large_grid() {
    let cells = run(&Device::cpu().with_threads(64).unwrap(), "counts", 256 * 256 * 256);
    let mut exact = vec![0.0; cells.len()];
    (0..THREADS as usize).for_each(|i| exact[i * 97 % cells.len()] += 1.0);
    assert!(cells == exact);
}
