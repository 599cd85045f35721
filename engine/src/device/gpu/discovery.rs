//! Finds the adapters, and opens one.

use std::sync::{LazyLock, Once};

use weft_kernels::Diagnostic;
use wgpu::{Adapter, Backends};

use super::adapter::{kind, title, uses_fxc};
use super::{Context, device_error};
use crate::device::fork::Process;
use crate::device::warnings::warn;
use crate::error::Result;

/// The fastest kind first.
static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let plain = wgpu::InstanceDescriptor::new_without_display_handle();
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..plain }.with_env());
    let mut adapters = pollster::block_on(instance.enumerate_adapters(Backends::PRIMARY));
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    super::child_exit::skip_earlier_handlers();
    adapters.sort_by_key(|adapter| {
        let info = adapter.get_info();
        (kind(&info).0, uses_fxc(info.backend, adapter.features()))
    });
    adapters
});

fn warn_of_fxc() {
    static SAID: Once = Once::new();
    let warning = Diagnostic::warning("Direct3D has no DXC here, so kernels will be compiled with FXC")
        .note("FXC is slow, rejects some kernels, and has no 64-bit integers or subgroups")
        .help("put `dxcompiler.dll` (DirectXShaderCompiler 1.8.2502 or later) on the PATH, or use `--adapter vulkan`");
    SAID.call_once(|| warn(&warning));
}

/// One line for each adapter, in the order of their numbers. Each is opened to run its self-test.
pub(crate) fn describe_adapters() -> Vec<String> {
    if refuse_after_fork().is_err() {
        return Vec::new();
    }
    let describe = |adapter: &Adapter| match open_adapter(adapter) {
        Ok(context) => context.description(),
        Err(error) => format!("{}: {}", title(&adapter.get_info()), error.headline()),
    };
    ADAPTERS.iter().map(describe).collect()
}

/// Opens the adapter with that number, or the first whose name, driver or API contains that text, or else the best.
pub(crate) fn open(choice: Option<&str>) -> Result<Context> {
    refuse_after_fork()?;
    let adapter = choose(choice)?;
    if uses_fxc(adapter.get_info().backend, adapter.features()) {
        warn_of_fxc();
    }
    open_adapter(adapter)
}

fn open_adapter(adapter: &Adapter) -> Result<Context> {
    let opened = Context::open(adapter.clone(), false);
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    super::child_exit::skip_earlier_handlers();
    opened
}

/// A driver starts threads when it is loaded. A forked child does not have them, and would wait for them forever.
fn refuse_after_fork() -> Result<()> {
    static FIRST_USER: LazyLock<Process> = LazyLock::new(Process::current);
    if FIRST_USER.is_current() {
        return Ok(());
    }
    let error = Diagnostic::error("a GPU cannot be used in a process that was forked after one was opened");
    Err(device_error(error.help("fork first, start the process afresh, or use the device `cpu`")))
}

fn choose(choice: Option<&str>) -> Result<&'static Adapter> {
    let Some(best) = ADAPTERS.first() else {
        let help =
            "install a Vulkan, Metal or Direct3D 12 driver (Mesa's lavapipe needs no GPU), or use the device `cpu`";
        return Err(device_error(Diagnostic::error("there is no GPU adapter").help(help)));
    };
    let Some(choice) = choice else { return Ok(best) };
    let has_text = |adapter: &&Adapter| title(&adapter.get_info()).to_lowercase().contains(&choice.to_lowercase());
    match choice.parse::<usize>().ok().filter(|&number| number < 100) {
        Some(number) => ADAPTERS.get(number),
        None => ADAPTERS.iter().find(has_text),
    }
    .ok_or_else(|| {
        let error = Diagnostic::error(format!("there is no GPU adapter `{choice}`"));
        let listed = ADAPTERS.iter().enumerate().fold(error, |error, (number, adapter)| {
            error.note(format!("adapter {number} is {}", title(&adapter.get_info())))
        });
        device_error(listed.help("give an adapter's number, or part of its name"))
    })
}
