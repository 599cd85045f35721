//! Scenes and kernel files as assets. Their loaders claim no extension: Bevy chooses them by the type of the handle.

use std::path::Path;
use std::sync::Arc;

use bevy_asset::io::Reader;
use bevy_asset::{Asset, AssetEvent, AssetLoader, Assets, LoadContext};
use bevy_ecs::error::BevyError;
use bevy_ecs::prelude::*;
use bevy_reflect::TypePath;
use weft::{Device, Kernels, Scene, Simulation, Source};

use crate::dependencies::Dependencies;
use crate::files::Files;
use crate::report::{log_warning, report};

/// A scene, for a [`WeftSimulation`](crate::WeftSimulation). Load its TOML file with the `AssetServer`, or make it from a
/// [`Scene`].
///
/// Saving the file, or a base, a kernel file or a data file of it, reloads the asset. A file with a mistake loads too, so
/// that its dependencies stay watched, and [`mistake`](Self::mistake) then says what is wrong.
#[derive(Asset, TypePath, Clone)]
pub struct WeftScene {
    scene: Arc<weft::Result<Scene>>,
    /// A scene that a program has made reads the disk instead.
    files: Option<Files>,
}

impl WeftScene {
    /// The mistake that reading it found, if any. Building it may find others.
    pub fn mistake(&self) -> Option<&weft::Error> {
        Result::as_ref(&self.scene).err()
    }

    pub(crate) fn is_same_version(&self, other: &WeftScene) -> bool {
        Arc::ptr_eq(&self.scene, &other.scene)
    }

    pub(crate) fn build(&self, device: &Device, settings: &[(String, String)]) -> weft::Result<Simulation> {
        let mut scene = Result::clone(&self.scene)?;
        settings.iter().try_for_each(|(name, value)| scene.set(name, value))?;
        match &self.files {
            Some(files) => {
                scene.on_warning(log_warning);
                files.enter(|| scene.build(device))
            }
            None => scene.build(device),
        }
    }
}

impl From<Scene> for WeftScene {
    fn from(scene: Scene) -> WeftScene {
        WeftScene { scene: Arc::new(Ok(scene)), files: None }
    }
}

/// Kernels, for a [`KernelSystem`](crate::KernelSystem) or a [`KernelLauncher`](crate::KernelLauncher). Load their file
/// with the `AssetServer`, or make it from [`Kernels`].
///
/// A file may use Bevy's `Transform` without declaring it. Saving it, or one of its `mod` files, reloads the asset. A file
/// with a mistake loads too, and the mistake goes to Bevy's error handler.
#[derive(Asset, TypePath, Clone)]
pub struct WeftKernels(Arc<weft::Result<Kernels>>);

impl WeftKernels {
    /// The kernels, or the mistake in their files.
    pub fn get(&self) -> Result<&Kernels, &weft::Error> {
        Result::as_ref(&self.0)
    }

    pub(crate) fn is_same_version(&self, other: &WeftKernels) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl From<Kernels> for WeftKernels {
    fn from(kernels: Kernels) -> WeftKernels {
        WeftKernels(Arc::new(Ok(kernels)))
    }
}

#[derive(Default, TypePath)]
pub(crate) struct SceneLoader(Dependencies);

impl AssetLoader for SceneLoader {
    type Asset = WeftScene;
    type Settings = ();
    type Error = BevyError;

    async fn load(&self, reader: &mut dyn Reader, _: &(), context: &mut LoadContext<'_>) -> Result<WeftScene> {
        let mut files = Files::default();
        let scene = files.parse(reader, context, |path, text| Scene::parse(path, text)).await?;
        let data_files: Vec<&Path> = scene.iter().flat_map(Scene::data_files).collect();
        for path in data_files {
            files.fetch(path, context).await;
        }
        self.0.add(context.path(), files.paths())?;
        Ok(WeftScene { scene: Arc::new(scene), files: Some(files) })
    }
}

#[derive(Default, TypePath)]
pub(crate) struct KernelsLoader(Dependencies);

impl AssetLoader for KernelsLoader {
    type Asset = WeftKernels;
    type Settings = ();
    type Error = BevyError;

    async fn load(&self, reader: &mut dyn Reader, _: &(), context: &mut LoadContext<'_>) -> Result<WeftKernels> {
        let mut files = Files::default();
        let kernels = files.parse(reader, context, parse_kernels).await?;
        self.0.add(context.path(), files.paths())?;
        Ok(WeftKernels(Arc::new(kernels)))
    }
}

fn parse_kernels(path: &Path, text: &str) -> weft::Result<Kernels> {
    let transform = Source::new("<bevy_weft>", weft::__transform_declaration());
    Kernels::from_sources([transform, Source::new(path.display().to_string(), text)])
}

/// Reports a mistake in a kernel file once, however many systems use the file.
pub(crate) fn report_kernel_mistakes(
    mut events: MessageReader<AssetEvent<WeftKernels>>,
    assets: Res<Assets<WeftKernels>>,
    mut commands: Commands,
) {
    for event in events.read() {
        if let AssetEvent::Added { id } | AssetEvent::Modified { id } = event
            && let Some(Err(mistake)) = assets.get(*id).map(WeftKernels::get)
        {
            report(&mut commands, BevyError::error(mistake.clone()));
        }
    }
}
