//! The simulation's `World`: a component for each array name, and a system for each planned group.

mod storage;
mod systems;

pub(crate) use storage::Storage;
pub(crate) use systems::Systems;
