//! The command on machines with another LLVM, or none.
#![cfg(feature = "cli")]

use std::path::{Path, PathBuf};
use std::process::Command;

use weft::Device;

use crate::folder::{Folder, Outcome};
use crate::support::{in_repository, skip};

const TRIPLING: (&str, &str) = (
    "tripling.toml",
    "source = '#[kernel] fn triple(x: &mut Array<f32>) { x[tid()] *= 3.0; }'
    entities.row.x = { type = 'f32', shape = [100], fill = 2.0 }
    step = [{ kernel = 'triple' }]
    check = [{ value = 'x[99]', equals = 6.0 }]",
);

/// The folder of llvmlite's library.
fn llvmlite() -> Option<PathBuf> {
    let script = "import llvmlite; print(llvmlite.__path__[0])";
    let output =
        std::env::var_os("WEFT_PYTHON").and_then(|python| Command::new(python).args(["-c", script]).output().ok());
    let Some(output) = output.filter(|output| output.status.success()) else {
        skip("llvmlite's LLVM, because WEFT_PYTHON names no Python that has it");
        return None;
    };
    Some(Path::new(String::from_utf8(output.stdout).unwrap().trim()).join("binding"))
}

#[test]
fn without_llvm_it_interprets_and_says_how_to_get_one() {
    let folder = Folder::with(&[]);
    folder.weft("new").says(0, &[]);
    let mut command = folder.command("run scene.toml --steps 10 --json");
    let outcome = Outcome::of(command.env("WEFT_LLVM", "nothing")).says(0, &["install LLVM 16 or later"]);
    assert_eq!(outcome.report()["backend"], "portable");
}

#[test]
fn a_distributions_llvm_runs_the_scenes() {
    let Some(library) = std::env::var_os("WEFT_OTHER_LLVM") else {
        return skip("another LLVM, because WEFT_OTHER_LLVM names none");
    };
    let folder = Folder::with(&[]);
    Outcome::of(folder.command("devices").env("WEFT_LLVM", &library)).says(0, &[library.to_str().unwrap()]);
    let scenes = ["tests/acceptance/semantics", "tests/acceptance/generics", "tests/conformance/language"];
    Outcome::of(folder.command("test").args(scenes.map(in_repository)).env("WEFT_LLVM", &library))
        .says(0, &[" 0 failed"]);
}

#[test]
fn devices_says_what_was_tried_and_what_to_do() {
    let extension = std::env::consts::DLL_EXTENSION;
    let [older, newer] = [9, 21].map(|version| format!("libLLVM-{version}.{extension}"));
    let folder =
        Folder::with(&[(&format!("lib/{older}"), "text"), (&format!("lib/{newer}"), "text"), ("empty/file", "")]);
    let devices = |place| Outcome::of(folder.command("devices").env("WEFT_LLVM", folder.path(place)));

    let outcome =
        devices("lib").says(0, &["cpu       block interpreter", "for the fast path, install LLVM 16", "pip install"]);
    let [first, second] =
        [newer, older].map(|name| outcome.stdout.find(&format!("{name}: it cannot be loaded")).unwrap());
    assert!(first < second, "{}", outcome.stdout);
    devices("empty").says(0, &["empty: no LLVM there", "empty, but there is no LLVM in it"]);
    folder.weft("devices").says(0, &["passed its self-test, and is in use"]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_llvm_that_miscompiles_is_not_trusted() {
    let Some(real) = std::env::var_os("WEFT_OTHER_LLVM") else {
        return skip("a broken LLVM, because WEFT_OTHER_LLVM names none to make it from");
    };
    let folder = Folder::with(&[TRIPLING, ("broken.c", include_str!("broken_llvm.c"))]);
    let broken = folder.path("libLLVM-99.so");
    let mut compiler = Command::new("cc");
    compiler
        .args(["-shared", "-fPIC", "-o"])
        .arg(&broken)
        .arg(folder.path("broken.c"))
        .arg("-Wl,--no-as-needed")
        .arg(&real);
    Outcome::of(&mut compiler).says(0, &[]);

    let run = |place: &Path| Outcome::of(folder.command("run tripling.toml --json").env("WEFT_LLVM", place));
    let outcome = run(&broken).says(0, &["kernels will be interpreted", "it failed its self-test: a kernel gave"]);
    assert_eq!(outcome.report()["backend"], "portable");

    // The search goes on to the next library.
    std::os::unix::fs::symlink(&real, folder.path("libLLVM-16.so")).unwrap();
    assert_eq!(run(&folder.path("")).says(0, &[]).report()["backend"], "llvm");
    Outcome::of(folder.command("devices").env("WEFT_LLVM", folder.path("")))
        .says(0, &["libLLVM-99.so: it failed its self-test", "libLLVM-16.so: passed"]);
}

#[test]
fn llvmlite_runs_the_scenes() {
    let Some(library) = llvmlite() else { return };
    let folder = Folder::with(&[TRIPLING]);
    let weft = |arguments| {
        let mut command = folder.command(arguments);
        command.env("WEFT_LLVM", &library).env("WEFT_CACHE", folder.path("cache")).env_remove("WEFT_NO_CACHE");
        command
    };
    for _ in 0..2 {
        assert_eq!(Outcome::of(&mut weft("run tripling.toml --json")).says(0, &[]).report()["backend"], "llvm");
    }
    let entries = || folder.path("cache").read_dir().unwrap().count();
    assert_eq!(entries(), 1);
    Outcome::of(weft("run tripling.toml").env_remove("WEFT_LLVM")).says(0, &[]);
    assert_eq!(entries(), 2, "libLLVM has entries of its own");

    let vector_product = if cfg!(target_arch = "x86_64") { "mulps" } else { "fmul\tv" };
    Outcome::of(&mut weft("emit tripling.toml triple --as asm")).says(0, &[vector_product]);
    let scenes = ["tests/acceptance/semantics", "tests/acceptance/faults", "tests/conformance/language"];
    Outcome::of(weft("test --device cpu").args(scenes.map(in_repository))).says(0, &[" 0 failed"]);
}

#[test]
fn an_unknown_llvmlite_is_refused_before_it_is_loaded() {
    let library = format!("llvmlite/binding/{}llvmlite{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    for (release, reason) in [
        ("0.44.0", "it is llvmlite 0.44.0, and weft needs llvmlite>=0.45,<0.51"),
        ("0.51.0rc1", "it is llvmlite 0.51.0rc1, and"),
        ("0.45.1", "it cannot be loaded"),
    ] {
        let version = format!("# Made by 'versioneer.py' (0.14).\nversion_version = '{release}'\n");
        let folder = Folder::with(&[TRIPLING, (&library, "text"), ("llvmlite/_version.py", &version)]);
        let outcome = Outcome::of(folder.command("run tripling.toml --json").env("WEFT_LLVM", folder.path(&library)));
        assert_eq!(outcome.says(0, &[reason]).report()["backend"], "portable");
    }
}

/// A process searches once, so this test starts itself again to make its offers.
#[test]
fn offered_libraries_are_tried_first_and_in_order() {
    const OFFER: &str = "WEFT_TEST_OFFER";
    if let Some(library) = std::env::var_os(OFFER) {
        Device::offer_llvm("missing");
        Device::offer_llvm(library);
        return println!("{}\n{}", Device::cpu().description(), Device::llvm_search_report().join("\n"));
    }
    let Some(library) = llvmlite() else { return };
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["offered_libraries_are_tried_first_and_in_order", "--nocapture"]).env(OFFER, &library);
    let in_use = format!("({}", library.display());
    Outcome::of(again.env_remove("WEFT_LLVM")).says(0, &[&in_use, "missing: it cannot be loaded"]);
    let outcome = Outcome::of(again.env("WEFT_LLVM", "nothing")).says(0, &["block interpreter"]);
    assert!(!outcome.stdout.contains("missing"), "{}", outcome.stdout);
}

#[test]
fn completions_name_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Folder::with(&[]).weft(&format!("completions {shell}")).says(0, &["grad", "checkpoint-every", "portable"]);
    }
}
