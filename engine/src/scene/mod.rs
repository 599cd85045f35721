//! Scenes: loading a TOML scene file into a `Simulation`, running it with its checks and outputs, sweeping its
//! parameters, and running scenes as tests.

mod building;
mod check;
mod declarations;
mod discover;
mod document;
mod entries;
mod expect;
mod extends;
mod junit;
mod kernels;
mod monitor;
mod notes;
mod objective;
mod order;
mod outputs;
mod run;
mod shards;
mod spatial;
mod sweep;
mod testing;
mod value;
mod warnings;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use check::Check;
pub use run::{CheckResult, Run};
pub use sweep::{CopyReport, ObjectiveReport, Sweep, SweepReport};
pub use testing::{SceneTests, TestReport, test_scenes};

use self::declarations::Declarations;
use self::document::{Document, Node, SceneFile};
use self::expect::Expectation;
use self::extends::{Chain, with_bases};
use self::shards::Splits;
use self::value::SceneValue;
use self::warnings::Warnings;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::expr::{Source, Text, Value};
use crate::io::Files;
use crate::output::Output;
use crate::plan::{Op, Stage};
use crate::sim::{Kernels, Simulation};

const KEYS: [&str; 17] = [
    "format",
    "extends",
    "kernels",
    "source",
    "steps",
    "until",
    "time",
    "fast_math",
    "params",
    "entities",
    "shard",
    "setup",
    "step",
    "finish",
    "check",
    "output",
    "expect",
];

/// The description of a run: parameters, arrays, operations, checks and outputs. It is loaded from a file, or [built in
/// code](Scene::new).
///
/// ```
/// use weft::{Device, Scene};
///
/// let text = r#"
///     steps = 3
///     entities.tank.level = { type = "f32", shape = [2] }
///     step = [{ set = "tank.level", to = "level + 0.5" }]
///     check = [{ value = "level", equals = [1.5, 1.5] }]
/// "#;
/// let simulation = Scene::parse("tank.toml", text)?.run(&Device::cpu())?;
/// assert_eq!(simulation.read::<f32>("level")?, [1.5, 1.5]);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Clone)]
pub struct Scene {
    kernels: Kernels,
    parse_time: Duration,
    steps: u64,
    until: Option<Value>,
    time: Option<Text>,
    fast_math: bool,
    declarations: Declarations,
    splits: Splits,
    ops: Vec<(Stage, Op)>,
    checks: Vec<Check>,
    outputs: Vec<Output>,
    /// Each parameter's text in the file, and the text that has replaced it, if any. A resume compares them with the
    /// checkpoint's to find what was edited.
    written: HashMap<String, String>,
    settings: HashMap<String, String>,
    /// The files that have replaced arrays' contents, by the arrays' full names.
    loaded: BTreeMap<String, PathBuf>,
    /// Where warnings go, if not to standard error.
    warnings: Option<Warnings>,
}

impl Scene {
    /// Reads a scene file, the scenes that it extends, and its kernels. Data files are read later, when the scene is
    /// built.
    pub fn load(path: impl AsRef<Path>) -> Result<Scene> {
        Scene::read(SceneFile::read(path.as_ref())?)
    }

    /// Reads a scene from text. Messages show `path`, and paths in the scene are relative to it.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Scene> {
        let path = path.as_ref();
        Scene::read(SceneFile { path: path.into(), source: Source::new(path.display().to_string(), text) })
    }

    /// Replaces a parameter's value, as `--set` does, with a TOML value (`0.5`, `[0, -9.81, 0]`) or an expression. A
    /// parameter with a fixed type keeps that type, and a float stays a float.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        self.declarations.set(name, value, &self.kernels)?;
        self.settings.insert(name.to_string(), value.to_string());
        Ok(())
    }

    /// A parameter's value as written in the file, even if [`Scene::set`] has replaced it.
    #[doc(hidden)]
    pub fn parameter_text(&self, name: &str) -> Option<&str> {
        self.written.get(name).map(String::as_str)
    }

    /// Takes an array's contents and shape from a file instead of from its declaration, as `--load` does. Its element
    /// type stays the same, and arrays that are `like` it get the new shape. The path is relative to the working
    /// directory, and the file is read when the scene is built.
    pub fn load_array(&mut self, name: &str, path: impl AsRef<Path>) -> Result<()> {
        let full_name = self.declarations.load(name, path.as_ref())?;
        self.loaded.insert(full_name, path.as_ref().into());
        Ok(())
    }

    /// Sends warnings to `sink` instead of standard error. Each is sent only once, however many of the scene's runs,
    /// sweeps and objectives raise it. Unlike [`Simulation::on_warning`], this also receives warnings about input
    /// files.
    pub fn on_warning(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        self.warnings = Some(Warnings::new(sink));
    }

    /// The number of steps that a run takes, unless `until` ends it early.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Replaces the number of steps.
    pub fn set_steps(&mut self, steps: u64) {
        self.steps = steps;
    }

    /// The scene's `[[output]]`s, for a [`Recorder`](crate::Recorder).
    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// The files that its arrays, matrices and meshes are read from when it is built. One may be listed several times.
    pub fn data_files(&self) -> impl Iterator<Item = &Path> {
        self.declarations.files()
    }

    /// A JSON Schema of scene files, for editors.
    pub fn schema() -> &'static str {
        include_str!("schema.json")
    }

    /// Builds a compiled simulation with the scene's parameters, arrays and operations. Its setup has not run yet, and
    /// it does not include the checks.
    pub fn build(&self, device: &Device) -> Result<Simulation> {
        self.build_in(self.empty_simulation(device))
    }

    fn empty_simulation(&self, device: &Device) -> Simulation {
        let mut simulation = Simulation::new(device, &self.kernels);
        if let Some(warnings) = self.warnings.clone() {
            simulation.on_warning(move |warning| warnings.give(warning));
        }
        simulation
    }

    fn build_in(&self, mut simulation: Simulation) -> Result<Simulation> {
        simulation.set_fast_math(self.fast_math);
        self.splits.apply(&mut simulation)?;
        crate::io::load_together(|| self.declarations.evaluate(&mut simulation))?;
        self.splits.check_axes(&simulation)?;
        for (stage, op) in &self.ops {
            simulation.add(*stage, op.clone());
        }
        if let Some(condition) = &self.until {
            simulation.stop_when(condition.clone());
        }
        simulation.compile()?;
        Ok(simulation)
    }

    /// Reads the whole scene on one large stack. Reading calls the compiler for every expression and type, and each
    /// call would otherwise start a thread of its own.
    fn read(file: SceneFile) -> Result<Scene> {
        let files = Files::current();
        weft_kernels::on_large_stack(|| Ok(files.enter(|| Scene::read_here(file)))).map_err(Error::invalid)?
    }

    fn read_here(file: SceneFile) -> Result<Scene> {
        let files = with_bases(file)?;
        let documents = files.iter().map(Document::parse).collect::<Result<Vec<_>>>()?;
        let chain = Chain(documents.iter().map(|document| document.root().table(&KEYS)).collect::<Result<_>>()?);
        chain.setting("expect", Expectation::read)?;
        let start = Instant::now();
        let kernels = kernels::read_kernels(&chain)?;
        let mut scene = Scene::new(&kernels);
        scene.parse_time = start.elapsed();
        let params = chain.named("params")?;
        let entities = chain.entities()?;
        scene.declarations = Declarations::read(&params, &entities, &kernels)?;
        scene.written = params.iter().map(|param| (param.key.to_string(), param.written().to_string())).collect();
        for (key, stage) in [("setup", Stage::Setup), ("step", Stage::Step), ("finish", Stage::Finish)] {
            let entries = chain.list(key, |entry| entries::read_entry(entry, &kernels, &mut scene.declarations))?;
            entries.into_iter().for_each(|op| scene.add(stage, op));
        }
        if let Some(time) = chain.setting("time", Node::text)? {
            scene.set_time(time);
        }
        if let Some(steps) = chain.setting("steps", Node::count)? {
            scene.set_steps(steps);
        }
        if let Some(condition) = chain.setting("until", SceneValue::read)? {
            scene.stop_when(condition.value());
        }
        scene.set_fast_math(chain.setting("fast_math", Node::bool)?.unwrap_or(false));
        chain.list("check", |check| scene.add_check(Check::read(check, &kernels)?))?;
        for output in chain.list("output", outputs::read_output)? {
            scene.add_output(output);
        }
        scene.splits = Splits::read(&chain.named("shard")?, &entities)?;
        Ok(scene)
    }
}
