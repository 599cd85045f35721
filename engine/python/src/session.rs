//! A long call: it releases the GIL, and takes it again now and then to print, to warn and to answer signals.

use std::cell::RefCell;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use weft::Canceller;

use crate::error::Result;
use crate::process::{self, lock};

/// Taking the GIL from a busy thread costs 5 ms.
const ATTENTION_INTERVAL: Duration = Duration::from_millis(50);
/// Polls that are closer than this do not each read the clock.
const RAPID_POLLS: Duration = Duration::from_micros(1);
const MOST_POLLS_SKIPPED: u32 = 31;

thread_local! {
    /// That of the call which this thread is running. It is taken out while Python code runs, which may start another.
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

/// Where an exception such as `KeyboardInterrupt` ends a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// So that a simulation can go on. A second signal ends it at once.
    BetweenSteps,
    AtOnce,
}

/// Connects one of the engine's objects to Python, for one call at a time.
pub struct Session {
    mailbox: Mailbox,
    canceller: Canceller,
}

/// What the engine has said and Python has not yet heard. The engine holds locks while it speaks, and may do so on any thread.
#[derive(Clone, Default)]
struct Mailbox(Arc<Mutex<Vec<Message>>>);

enum Message {
    Printed(String),
    Warning(String),
}

struct Watch {
    mailbox: Mailbox,
    stop: Stop,
    /// What will be raised in place of the call's own outcome.
    exception: Option<PyErr>,
    pace: Pace,
}

#[derive(Default)]
struct Pace {
    polls_skipped: u32,
    polls_to_skip: u32,
    /// When the clock was last read, and when Python last had its turn.
    times: Option<[Instant; 2]>,
}

impl Session {
    pub fn new() -> Session {
        Session { mailbox: Mailbox::default(), canceller: Canceller::polling(poll) }
    }

    /// The same device, for what this session will run.
    pub fn device(&self, device: &weft::Device) -> weft::Device {
        device.clone().with_canceller(&self.canceller)
    }

    /// For an `on_print`.
    pub fn printer(&self) -> impl FnMut(&str) + Send + use<> {
        let mailbox = self.mailbox.clone();
        move |text| {
            let mut messages = lock(&mailbox.0);
            match messages.last_mut() {
                Some(Message::Printed(earlier)) => earlier.push_str(text),
                _ => messages.push(Message::Printed(text.to_owned())),
            }
        }
    }

    /// For an `on_warning`.
    pub fn warner(&self) -> impl FnMut(&str) + Send + use<> {
        let mailbox = self.mailbox.clone();
        move |text| lock(&mailbox.0).push(Message::Warning(text.to_owned()))
    }

    pub fn run<T: Send>(&self, py: Python<'_>, stop: Stop, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        process::check_usable()?;
        self.canceller.reset();
        WATCH.set(Some(Watch { mailbox: self.mailbox.clone(), stop, exception: None, pace: Pace::default() }));
        let outcome = process::detach(py, work);
        let exception = WATCH.take().and_then(|watch| watch.exception);
        let delivered = self.mailbox.deliver(py);
        exception.map_or(Ok(()), Err)?;
        let value = outcome?;
        delivered?;
        Ok(value)
    }
}

impl Mailbox {
    fn deliver(&self, py: Python<'_>) -> PyResult<()> {
        let messages = std::mem::take(&mut *lock(&self.0));
        for message in messages {
            let (function, text) = match message {
                Message::Printed(text) => ("write", text),
                Message::Warning(text) => ("warn", text),
            };
            py.import("weft_engine._errors")?.call_method1(function, (text,))?;
        }
        Ok(())
    }
}

/// For a warning about a device. Outside any call, as in the `weft` command, it goes to standard error.
pub fn warn_in_this_call(warning: &str) {
    WATCH.with_borrow(|watch| match watch {
        Some(watch) => lock(&watch.mailbox.0).push(Message::Warning(warning.to_owned())),
        None => drop(writeln!(std::io::stderr(), "{warning}")),
    });
}

/// The engine calls this wherever it could stop. On its own threads it does nothing.
fn poll(canceller: &Canceller) {
    let Some(mut watch) = WATCH.with_borrow_mut(|watch| watch.take_if(|watch| watch.pace.is_due())) else { return };
    if Python::try_attach(|py| watch.attend(py, canceller)).is_none() {
        canceller.cancel_now();
    }
    WATCH.set(Some(watch));
}

impl Watch {
    fn attend(&mut self, py: Python<'_>, canceller: &Canceller) {
        let signalled = py.check_signals();
        let is_repeated = signalled.is_err() && self.exception.is_some();
        let delivered = self.mailbox.deliver(py);
        let usable = process::check_usable().map_err(PyErr::from);
        let is_urgent = self.stop == Stop::AtOnce || is_repeated || usable.is_err();
        if let Err(exception) = signalled.and(delivered).and(usable) {
            self.exception.get_or_insert(exception);
            if is_urgent { canceller.cancel_now() } else { canceller.cancel() }
        }
    }
}

impl Pace {
    fn is_due(&mut self) -> bool {
        if self.polls_skipped < self.polls_to_skip {
            self.polls_skipped += 1;
            return false;
        }
        let now = Instant::now();
        let [read, attended] = self.times.unwrap_or([now; 2]);
        let is_rapid = self.times.is_some() && now - read < RAPID_POLLS * (self.polls_skipped + 1);
        self.polls_to_skip = if is_rapid { (self.polls_to_skip + 1).min(MOST_POLLS_SKIPPED) } else { 0 };
        self.polls_skipped = 0;
        let is_due = now - attended >= ATTENTION_INTERVAL;
        self.times = Some([now, if is_due { now } else { attended }]);
        is_due
    }
}
