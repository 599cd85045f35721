//! The Rust side of tests/bench/compare_python.py: launches `drift` once and then many times, and prints a line of JSON.
//!
//! Its arguments are the kernel file, the number of elements and the number of further launches.

use std::error::Error;
use std::time::Instant;

use weft::glam::Vec3;
use weft::{Array, Device, Kernels};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, count, launches] = &arguments[..] else { return Err("usage: FILE ELEMENTS LAUNCHES".into()) };
    let count: usize = count.parse()?;
    let launches: usize = launches.parse()?;

    let device = Device::cpu();
    let mut drift = Kernels::load(file)?.kernel("drift", &device)?;
    let mut position = Array::<Vec3>::zeros([count])?;
    let velocity = Array::filled([count], Vec3::new(1.0, 2.0, -3.0))?;
    drift.launch((&mut position, &velocity, 0.25))?;
    let clock = Instant::now();
    for _ in 0..launches {
        drift.launch((&mut position, &velocity, 0.25))?;
    }
    let seconds = clock.elapsed().as_secs_f64();

    let points = || position.as_slice().iter().copied();
    let bounds = [points().fold(Vec3::INFINITY, Vec3::min), points().fold(Vec3::NEG_INFINITY, Vec3::max)];
    let bounds = bounds.map(|corner| corner.to_array());
    println!("{}", serde_json::json!({ "seconds": seconds, "bounds": bounds, "backend": device.backend() }));
    Ok(())
}
