//! The compiler on its own: its messages, its limits, and the shape of the code that it emits.

mod closures;
mod derivatives;
mod diagnostics;
mod emitted_code;
mod inferred_signatures;
mod large_values;
mod layouts;
mod limits;
mod outlines;
mod powers;
mod procedures;
mod waiting;

use std::sync::Arc;

use weft_kernels::ir::Kernel;
use weft_kernels::{Diagnostic, Program, Source};

/// Every kernel that the text declares.
fn compile(text: &str) -> Result<Vec<Arc<Kernel>>, Diagnostic> {
    let program = Program::parse(&[Source::new("test.rs", text)], &|_| Err(std::io::ErrorKind::NotFound.into()))?;
    program.declared_instances()?.iter().map(|instance| instance.compile(false)).collect()
}

fn refusal(text: &str) -> String {
    compile(text).err().unwrap_or_else(|| panic!("this should be refused:\n{text}")).to_string()
}
