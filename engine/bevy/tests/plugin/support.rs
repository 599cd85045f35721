//! An application with no window, whose asset files the test writes.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use bevy::asset::io::memory::{Dir, MemoryAssetReader};
use bevy::asset::io::{AssetSourceBuilder, AssetSourceEvent, AssetSourceId, AssetWatcher};
use bevy::ecs::error::{ErrorContext, Severity};
use bevy::prelude::*;
use bevy::time::TimeUpdateStrategy;
use bevy_weft::{WeftDevice, WeftPlugin, WeftSimulation};

/// Bevy's error handler is a plain function, so all tests share one list.
static ERRORS: Mutex<Vec<BevyError>> = Mutex::new(Vec::new());

fn record(error: BevyError, _: ErrorContext) {
    assert_eq!(error.severity(), Severity::Error, "{error}");
    ERRORS.lock().unwrap().push(error);
}

/// The errors so far whose message has this word, which only one test uses.
pub fn errors_about(word: &str) -> Vec<String> {
    ERRORS.lock().unwrap().iter().map(BevyError::to_string).filter(|message| message.contains(word)).collect()
}

/// The line of each error so far that is a `weft::Error` in this file.
pub fn error_lines(file: &str) -> Vec<usize> {
    let errors = ERRORS.lock().unwrap();
    let errors = errors.iter().filter_map(BevyError::downcast_ref::<weft::Error>);
    errors.filter(|error| error.file() == Some(file)).filter_map(weft::Error::line).collect()
}

/// If not, it says that a test is skipped, which is a failure if `WEFT_REQUIRE_ALL` is 1.
#[cfg(feature = "render")]
pub fn has_gpu() -> bool {
    use std::io::Write;
    let has_gpu = !weft::Device::gpu_adapters().is_empty();
    if !has_gpu {
        assert!(std::env::var_os("WEFT_REQUIRE_ALL").is_none_or(|value| value != "1"), "there is no GPU adapter");
        // Straight to the stream, since the harness hides what a passing test prints.
        std::io::stderr().write_all(b"skipped: a test that needs a GPU adapter\n").unwrap();
    }
    has_gpu
}

struct Watcher;

impl AssetWatcher for Watcher {}

type Notify = Box<dyn Fn(AssetSourceEvent) + Send + Sync>;

/// `FixedUpdate` runs only in `tick`, so the number of steps does not depend on how long loading takes.
#[derive(Deref, DerefMut)]
pub struct TestApp {
    #[deref]
    app: App,
    files: Dir,
    notify: Arc<OnceLock<Notify>>,
}

impl TestApp {
    /// Its assets are in memory, so nothing can have come from the disk.
    pub fn new(files: &[(&str, &str)]) -> TestApp {
        let root = Dir::default();
        files.iter().for_each(|(path, text)| root.insert_asset_text(Path::new(path), text));
        let reader = MemoryAssetReader { root: root.clone() };
        let notify: Arc<OnceLock<Notify>> = Arc::default();
        let slot = notify.clone();
        let source = AssetSourceBuilder::new(move || Box::new(reader.clone())).with_watcher(move |sender| {
            _ = slot.set(Box::new(move |event| sender.try_send(event).unwrap()));
            Some(Box::new(Watcher))
        });
        let mut app = App::new();
        app.register_asset_source(AssetSourceId::Default, source);
        TestApp { app: with_plugins(app, AssetPlugin::default()), files: root, notify }
    }

    /// Its assets are in a folder, which Bevy's own watcher watches.
    pub fn on_disk(folder: &Path) -> TestApp {
        let assets = AssetPlugin { file_path: folder.display().to_string(), ..default() };
        TestApp { app: with_plugins(App::new(), assets), files: Dir::default(), notify: Arc::default() }
    }

    /// It has Bevy's renderer, on a thread of its own as in a game, and shares that GPU.
    #[cfg(feature = "render")]
    pub fn with_renderer() -> TestApp {
        use bevy::window::ExitCondition;
        let renderer = bevy::render::RenderPlugin { synchronous_pipeline_compilation: true, ..default() };
        let windows = WindowPlugin { primary_window: None, exit_condition: ExitCondition::DontExit, ..default() };
        let mut app = App::new();
        app.set_error_handler(record)
            .add_plugins(DefaultPlugins.set(renderer).set(windows).disable::<bevy::winit::WinitPlugin>())
            .add_plugins((WeftPlugin, bevy_weft::WeftGpuPlugin, bevy_weft::WeftDrawingPlugin))
            .insert_resource(TimeUpdateStrategy::FixedTimesteps(0));
        while app.plugins_state() == bevy::app::PluginsState::Adding {
            std::thread::yield_now();
        }
        app.finish();
        app.cleanup();
        TestApp { app, files: Dir::default(), notify: Arc::default() }
    }

    pub fn save(&self, path: &str, contents: impl AsRef<[u8]>) {
        let is_new = self.files.get_asset(Path::new(path)).is_none();
        self.files.insert_asset(Path::new(path), contents.as_ref().to_vec());
        let event = if is_new { AssetSourceEvent::AddedAsset } else { AssetSourceEvent::ModifiedAsset };
        self.notify.get().unwrap()(event(path.into()));
    }

    pub fn load<A: Asset>(&self, path: &'static str) -> Handle<A> {
        self.world().resource::<AssetServer>().load(path)
    }

    #[track_caller]
    pub fn update_until(&mut self, is_done: impl Fn(&TestApp) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            assert!(start.elapsed() < Duration::from_secs(30), "it never happened; errors: {:#?}", errors_about(""));
            std::thread::sleep(Duration::from_millis(5));
            self.update();
        }
    }

    /// One frame with that many runs of `FixedUpdate`.
    pub fn tick(&mut self, count: u32) {
        self.insert_resource(TimeUpdateStrategy::FixedTimesteps(count));
        self.update();
        self.insert_resource(TimeUpdateStrategy::FixedTimesteps(0));
    }

    /// Spawns it, and waits until it has been built or has failed to be.
    #[track_caller]
    pub fn start(&mut self, simulation: WeftSimulation) -> Entity {
        let entity = self.world_mut().spawn(simulation).id();
        self.update_until(|app| app.simulation(entity).get().is_some() || app.simulation(entity).mistake().is_some());
        entity
    }

    pub fn simulation(&self, entity: Entity) -> &WeftSimulation {
        self.world().get(entity).unwrap()
    }

    pub fn simulation_mut(&mut self, entity: Entity) -> Mut<'_, WeftSimulation> {
        self.world_mut().get_mut(entity).unwrap()
    }

    #[track_caller]
    pub fn read(&self, entity: Entity, name: &str) -> Vec<f32> {
        let simulation = self.simulation(entity);
        let running = simulation.get().unwrap_or_else(|| panic!("{:?}", simulation.mistake().or(simulation.fault())));
        running.read(name).unwrap().to_vec()
    }
}

fn with_plugins(mut app: App, assets: AssetPlugin) -> App {
    app.set_error_handler(record)
        .insert_resource(WeftDevice(weft::Device::portable()))
        .add_plugins((MinimalPlugins, TransformPlugin))
        .add_plugins((AssetPlugin { watch_for_changes_override: Some(true), ..assets }, WeftPlugin))
        .insert_resource(TimeUpdateStrategy::FixedTimesteps(0));
    app.finish();
    // The first frame only starts the clock.
    app.update();
    app
}
