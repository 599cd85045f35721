//! Simulating on the GPU that Bevy draws with.

use bevy_app::{App, Plugin};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleCleanupPolicy;
use bevy_ecs::system::{Adapt, IntoAdapterSystem, RunSystemError, SystemIn};
use bevy_render::renderer::{RenderDevice, RenderQueue};
use bevy_render::view::{create_surfaces, need_surface_configuration, prepare_windows};
use bevy_render::{ExtractSchedule, Render, RenderApp, RenderSystems};
use weft::Device;

use crate::device::WeftDevice;

/// Makes Bevy's own GPU the [`WeftDevice`], so that simulations run on it and their arrays are drawn without leaving it.
///
/// Add it after `DefaultPlugins`. If weft cannot use that GPU, it logs why and leaves the `WeftDevice` as it was.
#[derive(Clone, Debug, Default)]
pub struct WeftGpuPlugin;

/// The device whose buffers Bevy's renderer can read. The `WeftDevice` may be replaced later.
#[derive(Resource)]
pub struct SharedGpu(pub Device);

impl Plugin for WeftGpuPlugin {
    fn build(&self, _: &mut App) {}

    fn finish(&self, app: &mut App) {
        let world = app.world();
        let Some((device, queue)) = world.get_resource::<RenderDevice>().zip(world.get_resource::<RenderQueue>())
        else {
            return bevy_log::error!("`WeftGpuPlugin` has no GPU to share, since no renderer was added before it");
        };
        let device = match Device::from_wgpu(device.wgpu_device(), queue) {
            Ok(device) => device,
            Err(error) => return bevy_log::error!("simulations will not run on Bevy's GPU: {error}"),
        };
        app.insert_resource(WeftDevice(device.clone())).insert_resource(SharedGpu(device.clone()));
        if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
            let guard = move |world: &mut World| guard_surfaces(world, &device);
            render_app.add_systems(ExtractSchedule, guard.run_if(run_once));
        }
    }
}

/// wgpu fails to configure a window's surface if another thread submits meanwhile, and Bevy then quits. Steps and builds do
/// run beside the render thread, so the two systems that configure surfaces are replaced by ones that pause them.
///
/// This initialises the schedule, so it waits for the first frame, when the resources that its systems need exist.
fn guard_surfaces(world: &mut World, device: &Device) -> Result {
    world.schedule_scope(Render, |world, schedule| {
        // An adapted system stays in the original's set, so other systems keep their order relative to it.
        let policy = || ScheduleCleanupPolicy::RemoveSystemsOnlyAllowBreakages;
        schedule.remove_systems_in_set(create_surfaces, world, policy())?;
        schedule.remove_systems_in_set(prepare_windows, world, policy())?;
        let create = IntoAdapterSystem::new(PauseSubmissions(device.clone()), create_surfaces);
        let prepare = IntoAdapterSystem::new(PauseSubmissions(device.clone()), prepare_windows);
        schedule.add_systems((
            create.run_if(need_surface_configuration).before(prepare_windows),
            prepare.in_set(RenderSystems::PrepareViews),
        ));
        Ok(())
    })
}

struct PauseSubmissions(Device);

impl<S: System<In = (), Out = ()>> Adapt<S> for PauseSubmissions {
    type In = ();
    type Out = ();

    fn adapt(
        &mut self,
        (): (),
        run_system: impl FnOnce(SystemIn<'_, S>) -> Result<(), RunSystemError>,
    ) -> Result<(), RunSystemError> {
        self.0.pause_submissions(|| run_system(()))
    }
}
