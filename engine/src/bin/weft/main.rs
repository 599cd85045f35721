//! The `weft` command as a program of its own.

// The attribute makes its modules the files beside it, as they are where the Python package includes it.
#[path = "command.rs"]
mod command;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut words = std::env::args_os();
    let name = words.next().unwrap_or_default();
    let program = std::env::current_exe().map_or(name, Into::into);
    ExitCode::from(command::main(command::Invocation { program, prefix: Vec::new(), arguments: words.collect() }))
}
