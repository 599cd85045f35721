//! Running a program's groups as the systems of a bevy_ecs schedule.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{ScheduleConfigs, SingleThreadedExecutor};
use bevy_ecs::system::{ParamBuilder, ScheduleSystem, SystemChangeTick};

use super::executor::SideBySide;
use super::groups::Groups;
use super::storage::{Queries, Storage};
use crate::console::Console;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::exec::{Executable, Halt};

/// A system for each group of a program, ordered so that the results are those of program order.
pub(crate) struct Systems {
    /// `None` if there is nothing to run.
    schedule: Option<Schedule>,
    shared: Arc<Shared>,
    side_by_side: bool,
}

struct Shared {
    groups: Vec<Mutex<Running>>,
    /// How often a system repeats its group when it runs.
    times: AtomicU64,
    /// The earliest group that has ended the run. Later ones do not start.
    first_halt: AtomicUsize,
}

struct Running {
    group: Executable,
    halt: Option<Halt>,
    #[cfg(test)]
    on_start: Option<Box<dyn FnMut() + Send>>,
}

impl Shared {
    fn lock(&self, index: usize) -> MutexGuard<'_, Running> {
        self.groups[index].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Systems {
    pub fn new(groups: Groups, storage: &mut Storage, device: &Device, console: &Console) -> Result<Systems> {
        let Groups { executables: groups, side_by_side, .. } = groups;
        let has_work = groups.iter().any(|group| !group.code.body.is_empty());
        let groups = groups.into_iter().map(|mut group| {
            group.output.console = Some(console.clone()).filter(|_| !side_by_side);
            Mutex::new(Running {
                group,
                halt: None,
                #[cfg(test)]
                on_start: None,
            })
        });
        let shared = Arc::new(Shared { groups: groups.collect(), times: 1.into(), first_halt: usize::MAX.into() });
        let mut systems = Systems { schedule: None, shared, side_by_side };
        if has_work {
            systems.schedule = Some(systems.schedule(storage, device)?);
        }
        Ok(systems)
    }

    fn schedule(&self, storage: &mut Storage, device: &Device) -> Result<Schedule> {
        let systems: Vec<_> = (0..self.shared.groups.len()).map(|index| self.system(index, storage)).collect();
        let systems = ScheduleConfigs::Configs {
            configs: systems,
            collective_conditions: Vec::new(),
            metadata: Default::default(),
        };
        let mut schedule = Schedule::default();
        if self.side_by_side {
            schedule.set_executor(SideBySide::new(device));
        } else {
            schedule.set_executor(SingleThreadedExecutor::new());
        }
        schedule.add_systems(systems.chain());
        let failure =
            |cause| Error::invalid(weft_kernels::Diagnostic::error(format!("cannot order the systems: {cause}")));
        schedule.set_apply_final_deferred(false).initialize(storage.world_mut()).map_err(failure)?;
        Ok(schedule)
    }

    fn system(&self, index: usize, storage: &mut Storage) -> ScheduleConfigs<ScheduleSystem> {
        let shared = self.shared.clone();
        let (queries, loans) = storage.queries(&shared.lock(index).group.variables);
        let run = move |mut queries: Queries, ticks: SystemChangeTick| {
            if shared.first_halt.load(Relaxed) < index {
                return;
            }
            let running = &mut *shared.lock(index);
            #[cfg(test)]
            running.on_start.iter_mut().for_each(|hook| hook());
            let result = running.group.run(shared.times.load(Relaxed), |lend| loans.borrow(&mut queries, &ticks, lend));
            loans.mark_changed(&mut queries, |slot| running.group.has_written(slot));
            if let Err(halt) = result {
                running.halt = Some(halt);
                shared.first_halt.fetch_min(index, Relaxed);
            }
        };
        (queries, ParamBuilder).build_state(storage.world_mut()).build_system(run).into_configs()
    }

    /// Runs everything `times` times, or until a `stop` or a fault ends that.
    pub fn run(&mut self, times: u64, storage: &mut Storage, console: &Console) -> Result<()> {
        let (Some(schedule), shared) = (&mut self.schedule, &*self.shared) else { return Ok(()) };
        // A single system does all the repetitions itself, so that a tiny step does not pay to borrow its arrays each
        // time.
        let (invocations, each) = if shared.groups.len() == 1 { (times.min(1), times) } else { (times, 1) };
        shared.times.store(each, Relaxed);
        for _ in 0..invocations {
            schedule.run(storage.world_mut());
            let first_halt = shared.first_halt.load(Relaxed);
            if self.side_by_side {
                (0..shared.groups.len().min(first_halt.saturating_add(1)))
                    .for_each(|index| shared.lock(index).group.output.flush(console));
            }
            if first_halt != usize::MAX {
                break;
            }
        }

        let first_halt = shared.first_halt.swap(usize::MAX, Relaxed);
        if first_halt == usize::MAX {
            return Ok(());
        }
        let halt = shared.lock(first_halt).halt.take();
        (first_halt..shared.groups.len()).for_each(|index| shared.lock(index).group.output.clear());
        if let Some(Halt::Failed(error)) = halt { Err(error) } else { Ok(()) }
    }

    pub fn each_group(&self, mut visit: impl FnMut(&Executable)) {
        (0..self.shared.groups.len()).for_each(|index| visit(&self.shared.lock(index).group));
    }

    /// Lends the last group, which is the one that holds an expression's result.
    pub fn with_last_group<R>(&self, work: impl FnOnce(&mut Executable) -> R) -> R {
        work(&mut self.shared.lock(self.shared.groups.len() - 1).group)
    }

    /// Makes each system call `hook` with its number when it starts, and returns the number of systems.
    #[cfg(test)]
    pub fn observe(&self, hook: impl Fn(usize) + Clone + Send + 'static) -> usize {
        for index in 0..self.shared.groups.len() {
            let hook = hook.clone();
            self.shared.lock(index).on_start = Some(Box::new(move || hook(index)));
        }
        self.shared.groups.len()
    }
}
