//! From the IR to the text that a device compiles.

pub mod llvm;
pub mod wgsl;
