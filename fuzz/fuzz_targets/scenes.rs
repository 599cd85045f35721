//! Any text is a scene or an error. It is compiled as by `weft check`.
#![no_main]

use weft::{Device, Scene};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let start = |scene: Scene| scene.start(&Device::portable().with_threads(1)?)?.simulation_mut().compile_all();
    let _ = Scene::parse("fuzz.toml", text).and_then(start).map_err(|error| error.to_string());
});
