//! Random programs that come with their own meaning, for the tests of procedures and of derivatives.
//!
//! Each piece of a program is both source text and a Rust closure that computes the same value, in dual numbers.
//! Variables, control flow, functions and closures are written here. A `Language` adds the types and the operations.

mod code;
mod control;
mod dual;
mod functions;
mod scope;
mod value;
mod writer;

pub use code::{Code, Flow, Jump, State};
pub use dual::Dual;
pub use scope::{Type, UNIT, Variable};
pub use value::Value;
pub use writer::{Language, Operation, Writer};
