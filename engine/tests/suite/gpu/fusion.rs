//! Neighbouring launches become one shader, as far as the adapter has bindings.

use weft::{Batch, Device, Result, Scene, Simulation};

use super::{baseline_gpu, build, outcome};
use crate::support::gpu;

fn dispatches_of_a_step(simulation: &mut Simulation) -> u64 {
    let before = simulation.traffic();
    simulation.step(1).unwrap();
    (simulation.traffic() - before).dispatches
}

const CHAIN: &str = "source = '''
    #[kernel] fn kick(v: &mut Array<f32>, late: i32) { v[tid()] += 2.0; assert!(tid() != late, \"kick\"); }
    #[kernel] fn drift(x: &mut Array<f32>, v: &Array<f32>, early: i32) { x[tid()] += v[tid()]; assert!(tid() < early, \"drift\"); }
    #[kernel] fn smooth(y: &mut Array<f32>, x: &Array<f32>) { y[tid()] = x[(tid() + 1) % x.len()]; }'''
    params = { late = -1, early = 5000 }
    entities.rod = { x = { type = 'f32', shape = [1000] }, v = { type = 'f32', like = 'x' }, y = { type = 'f32', like = 'x' } }
    step = [{ kernel = 'kick' }, { kernel = 'drift' }, { set = 'x', to = 'x * 3.0' }, { kernel = 'smooth' }]";

#[test]
fn launches_that_share_only_their_own_elements_are_one_dispatch() {
    let Some(device) = gpu() else { return };
    let mut simulation = build(&device, CHAIN);
    assert_eq!(dispatches_of_a_step(&mut simulation), 2);
    assert_eq!(simulation.read::<f32>("y").unwrap(), [6.0; 1000]);
}

#[test]
fn the_fault_of_a_fused_group_is_the_first_in_program_order() {
    let Some(device) = gpu() else { return };
    for (params, kernel) in [("late = 900, early = 2", "kick"), ("late = -1, early = 701", "drift")] {
        let scene = CHAIN.replace("late = -1, early = 5000", params);
        let fault = |device| outcome(device, &scene).1.expect("it faults").to_string();
        let portable = Device::portable();
        assert!(fault(&device).contains(&format!("in kernel `{kernel}`")));
        assert_eq!(fault(&device), fault(&portable));
    }
}

#[test]
fn a_group_ends_where_the_bindings_do() {
    let Some(device) = baseline_gpu() else { return };
    let arrays: String = (0..10).map(|k| format!("a{k} = {{ type = 'i32', shape = [300] }}\n")).collect();
    let entries: String = (0..9).map(|k| format!("{{ set = 'a{}', to = 'a{k} + 1' }}, ", k + 1)).collect();
    let mut simulation = build(&device, &format!("step = [{entries}]\n[entities.data]\n{arrays}"));
    assert_eq!(dispatches_of_a_step(&mut simulation), 2);
    assert_eq!(simulation.read::<i32>("a9").unwrap(), [9; 300]);
}

/// Two kernels that take all seven bindings of the baseline between them.
const CROWDED: &str = "source = '''
    #[kernel] fn first(a: &Array<f32>, b: &Array<f32>, c: &Array<f32>, d: &mut Array<f32>, rate: f32) {
        d[tid()] = rate * a[tid()] * b[tid()] + c[tid()];
    }
    #[kernel] fn second(d: &Array<f32>, e: &Array<f32>, f: &Array<f32>, g: &mut Array<f32>) {
        g[tid()] = d[tid()] * e[tid()] * f[tid()];
    }'''
    params.rate = { type = 'f32', value = 1.0 }
    step = [{ kernel = 'first' }, { kernel = 'second' }]
    [entities.data]
    a = { type = 'f32', shape = [9], fill = 1.0 }
    b = { type = 'f32', shape = [9], fill = 2.0 }
    c = { type = 'f32', shape = [9], fill = 3.0 }
    d = { type = 'f32', shape = [9] }
    e = { type = 'f32', shape = [9], fill = 4.0 }
    f = { type = 'f32', shape = [9], fill = 5.0 }
    g = { type = 'f32', shape = [9] }";

#[test]
fn a_group_comes_apart_if_a_batch_or_an_adjoint_needs_more_bindings() -> Result<()> {
    let Some(device) = baseline_gpu() else { return Ok(()) };
    assert_eq!(dispatches_of_a_step(&mut build(&device, CROWDED)), 1);

    let mut batch = Batch::new(build(&device, CROWDED), 2)?;
    batch.vary("rate", [1.0_f32, 10.0])?;
    batch.step(1)?;
    assert_eq!(batch.traffic().dispatches, 2);
    assert_eq!(batch.eval("g")?[1].as_slice::<f32>()?, [460.0; 9]);

    let gradient = Scene::parse("scene.toml", CROWDED)?.objective(&device, "sum(g)", ["a", "e"])?.gradient()?;
    assert_eq!(gradient.derivatives[0].1.convert::<f64>()?.as_slice(), [40.0; 9]);
    assert_eq!(gradient.derivatives[1].1.convert::<f64>()?.as_slice(), [25.0; 9]);
    Ok(())
}

#[test]
fn reductions_of_one_array_share_their_launches() {
    let Some(device) = gpu() else { return };
    let scene = "source = '#[kernel] fn ramp(u: &mut Array<f32>) { u[tid()] = (tid() % 1000 - 7) as f32; }'
        params = { low = { type = 'f32', value = 0.0 }, high = { type = 'f32', value = 0.0 } }
        entities.rod.u = { type = 'f32', shape = [9000] }
        step = [{ kernel = 'ramp' }, { set = 'low', to = 'min(u)' }, { set = 'high', to = 'max(u)' }]";
    let mut simulation = build(&device, scene);
    assert_eq!(dispatches_of_a_step(&mut simulation), 3);
    assert_eq!(simulation.eval("[low, high]").unwrap().to_string(), "[-7, 992]");
}
