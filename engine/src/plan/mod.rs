//! Lowers a stage's entries to the instructions of a `Program`. An entry is an `Op`: one `[[step]]` of a scene, such as
//! a launch, a `set` or a `repeat`.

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
