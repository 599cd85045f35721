//! What is particular to the GPU. All other modules run on it too, through `devices()`.

#[cfg(feature = "cli")]
mod command;
mod conditions;
#[cfg(feature = "cli")]
mod fallbacks;
mod fusion;
mod in_flight;
#[cfg(feature = "gpu")]
mod inner_loops;
mod language;
mod lengths;
mod limits;
mod residency;
mod sequences;
#[cfg(feature = "gpu")]
mod shared_device;
mod submissions;
mod sums;
mod translation;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use weft::{Array, Device, Error, Result, Scene, Simulation};

const BENCHMARKS: [&str; 9] = ["chain", "cloth", "lbm", "mandelbrot", "mpm", "nbody", "particles", "reduce", "wave"];

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The adapter as it is, and with only what every adapter has.
fn gpus() -> Vec<Device> {
    crate::support::gpu().into_iter().flat_map(|gpu| [gpu.clone(), gpu.with_baseline_limits().unwrap()]).collect()
}

fn baseline_gpu() -> Option<Device> {
    gpus().pop()
}

/// What a scene prints, and the error or the failed check that it ends in.
fn outcome(device: &Device, scene: &str) -> (String, Option<Error>) {
    let printed = Arc::new(Mutex::new(String::new()));
    let run = || {
        let (mut run, sink) = (Scene::parse("scene.toml", scene)?.start(device)?, printed.clone());
        run.simulation_mut().on_print(move |text| sink.lock().unwrap().push_str(text));
        run.finish()?;
        run.checks().iter().find_map(|check| check.failure.clone()).map_or(Ok(()), Err)
    };
    let error = run().err();
    (printed.lock().unwrap().clone(), error)
}

#[track_caller]
fn passes(device: &Device, scene: &str) {
    if let (_, Some(error)) = outcome(device, scene) {
        panic!("on {}:\n{error}", device.description());
    }
}

fn build(device: &Device, scene: &str) -> Simulation {
    Scene::parse("scene.toml", scene).and_then(|scene| scene.build(device)).unwrap()
}

/// A benchmark's scene, over small inputs.
fn benchmark(name: &str, device: &Device) -> Result<Simulation> {
    let folder = tempfile::tempdir().unwrap();
    let vector = if name == "mpm" { 2 } else { 3 };
    let inputs: [(&[&str], &[usize]); 4] = [
        (&["displacement", "rest_length", "inverse_mass", "mass"], &[300]),
        (&["position", "velocity", "a", "b"], &[300, vector]),
        (&["height", "field"], &[70, 300]),
        (&["f"], &[9, 8, 8]),
    ];
    for (names, shape) in inputs {
        let array = Array::from_fn(shape, |index| 0.3 + index[0] as f32 * 1e-3)?;
        names.iter().try_for_each(|name| array.save_npy(folder.path().join(format!("{name}.npy"))))?;
    }
    Array::from_fn([300, 2], |index| ((index[0] + index[1]) % 300) as i32)?
        .save_npy(folder.path().join("spring.npy"))?;
    for file in ["toml", "rs"].map(|extension| format!("{name}.{extension}")) {
        let source = in_repository("tests/bench/scenes").join(&file);
        if source.exists() {
            std::fs::copy(source, folder.path().join(file)).unwrap();
        }
    }
    let mut scene = Scene::load(folder.path().join(format!("{name}.toml")))?;
    if name == "mandelbrot" {
        scene.set("size", "32")?;
    }
    scene.build(device)
}
