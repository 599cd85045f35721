//! Runs one program for many copies of a simulation's data.
//!
//! Small copies run in lockstep: their arrays are stacked along a new first axis, and `passes::lockstep` makes each
//! launch cover them all. Where that is not possible, the copies run the unchanged program one after another.

mod column;
mod journal;
mod runner;

pub(crate) use column::Column;
pub(crate) use journal::Journal;
pub(crate) use runner::{Data, Runner};
