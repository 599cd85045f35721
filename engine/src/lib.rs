//! A simulation engine.

mod array;
mod device;
mod error;

pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use {bevy_ecs, glam, half};
