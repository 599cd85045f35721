//! `--batch`, for `weft run`, `weft grad` and `weft fit`.

use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Value, json};
use weft::{CopyReport, Device, Result, Scene, Sweep, SweepReport};

use super::arguments::{FitArguments, GradArguments, ObjectiveArguments, RunArguments};
use super::signals::Signals;
use super::{console, profile};

/// A run that is shorter than this shows no progress bar.
const QUIET_TIME: Duration = Duration::from_millis(500);
const BAR_LENGTH: u64 = 10_000;
/// The number of failures that are shown in full. The table shows the rest.
const MOST_FAILURES_SHOWN: usize = 10;

pub const RESUME_REFUSAL: &str = "error: a gradient is of one whole run, so it cannot be taken with `--resume`";
pub const JUMPS_NOTE: &str =
    "note: differences also see the jumps of a result, as at a contact, and a gradient does not";

/// What to do with each copy.
#[derive(Clone, Copy)]
pub enum Task<'a> {
    Run,
    Grad(&'a GradArguments),
    Fit(&'a FitArguments),
}

impl<'a> Task<'a> {
    fn objective(self) -> Option<&'a ObjectiveArguments> {
        match self {
            Task::Run => None,
            Task::Grad(arguments) => Some(&arguments.objective),
            Task::Fit(arguments) => Some(&arguments.objective),
        }
    }

    fn history(self) -> Option<&'a Path> {
        if let Task::Fit(arguments) = self { arguments.history.as_deref() } else { None }
    }
}

pub fn run(arguments: &RunArguments, task: Task, scene: &Scene, device: &Device) -> Result<u8> {
    let RunArguments { options, batch, dump, .. } = arguments;
    if let Some((name, _)) = batch.batch.iter().find(|(name, _)| options.set.iter().any(|(set, _)| set == name)) {
        console::message(format_args!("error: `{name}` is given by both `--set` and `--batch`"));
        return Ok(2);
    } else if task.objective().is_some() && arguments.resume.is_some() {
        console::message(RESUME_REFUSAL);
        return Ok(2);
    }
    let mut sweep = new_sweep(arguments, task, scene)?;
    let folders = batch.table.as_deref().into_iter().chain(task.history()).map(|file| file.parent().unwrap_or(file));
    if !dump.as_deref().into_iter().chain(folders).all(can_write_in) {
        return Ok(2);
    }
    let signals = arguments.checkpoint.is_some().then(|| Signals::catch(true));
    if let Some(signals) = signals.clone() {
        sweep.interrupt_when(move || signals.status().is_some());
    }
    let report = with_progress(&sweep, device)?;
    if let Some(status) = signals.map(|signals| signals.agreed_status(device)).transpose()?.flatten() {
        let resumable = arguments.checkpoint.iter().filter(|_| task.objective().is_none());
        let advice: String = resumable.map(|path| format!("; go on with `--resume {}`", path.display())).collect();
        let is_done = |copy: &&CopyReport| copy.objective.is_some() || task.objective().is_none();
        let done = report.copies.iter().filter(is_done).count();
        console::message(format_args!("stopped with {done} of {} copies finished{advice}", sweep.copies()));
        return Ok(status);
    }
    // With several shards, only the first has the whole report.
    if !console::speaks() {
        return Ok(0);
    }
    let failures: Vec<&String> = report.copies.iter().flat_map(|copy| copy.failures.iter().flatten()).collect();
    let objectives = report.copies.iter().filter_map(|copy| copy.objective.as_ref());
    let disagreements: Vec<&String> = objectives.flat_map(|it| it.disagreements.iter().flatten()).collect();
    failures.iter().take(MOST_FAILURES_SHOWN).for_each(console::message);
    disagreements.iter().take(MOST_FAILURES_SHOWN).for_each(console::message);
    console::message(summary(&report, failures.len(), device));
    if task.objective().is_some() {
        let what = if matches!(task, Task::Fit(_)) { "fits" } else { "gradients" };
        console::message(format_args!("the {what} took {:.2?}", report.gradient_time));
    }
    if arguments.profile {
        console::message(profile::table(&report.profile));
    }
    if !disagreements.is_empty() {
        console::message(JUMPS_NOTE);
    }
    if !batch.no_outputs && !scene.outputs().is_empty() {
        let folder = arguments.output_folder();
        console::message(format_args!("the outputs are in {}, a folder for each copy", folder.display()));
    }
    batch.table.iter().try_for_each(|path| report.save_csv(path))?;
    task.history().iter().try_for_each(|path| report.save_history(path))?;
    dump.iter().try_for_each(|folder| sweep.dump(&report, folder))?;
    if arguments.json {
        let mut json = to_json(&report, device);
        if task.objective().is_some() {
            json["gradient_seconds"] = json!(report.gradient_time.as_secs_f64());
        }
        if matches!(task, Task::Grad(GradArguments { verify: true, .. })) {
            json["verified"] = json!(disagreements.is_empty());
        }
        console::print(&format!("{json}\n"));
    }
    Ok(u8::from(!failures.is_empty() || !disagreements.is_empty()))
}

fn new_sweep(arguments: &RunArguments, task: Task, scene: &Scene) -> Result<Sweep> {
    let batch = &arguments.batch;
    let mut sweep = Sweep::new(scene);
    sweep.set_profiling(arguments.profile);
    batch.batch.iter().try_for_each(|(name, values)| sweep.vary(name, values))?;
    batch.column.iter().for_each(|(name, expression)| sweep.column(name, expression));
    if arguments.dump.is_some() {
        sweep.keep_arrays();
    }
    if !batch.no_outputs {
        sweep.write_outputs(arguments.output_folder());
    }
    if let Some(path) = &arguments.checkpoint {
        sweep.write_checkpoints(path, arguments.checkpoint_every);
    }
    if let Some(path) = &arguments.resume {
        sweep.resume(path);
    }
    if let Some(bytes) = task.objective().and_then(ObjectiveArguments::memory_budget) {
        sweep.set_memory_budget(bytes);
    }
    match task {
        Task::Run => {}
        Task::Grad(GradArguments { objective, verify }) => {
            sweep.differentiate(objective.result(), objective.inputs());
            if *verify {
                sweep.verify_gradients();
            }
        }
        Task::Fit(fit) => sweep.fit(fit.objective.result(), fit.objective.inputs(), fit.optimiser(), fit.iterations),
    }
    Ok(sweep)
}

/// Creates the folder and returns whether it is writable. If it is not, it prints an error.
pub fn can_write_in(folder: &Path) -> bool {
    let attempt = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(Path::new(".").join(folder)));
    let explain = |cause: &_| {
        console::message(format_args!("error: cannot write in the folder `{}`: {cause}", folder.display()));
    };
    attempt.inspect_err(explain).is_ok()
}

fn with_progress(sweep: &Sweep, device: &Device) -> Result<SweepReport> {
    let style = ProgressStyle::with_template("{wide_bar} {percent}% of {msg} copies, {eta} left");
    let bar = ProgressBar::with_draw_target(Some(BAR_LENGTH), ProgressDrawTarget::hidden());
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.set_message(sweep.copies().to_string());
    let printer = bar.clone();
    let start = Instant::now();
    let mut is_quiet = console::speaks();
    let print = move |text: &str| printer.suspend(|| console::print(text));
    let report = sweep.run_some(device, 0..sweep.copies(), print, |done| {
        if is_quiet && start.elapsed() > QUIET_TIME {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            is_quiet = false;
        }
        bar.set_position(bar.position().max((done * BAR_LENGTH as f64) as u64));
    });
    bar.finish_and_clear();
    report
}

fn summary(report: &SweepReport, failures: usize, device: &Device) -> String {
    let copies = report.copies.len();
    format!(
        "{report}{copies} cop{} in {:.2?} on {} ({}), after {:.2?} of compiling{}",
        if copies == 1 { "y" } else { "ies" },
        report.step_time,
        device.name(),
        device.backend(),
        report.compile_time,
        if failures > 0 {
            format!("; {failures} of {} checks FAILED", copies * report.checks.len())
        } else {
            String::new()
        },
    )
}

/// What `--json` prints.
pub fn to_json(report: &SweepReport, device: &Device) -> Value {
    let checks = report.copies.iter().flat_map(|copy| {
        let verdicts = report.checks.iter().zip(&copy.failures);
        verdicts.map(|(name, failure)| json!({ "name": name, "passed": failure.is_none(), "copy": copy.copy }))
    });
    let copies = report.copies.iter().map(|copy| copy_to_json(report, copy));
    json!({
        "device": device.name(),
        "backend": device.backend(),
        "threads": device.threads(),
        "steps": report.copies.iter().map(|copy| copy.steps).max(),
        "compile_seconds": report.compile_time.as_secs_f64(),
        "step_seconds": report.step_time.as_secs_f64(),
        "submissions": report.traffic.submissions,
        "dispatches": report.traffic.dispatches,
        "bytes_to_device": report.traffic.bytes_to_device,
        "bytes_to_host": report.traffic.bytes_to_host,
        "solver_iterations": report.solver_iterations,
        "checks": checks.collect::<Vec<_>>(),
        "copies": copies.collect::<Vec<_>>(),
    })
}

fn copy_to_json(report: &SweepReport, copy: &CopyReport) -> Value {
    let mut json = json!({
        "parameters": named(report.parameters.iter().zip(&copy.parameters)),
        "steps": copy.steps,
        "columns": named(report.columns.iter().zip(&copy.columns)),
    });
    let Some(objective) = &copy.objective else { return json };
    let inputs = report.inputs.iter().zip(&objective.inputs);
    let inputs = named(inputs.filter_map(|(name, text)| Some((name, text.as_ref()?))));
    json["value"] = json!(objective.value);
    if let Some(iterations) = objective.history.len().checked_sub(1) {
        json["fitted"] = inputs;
        json["iterations"] = json!(iterations);
        json["history"] = json!(objective.history);
    } else {
        json["gradient"] = inputs;
    }
    if let Some(disagreements) = &objective.disagreements {
        json["verified"] = json!(disagreements.is_empty());
    }
    json
}

/// A number or a list of numbers reads as JSON. Anything else stays text.
fn named<'a>(texts: impl Iterator<Item = (&'a String, &'a String)>) -> Value {
    let value = |text: &String| serde_json::from_str(text).unwrap_or_else(|_| json!(text));
    Value::Object(texts.map(|(name, text)| (name.clone(), value(text))).collect())
}
