//! Ending a run from another thread.
//!
//! Steps run many to a call, blocked in time or far ahead of a GPU, so the host may never stand between two of them. A
//! device that can be cancelled therefore takes its steps in chunks, and asks between those.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use weft_kernels::Diagnostic;

use super::Device;
use crate::error::{Error, ErrorKind, Result};

/// The requests, from the mildest.
const NONE: u8 = 0;
const BETWEEN_STEPS: u8 = 1;
const NOW: u8 = 2;

const CHUNK_TIME: Duration = Duration::from_millis(100);
/// One chunk says little about the next, if entries run only on some steps.
const MOST_GROWTH: f64 = 8.0;

/// Ends, from any thread, what runs on the devices that [have it](Device::with_canceller). Each call that it ends gives
/// an error of the kind [`ErrorKind::Cancelled`]. A request stands until [`Canceller::reset`], and clones share it.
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
    fn look(&self) -> u8 {
        if let Some(Poll(poll)) = &self.poll {
            poll(self);
        }
        self.request.load(Relaxed)
    }
}

impl Device {
    /// The same device, on which `canceller` ends runs. Of several shards, all must have one or none, and a request to
    /// any ends them all.
    pub fn with_canceller(self, canceller: &Canceller) -> Device {
        Device { canceller: Some(canceller.clone()), ..self }
    }

    pub(crate) fn with_canceller_of(self, other: &Device) -> Device {
        Device { canceller: other.canceller.clone(), ..self }
    }

    #[inline]
    pub(crate) fn is_cancelled_now(&self) -> bool {
        self.canceller.as_ref().is_some_and(|canceller| canceller.look() == NOW)
    }

    /// For work that has no state to keep, and so ends at either request.
    pub(crate) fn refuse_if_cancelled(&self) -> Result<()> {
        if self.canceller.as_ref().is_some_and(|canceller| canceller.look() != NONE) {
            Err(cancelled())
        } else {
            Ok(())
        }
    }
}

/// The chunks of one call's steps. There is only one if nothing can cancel them.
pub(crate) struct Chunks {
    /// There is none after the last chunk.
    left: Option<u64>,
    /// The length of the latest, and when it began.
    latest: Option<(u64, Instant)>,
}

impl Chunks {
    pub fn new(steps: u64) -> Chunks {
        Chunks { left: Some(steps), latest: None }
    }

    /// The number of steps to take next, if any are left.
    pub fn next_on(&mut self, device: &Device) -> Result<Option<u64>> {
        const CANCELLED: u64 = u64::MAX;
        let (Some(canceller), Some(left @ 1..)) = (&device.canceller, self.left) else {
            return Ok(self.left.take());
        };
        let nanoseconds = self.latest.map_or(0, |(_, start)| start.elapsed().as_nanos() as u64);
        // Shards must take the same chunks, and end after the same one.
        let slowest = device.largest_among_shards(if canceller.look() != NONE { CANCELLED } else { nanoseconds })?;
        if slowest == CANCELLED {
            return Err(cancelled());
        }
        let growth = CHUNK_TIME.div_duration_f64(Duration::from_nanos(slowest)).min(MOST_GROWTH);
        let steps = self.latest.map_or(1, |(steps, _)| (steps as f64 * growth) as u64).clamp(1, left);
        self.left = Some(left - steps).filter(|&left| left > 0);
        self.latest = Some((steps, Instant::now()));
        Ok(Some(steps))
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, Diagnostic::error("the run was cancelled"))
}
