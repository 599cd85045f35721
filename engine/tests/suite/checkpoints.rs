//! Checkpoints: resuming, signals, kills, damage and full disks.
#![cfg(feature = "cli")]

use std::collections::BTreeSet;

use weft::glam::{Mat2, Vec2};
use weft::{Array, Device, Kernels, Op, Result, Scene, Simulation, Stage};

use crate::folder::{Folder, wait_until};

/// `format_1.safetensors` was saved from this at step 3. Neither may ever change.
const STORED: &str = include_str!("../../../tests/checkpoints/format_1.toml");
const SAMPLE: &[u8] = include_bytes!("../../../tests/checkpoints/format_1.safetensors");

const SCENE: &str = r#"
steps = 20
source = '''
#[kernel]
fn wander(position: &mut Array<Vec2>, step: i32, dt: f32) {
    let mut rng = Rng::new(7, tid(), step);
    position[tid()] += Vec2::new(rng.normal(), rng.normal()) * dt;
}

#[kernel]
fn crowd(others: &mut Array<f32>, position: &Array<Vec2>, near: &HashGrid) {
    for j in near.query(position[tid()], 0.3) {
        others[tid()] += position[j].x;
    }
}
'''
params = { dt = 0.25, time = 0.0, count = 200 }
setup = [{ print = "1234" }, { kernel = "wander" }]
step = [
    { kernel = "wander" },
    { kernel = "crowd" },
    { set = "time", to = "time + dt" },
    { set = "log", to = "concat(log, slice(others, [0], [1]))", resize = true, every = 3 },
]
finish = [{ set = "others", to = "others + time as f32" }]
output = [
    { file = "a.csv", columns = { time = "time", moved = "sum(position.x) - initial(sum(position.x))" }, every = 1 },
    { file = "a.svg", columns = { time = "time", x = "position[0]" }, every = 1 },
    { file = "a.pvd", entity = "ants", every = 4 },
    { file = "a.gif", points = "ants", color = "others", size = [160, 140], every = 4 },
]

[entities.ants]
position = { type = "Vec2", shape = ["count"] }
others = { type = "f32", like = "position" }
log = { type = "f32", shape = [0] }
near = { type = "HashGrid", points = "position", cell = 0.3 }
"#;

const COUNTER: &str = r#"
steps = 1000000000000
entities.a.u = { type = "i32", shape = [100000] }
step = [{ set = "u", to = "u + 1" }]
check = [{ value = "u", equals = "step" }]
"#;

#[test]
fn a_resumed_run_gives_the_same_bytes() {
    for device in ["cpu", "portable"] {
        let (folder, run) = (Folder::with(&[("a.toml", SCENE)]), format!("run a.toml --device {device}"));
        folder.weft(&format!("{run} --set dt=0.5 --out x --dump x --checkpoint x/end")).says(0, &["1234"]);
        folder.weft(&format!("{run} --set dt=0.5 --out y --steps 7 --checkpoint saved/7")).says(0, &[]);
        // This run leaves frames behind that are later than the checkpoint.
        folder.weft(&format!("{run} --out y --steps 13 --resume saved/7")).says(0, &[]);
        let outcome = folder.weft(&format!("{run} --out y --dump y --resume saved/7 --checkpoint y/end"));
        assert_eq!(outcome.says(0, &["20 steps"]).stdout, "");
        let names: Vec<_> = folder.path("x").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(names.len(), 14);
        for name in names.iter().map(|name| name.display()) {
            assert!(folder.read(&format!("x/{name}")) == folder.read(&format!("y/{name}")), "{name} differs");
        }
    }
}

/// Particles come and go, a matrix follows their number, and the outputs and a check go by the time.
const CHANGING: &str = r#"
steps = 9
time = "t"
params = { t = 0.0, dt = 0.3 }
step = [
    { set = "t", to = "t + dt" },
    { set = "drops.height", to = "drops.height - 0.4" },
    { keep = "height > 0.0", on = "drops" },
    { append = "nozzle", to = "drops", if = "step % 3 != 1" },
    { set = "k", to = "k * 0.5 + sparse(arange(mass.len()), 0 * arange(mass.len()), mass, mass.len())" },
    { set = "mass", to = "mass + 0.1 * (k * mass)" },
]
check = [{ that = "all(mass > 0.0)", interval = 0.7 }]
output = [{ file = "a.csv", columns = { t = "t", count = "mass.len()", mass = "sum(mass)" }, interval = 0.5 }]

[entities]
nozzle.height = { type = "f32", values = [1.5] }
drops.height = { type = "f32", values = [4, 0.5, 1] }
drops.mass = { type = "f64", like = "height", fill = 1 }
drops.k = { type = "Sparse<f64>", size = "mass.len()" }
"#;

#[test]
fn resized_entities_sparse_matrices_and_the_time_resume_byte_for_byte() {
    let folder = Folder::with(&[("a.toml", CHANGING)]);
    let run = |flags: &str| folder.weft(&format!("run a.toml --device portable {flags}")).says(0, &[]);
    run("--out whole --checkpoint whole/end");
    run("--out parts --steps 5 --checkpoint saved");
    run("--out parts --steps 5 --resume saved --checkpoint saved_again");
    assert!(folder.read("saved") == folder.read("saved_again"));
    run("--out parts --resume saved --checkpoint parts/end");
    assert!(folder.read("whole/end") == folder.read("parts/end"));
    assert_eq!(folder.text("whole/a.csv"), folder.text("parts/a.csv"));
    let table = folder.text("whole/a.csv");
    let counts: BTreeSet<&str> = table.lines().skip(1).map(|row| row.split(',').nth(1).unwrap()).collect();
    assert!(counts.len() > 1, "the number of drops never changed:\n{table}");
}

#[test]
fn an_edited_scene_resumes_if_its_arrays_match() {
    let folder = Folder::with(&[("a.toml", SCENE)]);
    folder.weft("run a.toml --steps 4 --checkpoint c").says(0, &[]);
    let resume = |from: &str, to: &str| {
        folder.write("b.toml", SCENE.replace(from, to));
        folder.weft("run b.toml --steps 5 --resume c --out .")
    };
    resume("dt = 0.25", "dt = 2.0").says(0, &["`dt` has been changed"]);
    assert!(folder.text("a.csv").starts_with("time,moved\n3.0,"));
    resume("count = 200", "count = 201").says(2, &["`ants.others` has the shape [200], not [201]"]);
    resume("\nlog =", "\nnew = { type = 'u8', shape = [1] }\nlog =").says(2, &["no array `ants.new`"]);
    resume("initial(sum(position.x))", "initial(sum(position.y))").says(2, &["not recorded"]);
}

#[test]
fn a_check_that_failed_before_the_checkpoint_stays_failed() {
    let folder = Folder::with(&[("a.toml", "steps = 4\ncheck = [{ that = 'step != 1', every = 1 }]")]);
    folder.weft("run a.toml --steps 2 --checkpoint c").says(1, &[]);
    folder.weft("run a.toml --resume c").says(1, &["before the checkpoint"]);
}

#[test]
fn format_1_still_resumes() -> Result<()> {
    let folder = Folder::with(&[("a.toml", STORED)]);
    folder.write("c", SAMPLE);
    for device in crate::support::devices() {
        let mut run = Scene::parse("a.toml", STORED)?.resume(&device, folder.path("c"))?;
        assert_eq!(run.simulation().steps(), 3);
        assert_eq!(
            run.simulation().read::<Mat2>("turn")?,
            [Mat2::from_cols(Vec2::new(8.0, 24.0), Vec2::new(16.0, 32.0))]
        );
        assert_eq!(run.simulation().read::<String>("label")?, ["3", "3"]);
        run.finish()?;
        assert!(run.checks().iter().all(|check| check.failure.is_none()), "{:?}", run.checks());
    }
    // The checks are for the end of all five steps.
    folder.weft("run a.toml --steps 3 --checkpoint d").says(1, &["3 steps"]);
    folder.python(
        "
import json, zlib
data = open('d', 'rb').read()
start = 8 + int.from_bytes(data[:8], 'little')
header = json.loads(data[8:start])
assert header['__metadata__']['format_version'] == '1' and header['__metadata__']['step'] == '3'
turn = header['box.turn']
assert (turn['dtype'], turn['shape']) == ('F32', [1, 2, 2])
assert np.frombuffer(data[start:][slice(*turn['data_offsets'])], '<f4').tolist() == [8, 16, 24, 32]
assert zlib.crc32(data[:-4]) == int.from_bytes(data[-4:], 'little')",
    );
    Ok(())
}

#[test]
fn any_damage_is_refused() -> Result<()> {
    let folder = Folder::with(&[("a.toml", STORED)]);
    let mut simulation = Scene::parse("a.toml", STORED)?.build(&Device::portable())?;
    for at in 0..SAMPLE.len() {
        let mut flipped = SAMPLE.to_vec();
        flipped[at] ^= 1 << (at % 8);
        for bytes in [&flipped, &SAMPLE[..at]] {
            folder.write("c", bytes);
            assert_eq!(simulation.resume(folder.path("c")).unwrap_err().exit_status(), 2);
        }
    }
    assert_eq!(simulation.steps(), 0);
    folder.weft("run a.toml --resume c").says(2, &["damaged"]);
    let (mut later, key) = (SAMPLE.to_vec(), b"\"format_version\":\"");
    later[SAMPLE.windows(key.len()).position(|it| it == key).unwrap() + key.len()] = b'2';
    folder.write("c", later);
    folder.weft("run a.toml --resume c").says(2, &["format version 2"]);
    folder.write("c", SAMPLE);
    folder.write(
        "b.toml",
        STORED.replace("wet: bool", "wet: u8").replace("wet = true", "wet = 1").replace("0].wet", "0].wet == 1"),
    );
    folder.weft("run b.toml --resume c").says(2, &["fields of `Grain`"]);
    Ok(())
}

#[test]
fn a_simulation_moves_between_devices() -> Result<()> {
    let folder = Folder::with(&[]);
    let mut expected = 1.0;
    for (turn, device) in crate::support::gpu().into_iter().chain(crate::support::devices()).cycle().take(4).enumerate()
    {
        let mut simulation = Simulation::new(&device, &Kernels::parse("none.rs", "")?);
        simulation.insert("a", "u", Array::filled([300], 1.0_f32)?)?;
        simulation.add(Stage::Step, Op::set("u", "u * 2.0"));
        if turn > 0 {
            simulation.resume(folder.path("c"))?;
        }
        simulation.step(2)?;
        simulation.save_checkpoint(folder.path("c"))?;
        expected *= 4.0;
        assert_eq!((simulation.steps(), simulation.read::<f32>("u")?), (2 * turn as u64 + 2, &[expected; 300][..]));
    }
    Ok(())
}

/// The scene's check compares every element with the step count.
fn resumes(folder: &Folder) -> u64 {
    folder.weft("run a.toml --resume c --steps 0 --json").says(0, &[]).report()["steps"].as_u64().unwrap()
}

#[test]
fn a_kill_at_any_moment_leaves_a_checkpoint() {
    let folder = Folder::with(&[("a.toml", COUNTER)]);
    folder.weft("run a.toml --steps 1 --checkpoint c").says(0, &[]);
    let mut reached = 1;
    for delay in 0..8 {
        let before = folder.read("c");
        let mut child = folder.command("run a.toml --resume c --checkpoint c --checkpoint-every 1").spawn().unwrap();
        wait_until(|| folder.read("c") != before);
        std::thread::sleep(std::time::Duration::from_micros(delay * 700));
        child.kill().and_then(|()| child.wait()).unwrap();
        let now = resumes(&folder);
        assert!(now > std::mem::replace(&mut reached, now));
    }
    folder.write(".weft-left.partial", "half");
    folder.weft("run a.toml --steps 1 --checkpoint c").says(0, &[]);
    assert!(!folder.path(".weft-left.partial").exists());
}

#[test]
#[cfg(unix)]
fn a_signal_saves_the_run() {
    let scene = format!("{COUNTER}output = [{{ file = 'a.csv', columns = {{ a = 1 }}, every = 1000 }}]");
    for (signal, status) in [("-INT", 130), ("-TERM", 143)] {
        let folder = Folder::with(&[("a.toml", &scene)]);
        let mut command = folder.command("run a.toml --checkpoint c --out .");
        let mut child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
        wait_until(|| folder.path("a.csv").exists());
        std::process::Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert!(resumes(&folder) > 0);
    }
}

#[test]
#[cfg(unix)]
fn a_full_disk_loses_no_checkpoint() {
    let folder = Folder::with(&[("a.toml", COUNTER)]);
    folder.weft("run a.toml --steps 2 --checkpoint c").says(0, &[]);
    folder.weft_with_little_room(100, "run a.toml --steps 4 --checkpoint c").says(2, &["cannot write `c`"]);
    assert_eq!((resumes(&folder), folder.path("").read_dir().unwrap().count()), (2, 2));
    folder.weft("run a.toml --checkpoint a.toml/c").says(2, &["cannot write in the folder"]);
    folder.weft("run a.toml --checkpoint .").says(2, &["not an ordinary file"]);
}
