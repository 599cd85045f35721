//! A Bevy plugin for the weft simulation engine.
//!
//! | to | use |
//! | --- | --- |
//! | run a scene, or a program's own simulation, on an entity | [`WeftSimulation`] |
//! | add a kernel as a system over your own components | [`KernelSystem`] |
//! | launch a kernel from a system of your own | [`KernelLauncher`] |
//! | load and hot-reload their files | [`WeftScene`], [`WeftKernels`] |
//! | get an array without waiting for a GPU | [`WeftReadback`] |
//! | simulate on Bevy's GPU, and draw arrays, with the feature `render` | `WeftGpuPlugin`, `WeftDrawing` |
//!
//! Add [`WeftPlugin`] first. This program runs a scene from the folder `assets`, one step in each `FixedUpdate`:
//!
//! ```no_run
//! use bevy::prelude::*;
//! use bevy_weft::{WeftPlugin, WeftSimulation};
//!
//! fn add_tank(mut commands: Commands, assets: Res<AssetServer>) {
//!     commands.spawn(WeftSimulation::new(assets.load("tank.toml")));
//! }
//!
//! App::new().add_plugins((DefaultPlugins, WeftPlugin)).add_systems(Startup, add_tank).run();
//! ```
//!
//! The feature `render` is on by default. `docs/bevy.md` in weft's repository is the manual, and the crate [`weft`] is the
//! engine itself.

#![deny(missing_docs)]

mod assets;
mod dependencies;
mod device;
mod files;
mod kernel_query;
mod kernel_system;
mod launcher;
mod origin;
mod readback;
mod reloading;
#[cfg(feature = "render")]
mod render;
mod report;
mod sets;
mod simulation;

use bevy_app::{App, FixedUpdate, Plugin, PreUpdate};
use bevy_asset::{AssetApp, AssetTrackingSystems};
use bevy_ecs::schedule::IntoScheduleConfigs;

pub use assets::{WeftKernels, WeftScene};
pub use device::WeftDevice;
pub use kernel_query::KernelQuery;
pub use kernel_system::{KernelSource, KernelSystem};
pub use launcher::KernelLauncher;
pub use readback::WeftReadback;
#[cfg(feature = "render")]
pub use render::{WeftDrawing, WeftDrawingPlugin, WeftGpuPlugin};
pub use sets::WeftSystems;
pub use simulation::WeftSimulation;

/// Adds weft's assets, and the systems that build and step each [`WeftSimulation`].
///
/// Add it after Bevy's `TaskPoolPlugin` and `AssetPlugin`, which `DefaultPlugins` has.
#[derive(Clone, Debug, Default)]
pub struct WeftPlugin;

impl Plugin for WeftPlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<WeftDevice>()
            .init_asset::<WeftScene>()
            .init_asset::<WeftKernels>()
            .register_asset_loader(assets::SceneLoader::default())
            .register_asset_loader(assets::KernelsLoader::default())
            .register_asset_loader(files::AbsentFileLoader)
            .configure_sets(PreUpdate, WeftSystems::Build.after(AssetTrackingSystems))
            .add_systems(
                PreUpdate,
                ((simulation::poll_simulations, simulation::build_simulations).chain(), assets::report_kernel_mistakes)
                    .in_set(WeftSystems::Build),
            )
            .add_systems(FixedUpdate, simulation::step_simulations.in_set(WeftSystems::Step));
    }
}

#[cfg(all(doctest, feature = "render"))]
#[doc = include_str!("../../../docs/bevy.md")]
struct BevyPage;
