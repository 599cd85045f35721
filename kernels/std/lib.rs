//! The built-ins. Each call is inlined, and a `for` with constant bounds is unrolled.
//!
//! `intrinsic::derive(value, model)` is `value` with the derivative of `model`. Whatever works on a float's bits, or
//! iterates to its result, needs one. `intrinsic::shadow(value, nearby)` adds a derivative that exists only as a limit.
//! `intrinsic::differentiates()` is a constant that says whether either is in use, and `intrinsic::order()` one that says how
//! many derivatives a model must have: at most 5. In a model, `intrinsic::scaled(a, b)` is `a * b`, but 0 if `a` is 0.
//!
//! `intrinsic::recall(key, otherwise)` is the scalar of the first `intrinsic::remember(key, scalar)` that has certainly
//! run, and whose key the compiler knows to be the same. It costs nothing when the kernel runs.
//!
//! The reference page is made from these files, line by line: keep each `impl` and each public signature on one line.

mod array;
mod constants;
mod value;
mod integer;
mod float;
mod rules;
mod derivatives;
mod coefficients;
mod exp_log;
mod trig;
mod vector;
mod vector_operators;
mod swizzle;
mod arcs;
mod geometry;
mod matrix;
mod transform;
mod quaternion;
mod euler;
mod complex;
mod convert;
mod constructors;
mod random;
mod factorise;
mod decompose;
mod decompose_rules;
mod shortlist;
mod semi_definite;
mod hash_grid;
mod hash_grid_nearest;
mod tree;
mod bvh;
mod mesh;
mod mesh_triangles;
mod mesh_rules;
mod mesh_winding;
mod sparse_matrix;
mod sparse_algebra;
mod assembly;
mod transforms;
mod sequences;
mod building;
mod any_rank;
mod sampling;
mod noise;
mod procedure_rules;

// Finite elements, which docs/elements.md describes.
pub mod elements;

// Contours and isosurfaces, which docs/fields.md describes.
pub mod marching;

// The library of procedures, which docs/procedures.md describes.
pub mod integrators;
pub mod multigrid;
pub mod solvers;

pub use array::*;
pub use bvh::*;
pub use coefficients::*;
pub use complex::*;
pub use constants::*;
pub use constructors::*;
pub use convert::*;
pub use derivatives::*;
pub use euler::*;
pub use exp_log::*;
pub use float::*;
pub use geometry::*;
pub use hash_grid::*;
pub use hash_grid_nearest::*;
pub use integer::*;
pub use marching::{marching_cubes, marching_squares};
pub use matrix::*;
pub use mesh::*;
pub use mesh_rules::*;
pub use mesh_triangles::*;
pub use mesh_winding::*;
pub use noise::*;
pub use procedure_rules::*;
pub use quaternion::*;
pub use random::*;
pub use sampling::*;
pub use shortlist::*;
pub use sparse_matrix::*;
pub use solvers::rigid_body::rigid_body_modes;
pub use solvers::newton::newton;
pub use solvers::solve;
pub use transform::*;
pub use tree::*;
pub use trig::*;
pub use value::*;
pub use vector::*;
pub use vector_operators::*;
