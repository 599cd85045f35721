//! Lowers procedures to instructions, by partial evaluation.
//!
//! Every call is inlined. Shapes, closures and constant conditions are evaluated here, which is how a recursion ends.
//! The remaining control flow becomes `if` and `loop`. Operators and array functions are lowered by the same code as in
//! a scene.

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
