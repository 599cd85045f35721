//! Any text is a kernel file or an error. Its kernels are lowered, and never run.
#![no_main]

use weft::{Device, Kernels, Listing, Simulation};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let emit = |kernels| Simulation::new(&Device::portable(), &kernels).emit(Listing::Ir, None);
    let _ = Kernels::parse("fuzz.rs", text).and_then(emit).map_err(|error| error.to_string());
});
