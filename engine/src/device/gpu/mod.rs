//! The GPU device: kernels as WGSL compute shaders, through wgpu.
//!
//! A launch only records a command. Many commands are submitted together, and their faults are detected at the next
//! synchronisation. Arrays stay on the device until the host asks for their bytes.

mod adapter;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod child_exit;
mod commands;
mod context;
mod control;
mod cost;
mod discovery;
mod dispatch;
mod download;
mod exact_sums;
mod fusion;
mod orders;
mod pace;
mod pipeline;
mod placement;
mod readback;
mod resident;
mod self_test;
mod site;
mod state;
mod stream;
#[cfg(test)]
mod tests;
mod unchecked;
mod verdicts;

use context::Context;
pub(super) use discovery::describe_adapters;
pub(super) use placement::{Compiled, Gpu};
pub(crate) use readback::Readback;
use stream::Stream;

use weft_kernels::Diagnostic;

use crate::error::{Error, ErrorKind};

fn device_error(diagnostic: Diagnostic) -> Error {
    Error::new(ErrorKind::Device, diagnostic)
}

/// Ignores poisoning: any state that a panic left half changed matters less than the panic itself.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
