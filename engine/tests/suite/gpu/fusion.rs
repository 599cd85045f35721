//! Neighbouring launches become one shader, as far as the adapter has bindings.

use weft::{Device, Simulation};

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
