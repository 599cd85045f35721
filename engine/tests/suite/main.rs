//! Every integration test, in one binary so that the engine is linked once.

mod arrays;
mod batches;
mod builtins;
mod checkpoints;
mod command;
mod differential;
mod embedding;
mod expressions;
mod folder;
mod gpu;
mod gradients;
mod inputs;
mod macros;
mod npy;
mod operations;
mod outputs;
mod pictures;
mod sanitizer;
mod scenes;
mod sequences;
mod shards;
mod stencils;
mod support;
mod threads;
mod working_loop;
