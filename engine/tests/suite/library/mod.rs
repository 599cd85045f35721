//! What any program needs of the library, beside running kernels and simulations.

mod auto_traits;
mod bytes;
mod cancelling;
mod checkpoints;
#[cfg(all(feature = "gpu", target_os = "linux", target_env = "gnu"))]
mod forking;
mod positions;
mod scenes;
mod signatures;
