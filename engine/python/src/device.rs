//! `weft.Device`.

use pyo3::prelude::*;

use crate::error::{Result, invalid};
use crate::process::ForkSafe;
use crate::session::{Session, Stop};

/// Where kernels run: `cpu`, `portable`, `gpu` or `sanitizer`. Keep it, since it keeps compiled code.
#[pyclass(frozen, module = "weft_engine")]
pub struct Device(ForkSafe<weft::Device>);

impl Device {
    pub fn engine(&self) -> Result<&weft::Device> {
        self.0.refuse_inherited_gpu(|device| device.name() == "gpu")?;
        Ok(&self.0)
    }
}

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (name = "cpu", *, threads = None, deterministic = false, adapter = None))]
    fn new(
        py: Python<'_>,
        name: &str,
        threads: Option<i64>,
        deterministic: bool,
        adapter: Option<&str>,
    ) -> Result<Device> {
        Session::new().run(py, Stop::AtOnce, || {
            let mut device = match (name, adapter) {
                ("gpu", Some(choice)) => weft::Device::gpu_adapter(choice)?,
                ("gpu", None) => weft::Device::gpu()?,
                ("cpu", None) => weft::Device::cpu(),
                ("portable", None) => weft::Device::portable(),
                ("sanitizer", None) => weft::Device::sanitizer(),
                (_, Some(_)) => return Err(invalid(format!("`{name}` has no adapters"), "only `gpu` has")),
                (_, None) => {
                    let help = "the devices are `cpu`, `portable`, `gpu` and `sanitizer`";
                    return Err(invalid(format!("there is no device `{name}`"), help));
                }
            };
            if let Some(threads) = threads {
                device = device.with_threads(threads.try_into().unwrap_or(0))?;
            }
            Ok(Device(ForkSafe::new(device.with_deterministic(deterministic))))
        })
    }

    /// `cpu`, `portable` or `gpu`.
    #[getter]
    fn name(&self) -> &'static str {
        self.0.name()
    }

    /// What really runs the kernels: `llvm`, `portable` or `wgpu`.
    #[getter]
    fn backend(&self) -> &'static str {
        self.0.backend()
    }

    /// The most threads that it uses.
    #[getter]
    fn threads(&self) -> usize {
        self.0.threads()
    }

    fn __repr__(&self) -> String {
        format!("<weft.Device {}: {}>", self.0.name(), self.0.description())
    }
}
