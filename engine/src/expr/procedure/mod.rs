//! Procedures, lowered to instructions by partial evaluation.
//!
//! Every call is inlined. Shapes, closures and constant conditions are decided here, which is what ends a recursion, and
//! the rest becomes `if` and `loop`. Operators and array functions are lowered as in a scene, by the same code.

mod assign;
mod branch;
mod call;
mod evaluate;
mod exit;
mod function;
mod host_solvers;
mod inline;
mod intrinsic;
mod kernel;
mod library;
mod loops;
mod named;
mod nested;
mod newton;
mod pattern;
mod rule;
mod solve;
mod sparse;
mod start;
mod trial;
mod tuple;
mod variable;

pub(crate) use call::procedure_argument;
pub(crate) use start::Supplied;
