//! The state that the window and the threads of a session share.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use weft::{CheckResult, Error, Frame, Orbit, Pixels, Preview, Result, Run};

use super::parameter::Parameter;

/// The log keeps this many of the latest lines, and this many characters of each.
const LOG_LINES: usize = 200;
const LOG_WIDTH: usize = 400;

/// What the user has chosen.
#[derive(Clone, Default)]
pub struct Controls {
    pub is_paused: bool,
    /// The most steps per second. `None` means [`Progress::usual_speed`].
    pub speed: Option<f64>,
    /// Whether the run continues past the scene's `steps`.
    pub is_endless: bool,
    /// The parameters whose sliders have been moved, by name.
    pub settings: BTreeMap<String, Parameter>,
    /// Expressions to show beside the scene's own figures.
    pub shown: Vec<String>,
}

/// What there is to show.
#[derive(Clone, Default)]
pub struct Status {
    /// `None` until a scene has loaded.
    pub progress: Option<Progress>,
    pub figures: Vec<Figure>,
    /// Why the latest edit could not be loaded. The previous run continues.
    pub mistake: Option<Error>,
    /// What the latest edit did to the run.
    pub notice: Option<String>,
    /// What the scene has printed, and its warnings.
    pub log: VecDeque<String>,
    /// When a new run was requested. It is cleared once `progress` shows that run.
    pub loading_since: Option<Instant>,
    /// When the current steps started.
    pub stepping_since: Option<Instant>,
}

/// The state of a run between two steps.
#[derive(Clone)]
pub struct Progress {
    pub step: u64,
    /// The scene's `steps`.
    pub total: u64,
    pub time: Option<f64>,
    /// A recent measurement.
    pub steps_per_second: Option<f64>,
    pub end: Option<End>,
    pub parameters: Vec<Parameter>,
    pub checks: Vec<CheckResult>,
    /// Each array's full name, and its type and shape.
    pub arrays: Vec<(String, String)>,
}

impl Progress {
    /// Most scenes would be over before they had been seen, so a run is stretched to a few seconds.
    pub fn usual_speed(&self) -> f64 {
        const SECONDS: f64 = 5.0;
        const SLOWEST: f64 = 30.0;
        (self.total as f64 / SECONDS).max(SLOWEST)
    }
}

#[derive(Clone)]
pub enum End {
    Finished,
    Fault(Error),
}

/// A picture or a plot.
#[derive(Clone)]
pub struct Figure {
    pub name: String,
    pub kind: FigureKind,
    /// `None` until it has been drawn in a viewport.
    pub pixels: Option<Result<Arc<Pixels>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FigureKind {
    Plot,
    Flat,
    Solid,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Viewport {
    /// In pixels.
    pub size: [usize; 2],
    pub orbit: Orbit,
}

pub enum Event<'a> {
    /// The status or the controls may have changed.
    Changed,
    Printed(&'a str),
    /// A warning, an error in the scene, a fault or a failed check.
    Message(&'a str),
}

/// What the loader is asked to do, besides building a run with the current controls.
#[derive(Clone, Copy, Default)]
pub struct Request {
    pub rereads: bool,
    pub resets: bool,
}

/// A run whose setup is done.
pub struct Loaded {
    pub run: Run,
    pub preview: Preview,
    /// The expressions that cannot be shown.
    pub refused: Vec<(String, Error)>,
    /// Each parameter's text in the scene.
    pub texts: BTreeMap<String, String>,
    /// The digest of each array at the start of the run.
    pub start: BTreeMap<String, [u8; 32]>,
    pub printed_by_setup: String,
    pub total: u64,
    pub resets: bool,
}

pub type Frames = Vec<(String, Result<Frame>)>;

#[derive(Default)]
pub struct State {
    pub controls: Controls,
    pub status: Status,
    pub is_closed: bool,
    /// For the loader.
    pub request: Option<Request>,
    pub is_building: bool,
    /// For the stepper.
    pub loaded: Option<Loaded>,
    pub single_steps: u64,
    /// For the painter.
    pub frames: Option<Frames>,
    pub viewports: Vec<(String, Viewport)>,
    pub is_painting: bool,
    /// When the painter's pause after the latest frames ends.
    pub painter_rested_at: Option<Instant>,
}

impl State {
    /// Requests that arrive while the loader is busy are merged.
    pub fn request(&mut self, request: Request) {
        let pending = self.request.get_or_insert_default();
        pending.rereads |= request.rereads;
        pending.resets |= request.resets;
        self.status.loading_since.get_or_insert_with(Instant::now);
    }

    /// Whether a new run has been asked for, and has not reached the stepper yet.
    pub fn awaits_run(&self) -> bool {
        self.request.is_some() || self.is_building || self.loaded.is_some()
    }
}

pub struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    listener: Box<dyn Fn(Event) + Send + Sync>,
}

impl Shared {
    pub fn new(controls: Controls, listener: Box<dyn Fn(Event) + Send + Sync>) -> Shared {
        Shared { state: Mutex::new(State { controls, ..State::default() }), changed: Condvar::new(), listener }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, and notifies the threads and the listener.
    pub fn update<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        (self.listener)(Event::Changed);
        result
    }

    /// Waits for a job. Calls `find` after each change, and after any timeout that it returns. Returns `None` once the
    /// session is closed.
    pub fn next_job<J>(&self, mut find: impl FnMut(&mut State) -> ControlFlow<J, Option<Duration>>) -> Option<J> {
        let mut state = self.lock();
        while !state.is_closed {
            state = match find(&mut state) {
                ControlFlow::Break(job) => return Some(job),
                ControlFlow::Continue(None) => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
                ControlFlow::Continue(Some(time)) => {
                    self.changed.wait_timeout(state, time).unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
        None
    }

    pub fn print(&self, text: &str) {
        (self.listener)(Event::Printed(text));
        self.log(text);
    }

    pub fn warn(&self, warning: &str) {
        self.report(warning);
        self.log(warning);
    }

    /// Sends a message to the listener but not to the log, because the status shows it separately.
    pub fn report(&self, message: impl std::fmt::Display) {
        (self.listener)(Event::Message(&message.to_string()));
    }

    fn log(&self, text: &str) {
        let log = &mut self.lock().status.log;
        for line in text.lines() {
            if log.len() == LOG_LINES {
                log.pop_front();
            }
            log.push_back(line.chars().take(LOG_WIDTH).collect());
        }
    }
}
