//! Launching an asset's kernels from a system of the application's own.

use std::collections::HashMap;

use bevy_asset::{AssetId, Assets};
use bevy_ecs::prelude::*;
use bevy_ecs::query::QueryFilter;
use bevy_ecs::system::SystemParam;
use weft::Arguments;

use crate::assets::WeftKernels;
use crate::device::WeftDevice;
use crate::kernel_query::KernelQuery;
use crate::reloading::ReloadingKernel;

/// A system parameter that launches the kernels of [`WeftKernels`] assets, keeps their code, and follows their edits.
///
/// Unlike a [`KernelSystem`](crate::KernelSystem), it can pass arguments that are borrowed, such as a resource's `Vec` or
/// a grid. Its errors have the severity `Error`, so a system that returns them does not end the application.
///
/// ```no_run
/// use bevy::prelude::*;
/// use bevy_weft::{KernelLauncher, WeftKernels};
///
/// #[derive(Resource)]
/// struct Wind {
///     kernels: Handle<WeftKernels>,
///     gusts: Vec<Vec3>,
/// }
///
/// fn blow(mut launcher: KernelLauncher, wind: Res<Wind>, mut leaves: Query<&mut Transform>) -> Result {
///     launcher.launch_each(&wind.kernels, "blow", &mut leaves, &wind.gusts)?;
///     Ok(())
/// }
/// ```
#[derive(SystemParam)]
pub struct KernelLauncher<'w, 's> {
    assets: Res<'w, Assets<WeftKernels>>,
    device: Res<'w, WeftDevice>,
    launched: Local<'s, Launched>,
}

/// By asset and name.
#[derive(Default)]
struct Launched(HashMap<AssetId<WeftKernels>, HashMap<String, ReloadingKernel>>);

impl KernelLauncher<'_, '_> {
    /// Runs the kernel `name` with a thread for each entity of the query. The query's components are its first arguments,
    /// and `rest` are the others.
    ///
    /// It returns `false`, and does nothing, until the asset has loaded without a mistake.
    pub fn launch_each<'a, D: KernelQuery, F: QueryFilter>(
        &mut self,
        kernels: impl Into<AssetId<WeftKernels>>,
        name: &str,
        query: &mut Query<D, F>,
        rest: impl Into<Arguments<'a>>,
    ) -> Result<bool> {
        self.with_kernel(kernels.into(), name, |kernel| kernel.launch_each(query, rest.into()))
    }

    /// The same with no query, as [`weft::Kernel::launch`] does it.
    pub fn launch<'a>(
        &mut self,
        kernels: impl Into<AssetId<WeftKernels>>,
        name: &str,
        arguments: impl Into<Arguments<'a>>,
    ) -> Result<bool> {
        self.with_kernel(kernels.into(), name, |kernel| kernel.launch(arguments.into()))
    }

    fn with_kernel(
        &mut self,
        id: AssetId<WeftKernels>,
        name: &str,
        launch: impl FnOnce(&mut ReloadingKernel) -> Result<bool>,
    ) -> Result<bool> {
        self.launched.0.retain(|&id, _| self.assets.contains(id));
        let kernels = self.launched.0.entry(id).or_default();
        // `entry` would allocate the name at every launch.
        let kernel = match kernels.get_mut(name) {
            Some(kernel) => kernel,
            None => kernels.entry(name.into()).or_default(),
        };
        let followed = kernel.follow(self.assets.get(id), name, &self.device);
        followed.and(launch(kernel))
    }
}
