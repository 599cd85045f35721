//! Lowers sparse matrices, which are in compressed sparse row (CSR) form.
//!
//! The host builds their patterns, and rebuilds one only when an operand's pattern has changed. Their values are
//! formulas over `kernels/std/sparse_algebra.rs`, so they run and are differentiated like any kernel.

mod algebra;
mod follow;
mod operators;
mod parts;
