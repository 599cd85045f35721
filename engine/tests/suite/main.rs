//! Every integration test, in one binary so that the engine is linked once.

mod arrays;
mod builtins;
mod command;
mod differential;
mod embedding;
mod expressions;
mod gpu;
mod macros;
mod npy;
mod operations;
mod scenes;
mod sequences;
mod support;
mod threads;
