//! The code shared by a sweep's waves and by copies that run alone: starting, stepping with checkpoints, and reporting.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use weft_kernels::Diagnostic;

use super::Sweep;
use super::report::{CopyReport, SweepReport, cell};
use super::store::{Saved, Store};
use crate::array::AnyArray;
use crate::device::{Device, Traffic};
use crate::error::{Error, Result};
use crate::output::steps_to_next;
use crate::scene::Scene;
use crate::scene::notes::Notes;
use crate::scene::run::Run;
use crate::scene::warnings::Warnings;
use crate::sim::{Checkpoint, Expression, Simulation};

/// A run's steps are cut into at least this many chunks, to show its progress.
const CHUNKS: u64 = 32;
/// If a sweep can be stopped, its chunks of steps last about this long.
const CHUNK_TIME: Duration = Duration::from_millis(100);
/// How much longer a chunk may be than the one before. If entries run only on some steps, one chunk's time says little
/// about the next.
const MOST_GROWTH: f64 = 16.0;

/// Where printed text goes. Clones share it.
#[derive(Clone)]
pub(super) struct Printer(Arc<Mutex<PrintSink>>);

type PrintSink = Box<dyn FnMut(&str) + Send>;

impl Printer {
    pub fn new(sink: impl FnMut(&str) + Send + 'static) -> Printer {
        Printer(Arc::new(Mutex::new(Box::new(sink))))
    }

    pub fn print(&self, text: &str) {
        if !text.is_empty() {
            self.0.lock().unwrap_or_else(PoisonError::into_inner)(text);
        }
    }
}

/// Copies that take their steps together: a wave, or one copy.
pub(super) trait Stepper {
    /// The number of steps that the copies still running have taken.
    fn steps_done(&self) -> u64;

    /// Takes up to `count` more steps, and returns whether steps remain.
    fn take_steps(&mut self, count: u64) -> Result<bool>;

    /// `is_last` is true for the checkpoint at the end of the steps.
    fn save_to(&mut self, path: &Path, is_last: bool) -> Result<()>;
}

/// One shard's work on some copies of a sweep.
pub(super) struct Context<'a> {
    pub sweep: &'a Sweep,
    /// An unsharded device.
    pub device: &'a Device,
    pub printer: Printer,
    pub warnings: Warnings,
    pub saved: Option<Saved>,
    pub store: Option<Store>,
    pub report: SweepReport,
    /// Called with the number of the copy that the work has reached, plus the fraction of it that is done.
    pub progress: Box<dyn FnMut(f64) + 'a>,
}

impl Context<'_> {
    pub fn empty_simulation(&self) -> Simulation {
        let mut simulation = Simulation::new(self.device, &self.sweep.scene.kernels);
        let printer = self.printer.clone();
        let warnings = self.warnings.clone();
        simulation.on_print(move |text| printer.print(text));
        simulation.on_warning(move |warning| warnings.give(warning));
        simulation.set_profiling(self.sweep.is_profiled);
        simulation
    }

    /// Starts one copy's scene in an empty simulation, and compiles the sweep's columns for it.
    pub fn start(&self, scene: &Scene, empty: Simulation) -> Result<(Run, Vec<Expression>)> {
        let mut run = scene.start_in(empty)?;
        let columns = self.sweep.columns.iter().map(|(_, text)| run.simulation.prepare_column(text));
        let columns = columns.collect::<Result<_>>()?;
        Ok((run, columns))
    }

    /// The state and the notes of copies that are in one part of the checkpoint, if they were saved.
    pub fn read_saved(&mut self, copies: Range<usize>) -> Result<Option<(Checkpoint, Vec<Notes>)>> {
        self.saved.as_mut().map_or(Ok(None), |saved| saved.read(copies, self.device))
    }

    /// Whether the sweep has been asked to stop. If so, this is recorded in the report.
    pub fn must_stop(&mut self) -> bool {
        self.report.is_interrupted |= self.sweep.interrupt.as_ref().is_some_and(|stop| stop());
        self.report.is_interrupted
    }

    /// Runs these copies' steps, and saves them when a checkpoint is due. Returns true if they reached the end of their
    /// steps, and false if they were stopped. `is_saved` means that the checkpoint already holds their current state.
    pub fn step_to_end(&mut self, stepper: &mut dyn Stepper, copies: Range<usize>, is_saved: bool) -> Result<bool> {
        let total = self.sweep.scene.steps;
        let cadence = self.sweep.checkpoint_cadence;
        let first_step = stepper.steps_done();
        if first_step > total {
            let message = format!("the checkpoint has copies that are past the total of {total} steps");
            self.warnings.give(Diagnostic::warning(message));
        }
        let longest = total.div_ceil(CHUNKS).max(1);
        let mut chunk = if self.sweep.interrupt.is_some() { 1 } else { longest };
        loop {
            let start = Instant::now();
            let count = steps_to_next([cadence], stepper.steps_done(), chunk);
            if !stepper.take_steps(count)? {
                break;
            }
            if self.sweep.interrupt.is_some() {
                let growth = CHUNK_TIME.div_duration_f64(start.elapsed()).min(MOST_GROWTH);
                chunk = ((count as f64 * growth) as u64).clamp(1, longest);
            }
            let done = stepper.steps_done();
            (self.progress)(copies.start as f64 + copies.len() as f64 * done as f64 / total as f64);
            let must_stop = self.must_stop();
            if let Some(store) = self.store.as_mut().filter(|_| must_stop || cadence.counts(done)) {
                store.save(copies.clone(), |path| stepper.save_to(path, false))?;
            }
            if must_stop {
                return Ok(false);
            }
        }
        if let Some(store) = self.store.as_mut().filter(|_| !is_saved || stepper.steps_done() > first_step) {
            store.save(copies, |path| stepper.save_to(path, true))?;
        }
        Ok(true)
    }

    /// Adds a finished copy to the report. `array` looks up one of its arrays by full name.
    pub fn add_copy(
        &mut self,
        copy: usize,
        steps: u64,
        failures: impl Iterator<Item = Option<Error>>,
        columns: impl Iterator<Item = AnyArray>,
        array: impl Fn(&str) -> Result<AnyArray>,
    ) -> Result<()> {
        let sweep = self.sweep;
        let keep = |(name, _): (String, _)| array(&name).map(|it| (it.shape().to_vec(), it.0.bytes().to_vec()));
        self.report.copies.push(CopyReport {
            copy,
            parameters: sweep.settings(copy).iter().map(|(_, value)| value.to_string()).collect(),
            steps,
            failures: failures.map(|failure| Some(sweep.blame(copy, failure?).to_string())).collect(),
            columns: columns.map(|value| cell(&value)).collect(),
            objective: None,
            arrays: sweep.kept_arrays().map(keep).collect::<Result<_>>()?,
        });
        (self.progress)(copy as f64 + 1.0);
        Ok(())
    }

    pub fn add_costs(&mut self, compile_time: Duration, step_time: Duration, traffic: Traffic) {
        self.report.compile_time += compile_time;
        self.report.step_time += step_time;
        self.report.traffic = self.report.traffic + traffic;
    }
}
