//! The built-ins, against Rust, glam and published values.

#[macro_use]
mod harness;

mod accuracy;
mod assembly;
mod beyond_glam;
mod boxes;
mod code_shape;
mod complex;
mod decompositions;
mod factors;
mod gpu_builds;
mod marching;
mod matrices;
mod mesh_triangles;
mod meshes;
mod nearest;
mod neighbours;
mod noise;
mod open_meshes;
mod random;
mod reference;
mod sampling;
mod scalars;
mod sparse;
mod spatial_shortcuts;
mod threads;
mod values;
mod vectors;
