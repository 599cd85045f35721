//! Stepping without waiting: arrays and faults arrive in later frames.

use bevy::prelude::*;
use bevy_weft::{WeftReadback, WeftSimulation};
use weft::Device;

use crate::support::{TestApp, error_lines, errors_about};

/// The fourth step reads past the end, on line 3.
const TALLY: &str = "source = '''#[kernel]
    fn tally(marks: &mut Array<f32>, step: i32) {
        marks[tid() + step / 3] += 1.0;
    }'''
    entities.wall.marks = { type = 'f32', shape = [1] }
    step = [{ kernel = 'tally' }]";

#[derive(Resource, Default)]
struct Arrived(Vec<(String, u64, f32)>);

fn arrived(app: &TestApp) -> &[(String, u64, f32)] {
    &app.world().resource::<Arrived>().0
}

fn arrays_and_faults_arrive(device: Device, file: &'static str, absent: &str) {
    let mut app = TestApp::new(&[(file, TALLY)]);
    app.init_resource::<Arrived>().add_observer(|readback: On<WeftReadback>, mut arrived: ResMut<Arrived>| {
        arrived.0.push((readback.name.clone(), readback.step, readback.array.as_slice::<f32>().unwrap()[0]));
    });
    let mut simulation = WeftSimulation::new(app.load(file)).with_device(device);
    simulation.read_back("wall.marks");
    let entity = app.start(simulation);
    app.update_until(|app| arrived(app).len() == 1);

    let waits = |app: &TestApp| app.simulation(entity).get().unwrap().traffic().waits;
    let before = waits(&app);
    app.tick(2);
    app.simulation_mut(entity).read_back(absent);
    app.simulation_mut(entity).read_back("marks");
    app.tick(1);
    app.update_until(|app| arrived(app).len() == 2);
    assert_eq!(arrived(&app), [("wall.marks".into(), 0, 0.0), ("marks".into(), 2, 2.0)]);
    assert_eq!(waits(&app), before);
    assert_eq!(errors_about(absent).len(), 1);

    let build = |app: &TestApp| app.simulation(entity).get().unwrap().world().id();
    let first_build = build(&app);
    app.save(file, format!("{TALLY} # edited"));
    app.update_until(|app| build(app) != first_build);
    assert_eq!(app.read(entity, "marks"), [3.0]);

    // No step follows the one that faults.
    app.tick(1);
    app.simulation_mut(entity).read_back("marks");
    app.update_until(|app| app.simulation(entity).fault().is_some());
    app.tick(1);
    assert_eq!(error_lines(file), [3]);
    assert_eq!(arrived(&app).len(), 2);
}

#[test]
fn on_the_host() {
    arrays_and_faults_arrive(Device::portable(), "tally_on_host.toml", "scratches");
}

#[test]
#[cfg(feature = "render")]
fn on_a_gpu() {
    if crate::support::has_gpu() {
        arrays_and_faults_arrive(Device::gpu().unwrap(), "tally_on_gpu.toml", "notches");
    }
}
