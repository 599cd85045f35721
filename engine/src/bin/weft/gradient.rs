//! `weft grad` and `weft fit`.

use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use weft::{AnyArray, Comparison, Device, Objective, Result, Scene};

use super::arguments::{FitArguments, GradArguments, ObjectiveArguments};
use super::batch::Task;
use super::{batch, console, run};

/// A larger array is named, and not printed.
const MOST_SHOWN: usize = 32;

pub fn grad(all: &GradArguments) -> Result<u8> {
    let arguments = &all.objective.run;
    if !arguments.batch.batch.is_empty() {
        return run::run(arguments, Task::Grad(all));
    }
    let (scene, device) = arguments.load()?;
    grad_on(all, scene, &device)
}

pub fn fit(all: &FitArguments) -> Result<u8> {
    let arguments = &all.objective.run;
    if !arguments.batch.batch.is_empty() {
        return run::run(arguments, Task::Fit(all));
    }
    let (scene, device) = arguments.load()?;
    fit_on(all, scene, &device)
}

/// The device may be a shard's.
pub fn grad_on(all: &GradArguments, mut scene: Scene, device: &Device) -> Result<u8> {
    let GradArguments { objective: arguments, verify } = all;
    let Some(mut objective) = prepare(arguments, &mut scene, device)? else { return Ok(2) };
    let (status, report) = run::execute(&arguments.run, &scene, device, arguments.run.dump.as_deref())?;
    let Some(mut report) = report else { return Ok(status) };
    let gradient = objective.gradient()?;
    console::message(format_args!(
        "the gradient took {:.2?}, after {:.2?} of compiling",
        objective.run_time(),
        objective.compile_time()
    ));
    add_to_report(&mut report, &objective, gradient.value);
    report["gradient"] = show(gradient.value, &gradient.derivatives, "d/d ", arguments.run.dump.as_deref(), ".grad")?;
    let comparisons = if *verify { objective.verify(&gradient)? } else { Vec::new() };
    for Comparison { name, derivative, difference, agrees, .. } in &comparisons {
        let verdict = if *agrees { "ok" } else { "FAILED" };
        console::message(format_args!(
            "verify {name}: {derivative:.6e}, by differences {difference:.6e} ... {verdict}"
        ));
    }
    let agrees = comparisons.iter().all(|comparison| comparison.agrees);
    if *verify {
        report["verified"] = json!(agrees);
    }
    if !agrees {
        console::message(batch::JUMPS_NOTE);
    }
    run::print_report(&arguments.run, &report);
    Ok(status.max(u8::from(!agrees)))
}

pub fn fit_on(all: &FitArguments, mut scene: Scene, device: &Device) -> Result<u8> {
    let FitArguments { objective: arguments, iterations, history, .. } = all;
    if !history.iter().all(|file| batch::can_write_in(file.parent().unwrap_or(file))) {
        return Ok(2);
    }
    let Some(mut objective) = prepare(arguments, &mut scene, device)? else { return Ok(2) };
    let style = ProgressStyle::with_template("{wide_bar} iteration {pos} of {len}, value {msg}");
    let bar = if console::speaks() { ProgressBar::new(*iterations) } else { ProgressBar::hidden() };
    let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let fitted = objective.fit(all.optimiser(), *iterations, |iteration, value| {
        bar.set_position(iteration);
        bar.set_message(format!("{value:.6e}"));
        if iteration == 0 || iteration.is_power_of_two() {
            bar.suspend(|| console::message(format_args!("iteration {iteration}: {value:.6e}")));
        }
    });
    bar.finish_and_clear();
    let fitted = fitted?;
    let done = fitted.history.len() - 1;
    console::message(format_args!(
        "{done} iteration{} in {:.2?} took the value from {:.6e} to {:.6e}",
        if done == 1 { "" } else { "s" },
        objective.run_time(),
        fitted.history[0],
        fitted.value
    ));
    let inputs = show(fitted.value, &fitted.inputs, "", arguments.run.dump.as_deref(), "")?;
    history.iter().filter(|_| console::speaks()).try_for_each(|path| fitted.save_history(path))?;

    // The outputs and the checks are those of the best run.
    scene.set_fitted(&fitted);
    let (status, report) = run::execute(&arguments.run, &scene, device, None)?;
    if let Some(mut report) = report {
        add_to_report(&mut report, &objective, fitted.value);
        (report["iterations"], report["history"], report["fitted"]) = (json!(done), json!(fitted.history), inputs);
        run::print_report(&arguments.run, &report);
    }
    Ok(status)
}

/// `None` if a flag has been rejected.
fn prepare(arguments: &ObjectiveArguments, scene: &mut Scene, device: &Device) -> Result<Option<Objective>> {
    let run = &arguments.run;
    if run.resume.is_some() {
        console::message(batch::RESUME_REFUSAL);
        return Ok(None);
    }
    if !run.dump.as_deref().is_none_or(batch::can_write_in) {
        return Ok(None);
    }
    // It is built twice, and should warn once.
    scene.on_warning(|warning| console::message(warning));
    // The sanitizer checks only the ordinary run, not the gradient.
    let mut objective = scene.objective(&device.without_sanitizer(), arguments.result(), arguments.inputs())?;
    arguments.memory_budget().inspect(|&bytes| objective.set_memory_budget(bytes));
    Ok(Some(objective))
}

fn add_to_report(report: &mut Value, objective: &Objective, value: f64) {
    let compiling = report["compile_seconds"].as_f64().unwrap_or(0.0) + objective.compile_time().as_secs_f64();
    report["compile_seconds"] = json!(compiling);
    report["value"] = json!(value);
    report["gradient_seconds"] = json!(objective.run_time().as_secs_f64());
}

/// Prints the value and the small arrays, returns those for the report, and saves all the arrays.
fn show(value: f64, arrays: &[(String, AnyArray)], prefix: &str, dump: Option<&Path>, suffix: &str) -> Result<Value> {
    console::print(&format!("value = {value:?}\n"));
    let mut shown = serde_json::Map::new();
    for (name, array) in arrays {
        dump.iter()
            .filter(|_| console::speaks())
            .try_for_each(|folder| array.save_npy_in(folder, &format!("{name}{suffix}")))?;
        if array.len() <= MOST_SHOWN {
            let text = array.to_string();
            console::print(&format!("{prefix}{name} ={}{text}\n", if text.contains('\n') { '\n' } else { ' ' }));
            shown.insert(name.clone(), serde_json::from_str(&text).unwrap_or_else(|_| json!(text)));
        } else {
            let element = array.element_type();
            let shape = array.shape();
            let hint = if dump.is_none() { ", which `--dump` saves" } else { "" };
            console::print(&format!("{prefix}{name} is an array of `{element}` with shape {shape:?}{hint}\n"));
        }
    }
    Ok(Value::Object(shown))
}
