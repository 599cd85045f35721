//! The simulation's `World`: a component for each array name, and a system for each group of entries.

mod executor;
mod groups;
mod storage;
mod systems;

pub(crate) use groups::Groups;
pub(crate) use storage::Storage;
pub(crate) use systems::Systems;
