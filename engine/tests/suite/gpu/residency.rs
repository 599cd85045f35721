//! Arrays and values stay on the device, and move only when the other side needs them.

use weft::{Device, Listing, Result, Simulation, Traffic};

use super::{BENCHMARKS, benchmark, build, gpus, outcome, passes};
use crate::support::gpu;

fn traffic_of(simulation: &mut Simulation, work: impl FnOnce(&mut Simulation)) -> [u64; 3] {
    let before = simulation.traffic();
    work(simulation);
    let Traffic { submissions, bytes_to_device, bytes_to_host, .. } = simulation.traffic() - before;
    [submissions, bytes_to_device, bytes_to_host]
}

/// The submissions, and the bytes each way, of ten steps after the first two.
fn steady(simulation: &mut Simulation) -> [u64; 3] {
    simulation.step(2).unwrap();
    let compile_time = simulation.compile_time();
    let traffic = traffic_of(simulation, |simulation| assert_eq!(simulation.step(10).unwrap(), 10));
    assert_eq!(simulation.compile_time(), compile_time, "a steady step compiles nothing");
    traffic
}

#[test]
fn steady_steps_of_each_benchmark_are_one_submission_and_move_nothing() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    for name in BENCHMARKS {
        assert_eq!(steady(&mut benchmark(name, &device)?), [1, 0, 0], "{name}");
    }
    Ok(())
}

const DECAY: &str = "
source = '#[kernel] fn decay(u: &mut Array<f32>, dt: f32) { u[tid()] -= u[tid()] * u[tid()] * dt; }'
params = { dt = 0.0, time = 0.0, previous = 0.0 }
entities.rod.u = { type = 'f32', shape = [5000], fill = 1.0 }
step = [
    { set = 'previous', to = 'dt' },
    { set = 'dt', to = '0.5 / max(u)' },
    { kernel = 'decay' },
    { set = 'time', to = 'time + dt' },
]";

#[test]
fn an_adaptive_time_step_costs_no_read_back_where_the_adapter_can_hold_it() {
    for device in gpus() {
        let typed = DECAY.replace("= 0.0", "= { type = 'f32', value = 0.0 }");
        for (scene, can_hold) in [(DECAY, !device.description().contains("no f64")), (&typed, true)] {
            let mut simulation = build(&device, scene);
            assert_eq!(steady(&mut simulation) == [1, 0, 0], can_hold);
            // Each step halves `u` and so doubles `dt`.
            let found = simulation.eval("[time as f32, previous as f32, u[17]]").unwrap();
            assert_eq!(found.to_string(), format!("[2047.5, 512, {}]", 0.5_f32.powi(12)));
        }
    }
}

#[test]
fn an_array_moves_once_when_the_other_side_needs_it() {
    let Some(device) = gpu() else { return };
    let mut simulation = build(&device, DECAY);
    simulation.step(2).unwrap();
    let read = |simulation: &mut Simulation| assert_eq!(simulation.read::<f32>("u").unwrap()[9], 0.25);
    assert_eq!(traffic_of(&mut simulation, read), [1, 0, 20_000]);
    assert_eq!(traffic_of(&mut simulation, read), [0, 0, 0]);
    simulation.write::<f32>("u").unwrap()[9] = 4.0;
    assert_eq!(traffic_of(&mut simulation, |simulation| _ = simulation.step(1).unwrap()), [1, 20_000, 0]);
    assert_eq!(simulation.read::<f32>("u").unwrap()[9], 2.0);
}

#[test]
fn reductions_use_workgroup_trees_and_subgroups_where_offered() {
    let scene = "source = '''#[kernel] fn ramp(x: &mut Array2<f32>, n: &mut Array2<IVec2>) {
            let (i, j) = tid2();
            x[[i, j]] = ((i + j) % 5) as f32;
            n[[i, j]] = IVec2::new(j - 4000, i);
        }'''
        entities.data = { x = { type = 'f32', shape = [3, 9000] }, n = { type = 'IVec2', like = 'x' } }
        step = [{ kernel = 'ramp' }]
        check = [
            { value = 'sum(x)', equals = 54000 },
            { value = 'inner(x, x, axis = 1)', equals = [54000, 54000, 54000] },
            { value = 'sum(n)', equals = [13486500, 27000] },
            { value = 'min(n, axis = 1)', equals = [[-4000, 0], [-4000, 1], [-4000, 2]] },
            { that = 'any(n.x == 4999) && !all(n.x < 4999) && max(x / x).is_nan()' },
        ]";
    for device in gpus() {
        passes(&device, scene);
        let shaders = build(&device, DECAY).emit(Listing::Wgsl, Some("max")).unwrap();
        assert!(shaders[0].1.contains("workgroupBarrier"));
        assert_eq!(shaders[0].1.contains("subgroupShuffle"), !device.description().contains("no subgroups"));
    }
}

#[test]
fn every_level_of_a_long_reduction_is_in_workgroups_whether_or_not_its_shape_varies() {
    let Some(device) = gpu() else { return };
    for (array, levels, total) in
        [("few", 1, 12_000), ("many", 2, 60_000), ("slice(many, [0], [step * 9000])", 2, 27_000)]
    {
        let scene = format!(
            "steps = 3
            entities.data.few = {{ type = 'f32', shape = [4000], fill = 1.0 }}
            entities.data.many = {{ type = 'f32', shape = [20000], fill = 1.0 }}
            params.total = {{ type = 'f32', value = 0.0 }}
            step = [{{ set = 'total', to = 'total + sum({array})' }}]
            check = [{{ value = 'total', equals = {total} }}]"
        );
        passes(&device, &scene);
        let shaders = build(&device, &scene).emit(Listing::Wgsl, Some("sum")).unwrap();
        assert_eq!(shaders.len(), levels, "{array}");
        assert!(shaders.iter().all(|(_, text)| text.contains("workgroupBarrier")), "{array}");
    }
}

#[test]
fn an_entry_may_name_its_own_device() {
    let Some(gpu) = gpu() else { return };
    for (device, other) in [(gpu.clone(), "cpu"), (gpu, "portable"), (Device::cpu(), "gpu")] {
        let scene = format!(
            "source = '''
            #[kernel] fn double(x: &mut Array<i32>, idle: &mut Array<i32>) {{ x[tid()] *= 2; idle[tid()] += 1; }}
            #[kernel] fn raise(x: &mut Array<i32>, by: i32) {{ x[tid()] += by; assert!(by < 20); }}'''
            steps = 30
            entities.data = {{ x = {{ type = 'i32', shape = [100] }}, idle = {{ type = 'i32', like = 'x' }} }}
            step = [{{ kernel = 'double' }}, {{ kernel = 'raise', args = {{ by = 'step' }}, device = '{other}' }}]"
        );
        let mut simulation = build(&device, &scene);
        assert_eq!(steady(&mut simulation)[1..], [4000, 4000], "only `x` moves, once each way");
        assert_eq!(simulation.read::<i32>("x").unwrap(), [(0..12).fold(0, |x, step| 2 * x + step); 100]);
        let fault = |device| outcome(device, &scene).1.unwrap().to_string();
        assert_eq!(fault(&device), fault(&Device::portable()));
    }
    let error = outcome(&Device::portable(), "step = [{ print = '1', device = 'cpuu' }]").1.unwrap().to_string();
    assert!(error.contains("there is no device `cpuu`") && error.contains("did you mean `cpu`"), "{error}");
}
