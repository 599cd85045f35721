//! A scene's `time`, and `interval` on outputs and checks.
#![cfg(feature = "cli")]

use weft::{Array, Device, Kernels, Op, Output, Recorder, Result, Scene, Simulation, Stage};

use crate::folder::Folder;
use crate::support::devices;

/// A scene that adds `dt` to `t`, and lists the steps of its frames in `steps.csv`.
fn scene(params: &str, rest: &str) -> String {
    format!(
        "time = 't'\nparams = {{ {params} }}\nstep = [{{ set = 't', to = 't + dt' }}]\n{rest}\n\
         [[output]]\nfile = 'steps.csv'\ncolumns = {{ step = 'step' }}\ninterval = 'gap'\n"
    )
}

fn steps_in(table: &str) -> Vec<u64> {
    table.lines().skip(1).map(|line| line.parse().unwrap()).collect()
}

fn frames(text: &str, steps: u64, device: &Device) -> Result<Vec<u64>> {
    let folder = Folder::with(&[]);
    let mut scene = Scene::parse("a.toml", text)?;
    scene.set_steps(steps);
    let mut run = scene.start(device)?;
    run.write_outputs(folder.path(""))?;
    run.finish()?;
    Ok(steps_in(&folder.text("steps.csv")))
}

/// The same rule in whole thousandths, where nothing rounds.
fn exact_frames(start: i64, dt: i64, gap: i64, steps: u64) -> Vec<u64> {
    let multiples = |step: u64| (dt.signum() * (start + step as i64 * dt)).div_euclid(gap);
    (0..=steps).filter(|&step| step == 0 || step == steps || multiples(step) != multiples(step - 1)).collect()
}

#[test]
fn frames_fall_where_exact_arithmetic_puts_them() -> Result<()> {
    let device = Device::cpu();
    for (start, dt, gap) in [
        (0, 10, 100),
        (0, 30, 100),
        (0, 1, 7),
        (0, 100, 100),
        (0, 100, 300),
        (0, 250, 100),
        (300, 10, 100),
        (255, 10, 100),
        (-700, 10, 100),
        (700, -10, 100),
        (0, -30, 100),
    ] {
        for [time_type, dt_type, gap_type] in [["f64"; 3], ["f32"; 3], ["f64", "f32", "f32"], ["f32", "f32", "f64"]] {
            let typed = |ty: &str, value: i64| format!("{{ type = '{ty}', value = {:?} }}", value as f64 / 1000.0);
            let params =
                format!("t = {}, dt = {}, gap = {}", typed(time_type, start), typed(dt_type, dt), typed(gap_type, gap));
            let text = scene(&params, "").replace("t + dt", &format!("t + dt as {time_type}"));
            assert_eq!(frames(&text, 503, &device)?, exact_frames(start, dt, gap, 503), "{params}");
        }
    }
    Ok(())
}

#[test]
fn every_device_takes_the_same_frames() -> Result<()> {
    let text = "time = 't'\nparams.gap = 0.1\nentities.clock.t = { type = 'f32', shape = [1] }\n\
                step = [{ set = 't', to = 't + 0.01' }]\n\
                output = [{ file = 'steps.csv', columns = { step = 'step' }, interval = 'gap' }]";
    for device in devices() {
        assert_eq!(frames(text, 35, &device)?, [0, 10, 20, 30, 35]);
    }
    Ok(())
}

#[test]
fn a_time_may_be_whole_stand_still_or_turn_back() -> Result<()> {
    for (time, gap, expected) in [
        ("step", "2.5", &[0, 3, 5, 8, 9][..]),
        ("step / 4", "1", &[0, 4, 8, 9]),
        ("t * 0.0", "1", &[0, 9]),
        ("2451545.0 + step * 0.3", "1", &[0, 4, 7, 9]),
        ("t", "1e-320", &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]),
        // 0, 1, 2, 3, 4, 3, 2, 1, 0, -1
        ("4 - (step - 4).abs()", "3", &[0, 3, 8, 9]),
    ] {
        let text =
            scene(&format!("t = 0.0, dt = 1.0, gap = {gap}"), "").replace("time = 't'", &format!("time = '{time}'"));
        assert_eq!(frames(&text, 9, &Device::cpu())?, expected, "{time}");
    }
    Ok(())
}

const SERIES: &str = r#"
steps = 9
time = "t"
until = "step == last"
params = { t = 0.0, dt = 0.25, last = 99 }
entities.pond.u = { type = "f32", shape = [4] }
shard.pond = {}
step = [{ set = "t", to = "t + dt" }, { set = "u", to = "u + 1.0" }]
finish = [{ set = "u", to = "-u" }]
output = [
    { file = "a.csv", columns = { u = "max(u)" }, interval = "2 * 0.5" },
    { file = "a.pvd", entity = "pond", interval = 1 },
    { file = "b.pvd", entity = "pond", every = 3 },
    { file = "u_{step}.npz", entity = "pond", interval = 1 },
]
"#;

fn times_in(series: &str) -> Vec<&str> {
    series.split("timestep=\"").skip(1).filter_map(|rest| rest.split('"').next()).collect()
}

#[test]
fn the_end_has_one_frame_which_is_after_the_finish() {
    for (flags, rows, times) in [
        ("", "u\n0.0\n4.0\n8.0\n-9.0\n", &["0", "1", "2", "2.25"][..]),
        ("--shards 2", "u\n0.0\n4.0\n8.0\n-9.0\n", &["0", "1", "2", "2.25"]),
        ("--steps 8", "u\n0.0\n4.0\n-8.0\n", &["0", "1", "2"]),
        ("--set last=4", "u\n0.0\n-4.0\n", &["0", "1"]),
        ("--steps 0", "u\n-0.0\n", &["0"]),
    ] {
        let folder = Folder::with(&[("a.toml", SERIES)]);
        folder.weft(&format!("run a.toml --out out {flags}")).says(0, &[]);
        assert_eq!(folder.text("out/a.csv"), rows);
        assert_eq!(times_in(&folder.text("out/a.pvd")), times);
        let names = folder.path("out").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("u_0000")).count(), times.len());
        if flags.is_empty() {
            assert_eq!(times_in(&folder.text("out/b.pvd")), ["0", "0.75", "1.5", "2.25"]);
        }
    }
}

#[test]
fn a_fault_loses_no_frame() {
    let params = "t = 0.0, dt = 1.0, gap = 2";
    let not_finite = scene(params, "steps = 9").replace("t + dt", "if step == 4 { f64::NAN } else { t + dt }");
    let out_of_bounds =
        scene(params, "steps = 9\nentities.a.u = { type = 'f64', shape = [4], fill = 1 }").replace("+ dt", "+ u[step]");
    for (text, words) in [(not_finite, "the time is NaN after step 5"), (out_of_bounds, "out of bounds")] {
        let folder = Folder::with(&[("a.toml", &text)]);
        folder.weft("run a.toml --out .").says(1, &[words]);
        assert_eq!(steps_in(&folder.text("steps.csv")), [0, 2, 4]);
    }
}

#[test]
fn mistakes_are_refused_before_the_run() {
    let arrays = "entities.a.u = { type = 'f32', shape = [2] }";
    for (time, keys, words) in [
        ("", "interval = 1", "`interval` needs a `time`"),
        ("time = 'step'", "interval = 1, every = 1", "`interval` cannot go with `every`"),
        ("time = 'step'", "interval = 0", "above 0"),
        ("time = 'step'", "interval = '1.0 - 1.5'", "above 0"),
        ("time = 'step'", "interval = inf", "above 0"),
        ("time = 'step'", "interval = nan", "above 0"),
        ("time = 'step'", "interval = true", "above 0"),
        ("time = 'step'", "interval = [1, 2]", "above 0"),
        ("time = 'u'", "every = 1", "`time` must be one number"),
        ("time = 'step > 1'", "every = 1", "`time` must be one number"),
        ("time = 'clock'", "every = 1", "`clock`"),
        ("time = 1.0", "every = 1", "`time` must be a string"),
    ] {
        for table in ["check = [{ that = 'true'", "output = [{ file = 'a.npz', entity = 'a'"] {
            let text = format!("{time}\n{arrays}\n{table}, {keys} }}]");
            let error = Scene::parse("a.toml", &text).and_then(|scene| scene.start(&Device::portable())).err().unwrap();
            let message = error.to_string();
            assert!(error.exit_status() == 2 && message.contains(words) && message.contains("a.toml:"), "{message}");
        }
    }
}

/// A check that is false only after the step `bad`.
const CHECKED: &str = r#"
steps = 25
time = "t"
until = "t > 0.5"
params = { t = 0.0, dt = 0.01, gap = 0.1, bad = 10 }
step = [{ set = "t", to = "t + dt" }]
check = [{ that = "step != bad", interval = "gap" }]
"#;

#[test]
fn a_check_is_tested_at_its_intervals() -> Result<()> {
    let mut scene = Scene::parse("a.toml", CHECKED)?;
    let mut failures = Vec::new();
    for bad in [0, 1, 9, 10, 11, 20, 24, 25] {
        scene.set("bad", &bad.to_string())?;
        failures.extend(scene.run(&Device::portable()).err().map(|error| error.headline().to_string()));
    }
    let moments = ["after the setup", "after step 10", "after step 20", "at the end"];
    assert_eq!(failures, moments.map(|when| format!("the check `step != bad` failed {when}")));
    Ok(())
}

#[test]
fn each_copy_of_a_batch_has_its_own_time_and_interval() {
    let folder = Folder::with(&[("a.toml", CHECKED), ("b.toml", &scene("t = 0.0, dt = 0.1, gap = 0.4", "steps = 5"))]);
    let report = folder.weft("run a.toml --batch dt=0.01,0.03 --batch gap=0.1,0.07 --batch bad=0..18 --json");
    let report = report.says(1, &[]).report();
    let mut verdicts = report["checks"].as_array().unwrap().iter().map(|check| check["passed"] == true);
    for (dt, gap, steps) in [(10, 100, 25), (10, 70, 25), (30, 100, 17), (30, 70, 17)] {
        let failed: Vec<u64> = (0..18).filter(|_| !verdicts.next().unwrap()).collect();
        let expected: Vec<u64> = exact_frames(0, dt, gap, steps).into_iter().filter(|&step| step < 18).collect();
        assert_eq!(failed, expected);
    }
    folder.weft("run a.toml --batch dt=0.01,nan").says(1, &["copy 1 (dt = nan): the time is NaN after step 1"]);
    folder.weft("run a.toml --batch gap=0.1,0.0").says(2, &["copy 1", "above 0"]);
    folder.weft("run b.toml --batch dt=0.1,0.2 --out .").says(0, &[]);
    assert_eq!(steps_in(&folder.text("0/steps.csv")), [0, 4, 5]);
    assert_eq!(steps_in(&folder.text("1/steps.csv")), [0, 2, 4, 5]);
}

#[test]
fn a_resumed_run_takes_the_frames_of_an_unbroken_one() {
    // In `f32`, ten of these steps fall short of 0.1.
    let text = SERIES.replace("t = 0.0, dt = 0.25", "t = { type = 'f32', value = 0 }, dt = 0.01");
    let text =
        text.replace("interval = 1", "interval = 0.1").replace("2 * 0.5", "0.1").replace("steps = 9", "steps = 25");
    let folder = Folder::with(&[("a.toml", &text)]);
    folder.weft("run a.toml --out whole").says(0, &[]);
    assert_eq!(folder.text("whole/a.csv"), "u\n0.0\n10.0\n20.0\n-25.0\n");
    for (stop, flags) in [(9, ""), (10, ""), (11, ""), (25, ""), (10, "--shards 2")] {
        let run = format!("run a.toml --out {stop}_{} {flags}", flags.len());
        folder.weft(&format!("{run} --steps {stop} --checkpoint c")).says(0, &[]);
        assert!(!folder.weft(&format!("{run} --resume c")).says(0, &[]).stderr.contains("warning: `"));
        for entry in folder.path("whole").read_dir().unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let resumed = folder.read(&format!("{stop}_{}/{name}", flags.len()));
            assert!(resumed == folder.read(&format!("whole/{name}")), "{name} after step {stop}");
        }
    }
}

#[test]
fn a_resumed_check_does_not_reach_a_multiple_twice() {
    let folder = Folder::with(&[("a.toml", &CHECKED.replace("t = 0.0,", "t = { type = 'f32', value = 0 },"))]);
    folder.weft("run a.toml --steps 90 --set bad=-1 --set dt=0.001 --checkpoint c").says(0, &[]);
    folder.weft("run a.toml --steps 110 --set bad=100 --resume c").says(1, &["failed after step 100"]);
    folder.weft("run a.toml --steps 100 --resume c --checkpoint c").says(0, &[]);
    folder.weft("run a.toml --steps 110 --set bad=101 --resume c").says(0, &[]);
}

#[test]
fn a_series_of_steps_is_kept_when_the_scene_gains_a_time() {
    let before = SERIES.replace("time = \"t\"", "").replace("interval = 1", "every = 4");
    let folder = Folder::with(&[("a.toml", &before.replace("interval = \"2 * 0.5\"", "every = 4"))]);
    folder.weft("run a.toml --out . --steps 5 --checkpoint c").says(0, &[]);
    folder.write("a.toml", SERIES);
    folder.weft("run a.toml --out . --resume c").says(0, &["a.earlier.pvd"]);
    assert_eq!(times_in(&folder.text("a.earlier.pvd")), ["0", "4"]);
    assert_eq!(times_in(&folder.text("a.pvd")), ["2", "2.25"]);
    assert_eq!(folder.text("a.csv"), "u\n0.0\n4.0\n8.0\n-9.0\n");
}

#[test]
fn a_program_records_at_intervals() -> Result<()> {
    let folder = Folder::with(&[]);
    let mut simulation = Simulation::new(&Device::cpu(), &Kernels::parse("none.rs", "")?);
    simulation.insert("clock", "t", Array::<f32>::zeros([1])?)?;
    simulation.add(Stage::Step, Op::set("t", "t + 0.01"));
    let output = Output::new("steps.csv").column("step", "step").time("t").interval(0.1);
    let mut recorder = Recorder::new(&mut simulation, folder.path(""), &[output])?;
    recorder.step(&mut simulation, 10)?;
    recorder.step(&mut simulation, 10)?;
    recorder.finish(&mut simulation)?;
    assert_eq!(steps_in(&folder.text("steps.csv")), [0, 10, 20]);

    let mut run = Scene::parse("a.toml", SERIES)?.start(&Device::cpu())?;
    run.advance(3)?;
    assert_eq!(run.time()?, Some(0.75));
    assert_eq!(Scene::parse("a.toml", "steps = 1")?.start(&Device::cpu())?.time()?, None);
    Ok(())
}
