//! Threads that wait for each other.

use std::sync::{Arc, Mutex};

use weft::{Array, Device, ErrorKind, Kernels, Op, Result, Simulation};

use crate::support::{devices, gpu};

const THREADS: i32 = 3000;

/// Runs a body over `THREADS` threads, twice, since workers take a launch from the other end the second time. Gives
/// `total[0]`, and the warnings.
fn run(device: &Device, op: Op, body: &str) -> Result<(i32, String)> {
    let text = format!(
        "#[kernel] fn k(a: &mut Array<i32>, total: &mut Array<i32>) {{ let (i, n) = (tid(), a.len()); {body} }}"
    );
    let mut simulation = Simulation::new(device, &Kernels::parse("waiting.rs", &text)?);
    let warnings = Arc::new(Mutex::new(String::new()));
    let sink = warnings.clone();
    simulation.on_warning(move |text| sink.lock().unwrap().push_str(text));
    simulation.insert("all", "a", Array::<i32>::zeros([THREADS as usize])?)?;
    simulation.insert("all", "total", Array::<i32>::zeros([1])?)?;
    simulation.add(weft::Stage::Step, Op::set("a", 0));
    simulation.add(weft::Stage::Step, op);
    simulation.step(2)?;
    let total = simulation.read::<i32>("total")?[0];
    Ok((total, warnings.lock().unwrap().clone()))
}

const SPIN_LOCK: &str = "let before = total[0];
    while a.atomic_compare_exchange(0, 0, 1) != 0 {}
    total[0] = total[0].max(before) + 1;
    a.atomic_exchange(0, 0);";

#[test]
fn on_a_cpu_every_way_of_waiting_ends() {
    for body in [
        SPIN_LOCK,
        "let ticket = a.atomic_add(0, 1); while a.atomic_add(1, 0) != ticket {} total[0] = total[0] + 1; a[1] += 1;",
        "if i > 0 { while a[i - 1] == 0 {} } total[0] = total[0] + 1; a[i] = 1;",
        "if i < n - 1 { while a[i + 1] == 0 {} } total[0] = total[0] + 1; a[i] = 1;",
        "a[0] += 1; while a.atomic_add(0, 0) < n {} total[0] += a[0] / n;",
        "if i % 2 == 0 { while a.atomic_exchange(i, 0) == 0 {} total[0] += 2; } else { a[i - 1] = 1; }",
        "let mut k = i % 3; while a.atomic_exchange(k, 1) != 0 { k = (k + 1) % 3; } total[0] += 1; a[k] = 0;",
    ] {
        for device in [Device::cpu().with_threads(3).unwrap(), Device::portable()] {
            assert_eq!(run(&device, Op::kernel("k"), body).unwrap(), (2 * THREADS, String::new()), "{body}");
        }
    }
}

#[test]
fn a_lock_that_is_never_released_is_a_fault() {
    let error = run(&Device::cpu(), Op::kernel("k"), "while a.atomic_exchange(0, 1) != 0 {}").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fault);
    assert!(
        ["no thread will make", "thread 1", "atomic_exchange"].iter().all(|word| error.to_string().contains(word)),
        "{error}"
    );
}

#[test]
fn a_gpu_refuses_a_certain_wait_and_warns_of_a_possible_one() {
    let Some(gpu) = gpu() else { return };
    let error = run(&gpu, Op::kernel("k"), SPIN_LOCK).unwrap_err();
    assert!(error.kind() == ErrorKind::Device && error.to_string().contains("waits for another thread"), "{error}");
    assert_eq!(run(&gpu, Op::kernel("k").device("cpu"), SPIN_LOCK).unwrap(), (2 * THREADS, String::new()));

    let bounded = "for _ in 0..n { if a.atomic_exchange(i / 2, 1) == 0 { total[0] += 1; break; } }";
    let (total, warnings) = run(&gpu, Op::kernel("k"), bounded).unwrap();
    assert_eq!((total, warnings.matches("may wait for another thread").count()), (THREADS, 1));
}

#[test]
fn retries_and_probes_run_everywhere_without_a_word() {
    for body in [
        "loop { let old = total[0]; if total.atomic_compare_exchange(0, old, old + 1) == old { break; } }",
        "let mut slot = i / 4 * 4; while a.atomic_compare_exchange(slot, 0, 1) != 0 { slot += 1; } total[0] += 1;",
    ] {
        for device in devices() {
            assert_eq!(run(&device, Op::kernel("k"), body).unwrap(), (2 * THREADS, String::new()), "{body}");
        }
    }
}
