//! Runs one program for many copies of a simulation's data.
//!
//! Small copies go in lockstep: their arrays are stacked along a new first axis, and `passes::lockstep` makes each launch
//! serve them all. Where that cannot be done, the copies take turns at the program as it is.

mod column;
mod journal;
mod runner;

pub(crate) use column::Column;
pub(crate) use journal::Journal;
pub(crate) use runner::{Data, Runner};
