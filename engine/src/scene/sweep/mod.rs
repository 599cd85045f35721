//! `Sweep`: a copy of a scene for each combination of some parameters' values.

mod report;
mod runner;
mod shards;
mod values;
mod wave;

use std::ops::Range;
use std::path::{Path, PathBuf};

pub use report::{CopyReport, SweepReport};
use weft_kernels::Diagnostic;

use self::runner::Runner;
use super::{Scene, until};
use crate::array::invalid;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::expr::{Source, Text};
use crate::sim::MAX_COPIES;

/// A batch of copies of a scene, as `weft run --batch` runs it. Each copy's result is that of [`Scene::set`].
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
    folder: Option<PathBuf>,
}

impl Sweep {
    /// One copy of the scene.
    pub fn new(scene: &Scene) -> Sweep {
        Sweep { scene: scene.clone(), axes: Vec::new(), columns: Vec::new(), keeps_arrays: false, folder: None }
    }

    /// Multiplies the copies by a parameter's values, written as for `--batch`: `1,2,3`, `0..100` or `0.1..=0.5:9`. The
    /// parameter that is added last changes fastest.
    pub fn vary(&mut self, name: &str, values: &str) -> Result<()> {
        let values = values::read_values(name, values)?;
        self.scene.declarations.clone().set(name, &values[0], &self.scene.kernels)?;
        let error = match self.copies().saturating_mul(values.len()) {
            _ if self.axes.iter().any(|(known, _)| known == name) => {
                Diagnostic::error(format!("`{name}` is batched twice")).help("give all its values in one list")
            }
            copies if copies > MAX_COPIES => {
                Diagnostic::error(format!("{copies} copies are past the limit of {MAX_COPIES}"))
                    .help("use fewer values")
            }
            _ => {
                self.axes.push((name.to_string(), values));
                return Ok(());
            }
        };
        Err(Error::invalid(error))
    }

    /// Adds an expression, taken at the end of each copy's run, to the report.
    pub fn column(&mut self, name: &str, expression: &str) {
        let source = Source::new(format!("--column {name}"), expression);
        self.columns.push((name.to_string(), source.text(expression, 0..expression.len())));
    }

    /// Makes the report keep each copy's numeric arrays, for [`Sweep::dump`].
    pub fn keep_arrays(&mut self) {
        self.keeps_arrays = true;
    }

    /// Writes each copy's outputs into a folder of this one, named by its number. If the scene has any, the copies then
    /// run one after another.
    pub fn write_outputs(&mut self, folder: impl AsRef<Path>) {
        self.folder = Some(folder.as_ref().into()).filter(|_| !self.scene.outputs.is_empty());
    }

    /// The number of copies.
    pub fn copies(&self) -> usize {
        self.axes.iter().map(|(_, values)| values.len()).product()
    }

    /// Runs every copy, and prints to standard output. A failed check is in the report. A fault is an error that names
    /// its copy.
    pub fn run(&self, device: &Device) -> Result<SweepReport> {
        let print = |text: &str| drop(std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes()));
        self.run_some(device, 0..self.copies(), print, |_| ())
    }

    /// Runs some of the copies. `print` gets what they print, copy by copy, and `progress` the share of the work that is
    /// done, from 0 to 1.
    ///
    /// On the device of one of several [`Shards`](crate::Shards), they share the copies out, and the first prints for all
    /// and gets the whole report.
    pub fn run_some(
        &self,
        device: &Device,
        copies: Range<usize>,
        print: impl FnMut(&str) + Send + 'static,
        mut progress: impl FnMut(f64),
    ) -> Result<SweepReport> {
        if copies.end > self.copies() {
            return Err(invalid(format!("there are {} copies, so {copies:?} cannot be run", self.copies())));
        }
        let report = match device.rank() {
            Some(rank) => self.share_out((device, rank), copies, Box::new(print), &mut progress),
            None => self.run_here(device, copies, Box::new(print), &mut progress, false),
        }?;
        if let (Some(condition), [first, others @ ..]) = (&self.scene.until, &report.ran_out[..]) {
            let others = if others.is_empty() { String::new() } else { format!(", and in {} more", others.len()) };
            let warning = until::never_met(&condition.value(), self.scene.steps);
            self.scene.empty_simulation(device).warn(warning.note(format!("in {}{others}", self.name_of(*first))));
        }
        Ok(report)
    }

    fn run_here(
        &self,
        device: &Device,
        copies: Range<usize>,
        print: Box<dyn FnMut(&str) + Send>,
        progress: &mut dyn FnMut(f64),
        hides_warnings: bool,
    ) -> Result<SweepReport> {
        let mut advance = |done: f64| progress((done - copies.start as f64) / copies.len() as f64);
        let mut runner = Runner::new(self, device, print, &mut advance);
        if hides_warnings {
            runner.maker.on_warning(|_| ());
        }
        runner.run(copies.clone())
    }

    /// The text of each batched parameter in one copy.
    fn settings(&self, copy: usize) -> Vec<(&str, &str)> {
        let lengths: Vec<usize> = self.axes.iter().map(|(_, values)| values.len()).collect();
        let chosen = self.axes.iter().zip(crate::array::unravel(copy, &lengths));
        chosen.map(|((name, values), index)| (name.as_str(), values[index].as_str())).collect()
    }

    /// Such as `copy 2 (dt = 0.5)`.
    fn name_of(&self, copy: usize) -> String {
        let settings: Vec<_> = self.settings(copy).iter().map(|(name, value)| format!("{name} = {value}")).collect();
        format!("copy {copy} ({})", settings.join(", "))
    }

    fn blame(&self, copy: usize, error: Error) -> Error {
        error.map(|error| Diagnostic { message: format!("{}: {}", self.name_of(copy), error.message), ..error })
    }

    fn scene_of(&self, copy: usize) -> Result<Scene> {
        let mut scene = self.scene.clone();
        self.settings(copy).into_iter().try_for_each(|(name, value)| scene.set(name, value))?;
        Ok(scene)
    }
}
