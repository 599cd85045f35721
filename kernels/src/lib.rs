//! The kernel compiler of weft: text in, IR or text out.
//!
//! **This crate is internal.** Its interface may change in any version; depend on `weft-engine`.
#![forbid(unsafe_code)]

pub mod adjoint;
mod check;
mod derivative;
mod diagnostic;
pub mod emit;
mod instances;
pub mod ir;
mod limits;
mod lower;
pub mod passes;
mod procedure;
mod program;
mod resolve;
mod signature;
mod source;
pub mod syntax;
mod types;

pub use check::{ARRAY_FUNCTIONS, Argument};
pub use diagnostic::{Diagnostic, nearest};
pub use limits::on_large_stack;
pub use procedure::{Callees, Procedure, ProcedureInstance};
pub use program::{Instance, Namespace, Parameter, Program, Template};
pub use resolve::Loader;
pub use signature::{Declared, Signature};
pub use source::{Location, Snippet, Source, Sources, Span};
pub use types::{Enum, EnumLeaf, Leaf, Scalar, Struct, Type};
