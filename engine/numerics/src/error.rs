//! Errors from factorising a matrix, or from building a multigrid hierarchy for it.

use std::fmt;

/// Row and column numbers count blocks.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// The columns are not ascending within a row, or an index is out of range.
    Malformed,
    NotFinite {
        row: usize,
        column: usize,
        value: f64,
    },
    ModeNotFinite,
    /// A free unknown of this row has no equation, or appears in none.
    Empty {
        row: usize,
    },
    Singular,
    ZeroDiagonal {
        row: usize,
    },
    /// The size of a block, or the number of modes, exceeds `MAX_BLOCK`.
    BlockTooLarge(usize),
    /// The factors would hold this many numbers.
    FactorsTooLarge(usize),
    OutOfMemory,
}

/// The maximum block size, and the maximum number of modes, for multigrid.
pub const MAX_BLOCK: usize = 32;

/// The maximum number of entries in the factors of a direct solve, which is 8 GB.
pub const MAX_FACTOR_ENTRIES: usize = 1_000_000_000;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Malformed => write!(f, "the matrix is not square, or its pattern is damaged"),
            Error::NotFinite { row, column, value } => write!(f, "the matrix has {value} at [{row}, {column}]"),
            Error::ModeNotFinite => write!(f, "the near-null space has a NaN or an infinity"),
            Error::Empty { row } => {
                write!(f, "the matrix is singular: row or column {row} has only zeros for a free unknown")
            }
            Error::Singular => write!(f, "the matrix is singular, or too nearly so for `f64`"),
            Error::ZeroDiagonal { row } => {
                write!(f, "multigrid divides by the diagonal, and row {row} has a zero there")
            }
            Error::BlockTooLarge(size) => {
                write!(f, "multigrid takes blocks and near-null spaces of size {MAX_BLOCK} at most, and this is {size}")
            }
            Error::FactorsTooLarge(entries) => {
                write!(f, "the matrix's factors need {entries} entries, past the limit of {MAX_FACTOR_ENTRIES}")
            }
            Error::OutOfMemory => write!(f, "there is not enough memory for the matrix's factors or coarse levels"),
        }
    }
}

impl std::error::Error for Error {}
