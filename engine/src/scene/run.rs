//! Running a scene, with its checks, outputs and checkpoints.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use weft_kernels::Diagnostic;

use super::Scene;
use super::check::Check;
use super::monitor::Monitor;
use super::notes::{Notes, SCENE_KEY, SWEEP_KEY, read_note};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result, never_stopped};
use crate::io::{IN_MEMORY, prepare_file};
use crate::output::{Cadence, Clock, CompiledOutput, Recorder, steps_to_next};
use crate::sim::{Checkpoint, Simulation};

/// A compiled scene that is being run. [`Scene::start`] makes one.
///
/// Unlike a bare [`Simulation`], it tests the scene's checks, and can write its outputs and checkpoints.
///
/// ```
/// use weft::{Device, Scene};
///
/// let text = r#"
///     steps = 5
///     entities.tank.level = { type = "f32", shape = [1] }
///     step = [{ set = "level", to = "level + 1.0" }]
///     check = [{ name = "no spill", that = "level[0] < 4.0" }]
/// "#;
/// let mut run = Scene::parse("tank.toml", text)?.start(&Device::cpu())?;
/// run.advance(2)?;
/// assert_eq!(run.simulation().read::<f32>("level")?, [2.0]);
///
/// run.finish()?;
/// assert!(run.checks()[0].failure.is_some());
/// # Ok::<(), weft::Error>(())
/// ```
pub struct Run {
    pub(super) simulation: Simulation,
    pub(super) monitor: Monitor,
    /// The monitor's results so far.
    pub(super) results: Vec<CheckResult>,
    /// Held here until they are handed to the recorder.
    outputs: Vec<CompiledOutput>,
    recorder: Option<Recorder>,
    pub(super) notes: Notes,
    resumed_at: Option<u64>,
    checkpoint_path: Option<PathBuf>,
    checkpoint_cadence: Cadence,
    total_steps: u64,
    parse_time: Duration,
    step_time: Duration,
    phase: Phase,
    /// Set if the run was cancelled while testing checks or capturing frames, since some may then have been missed.
    interruption: Option<Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Stepping,
    /// Its `until` has ended the steps.
    Stopped,
    Finished,
}

/// The result of one `[[check]]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckResult {
    /// Its `name`, or else its expression.
    pub name: String,
    /// Its first failure, which shows what was expected and what was found.
    pub failure: Option<Error>,
    /// Whether this run has tested it yet. Until then, it has neither failed nor passed.
    pub has_been_tested: bool,
}

fn untested(check: &Check) -> CheckResult {
    CheckResult { name: check.name.clone(), failure: None, has_been_tested: false }
}

impl Scene {
    /// Builds the scene and compiles its checks and outputs, for a run that the caller drives.
    pub fn start(&self, device: &Device) -> Result<Run> {
        self.start_in(self.empty_simulation(device))
    }

    pub(super) fn start_in(&self, empty: Simulation) -> Result<Run> {
        let mut simulation = self.build_in(empty)?;
        Ok(Run {
            monitor: Monitor::prepare(self, &mut simulation)?,
            results: self.checks.iter().map(untested).collect(),
            outputs: CompiledOutput::prepare_all(&self.outputs, &mut simulation)?,
            recorder: None,
            notes: Notes::new(self).with_starts(simulation.parameters()),
            resumed_at: None,
            checkpoint_path: None,
            checkpoint_cadence: Cadence::default(),
            simulation,
            total_steps: self.steps,
            parse_time: self.parse_time,
            step_time: Duration::ZERO,
            phase: Phase::Stepping,
            interruption: None,
        })
    }

    /// Starts a run from a checkpoint, instead of from the setup.
    ///
    /// Each parameter takes its saved value, unless the scene has been edited to start it at a different value. Changes
    /// that were made with [`Scene::set`] or [`Scene::load_array`] before the checkpoint still apply.
    pub fn resume(&self, device: &Device, checkpoint: impl AsRef<Path>) -> Result<Run> {
        self.restore(device, &Checkpoint::open(checkpoint, device)?)
    }

    /// Like `resume`, but from a checkpoint that is already open.
    pub fn restore(&self, device: &Device, checkpoint: &Checkpoint) -> Result<Run> {
        let path = checkpoint.path().unwrap_or(Path::new(IN_MEMORY));
        if checkpoint.note(SWEEP_KEY).is_some() {
            let message = format!("cannot resume from `{}`: it holds a batch, not one run", path.display());
            return Err(Error::invalid(Diagnostic::error(message).help("give the `--batch` flags that it had")));
        }
        let saved: Notes = read_note(checkpoint, path, SCENE_KEY)?.unwrap_or_default();
        let mut run = saved.carry_over(self)?.start(device)?;
        run.restore(checkpoint.clone(), saved)?;
        Ok(run)
    }

    /// Runs the scene to its end, and returns the simulation in its final state. A failed check is an error. No output
    /// is written.
    pub fn run(&self, device: &Device) -> Result<Simulation> {
        let mut run = self.start(device)?;
        run.finish()?;
        run.results.into_iter().find_map(|result| result.failure).map_or(Ok(run.simulation), Err)
    }
}

impl Run {
    /// Writes the scene's outputs into this folder from now on. An output that cannot be written is an error at once.
    /// After [`Scene::resume`], existing files are continued from the checkpoint.
    pub fn write_outputs(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        if !self.outputs.is_empty() {
            let earlier = self.resumed_at.map(|step| (step, self.notes.outputs.clone()));
            let outputs = std::mem::take(&mut self.outputs);
            self.recorder =
                Some(Recorder::open(&self.simulation, outputs, folder.as_ref(), self.total_steps, earlier)?);
        }
        Ok(())
    }

    /// From now on, saves checkpoints to this file for [`Scene::resume`]: at the end of the steps, and every `every`
    /// steps. A folder that cannot be written is an error at once.
    pub fn write_checkpoints(&mut self, path: impl AsRef<Path>, every: Option<NonZeroU64>) -> Result<()> {
        if self.simulation.device().shard_index() == 0 {
            prepare_file(path.as_ref())?;
        }
        self.checkpoint_path = Some(path.as_ref().into());
        self.checkpoint_cadence.every = every.map(NonZeroU64::get);
        Ok(())
    }

    /// Continues from the state of `earlier`, by the rules of [`Simulation::carry_over`]. This run must not have taken
    /// a step yet. A parameter whose starting value has changed takes the new value. The checks start afresh.
    ///
    /// It is an error if `earlier` has run `[[finish]]`. After an error, this run is still at its start, and can be run
    /// from there.
    pub fn carry_over(&mut self, earlier: &Run) -> Result<()> {
        if earlier.phase == Phase::Finished {
            let error = Diagnostic::error("the state cannot be kept: the run has finished");
            return Err(Error::invalid(error.help("run from the start")));
        }
        let edited = self.notes.edited_since(&earlier.notes);
        self.simulation.carry_over(&earlier.simulation, &Vec::from_iter(edited.iter().map(String::as_str)))?;
        self.monitor.first_step = self.simulation.steps();
        self.monitor.states[0].iter_mut().for_each(|state| state.clock = Clock::default());
        Ok(())
    }

    /// Runs up to `count` more steps, after the setup if that has not run yet, and tests the checks that are due.
    /// Returns whether steps remain. A failed check does not stop the run.
    pub fn advance(&mut self, count: u64) -> Result<bool> {
        self.observe()?;
        let end = self.simulation.steps().saturating_add(count).min(self.total_steps);
        while self.phase == Phase::Stepping && self.simulation.steps() < end {
            let done = self.simulation.steps();
            let cadences = self.monitor.cadences().chain(self.recorder.iter().flat_map(Recorder::cadences));
            let count = steps_to_next(cadences.chain([self.checkpoint_cadence]), done, end - done);
            if self.timed_steps(count)? < count {
                self.phase = Phase::Stopped;
            } else if self.checkpoint_cadence.counts(done + count) {
                self.checkpoint()?;
            } else {
                self.observe()?;
            }
        }
        Ok(self.phase == Phase::Stepping && self.simulation.steps() < self.total_steps)
    }

    /// Flushes the outputs, and then saves a checkpoint if [`Run::write_checkpoints`] has set a file. After
    /// `[[finish]]` it does nothing. A frame that an `interval` captured at this step is not written until after the
    /// next step.
    pub fn checkpoint(&mut self) -> Result<()> {
        self.save(self.checkpoint_path.clone().as_deref())
    }

    /// Flushes the outputs, and returns the bytes that [`Run::checkpoint`] would write, for [`Checkpoint::from_bytes`]
    /// and [`Scene::restore`]. It is an error after `[[finish]]`.
    pub fn checkpoint_to_bytes(&mut self) -> Result<Vec<u8>> {
        if self.phase == Phase::Finished {
            let error = Diagnostic::error("there is no state to save: the run has finished");
            return Err(Error::invalid(error.help("save it before `finish`")));
        }
        self.observe()?;
        self.flush_outputs()?;
        let notes = self.notes_to_save();
        self.simulation.checkpoint_to_bytes(&[(SCENE_KEY, &notes)])
    }

    /// Runs the remaining steps and `[[finish]]`, completes the outputs, and tests every check. A failed check is
    /// reported in [`Run::checks`], not as an error.
    pub fn finish(&mut self) -> Result<()> {
        self.advance(u64::MAX)?;
        if self.phase == Phase::Finished {
            return Ok(());
        }
        self.checkpoint()?;
        if self.has_run_out()
            && let Some(condition) = &self.monitor.until
        {
            self.simulation.warn(never_stopped(condition.location(), self.simulation.steps()));
        }
        self.finish_after_steps()
    }

    /// The result of each `[[check]]`, in the order written.
    pub fn checks(&self) -> &[CheckResult] {
        &self.results
    }

    /// The current value of the scene's `time`, if it has one. A value that is not finite is a fault. In a sharded run,
    /// every shard must call this.
    pub fn time(&mut self) -> Result<Option<f64>> {
        self.monitor.time.as_ref().map(|time| Ok(time.read(&mut self.simulation)?.time)).transpose()
    }

    /// The simulation, to read its arrays.
    pub fn simulation(&self) -> &Simulation {
        &self.simulation
    }

    /// The simulation, to change it or to redirect what it prints.
    pub fn simulation_mut(&mut self) -> &mut Simulation {
        &mut self.simulation
    }

    /// The time spent on parsing, lowering and compiling.
    pub fn compile_time(&self) -> Duration {
        self.parse_time + self.simulation.compile_time()
    }

    /// The time spent on steps, measured until the device is idle. It excludes compiling, setup, checks and outputs.
    pub fn step_time(&self) -> Duration {
        self.step_time
    }

    /// After the last step: whether the run has an `until` that was never met.
    pub(super) fn has_run_out(&mut self) -> bool {
        self.phase == Phase::Stepping && !self.monitor.unmet(&mut self.simulation, vec![0]).is_empty()
    }

    /// Runs `[[finish]]`, tests every check, and completes the outputs.
    pub(super) fn finish_after_steps(&mut self) -> Result<()> {
        self.simulation.finish()?;
        self.phase = Phase::Finished;
        let tested = self.monitor.test_at_the_end(&mut self.simulation);
        self.update_results();
        tested?;
        self.recorder.take().map_or(Ok(()), |recorder| recorder.finish(&mut self.simulation))
    }

    /// Does what [`Run::checkpoint`] does, with this file.
    pub(super) fn save(&mut self, path: Option<&Path>) -> Result<()> {
        if self.phase == Phase::Finished {
            return Ok(());
        }
        self.observe()?;
        // Saving the state matters more than an output that cannot be written, so that error is returned afterwards.
        let flushed = self.flush_outputs();
        if let Some(path) = path {
            let notes = self.notes_to_save();
            self.simulation.save_checkpoint_with_notes(path, &[(SCENE_KEY, &notes)])?;
        }
        flushed
    }

    fn flush_outputs(&mut self) -> Result<()> {
        if let Some(recorder) = &mut self.recorder {
            self.notes.outputs = recorder.flush()?;
        }
        Ok(())
    }

    fn notes_to_save(&mut self) -> String {
        self.notes.record_checks(&self.monitor, 0);
        serde_json::json!(self.notes).to_string()
    }

    /// Restores a newly started run from a checkpoint, whose notes are `saved`.
    pub(super) fn restore(&mut self, mut checkpoint: Checkpoint, saved: Notes) -> Result<()> {
        self.notes.edited_since(&saved).iter().for_each(|name| checkpoint.skip_parameter(name));
        self.simulation.restore(&checkpoint)?;
        self.notes.warnings_since(&saved).into_iter().for_each(|warning| self.simulation.warn(warning));
        saved.restore_checks(&mut self.monitor, 0);
        self.update_results();
        self.monitor.first_step = self.simulation.steps();
        self.resumed_at = Some(self.simulation.steps());
        self.notes.outputs = saved.outputs;
        Ok(())
    }

    /// Runs the setup if it has not run yet, then captures the frames and tests the checks that are due.
    fn observe(&mut self) -> Result<()> {
        self.interruption.clone().map_or(Ok(()), Err)?;
        self.simulation.setup()?;
        let observed = self.record_and_test();
        if observed.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled) {
            let error = Diagnostic::error("the run cannot go on: it was cancelled amid its checks and outputs");
            self.interruption = Some(Error::new(ErrorKind::Fault, error.help("start it again, or from a checkpoint")));
        }
        observed
    }

    fn record_and_test(&mut self) -> Result<()> {
        self.recorder.as_mut().map_or(Ok(()), |recorder| recorder.record(&mut self.simulation))?;
        let step = self.simulation.steps();
        let tested = self.monitor.test_due(&mut self.simulation, step, &[0]);
        self.update_results();
        tested
    }

    fn update_results(&mut self) {
        for (result, state) in self.results.iter_mut().zip(&self.monitor.states[0]) {
            result.has_been_tested = state.has_been_tested;
            if result.failure.is_none() {
                result.failure.clone_from(&state.failure);
            }
        }
    }

    fn timed_steps(&mut self, count: u64) -> Result<u64> {
        let compile_time = self.simulation.compile_time();
        let start = Instant::now();
        let done = self.simulation.step(count);
        self.step_time += start.elapsed().saturating_sub(self.simulation.compile_time() - compile_time);
        done
    }
}
