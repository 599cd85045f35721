//! Sparse direct solves. They work in `f64`, and only on the free unknowns.

mod factors;
mod reduced;

pub use factors::{Analysis, Factors};
