//! Random whole scenes, run in many ways against a NumPy model by `tests/random_scenes.py`.
#![cfg(feature = "cli")]

use std::ops::Range;
use std::process::Command;

use crate::folder::Outcome;
use crate::support::{in_repository, seeds, skip};

/// These aim at temporal blocking, with and without time skewing, and at gradients.
const QUICK_SEEDS: Range<u64> = 5..8;

#[test]
fn random_scenes_agree_with_their_model() {
    let Some(python) = std::env::var_os("WEFT_PYTHON") else {
        return skip("random scenes against NumPy, because WEFT_PYTHON names no Python");
    };
    let seeds = if std::env::var_os("WEFT_SEEDS").is_some() { seeds(0) } else { QUICK_SEEDS };
    let mut command = Command::new(python);
    command.arg(in_repository("tests/random_scenes.py")).arg(env!("CARGO_BIN_EXE_weft"));
    command.args([seeds.start, seeds.end - seeds.start].map(|number| number.to_string())).arg("cpu");
    Outcome::of(&mut command).says(0, &["cpu threads: ", " 0 disagree"]);
}
