//! The device that simulations run on.

use bevy_ecs::resource::Resource;
use weft::Device;

/// The device that simulations are built on, unless they name their own. By default it is [`Device::cpu`].
///
/// Replacing it affects what is built, reloaded or reset afterwards.
#[derive(Resource, Clone)]
pub struct WeftDevice(pub Device);

impl Default for WeftDevice {
    fn default() -> WeftDevice {
        WeftDevice(Device::cpu())
    }
}

impl WeftDevice {
    /// The device for kernels over components. Those lie on the host, so a GPU would copy them and wait in every launch.
    pub(crate) fn for_components(&self) -> Device {
        if self.0.name() == "gpu" { Device::cpu() } else { self.0.clone() }
    }
}
