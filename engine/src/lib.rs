//! A simulation engine.

mod array;
mod device;
mod error;

#[doc(hidden)]
pub use array::Description as __Description;
pub use array::{AnyArray, Array, Element, ElementType, Literal, Matrix, Vector};
pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use {bevy_ecs, glam, half};
