//! Whole runs: what moves, what waits, and what faults.

use weft::{Batch, Device, ErrorKind, Op, Result, Scene, Simulation, Stage, Traffic};

use super::baseline_gpu;
use crate::support::{gpu, in_repository};

/// A sheet that waves and stretches, under a grid whose cells follow it, a mesh and a tree of boxes.
const WAVING: &str = "
    source = '''
    #[kernel]
    fn weave(triangle: &mut Array<IVec3>) {
        let corner = tid() / 2 / 9 * 10 + tid() / 2 % 9;
        triangle[tid()] = corner + if tid() % 2 == 0 { IVec3::new(0, 1, 11) } else { IVec3::new(0, 11, 10) };
    }

    #[kernel]
    fn wave(point: &mut Array<Vec3>, step: i32, rate: f32) {
        let (row, column) = (tid() / 10, tid() % 10);
        point[tid()] = IVec3::new(row, (row * column + step) % 3, column).as_vec3() * (1.0 + rate * step as f32);
    }

    #[kernel]
    fn count(total: &mut Array<f32>, point: &Array<Vec3>, near: &HashGrid) {
        for j in near.query(point[tid()], 2.0) { total[tid()] = total[tid()] * 0.5 + j as f32; }
    }

    #[kernel]
    fn meet(total: &mut Array<f32>, point: &Array<Vec3>, surface: &Mesh, tree: &Bvh) {
        for j in tree.query_box(point[tid()] - 1.0, point[tid()] + 1.0) { total[tid()] += j as f32; }
        total[tid()] += surface.closest_point(point[tid()] + 0.375, 9.0).distance;
    }
    '''
    params = { rate = 0.125, size = { type = 'f32', value = 1 } }
    setup = [{ kernel = 'weave' }]
    step = [{ kernel = 'wave' }, { set = 'size', to = 'max(point.y)' }, { kernel = 'count' }, { kernel = 'meet' }]

    [entities.sheet]
    point = { type = 'Vec3', shape = [100] }
    total = { type = 'f32', like = 'point' }
    triangle = { type = 'IVec3', shape = [162] }
    near = { type = 'HashGrid', points = 'point', cell = 'size', period = 'size * 8.0' }
    surface = { type = 'Mesh', points = 'point', triangles = 'triangle' }
    tree = { type = 'Bvh', lower = 'point', upper = 'point' }";

fn build(scene: &str, device: &Device) -> Result<Simulation> {
    Scene::parse("scene.toml", scene)?.build(device)
}

/// That of four steps after the first three.
fn steady(simulation: &mut Simulation) -> Result<Traffic> {
    simulation.step(3)?;
    let before = simulation.traffic();
    simulation.step(4)?;
    Ok(simulation.traffic() - before)
}

#[track_caller]
fn assert_alike(found: &[f32], expected: &[f32]) {
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-3), "{found:?}, not {expected:?}");
}

fn on_the_host(scene: &str, steps: u64) -> Result<Vec<f32>> {
    let mut simulation = build(scene, &Device::portable())?;
    simulation.step(steps)?;
    Ok(simulation.read("total")?.to_vec())
}

#[test]
fn steady_steps_move_nothing_and_a_second_kernel_shares_the_first_ones_build() -> Result<()> {
    let Some(device) = baseline_gpu() else { return Ok(()) };
    let mut simulation = build(WAVING, &device)?;
    let once = steady(&mut simulation)?;
    assert_eq!([once.submissions, once.bytes_to_device, once.bytes_to_host], [1, 0, 0]);
    assert_alike(simulation.read("total")?, &on_the_host(WAVING, 7)?);
    simulation.add(Stage::Step, Op::kernel("meet"));
    assert_eq!(steady(&mut simulation)?.dispatches, once.dispatches + 4);
    Ok(())
}

/// The host guesses that the condition stays as it is, and records on. Wherever that is wrong, the GPU skips a build that
/// the next kernel needs.
#[test]
fn builds_do_not_wait_for_a_condition() -> Result<()> {
    let Some(device) = baseline_gpu() else { return Ok(()) };
    let guarded = "{ kernel = 'meet', if = 'size < 2.5' }, { kernel = 'meet' }]";
    let scene = WAVING.replace("{ kernel = 'count' }, { kernel = 'meet' }]", guarded);
    let scene = scene.replace("rate * step as f32", "(step % 40 / 39) as f32");
    let mut simulation = build(&scene, &device)?;
    simulation.step(82)?;
    assert!(simulation.traffic().submissions < 60, "{:?}", simulation.traffic());
    let expected = on_the_host(&scene, 82)?;
    assert!(simulation.read::<f32>("total")?.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.1));
    Ok(())
}

#[test]
fn the_gallerys_arrays_stay() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    for (name, size, value) in [("dam_break", "across", "10"), ("grains", "side", "5"), ("cloth", "nodes", "9")] {
        let mut scene = Scene::load(in_repository(&format!("scenes/{name}.toml")))?;
        scene.set(size, value)?;
        let traffic = steady(&mut scene.build(&device)?)?;
        assert_eq!([traffic.bytes_to_device, traffic.bytes_to_host], [0, 0], "{name}");
    }
    Ok(())
}

#[test]
fn entries_on_the_host_batches_and_resumed_runs_see_their_own_structures() -> Result<()> {
    let Some(device) = baseline_gpu() else { return Ok(()) };
    let on_host = "{ kernel = 'meet', device = 'portable' }, { kernel = 'count', device = 'portable' }";
    let mixed = WAVING.replace("{ kernel = 'meet' }]", &format!("{on_host}, {{ kernel = 'meet' }}]"));
    let mut simulation = build(&mixed, &device)?;
    simulation.step(4)?;
    assert_alike(simulation.read("total")?, &on_the_host(&mixed, 4)?);

    let mut batch = Batch::new(build(WAVING, &device)?, 2)?;
    batch.vary("rate", [0.125, 0.5])?;
    batch.step(3)?;
    for (found, rate) in batch.eval("total")?.iter().zip(["0.125", "0.5"]) {
        assert_alike(found.as_slice()?, &on_the_host(&WAVING.replace("0.125", rate), 3)?);
    }

    let folder = tempfile::tempdir().unwrap();
    let checkpoint = folder.path().join("sheet.safetensors");
    let mut simulation = build(WAVING, &device)?;
    simulation.step(2)?;
    simulation.save_checkpoint(&checkpoint)?;
    simulation.step(3)?;
    let unbroken = simulation.read::<f32>("total")?.to_vec();
    let mut resumed = build(WAVING, &device)?;
    resumed.resume(&checkpoint)?;
    resumed.step(3)?;
    assert_eq!(resumed.read::<f32>("total")?, unbroken);
    Ok(())
}

#[test]
fn what_the_gpu_finds_wrong_is_the_hosts_fault() -> Result<()> {
    let Some(device) = baseline_gpu() else { return Ok(()) };
    let late = |entry: &str| WAVING.replace("{ kernel = 'count' }", &format!("{entry}, {{ kernel = 'count' }}"));
    let scenes = [
        (late("{ set = 'triangle', to = 'triangle + step as i32 / 2' }"), "triangle 160 is [89, 90, 100], which"),
        (late("{ set = 'size', to = 'size * (2 - step) as f32' }"), "`cell` must be positive and finite, and it is 0"),
        (WAVING.replace("size * 8.0", "size * (2 - step) as f32"), "`period` must be positive, and it is 0"),
    ];
    for (scene, message) in scenes {
        let [found, expected] = [&device, &Device::portable()].map(|device| build(&scene, device)?.step(4));
        let [found, expected] = [found, expected].map(Result::unwrap_err);
        assert_eq!(found.kind(), ErrorKind::Fault);
        let [found, expected] = [found, expected].map(|error| error.to_string());
        // The message, and the line that it points at.
        assert!(found.contains(message) && found.lines().take(2).eq(expected.lines().take(2)), "{found}\n{expected}");
    }
    Ok(())
}
