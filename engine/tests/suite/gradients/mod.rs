//! Gradients, against closed forms and against central differences.

mod batches;
mod builtins;
mod command;
mod entries;
mod kernels;
mod memory;
mod meshes;
mod products;
mod random;
mod runs;
mod shards;
mod spatial;
mod table;
mod ties;
mod transforms;
mod trees;

use weft::{AnyArray, Device, Gradient, Result, Scene};

use crate::support::devices;

/// Every number of an array, in the order that it prints.
fn numbers(array: &AnyArray) -> Vec<f64> {
    array.convert::<f64>().unwrap().as_slice().to_vec()
}

fn gradient(text: &str, device: &Device, of: &str, wrt: &[&str]) -> Result<Gradient> {
    Scene::parse("scene.toml", text)?.objective(device, of, wrt.iter().copied())?.gradient()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let size = expected.iter().fold(f64::MIN_POSITIVE, |size, value| value.abs().max(size));
    let is_close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance * size);
    assert!(is_close && found.len() == expected.len(), "found {found:?}, expected {expected:?}");
}

/// On every device.
#[track_caller]
fn expect(text: &str, of: &str, expected: &[(&str, &[f64])]) {
    for device in devices() {
        let wrt: Vec<_> = expected.iter().map(|(name, _)| *name).collect();
        let gradient = gradient(text, &device, of, &wrt).unwrap();
        for ((name, found), (_, expected)) in gradient.derivatives.iter().zip(expected) {
            println!("{name} on {}", device.name());
            assert_close(&numbers(found), expected, 2e-5);
        }
    }
}

/// Compares the gradient by the list `x`, a parameter, with differences of plain runs, which share no code with it.
#[track_caller]
fn expect_differences(text: &str, of: &str, x: &[f64], devices: &[Device], tolerance: f64) {
    let mut scene = Scene::parse("scene.toml", text).unwrap();
    let mut value = |k: usize, step: f64| {
        let moved: Vec<_> = x.iter().enumerate().map(|(j, x)| x + if j == k { step } else { 0.0 }).collect();
        scene.set("x", &format!("{moved:?}")).unwrap();
        numbers(&scene.run(&Device::portable()).unwrap().eval(of).unwrap())[0]
    };
    let expected: Vec<_> = (0..x.len()).map(|k| (value(k, 1e-6) - value(k, -1e-6)) / 2e-6).collect();
    let unmoved = value(0, 0.0);
    for device in devices {
        println!("on {}", device.name());
        let gradient = scene.objective(device, of, ["x"]).unwrap().gradient().unwrap();
        assert_close(&[gradient.value], &[unmoved], 1e-9);
        assert_close(&numbers(&gradient.derivatives[0].1), &expected, tolerance);
    }
}

#[track_caller]
fn refusal(text: &str, of: &str, wrt: &str, words: &[&str]) {
    let error = Scene::parse("scene.toml", text).unwrap().objective(&Device::cpu(), of, [wrt]).err().unwrap();
    assert!(error.exit_status() == 2 && words.iter().all(|word| error.to_string().contains(word)), "{error}");
}
