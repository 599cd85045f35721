//! The kernel compiler of weft: text in, IR or text out.
//!
//! **This crate is internal.** Its interface may change in any version; depend on `weft-engine`.
#![forbid(unsafe_code)]

mod diagnostic;
pub mod ir;
pub mod passes;
mod program;
mod source;
pub mod syntax;
mod types;

pub use diagnostic::{Diagnostic, nearest};
pub use program::{Argument, Instance, Loader, Parameter, Program, Template};
pub use source::{Location, Snippet, Source, Sources, Span};
pub use types::{Leaf, Scalar, Struct, Type};
