//! The built-ins, against Rust, glam and published values.

#[macro_use]
mod harness;

mod accuracy;
mod beyond_glam;
mod code_shape;
mod complex;
mod decompositions;
mod factors;
mod marching;
mod matrices;
mod meshes;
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
