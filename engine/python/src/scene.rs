//! Scenes: building, running, sweeping and differentiating them.

use std::path::PathBuf;

use pyo3::prelude::*;
use weft::{AnyArray, Optimiser, Sweep};

use crate::command;
use crate::device::Device;
use crate::error::Result;
use crate::memory::to_python;
use crate::process::{ForkSafe, detach};
use crate::session::{Session, Stop};
use crate::simulation::Simulation;

#[pyclass(frozen, module = "weft_engine._native")]
pub struct Scene(pub weft::Scene);

impl Scene {
    /// Gives `work` a copy that warns through the session, and the device to run it on.
    pub fn in_session<T: Send>(
        &self,
        py: Python<'_>,
        session: &Session,
        device: &Device,
        work: impl FnOnce(weft::Scene, weft::Device) -> Result<T> + Send,
    ) -> Result<T> {
        let device = session.device(device.engine()?);
        session.run(py, Stop::AtOnce, || {
            let mut scene = self.0.clone();
            scene.on_warning(session.warner());
            work(scene, device)
        })
    }
}

#[pymethods]
impl Scene {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Result<Scene> {
        detach(py, || Ok(Scene(weft::Scene::load(path)?)))
    }

    #[staticmethod]
    fn parse(py: Python<'_>, path: PathBuf, text: &str) -> Result<Scene> {
        detach(py, || Ok(Scene(weft::Scene::parse(path, text)?)))
    }

    fn with_settings(&self, py: Python<'_>, settings: Vec<(String, String)>) -> Result<Scene> {
        detach(py, || {
            let mut scene = self.0.clone();
            settings.iter().try_for_each(|(name, value)| scene.set(name, value))?;
            Ok(Scene(scene))
        })
    }

    fn with_steps(&self, steps: u64) -> Scene {
        let mut scene = self.0.clone();
        scene.set_steps(steps);
        Scene(scene)
    }

    #[getter]
    fn steps(&self) -> u64 {
        self.0.steps()
    }

    fn build(&self, py: Python<'_>, device: &Device) -> Result<Simulation> {
        let session = Session::new();
        let mut engine =
            self.in_session(py, &session, device, |scene, device| Ok(ForkSafe::new(scene.build(&device)?)))?;
        engine.on_print(session.printer());
        Ok(Simulation::new(session, engine))
    }

    /// Gives the report as JSON, and the message of each check that failed.
    fn run(&self, py: Python<'_>, device: &Device, out: Option<PathBuf>) -> Result<(String, Vec<String>)> {
        let session = Session::new();
        self.in_session(py, &session, device, |scene, device| {
            let mut run = ForkSafe::new(scene.start(&device)?);
            run.simulation_mut().on_print(session.printer());
            out.map_or(Ok(()), |folder| run.write_outputs(folder))?;
            run.finish()?;
            let failures = run.checks().iter().filter_map(|check| Some(check.failure.as_ref()?.to_string()));
            Ok((command::run::report(&run).to_string(), failures.collect()))
        })
    }

    /// Gives the same.
    fn sweep(
        &self,
        py: Python<'_>,
        device: &Device,
        axes: Vec<(String, String)>,
        columns: Vec<(String, String)>,
    ) -> Result<(String, Vec<String>)> {
        let session = Session::new();
        self.in_session(py, &session, device, |scene, device| {
            let mut sweep = Sweep::new(&scene);
            axes.iter().try_for_each(|(name, values)| sweep.vary(name, values))?;
            columns.iter().for_each(|(name, expression)| sweep.column(name, expression));
            let report = sweep.run_some(&device, 0..sweep.copies(), session.printer(), |_| ())?;
            let failures = report.copies.iter().flat_map(|copy| copy.failures.iter().flatten().cloned());
            Ok((command::batch::to_json(&report, &device).to_string(), failures.collect()))
        })
    }

    fn gradient<'py>(
        &self,
        py: Python<'py>,
        device: &Device,
        of: &str,
        wrt: Vec<String>,
        memory: Option<usize>,
    ) -> Result<(f64, Vec<Bound<'py, PyAny>>)> {
        let gradient = self.with_objective(py, device, (of, &wrt), memory, |objective| objective.gradient())?;
        Ok((gradient.value, each_to_python(py, gradient.derivatives)?))
    }

    fn fit<'py>(
        &self,
        py: Python<'py>,
        device: &Device,
        of: &str,
        wrt: Vec<String>,
        memory: Option<usize>,
        iterations: u64,
    ) -> Result<(f64, Vec<Bound<'py, PyAny>>)> {
        let fit = |objective: &mut weft::Objective| objective.fit(Optimiser::default(), iterations, |_, _| ());
        let fitted = self.with_objective(py, device, (of, &wrt), memory, fit)?;
        Ok((fitted.value, each_to_python(py, fitted.inputs)?))
    }
}

impl Scene {
    fn with_objective<T: Send>(
        &self,
        py: Python<'_>,
        device: &Device,
        (of, wrt): (&str, &[String]),
        memory: Option<usize>,
        work: impl FnOnce(&mut weft::Objective) -> weft::Result<T> + Send,
    ) -> Result<T> {
        self.in_session(py, &Session::new(), device, |scene, device| {
            let mut objective = ForkSafe::new(scene.objective(&device.without_sanitizer(), of, wrt)?);
            memory.inspect(|&bytes| objective.set_memory_budget(bytes));
            Ok(work(&mut objective)?)
        })
    }
}

fn each_to_python(py: Python<'_>, named: Vec<(String, AnyArray)>) -> Result<Vec<Bound<'_, PyAny>>> {
    named.into_iter().map(|(_, array)| to_python(py, array)).collect()
}
