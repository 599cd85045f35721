//! The command on machines with another LLVM, or none.
#![cfg(feature = "cli")]

use crate::folder::{Folder, Outcome};
use crate::support::{in_repository, skip};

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
fn completions_name_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        Folder::with(&[]).weft(&format!("completions {shell}")).says(0, &["grad", "checkpoint-every", "portable"]);
    }
}
