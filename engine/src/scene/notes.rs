//! The metadata that a scene adds to a checkpoint, so that a run can be resumed even after the scene has been edited.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weft_kernels::Diagnostic;

use super::Scene;
use super::monitor::Monitor;
use crate::array::AnyArray;
use crate::error::{Error, ErrorKind, Result};
use crate::output::{Clock, Progresses};
use crate::sim::Checkpoint;

/// The checkpoint keys for a run's [`Notes`], and for the index of a sweep's checkpoint.
pub(super) const SCENE_KEY: &str = "scene";
pub(super) const SWEEP_KEY: &str = "sweep";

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
    /// Text that a copy of a sweep has printed, and that is still buffered.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub printed: String,
}

/// How a parameter got the value with which the run began.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Origin {
    /// Its text in the scene.
    written: String,
    /// The text that overrode it, as with `--set`.
    setting: Option<String>,
    /// Its type and value.
    start: String,
}

/// Parses a checkpoint's note, which is JSON. `path` is for the error message.
pub(super) fn read_note<T: DeserializeOwned>(checkpoint: &Checkpoint, path: &Path, key: &str) -> Result<Option<T>> {
    checkpoint.note(key).map(serde_json::from_str).transpose().map_err(|cause| {
        let error = Diagnostic::error(format!("`{}` is damaged: its `{key}` is unreadable: {cause}", path.display()));
        Error::invalid(error.help("resume from another copy, or run from the start"))
    })
}

impl Notes {
    /// Records the scene's overrides: the parameters that were set and the arrays that were loaded.
    pub fn new(scene: &Scene) -> Notes {
        let parameters = scene.written.iter().map(|(name, written)| {
            let setting = scene.settings.get(name).cloned();
            (name.clone(), Origin { written: written.clone(), setting, start: String::new() })
        });
        let absolute = |path: &Path| std::path::absolute(path).as_deref().unwrap_or(path).display().to_string();
        let loaded = scene.loaded.iter().map(|(name, path)| (name.clone(), absolute(path))).collect();
        Notes { parameters: parameters.collect(), loaded, ..Notes::default() }
    }

    /// Adds the values that parameters start with.
    pub fn with_starts<'a>(mut self, parameters: impl Iterator<Item = (&'a str, &'a AnyArray)>) -> Notes {
        for (name, value) in parameters {
            self.parameters.entry(name.to_string()).or_default().start = format!("{}: {value}", value.element_type());
        }
        self
    }

    /// Completes the notes of one copy of a batch with the notes that all its copies share.
    pub fn with_shared(mut self, shared: &Notes) -> Notes {
        for (name, origin) in &shared.parameters {
            self.parameters.entry(name.clone()).or_insert_with(|| origin.clone());
        }
        self.loaded.clone_from(&shared.loaded);
        self
    }

    /// Returns the scene with the saved overrides applied again, except where a parameter or array has been given
    /// another value since.
    pub fn carry_over(&self, scene: &Scene) -> Result<Scene> {
        let mut scene = scene.clone();
        for (name, origin) in &self.parameters {
            if let Some(setting) = &origin.setting
                && !scene.settings.contains_key(name)
                && scene.written.get(name) == Some(&origin.written)
            {
                scene.set(name, setting)?;
            }
        }
        for (name, path) in &self.loaded {
            if !scene.loaded.contains_key(name) && scene.declarations.has_array(name) {
                scene.load_array(name, path)?;
            }
        }
        Ok(scene)
    }

    /// The parameters whose starting values differ from those in `saved`.
    pub fn edited_since(&self, saved: &Notes) -> Vec<String> {
        let is_edited = |name: &str, now: &Origin| saved.parameters.get(name).is_some_and(|it| it.start != now.start);
        self.parameters.iter().filter(|(name, now)| is_edited(name, now)).map(|(name, _)| name.clone()).collect()
    }

    /// The warnings about edited parameters, and about files that are not used.
    pub fn warnings_since(&self, saved: &Notes) -> Vec<Diagnostic> {
        let edited = self.edited_since(saved).into_iter();
        let edited = edited
            .map(|name| Diagnostic::warning(format!("`{name}` has been changed, so its saved value is not used")));
        let unused = self.loaded.iter().filter(|(name, path)| saved.loaded.get(*name) != Some(path));
        let unused = unused.map(|(name, path)| {
            Diagnostic::warning(format!("`{name}` takes its values from the checkpoint, not from `{path}`"))
                .help("to start from that file, run without `--resume`")
        });
        edited.chain(unused).collect()
    }

    /// Records the state of the checks in one copy.
    pub fn record_checks(&mut self, monitor: &Monitor, copy: usize) {
        self.failures.clear();
        self.clocks.clear();
        for (check, state) in monitor.checks.iter().zip(&monitor.states[copy]) {
            if let Some(failure) = &state.failure {
                self.failures.insert(check.text.clone(), failure.headline().to_string());
            }
            if state.limits.cadence.interval.is_some() {
                self.clocks.insert(check.text.clone(), state.clock.clone());
            }
        }
    }

    /// Restores the state of the checks in one copy.
    pub fn restore_checks(&self, monitor: &mut Monitor, copy: usize) {
        for (check, state) in monitor.checks.iter().zip(&mut monitor.states[copy]) {
            state.failure = self.failures.get(&check.text).map(|headline| {
                Error::new(ErrorKind::Fault, Diagnostic::error(headline).note("that was before the checkpoint"))
            });
            state.clock = self.clocks.get(&check.text).cloned().unwrap_or_default();
        }
    }
}
