//! Operations on whole buffers, which the host runs or directs. Each has a file, with all its rules.
//!
//! An operation that expressions call by name also has a `Function`, which is listed here. Each file starts with an
//! example of a scene's entry. A test runs those to make the manual's table of which features combine.

mod append;
mod as_string;
pub(crate) mod batch;
mod boundary_faces;
mod compare_strings;
mod concat;
mod convert;
mod copy;
mod count_iterations;
mod direct;
mod element;
mod exchange;
mod filter;
mod fourier;
mod function;
mod gather;
mod input;
mod join;
mod length;
mod matmul;
mod multigrid;
mod nested;
mod print;
mod rebuild;
mod reduction_level;
mod reshape;
mod resize;
mod scan;
mod shape_checks;
pub(crate) mod shard;
mod slice;
mod solvers;
mod sort;
pub(crate) mod sparse;
mod tree;
mod update_slice;
mod warn;

pub(crate) use append::Append;
pub(crate) use compare_strings::CompareStrings;
pub(crate) use concat::{Concat, concat_shape};
pub(crate) use convert::Convert;
pub(crate) use copy::Copy;
pub(crate) use count_iterations::CountIterations;
pub(crate) use direct::Direct;
pub(crate) use element::Element;
pub(crate) use exchange::{BufferList, Exchange};
pub(crate) use filter::{Filter, TruePositions};
pub(crate) use fourier::Fourier;
pub(crate) use function::{Function, Operand, Parameter};
pub(crate) use gather::Gather;
pub(crate) use input::Input;
pub(crate) use length::Length;
pub(crate) use matmul::Matmul;
pub(crate) use multigrid::Multigrid;
pub(crate) use nested::{Nested, Purpose, Subroutine};
pub(crate) use print::{Format, Panic, Print, TextPiece};
pub(crate) use rebuild::Rebuild;
pub(crate) use reduction_level::{LevelLayout, LevelResults, LevelThreads};
pub(crate) use reshape::Reshape;
pub(crate) use resize::Resize;
pub(crate) use shape_checks::{NotEmpty, SameShape, ShapesDiffer};
pub(crate) use solvers::{Fingerprint, SolverCache};
pub(crate) use tree::{LevelRule, Tree};
pub(crate) use warn::Warn;

pub(crate) const FUNCTIONS: [&Function; 9] = [
    &as_string::FUNCTION,
    &boundary_faces::FUNCTION,
    &filter::FUNCTION,
    &join::FUNCTION,
    &scan::FUNCTION,
    &slice::FUNCTION,
    &sort::ARGSORT,
    &sort::SORT,
    &update_slice::FUNCTION,
];
