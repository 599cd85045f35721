//! Listings of a kernel's code, for people to read.

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl;

use super::gpu::Gpu;
use super::host_compiler::Backend;
use super::{Device, Launch};
use crate::error::{Error, ErrorKind, Result};

/// The forms in which [`Simulation::emit`](crate::Simulation::emit) shows code. The text is for reading, and may change
/// in any version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Listing {
    /// weft's own optimised IR, which every device starts from.
    Ir,
    /// The LLVM IR that `cpu` emits.
    LlvmIr,
    /// The assembly that LLVM generates for this processor.
    Assembly,
    /// The shader for the simulation's GPU or, if it has none, for one with every optional feature.
    Wgsl,
}

const FULL_TARGET: wgsl::Target = wgsl::Target {
    i64: true,
    f64: true,
    f32_atomics: true,
    i64_atomics: true,
    subgroups: true,
    cuts_loops: false,
    splits_f32_fma: false,
    splits_f64_fma: false,
    estimates_f64_division: false,
    assumes_no_nan: false,
    arrays: usize::MAX,
};

impl Device {
    pub(crate) fn list(&self, launch: &Launch, shape: &[usize], listing: Listing) -> Result<String> {
        let kernel = &launch.kernel;
        let llvm = || match if self.name == "cpu" { self.backend.clone() } else { Device::cpu().backend } {
            Backend::Llvm(llvm) => Ok(llvm),
            _ => Err(Error::new(ErrorKind::Device, Diagnostic::error("this listing needs LLVM"))),
        };
        match listing {
            Listing::Ir => Ok(kernel.to_string()),
            Listing::LlvmIr => Ok(llvm()?.module(kernel, shape).text),
            Listing::Assembly => llvm()?.assembly(kernel, shape),
            Listing::Wgsl => {
                let shader = wgsl::emit(kernel, launch.role.fold(), self.gpu.as_ref().map_or(FULL_TARGET, Gpu::target));
                shader.map(|shader| shader.text).map_err(|lack| Error::new(ErrorKind::Device, lack))
            }
        }
    }
}
