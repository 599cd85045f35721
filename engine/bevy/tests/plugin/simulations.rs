//! Simulations as components.

use std::sync::Mutex;
use std::sync::mpsc::channel;

use bevy::prelude::*;
use bevy_weft::{WeftScene, WeftSimulation, WeftSystems};
use weft::{Array, Device, Kernels, Op, Simulation, Stage};

use crate::support::{TestApp, error_lines, errors_about};

const TANK: &str = r#"
    steps = 2
    params = { rain = 1.0, inflow = "2.0 * rain" }
    entities.tank.level = { type = "f32", shape = [1] }
    step = [{ set = "level", to = "level + inflow" }]
"#;

fn tank(device: &Device) -> weft::Result<Simulation> {
    let mut tank = Simulation::new(device, &Kernels::from_sources([])?);
    tank.insert("tank", "level", Array::<f32>::zeros([1])?)?;
    tank.set("inflow", 2.0)?;
    tank.add(Stage::Step, Op::set("level", "level + inflow"));
    Ok(tank)
}

#[test]
fn a_world_steps_many_each_at_its_own_pace() {
    let mut app = TestApp::new(&[("tank.toml", TANK)]);
    let scene = app.load("tank.toml");
    let made = WeftScene::from(weft::Scene::parse("made.toml", TANK).unwrap());
    let made = app.world_mut().resource_mut::<Assets<WeftScene>>().add(made);
    let tanks = [
        WeftSimulation::new(scene.clone()),
        WeftSimulation::new(scene.clone()).with_steps_per_tick(5),
        WeftSimulation::new(scene).with_parameter("rain", 10),
        WeftSimulation::new(made).with_device(Device::cpu()),
        WeftSimulation::from_fn(tank).with_parameter("inflow", 0.5),
        tank(&Device::portable()).unwrap().into(),
    ];
    let tanks = tanks.map(|tank| app.start(tank));
    app.tick(3);
    assert_eq!(tanks.map(|tank| app.read(tank, "level")[0]), [6.0, 30.0, 60.0, 6.0, 1.5, 6.0]);
    let device = |tank| app.simulation(tank).get().unwrap().device().name();
    assert_eq!([tanks[0], tanks[3]].map(device), ["portable", "cpu"]);

    app.simulation_mut(tanks[0]).is_paused = true;
    let changed = |app: &TestApp| app.world().entity(tanks[0]).get_change_ticks::<WeftSimulation>().unwrap().changed;
    let before = changed(&app);
    app.tick(1);
    assert_eq!([tanks[0], tanks[1]].map(|tank| app.read(tank, "level")[0]), [6.0, 40.0]);
    assert_eq!(changed(&app), before);
}

#[test]
fn systems_around_the_step_steer_it_and_see_its_result() {
    fn steer(mut tank: Single<(&mut WeftSimulation, &Transform)>) -> Result {
        let inflow = tank.1.translation.y + 1.0;
        tank.0.get_mut().unwrap().set("inflow", inflow)?;
        Ok(())
    }
    fn follow(mut tank: Single<(&WeftSimulation, &mut Transform)>) -> Result {
        tank.1.translation.y = tank.0.get().unwrap().read("level")?[0];
        Ok(())
    }
    let mut app = TestApp::new(&[]);
    app.add_systems(FixedUpdate, (steer.before(WeftSystems::Step), follow.after(WeftSystems::Step)));
    let entity = app.start(WeftSimulation::from_fn(tank));
    app.world_mut().entity_mut(entity).insert(Transform::IDENTITY);
    app.tick(4);
    assert_eq!(app.world().get::<Transform>(entity).unwrap().translation.y, 15.0);
}

#[test]
fn frames_go_on_while_it_is_built() {
    let (go_on, gate) = channel();
    let gate = Mutex::new(gate);
    let mut app = TestApp::new(&[]);
    let slow = WeftSimulation::from_fn(move |device| {
        gate.lock().unwrap().recv().unwrap();
        tank(device)
    });
    let entity = app.world_mut().spawn(slow).id();
    (0..3).for_each(|_| app.tick(1));
    assert!(app.simulation(entity).is_building() && app.simulation(entity).get().is_none());

    go_on.send(()).unwrap();
    app.update_until(|app| !app.simulation(entity).is_building());
    app.tick(1);
    assert_eq!(app.read(entity, "level"), [2.0]);
}

#[test]
fn a_fault_is_reported_once_with_its_line_and_a_reset_starts_again() {
    let scene = r#"
        kernels = "spill.rs"
        params.brim = 2.5
        entities.tank.level = { type = "f32", shape = [1] }
        step = [{ kernel = "fill" }]
    "#;
    let kernels = "#[kernel]
        fn fill(level: &mut Array<f32>, brim: f32) {
            level[0] += 1.0;
            assert!(level[0] < brim, \"it spills\");
        }";
    let mut app = TestApp::new(&[("spill.toml", scene), ("spill.rs", kernels)]);
    let scene = app.load("spill.toml");
    let shallow = app.start(WeftSimulation::new(scene.clone()));
    let deep = app.start(WeftSimulation::new(scene).with_parameter("brim", 100));
    app.tick(5);
    assert_eq!(error_lines("spill.rs"), [4]);
    assert!(errors_about("it spills")[0].contains(&format!("entity {shallow}")));
    assert!(app.simulation(shallow).get().is_none());
    assert_eq!(app.simulation(shallow).fault().unwrap().kind(), weft::ErrorKind::Fault);
    assert_eq!(app.read(deep, "level"), [5.0]);

    [shallow, deep].into_iter().for_each(|entity| app.simulation_mut(entity).reset());
    app.update_until(|app| !app.simulation(shallow).is_building() && !app.simulation(deep).is_building());
    app.tick(2);
    assert_eq!([shallow, deep].map(|entity| app.read(entity, "level")[0]), [2.0, 2.0]);
}

#[test]
fn a_finished_simulation_refuses_a_reset_and_goes_on() {
    let mut app = TestApp::new(&[]);
    let entity = app.start(tank(&Device::portable()).unwrap().into());
    app.tick(1);
    app.simulation_mut(entity).reset();
    app.tick(1);
    assert_eq!(errors_about("use `WeftSimulation::from_fn`").len(), 1);
    assert_eq!(app.read(entity, "level"), [4.0]);
}
