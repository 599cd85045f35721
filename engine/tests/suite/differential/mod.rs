//! Seeded random programs and systems, whose results are compared with plain Rust or with another device.
//!
//! `WEFT_SEEDS=5000` runs that many, and `WEFT_SEEDS=17..18` only those.

mod derivatives;
mod dice;
mod indices;
mod kernels;
mod layouts;
mod procedures;
mod programs;
mod solvers;

use std::panic::{AssertUnwindSafe, catch_unwind};

use weft::Device;

use crate::support::seeds;

/// Runs `check` on every seed, also after a failure. Gives what it returned for each.
fn for_each_seed<T>(default_count: u64, check: impl Fn(u64) -> T) -> Vec<T> {
    let mut results = Vec::new();
    let mut failed = Vec::new();
    for seed in seeds(default_count) {
        match catch_unwind(AssertUnwindSafe(|| check(seed))) {
            Ok(result) => results.push(result),
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    results
}

fn has_f64(device: &Device) -> bool {
    !device.description().contains("no f64")
}
