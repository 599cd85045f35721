//! A kernel as an ordinary system.

use std::marker::PhantomData;

use bevy_asset::{AssetPath, AssetServer, Assets, Handle};
use bevy_ecs::prelude::*;
use bevy_ecs::query::QueryFilter;
use bevy_ecs::schedule::ScheduleConfigs;
use bevy_ecs::system::ScheduleSystem;
use weft::{Arguments, Kernels};

use crate::assets::WeftKernels;
use crate::device::WeftDevice;
use crate::kernel_query::KernelQuery;
use crate::reloading::ReloadingKernel;

/// Makes a system of a kernel, with a thread for each entity of a `Query<D, F>`.
///
/// The query's components are the kernel's first arguments. A component is marked as changed for the entities whose thread
/// writes it, and `F` may be any filter. The system does not run until its kernels have loaded, so `Added` and `Changed`
/// miss nothing meanwhile.
///
/// ```no_run
/// use bevy::prelude::*;
/// use bevy_weft::KernelSystem;
///
/// fn add_rising(app: &mut App) {
///     let kernels = weft::kernels! {
///         extern struct weft::Transform;
///
///         #[kernel]
///         fn rise(transform: &mut Array<Transform>, dt: f32) { transform[tid()].translation.y += dt; }
///     };
///     let rise = KernelSystem::<&mut Transform>::new(kernels, "rise");
///     app.add_systems(Update, rise.build_with(|time: Res<Time>| time.delta_secs()));
/// }
/// ```
pub struct KernelSystem<D, F = ()> {
    source: KernelSource,
    name: String,
    query: PhantomData<fn() -> (D, F)>,
}

/// Where a [`KernelSystem`] finds its kernel: [`Kernels`], the path of an asset, or a `Handle` of [`WeftKernels`].
#[derive(Clone)]
pub struct KernelSource(Source);

#[derive(Clone)]
enum Source {
    Inline(WeftKernels),
    Path(AssetPath<'static>),
    Handle(Handle<WeftKernels>),
}

impl<D: KernelQuery + 'static, F: QueryFilter + 'static> KernelSystem<D, F> {
    /// For the kernel that a name such as `drift` or `fill::<Vec3>` stands for.
    pub fn new(source: impl Into<KernelSource>, name: impl Into<String>) -> KernelSystem<D, F> {
        KernelSystem { source: source.into(), name: name.into(), query: PhantomData }
    }

    /// The system, for a kernel that takes only the components.
    pub fn build(self) -> ScheduleConfigs<ScheduleSystem> {
        self.build_with(|| ())
    }

    /// The system, for a kernel that takes more. `arguments` is itself a system, such as `|time: Res<Time>| time.delta_secs()`.
    /// It runs before each launch, and returns one value or a tuple of them.
    pub fn build_with<A: Into<Arguments<'static>> + 'static, Marker>(
        self,
        arguments: impl IntoSystem<(), A, Marker>,
    ) -> ScheduleConfigs<ScheduleSystem> {
        let KernelSystem { mut source, name, .. } = self;
        let has_loaded = source.clone().into_condition();
        let mut kernel = ReloadingKernel::default();
        let launch = move |In(rest): In<A>,
                           mut query: Query<D, F>,
                           server: Res<AssetServer>,
                           assets: Res<Assets<WeftKernels>>,
                           device: Res<WeftDevice>|
              -> Result {
            let followed = kernel.follow(source.get(&server, &assets), &name, &device);
            followed.and(kernel.launch_each(&mut query, rest.into())).map(drop)
        };
        IntoSystem::into_system(arguments).pipe::<_, _, (), _>(launch).run_if(has_loaded)
    }
}

impl KernelSource {
    /// The first call starts to load a path.
    fn get<'a>(&'a mut self, server: &AssetServer, assets: &'a Assets<WeftKernels>) -> Option<&'a WeftKernels> {
        if let Source::Path(path) = &self.0 {
            self.0 = Source::Handle(server.load(path.clone()));
        }
        match &self.0 {
            Source::Inline(kernels) => Some(kernels),
            Source::Handle(handle) => assets.get(handle),
            Source::Path(_) => None,
        }
    }

    /// Whether the kernels have ever been without a mistake.
    fn into_condition(mut self) -> impl FnMut(Res<AssetServer>, Res<Assets<WeftKernels>>) -> bool {
        let mut has_loaded = false;
        move |server, assets| {
            has_loaded = has_loaded || self.get(&server, &assets).is_some_and(|kernels| kernels.get().is_ok());
            has_loaded
        }
    }
}

impl From<Kernels> for KernelSource {
    fn from(kernels: Kernels) -> KernelSource {
        KernelSource(Source::Inline(kernels.into()))
    }
}

impl From<AssetPath<'static>> for KernelSource {
    fn from(path: AssetPath<'static>) -> KernelSource {
        KernelSource(Source::Path(path))
    }
}

impl From<&'static str> for KernelSource {
    fn from(path: &'static str) -> KernelSource {
        AssetPath::from(path).into()
    }
}

impl From<Handle<WeftKernels>> for KernelSource {
    fn from(handle: Handle<WeftKernels>) -> KernelSource {
        KernelSource(Source::Handle(handle))
    }
}
