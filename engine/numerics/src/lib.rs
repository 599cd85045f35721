//! Numerical methods that run on the host, over plain slices: dense products, sparse direct solves, algebraic multigrid
//! and FFTs. They are a separate crate so that the generic code of faer and rustfft is compiled once, in parallel with
//! the engine.

mod chunks;
pub mod dense;
mod direct;
mod error;
pub mod fourier;
mod matrix;
mod multigrid;
mod threads;

pub use direct::{Analysis, Factors};
pub use error::Error;
pub use matrix::{Floats, FloatsMut, Matrix};
pub use multigrid::Hierarchy;
pub use threads::Threads;
