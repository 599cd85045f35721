//! Direct solves. They work in `f64`, on the free unknowns alone.

mod factors;
mod reduced;

pub use factors::{Analysis, Factors};
