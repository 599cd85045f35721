//! `weft run --batch`.

use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Value, json};
use weft::{Device, Result, Scene, Sweep, SweepReport};

use crate::arguments::RunArguments;
use crate::console;

/// A run that is shorter than this shows no progress bar.
const QUIET_TIME: Duration = Duration::from_millis(500);
const BAR_LENGTH: u64 = 10_000;
/// The table shows the rest.
const MOST_FAILURES_SHOWN: usize = 10;

pub fn run(arguments: &RunArguments, scene: &Scene, device: &Device) -> Result<u8> {
    let RunArguments { options, batch, dump, .. } = arguments;
    if let Some((name, _)) = batch.batch.iter().find(|(name, _)| options.set.iter().any(|(set, _)| set == name)) {
        console::message(format_args!("error: `{name}` is given by both `--set` and `--batch`"));
        return Ok(2);
    }
    let mut sweep = Sweep::new(scene);
    batch.batch.iter().try_for_each(|(name, values)| sweep.vary(name, values))?;
    batch.column.iter().for_each(|(name, expression)| sweep.column(name, expression));
    if dump.is_some() {
        sweep.keep_arrays();
    }
    if !batch.no_outputs {
        sweep.write_outputs(arguments.output_folder());
    }
    let table_folder = batch.table.as_deref().map(|file| file.parent().unwrap_or(file));
    if !dump.as_deref().into_iter().chain(table_folder).all(can_write_in) {
        return Ok(2);
    }
    let report = with_progress(&sweep, device)?;
    // Of several shards, the first has the whole report.
    if !console::speaks() {
        return Ok(0);
    }
    let failures: Vec<&String> = report.copies.iter().flat_map(|copy| copy.failures.iter().flatten()).collect();
    failures.iter().take(MOST_FAILURES_SHOWN).for_each(console::message);
    console::message(summary(&report, failures.len(), device));
    if !batch.no_outputs && !scene.outputs().is_empty() {
        let folder = arguments.output_folder();
        console::message(format_args!("the outputs are in {}, a folder for each copy", folder.display()));
    }
    batch.table.iter().try_for_each(|path| report.save_csv(path))?;
    dump.iter().try_for_each(|folder| sweep.dump(&report, folder))?;
    if arguments.json {
        console::print(&format!("{}\n", to_json(&report, device)));
    }
    Ok(u8::from(!failures.is_empty()))
}

/// Makes the folder, and says so if it cannot be written.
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
    let (printer, start, mut is_quiet) = (bar.clone(), Instant::now(), console::speaks());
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

fn to_json(report: &SweepReport, device: &Device) -> Value {
    // A number or a list of numbers reads as JSON. Anything else stays text.
    let named = |names: &[String], texts: &[String]| -> Value {
        let values = texts.iter().map(|text| serde_json::from_str(text).unwrap_or_else(|_| json!(text)));
        Value::Object(names.iter().cloned().zip(values).collect())
    };
    let checks = report.copies.iter().flat_map(|copy| {
        let verdicts = report.checks.iter().zip(&copy.failures);
        verdicts.map(|(name, failure)| json!({ "name": name, "passed": failure.is_none(), "copy": copy.copy }))
    });
    let copies = report.copies.iter().map(|copy| {
        json!({
            "parameters": named(&report.parameters, &copy.parameters),
            "steps": copy.steps,
            "columns": named(&report.columns, &copy.columns),
        })
    });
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
        "checks": checks.collect::<Vec<_>>(),
        "copies": copies.collect::<Vec<_>>(),
    })
}
