//! The thread that builds a new run after each edit, while the previous run continues.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use weft::{Error, Preview, Result, Run, Scene};

use super::state::{Controls, Loaded, Request, Shared};

/// Where a session's runs come from.
pub trait Origin: Send + 'static {
    /// Reads the scene's files as they are now.
    fn read(&mut self) -> Result<Scene>;

    fn start(&mut self, scene: &Scene) -> Result<Run>;
}

struct Loader<'a, O> {
    origin: O,
    shared: &'a Arc<Shared>,
    /// The scene as it was last read without an error.
    latest: Option<Scene>,
    /// The error from the last attempt to read the files, if it failed.
    unreadable: Option<Error>,
    /// The scene of the latest run.
    running: Option<Scene>,
    /// The warnings already shown. Each move of a slider would otherwise repeat them.
    warned: Arc<Mutex<HashSet<String>>>,
}

pub fn serve(origin: impl Origin, shared: &Arc<Shared>) {
    let mut loader = Loader { origin, shared, latest: None, unreadable: None, running: None, warned: Arc::default() };
    while let Some(request) = shared.next_job(|state| {
        state.is_building = state.request.is_some();
        state.request.take().map_or(ControlFlow::Continue(None), ControlFlow::Break)
    }) {
        loader.load(request);
    }
}

impl<O: Origin> Loader<'_, O> {
    fn load(&mut self, request: Request) {
        if request.rereads {
            self.read();
        }
        let controls = self.shared.lock().controls.clone();
        let attempt = self.build_latest(&controls);
        let mistake = attempt.as_ref().err().cloned();
        // Sliders and resets still work while the files have an error.
        let fallback = self.running.clone().filter(|_| mistake.is_some() && (request.resets || !request.rereads));
        let loaded = attempt.ok().or_else(|| self.build(fallback?, &controls).ok());

        let shown = self.shared.lock().status.mistake.as_ref().map(Error::to_string);
        if let Some(mistake) = mistake.as_ref().filter(|mistake| Some(mistake.to_string()) != shown) {
            self.shared.report(mistake);
        }
        let _superseded = self.shared.update(|state| {
            state.status.mistake = mistake;
            state.is_building = false;
            let resets = request.resets || state.loaded.as_ref().is_some_and(|waiting| waiting.resets);
            let superseded = loaded.and_then(|loaded| state.loaded.replace(Loaded { resets, ..loaded }));
            state.status.loading_since = state.awaits_run().then(Instant::now);
            superseded
        });
    }

    fn read(&mut self) {
        self.warned.lock().unwrap_or_else(PoisonError::into_inner).clear();
        let scene = self.origin.read();
        self.unreadable = scene.as_ref().err().cloned();
        let Ok(scene) = scene else { return };
        // An edit of a parameter in the file is newer than the move of its slider.
        if let Some(earlier) = &self.latest {
            let is_unedited = |name: &str| scene.parameter_text(name) == earlier.parameter_text(name);
            self.shared.lock().controls.settings.retain(|name, _| is_unedited(name));
        }
        self.latest = Some(scene);
    }

    fn build_latest(&mut self, controls: &Controls) -> Result<Loaded> {
        let scene = match (&self.unreadable, &self.latest) {
            (Some(error), _) => return Err(error.clone()),
            (None, Some(scene)) => scene.clone(),
            (None, None) => self.origin.read()?,
        };
        let loaded = self.build(scene.clone(), controls)?;
        self.running = Some(scene);
        Ok(loaded)
    }

    fn build(&mut self, mut scene: Scene, controls: &Controls) -> Result<Loaded> {
        let total = scene.steps();
        if controls.is_endless {
            scene.set_steps(u64::MAX);
        }
        controls.settings.iter().try_for_each(|(name, parameter)| scene.set(name, &parameter.setting()))?;
        let shared = Arc::downgrade(self.shared);
        let warned = self.warned.clone();
        scene.on_warning(move |warning| {
            if warned.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.to_string()) {
                shared.upgrade().inspect(|shared| shared.warn(warning));
            }
        });
        let mut run = self.origin.start(&scene)?;
        let mut preview = Preview::new(run.simulation_mut(), scene.outputs())?;
        let show = |expression: &String| {
            preview.show(run.simulation_mut(), expression).err().map(|error| (expression.clone(), error))
        };
        let refused = controls.shown.iter().filter_map(show).collect();
        let printed_by_setup = self.set_up(&mut run)?;
        let text = |name: &str| Some((name.to_string(), scene.parameter_text(name)?.to_string()));
        let texts = run.simulation().parameters().filter_map(|(name, _)| text(name)).collect();
        Ok(Loaded { start: digests(&run)?, run, preview, refused, texts, printed_by_setup, total, resets: false })
    }

    /// Runs the setup, and returns what it prints instead of showing it: a run that continues has shown it already.
    fn set_up(&self, run: &mut Run) -> Result<String> {
        let (sender, texts) = std::sync::mpsc::channel();
        run.simulation_mut().on_print(move |text| drop(sender.send(text.to_string())));
        let outcome = run.advance(0);
        let printed: String = texts.try_iter().collect();
        let shared = Arc::downgrade(self.shared);
        run.simulation_mut().on_print(move |text| _ = shared.upgrade().inspect(|shared| shared.print(text)));
        outcome.inspect_err(|_| self.shared.print(&printed))?;
        Ok(printed)
    }
}

fn digests(run: &Run) -> Result<BTreeMap<String, [u8; 32]>> {
    run.simulation().arrays().map(|(entity, name, array)| Ok((format!("{entity}.{name}"), array.digest()?))).collect()
}
