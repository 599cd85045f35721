//! The list of operations: binding, hazards and fusion.

mod op;

pub use op::{Op, Stage};
