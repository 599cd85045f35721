//! `Recorder`: writing outputs when they are due.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Output;
use super::cadence::{Cadence, steps_to_next};
use super::clock::Clock;
use super::source::CompiledOutput;
use super::writer::Writer;
use crate::error::Result;
use crate::io::prepare_file;
use crate::io::write::{Frame, Moment, Progress, STEP, Sink};
use crate::sim::Simulation;

/// Step numbers in file names have at least this many digits.
const MIN_DIGITS: usize = 6;

/// Writes a simulation's [`Output`]s. Each frame is copied, and a background thread writes it while the simulation
/// continues.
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
    outputs: Vec<CompiledOutput>,
    /// One for each output. Only outputs with an `interval` use theirs.
    clocks: Vec<Clock>,
    /// The lock is never taken. It only makes the recorder `Sync`, as a resource must be.
    writer: std::sync::Mutex<Writer>,
    /// The last step whose frames have been taken.
    recorded: Option<u64>,
    /// The step of the checkpoint that it resumed from.
    resumed_at: Option<u64>,
}

/// The progress of each output, by file name.
pub(crate) type Progresses = BTreeMap<String, OutputProgress>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OutputProgress {
    #[serde(flatten)]
    file: Progress,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    clock: Option<Clock>,
}

impl Recorder {
    /// Checks and compiles the outputs, and creates the folder. An output that cannot be written is an error at once.
    pub fn new(simulation: &mut Simulation, folder: impl AsRef<Path>, outputs: &[Output]) -> Result<Recorder> {
        let outputs = CompiledOutput::prepare_all(outputs, simulation)?;
        Recorder::open(simulation, outputs, folder.as_ref(), 0, None)
    }

    /// When resuming, `earlier` holds the checkpoint's step and the outputs' progress at that step.
    pub(crate) fn open(
        simulation: &Simulation,
        outputs: Vec<CompiledOutput>,
        folder: &Path,
        last_step: u64,
        earlier: Option<(u64, Progresses)>,
    ) -> Result<Recorder> {
        let (resumed_at, mut progresses) = earlier.map_or_else(Default::default, |(step, all)| (Some(step), all));
        let clock_of = |output: &CompiledOutput| progresses.get(output.file.as_str())?.clock.clone();
        let clocks = outputs.iter().map(|output| clock_of(output).unwrap_or_default()).collect();
        let mut sinks = Vec::new();
        for output in outputs.iter().filter(|_| simulation.device().shard_index() == 0) {
            let mut sink = Sink::new(folder, output.file.as_str());
            sink.digits = last_step.to_string().len().max(MIN_DIGITS);
            let progress = progresses.remove(&sink.name).unwrap_or_default().file;
            let gathers = output.is_series() || progress.has_frames();
            sink.is_resumed = resumed_at.is_some() && gathers && !sink.name.contains(STEP);
            if output.is_series() {
                sink.progress = progress;
            }
            // A folder with `{step}` in its name is created when its frame is written.
            let first = folder.join(&sink.name);
            let is_numbered =
                |path: &Path| path.strip_prefix(folder).is_ok_and(|it| it.to_string_lossy().contains(STEP));
            prepare_file(first.ancestors().find(|path| !path.parent().is_some_and(is_numbered)).unwrap_or(&first))?;
            sinks.push(sink);
        }
        let writer = Writer::start(sinks, simulation.warner())?.into();
        Ok(Recorder { outputs, clocks, writer, recorded: None, resumed_at })
    }

    /// Like [`Simulation::step`], but records each frame that is due, including the one after the setup. A frame for an
    /// `interval` is written only after the next step, since the final frame from [`Recorder::finish`] may replace it.
    pub fn step(&mut self, simulation: &mut Simulation, count: u64) -> Result<u64> {
        self.record(simulation)?;
        let mut done = 0;
        while done < count {
            let wanted = steps_to_next(self.cadences(), simulation.steps(), count - done);
            let stepped = simulation.step(wanted)?;
            self.record(simulation)?;
            done += stepped;
            if stepped < wanted {
                break;
            }
        }
        Ok(done)
    }

    /// Takes the last frame of the outputs that have no `every`, and waits until all files are complete.
    pub fn finish(mut self, simulation: &mut Simulation) -> Result<()> {
        self.record(simulation)?;
        for index in 0..self.outputs.len() {
            if self.outputs[index].cadence.every.is_none()
                && let Some((moment, frame)) = self.take_frame(index, simulation)?
            {
                self.writer().write(index, moment, frame)?;
            }
        }
        self.flush().map(drop)
    }

    pub(crate) fn cadences(&self) -> impl Iterator<Item = Cadence> {
        self.outputs.iter().map(|output| output.cadence)
    }

    /// Captures the frames that are due at this step, unless that has been done already.
    pub(crate) fn record(&mut self, simulation: &mut Simulation) -> Result<()> {
        // This also refuses a simulation that has faulted.
        simulation.setup()?;
        if self.recorded.replace(simulation.steps()) == Some(simulation.steps()) {
            return Ok(());
        }
        self.writer().release()?;
        for index in 0..self.outputs.len() {
            // A checkpoint keeps a plot's curves but not its appearance, and the run may end before the next frame.
            if self.resumed_at == Some(simulation.steps())
                && let Some(frame) = self.outputs[index].looks(simulation)?
                && simulation.device().shard_index() == 0
            {
                self.writer().write(index, Moment { step: simulation.steps(), time: None }, frame)?;
            }
            if self.is_due(index, simulation)?
                && let Some((moment, frame)) = self.take_frame(index, simulation)?
            {
                // If this step turns out to be the last, the frame at the end takes the place of this one.
                match self.outputs[index].cadence.interval {
                    Some(_) => self.writer().hold(index, moment, frame),
                    None => self.writer().write(index, moment, frame)?,
                }
            }
        }
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> Result<Progresses> {
        let files = self.writer().flush()?;
        let progresses = self.outputs.iter().zip(&self.clocks).zip(files).map(|((output, clock), file)| {
            (
                output.file.as_str().to_string(),
                OutputProgress { file, clock: output.cadence.interval.map(|_| clock.clone()) },
            )
        });
        Ok(progresses.collect())
    }

    /// At the step of a checkpoint, a frame for `every` had already been written. One for an `interval` was still held
    /// back, and is captured again.
    fn is_due(&mut self, index: usize, simulation: &mut Simulation) -> Result<bool> {
        let output = &self.outputs[index];
        let is_written = output.cadence.interval.is_none() && self.resumed_at == Some(simulation.steps());
        Ok(output.is_due(&mut self.clocks[index], simulation)? && !is_written)
    }

    /// Every shard takes part in copying a frame, but only the first gets it.
    fn take_frame(&mut self, index: usize, simulation: &mut Simulation) -> Result<Option<(Moment, Frame)>> {
        let output = &mut self.outputs[index];
        let reading = output.time.as_ref().map(|time| time.read(simulation)).transpose()?;
        let frame = output.frame(simulation)?;
        if simulation.device().shard_index() > 0 {
            return Ok(None);
        }
        output.warn_of_misplaced(&frame, simulation);
        Ok(Some((Moment { step: simulation.steps(), time: reading.map(|reading| reading.time) }, frame)))
    }

    fn writer(&mut self) -> &mut Writer {
        self.writer.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
