//! Records where the toolchain is, since rustup ships a libLLVM with it.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let output =
        std::env::var_os("RUSTC").and_then(|rustc| Command::new(rustc).args(["--print", "sysroot"]).output().ok());
    if let Some(output) = output.filter(|output| output.status.success()) {
        println!("cargo::rustc-env=WEFT_BUILD_SYSROOT={}", String::from_utf8_lossy(&output.stdout).trim());
    }
}
