//! Lowers whole-array expressions and procedures to launches and calls of operations.
//!
//! There is no evaluator here. The kernel compiler types each element-wise operation, and a tree of them becomes one
//! generated kernel. Whatever depends only on constants is folded by launching it during lowering.
//!
//! - A *term* is the value of an expression: either stored in a slot, or still a formula.
//! - A *formula* is the kernel source text for one element. Nothing is computed until it is stored.
//! - A *weakly typed* number takes the other operand's type, like an unsuffixed literal.

mod builder;
mod builtin_launch;
mod butterflies;
mod call;
mod choose;
mod compiler;
mod component;
mod convert;
mod dense;
mod elementwise;
mod evaluation;
mod extremes;
mod format;
mod fourier;
mod fragment;
mod fresh;
mod functions;
mod generate;
mod launch;
mod lengths;
mod lower;
mod names;
mod procedure;
mod reduce;
mod resident;
mod sequence;
mod sharded;
mod sparse;
mod sparse_term;
mod spatial;
mod term;
mod text;
mod value;
mod variants;
mod walk;

pub(crate) use builder::{Builder, InitialKey, Scope, at, invalid, with_help};
pub(crate) use compiler::Compiler;
pub(crate) use component::{Following, SparseComponent, SpatialComponent, SpatialKind};
pub(crate) use launch::{Bound, check_rank, refuse_unfit};
pub(crate) use names::{EntityId, Names, Role, STEP, quoted, unknown};
pub(crate) use procedure::{Supplied, procedure_argument};
pub(crate) use sparse_term::{Computed, is_block};
pub(crate) use term::{Form, Term};
pub use text::{Source, Text};
pub(crate) use value::Content;
pub use value::Value;
