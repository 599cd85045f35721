//! Whole-array expressions, lowered to launches.
//!
//! There is no evaluator here. The kernel compiler types each element-wise operation, a region of them becomes one
//! generated kernel, and what depends on constants alone is launched while planning.

mod builder;
mod convert;
mod elementwise;
mod extremes;
mod fragment;
mod functions;
mod generate;
mod lower;
mod names;
mod reduce;
mod resident;
mod sequence;
mod sharded;
mod spatial;
mod term;
mod text;
mod value;
mod variants;
mod walk;

pub(crate) use builder::{Builder, Home, InitialKey, Scope, at, invalid, with_help};
pub(crate) use generate::Compiler;
pub(crate) use names::{EntityId, Names, Role, STEP, VariableId, quoted, unknown};
pub(crate) use spatial::{SpatialComponent, SpatialKind};
pub(crate) use term::{Form, I64, Shape, Term};
pub use text::{Source, Text};
pub(crate) use value::Content;
pub use value::Value;
