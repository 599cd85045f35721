//! Sparse matrices, in compressed rows. The host makes their patterns, again only when an operand's has changed. Their
//! values are formulas over `kernels/std/sparse_algebra.rs`, and so run and are differentiated as any kernel is.

mod algebra;
mod follow;
mod operators;
mod parts;
