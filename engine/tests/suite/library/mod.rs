//! What any program needs of the library, beside running kernels and simulations.

mod auto_traits;
mod bytes;
mod cancelling;
mod checkpoints;
mod positions;
mod scenes;
mod signatures;
