//! Lowers a stage's operations to a program's instructions.

mod binding;
mod call;
mod entries;
mod launch;
mod op;
mod particles;
mod planner;
mod set;
mod targets;
mod varying;

pub use op::{Op, Stage};
pub(crate) use planner::Planner;
pub(crate) use varying::find_varying;
