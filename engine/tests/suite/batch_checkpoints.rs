//! Checkpoints of batches and sweeps: every way of stopping and resuming, against an unbroken run or a closed form.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use weft::{AnyArray, Array, Batch, Checkpoint, Device, Kernels, Op, Result, Scene, Simulation, Stage, Sweep};

use crate::support::devices;

/// Its copies stop at their own steps, fail checks at their own times, and differ in strings and in a length.
const SCENE: &str = r#"
    steps = 9
    until = "height[0] >= 12.0"
    time = "t"
    params = { speed = 1.0, dt = "speed / 8", t = 0.0, ticks = 0, gain = 1.0 }
    entities.ball.height = { type = "f32", shape = [2], fill = "speed" }
    entities.ball.log = { type = "f32", shape = [0] }
    entities.ball.words = { type = "String", values = ["even", "odd"] }
    entities.ball.said = { type = "String", shape = [1] }
    setup = [{ print = "-speed" }]
    step = [
        { set = "height", to = "height + speed * gain" },
        { set = "t", to = "t + dt" },
        { set = "ticks", to = "ticks + 1" },
        { set = "said", to = "words[height[0] as i32 % 2]" },
        { set = "log", to = "concat(log, slice(height, [0], [1]))", resize = true, every = 2 },
        { print = "height[0]" },
    ]
    finish = [{ set = "height", to = "height - initial(height)" }]
    check = [
        { name = "counted", that = "height[0] != 4.0", every = 1 },
        { name = "timed", that = "height[0] != 6.0", interval = 0.5 },
    ]
    output = [{ file = "a.csv", columns = { t = "t", rise = "height[0] - initial(height[0])" }, interval = 0.25 }]
"#;

fn sweep(text: &str, steps: u64) -> Sweep {
    let mut scene = Scene::parse("a.toml", text).unwrap();
    scene.set_steps(steps);
    scene.on_warning(|_| ());
    let mut sweep = Sweep::new(&scene);
    sweep.vary("speed", "1,2,3,6").unwrap();
    ["height", "log", "said", "ticks"].into_iter().for_each(|name| sweep.column(name, name));
    sweep
}

/// The table, or nothing if it was stopped, and the lines that were printed.
fn run(sweep: &Sweep, device: &Device) -> (Option<String>, Vec<String>) {
    let printed = Arc::new(Mutex::new(Vec::new()));
    let sink = printed.clone();
    let print = move |text: &str| sink.lock().unwrap().extend(text.lines().map(String::from));
    let report = sweep.run_some(device, 0..sweep.copies(), print, |_| ()).unwrap();
    ((!report.is_interrupted).then(|| report.to_string()), printed.lock().unwrap().clone())
}

fn outputs(folder: &Path) -> Vec<Option<String>> {
    (0..4).map(|copy| std::fs::read_to_string(folder.join(format!("{copy}/a.csv"))).ok()).collect()
}

/// The scene without its resizing, so that its copies share launches.
fn in_lockstep() -> String {
    SCENE.lines().filter(|line| !line.contains("resize")).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_sweep_that_is_stopped_again_and_again_gives_what_an_unbroken_one_does() {
    let device = Device::portable();
    for (text, has_outputs) in [(SCENE, false), (&in_lockstep(), false), (SCENE, true)] {
        let folder = tempfile::tempdir().unwrap();
        let start = |outputs: &str| {
            let mut sweep = sweep(text, 9);
            has_outputs.then(|| sweep.write_outputs(folder.path().join(outputs)));
            sweep
        };
        let (table, printed) = run(&start("unbroken"), &device);
        let mut all_printed = Vec::new();
        let mut stops = 0;
        let last_table = loop {
            let mut sweep = start("broken");
            sweep.write_checkpoints(folder.path().join("c"), 1.try_into().ok());
            (stops > 0).then(|| sweep.resume(folder.path().join("c")));
            // It is asked after each step, and after each copy that runs alone, of which up to three have finished.
            let asked = AtomicUsize::new(0);
            sweep.interrupt_when(move || asked.fetch_add(1, Relaxed) >= if has_outputs { 3 } else { 0 });
            let (table, printed) = run(&sweep, &device);
            all_printed.extend(printed);
            if table.is_some() {
                break table;
            }
            stops += 1;
            assert!(stops < 40, "it makes no progress");
        };
        assert!(stops >= 6 && table.as_ref().unwrap().matches("FAILED").count() >= 3, "{stops}: {table:?}");
        assert_eq!(last_table, table);
        assert_eq!(all_printed, printed, "no step and no setup is done twice");
        assert_eq!(outputs(&folder.path().join("broken")), outputs(&folder.path().join("unbroken")));
        assert_eq!(folder.path().join("c.parts").read_dir().unwrap().count(), if has_outputs { 4 } else { 1 });
    }
}

#[test]
fn a_sweep_goes_on_for_more_steps_on_any_device() {
    let folder = tempfile::tempdir().unwrap();
    let text = in_lockstep();
    let (table, _) = run(&sweep(&text, 9), &Device::portable());
    let devices = devices();
    for (before, after) in devices.iter().zip(devices.iter().cycle().skip(1)) {
        let mut first = sweep(&text, 4);
        first.write_checkpoints(folder.path().join("c"), None);
        run(&first, before);
        let mut second = sweep(&text, 9);
        second.resume(folder.path().join("c"));
        let (resumed, printed) = run(&second, after);
        assert_eq!(resumed, table);
        assert_eq!(printed, ["6", "7", "8", "9", "10", "12"]);
    }
}

#[test]
fn an_edited_sweep_resumes_as_each_copy_would_alone() -> Result<()> {
    let device = Device::portable();
    let folder = tempfile::tempdir().unwrap();
    let mut first = sweep(SCENE, 4);
    first.write_checkpoints(folder.path().join("c"), None);
    run(&first, &device);
    // In turn: a new parameter for all copies, for only some, and copies that had stopped at different steps go on.
    let edits = [("gain = 1.0", "gain = 2.0"), ("t = 0.0", "t = '(speed - 2.0).max(0.0)'"), (">= 12.0", ">= 30.0")];
    for (from, to) in edits {
        let edited = SCENE.replace(from, to);
        let mut second = sweep(&edited, 7);
        second.column("t", "t");
        second.resume(folder.path().join("c"));
        for copy in second.run_some(&device, 0..4, |_| (), |_| ())?.copies {
            let start = |text: &str, steps| {
                let mut scene = Scene::parse("a.toml", text).unwrap();
                scene.set("speed", &copy.parameters[0]).unwrap();
                scene.set_steps(steps);
                scene.on_warning(|_| ());
                scene
            };
            let mut alone = start(SCENE, 4).start(&device)?;
            alone.simulation_mut().on_print(|_| ());
            alone.write_checkpoints(folder.path().join("alone"), None)?;
            alone.finish()?;
            let mut alone = start(&edited, 7).resume(&device, folder.path().join("alone"))?;
            alone.simulation_mut().on_print(|_| ());
            alone.finish()?;
            let expected =
                ["height", "log", "said", "ticks", "t"].map(|it| alone.simulation().array(it).unwrap().to_string());
            assert_eq!(copy.columns, expected, "{to}");
        }
    }
    Ok(())
}

fn decay(device: &Device, copies: usize) -> Result<Batch> {
    let mut simulation = Simulation::new(device, &Kernels::from_sources([])?);
    simulation.insert("sample", "x", Array::filled([300], 64.0_f32)?)?;
    simulation.set("rate", 1.0)?;
    simulation.add(Stage::Step, Op::set("x", "x * rate"));
    simulation.add(Stage::Finish, Op::set("x", "x / initial(x)"));
    simulation.stop_when("x[0] < 10.0");
    Batch::new(simulation, copies)
}

#[test]
fn a_program_saves_and_resumes_its_own_batch() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("c");
    for device in devices() {
        let mut batch = decay(&device, 3)?;
        batch.vary("rate", [2.0, 0.125, 0.5])?;
        batch.vary("x", [32.0, 64.0, 128.0])?;
        batch.step(2)?;
        batch.save_checkpoint_with_notes(&path, &[("mine", "kept")])?;

        let mut batch = decay(&device, 3)?;
        batch.resume(&path)?;
        assert_eq!((batch.steps(), batch.stopped()), (vec![2, 1, 2], vec![false, true, false]));
        batch.step(1)?;
        batch.finish()?;
        assert_eq!(batch.eval("x[299]")?.iter().map(AnyArray::to_string).collect::<Vec<_>>(), ["8", "0.125", "0.125"]);

        let checkpoint = Checkpoint::open(&path, &device)?;
        assert_eq!((checkpoint.copies(), checkpoint.note("mine")), (3, Some("kept")));
        let mut pair = decay(&device, 2)?;
        assert!(pair.restore(&checkpoint).unwrap_err().headline().ends_with("of 3 copies, not a batch of 2 copies"));
        pair.restore(&checkpoint.select(1..3)?)?;
        assert_eq!(pair.array("x", 1)?.as_slice::<f32>()?, [32.0; 300]);
        assert!(checkpoint.select(2..4).is_err() && pair.array("x", 2).is_err());
        assert!(pair.save_checkpoint_with_notes(&path, &[("tensors", "")]).is_err());
    }
    Ok(())
}

#[cfg(feature = "cli")]
mod command {
    use crate::folder::Folder;

    /// Two copies fill a wave on one thread. The check compares every element with the step count.
    const COUNTER: &str = r#"
        steps = 3
        params = { by = 1, start = 0 }
        entities.a.u = { type = "i32", shape = [120000], fill = "start" }
        setup = [{ print = "by" }]
        step = [{ set = "u", to = "u + by" }]
        check = [{ value = "u", equals = "start + step * by" }]
    "#;
    const RUN: &str = "run a.toml --batch by=1..=6 --threads 1";

    fn parts(folder: &Folder, name: &str) -> Vec<String> {
        let files = folder.path(name).read_dir().into_iter().flatten();
        let mut names: Vec<_> = files.map(|file| file.unwrap().file_name().display().to_string()).collect();
        names.retain(|name| name.ends_with(".safetensors"));
        names.sort();
        names
    }

    #[test]
    fn waves_are_saved_once_each_and_resume_on_any_shards() {
        let folder = Folder::with(&[("a.toml", COUNTER)]);
        folder.weft(&format!("{RUN} --set start=7 --checkpoint c")).says(0, &[]);
        let saved = parts(&folder, "c.parts");
        assert_eq!(saved.len(), 3);
        // Nothing is left to do, so nothing is written.
        assert_eq!(folder.weft(&format!("{RUN} --resume c --checkpoint c")).says(0, &[]).stdout, "");
        assert_eq!(parts(&folder, "c.parts"), saved);
        folder.weft(&format!("{RUN} --resume c --checkpoint d")).says(0, &[]);
        std::fs::remove_dir_all(folder.path("c.parts")).unwrap();
        folder.weft(&format!("{RUN} --resume c")).says(2, &["not in the folder `c.parts`"]);
        for (steps, flags) in [(4, "--shards 2"), (6, "--shards 7"), (8, "")] {
            let flags = format!("--resume d --checkpoint d --steps {steps} {flags} --column u[5] --json");
            let outcome = folder.weft(&format!("{RUN} {flags}")).says(0, &[]);
            assert_eq!(outcome.stdout.lines().count(), 1, "the setup has not run again");
            assert_eq!(outcome.report()["copies"][4]["columns"]["u[5]"], 7 + 5 * steps);
        }
        assert_eq!(parts(&folder, "d.parts").len(), 6);
    }

    #[test]
    fn another_batch_or_a_single_run_is_refused() {
        let folder = Folder::with(&[("a.toml", COUNTER)]);
        folder.weft("run a.toml --batch by=1,2 --checkpoint batch").says(0, &[]);
        folder.weft("run a.toml --checkpoint single").says(0, &[]);
        let cases: [(&str, &[&str]); 5] = [
            ("--resume batch", &["holds a batch, not one run", "`--batch`"]),
            ("--resume single --batch by=1,2", &["holds one run, not a batch"]),
            ("--resume batch --batch by=1,3", &["`by` = 2 where this one has 3"]),
            ("--resume batch --batch by=1,2,3", &["2 values of `by`, not 3"]),
            ("--resume batch --batch by=1,2 --batch start=0", &["over `by`, not `by` and `start`"]),
        ];
        for (flags, words) in cases {
            folder.weft(&format!("run a.toml {flags}")).says(2, words);
        }
        folder.write("b.toml", COUNTER.replace("120000", "5"));
        folder.weft("run b.toml --batch by=1,2 --resume batch --checkpoint batch").says(2, &["copy 0", "not [5]"]);
        #[cfg(unix)]
        folder.weft_with_little_room(100, "run a.toml --batch by=1,2 --checkpoint batch").says(2, &["cannot write"]);
        assert_eq!(folder.weft("run a.toml --batch by=1,2 --resume batch").says(0, &[]).stdout, "");
        let part = format!("batch.parts/{}", parts(&folder, "batch.parts")[0]);
        folder.write(&part, &folder.read(&part)[..5000]);
        folder.weft("run a.toml --batch by=1,2 --resume batch").says(2, &["damaged"]);
    }

    #[test]
    #[cfg(unix)]
    fn a_signal_or_a_kill_leaves_a_checkpoint() {
        let folder = Folder::with(&[("a.toml", COUNTER)]);
        folder.weft(&format!("{RUN} --steps 1 --checkpoint c")).says(0, &[]);
        let mut reached = 1;
        for (signal, status) in [("-KILL", None), ("-TERM", Some(143)), ("-KILL", None), ("-INT", Some(130))] {
            let before = folder.read("c");
            let flags = "--resume c --checkpoint c --checkpoint-every 2 --steps 1000000000000 --shards 2";
            let mut child =
                folder.command(&format!("{RUN} {flags}")).stderr(std::process::Stdio::null()).spawn().unwrap();
            crate::folder::wait_until(|| folder.read("c") != before);
            std::process::Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap();
            assert_eq!(child.wait().unwrap().code(), status);
            let report =
                folder.weft(&format!("{RUN} --resume c --steps 0 --json")).says(0, &["past the total"]).report();
            let total: u64 = report["copies"].as_array().unwrap().iter().map(|it| it["steps"].as_u64().unwrap()).sum();
            assert!(total > std::mem::replace(&mut reached, total).max(6));
        }
    }
}
