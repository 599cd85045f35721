//! What only the inside can show.

mod compiling;
mod emulated;
mod finding;
mod other_machines;

use std::io::Write;
use std::sync::Arc;

use weft_kernels::ir::Kernel;
use weft_kernels::{Program, Source};

use super::Llvm;
use super::processor::{Architecture, Processor};

/// The first kernel in the text.
fn kernel(text: &str) -> Arc<Kernel> {
    let program = Program::parse(&[Source::new("test.rs", text)], &|_| unreachable!()).unwrap();
    program.declared_instances().unwrap()[0].compile(false).unwrap()
}

/// What a machine with this processor would use, whatever its operating system.
fn llvm_for(architecture: Architecture, processor: &str) -> Llvm {
    Llvm::for_processor(Llvm::new().unwrap().objects.jit, Processor::new(architecture, processor, ""), None)
}

/// Says that something cannot be tested here, which is a failure if `WEFT_REQUIRE_ALL` is 1.
fn skip(what: &str) {
    assert!(std::env::var_os("WEFT_REQUIRE_ALL").is_none_or(|value| value != "1"), "cannot test {what}");
    std::io::stderr().write_all(format!("skipped: {what}\n").as_bytes()).unwrap();
}
