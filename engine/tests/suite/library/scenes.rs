//! Scenes that a program makes, with no file.

use weft::glam::{IVec2, Vec3};
use weft::{
    Array, Check, Checkpoint, Device, ElementType, Kernels, Op, Output, Result, Scene, Shards, Spatial, Split, Stage,
    Sweep,
};

/// Each of the two levels starts at `side²` and gains `side / 2` in each of 4 steps. All is declared before what it reads.
fn tank() -> Result<Scene> {
    let mut scene = Scene::new(&Kernels::from_sources([])?);
    scene.insert_filled("tank", "level", &ElementType::of::<f64>()?, ["n"], Some("area".into()))?;
    scene.define("area", "side * side")?;
    scene.define("inflow", "side / 2")?;
    scene.define("side", 3.0)?;
    scene.define("n", 2)?;
    scene.add(Stage::Step, Op::set("level", "level + inflow"));
    scene.set_steps(4);
    Ok(scene)
}

#[test]
fn a_gradient_flows_through_derived_parameters_and_fills() -> Result<()> {
    let gradient = tank()?.objective(&Device::portable(), "sum(level)", ["side"])?.gradient()?;
    // 2 (s² + 2 s), and 4 s + 4.
    assert_eq!((gradient.value, gradient.derivatives[0].1.as_slice::<f64>()?), (30.0, &[16.0][..]));
    Ok(())
}

#[test]
fn a_sweep_derives_each_copy_and_tests_its_checks() -> Result<()> {
    let mut scene = tank()?;
    scene.add_check(Check::that("max(level) < 10.0").named("no spill").every(1))?;
    let mut sweep = Sweep::new(&scene);
    // They stay floats, or `side / 2` would be rounded.
    sweep.vary("side", "1,3")?;
    sweep.column("water", "sum(level)");
    let report = sweep.run(&Device::portable())?;
    assert_eq!(report.checks, ["no spill"]);
    assert_eq!([&report.copies[0].columns[0], &report.copies[1].columns[0]], ["6", "30"]);
    assert!(report.copies[0].failures[0].is_none());
    assert!(report.copies[1].failures[0].as_ref().unwrap().contains("after step 1"));
    Ok(())
}

#[test]
fn each_kind_of_check_passes_and_fails() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("level.npy");
    Array::from_slice(&[15.0_f64, 15.0])?.save_npy(&path)?;
    let checks = [
        (Check::equals("level", 15), true),
        (Check::equals("level", [15.0, 15.1]), false),
        (Check::equals("level", [15.0, 15.1]).abs("side / 10"), true),
        (Check::equals("level", "area + 6.1").rel(0.01), true),
        (Check::equals("level", Array::from_slice(&[15.0_f32, 15.0])?), true),
        (Check::equals("n", Array::filled([], 2.5_f64)?), false),
        (Check::equals_file("level", &path), true),
        (Check::equals_file("level + 1.0", &path), false),
        (Check::that("step != 2"), true),
        (Check::that("step != 2").interval(1.0), false),
    ];
    let mut scene = tank()?;
    scene.set_time("step as f64 * 0.5");
    checks.iter().try_for_each(|(check, _)| scene.add_check(check.clone()))?;
    let mut run = scene.start(&Device::portable())?;
    run.advance(3)?;
    // The failure at step 2 comes back, and for that check alone.
    let mut run = scene.restore(&Device::portable(), &Checkpoint::from_bytes(run.checkpoint_to_bytes()?)?)?;
    run.finish()?;
    let passed: Vec<bool> = run.checks().iter().map(|result| result.failure.is_none()).collect();
    assert_eq!(passed, checks.map(|(_, passes)| passes));
    Ok(())
}

#[test]
fn it_is_sharded_stops_early_and_writes_outputs() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let mut scene = tank()?;
    scene.shard("tank", Split::along(0));
    scene.stop_when("step == 2");
    scene.add_output(Output::new("water.csv").column("water", "sum(level)"));
    let is_sharded = Shards::run_on(&[Device::portable(), Device::portable()], |device| {
        let mut run = scene.start(device)?;
        run.write_outputs(folder.path())?;
        run.finish()?;
        Ok(run.simulation().array("level")?.is_sharded())
    })?;
    let table = std::fs::read_to_string(folder.path().join("water.csv")).unwrap();
    assert!(is_sharded && table.lines().last().unwrap().ends_with("24.0"), "{table}");
    Ok(())
}

#[test]
fn a_program_adds_to_a_scene_that_was_read() -> Result<()> {
    let text =
        "params.gain = 1\nentities.e.x = { type = 'f32', shape = [1] }\nentities.e.y = { type = 'f32', like = 'x' }";
    let mut scene = Scene::parse("a.toml", text)?;
    scene.insert("e", "x", Array::from_slice(&[1.0_f32, 2.0, 3.0])?)?;
    scene.insert("e", "point", Array::from_slice(&[Vec3::ZERO])?)?;
    scene.insert("e", "edge", Array::from_slice(&[IVec2::new(0, 1)])?)?;
    scene.insert_sparse("e", "k", &ElementType::of::<f32>()?, "x.len()", Some("edge".into()))?;
    scene.attach("e", "grid", Spatial::hash_grid("point", 1.0))?;
    scene.define("small", Array::filled([], 1_u8)?)?;
    scene.set("small", "2")?;
    let mut simulation = scene.build(&Device::portable())?;
    assert_eq!(simulation.read::<f32>("y")?, [0.0; 3]);
    assert_eq!(simulation.read::<u8>("small")?, [2]);
    assert_eq!(simulation.eval("k * x")?.shape(), [3]);
    assert!(scene.insert("e", "grid", Array::from_slice(&[0])?).is_err());
    Ok(())
}

#[test]
fn mistakes_are_refused() -> Result<()> {
    let headline = |result: Result<()>| result.unwrap_err().headline().to_string();
    let mut scene = tank()?;
    assert!(headline(scene.define("level", 1)).contains("both a parameter and"));
    assert!(headline(scene.insert("side", "x", Array::from_slice(&[0])?)).contains("both a parameter and"));
    assert!(headline(scene.define("a.b", 1)).contains("may not"));
    assert!(headline(scene.add_check(Check::that("true").abs(0.1))).contains("tolerance"));
    assert!(headline(scene.add_check(Check::that("true").interval(0.1))).contains("needs a `time`"));
    scene.define("side", "area")?;
    assert!(headline(scene.build(&Device::portable()).map(drop)).contains("depends on itself"));
    Ok(())
}

#[test]
fn an_output_takes_the_scenes_time_unless_it_has_its_own() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let mut scene = Scene::new(&Kernels::from_sources([])?);
    scene.set_steps(4);
    scene.set_time("step as f64 * 0.5");
    let steps = |file: &str| Output::new(file).column("n", "step").interval(1.0);
    scene.add_output(steps("shared.csv"));
    scene.add_output(steps("own.csv").time("step as f64 * 0.25"));
    let mut run = scene.start(&Device::portable())?;
    run.write_outputs(folder.path())?;
    run.finish()?;
    let table = |file: &str| std::fs::read_to_string(folder.path().join(file)).unwrap();
    assert_eq!([table("shared.csv"), table("own.csv")], ["n\n0\n2\n4\n", "n\n0\n4\n"]);
    Ok(())
}
