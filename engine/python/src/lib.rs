//! The native module of the Python package. The Python source beside it decides what an argument means. This lends memory to
//! the engine and back, and guards each call against threads, signals and forks.

mod claims;
#[path = "../../src/bin/weft/command.rs"]
mod command;
mod device;
mod differentiable;
mod element;
mod error;
mod function;
mod kernels;
mod loans;
mod memory;
mod operand;
mod picture;
mod process;
mod scene;
mod session;
mod shortcut;
mod simulation;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    use crate::command::{self, Invocation};
    #[pymodule_export]
    use crate::device::Device;
    #[pymodule_export]
    use crate::differentiable::Differentiable;
    #[pymodule_export]
    use crate::element::Element;
    #[pymodule_export]
    use crate::function::Function;
    #[pymodule_export]
    use crate::kernels::{Kernels, Parameter, Signature};
    #[pymodule_export]
    use crate::memory::Memory;
    #[pymodule_export]
    use crate::operand::Pin;
    #[pymodule_export]
    use crate::picture::draw;
    #[pymodule_export]
    use crate::process::shut_down;
    #[pymodule_export]
    use crate::scene::Scene;
    #[pymodule_export]
    use crate::simulation::Simulation;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        weft::Device::redirect_warnings(crate::session::warn_in_this_call);
        Ok(())
    }

    #[pyfunction]
    fn offer_llvm(library: PathBuf) {
        weft::Device::offer_llvm(library);
    }

    /// The child of a fork calls this first.
    #[pyfunction]
    fn after_fork() {
        crate::process::note_fork();
        crate::claims::forget_other_threads();
    }

    /// Runs the `weft` command, and gives its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, program: OsString, prefix: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| command::main(Invocation { program, prefix, arguments }))
    }
}
