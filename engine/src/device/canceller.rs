//! The handle with which another thread ends a run.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// The requests, from the mildest.
pub(super) const NONE: u8 = 0;
const BETWEEN_STEPS: u8 = 1;
pub(super) const NOW: u8 = 2;

/// Ends, from any thread, what runs on the devices that [have it](crate::Device::with_canceller). Each call that it
/// ends gives an error of the kind [`Cancelled`](crate::ErrorKind::Cancelled). A request stands until
/// [`Canceller::reset`], and clones share it.
///
/// A launch that has begun always runs to its end, and so does compiling.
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
    /// One with no request.
    pub fn new() -> Canceller {
        Canceller::default()
    }

    /// One that calls `poll` each time a run is about to look for a request, on the thread that looks. So a program can
    /// cancel without a second thread, at a deadline or on a signal. That may be at each iteration of a loop, so keep it cheap.
    pub fn polling(poll: impl Fn(&Canceller) + Send + Sync + 'static) -> Canceller {
        Canceller { request: Arc::default(), poll: Some(Poll(Arc::new(poll))) }
    }

    /// Ends a run between two steps, in about a tenth of a second if steps are shorter than that. It can go on after a
    /// reset, as if it had not been ended. An [`Objective`](crate::Objective) keeps no state, and so ends at once.
    pub fn cancel(&self) {
        self.request.fetch_max(BETWEEN_STEPS, Relaxed);
    }

    /// Also ends a run at its next loop iteration or condition, within a step, a procedure or a solve. That leaves what a
    /// fault does: the arrays that were being written hold unspecified values, and a simulation refuses to go on.
    pub fn cancel_now(&self) {
        self.request.store(NOW, Relaxed);
    }

    /// Withdraws the request.
    pub fn reset(&self) {
        self.request.store(NONE, Relaxed);
    }

    /// Whether either request stands.
    pub fn is_cancelled(&self) -> bool {
        self.request.load(Relaxed) != NONE
    }

    /// The request that stands, after any poll.
    #[inline]
    pub(super) fn look(&self) -> u8 {
        if let Some(Poll(poll)) = &self.poll {
            poll(self);
        }
        self.request.load(Relaxed)
    }
}
