//! Running scenes as tests, with a report in the format of `cargo test`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use weft_kernels::Diagnostic;

use super::Scene;
use super::discover::find_scenes;
use super::document::SceneFile;
use super::expect::Expectation;
use crate::array::{Tolerance, unravel};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::sim::Simulation;

/// The default tolerance between devices that round differently, as a fraction of an array's largest magnitude.
const LOOSE_TOLERANCE: f64 = 1e-4;

/// Runs every scene under `path` on the CPU, as `weft test` does, and fails if one of them does.
///
/// ```no_run
/// #[test]
/// fn scenes() -> weft::Result<()> {
///     weft::test_scenes("scenes")
/// }
/// # fn main() {}
/// ```
#[allow(clippy::test_attr_in_doctest, reason = "the example shows a user's test")]
pub fn test_scenes(path: impl AsRef<Path>) -> Result<()> {
    SceneTests::find([path])?.run(|text| print!("{text}"))?.into_result()
}

/// Scenes to run as tests. Each must pass its checks, or do what its `[expect]` table says.
pub struct SceneTests {
    scenes: Vec<PathBuf>,
    filtered_out: usize,
    devices: Vec<(String, Result<Device>)>,
    steps: Option<u64>,
    settings: Vec<(String, String)>,
    loads: Vec<(String, PathBuf)>,
    compare: bool,
    tolerance: Option<f64>,
}

/// The results of [`SceneTests::run`].
pub struct TestReport {
    pub(super) tests: Vec<Test>,
    pub(super) time: Duration,
}

/// The result of one scene on one device.
pub(super) struct Test {
    pub scene: String,
    pub device: String,
    pub verdict: Verdict,
    pub printed: String,
    pub time: Duration,
}

pub(super) enum Verdict {
    Passed,
    Failed(String),
    Skipped(String),
}

impl SceneTests {
    /// Collects these files, and the `.toml` files under these folders. It is an error if there are none.
    pub fn find(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<SceneTests> {
        let mut scenes = Vec::new();
        paths.into_iter().try_for_each(|path| find_scenes(path.as_ref(), &mut scenes))?;
        if scenes.is_empty() {
            return Err(Error::invalid(Diagnostic::error("no scenes were found").help("a scene is a `.toml` file")));
        }
        Ok(SceneTests {
            scenes,
            filtered_out: 0,
            devices: Vec::new(),
            steps: None,
            settings: Vec::new(),
            loads: Vec::new(),
            compare: false,
            tolerance: None,
        })
    }

    /// Keeps only the scenes whose path contains this text.
    pub fn filter(mut self, text: &str) -> SceneTests {
        let before = self.scenes.len();
        self.scenes.retain(|path| path.to_string_lossy().contains(text));
        self.filtered_out += before - self.scenes.len();
        self
    }

    /// Adds a device to run on, in deterministic mode. By default, the scenes run on [`Device::cpu`].
    pub fn on(mut self, device: Device) -> SceneTests {
        self.devices.push((device.name().to_string(), Ok(device.with_deterministic(true))));
        self
    }

    /// Adds a device that is unavailable, so that each scene is reported as skipped on it.
    pub fn skip_on(mut self, device: &str, reason: Error) -> SceneTests {
        self.devices.push((device.to_string(), Err(reason)));
        self
    }

    /// Replaces every scene's number of steps.
    pub fn steps(mut self, steps: u64) -> SceneTests {
        self.steps = Some(steps);
        self
    }

    /// Replaces a parameter in every scene that has it, as [`Scene::set`] does. At least one scene must have it.
    pub fn set(mut self, name: &str, value: &str) -> SceneTests {
        self.settings.push((name.to_string(), value.to_string()));
        self
    }

    /// Replaces an array in every scene that has it, as [`Scene::load_array`] does. At least one scene must have it.
    pub fn load_array(mut self, name: &str, path: impl AsRef<Path>) -> SceneTests {
        self.loads.push((name.to_string(), path.as_ref().into()));
        self
    }

    /// Also fails a scene whose final arrays differ from those on the first device.
    ///
    /// Floats may differ by `tolerance` times the array's largest magnitude. The default is 0 between the CPU devices,
    /// and 1e-4 with a GPU or `fast_math = true`.
    pub fn compare(mut self, tolerance: Option<f64>) -> SceneTests {
        (self.compare, self.tolerance) = (true, tolerance);
        self
    }

    /// Runs the tests, and passes the report's text to `show` piece by piece. A failed test is recorded in the report,
    /// not returned as an error.
    pub fn run(mut self, mut show: impl FnMut(&str)) -> Result<TestReport> {
        if self.devices.is_empty() {
            self = self.on(Device::cpu());
        }
        self.refuse_unknown_settings()?;
        let start = Instant::now();
        let count = self.scenes.len() * self.devices.len();
        show(&format!("\nrunning {count} test{}\n", if count == 1 { "" } else { "s" }));
        let mut tests = Vec::new();
        let mut failures = Vec::new();
        for path in &self.scenes {
            let scene = path.display().to_string();
            let mut reference = None;
            for (device_name, device) in &self.devices {
                let name = if self.devices.len() > 1 { format!("{scene} ({device_name})") } else { scene.clone() };
                show(&format!("test {name} ... "));
                let start = Instant::now();
                let mut printed = String::new();
                let verdict = match device {
                    Ok(device) => self.judge(path, device, &mut printed, &mut reference),
                    Err(reason) => Verdict::Skipped(reason.headline().to_string()),
                };
                match &verdict {
                    Verdict::Passed => show("ok\n"),
                    Verdict::Skipped(reason) => show(&format!("ignored, skipped: {reason}\n")),
                    Verdict::Failed(message) => {
                        show("FAILED\n");
                        failures.push((name, format!("{printed}{message}")));
                    }
                }
                let scene = scene.clone();
                let device = device_name.clone();
                tests.push(Test { scene, device, verdict, printed, time: start.elapsed() });
            }
        }
        let report = TestReport { tests, time: start.elapsed() };
        show(&report.ending(&failures, self.filtered_out * self.devices.len()));
        Ok(report)
    }

    fn refuse_unknown_settings(&self) -> Result<()> {
        let scenes = || self.scenes.iter().filter_map(|path| Scene::load(path).ok());
        for (name, file) in &self.loads {
            if !scenes().any(|scene| scene.declarations.has_array(name)) {
                scenes().try_for_each(|mut scene| scene.load_array(name, file))?;
            }
        }
        for (name, value) in &self.settings {
            if !scenes().any(|scene| scene.declarations.parameter_index(name).is_some()) {
                scenes().try_for_each(|mut scene| scene.set(name, value))?;
            }
        }
        Ok(())
    }

    /// Runs one scene. Under `compare`, the first simulation to finish is kept as the `reference`.
    fn judge(&self, path: &Path, device: &Device, printed: &mut String, reference: &mut Option<Simulation>) -> Verdict {
        let (expectation, file) = match SceneFile::read(path).and_then(|file| Ok((Expectation::of(&file)?, file))) {
            Ok(read) => read,
            Err(error) => return Verdict::Failed(error.to_string()),
        };
        let mut errors = Vec::new();
        let outcome = self.run_scene(file, device, printed, &mut errors);
        match &outcome {
            Err(error) if error.kind() == ErrorKind::Device && expectation.status != Some(3) => {
                return Verdict::Skipped(error.headline().to_string());
            }
            Err(error) => errors.push(error.clone()),
            Ok(_) => {}
        }
        if let Some(shortfall) = expectation.shortfall(&errors, printed, &path.display().to_string()) {
            return Verdict::Failed(shortfall);
        }
        match (outcome, &*reference) {
            (Ok((simulation, fast_math)), Some(reference)) => {
                let is_loose = fast_math || [reference.device().name(), device.name()].contains(&"gpu");
                let tolerance = self.tolerance.unwrap_or(if is_loose { LOOSE_TOLERANCE } else { 0.0 });
                return first_difference(reference, &simulation, tolerance).map_or(Verdict::Passed, Verdict::Failed);
            }
            (Ok((simulation, _)), None) if self.compare => *reference = Some(simulation),
            _ => {}
        }
        Verdict::Passed
    }

    /// Returns the finished simulation, and whether it used `fast_math`.
    fn run_scene(
        &self,
        file: SceneFile,
        device: &Device,
        printed: &mut String,
        failures: &mut Vec<Error>,
    ) -> Result<(Simulation, bool)> {
        let mut scene = Scene::read(file)?;
        scene.steps = self.steps.unwrap_or(scene.steps);
        for (name, value) in &self.settings {
            if scene.declarations.parameter_index(name).is_some() {
                scene.set(name, value)?;
            }
        }
        for (name, file) in &self.loads {
            if scene.declarations.has_array(name) {
                scene.load_array(name, file)?;
            }
        }
        let mut run = scene.start(device)?;
        let captured = Arc::new(Mutex::new(String::new()));
        let sink = captured.clone();
        run.simulation.on_print(move |text| sink.lock().unwrap_or_else(PoisonError::into_inner).push_str(text));
        let outcome = run.finish();
        *printed = std::mem::take(&mut captured.lock().unwrap_or_else(PoisonError::into_inner));
        failures.extend(run.results.into_iter().filter_map(|result| result.failure));
        outcome.map(|()| (run.simulation, scene.fast_math))
    }
}

fn first_difference(reference: &Simulation, other: &Simulation, tolerance: f64) -> Option<String> {
    let here = other.device().name();
    let there = reference.device().name();
    reference.arrays().zip(other.arrays()).find_map(|((entity, name, expected), (_, _, found))| {
        let expected = &expected.0;
        let found = &found.0;
        if expected.shape() != found.shape() {
            let found = found.shape();
            let expected = expected.shape();
            return Some(format!("`{entity}.{name}` has shape {found:?} on {here}, and {expected:?} on {there}"));
        }
        let abs = tolerance * expected.largest_float();
        let difference = found.compare(expected, Tolerance { abs, rel: 0.0, nan_is_equal: true })?;
        let index = unravel(difference.first, found.shape());
        let count = difference.count;
        let found = found.element_text(difference.first);
        let expected = expected.element_text(difference.first);
        Some(format!(
            "`{entity}.{name}` differs in {count} of its elements, first at index {index:?}: \
             {found} on {here}, and {expected} on {there}"
        ))
    })
}

impl TestReport {
    /// How many tests passed.
    pub fn passed(&self) -> usize {
        self.tests.iter().filter(|test| matches!(test.verdict, Verdict::Passed)).count()
    }

    /// How many tests failed.
    pub fn failed(&self) -> usize {
        self.tests.iter().filter(|test| matches!(test.verdict, Verdict::Failed(_))).count()
    }

    /// How many tests were skipped, because their device is absent or cannot run them.
    pub fn skipped(&self) -> usize {
        self.tests.len() - self.passed() - self.failed()
    }

    /// An error that names the failed scenes, if there are any.
    pub fn into_result(self) -> Result<()> {
        if self.failed() == 0 {
            return Ok(());
        }
        let error = Diagnostic::error(format!("{} of {} scene tests failed", self.failed(), self.tests.len()));
        let failed = self.tests.iter().filter(|test| matches!(test.verdict, Verdict::Failed(_)));
        let error = failed.fold(error, |error, test| error.note(format!("{} on {}", test.scene, test.device)));
        Err(Error::new(ErrorKind::Fault, error))
    }

    fn ending(&self, failures: &[(String, String)], filtered_out: usize) -> String {
        let mut text = String::new();
        if !failures.is_empty() {
            text.push_str("\nfailures:\n");
            failures.iter().for_each(|(name, output)| _ = write!(text, "\n---- {name} stdout ----\n{output}\n"));
            text.push_str("\nfailures:\n");
            failures.iter().for_each(|(name, _)| _ = writeln!(text, "    {name}"));
        }
        let passed = self.passed();
        let failed = self.failed();
        let skipped = self.skipped();
        let seconds = self.time.as_secs_f64();
        format!(
            "{text}\ntest result: {}. {passed} passed; {failed} failed; {skipped} ignored; 0 measured; \
             {filtered_out} filtered out; finished in {seconds:.2}s\n\n",
            if failed == 0 { "ok" } else { "FAILED" }
        )
    }
}
