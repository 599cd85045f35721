//! A scene that is being viewed and controlled interactively, independent of any window.
//!
//! Three threads share one [`State`]: one builds runs, one steps, and one draws. None holds the lock while it works, so a slow
//! one holds up neither the others nor the window.

mod loader;
mod pace;
mod painter;
mod parameter;
mod state;
mod stepper;

use std::sync::Arc;

use weft::Literal;

pub use self::loader::Origin;
pub use self::parameter::Parameter;
pub use self::state::{Controls, End, Event, Figure, FigureKind, Progress, Status, Viewport};
use self::state::{Request, Shared};

/// Dropping it lets each thread end after its current job, and does not wait for them.
pub struct Session(Arc<Shared>);

impl Session {
    /// Nothing is read until [`Session::reload`].
    pub fn new(
        origin: impl Origin,
        controls: Controls,
        listener: impl Fn(Event) + Send + Sync + 'static,
    ) -> std::io::Result<Session> {
        let session = Session(Arc::new(Shared::new(controls, Box::new(listener))));
        session.spawn("weft loader", move |shared| loader::serve(origin, shared))?;
        session.spawn("weft stepper", |shared| stepper::serve(shared))?;
        session.spawn("weft painter", |shared| painter::serve(shared))?;
        Ok(session)
    }

    pub fn status(&self) -> Status {
        self.0.lock().status.clone()
    }

    pub fn controls(&self) -> Controls {
        self.0.lock().controls.clone()
    }

    /// Reads the files again, and keeps the simulation's state if it still fits.
    pub fn reload(&self) {
        self.0.update(|state| state.request(Request { rereads: true, resets: false }));
    }

    /// Goes back to the start, with the parameters as they are set.
    pub fn reset(&self) {
        self.0.update(|state| state.request(Request { rereads: false, resets: true }));
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.0.update(|state| state.controls.is_paused = is_paused);
    }

    /// Pauses, and takes one more step.
    pub fn step(&self) {
        self.0.update(|state| {
            state.controls.is_paused = true;
            state.single_steps += 1;
        });
    }

    pub fn set_speed(&self, steps_per_second: f64) {
        self.0.update(|state| state.controls.speed = Some(steps_per_second));
    }

    pub fn set_endless(&self, is_endless: bool) {
        self.edit(|controls| controls.is_endless = is_endless);
    }

    /// Sets a parameter to a value of its current form or, with `None`, back to the scene's own value.
    pub fn set(&self, parameter: &Parameter, value: Option<Literal>) {
        self.edit(|controls| match value {
            Some(value) => _ = controls.settings.insert(parameter.name.clone(), parameter.with_value(value)),
            None => _ = controls.settings.remove(&parameter.name),
        });
    }

    /// Adds the figure of an expression, or takes it away.
    pub fn set_shown(&self, expression: &str, is_shown: bool) {
        self.edit(|controls| {
            controls.shown.retain(|other| other != expression);
            controls.shown.extend(is_shown.then(|| expression.to_string()));
        });
    }

    /// Says which figures are to be drawn, by their names, and how.
    pub fn set_viewports(&self, viewports: Vec<(String, Viewport)>) {
        if self.0.lock().viewports != viewports {
            self.0.update(|state| state.viewports = viewports);
        }
    }

    /// Makes a change that needs a new run, which continues from the current one.
    fn edit(&self, change: impl FnOnce(&mut Controls)) {
        self.0.update(|state| {
            change(&mut state.controls);
            state.request(Request::default());
        });
    }

    fn spawn(&self, name: &str, serve: impl FnOnce(&Arc<Shared>) + Send + 'static) -> std::io::Result<()> {
        // As much as the main thread has, where `weft run` does the same work.
        const STACK_BYTES: usize = 8 << 20;
        let shared = self.0.clone();
        std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(move || serve(&shared)).map(drop)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.0.update(|state| state.is_closed = true);
    }
}
