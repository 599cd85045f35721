//! Runs a wave: a group of consecutive copies of a sweep, as one `Batch`.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::context::{Context, Stepper};
use super::store::COPIES_KEY;
use crate::array::AnyArray;
use crate::error::{ErrorKind, Result};
use crate::output::steps_to_next;
use crate::scene::check::Limits;
use crate::scene::monitor::Monitor;
use crate::scene::notes::{Notes, SCENE_KEY};
use crate::scene::run::Run;
use crate::sim::{Batch, Checkpoint, Expression};

/// The starting state of one copy in a wave.
pub(super) struct Member {
    /// The value of each parameter and array that differs between the copies.
    pub values: Vec<AnyArray>,
    /// One for each check.
    pub limits: Vec<Limits>,
}

struct Wave {
    batch: Batch,
    monitor: Monitor,
    total_steps: u64,
    shared_notes: Notes,
    /// Each copy's additions to the shared notes. Empty if the sweep has no checkpoints.
    own_notes: Vec<Notes>,
    /// What each copy has printed. It is buffered, so that the copies' texts are not interleaved.
    printed: Arc<Mutex<Vec<String>>>,
    step_time: Duration,
}

/// Runs the members as one batch, and returns whether it did. It does not if they cannot share one program, as when
/// they differ in an `every`. Nor does it if the scene or the checkpoint has an error, which the first copy then
/// reports when it runs alone. `names` are the names of each member's values.
pub(super) fn run_wave(context: &mut Context, first: usize, names: &[String], members: Vec<Member>) -> Result<bool> {
    let copies = first..first + members.len();
    let Ok((run, columns)) = start_model(context, first) else { return Ok(false) };
    let has_notes = context.store.is_some() || context.saved.is_some();
    let mut wave = Wave::new(run, names, members, has_notes, context.sweep.scene.steps)?;
    let mut is_saved = false;
    if let Some((checkpoint, saved)) = context.read_saved(copies.clone())? {
        is_saved = saved.iter().all(|notes| notes.printed.is_empty());
        if !wave.restore(context, checkpoint, saved) {
            return Ok(false);
        }
    }
    let outcome = wave.batch.setup();
    if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Fault) {
        return Ok(false);
    }
    let outcome = outcome.and_then(|()| wave.complete(context, copies, &columns, is_saved));
    // The text of a wave that was stopped is in its checkpoint.
    if !(outcome.is_ok() && context.report.is_interrupted && context.store.is_some()) {
        context.printer.print(&wave.printed().concat());
    }
    context.report.add_profile(wave.batch.profile());
    context.add_costs(wave.batch.compile_time(), wave.step_time, wave.batch.traffic());
    context.report.solver_iterations += wave.batch.solver_iterations();
    outcome.map(|()| true).map_err(|error| {
        let Some(copy) = error.copy().map(|copy| first + copy) else { return error };
        // A value that a single run would reject before starting shows up in a batch only as a fault. So start that
        // copy alone, to get the better error.
        context.sweep.blame(copy, start_model(context, copy).err().unwrap_or(error))
    })
}

/// Starts one copy's run, type-checked but not compiled.
fn start_model(context: &Context, copy: usize) -> Result<(Run, Vec<Expression>)> {
    let mut simulation = context.empty_simulation();
    simulation.defer_compilation();
    context.start(&context.sweep.scene_of(copy)?, simulation)
}

impl Wave {
    fn new(model: Run, names: &[String], members: Vec<Member>, has_notes: bool, total_steps: u64) -> Result<Wave> {
        let Run { simulation, mut monitor, notes, .. } = model;
        let mut batch = Batch::new(simulation, members.len())?;
        let printed = Arc::new(Mutex::new(vec![String::new(); members.len()]));
        let shared = printed.clone();
        batch.on_print(move |copy, text| shared.lock().unwrap_or_else(PoisonError::into_inner)[copy].push_str(text));
        let notes_of = |member: &Member| {
            let named = names.iter().map(String::as_str).zip(&member.values);
            Notes::default().with_starts(named.filter(|(name, _)| !name.contains('.')))
        };
        let own_notes = members.iter().filter(|_| has_notes).map(notes_of).collect();
        let (mut values, limits): (Vec<_>, _) =
            members.into_iter().map(|member| (member.values.into_iter(), member.limits)).unzip();
        for name in names {
            batch.vary(name, values.iter_mut().filter_map(Iterator::next))?;
        }
        monitor.set_copies(limits);
        Ok(Wave { batch, monitor, total_steps, shared_notes: notes, own_notes, printed, step_time: Duration::ZERO })
    }

    /// Restores the copies from a checkpoint, and returns whether they can continue together. They cannot if an edit to
    /// the scene has changed a parameter in only some of them, or lets stopped copies continue from different steps.
    fn restore(&mut self, context: &Context, mut checkpoint: Checkpoint, saved: Vec<Notes>) -> bool {
        let present = |copy: usize| self.own_notes[copy].clone().with_shared(&self.shared_notes);
        let edited = present(0).edited_since(&saved[0]);
        if (1..saved.len()).any(|copy| present(copy).edited_since(&saved[copy]) != edited) {
            return false;
        }
        let warnings = present(0).warnings_since(&saved[0]);
        edited.iter().for_each(|name| checkpoint.skip_parameter(name));
        if self.batch.restore(&checkpoint).is_err() {
            return false;
        }
        let stopped = positions(self.batch.stopped());
        if !stopped.is_empty() && self.monitor.until.is_none()
            || !self.monitor.unmet(&mut self.batch, stopped).is_empty()
        {
            return false;
        }
        warnings.into_iter().for_each(|warning| context.warnings.give(warning));
        self.monitor.first_step = self.steps_done();
        for (copy, notes) in saved.into_iter().enumerate() {
            notes.restore_checks(&mut self.monitor, copy);
            self.printed()[copy] = notes.printed;
            // A later run may write outputs again.
            self.own_notes[copy].outputs = notes.outputs;
        }
        true
    }

    fn complete(
        &mut self,
        context: &mut Context,
        copies: Range<usize>,
        columns: &[Expression],
        is_saved: bool,
    ) -> Result<()> {
        self.test_due_checks(self.steps_done())?;
        if !context.step_to_end(self, copies.clone(), is_saved)? {
            return Ok(());
        }
        let running = positions(self.batch.stopped().into_iter().map(|has_stopped| !has_stopped));
        let ran_out = self.monitor.unmet(&mut self.batch, running);
        context.report.ran_out.extend(ran_out.into_iter().map(|copy| copies.start + copy));
        self.batch.finish()?;
        self.monitor.test_at_the_end(&mut self.batch)?;
        let columns = columns.iter().map(|column| Ok(self.batch.value(column)?.into_iter()));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        for (copy, steps) in self.batch.steps().into_iter().enumerate() {
            let failures = self.monitor.states[copy].iter_mut().map(|state| state.failure.take());
            let values = columns.iter_mut().filter_map(Iterator::next);
            context.add_copy(copies.start + copy, steps, failures, values, |name| self.batch.array(name, copy))?;
        }
        Ok(())
    }

    /// Tests the checks that are due in the copies that have taken this step.
    fn test_due_checks(&mut self, step: u64) -> Result<()> {
        let copies = positions(self.batch.steps().into_iter().map(|steps| steps == step));
        self.monitor.test_due(&mut self.batch, step, &copies)
    }

    fn is_running(&self) -> bool {
        self.batch.stopped().contains(&false)
    }

    fn printed(&self) -> MutexGuard<'_, Vec<String>> {
        self.printed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stepper for Wave {
    fn steps_done(&self) -> u64 {
        self.batch.steps().into_iter().max().unwrap_or(0)
    }

    fn take_steps(&mut self, count: u64) -> Result<bool> {
        let mut done = self.steps_done();
        let end = done.saturating_add(count).min(self.total_steps);
        while done < end && self.is_running() {
            let count = steps_to_next(self.monitor.cadences(), done, end - done);
            let compile_time = self.batch.compile_time();
            let start = Instant::now();
            self.batch.step(count)?;
            self.step_time += start.elapsed().saturating_sub(self.batch.compile_time() - compile_time);
            done += count;
            self.test_due_checks(done)?;
        }
        Ok(done < self.total_steps && self.is_running())
    }

    fn save_to(&mut self, path: &Path, is_last: bool) -> Result<()> {
        // At the end of the steps the buffered text is about to be printed, so it is not saved.
        let printed = if is_last { Vec::new() } else { self.printed().clone() };
        let mut printed = printed.into_iter();
        for (copy, notes) in self.own_notes.iter_mut().enumerate() {
            notes.record_checks(&self.monitor, copy);
            notes.printed = printed.next().unwrap_or_default();
        }
        let shared = serde_json::json!(self.shared_notes).to_string();
        let own = serde_json::json!(self.own_notes).to_string();
        self.batch.save_checkpoint_with_notes(path, &[(SCENE_KEY, &shared), (COPIES_KEY, &own)])
    }
}

/// The positions of the flags that are true.
fn positions(flags: impl IntoIterator<Item = bool>) -> Vec<usize> {
    flags.into_iter().enumerate().filter(|(_, flag)| *flag).map(|(position, _)| position).collect()
}
