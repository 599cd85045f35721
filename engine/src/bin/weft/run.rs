//! `weft run`.

use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Value, json};
use weft::{Device, ElementType, Result, Run, Scene, Simulation};

use super::arguments::RunArguments;
use super::batch::Task;
use super::signals::Signals;
use super::{batch, console, profile};

/// A run that is shorter than this shows no progress bar.
const QUIET_TIME: Duration = Duration::from_millis(500);

/// Steps run in chunks of about this long, so that the bar costs nothing for each step.
const CHUNK_TIME: Duration = Duration::from_millis(100);
/// How much longer a chunk may be than the one before. If entries run only on some steps, one chunk's time says little
/// about the next.
const MOST_GROWTH: f64 = 16.0;

/// Any task other than `Task::Run` is run as a batch.
pub fn run(arguments: &RunArguments, task: Task) -> Result<u8> {
    let (scene, device) = arguments.load()?;
    run_on(arguments, task, &scene, &device)
}

pub fn run_on(arguments: &RunArguments, task: Task, scene: &Scene, device: &Device) -> Result<u8> {
    if !arguments.batch.batch.is_empty() {
        return batch::run(arguments, task, scene, device);
    }
    let (status, report) = execute(arguments, scene, device, arguments.dump.as_deref())?;
    report.inspect(|report| print_report(arguments, report));
    Ok(status)
}

pub fn print_report(arguments: &RunArguments, report: &Value) {
    if arguments.json {
        console::print(&format!("{report}\n"));
    }
}

/// Returns the exit status, and the report if the run reached its end.
pub fn execute(
    arguments: &RunArguments,
    scene: &Scene,
    device: &Device,
    dumps: Option<&Path>,
) -> Result<(u8, Option<Value>)> {
    let mut run = match &arguments.resume {
        Some(checkpoint) => scene.resume(device, checkpoint)?,
        None => scene.start(device)?,
    };
    if run.simulation().steps() > scene.steps() {
        let saved = run.simulation().steps();
        let total = scene.steps();
        console::message(format_args!("warning: the checkpoint is of step {saved}, past the total of {total} steps"));
    }
    if !dumps.is_none_or(batch::can_write_in) {
        return Ok((2, None));
    }
    let folder = arguments.output_folder();
    run.write_outputs(&folder)?;
    if let Some(path) = &arguments.checkpoint {
        run.write_checkpoints(path, arguments.checkpoint_every)?;
    }
    run.simulation_mut().set_profiling(arguments.profile);
    let signals = Signals::catch(arguments.checkpoint.is_some());
    complete(&mut run, scene.steps(), &signals)?;
    if let Some(status) = signals.agreed_status(device)? {
        let saved = arguments.checkpoint.iter().map(|path| format!("; go on with `--resume {}`", path.display()));
        console::message(format_args!("stopped after step {}{}", run.simulation().steps(), saved.collect::<String>()));
        return Ok((status, None));
    }
    if let Some(folder) = dumps {
        dump(run.simulation_mut(), folder)?;
    }
    if arguments.profile {
        console::message(profile::table(&run.simulation().profile()));
    }
    console::message(summary(&run));
    if !scene.outputs().is_empty() {
        console::message(format_args!("the outputs are in {}", folder.display()));
    }
    Ok((u8::from(run.checks().iter().any(|check| check.failure.is_some())), Some(report(&run))))
}

/// Runs to the end or to a signal, with a progress bar on a terminal, and shows each failed check when it fails.
fn complete(run: &mut Run, steps: u64, signals: &Signals) -> Result<()> {
    let style = ProgressStyle::with_template("{wide_bar} step {human_pos} of {human_len}{msg}, {eta} left");
    let bar = ProgressBar::with_draw_target(Some(steps), ProgressDrawTarget::hidden());
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let printer = bar.clone();
    run.simulation_mut().on_print(move |text| printer.suspend(|| console::print(text)));
    let mut shown = vec![false; run.checks().len()];
    let mut show_failures = |run: &Run| {
        for (check, shown) in run.checks().iter().zip(&mut shown) {
            if let Some(failure) = check.failure.as_ref().filter(|_| !*shown) {
                bar.suspend(|| console::message(failure));
                *shown = true;
            }
        }
    };
    let start = Instant::now();
    let mut chunk = 1_u64;
    let mut is_quiet = console::speaks();
    let device = run.simulation().device().clone();
    let outcome = loop {
        let before = Instant::now();
        match run.advance(chunk) {
            Ok(true) if signals.agreed_status(&device)?.is_some() => break run.checkpoint(),
            Ok(true) => show_failures(run),
            outcome => break outcome.and_then(|_| run.finish()),
        }
        let growth = CHUNK_TIME.div_duration_f64(before.elapsed()).min(MOST_GROWTH);
        chunk = device.largest_among_shards(((chunk as f64 * growth) as u64).max(1))?;
        if is_quiet && start.elapsed() > QUIET_TIME {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            is_quiet = false;
        }
        bar.set_position(run.simulation().steps());
        // The step at which this is read depends on the machine's speed, so a fault in it must not end the run.
        bar.set_message(run.time().ok().flatten().map_or(String::new(), time_label));
    };
    bar.finish_and_clear();
    show_failures(run);
    outcome
}

/// The time to five significant digits.
fn time_label(time: f64) -> String {
    format!(", time {:?}", format!("{time:.4e}").parse().unwrap_or(time))
}

fn dump(simulation: &mut Simulation, folder: &Path) -> Result<()> {
    simulation.save_matrices(folder)?;
    let string = ElementType::of::<String>()?;
    let numeric = simulation.arrays().filter(|(_, _, array)| array.element_type() != string);
    // Every shard helps to write a sharded array, and the first writes the rest.
    let mut numeric = numeric.filter(|(_, _, array)| array.is_sharded() || console::speaks());
    numeric.try_for_each(|(entity, name, array)| array.save_npy_in(folder, &format!("{entity}.{name}")))
}

fn summary(run: &Run) -> String {
    let verdicts = run.checks().iter().map(|check| match check.failure {
        None => format!("check {} ... ok\n", check.name),
        Some(_) => format!("check {} ... FAILED\n", check.name),
    });
    let steps = run.simulation().steps();
    let device = run.simulation().device();
    format!(
        "{}{steps} step{} in {:.2?} on {} ({}), after {:.2?} of compiling",
        verdicts.collect::<String>(),
        if steps == 1 { "" } else { "s" },
        run.step_time(),
        device.name(),
        device.backend(),
        run.compile_time()
    )
}

/// What `--json` prints.
pub fn report(run: &Run) -> Value {
    let device = run.simulation().device();
    let traffic = run.simulation().traffic();
    let checks = run.checks().iter().map(|check| json!({ "name": check.name, "passed": check.failure.is_none() }));
    json!({
        "device": device.name(),
        "backend": device.backend(),
        "threads": device.threads(),
        "steps": run.simulation().steps(),
        "compile_seconds": run.compile_time().as_secs_f64(),
        "step_seconds": run.step_time().as_secs_f64(),
        "submissions": traffic.submissions,
        "dispatches": traffic.dispatches,
        "bytes_to_device": traffic.bytes_to_device,
        "bytes_to_host": traffic.bytes_to_host,
        "solver_iterations": run.simulation().solver_iterations(),
        "checks": checks.collect::<Vec<_>>(),
    })
}
