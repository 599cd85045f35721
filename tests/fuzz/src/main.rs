//! A libFuzzer program with several targets. `run.py` builds and runs it.
//!
//! libFuzzer leaves the options that start with `--` to this file:
//!
//! - `--target=NAME` chooses the target.
//! - `--vocabulary=FILE` is text from which mutations take their words and phrases.
//! - `--findings=FOLDER` makes a panic save its input there, instead of ending the process.
//! - `--cpu-seconds=N` ends the process after that much CPU time.
#![no_main]

mod allocator;
mod mutate;
mod panics;
mod spans;
mod targets;
mod watchdog;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};

use self::mutate::Vocabulary;

/// A slower input is not kept, since its mutations would be slow too.
const SLOW: Duration = Duration::from_millis(150);

enum Target {
    Program(fn(&str) -> weft::Result<()>),
    File(fn(&[u8]) -> weft::Result<()>),
}

static TARGET: LazyLock<Target> = LazyLock::new(|| match option("target").expect("give `--target=NAME`").as_str() {
    "kernels" => Target::Program(targets::kernels),
    "procedures" => Target::Program(targets::procedures),
    "expressions" => Target::Program(targets::expressions),
    "scenes" => Target::Program(targets::scenes),
    "extends" => Target::Program(targets::extends),
    "gmsh" => Target::File(targets::gmsh),
    "vtk" => Target::File(targets::vtk),
    "matrix_market" => Target::File(targets::matrix_market),
    other => panic!("there is no target `{other}`"),
});

static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let read = |path| std::fs::read(path).expect("the vocabulary can be read");
    Vocabulary::new(&option("vocabulary").map(read).unwrap_or_default())
});

static FINDINGS: LazyLock<Option<PathBuf>> = LazyLock::new(|| option("findings").map(PathBuf::from));

fn option(name: &str) -> Option<String> {
    let prefix = format!("--{name}=");
    std::env::args().find_map(|argument| argument.strip_prefix(&prefix).map(String::from))
}

fn start() {
    if let Target::Program(_) = *TARGET {
        allocator::refuse_large_arrays();
    }
    if FINDINGS.is_some() {
        panics::catch_from_now_on();
    }
    let seconds = option("cpu-seconds").map(|text| text.parse().expect("`--cpu-seconds` is a whole number"));
    watchdog::start(seconds.map(Duration::from_secs));
}

fn run_target(input: &[u8]) {
    match *TARGET {
        Target::File(target) => targets::show_error(target(input)),
        Target::Program(target) => {
            let Ok(text) = str::from_utf8(input) else { return };
            // Otherwise each call of the compiler would start a thread of its own.
            targets::show_error(weft_kernels::on_large_stack(|| Ok(target(text))).expect("a thread can start"));
        }
    }
}

fn test(input: &[u8]) -> Corpus {
    let (outcome, time) = watchdog::time(|| std::panic::catch_unwind(|| run_target(input)));
    if let (Err(_), Some(folder)) = (&outcome, &*FINDINGS) {
        panics::save_latest(folder, input);
    }
    if outcome.is_ok() && time < SLOW { Corpus::Keep } else { Corpus::Reject }
}

fuzz_target!(init: start(), |input: &[u8]| -> Corpus { test(input) });

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let random = &mut fastrand::Rng::with_seed(seed.into());
    // A change of bytes rarely leaves a program that parses.
    let percent_by_bytes = if let Target::Program(_) = *TARGET { 8 } else { 50 };
    let mutated = (random.u32(..100) >= percent_by_bytes).then(|| VOCABULARY.mutate(&data[..size], random)).flatten();
    match mutated.filter(|mutated| mutated.len() <= max_size) {
        Some(mutated) => {
            data[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});
