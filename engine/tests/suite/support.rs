//! What the test modules share.

use weft::Device;

/// The devices that every behaviour is tested on.
pub fn devices() -> Vec<Device> {
    vec![Device::cpu(), Device::portable()]
}
