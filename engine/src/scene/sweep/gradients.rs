//! Computing the gradient or the fit of each copy of a sweep. Small copies run in parallel, one per thread.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::time::Duration;

use weft_kernels::Diagnostic;

use super::alone::run_alone;
use super::context::Context;
use super::report::{ObjectiveReport, StoredInput, cell};
use super::{Goal, Sweep};
use crate::array::AnyArray;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result, never_stopped};
use crate::gradient::{Comparison, Fitted, Objective};
use crate::scene::warnings::Warnings;

/// The report has no text for an input with more elements than this.
const MOST_SHOWN: usize = 32;
/// The size of the main thread's stack, since a worker does the same work.
const STACK_BYTES: usize = 8 << 20;
/// A fit's result is held until its copy has been run with it, so each thread fits only this many copies at a time.
const FITS_FOR_A_THREAD: usize = 16;

pub(super) struct Gradients<'a> {
    sweep: &'a Sweep,
    goal: &'a Goal,
    /// One for each copy that runs concurrently. They share their compiled code.
    devices: Vec<Device>,
    /// The warnings that have already been reported for some copy.
    warned: HashSet<String>,
}

/// The result of evaluating one copy's objective.
struct Outcome {
    report: ObjectiveReport,
    fitted: Option<Fitted>,
    /// The warnings from its runs, which may differ between copies.
    warnings: Vec<String>,
    compile_time: Duration,
    run_time: Duration,
}

impl<'a> Gradients<'a> {
    /// Builds the first copy's objective, which rejects anything that has no derivative and compiles the code that all
    /// copies will use. `fitting` is the number of copies that fit in the cache together.
    pub fn new(
        sweep: &'a Sweep,
        goal: &'a Goal,
        context: &mut Context,
        copies: Range<usize>,
        fitting: usize,
    ) -> Result<Gradients<'a>> {
        let device = context.device.without_sanitizer();
        let threads = context.device.threads();
        let is_small = device.name() != "gpu" && fitting >= threads;
        let workers = if is_small { threads.min(copies.len()).max(1) } else { 1 };
        let share = |_| device.clone().with_threads((device.threads() / workers).max(1));
        let devices = (0..workers).map(share).collect::<Result<Vec<_>>>()?;
        // The ordinary runs already report the copies in which `until` is not met.
        let until = sweep.scene.until.iter().map(|it| never_stopped(it.location(), sweep.scene.steps).to_string());
        let gradients = Gradients { sweep, goal, devices, warned: until.collect() };
        if let Some(first) = copies.clone().next() {
            let objective = gradients.objective(first, &gradients.devices[0], context.warnings.clone());
            context.report.compile_time += objective.map_err(|error| sweep.blame(first, error))?.compile_time();
        }
        Ok(gradients)
    }

    /// Adds the gradient to each copy's report.
    pub fn differentiate(&mut self, context: &mut Context, copies: Range<usize>) -> Result<()> {
        for (position, outcome) in self.evaluate_all(context, copies)?.into_iter().enumerate() {
            context.report.copies[position].objective = Some(outcome.report);
        }
        Ok(())
    }

    /// Fits each copy, and then runs it with the fitted values.
    pub fn fit(&mut self, context: &mut Context, copies: Range<usize>) -> Result<()> {
        let size = if self.devices.len() > 1 { self.devices.len() * FITS_FOR_A_THREAD } else { 1 };
        for start in copies.clone().step_by(size) {
            let outcomes = self.evaluate_all(context, start..copies.end.min(start + size))?;
            for (copy, outcome) in (start..).zip(outcomes) {
                let mut scene = self.sweep.scene_of(copy)?;
                outcome.fitted.iter().for_each(|fitted| scene.set_fitted(fitted));
                run_alone(context, copy, &scene).map_err(|error| self.sweep.blame(copy, error))?;
                match context.report.copies.last_mut().filter(|report| report.copy == copy) {
                    Some(report) => report.objective = Some(outcome.report),
                    None => return Ok(()),
                }
            }
            if context.report.is_interrupted {
                break;
            }
        }
        Ok(())
    }

    /// The outcomes of these copies in order, or of only the first few if the sweep is stopped. If several fail, the
    /// error is that of the lowest-numbered copy.
    fn evaluate_all(&mut self, context: &mut Context, copies: Range<usize>) -> Result<Vec<Outcome>> {
        let next = AtomicUsize::new(copies.start);
        let has_failed = AtomicBool::new(false);
        let must_end = || has_failed.load(Relaxed) || self.sweep.interrupt.as_ref().is_some_and(|stop| stop());
        let mut outcomes = Vec::new();
        std::thread::scope(|scope| {
            let (sender, receiver) = channel();
            for device in &self.devices {
                let this = &*self;
                let next = &next;
                let has_failed = &has_failed;
                let must_end = &must_end;
                let sender = sender.clone();
                let warnings = context.warnings.clone();
                let work = move || {
                    while !must_end() {
                        let copy = next.fetch_add(1, Relaxed);
                        if copy >= copies.end {
                            break;
                        }
                        let outcome = this.evaluate(copy, device, &warnings);
                        has_failed.fetch_or(outcome.is_err(), Relaxed);
                        let _ = sender.send((copy, outcome));
                    }
                };
                std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).map_err(|cause| {
                    has_failed.store(true, Relaxed);
                    let error = Diagnostic::error(format!("cannot start a thread for the gradients: {cause}"));
                    Error::new(ErrorKind::Device, error.help("use fewer `--threads`"))
                })?;
            }
            drop(sender);
            for outcome in receiver {
                outcomes.push(outcome);
                (context.progress)((copies.start + outcomes.len()) as f64);
            }
            Ok(())
        })?;
        outcomes.sort_by_key(|(copy, _)| *copy);
        let workers = self.devices.len() as u32;
        let mut in_order = Vec::new();
        for (copy, outcome) in outcomes {
            let mut outcome = outcome.map_err(|error| self.sweep.blame(copy, error))?;
            for warning in outcome.warnings.drain(..).filter(|warning| self.warned.insert(warning.clone())) {
                context.warnings.give(warning.replacen(": ", &format!(": {}: ", self.sweep.name_of(copy)), 1));
            }
            context.report.compile_time += outcome.compile_time / workers;
            context.report.gradient_time += outcome.run_time / workers;
            in_order.push(outcome);
        }
        context.report.is_interrupted |= in_order.len() < copies.len();
        Ok(in_order)
    }

    fn objective(&self, copy: usize, device: &Device, warnings: Warnings) -> Result<Objective> {
        let mut scene = self.sweep.scene_of(copy)?;
        scene.warnings = Some(warnings);
        let mut objective = scene.objective(device, self.goal.of.clone(), &self.goal.wrt)?;
        self.sweep.memory_budget.inspect(|&bytes| objective.set_memory_budget(bytes));
        Ok(objective)
    }

    /// Warnings about the scene go to `warnings` at once.
    fn evaluate(&self, copy: usize, device: &Device, warnings: &Warnings) -> Result<Outcome> {
        let (sender, given) = channel();
        let objective = self.objective(copy, device, Warnings::new(move |text| drop(sender.send(text.to_string()))));
        given.try_iter().for_each(|warning: String| warnings.give(warning));
        let mut objective = objective?;
        let mut fitted = None;
        let report = if let Some((optimiser, iterations)) = self.goal.fit {
            let Fitted { value, inputs, history } = fitted.insert(objective.fit(optimiser, iterations, |_, _| ())?);
            ObjectiveReport { history: history.clone(), ..self.report(*value, inputs) }
        } else {
            let gradient = objective.gradient()?;
            let comparisons = self.sweep.verifies.then(|| objective.verify(&gradient)).transpose()?;
            let disagreements =
                comparisons.map(|all| all.iter().filter_map(|it| self.disagreement(copy, it)).collect());
            ObjectiveReport { disagreements, ..self.report(gradient.value, &gradient.derivatives) }
        };
        Ok(Outcome {
            report,
            fitted,
            warnings: given.try_iter().collect(),
            compile_time: objective.compile_time(),
            run_time: objective.run_time(),
        })
    }

    fn report(&self, value: f64, arrays: &[(String, AnyArray)]) -> ObjectiveReport {
        let is_small = |array: &AnyArray| array.len() <= MOST_SHOWN;
        let store = |array: &AnyArray| (is_small(array) || self.sweep.keeps_arrays).then(|| StoredInput::of(array));
        ObjectiveReport {
            value,
            inputs: arrays.iter().map(|(_, array)| is_small(array).then(|| cell(array))).collect(),
            disagreements: None,
            history: Vec::new(),
            stored: arrays.iter().map(|(_, array)| store(array)).collect(),
        }
    }

    fn disagreement(&self, copy: usize, comparison: &Comparison) -> Option<String> {
        let Comparison { name, derivative, difference, agrees } = comparison;
        (!agrees).then(|| {
            let copy = self.sweep.name_of(copy);
            format!("{copy}: verify {name}: {derivative:.6e}, by differences {difference:.6e} ... FAILED")
        })
    }
}
