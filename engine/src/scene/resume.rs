//! What a scene adds to a checkpoint, and resuming a scene that may have been edited since.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weft_kernels::Diagnostic;

use super::run::{Checkpoints, Phase};
use super::{Run, Scene};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::io::{Checkpoint, prepare_file};
use crate::output::{Clock, Progresses};
use crate::sim::Simulation;

/// The key of the [`Notes`] in a checkpoint's metadata.
const KEY: &str = "scene";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notes {
    parameters: BTreeMap<String, Origin>,
    /// The absolute path of each file that replaced an array's contents.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    loaded: BTreeMap<String, String>,
    /// The headline of each check that has failed, by the check's text.
    failures: BTreeMap<String, String>,
    /// The clock of each check that has an `interval`, by the check's text.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    clocks: BTreeMap<String, Clock>,
    pub outputs: Progresses,
}

/// How a parameter got the value with which the run began.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Origin {
    /// Its text in the scene.
    written: String,
    /// What replaced that, as `--set` does.
    setting: Option<String>,
    /// Its type and value.
    start: String,
}

impl Notes {
    /// For a simulation that has just been built.
    pub fn new(scene: &Scene, simulation: &Simulation) -> Notes {
        let origin = |(name, value): (&str, &crate::array::Buffer)| {
            let written = scene.written.get(name).cloned().unwrap_or_default();
            let start = format!("{}: {value}", value.ty());
            (name.to_string(), Origin { written, setting: scene.settings.get(name).cloned(), start })
        };
        let absolute = |path: &Path| std::path::absolute(path).as_deref().unwrap_or(path).display().to_string();
        let loaded = scene.loaded.iter().map(|(name, path)| (name.clone(), absolute(path))).collect();
        Notes { parameters: simulation.parameters().map(origin).collect(), loaded, ..Notes::default() }
    }
}

impl Scene {
    /// Starts a run from a checkpoint, instead of from the setup.
    ///
    /// A parameter takes its saved value, unless the scene now starts it at another value than it did then. What was
    /// changed with [`Scene::set`] or [`Scene::load_array`] stays changed.
    pub fn resume(&self, device: &Device, checkpoint: impl AsRef<Path>) -> Result<Run> {
        let checkpoint = Checkpoint::load(checkpoint.as_ref(), device.rank())?;
        let (then, mut scene) = (checkpoint.note::<Notes>(KEY)?.unwrap_or_default(), self.clone());
        for (name, origin) in &then.parameters {
            if let Some(setting) = &origin.setting
                && !self.settings.contains_key(name)
                && self.written.get(name) == Some(&origin.written)
            {
                scene.set(name, setting)?;
            }
        }
        for (name, path) in &then.loaded {
            if !self.loaded.contains_key(name) && self.declarations.has_array(name) {
                scene.load_array(name, path)?;
            }
        }
        let mut run = scene.start(device)?;
        let is_edited =
            |name: &&String| then.parameters.get(*name).is_some_and(|it| it.start != run.notes.parameters[*name].start);
        let edited: Vec<String> = run.notes.parameters.keys().filter(is_edited).cloned().collect();
        run.simulation.restore(&checkpoint, &|name| !edited.iter().any(|edited| edited == name))?;
        for name in &edited {
            run.simulation
                .warn(Diagnostic::warning(format!("`{name}` has been changed, so its saved value is not used")));
        }
        for (name, path) in run.notes.loaded.iter().filter(|(name, path)| then.loaded.get(*name) != Some(path)) {
            let warning =
                Diagnostic::warning(format!("`{name}` takes its values from the checkpoint, not from `{path}`"));
            run.simulation.warn(warning.help("to start from that file, run without `--resume`"));
        }
        for (check, result) in run.check_texts.iter().zip(&mut run.results) {
            let failure = |headline: &String| Diagnostic::error(headline).note("that was before the checkpoint");
            result.failure = then.failures.get(check).map(|headline| Error::new(ErrorKind::Fault, failure(headline)));
        }
        run.clocks = run.check_texts.iter().map(|check| then.clocks.get(check).cloned().unwrap_or_default()).collect();
        run.notes.outputs = then.outputs;
        run.resumed_at = Some(run.simulation.steps());
        Ok(run)
    }
}

impl Run {
    /// From now on, saves the run in this file for [`Scene::resume`]: at the end of the steps, and after every such step.
    /// A folder that cannot be written is refused now.
    pub fn write_checkpoints(&mut self, path: impl AsRef<Path>, every: Option<NonZeroU64>) -> Result<()> {
        if !self.simulation.device().is_silent() {
            prepare_file(path.as_ref())?;
        }
        self.checkpoints = Some(Checkpoints { path: path.as_ref().into(), every });
        Ok(())
    }

    /// Brings the outputs up to date, and then the file of [`Run::write_checkpoints`] if there is one. After `[[finish]]`
    /// there is nothing more to save. A frame that an `interval` has taken at this step is written after the next.
    pub fn checkpoint(&mut self) -> Result<()> {
        if self.phase == Phase::Finished {
            return Ok(());
        }
        self.record()?;
        // The state matters more than a file that cannot be written, so that error waits.
        let flushed = self.recorder.as_mut().map(|recorder| recorder.flush()).transpose();
        if let Ok(Some(outputs)) = &flushed {
            self.notes.outputs = outputs.clone();
        }
        let failures = self
            .check_texts
            .iter()
            .zip(&self.results)
            .filter_map(|(check, result)| Some((check.clone(), result.failure.as_ref()?.headline().to_string())));
        self.notes.failures = failures.collect();
        let clocks = self.check_texts.iter().cloned().zip(self.clocks.iter().cloned()).zip(&self.checks);
        self.notes.clocks =
            clocks.filter(|(_, check)| check.limits.interval.is_some()).map(|(clock, _)| clock).collect();
        if let Some(Checkpoints { path, .. }) = &self.checkpoints {
            self.simulation.save_with_notes(path, vec![(KEY, serde_json::json!(self.notes).to_string())])?;
        }
        flushed.map(drop)
    }
}
