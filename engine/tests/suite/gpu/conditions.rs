//! Conditions stay on the device. The host records ahead of them, and nothing that it should not have recorded shows.

use weft::{Device, Simulation};

use super::{baseline_gpu, build, outcome};

/// `u` counts the launches of `tick`, so a condition on it is known to the GPU alone.
const CLOCK: &str = "
entities.clock.u = { type = 'i32', shape = [1] }
entities.clock.a = { type = 'i32', shape = [200] }
entities.clock.b = { type = 'i32', shape = [200] }
params = { n = { type = 'i32', value = 0 }, wide = { type = 'i64', value = 0 }, time = 0.0 }
source = '''
#[kernel] fn tick(u: &mut Array<i32>) { u[tid()] += 1; }
#[kernel] fn follow(b: &mut Array<i32>, a: &Array<i32>, by: i32) { b[tid()] = a[(tid() + 1) % a.len()] + by; }
#[kernel] fn speak(u: &Array<i32>) { println!(\"kernel at {}\", u[tid()]); }
#[kernel] fn stay_below(u: &Array<i32>, limit: i32) { assert!(u[tid()] < limit); }
";

fn scene(procedures: &str, rest: &str) -> String {
    format!("{CLOCK}{procedures}\n'''\n{rest}")
}

/// Runs that many steps, and gives the submissions that they took.
fn submissions(simulation: &mut Simulation, steps: u64) -> u64 {
    let before = simulation.traffic();
    simulation.step(steps).unwrap();
    (simulation.traffic() - before).submissions
}

#[track_caller]
fn assert_values(simulation: &mut Simulation, expected: &[(&str, &str)]) {
    for &(name, value) in expected {
        let found = match name {
            "u" | "a" | "b" => simulation.read::<i32>(name).unwrap()[0].to_string(),
            _ => simulation.eval(name).unwrap().to_string(),
        };
        assert_eq!(found, value, "`{name}`");
    }
}

#[test]
fn a_loop_ends_at_its_own_iteration_with_its_swaps_and_the_hosts_values() {
    let Some(device) = baseline_gpu() else { return };
    for (test, count) in [("until = 'u[0] >= 101'", 101), ("while = 'u[0] < 102'", 102)] {
        let step = format!(
            "step = [{{ repeat = 5000, {test}, do = [
                {{ kernel = 'tick' }},
                {{ kernel = 'follow', args = {{ by = 1 }} }},
                {{ swap = ['a', 'b'] }},
                {{ set = 'time', to = 'time + 0.5' }},
                {{ set = 'wide', to = 'wide + 2' }},
            ] }}]"
        );
        let mut simulation = build(&device, &scene("", &step));
        assert!(submissions(&mut simulation, 1) <= 12);
        let [a, b, time, wide] = [count, count - 1, count, 2 * count].map(|value| value.to_string());
        assert_values(&mut simulation, &[("a", &a), ("b", &b), ("(2.0 * time) as i64", &time), ("wide", &wide)]);
    }
}

#[test]
fn a_loop_that_repeats_its_length_takes_one_wait() {
    let Some(device) = baseline_gpu() else { return };
    let step = "step = [{ repeat = 100, until = 'u[0] % 30 == 0', do = [{ kernel = 'tick' }] }]";
    let mut simulation = build(&device, &scene("", step));
    simulation.step(1).unwrap();
    assert_eq!(submissions(&mut simulation, 5), 5);
    assert_values(&mut simulation, &[("u", "180")]);
}

#[test]
fn a_run_stops_at_its_own_step() {
    let Some(device) = baseline_gpu() else { return };
    let step = "step = [{ kernel = 'tick' }, { kernel = 'follow', args = { by = 'step' } }, { swap = ['a', 'b'] }]";
    let mut simulation = build(&device, &scene("", step));
    simulation.stop_when("u[0] >= 101");
    assert!(submissions(&mut simulation, 1000) <= 12);
    assert_eq!(simulation.steps(), 101);
    assert_values(&mut simulation, &[("u", "101"), ("a", "5050"), ("b", "4950")]);
}

#[test]
fn an_if_that_changes_all_the_time_is_left_to_the_device() {
    let Some(device) = baseline_gpu() else { return };
    let procedure = "#[procedure] fn choose(u: &Array<i32>, a: &mut Array<i32>, b: &mut Array<i32>, n: &mut i32) {
        if u[0] * u[0] % 7 < 2 {
            follow(b, a, 1);
            swap(a, b);
            if u[0] % 2 == 0 { *n = 5; }
        } else {
            *n += 1;
        }
    }";
    let step = "step = [{ kernel = 'tick' }, { call = 'choose' }, { swap = ['a', 'b'], if = 'u[0] % 5 == 0' }]";
    let mut simulation = build(&device, &scene(procedure, step));
    simulation.step(20).unwrap();
    assert_eq!(submissions(&mut simulation, 20), 1);
    let [mut a, mut b, mut n] = [0; 3];
    for u in 1..=40 {
        if u * u % 7 < 2 {
            (a, b) = (a + 1, a);
            n = if u % 2 == 0 { 5 } else { n };
        } else {
            n += 1;
        }
        if u % 5 == 0 {
            (a, b) = (b, a);
        }
    }
    assert_values(&mut simulation, &[("a", &a.to_string()), ("b", &b.to_string()), ("n", &n.to_string())]);
}

#[test]
fn a_procedure_breaks_at_its_own_iteration_and_meets_no_fault_beyond_it() {
    let Some(device) = baseline_gpu() else { return };
    let procedure = "#[procedure] fn count(u: &mut Array<i32>, n: &mut i32) {
        for k in 0..5000 {
            tick(u);
            if u[0] >= 101 { break; }
            stay_below(u, 101);
            *n += 1 + 100 / (100 - k) / 1000;
        }
    }";
    let mut simulation = build(&device, &scene(procedure, "step = [{ call = 'count' }]"));
    assert!(submissions(&mut simulation, 1) <= 12);
    assert_values(&mut simulation, &[("u", "101"), ("n", "100")]);
}

#[test]
fn what_is_printed_and_what_faults_are_as_on_the_host() {
    let Some(device) = baseline_gpu() else { return };
    let repeat = |options: &str, entry: &str| {
        format!("steps = 2\nstep = [{{ {options}, do = [{{ kernel = 'tick' }}, {entry}] }}, {{ print = 'u' }}]")
    };
    let until = "repeat = 500, until = 'u[0] >= 101'";
    let cases = [
        (repeat(until, "{ print = 'u', if = 'u[0] % 30 == 0' }"), 5, ""),
        (repeat(until, "{ kernel = 'speak' }"), 104, ""),
        (repeat(until, "{ kernel = 'stay_below', args = { limit = 70 } }"), 0, "`assert!` failed"),
        (repeat("repeat = 100, until = 'u[0] >= 101'", ""), 0, "ran out of its 100 passes"),
        (repeat("repeat = 102, while = 'u[0] < 102'", ""), 2, ""),
    ];
    for (step, lines, message) in cases {
        let told = |device: &Device| {
            let (printed, error) = outcome(device, &scene("", &step));
            (printed, error.map(|error| error.to_string()).unwrap_or_default())
        };
        let (printed, error) = told(&device);
        assert_eq!(printed.lines().count(), lines, "{step}\n{error}");
        assert!(error.contains(message) && error.is_empty() == message.is_empty(), "{step}\n{error}");
        assert_eq!((printed, error), told(&Device::portable()));
    }
}

#[test]
fn a_reduction_of_an_iteration_too_many_stores_nothing() {
    let Some(device) = baseline_gpu() else { return };
    let step = "step = [{ repeat = 500, until = 'u[0] >= 101', do = [
        { kernel = 'tick' },
        { set = 'n', to = 'max(a)' },
        { kernel = 'follow', args = { by = 1 } },
        { swap = ['a', 'b'] },
    ] }]";
    let mut simulation = build(&device, &scene("", step));
    simulation.step(1).unwrap();
    assert_values(&mut simulation, &[("n", "100"), ("a", "101")]);
}

#[test]
fn conjugate_gradients_wait_far_less_often_than_they_iterate() {
    let Some(device) = baseline_gpu() else { return };
    let scene = "
        source = '''
        #[kernel] fn bend(out: &mut Array<f32>, x: &Array<f32>) {
            let i = tid();
            out[i] = 2.0 * x[i] - (if i > 0 { x[i - 1] } else { 0.0 }) - (if i + 1 < x.len() { x[i + 1] } else { 0.0 });
        }
        #[procedure] fn a(x: &Array<f32>) -> Array<f32> { let mut out = zeros_like(x); bend(&mut out, x); out }'''
        entities.rod = { load = { type = 'f32', shape = [199], fill = 2.0 }, x = { type = 'f32', like = 'load' } }
        step = [{ set = 'x', to = 'solve(a, load, tolerance = 1e-2)' }]";
    let mut simulation = build(&device, scene);
    let first = submissions(&mut simulation, 1);
    assert!(simulation.solver_iterations() >= 90 && first <= 30, "{first}");
    let second = submissions(&mut simulation, 1);
    assert!(second <= 15, "{second}");
    // The solution is `i * (200 - i)`, counted from 1.
    assert!((simulation.read::<f32>("x").unwrap()[99] - 1e4).abs() < 10.0);
}
