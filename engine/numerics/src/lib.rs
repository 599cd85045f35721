//! Numerical methods that run on the host, over plain slices. They are a crate of their own so that the generic code of
//! faer and rustfft is compiled once, and beside the engine.

pub mod dense;
pub mod fourier;
mod threads;

pub use threads::Threads;
