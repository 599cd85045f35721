//! `Sweep`: running one copy of a scene for each combination of some parameters' values.
//!
//! The copies run in *waves*. A wave is a group of consecutive copies, few enough to fit in the cache, that runs as one
//! `Batch`. A copy that cannot join a wave runs alone.

mod alone;
mod context;
mod dump;
mod gradients;
mod message;
mod report;
mod run;
mod store;
mod values;
mod wave;
mod waves;

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use report::{CopyReport, ObjectiveReport, SweepReport};
use weft_kernels::{Diagnostic, Type};

use super::Scene;
use crate::error::{Error, Result};
use crate::expr::{Source, Text, Value};
use crate::gradient::Optimiser;
use crate::output::Cadence;
use crate::sim::Batch;

/// A parameter sweep: a batch of copies of a scene, as `weft run --batch` runs it. Each copy has the same result as a
/// single run of the scene with its values set by [`Scene::set`].
///
/// ```
/// use weft::{Device, Scene, Sweep};
///
/// let text = r#"
///     steps = 4
///     params.rate = 1.0
///     entities.tank.level = { type = "f32", shape = [2] }
///     step = [{ set = "tank.level", to = "level + rate" }]
/// "#;
/// let mut sweep = Sweep::new(&Scene::parse("tank.toml", text)?);
/// sweep.vary("rate", "0.5..=1.5:3")?;
/// sweep.column("water", "sum(level)");
/// let report = sweep.run(&Device::cpu())?;
/// assert_eq!(report.copies.iter().map(|copy| &copy.columns[0]).collect::<Vec<_>>(), ["4", "8", "12"]);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Clone)]
pub struct Sweep {
    scene: Scene,
    /// Each batched parameter, with the text of its values.
    axes: Vec<(String, Vec<String>)>,
    columns: Vec<(String, Text)>,
    keeps_arrays: bool,
    is_profiled: bool,
    /// Where the outputs go, if there are any to write.
    folder: Option<PathBuf>,
    checkpoint_path: Option<PathBuf>,
    checkpoint_cadence: Cadence,
    /// The checkpoint to resume from.
    resumed: Option<PathBuf>,
    interrupt: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    goal: Option<Goal>,
    verifies: bool,
    memory_budget: Option<usize>,
}

/// What to differentiate in each copy.
#[derive(Clone)]
struct Goal {
    of: Value,
    wrt: Vec<Text>,
    /// The optimiser and the maximum number of iterations, if the objective is to be minimised.
    fit: Option<(Optimiser, u64)>,
}

impl Sweep {
    /// A sweep with one copy of the scene. [`Sweep::vary`] adds more.
    pub fn new(scene: &Scene) -> Sweep {
        Sweep {
            scene: scene.clone(),
            axes: Vec::new(),
            columns: Vec::new(),
            keeps_arrays: false,
            is_profiled: false,
            folder: None,
            checkpoint_path: None,
            checkpoint_cadence: Cadence::default(),
            resumed: None,
            interrupt: None,
            goal: None,
            verifies: false,
            memory_budget: None,
        }
    }

    /// Varies a parameter over these values, written as for `--batch`: `1,2,3`, `0..100` or `0.1..=0.5:9`. This
    /// multiplies the number of copies by the number of values. The parameter that is added last varies fastest.
    pub fn vary(&mut self, name: &str, values: &str) -> Result<()> {
        let values = values::read_values(name, values)?;
        self.scene.declarations.clone().set(name, &values[0], &self.scene.kernels)?;
        let error = match self.copies().saturating_mul(values.len()) {
            _ if self.axes.iter().any(|(known, _)| known == name) => {
                Diagnostic::error(format!("`{name}` is batched twice")).help("give all its values in one list")
            }
            copies if copies > Batch::MAX_COPIES => {
                Diagnostic::error(format!("{copies} copies are past the limit of {}", Batch::MAX_COPIES))
                    .help("use fewer values")
            }
            _ => {
                self.axes.push((name.to_string(), values));
                return Ok(());
            }
        };
        Err(Error::invalid(error))
    }

    /// Adds a column to the report: an expression that is evaluated at the end of each copy's run.
    pub fn column(&mut self, name: &str, expression: &str) {
        let source = Source::new(format!("--column {name}"), expression);
        self.columns.push((name.to_string(), source.text(expression, 0..expression.len())));
    }

    /// Makes the report keep each copy's numeric arrays, for [`Sweep::dump`].
    pub fn keep_arrays(&mut self) {
        self.keeps_arrays = true;
    }

    /// Whether to time each operation, for [`SweepReport::profile`].
    pub fn set_profiling(&mut self, profiling: bool) {
        self.is_profiled = profiling;
    }

    /// Writes each copy's outputs into a subfolder named by the copy's number. If the scene has any outputs, the copies
    /// then run one after another.
    pub fn write_outputs(&mut self, folder: impl AsRef<Path>) {
        self.folder = Some(folder.as_ref().into()).filter(|_| !self.scene.outputs.is_empty());
    }

    /// Saves checkpoints for [`Sweep::resume`]. Each copy is saved at the end of its steps, every `every` of its own
    /// steps, and when [`Sweep::interrupt_when`] stops it. The file at `path` is an index, and the copies are stored in the
    /// folder `PATH.parts`. Concurrent runs need separate paths, unless they are shards of the same run.
    pub fn write_checkpoints(&mut self, path: impl AsRef<Path>, every: Option<NonZeroU64>) {
        self.checkpoint_path = Some(path.as_ref().into());
        self.checkpoint_cadence.every = every.map(NonZeroU64::get);
    }

    /// Resumes each copy that this checkpoint holds, as [`Scene::resume`] does. The others start afresh. The checkpoint
    /// is opened when the sweep runs, and must come from a sweep over the same parameters and values.
    pub fn resume(&mut self, checkpoint: impl AsRef<Path>) {
        self.resumed = Some(checkpoint.as_ref().into());
    }

    /// Sets a callback that a run polls between steps, about ten times a second. Once it returns true the run ends
    /// early, and the report [says so](SweepReport::is_interrupted). Each shard polls it separately.
    pub fn interrupt_when(&mut self, should_interrupt: impl Fn() -> bool + Send + Sync + 'static) {
        self.interrupt = Some(Arc::new(should_interrupt));
    }

    /// Adds to each copy's report the gradient of its [`Scene::objective`].
    pub fn differentiate(&mut self, of: impl Into<Value>, wrt: impl IntoIterator<Item = impl Into<Text>>) {
        self.goal = Some(Goal { of: of.into(), wrt: wrt.into_iter().map(Into::into).collect(), fit: None });
    }

    /// Also compares each gradient with central differences, as [`Objective::verify`](crate::Objective::verify) does.
    pub fn verify_gradients(&mut self) {
        self.verifies = true;
    }

    /// Minimises each copy's objective instead, as [`Objective::fit`](crate::Objective::fit) does. Each copy is then
    /// run with its fitted values, for its checks, columns and outputs.
    pub fn fit(
        &mut self,
        of: impl Into<Value>,
        wrt: impl IntoIterator<Item = impl Into<Text>>,
        optimiser: Optimiser,
        iterations: u64,
    ) {
        let wrt = wrt.into_iter().map(Into::into).collect();
        self.goal = Some(Goal { of: of.into(), wrt, fit: Some((optimiser, iterations)) });
    }

    /// Gives each copy's objective this [budget](crate::Objective::set_memory_budget).
    pub fn set_memory_budget(&mut self, bytes: usize) {
        self.memory_budget = Some(bytes);
    }

    /// The number of copies.
    pub fn copies(&self) -> usize {
        self.axes.iter().map(|(_, values)| values.len()).product()
    }

    fn is_fit(&self) -> bool {
        self.goal.as_ref().is_some_and(|goal| goal.fit.is_some())
    }

    /// The full name and the element type of each array that a report keeps.
    fn kept_arrays(&self) -> impl Iterator<Item = (String, &Type)> {
        let is_kept = self.keeps_arrays && !self.is_fit();
        self.scene.declarations.arrays().filter(move |(_, ty)| is_kept && **ty != Type::String)
    }

    /// The text of each batched parameter in one copy.
    fn settings(&self, copy: usize) -> Vec<(&str, &str)> {
        let lengths: Vec<usize> = self.axes.iter().map(|(_, values)| values.len()).collect();
        let chosen = self.axes.iter().zip(crate::array::unravel(copy, &lengths));
        chosen.map(|((name, values), index)| (name.as_str(), values[index].as_str())).collect()
    }

    /// A copy's name for messages, such as `copy 2 (dt = 0.5)`.
    fn name_of(&self, copy: usize) -> String {
        let settings: Vec<_> = self.settings(copy).iter().map(|(name, value)| format!("{name} = {value}")).collect();
        format!("copy {copy} ({})", settings.join(", "))
    }

    fn blame(&self, copy: usize, error: Error) -> Error {
        error.blame(copy, &self.name_of(copy))
    }

    fn scene_of(&self, copy: usize) -> Result<Scene> {
        let mut scene = self.scene.clone();
        self.settings(copy).into_iter().try_for_each(|(name, value)| scene.set(name, value))?;
        Ok(scene)
    }
}
