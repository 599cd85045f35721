//! Runs one copy of a sweep by itself, with its outputs.

use std::path::Path;

use super::context::{Context, Stepper};
use crate::array::AnyArray;
use crate::error::Result;
use crate::scene::Scene;
use crate::scene::run::Run;

impl Stepper for Run {
    fn steps_done(&self) -> u64 {
        self.simulation.steps()
    }

    fn take_steps(&mut self, count: u64) -> Result<bool> {
        self.advance(count)
    }

    fn save_to(&mut self, path: &Path, _is_last: bool) -> Result<()> {
        self.save(Some(path))
    }
}

/// `scene` already has the copy's parameter values set.
pub(super) fn run_alone(context: &mut Context, copy: usize, scene: &Scene) -> Result<()> {
    let (mut run, columns) = context.start(scene, context.empty_simulation())?;
    let mut is_saved = false;
    if let Some((checkpoint, mut notes)) = context.read_saved(copy..copy + 1)? {
        let mut saved = notes.remove(0);
        let printed = std::mem::take(&mut saved.printed);
        run.restore(checkpoint, saved)?;
        context.printer.print(&printed);
        is_saved = printed.is_empty();
    }
    if let Some(folder) = &context.sweep.folder {
        let digits = (context.sweep.copies() - 1).to_string().len();
        run.write_outputs(folder.join(format!("{copy:0digits$}")))?;
    }
    if context.step_to_end(&mut run, copy..copy + 1, is_saved)? {
        // One warning at the end covers all the copies.
        context.report.ran_out.extend(run.has_run_out().then_some(copy));
        run.finish_after_steps()?;
        let columns = columns.iter().map(|column| run.simulation.value(column)).collect::<Result<Vec<_>>>()?;
        let failures = run.results.iter().map(|result| result.failure.clone());
        let array = |name: &str| run.simulation.array(name)?.0.try_clone().map(AnyArray);
        context.add_copy(copy, run.simulation.steps(), failures, columns.into_iter(), array)?;
    }
    context.report.add_profile(run.simulation.profile());
    context.add_costs(run.simulation.compile_time(), run.step_time(), run.simulation.traffic());
    context.report.solver_iterations += run.simulation.solver_iterations();
    Ok(())
}
