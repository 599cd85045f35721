//! The plugin's system sets.

use bevy_ecs::schedule::SystemSet;

/// The plugin's systems, to order yours against. A run condition on `Step` pauses every simulation.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WeftSystems {
    /// In `PreUpdate`. Starts to build the simulations that are new, edited or reset, and takes up those that are ready.
    Build,
    /// In `FixedUpdate`. Steps the simulations.
    Step,
}
