//! Crosses every operation with every transformation and device, and makes the manual's table of what combines.
//!
//! The operations are found in `engine/src/ops`, where each file's head has a scene's entry as its example.

use std::fmt::Write;
use std::sync::{Arc, Mutex};

use weft::{Batch, Device, ErrorKind, Result, Scene, Shards, Simulation, Stage};

use crate::support::{devices, in_repository};

const STEPS: u64 = 3;
const RATES: [f64; 2] = [0.5, 1.25];

/// Sums of these numbers are exact, so that their order cannot show in what is printed.
const SCENE: &str = r#"
steps = 3
source = """
#[kernel]
fn drift(u: &mut Array<f64>, rate: f64) { u[tid()] += rate * 0.0625 * tid() as f64; }

#[kernel]
fn blur(u: &Array<f64>, next: &mut Array<f64>) {
    let i = tid();
    next[i] = 0.5 * (u[(i - 1).max(0)] + u[(i + 1).min(u.len() - 1)]);
}

#[kernel]
fn crowd(point: &Array<DVec2>, near: &HashGrid, weight: &mut Array<f64>, rate: f64) {
    for j in near.query(point[tid()], 1.5) { weight[tid()] += rate * point[j].x; }
}

#[kernel]
fn shade(point: &Array<DVec2>, tree: &Bvh, weight: &mut Array<f64>) {
    for (_, distance) in tree.query_ray(point[tid()] - 0.125, DVec2::X, 9.0) { weight[tid()] += distance; }
}

#[kernel]
fn couple(link: &Array<IVec2>, k: &mut Sparse<f64>, rate: f64) { k[link[tid()]] += rate; }

#[kernel]
fn spread(point: &Array<DVec2>, weight: &mut Array<f64>, rate: f64) {
    std::elements::triangle([0, 1, 2], point).assemble_vector(weight, 2, |at, i| rate * at.position.x * at.shape[i]);
}

#[procedure]
fn settle(u: &mut Array<f64>, rate: f64) -> f64 {
    let mut next = zeros_like(u);
    for sweep in 1..=4 {
        blur(u, &mut next);
        swap(u, &mut next);
        if max(u) * rate < 2.1 { return sweep as f64; }
    }
    sum(u)
}
"""
params = { rate = 0.5, total = 0.0 }
shard.rod = { halo = 1 }
# No two elements tie, since a result has a kink there.
setup = [{ set = "u", to = "u + arange(12).pow(3) as f64 / 65536.0" }]
step = [{ kernel = "drift" }, ENTRY]

[entities]
rod.u = { type = "f64", values = [1.125, 3.25, 2.375, 0.625, 1.75, 2.875, 0.25, 3.625, 1.375, 2.625, 0.875, 3.125] }
rod.next = { type = "f64", like = "u" }
bin.spare = { type = "f64", shape = [2] }
drops.size = { type = "f64", values = [1.5, 0.25, 2.5, 0.75] }
drops.mass = { type = "f64", like = "size", fill = "rate * 2.0" }
source.size = { type = "f64", values = [0.375, 3.0] }
cloud.point = { type = "DVec2", values = [[0, 0], [1, 0], [5, 5]] }
cloud.weight = { type = "f64", like = "point" }
cloud.near = { type = "HashGrid", points = "point", cell = 1.5 }
cloud.top = { type = "DVec2", like = "point" }
cloud.bottom = { type = "DVec2", like = "point" }
cloud.tree = { type = "Bvh", lower = "bottom", upper = "top" }
cloud.link = { type = "IVec2", values = [[0, 1], [2, 2]] }
cloud.k = { type = "Sparse<f64>", pattern = "link", size = 3 }
"#;

/// One number that every element of every array has a share in, by its position.
const OUTCOME: &str = "total + inner(u, (arange(u.len()) + 1) as f64) + inner(spare, (arange(spare.len()) + 2) as f64) \
    + inner(drops.size * mass, (arange(mass.len()) + 3) as f64) + sum(weight)";

/// What is no operation of the host's, and so has no file among those.
const LOWERED: [(&str, &str); 21] = [
    ("a kernel and a swap", r#"{ kernel = "blur" }, { swap = ["u", "next"] }"#),
    ("a reduction", r#"{ set = "total", to = "total + max(u) * mean(u * 3.0)" }"#),
    ("`every`", r#"{ kernel = "drift", every = 2 }"#),
    ("`if`", r#"{ kernel = "drift", if = "sum(u) > 31.0" }"#),
    ("`repeat`", r#"{ repeat = 40, until = "max(u) > 4.9", do = [{ kernel = "drift" }] }"#),
    ("a procedure", r#"{ call = "settle", into = "total" }"#),
    ("`argmin`, `argmax`", r#"{ set = "total", to = "total + u[argmax(u)] * argmin(u) as f64" }"#),
    ("`select`", r#"{ set = "u", to = "select(u > 2.2, u * rate, 1.0)" }"#),
    ("`zeros`, `full`, `arange`", r#"{ set = "u", to = "u + zeros_like(u) + full([12], rate) * arange(12) as f64" }"#),
    ("`gather` of numbers", r#"{ set = "u", to = "gather(u, 11 - arange(12))" }"#),
    ("`keep`", r#"{ keep = "size > 0.3 + 0.5 * step", on = "drops" }"#),
    ("`keep` of sharded arrays", r#"{ keep = "u > 1.01", on = "rod" }"#),
    ("`reorder` of sharded arrays", r#"{ reorder = "argsort(u)", on = "rod" }"#),
    ("`reorder`", r#"{ reorder = "argsort(size)", on = "drops" }"#),
    (
        "`Sparse`: assembly, while its pattern changes",
        r#"{ set = "link", to = "link.yx() % (3 - step % 2)" }, { kernel = "couple" }, { set = "weight", to = "k * point.x" }"#,
    ),
    (
        "`Sparse`: algebra",
        r#"{ set = "k", to = "transpose(k) * k - sparse([0, 2], [1, 1], rate, 3)" }, { set = "weight", to = "diagonal(k)" }"#,
    ),
    ("`Sparse` times a sharded array", r#"{ set = "u", to = "sparse(arange(12), 11 - arange(12), rate, 12) * u" }"#),
    (
        "a `Bvh` whose boxes move",
        r#"{ set = "top", to = "top + point + rate" }, { set = "bottom", to = "top - 3.0 * rate" }, { kernel = "shade" }"#,
    ),
    ("`std::elements`", r#"{ kernel = "spread", over = [1] }"#),
    (
        "`newton`, matrix-free",
        r#"{ set = "u", to = "newton(|x| sum(x * x * (0.5 + rate * x / 3.0) - u * x), |x| x + rate * x * x - u, |x, v| v + 2.0 * rate * x * v, u)" }"#,
    ),
    (
        "`with_derivative`",
        r#"{ set = "u", to = "with_derivative(|| u * rate, |_| (u, rate), |_, seed| (seed * rate, inner(seed, u)))" }"#,
    ),
];

/// Each operation's name, and its entry.
fn operations() -> Vec<(String, String)> {
    let mut found = Vec::new();
    for file in in_repository("engine/src/ops").read_dir().unwrap() {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().display().to_string();
        let Ok(text) = std::fs::read_to_string(&path) else { continue };
        match text.lines().find_map(|line| line.strip_prefix("//! Example: `")?.strip_suffix('`')) {
            Some(entry) => found.push((format!("`{name}`"), entry.to_owned())),
            // A gradient's input is marked in every gradient.
            None => assert!(name == "input" || !text.contains("impl Operation for"), "{name}.rs has no example"),
        }
    }
    found.sort();
    LOWERED.map(|(name, entry)| (name.to_owned(), entry.to_owned())).into_iter().chain(found).collect()
}

fn scene(entry: &str, rate: f64) -> Scene {
    let mut scene = Scene::parse("cell.toml", &SCENE.replace("ENTRY", entry)).unwrap();
    scene.set("rate", &format!("{rate:?}")).unwrap();
    scene.on_warning(|_| ());
    scene
}

/// The outcome of a run, and what it printed.
type Seen = (f64, String);

fn build(scene: &Scene, device: &Device) -> Result<(Simulation, Arc<Mutex<String>>)> {
    let mut simulation = scene.build(device)?;
    let printed = Arc::new(Mutex::new(String::new()));
    let sink = printed.clone();
    simulation.on_print(move |text| sink.lock().unwrap().push_str(text));
    Ok((simulation, printed))
}

fn finish(mut simulation: Simulation, printed: &Mutex<String>) -> Result<Seen> {
    simulation.step(STEPS - simulation.steps())?;
    let outcome = simulation.eval(OUTCOME)?.as_slice::<f64>()?[0];
    Ok((outcome, printed.lock().unwrap().clone()))
}

fn plain(scene: &Scene, device: &Device) -> Result<Seen> {
    let (simulation, printed) = build(scene, device)?;
    finish(simulation, &printed)
}

fn profiled(scene: &Scene, device: &Device) -> Result<Seen> {
    let (mut simulation, printed) = build(scene, device)?;
    simulation.set_profiling(true);
    simulation.step(STEPS)?;
    assert!(simulation.profile().iter().any(|row| row.stage == Stage::Step && row.runs >= STEPS));
    finish(simulation, &printed)
}

fn resumed(scene: &Scene, device: &Device) -> Result<Seen> {
    let file = tempfile::tempdir().unwrap();
    let path = file.path().join("saved.weft");
    let (mut first, earlier) = build(scene, device)?;
    first.step(1)?;
    first.save_checkpoint(&path)?;
    let (mut second, later) = build(scene, device)?;
    second.resume(&path)?;
    let (outcome, printed) = finish(second, &later)?;
    Ok((outcome, earlier.lock().unwrap().clone() + &printed))
}

fn sharded<R: Send>(device: &Device, run: impl Fn(&Device) -> Result<R> + Sync) -> Result<R> {
    Shards::run_on(&[device.clone(), device.clone()], run)
}

/// A copy for each rate. With `resumes`, it goes through a checkpoint.
fn batched(entry: &str, device: &Device, resumes: bool) -> Result<Vec<Seen>> {
    let printed = Arc::new(Mutex::new(vec![String::new(); RATES.len()]));
    let make = || {
        let mut batch = Batch::new(scene(entry, RATES[0]).build(device)?, RATES.len())?;
        batch.vary("rate", RATES)?;
        batch.vary("mass", RATES.map(|rate| 2.0 * rate))?;
        let sink = printed.clone();
        batch.on_print(move |copy, text| sink.lock().unwrap()[copy].push_str(text));
        Result::<Batch>::Ok(batch)
    };
    let mut batch = make()?;
    batch.step(1)?;
    if resumes {
        let folder = tempfile::tempdir().unwrap();
        batch.save_checkpoint(folder.path().join("saved.weft"))?;
        batch = make()?;
        batch.resume(folder.path().join("saved.weft"))?;
    }
    batch.step(STEPS - 1)?;
    let outcomes = batch.eval(OUTCOME)?.into_iter().map(|outcome| outcome.as_slice::<f64>().unwrap()[0]);
    Ok(outcomes.zip(printed.lock().unwrap().clone()).collect())
}

fn slope(scene: &Scene, device: &Device) -> Result<f64> {
    Ok(scene.objective(device, OUTCOME, ["rate"])?.gradient()?.derivatives[0].1.as_slice::<f64>()?[0])
}

const COLUMNS: [&str; 8] =
    ["run", "profile", "checkpoint", "batch", "batch, checkpoint", "shards", "gradient", "gradient, shards"];

/// For each column, nothing if it agrees with the plain run on `portable`, or else the reason that it was refused for.
fn row(name: &str, entry: &str, device: &Device) -> Vec<Option<String>> {
    let reference =
        |rate: f64| plain(&scene(entry, rate), &Device::portable()).unwrap_or_else(|error| panic!("{name}: {error}"));
    let expected = RATES.map(reference);
    let expected_slope = (reference(RATES[1] + 1e-6).0 - reference(RATES[1] - 1e-6).0) / 2e-6;
    let is_near = |found: f64, wanted: f64, tolerance: f64| (found - wanted).abs() <= tolerance * wanted.abs();
    let copies = |seen: Vec<Seen>| {
        let agrees = |(seen, wanted): (&Seen, &Seen)| is_near(seen.0, wanted.0, 1e-12) && seen.1 == wanted.1;
        (seen.iter().rev().zip(expected.iter().rev()).all(agrees), format!("{seen:?}, not {expected:?}"))
    };
    let one = |seen: Seen| copies(vec![seen]);
    let derivative = |slope: f64| (is_near(slope, expected_slope, 1e-6), format!("{slope}, not {expected_slope}"));
    let scene = &scene(entry, RATES[1]);
    let cells = [
        plain(scene, device).map(one),
        profiled(scene, device).map(one),
        resumed(scene, device).map(one),
        batched(entry, device, false).map(copies),
        batched(entry, device, true).map(copies),
        sharded(device, |device| plain(scene, device)).map(one),
        slope(scene, device).map(derivative),
        sharded(device, |device| slope(scene, device)).map(derivative),
    ];
    let judge = |(cell, column): (Result<(bool, String)>, &str)| match cell {
        Ok((agrees, found)) => {
            assert!(agrees, "{name}, {column}, on {}: {found}", device.name());
            None
        }
        // What happens during a run is a fault.
        Err(error) if error.kind() == ErrorKind::Invalid => Some(error.headline().to_owned()),
        Err(error) => panic!("{name}, {column}, on {}: {error}", device.name()),
    };
    cells.into_iter().zip(COLUMNS).map(judge).collect()
}

fn table(device: &Device) -> String {
    let mut table = format!("| | {} |\n|{}\n", COLUMNS.join(" | "), " --- |".repeat(COLUMNS.len() + 1));
    let mut refusals = String::new();
    for (name, entry) in operations() {
        let row = row(&name, &entry, device);
        let cells: Vec<&str> = row.iter().map(|refusal| if refusal.is_some() { "refused" } else { "yes" }).collect();
        writeln!(table, "| {name} | {} |", cells.join(" | ")).unwrap();
        for (refusal, column) in row.iter().zip(COLUMNS) {
            refusal.iter().for_each(|reason| writeln!(refusals, "- {name}, {column}: {reason}").unwrap());
        }
    }
    format!("{table}\n{refusals}")
}

fn check(name: &str) {
    const MARK: &str = "<!-- made by `WEFT_BLESS=1 cargo test combinations` -->\n";
    let Some(device) = devices().into_iter().find(|device| device.name() == name) else { return };
    let path = in_repository("docs/combinations.md");
    let page = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let (head, written) = page.split_once(MARK).unwrap();
    let table = table(&device);
    if std::env::var_os("WEFT_BLESS").is_some() {
        return std::fs::write(&path, format!("{head}{MARK}{table}")).unwrap();
    }
    assert!(table.trim() == written.trim(), "docs/combinations.md does not hold on {name}, where it is:\n{table}");
}

#[test]
fn the_table_holds_on_cpu() {
    check("cpu");
}

#[test]
fn the_table_holds_on_gpu() {
    check("gpu");
}
