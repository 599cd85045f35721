//! Arrays that come back from a simulation as events.

use std::collections::VecDeque;

use bevy_ecs::prelude::*;
use weft::{AnyArray, PendingArray, Simulation};

/// An array that [`WeftSimulation::read_back`](crate::WeftSimulation::read_back) asked for. It is triggered on the
/// simulation's entity, in `PreUpdate`.
#[derive(EntityEvent, Debug)]
#[non_exhaustive]
pub struct WeftReadback {
    /// The entity of the simulation.
    pub entity: Entity,
    /// The name that was asked for.
    pub name: String,
    /// The number of steps after which the array had these elements.
    pub step: u64,
    /// A copy of the array.
    pub array: AnyArray,
}

#[derive(Default)]
pub(crate) struct Readbacks {
    /// What was asked for while there was no simulation.
    deferred: Vec<String>,
    started: VecDeque<Started>,
}

struct Started {
    name: String,
    step: u64,
    array: weft::Result<PendingArray>,
}

impl Readbacks {
    pub fn request(&mut self, name: String, simulation: Option<&Simulation>) {
        if let Some(simulation) = simulation {
            self.started.push_back(Started { step: simulation.steps(), array: simulation.read_later(&name), name });
        } else if !self.deferred.contains(&name) {
            self.deferred.push(name);
        }
    }

    pub fn start_deferred(&mut self, simulation: &Simulation) {
        std::mem::take(&mut self.deferred).into_iter().for_each(|name| self.request(name, Some(simulation)));
    }

    /// The oldest, if it has arrived or failed.
    pub fn next_arrival(&mut self, entity: Entity) -> Option<weft::Result<WeftReadback>> {
        let is_over = |started: &mut Started| started.array.as_ref().map_or(true, PendingArray::is_ready);
        let Started { name, step, array } = self.started.pop_front_if(is_over)?;
        Some(array.and_then(PendingArray::wait).map(|array| WeftReadback { entity, name, step, array }))
    }
}
