//! The handle with which another thread cancels a run.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// The kinds of request, weakest first.
pub(super) const NONE: u8 = 0;
const BETWEEN_STEPS: u8 = 1;
pub(super) const NOW: u8 = 2;

/// Cancels, from any thread, what runs on the devices that it is [attached to](crate::Device::with_canceller). Each
/// cancelled call returns an error of the kind [`Cancelled`](crate::ErrorKind::Cancelled). A request stays in force
/// until [`Canceller::reset`], and clones share it.
///
/// A launch that has begun always runs to completion, and so does compilation.
///
/// ```
/// use weft::{Canceller, Device, ErrorKind, Kernels, Op, Simulation, Stage};
///
/// let canceller = Canceller::new();
/// let mut clock = Simulation::new(&Device::cpu().with_canceller(&canceller), &Kernels::from_sources([])?);
/// clock.set("t", 0.0)?;
/// clock.add(Stage::Step, Op::set("t", "t + 1.0"));
///
/// std::thread::spawn(move || canceller.cancel());
/// assert_eq!(clock.step(u64::MAX).unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Canceller {
    request: Arc<AtomicU8>,
    poll: Option<Poll>,
}

#[derive(Clone)]
struct Poll(Arc<dyn Fn(&Canceller) + Send + Sync>);

impl fmt::Debug for Poll {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Canceller {
    /// A canceller with no request.
    pub fn new() -> Canceller {
        Canceller::default()
    }

    /// A canceller that calls `poll` each time a run is about to check for a request, on the thread that checks. This
    /// lets a program cancel without a second thread, at a deadline or on a signal. It may be called at each iteration
    /// of a loop, so keep it cheap.
    pub fn polling(poll: impl Fn(&Canceller) + Send + Sync + 'static) -> Canceller {
        Canceller { request: Arc::default(), poll: Some(Poll(Arc::new(poll))) }
    }

    /// Stops a run between two steps, within about a tenth of a second if steps are shorter than that. After a reset
    /// the run can continue as if it had not been stopped. An [`Objective`](crate::Objective) keeps no state, and so
    /// stops at once.
    pub fn cancel(&self) {
        self.request.fetch_max(BETWEEN_STEPS, Relaxed);
    }

    /// Like [`Canceller::cancel`], but also stops a run at its next loop iteration or condition, inside a step, a
    /// procedure or a solve. That has the same effect as a fault: the arrays that were being written hold unspecified
    /// values, and a simulation refuses to continue.
    pub fn cancel_now(&self) {
        self.request.store(NOW, Relaxed);
    }

    /// Withdraws the request.
    pub fn reset(&self) {
        self.request.store(NONE, Relaxed);
    }

    /// Whether a request of either kind is in force.
    pub fn is_cancelled(&self) -> bool {
        self.request.load(Relaxed) != NONE
    }

    /// Calls the poll function, if there is one, and returns the current request.
    #[inline]
    pub(super) fn look(&self) -> u8 {
        if let Some(Poll(poll)) = &self.poll {
            poll(self);
        }
        self.request.load(Relaxed)
    }
}
