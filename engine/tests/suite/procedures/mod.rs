//! Procedures. The scenes in tests/conformance/procedures test what they compute.

mod combined;
mod direct;
mod library;
mod mistakes;
mod rules;
mod schedule;

use weft::{Device, Scene, Simulation};

fn built(text: &str, device: &Device) -> Simulation {
    Scene::parse("scene.toml", text).and_then(|scene| scene.build(device)).unwrap_or_else(|error| panic!("{error}"))
}

fn number(simulation: &mut Simulation, expression: &str) -> f64 {
    let value = simulation.eval(expression).unwrap_or_else(|error| panic!("{error}"));
    value.convert::<f64>().unwrap().as_slice()[0]
}
