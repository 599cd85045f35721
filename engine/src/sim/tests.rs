//! Tests that need internal access: which systems run at the same time.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::{Array, Device, ErrorKind, Kernels, Op, Simulation, Stage};

/// A deterministic scatter cannot be spread over threads, so each launch is heavy and runs on one.
const KERNELS: &str = r#"
    #[kernel]
    fn stir(a: &mut Array<i32>, digit: i32) {
        let i = tid();
        a[a.len() - 1 - i] = a[a.len() - 1 - i] * 10 + digit;
        assert!(digit >= 0, "digit {digit}");
        if i == 0 { println!("{digit}"); }
    }
"#;

fn simulation(launches: &[(&str, i32)]) -> (Simulation, Arc<Mutex<String>>) {
    let device = Device::portable().with_threads(2).unwrap().with_deterministic(true);
    let mut simulation = Simulation::new(&device, &Kernels::parse("stir.rs", KERNELS).unwrap());
    for entity in ["left", "right"] {
        simulation.insert(entity, "a", Array::<i32>::zeros([1 << 20]).unwrap()).unwrap();
    }
    for &(entity, digit) in launches {
        simulation.add(Stage::Step, Op::kernel("stir").on(entity).arg("digit", digit));
    }
    let printed = Arc::new(Mutex::new(String::new()));
    let sink = printed.clone();
    simulation.on_print(move |text| sink.lock().unwrap().push_str(text));
    simulation.setup().unwrap();
    (simulation, printed)
}

/// Blocks the system `waiter` at its start until the later system `awaited` has started, which can happen only if the
/// two run at the same time. Returns the order in which the systems proceeded.
fn hold(simulation: &Simulation, waiter: usize, awaited: usize) -> Arc<(Mutex<Vec<usize>>, Condvar)> {
    let started = Arc::new((Mutex::new(Vec::new()), Condvar::new()));
    let shared = started.clone();
    let hook = move |system| {
        let (started, changed) = &*shared;
        let is_held = |started: &mut Vec<usize>| system == waiter && !started.contains(&awaited);
        // The limit only turns a deadlock into a failure.
        let (mut started, wait) =
            changed.wait_timeout_while(started.lock().unwrap(), Duration::from_secs(60), is_held).unwrap();
        assert!(!wait.timed_out(), "system {awaited} did not start while system {waiter} ran");
        started.push(system);
        changed.notify_all();
    };
    simulation.stages[Stage::Step as usize].compiled.as_ref().unwrap().systems.observe(hook);
    started
}

#[test]
fn independent_systems_overlap_and_conflicting_ones_keep_their_order() {
    let (mut simulation, printed) = simulation(&[("left", 1), ("left", 2), ("right", 3), ("right", 4)]);
    let started = hold(&simulation, 0, 3);
    simulation.step(1).unwrap();

    // While the first is held, the second must wait for it, and the other entity's two are free. The last counts the step.
    assert_eq!(*started.0.lock().unwrap(), [2, 3, 0, 1, 4]);
    assert!(simulation.read::<i32>("left.a").unwrap().iter().all(|&digits| digits == 12));
    assert!(simulation.read::<i32>("right.a").unwrap().iter().all(|&digits| digits == 34));
    assert_eq!(*printed.lock().unwrap(), "1\n2\n3\n4\n");
}

#[test]
fn the_fault_and_the_output_are_those_of_program_order() {
    let (mut simulation, printed) = simulation(&[("left", -1), ("right", 5), ("right", -2)]);
    hold(&simulation, 0, 2);
    let error = simulation.step(1).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fault);
    assert!(error.to_string().contains("digit -1"), "{error}");
    assert_eq!((simulation.steps(), printed.lock().unwrap().as_str()), (0, ""));
}
