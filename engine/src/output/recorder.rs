//! Writing outputs as they fall due.

use std::collections::BTreeMap;
use std::path::Path;

use super::writer::Writer;
use super::{Output, ReadyOutput};
use crate::error::Result;
use crate::io::prepare_file;
use crate::io::write::{Progress, STEP, Sink};
use crate::sim::Simulation;

/// Steps in names have at least this many digits.
const MIN_DIGITS: usize = 6;

/// Writes a simulation's [`Output`]s. Each frame is copied, and another thread writes it while the steps go on.
///
/// ```
/// use weft::{Array, Device, Kernels, Op, Output, Recorder, Simulation, Stage};
///
/// let mut simulation = Simulation::new(&Device::cpu(), &Kernels::parse("none.rs", "")?);
/// simulation.insert("pond", "height", Array::<f32>::zeros([4, 4])?)?;
/// simulation.add(Stage::Step, Op::set("height", "height + 1.0"));
///
/// let folder = tempfile::tempdir()?;
/// let outputs = [
///     Output::new("water.csv").column("volume", "sum(height)").every(2),
///     Output::new("pond.png").image("height").with("colormap", "blues"),
/// ];
/// let mut recorder = Recorder::new(&mut simulation, folder.path(), &outputs)?;
/// recorder.step(&mut simulation, 4)?;
/// recorder.finish(&mut simulation)?;
/// assert_eq!(std::fs::read_to_string(folder.path().join("water.csv"))?, "volume\n0.0\n32.0\n64.0\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Recorder {
    outputs: Vec<ReadyOutput>,
    /// The lock is never taken. It lets a recorder be shared between threads, as a resource must.
    writer: std::sync::Mutex<Writer>,
    /// The last step whose frames have been taken.
    recorded: Option<u64>,
}

/// How far each output has come, by its file.
pub(crate) type Progresses = BTreeMap<String, Progress>;

impl Recorder {
    /// Checks and compiles the outputs, and makes the folder. One that cannot be written is refused now.
    pub fn new(simulation: &mut Simulation, folder: impl AsRef<Path>, outputs: &[Output]) -> Result<Recorder> {
        let outputs = ReadyOutput::prepare_all(outputs, simulation)?;
        Recorder::open(simulation, outputs, folder.as_ref(), 0, None)
    }

    /// `earlier` is the step at which a checkpoint was taken, and how far the outputs had come by then.
    pub(crate) fn open(
        simulation: &Simulation,
        outputs: Vec<ReadyOutput>,
        folder: &Path,
        last_step: u64,
        earlier: Option<(u64, Progresses)>,
    ) -> Result<Recorder> {
        let (recorded, mut progresses) = earlier.map_or_else(Default::default, |(step, all)| (Some(step), all));
        let mut sinks = Vec::new();
        for output in outputs.iter().filter(|_| !simulation.device().is_silent()) {
            let mut sink = Sink::new(folder, output.file.as_str());
            sink.digits = last_step.to_string().len().max(MIN_DIGITS);
            let progress = progresses.remove(&sink.name).unwrap_or_default();
            let gathers = output.every.is_some() || progress.has_frames();
            sink.is_resumed = recorded.is_some() && gathers && !sink.name.contains(STEP);
            if output.every.is_some() {
                sink.progress = progress;
            }
            // A folder with `{step}` in its name is made with its frame.
            let first = folder.join(&sink.name);
            let is_numbered =
                |path: &Path| path.strip_prefix(folder).is_ok_and(|it| it.to_string_lossy().contains(STEP));
            prepare_file(first.ancestors().find(|path| !path.parent().is_some_and(is_numbered)).unwrap_or(&first))?;
            sinks.push(sink);
        }
        Ok(Recorder { outputs, writer: Writer::start(sinks, simulation.console().clone())?.into(), recorded })
    }

    /// Does what [`Simulation::step`] does, and records each frame that falls due, the one after the setup included.
    pub fn step(&mut self, simulation: &mut Simulation, count: u64) -> Result<u64> {
        self.record(simulation)?;
        let mut done = 0;
        while done < count {
            let wanted = self.periods().map(|period| period - simulation.steps() % period).fold(count - done, u64::min);
            let stepped = simulation.step(wanted)?;
            self.record(simulation)?;
            done += stepped;
            if stepped < wanted {
                break;
            }
        }
        Ok(done)
    }

    /// Writes the outputs that have no `every`, and waits until all files are complete.
    pub fn finish(mut self, simulation: &mut Simulation) -> Result<()> {
        self.record(simulation)?;
        self.write(simulation, |every| every.is_none())?;
        self.flush().map(drop)
    }

    pub(crate) fn periods(&self) -> impl Iterator<Item = u64> {
        self.outputs.iter().filter_map(|output| output.every)
    }

    /// Takes the frames that are due at this step, unless it has already.
    pub(crate) fn record(&mut self, simulation: &mut Simulation) -> Result<()> {
        // This also refuses a simulation that has faulted.
        simulation.setup()?;
        let step = simulation.steps();
        if self.recorded.replace(step) == Some(step) {
            return Ok(());
        }
        self.write(simulation, |every| every.is_some_and(|period| step.is_multiple_of(period)))
    }

    pub(crate) fn flush(&mut self) -> Result<Progresses> {
        let progresses = self.writer().flush()?;
        Ok(self.outputs.iter().map(|output| output.file.as_str().to_string()).zip(progresses).collect())
    }

    fn write(&mut self, simulation: &mut Simulation, is_due: impl Fn(Option<u64>) -> bool) -> Result<()> {
        for index in 0..self.outputs.len() {
            if is_due(self.outputs[index].every) {
                let frame = self.outputs[index].frame(simulation)?;
                if !simulation.device().is_silent() {
                    self.outputs[index].warn_of_misplaced(&frame, simulation);
                    self.writer().write(index, simulation.steps(), frame)?;
                }
            }
        }
        Ok(())
    }

    fn writer(&mut self) -> &mut Writer {
        self.writer.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
