//! The program IR as it is printed, and each pass: that it is applied, and that results stay those of plain Rust.

use weft::{Batch, Device, Scene, Shards, Simulation, Stage, Sweep};

use crate::folder::Folder;
use crate::support::devices;

const KERNELS: &str = r#"source = """
#[kernel]
fn kick(v: &mut Array<f32>, x: &Array<f32>, dt: f32) { v[tid()] -= dt * x[tid()]; }
#[kernel]
fn drift(x: &mut Array<f32>, v: &Array<f32>, dt: f32) { x[tid()] += dt * v[tid()]; }
#[kernel]
fn blur(u: &Array2<f32>, next: &mut Array2<f32>) {
    let (i, j) = tid2();
    next[[i, j]] = 0.5 * (u[[(i - 1).max(0), j]] + u[[(i + 1).min(u.dim(0) - 1), j]]);
}
#[kernel]
fn damp(next: &mut Array2<f32>) { let (i, j) = tid2(); next[[i, j]] = next[[i, j]] * 0.75 + 1.0; }
"""
"#;
const SPRINGS: &str = r#"
    params = { dt = 0.25, t = 0.0, total = 0.0 }
    entities.springs = { x = { type = "f32", shape = [100], fill = "arange(100) as f32" }, v = { type = "f32", like = "x" } }
"#;
const SIDE: usize = 768;
const PLATE: &str = r#"
    params = { total = 0.0 }
    shard.plate = { halo = 1 }
    [entities.plate]
    u = { type = "f32", shape = [768, 768], fill = "reshape(arange(768 * 768) % 13, [768, 768]) as f32" }
    next = { type = "f32", like = "u" }
"#;
const SMOOTH: &str = r#"{ kernel = "blur" }, { kernel = "damp" }, { swap = ["u", "next"] }"#;

fn build(device: &Device, step: &str, rest: &str) -> Simulation {
    Scene::parse("scene.toml", &format!("{KERNELS}step = [{step}]\n{rest}")).unwrap().build(device).unwrap()
}

fn cpu() -> Device {
    Device::cpu().with_threads(2).unwrap()
}

#[track_caller]
fn program_with(simulation: &mut Simulation, words: &[&str]) -> String {
    let program = simulation.emit_program(Stage::Step, None).unwrap();
    words.iter().for_each(|word| assert!(program.contains(word), "no `{word}` in:\n{program}"));
    program
}

/// The positions after that many kicks and drifts.
fn springs(count: usize) -> Vec<f32> {
    let advance = |(x, v): (f32, f32), _| (x + 0.25 * (v - 0.25 * x), v - 0.25 * x);
    (0..100).map(|start| (0..count).fold((start as f32, 0.0), advance).0).collect()
}

/// The plate after that many blurs, with `before` called at the start of each.
fn plate(count: usize, mut before: impl FnMut(usize, &mut [f32])) -> Vec<f32> {
    let mut u: Vec<f32> = (0..SIDE * SIDE).map(|position| (position % 13) as f32).collect();
    for step in 0..count {
        before(step, &mut u);
        let at = |row: usize, column: usize| u[row.min(SIDE - 1) * SIDE + column];
        let blurred = |row: usize, column: usize| 0.5 * (at(row.saturating_sub(1), column) + at(row + 1, column));
        u = (0..SIDE * SIDE).map(|position| blurred(position / SIDE, position % SIDE) * 0.75 + 1.0).collect();
    }
    u
}

#[test]
fn a_program_prints_after_each_pass() {
    let step = r#"{ kernel = "kick" }, { kernel = "drift", args = { dt = "dt * 2.0 + t" } },
        { repeat = 3, until = "t > 9.0", do = [{ set = "t", to = "t + dt" }] },
        { set = "v", to = "sort(x)", if = "t > 1.0" }, { print = "t", every = 4 }"#;
    let folder = Folder::with(&[("scene.toml", &format!("{KERNELS}step = [{step}]\n{SPRINGS}"))]);
    let print = |options: &str| folder.weft(&format!("emit scene.toml --as program {options}")).says(0, &[]).stdout;
    insta::assert_snapshot!("lowered", print("--after lower"));
    insta::assert_snapshot!("final", print(""));
    assert_eq!(print("--after block-in-time"), print(""));
    folder.weft("emit scene.toml --as program --after fusion").says(2, &["no pass `fusion`", "`fuse`"]);
    folder.weft("emit scene.toml --after fuse").says(2, &["`--as program`"]);
}

#[test]
fn launches_are_fused_and_blocked_inside_a_loop() {
    let step = r#"{ repeat = 7, do = [{ kernel = "kick" }, { kernel = "drift" }] }"#;
    program_with(&mut build(&cpu(), step, SPRINGS), &["blocked in time, pointwise {", ") + drift("]);
    for device in devices() {
        let mut simulation = build(&device, step, SPRINGS);
        simulation.step(2).unwrap();
        let found = simulation.read::<f32>("x").unwrap();
        assert!(
            found.iter().zip(springs(14)).all(|(found, wanted)| (found - wanted).abs() < 1e-3),
            "{}",
            device.name()
        );
    }
}

#[test]
fn launches_of_one_period_are_fused() {
    let step = r#"{ kernel = "kick", every = 3 }, { kernel = "drift", every = 3 }"#;
    let mut simulation = build(&cpu(), step, SPRINGS);
    program_with(&mut simulation, &[") + drift("]);
    simulation.step(7).unwrap();
    assert_eq!(simulation.read::<f32>("x").unwrap(), springs(3));
}

#[test]
fn a_loop_that_reads_its_counter_is_not_blocked() {
    let step = r#"{ repeat = 3, do = [{ kernel = "drift", args = { dt = "pass" } }] }"#;
    let mut simulation = build(&cpu(), step, SPRINGS);
    assert!(!program_with(&mut simulation, &["loop"]).contains("blocked"));
    simulation.run(weft::Op::set("v", 1.0)).unwrap();
    simulation.step(1).unwrap();
    assert_eq!(simulation.read::<f32>("x").unwrap()[..2], [3.0, 4.0]);
}

#[test]
fn stencils_are_skewed_inside_a_loop() {
    let mut simulation = build(&cpu(), &format!("{{ repeat = 11, do = [{SMOOTH}] }}"), PLATE);
    program_with(&mut simulation, &["in 0..11, blocked in time, skewed"]);
    simulation.step(2).unwrap();
    assert!(simulation.read::<f32>("u").unwrap() == plate(22, |_, _| ()));
}

#[test]
fn steps_are_skewed_between_those_at_which_an_every_is_due() {
    let step = format!(r#"{{ set = "u", to = "u + step as f32", every = 9 }}, {SMOOTH}"#);
    let wanted = plate(25, |step, u| u.iter_mut().filter(|_| step % 9 == 0).for_each(|u| *u += step as f32));
    let run = |device: &Device| {
        let mut simulation = build(device, &step, PLATE);
        let program = program_with(&mut simulation, &["blocked in time, skewed", ") + damp("]);
        simulation.step(4)?;
        simulation.step(21)?;
        Ok((program, simulation.eval("u")?.as_slice::<f32>()?.to_vec()))
    };
    assert!(run(&cpu()).unwrap().1 == wanted);
    let one_thread = Device::cpu().with_threads(1).unwrap();
    let (program, found) = Shards::run_on(&[one_thread.clone(), one_thread], run).unwrap();
    assert!(program.contains("sharded, with the halos of plate.u"), "{program}");
    assert!(found == wanted);
}

#[test]
fn a_fault_in_a_fused_group_under_shards_names_its_own_kernel() {
    let text = r#"
        source = """
        #[kernel] fn first(a: &mut Array<i32>) { a[tid()] = tid(); }
        #[kernel] fn second(a: &Array<i32>) { assert!(a[tid()] != 77, "found {}", a[tid()]); }
        """
        shard.line = {}
        entities.line.a = { type = "i32", shape = [100] }
        step = [{ kernel = "first" }, { kernel = "second" }]
    "#;
    let scene = Scene::parse("line.toml", text).unwrap();
    let outcome = Shards::run_on(&[cpu(), cpu()], |device| {
        let mut simulation = scene.build(device)?;
        program_with(&mut simulation, &[") + second(", "sharded"]);
        simulation.step(1)
    });
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains("found 77") && message.contains("`second`"), "{message}");
}

#[test]
fn a_profile_times_the_blocked_schedule() {
    let mut simulation = build(&cpu(), &format!(r#"{SMOOTH}, {{ set = "total", to = "sum(u)", every = 10 }}"#), PLATE);
    simulation.set_profiling(true);
    simulation.step(25).unwrap();
    let rows = simulation.profile();
    let counts: Vec<_> = rows.iter().map(|row| (row.name.as_str(), row.runs)).collect();
    assert_eq!(counts, [("blur + damp + swap plate.u, plate.next on plate", 25), ("set total", 3)]);
    assert_eq!(rows[0].elements, 25 * (SIDE * SIDE) as u64);
    assert!(rows[0].notes.iter().any(|note| note.contains("blocked in time")), "{:?}", rows[0].notes);
    assert!(simulation.read::<f32>("u").unwrap() == plate(25, |_, _| ()));
}

#[test]
fn a_result_is_computed_where_it_is_wanted_or_swapped_there() {
    for device in devices() {
        let step = r#"{ set = "v", to = "scan(x)" }, { set = "x", to = "gather(x, 99 - arange(100))" }"#;
        let mut simulation = build(&device, step, SPRINGS);
        let program = program_with(&mut simulation, &["springs.v = scan(springs.x)", "swap springs.x, %"]);
        assert!(!program.contains("copy"), "{program}");
        simulation.step(2).unwrap();
        assert_eq!(simulation.read::<f32>("v").unwrap()[..3], [99.0, 197.0, 294.0]);
        assert_eq!(simulation.read::<f32>("x").unwrap()[..3], [0.0, 1.0, 2.0]);
    }
}

#[test]
fn large_temporaries_share_a_buffer() {
    let rest = r#"entities.line.a = { type = "f32", shape = [50000], fill = 1 }
        params.total = 0.0"#;
    let step =
        r#"{ set = "total", to = "{ let b = sum(scan(a)); let c = max(scan(a + 1.0)); c + min(scan(a * b * 0.0)) }" }"#;
    let mut simulation = build(&cpu(), step, rest);
    let count = |simulation: &mut Simulation, after: &str| {
        let program = simulation.emit_program(Stage::Step, Some(after)).unwrap();
        program.lines().filter(|line| line.starts_with("temporary") && line.ends_with("[50000]")).count()
    };
    assert_eq!([count(&mut simulation, "shard"), count(&mut simulation, "reuse-buffers")], [5, 2]);
    simulation.step(2).unwrap();
    assert_eq!(simulation.eval("total").unwrap().as_slice::<f64>().unwrap(), [100_000.0]);
}

#[test]
fn a_batch_is_profiled_in_lockstep() {
    let step = r#"step = [{ kernel = "kick" }, { kernel = "drift" }]"#;
    let folder = Folder::with(&[("scene.toml", &format!("{KERNELS}steps = 5\n{step}\n{SPRINGS}"))]);
    folder.weft("run scene.toml --batch dt=0.1,0.2,0.3 --profile").says(0, &["kick + drift on springs", "elements/s"]);
    let mut sweep = Sweep::new(&Scene::load(folder.path("scene.toml")).unwrap());
    sweep.vary("dt", "0.1,0.2,0.3").unwrap();
    sweep.set_profiling(true);
    let rows = sweep.run(&cpu()).unwrap().profile;
    assert_eq!(rows.iter().map(|row| (row.runs, row.elements)).collect::<Vec<_>>(), [(5, 5 * 3 * 100)]);
}

#[test]
fn a_copy_of_what_only_some_copies_of_a_batch_wrote_differs_between_them() {
    let text = r#"
        source = """
        #[kernel]
        fn number(a: &mut Array<i32>, first: i32) { a[tid()] = first + tid(); }
        #[procedure]
        fn choose(out: &mut Array<i32>, key: i32) {
            let mut scratch = zeros_like(out);
            if key > 0 { number(&mut scratch, 10); }
            let chosen = scratch;
            number(&mut scratch, 100);
            *out = chosen + scratch;
        }
        """
        params.key = 0
        entities.line.out = { type = "i32", shape = [2] }
        step = [{ call = "choose" }]
    "#;
    for device in devices() {
        let mut batch = Batch::new(Scene::parse("line.toml", text).unwrap().build(&device).unwrap(), 2).unwrap();
        batch.vary("key", [0, 1]).unwrap();
        batch.step(2).unwrap();
        let found = batch.eval("out").unwrap();
        assert_eq!([0, 1].map(|copy| found[copy].as_slice::<i32>().unwrap()), [[100, 101], [110, 112]]);
    }
}
