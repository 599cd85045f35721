//! Every integration test, in one binary so that the engine is linked once.

mod arrays;
mod command;
mod npy;
mod scenes;
mod support;
