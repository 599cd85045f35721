//! A simulation as a component, and the systems that build and step it.

use std::sync::Arc;

use bevy_asset::{Assets, Handle};
use bevy_ecs::error::{BevyError, ContextExt};
use bevy_ecs::prelude::*;
use bevy_tasks::futures::check_ready;
use bevy_tasks::{AsyncComputeTaskPool, Task};
use weft::{Device, Error, ErrorKind, Simulation};

use crate::assets::WeftScene;
use crate::device::WeftDevice;
use crate::origin::{Built, Origin};
use crate::readback::Readbacks;
use crate::report::report;

/// A simulation that steps in `FixedUpdate`.
///
/// It is compiled and set up in a background task, so [`get`](Self::get) gives `None` for the first few frames. Mistakes
/// and faults go to Bevy's error handler, each once, with the severity `Error`. Steps on a GPU are not waited for, so their
/// faults come in a later frame.
///
/// ```no_run
/// use bevy::prelude::*;
/// use bevy_weft::WeftSimulation;
///
/// fn add_tank(mut commands: Commands, assets: Res<AssetServer>) {
///     commands.spawn(WeftSimulation::new(assets.load("tank.toml")).with_parameter("inflow", 2.0));
/// }
///
/// fn log_level(tank: Single<&WeftSimulation>) -> Result {
///     if let Some(tank) = tank.get() {
///         info!("{}", tank.read::<f32>("level")?[0]);
///     }
///     Ok(())
/// }
/// ```
#[derive(Component)]
pub struct WeftSimulation {
    /// While this is set, it takes no steps. It is still built, reloaded and reset.
    pub is_paused: bool,
    /// How many steps it takes in each run of `FixedUpdate`. The default is 1.
    pub steps_per_tick: u64,
    scene: Option<Handle<WeftScene>>,
    device: Option<Device>,
    settings: Vec<(String, String)>,
    /// What the latest build was started from, or the first will be.
    latest: Option<Origin>,
    task: Option<Task<weft::Result<Built>>>,
    running: Option<Built>,
    reset: Reset,
    mistake: Option<Error>,
    fault: Option<Error>,
    readbacks: Readbacks,
}

#[derive(Clone, Copy, PartialEq)]
enum Reset {
    None,
    Wanted,
    /// The task builds what was running, so there is nothing else to try if it fails.
    Building,
}

impl WeftSimulation {
    /// The simulation of a scene. It follows the asset's edits, and keeps its state across them.
    pub fn new(scene: Handle<WeftScene>) -> WeftSimulation {
        WeftSimulation { scene: Some(scene), ..WeftSimulation::empty() }
    }

    /// The simulation that `build` makes on the given device. It is called in a background task, and again for each reset.
    pub fn from_fn(build: impl Fn(&Device) -> weft::Result<Simulation> + Send + Sync + 'static) -> WeftSimulation {
        let latest = Some(Origin::Function(Arc::new(build)));
        WeftSimulation { latest, reset: Reset::Wanted, ..WeftSimulation::empty() }
    }

    fn empty() -> WeftSimulation {
        WeftSimulation {
            is_paused: false,
            steps_per_tick: 1,
            scene: None,
            device: None,
            settings: Vec::new(),
            latest: None,
            task: None,
            running: None,
            reset: Reset::None,
            mistake: None,
            fault: None,
            readbacks: Readbacks::default(),
        }
    }

    /// Builds it on this device, instead of the [`WeftDevice`].
    pub fn with_device(self, device: Device) -> WeftSimulation {
        WeftSimulation { device: Some(device), ..self }
    }

    /// Replaces a parameter in every build. For a scene this does what `--set` does, so derived parameters follow. Otherwise
    /// `value` is an expression for [`Simulation::set`], which is called before the setup.
    pub fn with_parameter(mut self, name: impl Into<String>, value: impl ToString) -> WeftSimulation {
        self.settings.push((name.into(), value.to_string()));
        self
    }

    /// Sets [`steps_per_tick`](Self::steps_per_tick).
    pub fn with_steps_per_tick(self, steps_per_tick: u64) -> WeftSimulation {
        WeftSimulation { steps_per_tick, ..self }
    }

    /// The simulation, to read its arrays and parameters. There is none before it is built, or after a fault, which leaves
    /// its arrays unspecified.
    pub fn get(&self) -> Option<&Simulation> {
        self.running.as_ref().filter(|_| self.fault.is_none()).map(|built| &built.simulation)
    }

    /// The same, to change them.
    pub fn get_mut(&mut self) -> Option<&mut Simulation> {
        self.running.as_mut().filter(|_| self.fault.is_none()).map(|built| &mut built.simulation)
    }

    /// Asks for a copy of an array or a parameter as it is now, without waiting for a GPU. It arrives in a later frame, as a
    /// [`WeftReadback`](crate::WeftReadback). If there is no simulation yet, it is taken as soon as there is one.
    pub fn read_back(&mut self, name: impl Into<String>) {
        let running = self.running.as_ref().filter(|_| self.fault.is_none());
        self.readbacks.request(name.into(), running.map(|built| &built.simulation));
    }

    /// The fault that has stopped it. A reset or a reload clears that.
    pub fn fault(&self) -> Option<&Error> {
        self.fault.as_ref()
    }

    /// Why the latest build failed, if it did. An earlier build goes on running.
    pub fn mistake(&self) -> Option<&Error> {
        self.mistake.as_ref()
    }

    /// Whether a build or a reset is under way. The wait for a scene's asset does not count.
    pub fn is_building(&self) -> bool {
        self.task.is_some() || self.reset != Reset::None
    }

    /// Starts it again from the setup. It is built anew in the background, and takes no steps meanwhile. While its files
    /// have a mistake, the version that was running is used.
    pub fn reset(&mut self) {
        if self.reset == Reset::None {
            self.reset = Reset::Wanted;
        }
    }

    /// The scene's asset, if that has not been tried yet.
    fn edited_scene<'a>(&self, scenes: &'a Assets<WeftScene>) -> Option<&'a WeftScene> {
        let scene = scenes.get(self.scene.as_ref()?)?;
        let is_tried = matches!(&self.latest, Some(Origin::Scene(latest)) if latest.is_same_version(scene));
        (!is_tried).then_some(scene)
    }

    /// This drops the task that was under way.
    fn start_build(&mut self, origin: Origin, default_device: &Device) {
        let device = self.device.as_ref().unwrap_or(default_device).clone();
        let settings = self.settings.clone();
        self.task = Some(AsyncComputeTaskPool::get().spawn(async move { origin.build(&device, &settings) }));
    }

    fn start_reload(&mut self, scene: &WeftScene, default_device: &Device) {
        let origin = Origin::Scene(scene.clone());
        self.latest = Some(origin.clone());
        self.start_build(origin, default_device);
        if self.reset == Reset::Building {
            self.reset = Reset::Wanted;
        }
    }

    fn start_reset(&mut self, default_device: &Device) -> Result {
        self.reset = Reset::None;
        let origin = match &self.running {
            Some(Built { origin: None, .. }) => {
                let message =
                    "a finished `Simulation` cannot be built again; to reset it, use `WeftSimulation::from_fn`";
                return Err(BevyError::error(message));
            }
            Some(running) => running.origin.clone(),
            None => self.latest.clone(),
        };
        if let Some(origin) = origin {
            self.start_build(origin, default_device);
            self.reset = Reset::Building;
        }
        Ok(())
    }

    /// Takes the result of the task, if that has ended.
    fn finish_build(&mut self, entity: Entity) -> Result {
        let Some(outcome) = self.task.as_mut().and_then(check_ready) else { return Ok(()) };
        self.task = None;
        let mut built = match outcome {
            Ok(built) => built,
            Err(mistake) => {
                if self.reset == Reset::Building {
                    self.reset = Reset::None;
                }
                self.mistake = Some(mistake.clone());
                return Err(BevyError::error(mistake));
            }
        };
        if let Some(earlier) = &self.running
            && self.reset == Reset::None
            && self.fault.is_none()
            && let Err(error) = built.carry_over(earlier)
        {
            bevy_log::warn!("the simulation of entity {entity} has started again, since {}", error.headline());
        }
        // A reset goes back to an earlier version while the files still have their mistake.
        if built.origin == self.latest {
            self.mistake = None;
        }
        self.readbacks.start_deferred(&built.simulation);
        self.running = Some(built);
        self.reset = Reset::None;
        self.fault = None;
        Ok(())
    }

    fn is_stepping(&self) -> bool {
        !self.is_paused && self.steps_per_tick > 0 && self.reset == Reset::None && self.get().is_some()
    }

    fn step(&mut self) -> Result {
        let count = self.steps_per_tick;
        self.stop_on_fault(|simulation| simulation.submit_steps(count))
    }

    /// Before it is replaced, so that a fault in its last steps is still reported.
    fn wait_for_steps(&mut self) -> Result {
        self.stop_on_fault(|simulation| if simulation.poll()? { Ok(0) } else { simulation.step(0) })
    }

    fn stop_on_fault<T>(&mut self, work: impl FnOnce(&mut Simulation) -> weft::Result<T>) -> Result {
        let Some(Err(fault)) = self.get_mut().map(work) else { return Ok(()) };
        self.fault = Some(fault.clone());
        Err(BevyError::error(fault))
    }
}

/// It is there at once, and compiles at its first step if it has not yet. It cannot be reset: for that, use
/// [`WeftSimulation::from_fn`].
impl From<Simulation> for WeftSimulation {
    fn from(simulation: Simulation) -> WeftSimulation {
        let running = Some(Built { simulation, origin: None, starts: Default::default() });
        WeftSimulation { running, ..WeftSimulation::empty() }
    }
}

fn report_for(entity: Entity, outcome: Result, commands: &mut Commands) {
    if let Err(error) = outcome.with_context(|| format!("in the simulation of entity {entity}")) {
        report(commands, error);
    }
}

/// Hands on what a GPU has finished since the last frame: arrays and faults.
pub(crate) fn poll_simulations(mut simulations: Query<(Entity, &mut WeftSimulation)>, mut commands: Commands) {
    for (entity, mut simulation) in &mut simulations {
        let unmarked = simulation.bypass_change_detection();
        while let Some(arrival) = unmarked.readbacks.next_arrival(entity) {
            match arrival {
                Ok(readback) => commands.trigger(readback),
                // The simulation has the same fault, and reports it once.
                Err(error) if error.kind() == ErrorKind::Fault => {}
                Err(error) => report_for(entity, Err(BevyError::error(error)), &mut commands),
            }
        }
        let outcome = unmarked.stop_on_fault(|simulation| simulation.poll());
        if outcome.is_err() {
            simulation.set_changed();
        }
        report_for(entity, outcome, &mut commands);
    }
}

pub(crate) fn build_simulations(
    mut simulations: Query<(Entity, &mut WeftSimulation)>,
    scenes: Res<Assets<WeftScene>>,
    device: Res<WeftDevice>,
    mut commands: Commands,
) {
    for (entity, mut simulation) in &mut simulations {
        if simulation.task.as_ref().is_some_and(Task::is_finished) {
            report_for(entity, simulation.wait_for_steps(), &mut commands);
            report_for(entity, simulation.finish_build(entity), &mut commands);
        }
        if let Some(scene) = simulation.edited_scene(&scenes) {
            simulation.start_reload(scene, &device.0);
        }
        if simulation.reset == Reset::Wanted && simulation.task.is_none() {
            report_for(entity, simulation.start_reset(&device.0), &mut commands);
        }
    }
}

pub(crate) fn step_simulations(mut simulations: Query<(Entity, &mut WeftSimulation)>, commands: ParallelCommands) {
    simulations.par_iter_mut().for_each(|(entity, mut simulation)| {
        if simulation.is_stepping() {
            let outcome = simulation.step();
            commands.command_scope(|mut commands| report_for(entity, outcome, &mut commands));
        }
    });
}
