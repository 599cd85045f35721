//! How weft's errors and warnings reach Bevy.

use bevy_ecs::error::BevyError;
use bevy_ecs::system::Commands;
use bevy_ecs::world::World;

/// Hands an error to Bevy's error handler, from a system that goes on.
pub fn report(commands: &mut Commands, error: BevyError) {
    commands.queue(move |_: &mut World| Err::<(), BevyError>(error));
}

pub fn log_warning(warning: &str) {
    bevy_log::warn!("{warning}");
}
