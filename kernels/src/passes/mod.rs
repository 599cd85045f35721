//! Analyses and rewrites of the IR, a file each.

mod usage;

pub use usage::{OwnAxes, Reach, Usage, usage};
