//! Scenes as assets, and edits of their files.

use bevy::asset::LoadState;
use bevy::prelude::*;
use bevy_weft::{WeftScene, WeftSimulation};
use weft::Array;

use crate::support::{TestApp, error_lines, errors_about};

/// Each file gives one term of what a step adds. The setup copies their sum to `inflow`, which shows that an edit has arrived.
const SCENE: &str = r#"
    extends = "../base.toml"
    kernels = "../code/fill.rs"
    params.own = 1.0
    entities.tank.table = { type = "f32", file = "table.csv" }
"#;
const BASE: &str = r#"
    kernels = "code/fill.rs"
    params = { inherited = 10.0, tap = 0.0 }
    entities.tank.level = { type = "f32", shape = [1] }
    entities.tank.inflow = { type = "f32", shape = [1] }
    setup = [{ kernel = "measure" }]
    step = [{ set = "level", to = "level + inflow + tap" }]
"#;
const FILL: &str = "mod terms;
    #[kernel]
    fn measure(inflow: &mut Array<f32>, table: &Array<f32>, own: f32, inherited: f32) {
        inflow[0] = own + inherited + 100.0 + terms::MORE + table[0];
    }";

#[test]
fn saving_any_of_its_files_reloads_it_and_keeps_the_state() {
    let mut app = TestApp::new(&[
        ("tanks/tank.toml", SCENE),
        ("base.toml", BASE),
        ("code/fill.rs", FILL),
        ("code/terms/mod.rs", "pub const MORE: f32 = 1000.0;"),
        ("tanks/table.csv", "10000\n"),
    ]);
    let tank = app.start(WeftSimulation::new(app.load("tanks/tank.toml")));
    app.simulation_mut(tank).get_mut().unwrap().set("tap", 0.5).unwrap();
    app.tick(1);
    let mut level = 11111.5;
    assert_eq!(app.read(tank, "level"), [level]);

    let edits = [
        ("tanks/tank.toml", SCENE.replace("1.0", "2.0"), 11112.0),
        ("base.toml", BASE.replace("10.0", "20.0"), 11122.0),
        ("code/fill.rs", FILL.replace("100.0", "200.0"), 11222.0),
        ("code/terms/mod.rs", "pub const MORE: f32 = 2000.0;".into(), 12222.0),
        ("tanks/table.csv", "20000\n".into(), 22222.0),
    ];
    for (path, text, inflow) in edits {
        app.save(path, text);
        app.update_until(|app| app.read(tank, "inflow") == [inflow]);
        app.tick(1);
        level += inflow + 0.5;
        assert_eq!(app.read(tank, "level"), [level], "after {path}");
    }
    assert_eq!(app.simulation(tank).get().unwrap().steps(), 6);

    // An edit of a parameter is newer than what a system has set.
    app.save("base.toml", BASE.replace("tap = 0.0", "tap = 3.0"));
    app.update_until(|app| app.read(tank, "inflow") == [22212.0]);
    app.tick(1);
    assert_eq!(app.read(tank, "level"), [level + 22215.0]);
}

fn counter(kernels: &str, length: usize) -> String {
    format!(
        "kernels = '{kernels}'
        entities.all.count = {{ type = 'f32', shape = [{length}] }}
        step = [{{ kernel = 'add' }}]"
    )
}

fn adding(term: &str) -> String {
    format!("#[kernel]\nfn add(count: &mut Array<f32>) {{ count[tid()] += {term}; }}")
}

#[test]
fn the_old_code_runs_and_resets_while_the_files_have_a_mistake() {
    let mut app = TestApp::new(&[("typo.toml", &counter("typo.rs", 1)), ("typo.rs", &adding("1.0"))]);
    let entity = app.start(WeftSimulation::new(app.load("typo.toml")));
    app.tick(1);

    app.save("typo.rs", adding("unknown"));
    app.update_until(|app| app.simulation(entity).mistake().is_some());
    app.tick(2);
    assert_eq!(app.read(entity, "count"), [3.0]);

    app.simulation_mut(entity).reset();
    app.update_until(|app| !app.simulation(entity).is_building());
    app.tick(1);
    assert_eq!(app.read(entity, "count"), [1.0]);
    assert!(app.simulation(entity).mistake().is_some());
    assert_eq!(error_lines("typo.rs"), [2]);

    app.save("typo.rs", adding("10.0"));
    app.update_until(|app| app.simulation(entity).mistake().is_none());
    app.tick(1);
    assert_eq!(app.read(entity, "count"), [11.0]);

    // The state no longer fits, so it starts again.
    app.save("typo.toml", counter("typo.rs", 2));
    app.update_until(|app| app.read(entity, "count").len() == 2);
    assert_eq!(app.read(entity, "count"), [0.0, 0.0]);
}

#[test]
fn it_starts_once_the_files_that_it_lacked_are_written() {
    let scene = counter("late.rs", 1).replace("shape = [1]", "file = 'late.npy'");
    let mut app = TestApp::new(&[("late.toml", &scene)]);
    let entity = app.start(WeftSimulation::new(app.load("late.toml")));
    assert_eq!(errors_about("cannot read `late.rs`").len(), 1);

    app.save("late.rs", adding("1.0"));
    app.update_until(|_| errors_about("cannot read `late.npy`").len() == 1);
    let folder = tempfile::tempdir().unwrap();
    Array::from_slice(&[4.0_f32, 6.0]).unwrap().save_npy(folder.path().join("a.npy")).unwrap();
    app.save("late.npy", std::fs::read(folder.path().join("a.npy")).unwrap());
    app.update_until(|app| app.simulation(entity).get().is_some());
    app.tick(1);
    assert_eq!(app.read(entity, "count"), [5.0, 7.0]);
}

#[test]
fn files_outside_the_assets_and_cycles_are_refused() {
    let mut app = TestApp::new(&[
        ("outside.toml", &counter("../outside.rs", 1)),
        ("hen.toml", "extends = 'egg.toml'"),
        ("egg.toml", "extends = 'hen.toml'"),
    ]);
    let entity = app.start(WeftSimulation::new(app.load("outside.toml")));
    assert!(app.simulation(entity).mistake().unwrap().headline().contains("outside the asset folder"));

    let hen: Handle<WeftScene> = app.load("hen.toml");
    let state = |app: &TestApp| app.world().resource::<AssetServer>().load_state(&hen);
    app.update_until(|app| state(app).is_failed());
    assert!(matches!(state(&app), LoadState::Failed(error) if error.to_string().contains("extends itself")));
}

#[test]
fn reversing_an_extends_asks_for_a_restart_and_leaves_reloading_working() {
    let filled = |value: u32| format!("entities.all.mark = {{ type = 'f32', values = [{value}] }}");
    let mut app = TestApp::new(&[("variant.toml", "extends = 'plain.toml'"), ("plain.toml", &filled(1))]);
    let plain: Handle<WeftScene> = app.load("plain.toml");
    let entities = [app.load("variant.toml"), plain.clone()].map(|scene| app.start(WeftSimulation::new(scene)));
    let marks = |app: &TestApp| entities.map(|entity| app.read(entity, "mark")[0]);

    app.save("variant.toml", filled(2));
    app.update_until(|app| marks(app) == [2.0, 1.0]);
    app.save("plain.toml", "extends = 'variant.toml'");
    let state = |app: &TestApp| app.world().resource::<AssetServer>().load_state(&plain);
    app.update_until(|app| state(app).is_failed() || marks(app) == [2.0, 2.0]);
    let reversed = state(&app);

    // With a cycle in Bevy's record, this edit would overflow the stack.
    app.save("variant.toml", filled(3));
    app.update_until(|app| marks(app) == [3.0, 1.0]);
    assert!(matches!(reversed, LoadState::Failed(error) if error.to_string().contains("restart the application")));
    app.save("plain.toml", filled(4));
    app.update_until(|app| marks(app) == [3.0, 4.0]);
}

#[test]
fn the_loaders_claim_no_extension() {
    let app = TestApp::new(&[]);
    let server = app.world().resource::<AssetServer>();
    for extension in ["toml", "rs"] {
        assert!(bevy::tasks::block_on(server.get_asset_loader_with_extension(extension)).is_err());
    }
}

#[test]
fn bevys_own_watcher_sees_a_kernel_file_on_the_disk() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("disk.toml"), counter("disk.rs", 1)).unwrap();
    std::fs::write(folder.path().join("disk.rs"), adding("1.0")).unwrap();
    let mut app = TestApp::on_disk(folder.path());
    let entity = app.start(WeftSimulation::new(app.load("disk.toml")));
    app.tick(2);

    std::fs::write(folder.path().join("disk.rs"), adding("10.0") + "struct Edited(f32);").unwrap();
    app.update_until(|app| app.simulation(entity).get().unwrap().kernels().element_type("Edited").is_ok());
    app.tick(1);
    assert_eq!(app.read(entity, "count"), [12.0]);
}
