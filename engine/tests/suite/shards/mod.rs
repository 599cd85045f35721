//! Sharded runs, against the same scene on one device.

mod arrays;
mod command;
mod kernels;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use weft::{Device, Result, Scene, Shards};

/// Each array as it prints, which shows every bit of a float, and under the empty name all that the scene printed.
type Contents = BTreeMap<String, String>;

fn contents(text: &str, device: &Device) -> Result<Contents> {
    let (mut run, printed) = (Scene::parse("a.toml", text)?.start(device)?, Arc::new(Mutex::new(String::new())));
    let sink = printed.clone();
    run.simulation_mut().on_print(move |text| sink.lock().unwrap().push_str(text));
    run.finish()?;
    let failures = run.checks().iter().flat_map(|check| &check.failure).map(|failure| failure.to_string());
    let mut all =
        Contents::from([(String::new(), printed.lock().unwrap().clone()), ("failures".into(), failures.collect())]);
    let names: Vec<_> = run.simulation().arrays().map(|(entity, name, _)| format!("{entity}.{name}")).collect();
    for name in names {
        all.insert(name.clone(), run.simulation_mut().eval(name)?.to_string());
    }
    Ok(all)
}

fn on_shards(text: &str, device: &Device, count: usize) -> Result<Contents> {
    Shards::run_on(&vec![device.clone(); count], |device| contents(text, device))
}

/// Uneven slabs, and more shards than most of these arrays have rows. Compiling for each shard would take long, so only
/// the fewest run on every device.
#[track_caller]
fn assert_same(text: &str) -> Contents {
    let expected = contents(text, &Device::portable()).unwrap();
    for count in [3, 11] {
        assert_eq!(on_shards(text, &Device::portable(), count).unwrap(), expected, "on {count} shards");
    }
    for device in crate::support::devices() {
        assert_eq!(on_shards(text, &device, 2).unwrap(), expected, "on {}", device.name());
    }
    expected
}

#[track_caller]
fn assert_fails(text: &str, status: u8, words: &[&str]) {
    let error = on_shards(text, &Device::portable(), 3).unwrap_err();
    assert!(error.exit_status() == status && words.iter().all(|word| error.to_string().contains(word)), "{error}");
}
