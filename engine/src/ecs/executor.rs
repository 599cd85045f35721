//! Runs a schedule's systems in parallel, on the device's thread pool.
//!
//! bevy's own executor would use the process's `ComputeTaskPool`. That pool belongs to the application, and may have no
//! thread free. A thread that waits on it also runs the application's other tasks.
#![expect(unsafe_code, reason = "systems that run at the same time share the world")]

use std::sync::{Mutex, PoisonError};

use bevy_ecs::error::{BevyError, ErrorContext};
use bevy_ecs::schedule::{FixedBitSet, SystemExecutor, SystemSchedule};
use bevy_ecs::system::System;
use bevy_ecs::world::World;
use smallvec::SmallVec;

use crate::device::{Device, TaskGraph};

/// An executor for a chain of systems with no conditions, commands or results. Only systems whose accesses conflict
/// keep their order.
pub(super) struct SideBySide {
    device: Device,
    /// Built at the first run, since `init` has no access to the systems.
    graph: Option<TaskGraph>,
}

impl SideBySide {
    pub fn new(device: &Device) -> SideBySide {
        SideBySide { device: device.clone(), graph: None }
    }
}

impl SystemExecutor for SideBySide {
    fn init(&mut self, _: &SystemSchedule) {
        self.graph = None;
    }

    fn run(
        &mut self,
        schedule: &mut SystemSchedule,
        world: &mut World,
        _: Option<&FixedBitSet>,
        _: fn(BevyError, ErrorContext),
    ) {
        // SAFETY: the systems are only run, and none is replaced.
        let systems = unsafe { schedule.systems_mut() };
        let graph = self.graph.get_or_insert_with(|| {
            assert!(systems.iter().all(|system| system.is_send()), "any thread may run a system");
            let conflict =
                |first: usize, second: usize| !systems[first].access().is_compatible(systems[second].access());
            self.device.task_graph(systems.len(), conflict)
        });
        let systems: SmallVec<[_; 16]> = systems.iter_mut().map(Mutex::new).collect();
        let world = world.as_unsafe_world_cell();
        graph.run(&|index| {
            let mut system = systems[index].lock().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: the whole world is borrowed, and the graph never runs two systems at once whose accesses conflict.
            let outcome = unsafe { system.run_unsafe((), world) };
            assert!(outcome.is_ok(), "a group's system has no result, and its queries are always valid");
        });
    }

    fn set_apply_final_deferred(&mut self, _: bool) {}
}
